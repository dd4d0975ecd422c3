"""Lists of records, DataFrames and arrays, all read as rows and columns of trees."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from stepscope.debug.evaluation.records import columns_of
from stepscope.debug.queries.chats import is_conversation
from stepscope.debug.viewers.work import Work, mapped
from stepscope.values.codec import Codec
from stepscope.values.data_frames import StoredFrame, is_data_frame
from stepscope.values.parts import fields_of, follow, items_of, parts_of
from stepscope.values.paths import Steps, format_steps
from stepscope.values.summaries import number_text, summary
from stepscope.values.tree import MISSING, PAYLOAD, Tree, tag_of

MOST_FIELDS = 500
"""How many columns a list of records gets."""

_ROWS_SAMPLED = 50
_DEEPEST_FIELD = 3
_MOST_NESTED_FIELDS = 12
_LONGEST_CELL = 200
_CODEC = Codec()


def table_in(tree: Tree) -> "ValueTable | None":
    if is_data_frame(tree):
        return FrameTable(tree)
    if tag_of(tree) == "ndarray":
        shape = tree[PAYLOAD]["shape"]
        return ArrayTable(tree) if shape and all(shape) else None
    if columns_of(tree) or _has_tuples_alike(tree):
        rows = items_of(tree)
        return RecordTable(rows, {steps: True for row in rows[:_ROWS_SAMPLED] for steps in _field_paths(row)})
    return None


def _has_tuples_alike(tree: Tree) -> bool:
    """As the rows of a database's query are."""
    rows = items_of(tree)[:_ROWS_SAMPLED]
    if len(rows) < 2 or is_conversation(tree) or any(tag_of(row) != "tuple" for row in rows):
        return False
    lengths = {len(items_of(row)) for row in rows}
    return len(lengths) == 1 and lengths != {0}


def is_number(cell: Tree) -> bool:
    return type(cell) in (int, float) or tag_of(cell) in ("int", "float", "Decimal", "Fraction", "npscalar")


def shown_text(cell: Tree) -> str:
    """A cell in one short line."""
    if type(cell) is float:
        return number_text(cell).replace(",", "")
    if type(cell) is int:
        return str(cell)
    return "" if cell is MISSING else summary(cell, _LONGEST_CELL, quote=False, terse=True)


def searched_text(cell: Tree) -> str:
    """What a search looks through: all of a text, and what is shown of anything else."""
    return (cell if type(cell) is str else shown_text(cell)).casefold()


class ValueTable:
    """A value as a table. Rows and columns are numbered as in the value, whatever order they are shown in."""

    names: Sequence[str]
    row_count: int
    index_count = 0
    """How many of the first columns are a DataFrame's index."""
    has_paths = False
    """Whether a ValuePath can lead to a cell. If not, only an expression can."""
    has_editable_cells = False
    is_cut = False
    """Whether it has more columns than `names`."""

    def cell(self, row: int, column: int) -> Tree:
        """MISSING if the row has no such field."""
        raise NotImplementedError

    def column(self, column: int) -> Work[list[Tree]]:
        raise NotImplementedError

    def cells(self, rows: Sequence[int], column: int) -> Work[list[Tree]]:
        whole = yield from self.column(column)
        return [whole[row] for row in rows]

    def record(self, row: int) -> Tree:
        """The row, as a condition sees it."""
        return {name: self.cell(row, column) for column, name in enumerate(self.names)}

    def steps_to(self, row: int, column: int) -> Steps | None:
        raise NotImplementedError

    def row_label(self, row: int) -> str:
        return str(row)

    def completed(self) -> Work["ValueTable"]:
        """The table with the columns that only its later rows have."""
        yield
        return self


class RecordTable(ValueTable):
    """A list of dicts, records or tuples. The fields of a nested record are columns too, as `customer.name`."""

    has_paths = True
    has_editable_cells = True

    def __init__(self, rows: list[Tree], paths: dict[Steps, bool], *, is_complete: bool = False) -> None:
        """`paths` say of each field whether any row has more than None in it."""
        holders = {steps[:length] for steps in paths for length in range(len(steps))}
        if not is_complete:
            paths = {steps: steps not in holders for steps in paths}
        wanted = [steps for steps, is_filled in paths.items() if is_filled or steps not in holders]
        places = {first: place for place, first in enumerate(dict.fromkeys(steps[:1] for steps in paths))}
        self._paths = sorted(wanted[:MOST_FIELDS], key=lambda steps: places[steps[:1]])
        self._rows = rows
        self._columns: dict[int, list[Tree]] = {}
        self._is_complete = is_complete
        self._completed: RecordTable | None = None
        self.names = [_column_name(steps) for steps in self._paths]
        self.row_count = len(rows)
        self.is_cut = len(wanted) > MOST_FIELDS

    def cell(self, row: int, column: int) -> Tree:
        return _field(self._paths[column], self._rows[row])

    def column(self, column: int) -> Work[list[Tree]]:
        if column not in self._columns:
            self._columns[column] = yield from mapped(partial(_field, self._paths[column]), self._rows)
        return self._columns[column]

    def cells(self, rows: Sequence[int], column: int) -> Work[list[Tree]]:
        return mapped(partial(self.cell, column=column), rows)

    def record(self, row: int) -> Tree:
        return self._rows[row]

    def steps_to(self, row: int, column: int) -> Steps:
        return row, *self._paths[column]

    def completed(self) -> Work[ValueTable]:
        if self._is_complete or self._completed is not None:
            return self._completed or self
        paths: dict[Steps, bool] = {}
        for row in self._rows:
            for steps in _field_paths(row):
                if not paths.get(steps):
                    paths[steps] = _field(steps, row) is not None
            if len(paths) > 2 * MOST_FIELDS:
                break
            yield
        self._completed = RecordTable(self._rows, paths, is_complete=True)
        return self._completed


