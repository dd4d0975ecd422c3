"""What changed between two tables: which rows belong together, and which of their cells differ."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

from stepscope.debug.viewers.tables import FrameTable, RecordTable, ValueTable
from stepscope.debug.viewers.work import Work, mapped
from stepscope.values.display import counted
from stepscope.values.tree import MISSING, Tree, dumps, same

_KEY_NAME = re.compile(r"(?i:id|key|uuid|name|.*_id)|.*[a-z]Id")


@dataclass
class TableChanges:
    """The differences of a table from an `old` one."""

    old: ValueTable
    old_rows: list[int | None]
    """For each row, its number in the old table. None if it was added."""
    old_columns: list[int | None]
    rows: set[int] = field(default_factory=set)
    """Those that were added or have a changed cell."""
    cell_count: int = 0
    added_columns: set[int] = field(default_factory=set)
    """A DataFrame's index is not among them."""

    def old_cell(self, row: int, column: int) -> Tree:
        """MISSING if the row, the column or the field is new."""
        old_row = self.old_rows[row]
        old_column = self.old_columns[column]
        return MISSING if old_row is None or old_column is None else self.old.cell(old_row, old_column)

    def __str__(self) -> str:
        added = self.old_rows.count(None)
        removed_columns = set(range(self.old.index_count, len(self.old.names))).difference(self.old_columns)
        counts = (
            (self.cell_count, "cell", "changed"),
            (added, "row", "added"),
            (self.old.row_count - len(self.old_rows) + added, "row", "removed"),
            (len(self.added_columns), "column", "added"),
            (len(removed_columns), "column", "removed"),
        )
        return ", ".join(f"{counted(count, noun)} {verb}" for count, noun, verb in counts if count)


def compare_tables(new: ValueTable, old: ValueTable) -> Work[TableChanges]:
    changes = TableChanges(old, (yield from _pair_rows(new, old)), _pair(new.names, old.names))
    changes.rows.update(row for row, old_row in enumerate(changes.old_rows) if old_row is None)
    pairs = [(row, old_row) for row, old_row in enumerate(changes.old_rows) if old_row is not None]
    if isinstance(new, RecordTable) and isinstance(old, RecordTable):  # whole records are quick to compare
        differ = yield from mapped(lambda pair: not same(new.record(pair[0]), old.record(pair[1])), pairs)
        pairs = list(compress(pairs, differ))
    rows = [row for row, _ in pairs]
    old_rows = [old_row for _, old_row in pairs]
    for column, old_column in enumerate(changes.old_columns):
        if old_column is None and column < new.index_count:
            continue
        cells = yield from new.cells(rows, column)
        old_cells = [MISSING] * len(rows) if old_column is None else (yield from old.cells(old_rows, old_column))
        differ = yield from mapped(partial(_differs, cells, old_cells), range(len(rows)))
        changes.rows.update(compress(rows, differ))
        if old_column is not None:
            changes.cell_count += sum(differ)
        elif old.names:
            changes.added_columns.add(column)
    return changes


def _differs(cells: list[Tree], old_cells: list[Tree], place: int) -> bool:
    return not same(cells[place], old_cells[place])


def _pair(keys: Sequence[Hashable], old_keys: Sequence[Hashable]) -> list[int | None]:
    """For each key, where it was. Keys that repeat are paired in their order."""
    places: dict[Hashable, int] = dict(zip(old_keys, range(len(old_keys)), strict=True))
    if len(places) == len(old_keys):
        return [places.pop(key, None) for key in keys]
    waiting: dict[Hashable, list[int]] = {}
    for place in reversed(range(len(old_keys))):
        waiting.setdefault(old_keys[place], []).append(place)
    return [waiting[key].pop() if waiting.get(key) else None for key in keys]


def _pair_rows(new: ValueTable, old: ValueTable) -> Work[list[int | None]]:
    """By a column that identifies them, if there is one, so that sorting or dropping rows changes no cell."""
    for name in filter(_KEY_NAME.fullmatch, new.names):
        if name not in old.names:
            continue
        keys = yield from _keys(new, [new.names.index(name)])
        old_keys = yield from _keys(old, [old.names.index(name)])
        is_unique = len(set(keys)) == len(keys) and len(set(old_keys)) == len(old_keys)
        is_rewritten = len(keys) == len(old_keys) and set(keys) != set(old_keys) and name.lower() == "name"
        yield
        if is_unique and not is_rewritten:
            return _pair(keys, old_keys)
    if isinstance(new, FrameTable) and isinstance(old, FrameTable):
        keys = yield from _keys(new, range(new.index_count))
        old_keys = yield from _keys(old, range(old.index_count))
        if not set(keys).isdisjoint(old_keys):
            return _pair(keys, old_keys)
    if isinstance(new, RecordTable) and isinstance(old, RecordTable):
        return (yield from _pair_by_content(new, old))
    return _pair(range(new.row_count), range(old.row_count))


def _keys(table: ValueTable, columns: Sequence[int]) -> Work[list[bytes]]:
    """With no columns, a row's number is its key."""
    parts: list[Sequence[Tree]] = []
    for column in columns:
        parts.append((yield from table.column(column)))
    parts = parts or [range(table.row_count)]

    def key(row: int) -> bytes:
        return dumps([cells[row] for cells in parts if cells[row] is not MISSING])

    return (yield from mapped(key, range(table.row_count)))


def _pair_by_content(new: RecordTable, old: RecordTable) -> Work[list[int | None]]:
    """Rows that are the same belong together. Any other has changed from the one after its neighbour's, or is new."""
    contents = yield from mapped(lambda row: dumps(new.record(row)), range(new.row_count))
    old_contents = yield from mapped(lambda row: dumps(old.record(row)), range(old.row_count))
    if new.row_count == old.row_count and sorted(contents) != sorted(old_contents):
        return list(range(new.row_count))
    yield
    old_rows = _pair(contents, old_contents)
    free = set(range(old.row_count)).difference(old_rows)
    place = -1
    yield
    for row, old_row in enumerate(old_rows):
        if old_row is not None:
            place = old_row
        elif place + 1 in free:
            place += 1
            free.remove(place)
            old_rows[row] = place
    return old_rows
