"""Reads a stored DataFrame or Series without pandas."""

import datetime as dt
import math
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from stepscope.values.codec import Codec
from stepscope.values.pandas_types import SCALAR_TAGS, TABLE_TAGS
from stepscope.values.parts import follow, parts_of, size_of
from stepscope.values.paths import Steps
from stepscope.values.tree import MISSING, PAYLOAD, TAG, Tree, dumps, same, tag_of, tagged

_CODEC = Codec()
_BRACKETS = {"left": ("[", ")"), "right": ("(", "]"), "both": ("[", "]"), "neither": ("(", ")")}


def is_data_frame(tree: Tree) -> bool:
    """A Series counts as a frame with one column."""
    return tag_of(tree) in TABLE_TAGS


class StoredFrame:
    """A stored DataFrame or Series. A column is only decoded when it is asked for.

    Each cell is a tree. What is missing in a typed column is None, and times, periods and intervals are text.
    """

    def __init__(self, tree: Tree) -> None:
        self._parts = tree[PAYLOAD]
        self.is_series = tag_of(tree) == "Series"
        self.row_count: int = self._parts["rows"]
        self.column_count = len(self._parts["columns"])

    @cached_property
    def names(self) -> list[str]:
        """Of the columns. They may repeat."""
        if self.is_series:
            name = self._parts["name"]
            return ["value" if name is None else _label(name)]
        levels = _levels(self._parts["labels"])
        return [".".join(filter(None, map(_label, labels))) for labels in zip(*levels, strict=True)]

    def column(self, number: int) -> list[Tree]:
        return _cells(self._parts["columns"][number])

    @property
    def index_names(self) -> list[str]:
        """One for each level of the index, or none if it only numbers the rows."""
        index = self._parts["index"]
        names = index["names"]
        if names == [None] and "range" in index and _CODEC.decode(index["range"]) == range(self.row_count):
            return []
        unnamed = "level_{}" if len(names) > 1 else "index"
        return [unnamed.format(number) if name is None else _label(name) for number, name in enumerate(names)]

    def index_column(self, number: int) -> list[Tree]:
        return _levels(self._parts["index"])[number]

    def place_of(self, steps: Steps) -> tuple[int, int] | None:
        """The row and the column of a cell such as `price[3]`, or `[3]` of a Series. None if there is no such cell."""
        *name, row = (*self.names, *steps) if self.is_series else steps
        if len(name) != 1 or self.names.count(str(name[0])) != 1 or type(row) is not int:
            return None
        return (row, self.names.index(str(name[0]))) if 0 <= row < self.row_count else None

    def records(self) -> list[dict[str, Tree]]:
        """Every row, with its index first. A name that repeats gets its column's number."""
        columns = {name: self.index_column(number) for number, name in enumerate(self.index_names)}
        for number, name in enumerate(self.names):
            columns[f"{name} ({number})" if name in columns else name] = self.column(number)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def steps_to_frame(tree: Tree, steps: Steps) -> Steps | None:
    """The first of `steps`, if they lead to a frame and the others go on into it."""
    for depth, step in enumerate(steps):
        if is_data_frame(tree):
            return steps[:depth]
        tree = follow(tree, (step,))
    return None


def follow_to_cell(tree: Tree, steps: Steps) -> Tree:
    """As `follow`, but the steps may end in a cell of a frame."""
    outer = steps_to_frame(tree, steps)
    if outer is None:
        return follow(tree, steps)
    frame = StoredFrame(follow(tree, outer))
    place = frame.place_of(steps[len(outer) :])
    return MISSING if place is None else frame.column(place[1])[place[0]]


def changed_columns(old: Tree, new: Tree) -> list[str]:
    """The names of those that differ, came or went. Empty unless both are frames with the same index."""
    if not is_data_frame(old) or tag_of(old) != tag_of(new) or not same(old[PAYLOAD]["index"], new[PAYLOAD]["index"]):
        return []
    before, after = (dict(zip(StoredFrame(each).names, each[PAYLOAD]["columns"], strict=True)) for each in (old, new))
    if len(before) < len(old[PAYLOAD]["columns"]) or len(after) < len(new[PAYLOAD]["columns"]):  # a name repeats
        return []
    return [name for name in before | after if not same(before.get(name), after.get(name))]