def _column_name(steps: Steps) -> str:
    if all(type(step) is str and "." not in step for step in steps):
        return ".".join(map(str, steps)) or "(value)"
    return format_steps(steps)


def _field(steps: Steps, tree: Tree) -> Tree:
    for step in steps:
        fields = fields_of(tree)
        tree = fields.get(step, MISSING) if fields else follow(tree, (step,))  # type: ignore[arg-type]
    return tree


def _field_paths(row: Tree) -> Iterator[Steps]:
    if tag_of(row) in ("dict", "tuple"):  # its parts do not all go by text
        return ((part.step,) for part in parts_of(row))
    fields = fields_of(row)
    return _nested_paths(fields, ()) if fields or row == {} else iter([()])


def _nested_paths(fields: dict[str, Tree], holder: Steps) -> Iterator[Steps]:
    for name, value in fields.items():
        steps = (*holder, name)
        inner = fields_of(value) if type(value) is dict and len(steps) < _DEEPEST_FIELD else {}
        if 0 < len(inner) <= _MOST_NESTED_FIELDS:
            yield from _nested_paths(inner, steps)
        else:
            yield steps


class FrameTable(ValueTable):
    """A DataFrame or a Series, with its index as its first columns."""

    has_editable_cells = True

    def __init__(self, tree: Tree) -> None:
        self._frame = StoredFrame(tree)
        self._columns: dict[int, list[Tree]] = {}
        self.index_count = len(self._frame.index_names)
        self.names = [*self._frame.index_names, *self._frame.names]
        self.row_count = self._frame.row_count

    def cell(self, row: int, column: int) -> Tree:
        return self._cells(column)[row]

    def column(self, column: int) -> Work[list[Tree]]:
        yield
        return self._cells(column)

    def _cells(self, column: int) -> list[Tree]:
        if column not in self._columns:
            if column < self.index_count:
                self._columns[column] = self._frame.index_column(column)
            else:
                self._columns[column] = self._frame.column(column - self.index_count)
        return self._columns[column]

    def steps_to(self, row: int, column: int) -> Steps | None:
        if column < self.index_count or self._frame.names.count(self.names[column]) > 1:
            return None
        return (row,) if self._frame.is_series else (self.names[column], row)


class ArrayTable(ValueTable):
    """A numpy array. Its last axis, or else its fields, are the columns, and all other axes run down the rows."""

    def __init__(self, tree: Tree) -> None:
        array = _CODEC.decode(tree)
        self._fields = array.dtype.names
        self._has_column_axis = array.ndim > 1 and not self._fields
        self._row_shape = array.shape[:-1] if self._has_column_axis else array.shape
        self.row_count = math.prod(self._row_shape)
        self._grid = array.reshape(self.row_count, -1)
        if self._has_column_axis:
            self.names = list(map(str, range(array.shape[-1])))
        else:
            self.names = self._fields or ["value"]

    def cell(self, row: int, column: int) -> Tree:
        return _array_cells(self._part(slice(row, row + 1), column))[0]

    def column(self, column: int) -> Work[list[Tree]]:
        cells: list[Tree] = []
        for start in range(0, self.row_count, 2000):
            cells += _array_cells(self._part(slice(start, start + 2000), column))
            yield
        return cells

    def _part(self, rows: slice, column: int) -> Any:
        return self._grid[rows, 0][self._fields[column]] if self._fields else self._grid[rows, column]

    def record(self, row: int) -> Tree:
        return _array_cells(self._grid[row]) if self._has_column_axis else super().record(row)

    def steps_to(self, row: int, column: int) -> Steps | None:
        if self._fields:
            return None
        return (*self._indices(row), column) if self._has_column_axis else (row,)

    def row_label(self, row: int) -> str:
        return ", ".join(map(str, self._indices(row)))

    def _indices(self, row: int) -> list[int]:
        indices = []
        for size in reversed(self._row_shape):
            row, index = divmod(row, size)
            indices.append(index)
        return indices[::-1]


def _array_cells(array: Any) -> list[Tree]:
    if array.dtype.kind in "Mm":  # or the finest units would become bare numbers
        array = array.astype(str)
    return list(_CODEC.encode(array.tolist()))
