"""Sorting, filtering, searching and copying a table."""

import csv
import datetime as dt
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

from stepscope.debug.queries.search import is_condition, unquoted
from stepscope.debug.viewers.table_changes import TableChanges
from stepscope.debug.viewers.tables import ValueTable, searched_text
from stepscope.debug.viewers.work import MOST_MATCHES, Work, mapped
from stepscope.values.budget import OverLimit
from stepscope.values.display import number_in, plain
from stepscope.values.expressions import ExpressionError, ParsedExpression
from stepscope.values.tree import MISSING, PAYLOAD, Tree, tag_of
from stepscope.values.views import view

_WHOLE_ROW = "row"


class TableQuery(NamedTuple):
    """Which rows are wanted, and in what order. `filter` is text to look for, or a condition such as `cny == 0`."""

    filter: str = ""
    only_changes: bool = False
    sorted_by: str | None = None
    """The name of a column."""
    is_descending: bool = False


def rows_for(table: ValueTable, query: TableQuery, changes: TableChanges | None = None) -> Work[Sequence[int]]:
    """Raises ExpressionError for a condition that is malformed, or has no value in any row."""
    rows: Sequence[int] = range(table.row_count)
    if query.only_changes:
        rows = sorted(changes.rows) if changes else []
    text = query.filter.strip()
    if is_condition(text):
        rows = yield from _meeting(table, rows, text)
    elif text:
        found = yield from _cells_with(table, rows, unquoted(text))
        rows = [rows[place] for place in sorted(set().union(*found))]
    if query.sorted_by is not None and query.sorted_by in table.names:
        cells = yield from table.column(table.names.index(query.sorted_by))
        rows = yield from _sorted(rows, cells, query.is_descending)
    return rows


def find_cells(table: ValueTable, rows: Sequence[int], text: str) -> Work[list[tuple[int, int]]]:
    """The place among `rows`, and the column, of each cell that has the text."""
    found = yield from _cells_with(table, rows, text)
    cells = [(place, column) for column, places in enumerate(found) for place in places[:MOST_MATCHES]]
    return sorted(cells)[:MOST_MATCHES]


def _cells_with(table: ValueTable, rows: Sequence[int], text: str) -> Work[list[list[int]]]:
    """For each column, the places among `rows`."""
    wanted = text.casefold()

    def places_in(cells: list[Tree]) -> Work[list[int]]:
        holds = yield from mapped(lambda row: wanted in searched_text(cells[row]), rows)
        return list(compress(range(len(rows)), holds))

    found = []
    for column in range(len(table.names)):
        found.append((yield from places_in((yield from table.column(column)))))
    return found


class _RowNames(Mapping[str, Any]):
    """The names that a condition can use: the row's fields, and `row` for all of it."""

    def __init__(self, record: Tree) -> None:
        self._row = view(record)

    def __getitem__(self, name: str) -> Any:
        if isinstance(self._row, Mapping) and (name != _WHOLE_ROW or name in self._row):
            return self._row[name]
        if name == _WHOLE_ROW:
            return self._row
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter([_WHOLE_ROW])

    def __len__(self) -> int:
        return 1


def _meeting(table: ValueTable, rows: Sequence[int], text: str) -> Work[list[int]]:
    """A row in which the condition has no value, as `None > 3` has none, does not meet it."""
    known = {_WHOLE_ROW, *(name.partition(".")[0] for name in table.names)}
    holds = ParsedExpression(text, known).predicate()
    found = []
    problem = None
    has_evaluated = False
    for row in rows:
        try:
            if holds(_RowNames(table.record(row))):
                found.append(row)
            has_evaluated = True
        except OverLimit:
            raise
        except ExpressionError as error:
            problem = problem or error
        yield
    if problem is not None and not has_evaluated:
        raise problem
    return found


def _sorted(rows: Sequence[int], cells: list[Tree], is_descending: bool) -> Work[list[int]]:
    """Numbers come before text, and what is missing comes last either way. Equal rows keep their order."""
    keys = yield from mapped(_sort_key, cells)
    numbers = [row for row in rows if type(keys[row]) in (int, float)]
    yield
    texts = [row for row in rows if type(keys[row]) is str]
    for group in (numbers, texts):
        yield
        group.sort(key=keys.__getitem__, reverse=is_descending)
    yield
    ordered = texts + numbers if is_descending else numbers + texts
    return ordered + [row for row in rows if keys[row] is None]


def _sort_key(cell: Tree) -> Any:
    if cell is None or cell is MISSING:
        return None
    if type(cell) in (int, float, bool):
        return cell + 0
    tag = tag_of(cell)
    if tag == "float":
        return None if math.isnan(number := float(cell[PAYLOAD])) else number
    if tag in ("datetime", "timedelta"):
        return _seconds(view(cell))
    if tag is not None and (finite := number_in(cell)) is not None:
        return finite
    text = searched_text(cell)
    return None if tag is not None and text in ("nan", "nat", "<na>") else text


def _seconds(time: Any) -> float | None:
    if isinstance(time, dt.datetime):
        time = time.replace(tzinfo=time.tzinfo or dt.UTC) - dt.datetime.fromtimestamp(0, dt.UTC)
    return time.total_seconds() if isinstance(time, dt.timedelta) else None


def tab_separated(table: ValueTable, rows: Sequence[int], columns: Sequence[int], *, headed: bool) -> Work[str]:
    """The cells, unrounded and uncut, as a spreadsheet takes them."""
    if len(rows) == len(columns) == 1 and not headed:
        return _copied_text(table.cell(rows[0], columns[0]))
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    if headed:
        writer.writerow(table.names[column] for column in columns)
    for row in rows:
        writer.writerow(_copied_text(table.cell(row, column)) for column in columns)
        yield
    return text.getvalue()


def _copied_text(cell: Tree) -> str:
    if cell is MISSING or cell is None:
        return ""
    value = plain(cell)
    return json.dumps(value, ensure_ascii=False) if type(value) in (list, dict) else str(value)
