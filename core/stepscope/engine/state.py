"""`ctx.state` and `ctx.shared`: views of stored trees that turn what a handler does into changes.

A handler gets a fresh copy of each value that it reads, so a step sees exactly what a restore would give
it, and nothing that it keeps can reach a checkpoint.
"""

import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph import reducers
from stepscope.graph.builder import check_key
from stepscope.graph.context import SharedState, State
from stepscope.graph.workflow import SharedKey
from stepscope.values.changes import Change, applied, diff
from stepscope.values.codec import Codec, is_plain_copy
from stepscope.values.rows import SHORTEST, RowIndex
from stepscope.values.tree import MISSING, TYPE, Tree, dumps, same

MERGE = "merge"
KEEP = "keep"
"""A write of the value that was already there. It changes nothing, but it can conflict."""

_MAX_OUTDATED = 32
"""Of a loop that reads and merges, only the first and the last copies are kept, to bound its memory."""
_TYPED = dumps(TYPE) + b":"


def forget_rows(rows: dict[str, RowIndex], changes: Iterable[Change]) -> None:
    if not rows:
        return
    for change in changes:
        if not _extends_list(change):
            rows.pop(str(change.path[0]), None)


def _extends_list(change: Change) -> bool:
    """Whether it appends to the key's own list, and not to text or to a list further in."""
    return change.op == "append" and len(change.path) == 1 and type(change.value) is list


