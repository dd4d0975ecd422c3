"""Which viewer fits a value, and how tables are read, compared, sorted, filtered and copied."""

import base64
import datetime as dt
import json
import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from stepscope.debug.viewers.content import content_of
from stepscope.debug.viewers.raw_text import raw_text
from stepscope.debug.viewers.table_changes import compare_tables
from stepscope.debug.viewers.table_queries import TableQuery, find_cells, rows_for, tab_separated
from stepscope.debug.viewers.tables import shown_text, table_in
from stepscope.values.codec import Codec
from stepscope.values.display import full_text
from stepscope.values.expressions import ExpressionError
from tests.gui.realistic.flows.invoices import bar_chart

PNG = bar_chart([10, 50])
BASE64 = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{BASE64}"
SVG = "data:image/svg+xml;base64," + base64.b64encode(b"<svg/>").decode()


@dataclass
class Customer:
    name: str
    city: str


@dataclass
class Order:
    id: int
    customer: Customer | None
    cny: object


ORDERS = [Order(7, Customer("王芳", "北京"), 2.5), Order(8, None, 0), Order(9, Customer("Ada", "Rome"), None)]


def result_of(work):
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


def stored(value):
    return Codec().encode(value)


def table_of(value):
    return result_of(table_in(stored(value)).completed())


def texts(table):
    columns = range(len(table.names))
    return [[shown_text(table.cell(row, column)) for column in columns] for row in range(table.row_count)]


def chosen(value, *query, **more):
    return list(result_of(rows_for(table_of(value), TableQuery(*query, **more))))


def changes_of(new, old):
    return result_of(compare_tables(table_of(new), table_of(old)))


@pytest.mark.parametrize(
    ("value", "viewers"),
    [
        ("# Report\n\nFine.", "Markdown"),
        ("销量**上升**。", "Markdown"),
        ("2**3**4 is large, and <b>this</b> is not bold", "Text"),
        ('{"$": "dataclass", "v": NaN}', "JSON"),
        ('```json\n[{"a": 1}, {"a": 2}]\n```', "Table JSON"),
        ("[not JSON", "Text"),
        ("[" * 5000 + "]" * 5000, "Text"),
        (PNG, "Picture"),
        (BASE64, "Picture"),
        (URL, "Picture"),
        (SVG, "Text"),
        ({"type": "image_url", "image_url": {"url": URL}}, "Picture Tree"),
        ({"type": "image", "source": {"type": "base64", "data": BASE64}}, "Picture Tree"),
        ({"role": "user", "content": [{"type": "text", "text": "Look"}, {"uri": URL}]}, "Tree Picture"),
        ({"type": "image_url", "image_url": {"url": "https://shop.invalid/a.png"}}, "Tree"),
        (b"\x00\xff", "Bytes"),
        (ORDERS, "Table Tree"),
        (pd.DataFrame({"a": [1]}), "Table"),
        (np.zeros((2, 2)), "Table"),
        (np.zeros((0, 2)), ""),
        ([1, "two"], "Tree"),
        ([("Ada", 36), ("Bob", 41)], "Table Tree"),
        ([("Ada", 36), ("Bob",)], "Tree"),
        ([("user", "Hi"), ("assistant", "Hello")], "Tree"),
        (3, ""),
    ],
    ids=lambda each: str(each)[:20].encode("ascii", "replace").decode(),
)
def test_each_value_gets_the_viewers_that_fit_and_its_raw_form(value, viewers):
    tree = stored(value)
    assert content_of(tree).viewers == [*viewers.split(), "Raw"]
    assert result_of(raw_text(tree)) == full_text(tree)


def test_nested_fields_are_columns_and_so_are_those_of_late_rows():
    table = table_of(ORDERS)
    assert table.names == ["id", "customer.name", "customer.city", "cny"]
    assert texts(table) == [["7", "王芳", "北京", "2.5"], ["8", "", "", "0"], ["9", "Ada", "Rome", "None"]]
    assert table.steps_to(2, 1) == (2, "customer", "name")
    late = table_of([{"a": {"b": 1}}] * 60 + [{"a": "unknown", "note": "late"}, 5])
    assert late.names == ["a.b", "a", "note", "(value)"]
    assert [texts(late)[-2][1:3], texts(late)[-1][3]] == [["unknown", "late"], "5"]


def test_the_items_of_tuples_are_columns():
    rows = [("Ada", 36), ("Bob", 41)]
    table = table_of(rows)
    assert (table.names, texts(table)) == (["[0]", "[1]"], [["Ada", "36"], ["Bob", "41"]])
    assert (chosen(rows, "row[1] > 40"), chosen(rows, sorted_by="[1]", is_descending=True)) == ([1], [1, 0])
    assert str(changes_of([("Ada", 37), ("Bob", 41)], rows)) == "1 cell changed"


