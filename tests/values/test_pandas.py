"""pandas' values are stored exactly, and are read without pandas."""

import datetime as dt
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stepscope as ss
from stepscope.errors import ValueRefused
from stepscope.graph.object_fingerprints import ObjectFingerprint
from stepscope.values import user_types
from stepscope.values.codec import Codec
from stepscope.values.data_frames import StoredFrame
from stepscope.values.display import plain, preview
from stepscope.values.expressions import ParsedExpression
from stepscope.values.tree import dumps
from stepscope.values.views import unview, view

DAYS = pd.date_range("2026-03-28", periods=3)
COLUMNS = {
    "whole": ([1, 2, 3], [1, 2, 3]),
    "real": ([0.5, np.nan, 2.0], [0.5, None, 2.0]),
    "flag": ([True, False, True], [True, False, True]),
    "word": (["a", "王芳", "c"], ["a", "王芳", "c"]),
    "string": (pd.array(["a", None, "c"], "string"), ["a", None, "c"]),
    "objects": (pd.Series(["a", "b", "c"], dtype=object), ["a", "b", "c"]),
    "lists": ([[1, 2], [3, 4], [5, 6]], [[1, 2], [3, 4], [5, 6]]),
    "mixed": (pd.Series([pd.NA, DAYS[0], pd.NaT], dtype=object), ["<NA>", "2026-03-28T00:00:00", "NaT"]),
    "nullable": (pd.array([2**60 + 1, None, 3], "Int64"), [2**60 + 1, None, 3]),
    "maybe": (pd.array([True, None, False], "boolean"), [True, None, False]),
    "category": (pd.Categorical(["b", None, "a"], ["b", "a", "z"], ordered=True), ["b", None, "a"]),
    "day": (DAYS.where([True, False, True]), ["2026-03-28", None, "2026-03-30"]),
    "zoned": (
        DAYS.tz_localize("Europe/Oslo"),
        ["2026-03-28T00:00:00+01:00", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"],
    ),
    "span": (pd.to_timedelta([60, None, 90], unit="s"), ["0:01:00", None, "0:01:30"]),
    "month": (pd.PeriodIndex(["2026-01", None, "2026-03"], freq="M"), ["2026-01", None, "2026-03"]),
    "band": (pd.cut([1, 5, 99], [0, 2, 9]), ["(0, 2]", "(2, 9]", None]),
}
FRAME = pd.DataFrame({name: values for name, (values, _) in COLUMNS.items()})
SALES = pd.DataFrame({"city": ["Oslo", "Rome", "Oslo"], "year": [1, 1, 2], "euros": [5.0, 6.0, 7.0]})


def labelled():
    frame = SALES.set_flags(allows_duplicate_labels=False)
    frame.attrs["source"] = "shop"
    return frame


def stored(value):
    return json.loads(dumps(Codec().encode(value)))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.iloc[:0],
        FRAME.iloc[::-2],
        pd.DataFrame(),
        pd.DataFrame(index=[4, 4]),
        pd.DataFrame(np.eye(2), columns=["same", "same"]),
        SALES.set_index(DAYS),
        SALES.set_index(pd.Index(["a", "b", "c"], dtype=object)),
        SALES.set_index(pd.Index([(1, 2), (3, 4), (5, 6)], tupleize_cols=False)),
        SALES.groupby(["city", "year"]).agg(["sum", "max"]),
        SALES.pivot(index="city", columns="year", values="euros"),
        SALES.T,
        labelled(),
        *(FRAME.set_index(name) for name in ("category", "zoned", "month", "nullable")),
    ],
)
def test_a_frame_comes_back_exactly(frame):
    tree = stored(frame)
    again = Codec().decode(tree)
    pd.testing.assert_frame_equal(again, frame, check_exact=True, check_index_type=True, check_column_type=True)
    assert again.attrs == frame.attrs
    assert stored(again) == tree
    assert len(StoredFrame(tree).names) == frame.shape[1]
    assert len(plain(tree)) == len(frame)


