"""A list of records as a table: which columns it has, and the text of a cell."""

from collections.abc import Iterator
from itertools import islice

from stepscope.debug.queries.chats import is_conversation, one_line_summary
from stepscope.values.parts import follow, is_sequence, parts_of, size_of, type_name
from stepscope.values.paths import Steps
from stepscope.values.tree import MISSING, Tree

_ROWS_SAMPLED = 50
_MOST_COLUMNS = 40
_LONGEST_CELL = 60


def columns_of(tree: Tree) -> list[Steps]:
    """The path of each column within a row. There are none unless it is a list of records that are alike."""
    if not is_sequence(tree) or is_conversation(tree):
        return []
    rows = [part.tree for part in islice(parts_of(tree), _ROWS_SAMPLED)]
    if not rows or not all(map(_is_record, rows)) or len(set(map(type_name, rows))) > 1:
        return []
    fields = [[part.step for part in islice(parts_of(row), _MOST_COLUMNS)] for row in rows]
    names = list(dict.fromkeys(name for each in fields for name in each))
    if len(names) > 2 * max(map(len, fields)):  # they have little in common
        return []
    return [column for name in names for column in _columns_for(name, rows[0])][:_MOST_COLUMNS]


def _is_record(tree: Tree) -> bool:
    return bool(size_of(tree)) and not is_sequence(tree)


def _columns_for(name: str | int, row: Tree) -> Iterator[Steps]:
    """A record within a record is known by its first field, which is usually its name or id."""
    value = follow(row, (name,))
    if _is_record(value) and type_name(value) != "dict" and size_of((first := next(parts_of(value))).tree) is None:
        yield name, first.step
    else:
        yield (name,)


def cell_text(row: Tree, column: Steps) -> str:
    value = follow(row, column)
    return "" if value is MISSING else one_line_summary(value, _LONGEST_CELL, quote=False)
