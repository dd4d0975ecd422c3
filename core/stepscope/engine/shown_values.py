"""How the values in `ctx` show among a handler's variables. Nothing here decodes one, or counts as reading it."""

from collections.abc import Sequence
from typing import Any

from stepscope.engine.shared_state import MERGE
from stepscope.engine.state import KEEP, TrackedState, extends_list
from stepscope.runtime.lines.variables.stored_values import Merging, stand_in
from stepscope.values.changes import Change, applied
from stepscope.values.tree import MISSING, Tree


class _ShownKey:
    """The stand-in for one key's stored tree, with the writes that are not yet applied to that.

    A loop may add a write at each pass, so it takes in only those that are new to it.
    """

    def __init__(self, key: str, tree: Tree, writes: Sequence[Change]) -> None:
        self._key = key
        self._stored = tree
        self._writes = writes
        self._taken = 0
        self._tree = tree
        self._shown = stand_in(tree)

    def is_of(self, tree: Tree, writes: Sequence[Change]) -> bool:
        return tree is self._stored and writes is self._writes

    def value(self) -> Any:
        """MISSING if the key is absent."""
        new = self._writes[self._taken :]
        self._taken += len(new)
        for write in new:
            if write.op == MERGE or isinstance(self._shown, Merging):
                self._merge(write)
            elif write.op != KEEP:
                self._apply(write)
        return self._shown

    def _merge(self, write: Change) -> None:
        if not isinstance(self._shown, Merging):
            self._shown = Merging(None if self._shown is MISSING else self._shown)
        self._shown.merged.append(stand_in(write.value))

    def _apply(self, write: Change) -> None:
        if extends_list(write) and type(self._tree) is list:
            if type(self._shown) is not list:
                self._tree = list(self._tree)
                self._shown = list(map(stand_in, self._tree))
            self._tree += write.value
            self._shown.extend(map(stand_in, write.value))
            return
        holder = {} if self._tree is MISSING else {self._key: self._tree}
        self._tree = applied(holder, [write]).get(self._key, MISSING)
        self._shown = stand_in(self._tree)


def shown_state(view: TrackedState) -> dict[str, Any]:
    trees, unapplied, held = view.contents()
    known = view.stand_ins = view.stand_ins or {}
    values = {}
    for key in {**trees, **unapplied, **held}:
        if key in held:
            values[key] = held[key]
            continue
        tree = trees.get(key, MISSING)
        writes = unapplied.get(key, ())
        if key not in known or not known[key].is_of(tree, writes):
            known[key] = _ShownKey(key, tree, writes)
        if (value := known[key].value()) is not MISSING:
            values[key] = value
    return values


def show_new_items(shown: list[Any], trees: Sequence[Tree]) -> None:
    """For a list of trees that only grows."""
    shown += map(stand_in, trees[len(shown) :])