def test_frames_and_arrays_of_any_shape_are_tables():
    frame = table_of(pd.DataFrame({"x": [1.5, math.nan]}, index=pd.Index(["a", "b"], name="key")))
    assert (frame.names, texts(frame)) == (["key", "x"], [["a", "1.5"], ["b", "None"]])
    assert texts(table_of(np.array([0.1, math.nan], "float32"))) == [["0.1"], ["nan"]]
    cube = table_of(np.arange(12).reshape(2, 3, 2))
    assert (cube.row_label(4), texts(cube)[4], cube.steps_to(4, 1)) == ("1, 1", ["8", "9"], (1, 1, 1))
    dated = table_of(np.array([("2030-01-02", 3)], [("day", "datetime64[D]"), ("n", "i4")]))
    assert (list(dated.names), texts(dated)) == (["day", "n"], [["2030-01-02", "3"]])


def test_sorting_is_stable_and_puts_what_is_missing_last_either_way():
    rows = [{"x": x} for x in ("b", None, 10, math.nan, Decimal("2.5"), "A", 10.0, -math.inf)] + [{"y": 1}]
    assert chosen(rows, sorted_by="x") == [7, 4, 2, 6, 5, 0, 1, 3, 8]
    assert chosen(rows, sorted_by="x", is_descending=True) == [0, 5, 2, 6, 4, 7, 1, 3, 8]
    assert chosen([{"x": dt.timedelta(hours=hours)} for hours in (10, 9, 30)], sorted_by="x") == [1, 0, 2]


def test_rows_are_filtered_by_text_or_by_a_condition():
    assert [chosen(ORDERS, text) for text in ("北", "ROME", "cny == 0", "cny > 1")] == [[0], [2], [1], [0]]
    assert [chosen(ORDERS, text) for text in ("cny is None", "cny is not None")] == [[2], [0, 1]]
    assert chosen(pd.DataFrame({"price": [1, math.nan]}), "price is None") == [1]
    assert chosen(ORDERS, "customer.name == 'Ada'") == [2]
    assert chosen([{"a b": "x=1"}, {"a b": "y"}], '"x=1"') == [0]
    assert chosen(pd.DataFrame({"a b": [1, 5]}), 'row["a b"] > 2') == [1]
    assert chosen(np.arange(6).reshape(3, 2), "row[1] > 2") == [1, 2]
    with pytest.raises(ExpressionError, match="Did you mean cny"):
        chosen(ORDERS, "cnyy == 0")
    with pytest.raises(ExpressionError, match="not supported"):
        chosen(ORDERS, "id > 'x'")


def test_search_and_copying_go_by_the_rows_as_they_are_shown():
    table = table_of([{"a": "one\ttwo", "b": 0.123456789}, {"a": "Two", "b": None}])
    assert result_of(find_cells(table, [1, 0], "two")) == [(0, 0), (1, 0)]
    assert result_of(tab_separated(table, [1, 0], range(2), headed=True)) == 'a\tb\nTwo\t\n"one\ttwo"\t0.123456789\n'


def test_dropping_or_moving_rows_changes_no_cell():
    old = [{"id": n, "qty": n} for n in range(5)]
    changes = changes_of([old[4], {"id": 1, "qty": 10}, {"id": 9, "qty": 0}, old[0]], old)
    assert (str(changes), changes.rows) == ("1 cell changed, 1 row added, 2 rows removed", {1, 2})
    assert changes.old_cell(1, 1) == 1

    unnamed = [{"qty": n, "price": 1} for n in range(5)]
    assert str(changes_of([*unnamed[1:3], {"qty": 3, "price": 2}], unnamed)) == "1 cell changed, 2 rows removed"
    assert str(changes_of(unnamed[::-1], unnamed)) == ""

    frame = pd.DataFrame({"x": [1.0, math.nan, 3.0, 4.0]})
    assert str(changes_of(frame.iloc[[3, 1]].assign(y=0), frame)) == "2 rows removed, 1 column added"
    assert str(changes_of(np.array([[1, math.nan], [3, 5]]), np.array([[1, math.nan], [3, 4]]))) == "1 cell changed"


def test_a_large_table_is_read_in_small_pieces():
    rows = [{"id": n, "x": -n} for n in range(20_000)]
    table = table_in(rows)
    for work in (
        rows_for(table, TableQuery("7")),
        rows_for(table_in(rows), TableQuery(sorted_by="x")),
        compare_tables(table, table_in(rows[1:])),
        raw_text(rows),
    ):
        assert sum(1 for _ in work) >= 40
    assert json.dumps(rows, indent=2).startswith(beginning := result_of(raw_text(rows, 100)))
    assert len(beginning) < 200