class TrackedState(State):
    """A view of stored trees that records writes, as changes whose paths begin with the key."""

    def __init__(self, stored: Mapping[str, Tree], codec: Codec, label: str, rows: dict[str, RowIndex]) -> None:
        self._stored = stored
        self._rows = rows
        self._codec = codec
        self._label = label
        self._writes: list[Change] = []
        self._written: dict[str, Tree] = {}
        """The tree of each key that was written, before its `_unapplied` changes."""
        self._unapplied: dict[str, list[Change]] = {}
        self._decoded: dict[str, Any] = {}
        """The values that the handler holds, and may change in place."""
        self._assigned: set[str] = set()
        self.is_open = True
        """False once its handler has ended, after which a write would be lost."""

    def _check_open(self, key: str) -> None:
        if not self.is_open:
            what = self._label.replace("{key}", repr(key), 1)
            raise StepscopeError(f"{what} cannot be changed now: its handler ended, timed out or was cancelled.")

    def _encode(self, key: str, value: Any, depth: int = 0) -> Tree:
        return self._codec.encode(value, self._label.replace("{key}", repr(key), 1), depth=depth)

    def _tree(self, key: str) -> Tree:
        if key in self._written:
            tree = self._written[key]
        else:
            tree = self._stored.get(key, MISSING)
        if key in self._unapplied:
            tree = self.apply_writes(key, tree, self._unapplied.pop(key))
            self._written[key] = tree
        return tree

    def apply_writes(self, key: str, tree: Tree, writes: Sequence[Change]) -> Tree:
        return applied({} if tree is MISSING else {key: tree}, writes).get(key, MISSING)

    def _write(self, change: Change) -> None:
        self._writes.append(change)
        self._unapplied.setdefault(str(change.path[0]), []).append(change)

    def _was_changed(self, key: str, value: Any, tree: Tree) -> bool:
        """Whether `value` is no longer what `tree` decodes to."""
        if is_plain_copy(value, tree):
            return False
        new = self._encode(key, value)
        # A class that has gained a field encodes differently, though nobody wrote to it.
        return not same(new, tree) and not same(new, self._encode(key, self._codec.decode(tree)))

    def _flush_key(self, key: str) -> None:
        """Turn what the handler did to its copy of a value into changes."""
        value = self._decoded.pop(key)
        old = self._tree(key)
        rows = self._rows_of(key, old) if type(value) is list else None
        if (
            rows is not None
            and rows.are_unchanged(value[: len(old)])
            and (appended := self._as_append(key, value, old))
        ):
            new, changes = appended
        else:
            new, changes = self._compare(key, value, old)
        if changes:
            self._writes += changes
        elif key in self._assigned:
            self._writes.append(Change(KEEP, (key,)))
        self._written[key] = new
        self._assigned.discard(key)

    def _rows_of(self, key: str, tree: Tree) -> RowIndex | None:
        if type(tree) is not list or len(tree) < SHORTEST or tree is not self._stored.get(key):
            return None
        rows = self._rows.get(key)
        if rows is None or rows.items is not tree:
            rows = RowIndex(self._stored[key])
            self._rows[key] = rows
        return rows if rows.catch_up() else None

    def _as_append(self, key: str, value: list[Any], old: list[Tree]) -> tuple[Tree, list[Change]] | None:
        """The commonest write, a list that only grew, needs only its new items encoded."""
        try:
            added = self._encode(key, value[len(old) :])
        except ValueRefused:  # encoding the whole list names the right place
            return None
        changes = [Change("append", (key,), added)] if added else []
        return old + added, changes

    def _compare(self, key: str, value: Any, old: Tree) -> tuple[Tree, list[Change]]:
        """The tree of `value`, and the changes that make it from `old`."""
        if type(old) is list and type(value) is list and old and is_plain_copy(value[: len(old)], old):
            if appended := self._as_append(key, value, old):
                return appended
        elif type(old) is dict and is_plain_copy(value, old):
            return old, []
        new = self._encode(key, value)
        if old is MISSING:
            return new, [Change("set", (key,), new)]
        return new, diff(old, new, (key,))

    def take_writes(self) -> list[Change]:
        for key in list(self._decoded):
            self._flush_key(key)
        writes = self._writes
        self._writes = []
        return writes

    def __getitem__(self, key: str) -> Any:
        if key not in self._decoded:
            tree = self._tree(key)
            if tree is MISSING:
                raise KeyError(key)
            rows = self._rows_of(key, tree)
            if rows is None:
                self._decoded[key] = self._codec.decode(tree)
            else:
                self._decoded[key] = rows.copy(self._codec.decode)
        return self._decoded[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._check_open(key)
        check_key(key)
        self._decoded[key] = value
        self._assigned.add(key)

    def __delitem__(self, key: str) -> None:
        self._check_open(key)
        if key not in self:
            raise KeyError(key)
        self._decoded.pop(key, None)
        if self._tree(key) is not MISSING:
            self._writes.append(Change("delete", (key,)))
            self._written[key] = MISSING

    def __contains__(self, key: object) -> bool:
        return key in self._decoded or (isinstance(key, str) and self._tree(key) is not MISSING)

    def __iter__(self) -> Iterator[str]:
        keys = dict.fromkeys([*self._stored, *self._written, *self._unapplied, *self._decoded])
        return iter([key for key in keys if key in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def append(self, key: str, item: Any) -> None:
        self._check_open(key)
        only_appended = key in self._unapplied and _extends_list(self._unapplied[key][-1])
        if key not in self._decoded and (only_appended or type(self._tree(key)) is list):
            self._write(Change("append", (key,), [self._encode(key, item, depth=1)]))
            return
        items = self.setdefault(key, [])
        if not hasattr(items, "append"):
            raise StepscopeError(f"Cannot append to {key!r}: it holds a {type(items).__name__}, not a list.")
        items.append(self._codec.decode(self._encode(key, item)))


class OwnState(TrackedState):
    """The `ctx.state` of one executor, which also holds the attributes that `checkpointed` names."""

    def __init__(
        self,
        stored: Mapping[str, Tree],
        codec: Codec,
        path: str,
        attributes: Collection[str],
        rows: dict[str, RowIndex],
    ) -> None:
        super().__init__(stored, codec, f"The state {{key}} of {path}", rows)
        self._attributes = attributes

    def _refuse_attribute(self, key: str) -> None:
        if key in self._attributes:
            raise StepscopeError(f"{key!r} is named in checkpointed, so change self.{key} instead of ctx.state.")

    def __setitem__(self, key: str, value: Any) -> None:
        self._refuse_attribute(key)
        super().__setitem__(key, value)

    def __delitem__(self, key: str) -> None:
        self._refuse_attribute(key)
        super().__delitem__(key)

    def append(self, key: str, item: Any) -> None:
        self._refuse_attribute(key)
        super().append(key, item)

    def capture(self, attribute: str, value: Any) -> None:
        if attribute in self._decoded and self._was_changed(attribute, self._decoded[attribute], self._tree(attribute)):
            self._refuse_attribute(attribute)
        self._decoded[attribute] = value

    def take_writes(self) -> list[Change]:
        self._assigned.clear()
        return super().take_writes()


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
        if type(tree) is list and (not pending or _extends_list(pending[-1])):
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
            self[key] = [*self._unsaved[key], item]
        else:
            super().append(key, item)


def write_unsaved(values: dict[str, Any], keys: Mapping[str, SharedKey], change: Change) -> None:
    key = str(change.path[0])
    reducer = keys[key].reducer
    if change.op == MERGE and reducer:
        values[key] = reducer(values[key], change.value)
    else:
        values[key] = change.value
