"""One value of each storable kind, and a comparison that minds types."""

import dataclasses
import datetime as dt
import enum
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PureWindowsPath
from typing import Generic, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pydantic

T = TypeVar("T")


class Colour(enum.StrEnum):
    RED = "red"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: object
    y: object = 0


@dataclasses.dataclass
class Shape:
    corners: list[Point]


class Tagged(Shape):
    __slots__ = ("tag",)

    def __init__(self, tag):
        self.corners = []
        self.tag = tag

    def __repr__(self):
        return f"Tagged({self.tag})"


class Pair(NamedTuple):
    left: object
    right: object


class Account(pydantic.BaseModel, Generic[T], extra="allow"):
    owner: T
    opened: dt.datetime | None = None


SAMPLES = [
    *((1, (2.0, True)), {(1, 2), (3, 4)}, frozenset({1}), {1: "a", (2, 3): "b", "1": "c"}, {"$": "tuple", "v": []}),
    *(2**80, -(2**63), float("nan"), float("-inf"), -0.0, 1e22, 1 + 2j, b"\xff", bytearray(b"a"), range(1, 9, 2)),
    *("\ud800", {"\udfff": "\0"}, Decimal("1.10"), Fraction(1, 3), UUID(int=7), Path("a/b"), PureWindowsPath("C:/a")),
    dt.datetime(2021, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Oslo"), fold=1),
    *(dt.date(2020, 1, 2), dt.time(3, tzinfo=dt.UTC), dt.timedelta(-1, 5, 6)),
    *(Colour.RED, Access.READ | Access.WRITE, Access(0), Shape([Point(1, (2,))]), {Point(1): Pair(1, [2])}),
    *(Account(owner=Point(1), note="extra"), Account[int](owner=1, opened="2020-01-01T00:00:00+02:00")),
    *(pydantic.HttpUrl("https://example.com/a"), Tagged(1)),
    *(OrderedDict(b=1, a=2), Counter("aab"), deque([1], 3), defaultdict(list, {1: [2]})),
    *(np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros(2, [("a", "f4"), ("b", "U2")]), np.zeros((0, 2))),
    *(np.float64(1.5), np.bool_(True), np.datetime64("2020-01-01")),
]


def exactly(a, b):
    if type(a) is not type(b):
        return False
    if isinstance(a, (set, frozenset)):
        return len(a) == len(b) and all(any(exactly(x, y) for y in b) for x in a)
    if type(a) in (list, tuple):
        return len(a) == len(b) and all(map(exactly, a, b))
    if type(a) is dict:
        return exactly(list(a.items()), list(b.items()))
    if type(a) in (Point, Pair):
        return exactly(*([each.x, each.y] if type(a) is Point else list(each) for each in (a, b)))
    return repr(a) == repr(b)