@pytest.mark.parametrize("series", [SALES.euros, SALES.city.value_counts(), FRAME.iloc[0].drop(["month", "band"])])
def test_a_series_comes_back_exactly(series):
    pd.testing.assert_series_equal(Codec().decode(stored(series)), series, check_exact=True)


@pytest.mark.parametrize(
    "value", [pd.Timestamp("2026-10-25T02:30:00.000000001+01:00").tz_convert("Europe/Oslo"), pd.Timedelta(1), DAYS[0]]
)
def test_a_time_comes_back_exactly(value):
    assert repr(Codec().decode(stored(value))) == repr(value)


def test_a_frame_is_read_where_pandas_cannot_be_imported():
    script = """
import json, sys
sys.modules["pandas"] = None
from stepscope.values.display import plain, preview
tree = json.load(sys.stdin)
print(json.dumps([preview(tree), plain(tree)]))
"""
    done = subprocess.run([sys.executable, "-c", script], input=dumps(stored(FRAME)), capture_output=True, check=True)
    text, rows = json.loads(done.stdout)
    assert text == f"DataFrame(3 rows × {len(COLUMNS)} columns)"
    assert {name: [row[name] for row in rows] for name in COLUMNS} == {name: c for name, (_, c) in COLUMNS.items()}


def test_an_index_that_says_something_is_shown():
    totals = SALES.groupby(["city", "year"]).agg(["sum"])
    assert plain(stored(totals))[0] == {"city": "Oslo", "year": 1, "euros.sum": 5.0}
    assert preview(stored(SALES.euros)) == "Series(3 rows)"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (pd.DataFrame({"a": pd.arrays.SparseArray([0, 1])}), "with the dtype Sparse"),
        (pd.DataFrame({"a": [dt]}), "is a module, which cannot be stored"),
        (type("Ledger", (pd.DataFrame,), {"__module__": "shop"})(), "is a shop.Ledger, which cannot be stored"),
    ],
)
def test_what_would_not_come_back_is_refused(value, reason):
    with pytest.raises(ValueRefused, match=reason):
        Codec().encode({"table": value})


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("len(sales)", 3),
        ("sum(sales.euros)", 18.0),
        ("sales['city'][1]", "Rome"),
        ("'year' in sales", True),
        ("[len(euros), euros[-1], max(euros)]", [3, 7.0, 7.0]),
        ("day > '2026-03'", True),
    ],
)
def test_expressions_read_columns_and_count_rows(text, result):
    names = {"sales": view(stored(SALES)), "euros": view(stored(SALES.euros)), "day": view(stored(DAYS[0]))}
    assert ParsedExpression(text).evaluate(names) == result


def test_a_frame_that_an_expression_passes_on_is_still_a_frame():
    assert unview(ParsedExpression("[message]").evaluate({"message": view(stored(SALES))}), Codec())[0].equals(SALES)


def test_a_programs_own_registration_still_decides(monkeypatch):
    monkeypatch.setattr(user_types, "_registered", {})
    ss.register_type(pd.DataFrame, lambda frame: frame.to_dict("list"), pd.DataFrame)
    assert stored(SALES)["v"] == SALES.to_dict("list")


def test_what_python_has_no_type_for_is_still_shown():
    far = pd.DatetimeIndex(np.array(["99999-01-01"], dtype="M8[s]"), tz="UTC")
    assert plain(Codec().encode(pd.Series(far))) == [{"value": "99999-01-01 UTC"}]
    assert float(plain(Codec().encode(np.ones(1, dtype="longdouble")))[0]) == 1


def test_a_frame_in_an_attribute_counts_as_data_that_can_change():
    frame = pd.DataFrame({"a": [1.0, 2.0], "at": pd.date_range("2024-01-01", periods=2, tz="UTC")})
    before = ObjectFingerprint(frame)
    assert before.is_data and before.summary == ObjectFingerprint(frame.copy()).summary
    frame.loc[1, "a"] = 3.0
    assert before.summary != ObjectFingerprint(frame).summary
