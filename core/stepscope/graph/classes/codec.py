"""A workflow's codec, which saves only what the same code can resume."""

from collections.abc import Mapping

from stepscope.errors import ValueRefused
from stepscope.graph.classes.finder import ClassFinder
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree


class WorkflowCodec(Codec):
    """The codec of one workflow. It refuses a value that a new process with the same code could not rebuild."""

    def __init__(self, names: ClassFinder) -> None:
        super().__init__(names)
        self._finder = names
        self._checked: set[type] = set()

    def _check_classes(self, examples: Mapping[type, Tree], what: str) -> None:
        for cls, tree in examples.items():
            if cls in self._checked:
                continue
            if reason := self._finder.why_lost(cls):
                raise ValueRefused(
                    f"{what} holds a {cls.__name__}, a class that a new process would not find: {reason}."
                )
            try:
                self.decode(tree)
            except ValueRefused as error:
                raise ValueRefused(f"{what} cannot be stored, since {error}.") from error
            self._checked.add(cls)
