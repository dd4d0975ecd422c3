"""`ctx.state`, and the base of `ctx.shared`: views of stored trees that turn what a handler does into changes.

A handler gets a fresh copy of each value that it reads, so a step sees exactly what a restore would give
it, and nothing that it keeps can reach a checkpoint.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph.builder import check_key
from stepscope.graph.context import State
from stepscope.values.changes import Change, applied, diff
from stepscope.values.codec import Codec, is_plain_copy
from stepscope.values.rows import SHORTEST, RowIndex
from stepscope.values.tree import MISSING, Tree, same

KEEP = "keep"
"""A write of the value that was already there. It changes nothing, but it can conflict."""


def forget_rows(rows: dict[str, RowIndex], changes: Iterable[Change]) -> None:
    if not rows:
        return
    for change in changes:
        if not extends_list(change):
            rows.pop(str(change.path[0]), None)


def extends_list(change: Change) -> bool:
    """Whether it appends to the key's own list, and not to text or to a list further in."""
    return change.op == "append" and len(change.path) == 1 and type(change.value) is list


class TrackedState(State):
    """A view of stored trees that records writes, as changes whose paths begin with the key."""

    stand_ins: dict[str, Any] | None = None
    """What a debugger has shown for the keys that the handler does not hold."""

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

    def contents(self) -> tuple[dict[str, Tree], dict[str, list[Change]], dict[str, Any]]:
        """By key: the trees, the writes that they lack, and the values that the handler holds. It changes nothing."""
        return {**self._stored, **self._written}, dict(self._unapplied), dict(self._decoded)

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
        only_appended = key in self._unapplied and extends_list(self._unapplied[key][-1])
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
