"""What an audit must know of a framework's workflow, beyond what running it needs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from stepscope.history.document import CheckpointDocument
from stepscope.runtime.audit.causes import Advice
from stepscope.values.tree import Tree


def advice_for(state: str, save_hook: str = "", restore_hook: str = "") -> Advice:
    """`state` names the place in which the framework's checkpoints keep values."""
    return Advice(
        save_hook,
        restore_hook,
        unrecorded="outside a tool",
        for_chance="Get it from a tool, whose result is recorded, or give it to the run in its input.",
        for_outside_input="Read it in a tool, whose result is recorded, or give it to the run in its input.",
        for_lost_state=f"Keep it in {state}.",
        for_changed_graph="Keep the nodes and the types that the checkpoint needs, until its run has ended.",
        for_changed_hook=f"Make {restore_hook} also take the state that the older code saved.",
    )


class ReplaySupport:
    """The part of an audit that differs between frameworks, for one loaded workflow."""

    advice: ClassVar[Advice]
    is_function: ClassVar[bool] = False
    """Whether the first node is a function that calls the others, and that runs from its top at each restore."""

    def __init__(self, objects: Mapping[str, object], code: Iterable[Any]) -> None:
        self.objects = objects
        """The nodes that are instances of the user's classes, by path."""
        self.code = list(code)
        """The functions and classes that the workflow calls."""

    async def saved_state(self, path: str) -> dict[str, Any] | None:
        """What the user's own save hook gives for a node. None if there is no such hook."""
        return None

    def hooks_handle(self, path: str, attribute: str) -> bool:
        return False

    def fix_for_attributes(self, path: str, names: Sequence[str]) -> str:
        return self.advice.for_lost_state

    def unsaved_keys(self) -> list[str]:
        """The keys of its state that the workflow itself has the framework leave out of checkpoints."""
        return []

    def comparable(self, message: Tree) -> Tree:
        """A sent message, without the parts that the framework itself changes at a restore."""
        return message

    def finished_early(self, document: CheckpointDocument) -> dict[str, tuple[str, Tree]]:
        """The path and the results of each node that has finished in a step which has not, by a lasting id."""
        return {}

    def problems_with_going_on(self, document: CheckpointDocument) -> list[str]:
        """Why the next step would fail although the checkpoint has been restored. No node runs."""
        return []
