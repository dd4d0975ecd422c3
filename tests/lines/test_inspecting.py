"""Snapshots of real values are useful, and taking one runs none of the value's code."""

import collections
import datetime as dt
import functools
import io
import pathlib
import re
import types

import agent_framework
import attrs
import msgspec
import numpy
import pydantic
import pytest
from langchain_core.messages import AIMessage
from PIL import Image

from stepscope.runtime.lines.variables.masking import masked_value
from stepscope.runtime.lines.variables.snapshots import Limits, snapshot
from stepscope.values.display import preview
from stepscope.values.tree import dumps
from tests.lines.recording_rig import record


def shown(value):
    tree = masked_value(snapshot(value, Limits(items=200, characters=2_000, parts=2_000)))
    return preview(msgspec.json.decode(dumps(tree)), 300)


@attrs.define
class Point:
    x: int


class Pair(msgspec.Struct):
    left: int


class Order(pydantic.BaseModel, extra="allow", validate_assignment=True):
    id: int


class Tags(list):
    pass


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (numpy.eye(2), "ndarray(shape=(2, 2), dtype='float64', values=([1.0, 0.0], [0.0, 1.0]))"),
        (numpy.zeros((10**5, 10**2), "int8"), "ndarray(shape=(100000, 100), dtype='int8', values=([0, 0,"),
        ([numpy.int64(3), numpy.float32(1.5), numpy.bool_(True)], "[3, 1.5, True]"),
        (OSError(2, "gone", "a.txt"), "FileNotFoundError(args=(2, 'gone'), filename='a.txt'"),
        (AIMessage("hello"), "AIMessage(content='hello'"),
        (agent_framework.Message("user", ["hello"]), "text='hello'"),
        (Order(id=1, note="extra"), "Order(id=1, note='extra')"),
        ([Point(1), Pair(2), types.SimpleNamespace(a=3)], "[Point(x=1), Pair(left=2), SimpleNamespace(a=3)]"),
        (Image.new("RGB", (3, 4)), "Image(mode='RGB', size=(3, 4))"),
        (io.StringIO("text"), "StringIO(value='text', position=0)"),
        (pathlib.PurePosixPath("/a/b"), "/a/b"),
        (re.match(r"(?P<word>\w+)", "ab c"), "Match(match='ab', span=(0, 2), groups={'word': 'ab'})"),
        ([collections.Counter("aa"), collections.deque([1])], "[Counter({'a': 2}), deque([1])]"),
        ([collections.OrderedDict(a=1), Tags("a")], "[OrderedDict({'a': 1}), Tags(['a'])]"),
        (1 << 100_000, "<int of 100,001 bits>"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_value_shows_what_it_holds(value, expected):
    assert expected in shown(value)


def test_files_and_iterators_stay_where_they_are(tmp_path):
    path = tmp_path / "picture.png"
    Image.new("L", (2, 2)).save(path)
    numbers = iter([1, 2])
    squares = (n * n for n in (3, 4))
    with path.open("rb") as file, Image.open(path) as picture:
        assert shown([file, picture, numbers, squares]).count("picture.png") == 2
        assert file.tell() == 0 and picture.tile
    assert (next(numbers), next(squares)) == (1, 9)


def test_no_code_of_a_value_runs():
    ran = []
    special = "__repr__ __str__ __len__ __iter__ __getitem__ __bool__ __getattr__ __format__ __index__ items keys"

    def watched(*bases, also="", **members):
        def hook(name):
            return lambda *args: ran.append(name) or 1

        hooks = {name: hook(name) for name in f"{special} {also}".split()}
        lazy = {"total": property(hook("property")), "rows": functools.cached_property(hook("cached_property"))}
        return type("Watched", bases, hooks | lazy | members)

    class Registry(type):
        def __eq__(cls, other):
            ran.append("the metaclass's __eq__")

    loads = property(lambda self: ran.append("a proxy's load"))
    with_replaced_dict = watched()()
    with_replaced_dict.__dict__ = watched(dict)(kept=1)
    key = watched(also="__hash__")()
    values = [
        *(watched(base)() for base in (object, dict, list, set, tuple, str, bytes, int, float, collections.deque)),
        *(watched(base)() for base in (Exception, io.StringIO, collections.OrderedDict, collections.UserDict)),
        watched(also="__getattribute__")(),
        watched(__class__=loads)(),
        watched(__dict__=loads)(),
        watched(__slots__=("unset",), rows=None)(),
        watched(dt.datetime, also="isoformat")(2020, 1, 1),
        dt.datetime(2020, 1, 1, tzinfo=watched(dt.tzinfo, also="utcoffset tzname")()),
        numpy.zeros(2).view(watched(numpy.ndarray, also="__array_finalize__ tolist")),
        numpy.array([None, Point(1)]),
        Registry("Entry", (), {})(),
        with_replaced_dict,
        collections.OrderedDict({key: 1}),
        types.MappingProxyType(watched(dict)()),
        re.match("a", watched(str)("a")),
        ValueError(key),
    ]
    ran.clear()
    texts = [shown(value) for value in values]
    assert ran == []
    assert "Watched(kept=1)" in texts


def test_a_recording_follows_an_array_and_a_model_that_change_in_place(tmp_path):
    source = """
    import numpy, pydantic
    class Order(pydantic.BaseModel, validate_assignment=True):
        id: int
    def main():
        grid, order = numpy.zeros(2), Order(id=1)
        grid[1] = 5
        order.id = 2
        return
    """
    cursor = record(tmp_path, source)
    seen = []
    for moment in (1, 3):
        cursor.go_to(moment)
        seen.append(preview(list(cursor.locals().values()), 200))
    assert "(0.0, 0.0)), Order(id=1)" in seen[0] and "(0.0, 5.0)), Order(id=2)" in seen[1]