def unequal_cells(old: Tree, new: Tree) -> list[Tree]:
    """For each of two frames, the cells of its `changed_columns` by name; for a Series, its cells."""
    names = set(changed_columns(old, new))
    if not names or TAG in names:  # such a key would be read as a tag
        return []
    frames = StoredFrame(old), StoredFrame(new)
    if frames[0].is_series:
        return [frame.column(0) for frame in frames]
    return [{name: each.column(number) for number, name in enumerate(each.names) if name in names} for each in frames]


def _label(tree: Tree) -> str:
    if tag_of(tree) in SCALAR_TAGS:
        return str(tree[PAYLOAD][0])
    if size_of(tree) is not None:
        return ".".join(_label(part.tree) for part in parts_of(tree))
    if tag_of(tree) in ("npscalar", "date", "datetime", "float", "Decimal"):
        return str(_CODEC.decode(tree))
    if tag_of(tree) is not None:
        tree = tree[PAYLOAD]
    return tree if type(tree) is str else dumps(tree).decode()


def _levels(index: Tree) -> list[list[Tree]]:
    if "range" in index:
        return [list(_CODEC.decode(index["range"]))]
    if "levels" in index:
        return [_looked_up(level, codes) for level, codes in zip(index["levels"], index["codes"], strict=True)]
    return [_cells(index["column"])]


def _looked_up(index: Tree, codes: Tree) -> list[Tree]:
    choices = [*_levels(index)[0], None]  # the code of what is missing is -1
    return [choices[code] for code in _CODEC.decode(codes).tolist()]


def _cells(column: Tree) -> list[Tree]:
    match column["kind"]:
        case "array":
            return _array_cells(_CODEC.decode(column["values"]))
        case "masked":
            pairs = zip(_array_cells(_CODEC.decode(column["values"])), _CODEC.decode(column["missing"]), strict=True)
            return [None if is_missing else cell for cell, is_missing in pairs]
        case "category":
            return _looked_up(column["categories"], column["codes"])
        case "zoned":
            return _zoned_cells(_CODEC.decode(column["values"]), _CODEC.decode(column["zone"], lenient=True))
        case "interval":
            opening, closing = _BRACKETS[column["closed"]]
            ends = zip(_cells(column["left"]), _cells(column["right"]), strict=True)
            return [None if a is None else f"{opening}{_label(a)}, {_label(b)}{closing}" for a, b in ends]
    return list(column["values"])


def _array_cells(array: Any) -> list[Tree]:
    kind = array.dtype.kind
    if kind == "f":
        return [each if math.isfinite(each) else _not_finite(each) for each in array.astype(float).tolist()]
    if kind == "M":
        return _time_cells(array)
    if kind == "m":
        return [None if each is None else str(each) for each in array.astype("timedelta64[us]").tolist()]
    return list(_CODEC.encode(array.tolist()))


def _not_finite(number: float) -> Tree:
    return None if math.isnan(number) else tagged("float", repr(number))


def _time_cells(array: Any) -> list[Tree]:
    """In the coarsest unit that loses nothing, so that dates show as dates."""
    import numpy

    known = array[~numpy.isnat(array)]
    exact = (unit for unit in ("D", "s", "ms", "us") if (known.astype(f"datetime64[{unit}]") == known).all())
    unit: Any = next(exact, "ns")
    texts = numpy.datetime_as_string(array, unit).tolist()
    return [None if text == "NaT" else text for text in texts]


def _zoned_cells(array: Any, zone: Any) -> list[Tree]:
    if isinstance(zone, str):
        zone = ZoneInfo(zone)
    if not isinstance(zone, dt.tzinfo):  # this machine does not know it
        zone = dt.UTC
    moments = array.astype("datetime64[us]").tolist()
    try:
        return [each and each.replace(tzinfo=dt.UTC).astimezone(zone).isoformat() for each in moments]
    except (AttributeError, OverflowError):  # a year that Python's datetime does not have
        return [text and f"{text} UTC" for text in _time_cells(array)]
