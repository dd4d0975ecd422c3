"""`ctx.shared`: state that several executors write in one step, with reducers and keys that are not checkpointed."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stepscope.engine.state import KEEP, TrackedState, extends_list
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph import reducers
from stepscope.graph.context import SharedState
from stepscope.graph.workflow import SharedKey
from stepscope.values.changes import Change, diff
from stepscope.values.codec import Codec
from stepscope.values.rows import RowIndex
from stepscope.values.tree import MISSING, TYPE, Tree, dumps, same

MERGE = "merge"

_MAX_OUTDATED = 32
"""Of a loop that reads and merges, only the first and the last copies are kept, to bound its memory."""
_TYPED = dumps(TYPE) + b":"


class SharedView(TrackedState, SharedState):
    """The `ctx.shared` of one executor in one step. Keys that are not checkpointed hold the objects themselves."""

    def __init__(
        self,
        stored: Mapping[str, Tree],
        codec: Codec,
        path: str,
        keys: Mapping[str, SharedKey],
        unsaved: Mapping[str, Any],
        rows: dict[str, RowIndex],
    ) -> None:
        super().__init__(stored, codec, f"The shared key {{key}}, written by {path},", rows)
        self._keys = keys
        self._unsaved = dict(unsaved)
        self._unsaved_writes: list[Change] = []
        self._outdated: dict[str, list[tuple[Any, Tree]]] = {}
        """The values that the handler held when a merge replaced them, each with its tree at that time."""

    def replay(self, writes: Sequence[Change], unsaved_writes: Sequence[Change]) -> None:
        """Take in what the executor's earlier calls in this step wrote."""
        for change in writes:
            self._unapplied.setdefault(str(change.path[0]), []).append(change)
        for change in unsaved_writes:
            write_unsaved(self._unsaved, self._keys, change)

    def contents(self) -> tuple[dict[str, Tree], dict[str, list[Change]], dict[str, Any]]:
        trees, unapplied, held = super().contents()
        return trees, unapplied, held | self._unsaved

    def _compare(self, key: str, value: Any, old: Tree) -> tuple[Tree, list[Change]]:
        new, changes = super()._compare(key, value, old)
        # A class that has gained a field encodes differently, which must not make its readers conflict.
        may_be_read = changes and changes[-1].op != "append" and key not in self._assigned and old is not MISSING
        if may_be_read and _TYPED in dumps(old) and same(new, self._encode(key, self._codec.decode(old))):
            return old, []
        return new, changes

    def apply_writes(self, key: str, tree: Tree, writes: Sequence[Change]) -> Tree:
        pending: list[Change] = []
        for write in writes:
            pending += self.changes_for(write, tree, pending)
        return super().apply_writes(key, tree, pending)

    def changes_for(self, write: Change, tree: Tree, pending: list[Change]) -> list[Change]:
        """What `write` does to a key's `tree`, to which the changes `pending` have yet to be applied."""
        if write.op == KEEP:
            return []
        if write.op != MERGE:
            return [write]
        key = str(write.path[0])
        reducer = self._keys[key].reducer
        assert reducer is not None
        if type(tree) is list and (not pending or extends_list(pending[-1])):
            if reducer is reducers.append:
                return [Change("append", (key,), [write.value])]
            if reducer in (operator.add, operator.concat) and type(write.value) is list:
                return [Change("append", (key,), write.value)] if write.value else []
        current = super().apply_writes(key, tree, pending)
        if current is MISSING:
            base = self._encode(key, self._keys[key].initial)
        else:
            base = current
        merged = self._encode(key, reducer(self._codec.decode(base), self._codec.decode(write.value)))
        if current is MISSING:
            return [Change("set", (key,), merged)]
        return diff(current, merged, (key,))

    def merge(self, key: str, value: Any) -> None:
        self._check_open(key)
        if key not in self._keys or self._keys[key].reducer is None:
            raise StepscopeError(f"The shared key {key!r} has no reducer. Give it one in add_shared.")
        if key in self._unsaved:
            self._write_unsaved(Change(MERGE, (key,), value))
            return
        if key in self._decoded:
            self._outdate(key)
        self._write(Change(MERGE, (key,), self._encode(key, value)))

    def _outdate(self, key: str) -> None:
        held = self._decoded[key]
        self._flush_key(key)
        outdated = self._outdated.setdefault(key, [])
        outdated.append((held, self._tree(key)))
        if len(outdated) > _MAX_OUTDATED:
            self._refuse_change(key, *outdated.pop(_MAX_OUTDATED // 2))

    def _refuse_change(self, key: str, held: Any, tree: Tree) -> None:
        if self._was_changed(key, held, tree):
            raise ValueRefused(
                f"A value of ctx.shared[{key!r}] was changed after merge had replaced it, so the change would be lost. "
                "Read the key again after the merge, or merge the change too."
            )

    def take_writes(self) -> list[Change]:
        while self._outdated:
            key, outdated = self._outdated.popitem()
            for held, tree in outdated:
                self._refuse_change(key, held, tree)
        return super().take_writes()

    def _write_unsaved(self, change: Change) -> None:
        self._check_open(str(change.path[0]))
        self._unsaved_writes.append(change)
        write_unsaved(self._unsaved, self._keys, change)

    def take_unsaved_writes(self) -> list[Change]:
        writes = self._unsaved_writes
        self._unsaved_writes = []
        return writes

    def __getitem__(self, key: str) -> Any:
        if key in self._unsaved:
            return self._unsaved[key]
        return super().__getitem__(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if key in self._unsaved:
            self._write_unsaved(Change("set", (key,), value))
            return
        super().__setitem__(key, value)
        if key in self._outdated:  # a value that is assigned again is not lost
            self._outdated[key] = [each for each in self._outdated[key] if each[0] is not value]

    def __delitem__(self, key: str) -> None:
        if key in self._unsaved:
            raise StepscopeError(f"The shared key {key!r} is not checkpointed, and cannot be deleted.")
        super().__delitem__(key)

    def __contains__(self, key: object) -> bool:
        return key in self._unsaved or super().__contains__(key)

    def __iter__(self) -> Iterator[str]:
        return iter([*super().__iter__(), *self._unsaved])

    def append(self, key: str, item: Any) -> None:
        if key in self._unsaved:
            self._write_unsaved(Change("append", (key,), [item]))
        else:
            super().append(key, item)


def write_unsaved(values: dict[str, Any], keys: Mapping[str, SharedKey], change: Change) -> None:
    key = str(change.path[0])
    reducer = keys[key].reducer
    if change.op == MERGE and reducer:
        values[key] = reducer(values[key], change.value)
    elif change.op == "append":
        values[key] = [*values[key], *change.value]
    else:
        values[key] = change.value
