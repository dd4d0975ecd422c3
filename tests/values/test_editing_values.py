"""An edit changes what was typed, and nothing else."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from stepscope.errors import ValueRefused
from stepscope.runtime.edits import DeclaredTypes, edit
from stepscope.values.codec import Codec
from stepscope.values.conversion import TypedText
from stepscope.values.display import plain

CODEC = Codec()
ROW = {"name": "a", "price": Decimal("1.5"), "day": dt.date(2024, 1, 2), "gap": float("nan"), "ranks": {1: "x"}}


def edited(value, steps, typed):
    document = {"state": {}, "shared": {"": {"value": CODEC.encode(value)}}}
    edit(DeclaredTypes(CODEC, {}, {}), document, [], f"shared.value{steps}", TypedText(typed))
    return document["shared"][""]["value"]


def table():
    columns = {
        "count": [1, 2],
        "small": np.float32([1, 2]),
        "maybe": pd.array([1, None], dtype="Int64"),
        "price": [Decimal(1), Decimal(2)],
        "tags": [["a"], ["b"]],
        "name": ["a", None],
        "at": pd.date_range("2024-01-01", periods=2, tz="Europe/Rome"),
    }
    return pd.DataFrame(columns, index=["same", "same"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ROW, ROW | {"name": "b"}),
        ([{"name": "gone"}, ROW, ROW | {"name": "c"}], [ROW, ROW | {"name": "d"}, {"name": "new"}]),
        ([b"\xff", b"\x00"], [b"\x00"]),
    ],
)
def test_what_json_cannot_spell_stays_if_it_is_left_alone(old, new):
    assert edited(old, "", json.dumps(plain(CODEC.encode(new)))) == CODEC.encode(new)


@pytest.mark.parametrize(
    ("column", "typed", "value"),
    [
        ("count", "7", 7),
        ("small", "0.3", np.float32(0.3)),
        ("maybe", "5", 5),
        ("price", '"2.50"', Decimal("2.50")),
        ("tags", '["c", "d"]', ["c", "d"]),
        ("name", "Ada", "Ada"),
        ("at", '"2025-03-04T05:00:00+01:00"', pd.Timestamp("2025-03-04 05:00", tz="Europe/Rome")),
    ],
)
def test_a_cell_changes_and_its_column_keeps_its_dtype(column, typed, value):
    frame = CODEC.decode(edited(table(), f".{column}[1]", typed))
    series = CODEC.decode(edited(table()[column], "[1]", typed))
    assert list(frame[column]) == list(series) == [table()[column].iloc[0], value]
    assert frame.dtypes.equals(table().dtypes) and series.dtype == frame[column].dtype
    assert frame.drop(columns=column).equals(table().drop(columns=column))


@pytest.mark.parametrize(
    ("steps", "typed"),
    [(".count[0]", "1.5"), (".count[0]", "null"), (".count[2]", "1"), (".count", "1"), (".at[0]", "x")],
)
def test_what_a_column_cannot_hold_is_refused(steps, typed):
    with pytest.raises(ValueRefused, match=r"dtype|no such cell"):
        edited(table(), steps, typed)
