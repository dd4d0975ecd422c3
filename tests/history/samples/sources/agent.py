"""Keeps a value of every tag and each of Stepscope's own storable classes, writes a memory, then waits."""

import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import ipaddress
import pathlib
import typing
import uuid
import zoneinfo

import numpy
import pydantic

import stepscope as ss
from stepscope.agents import Artifact, Memory, Plan, Recollection, Reply, ToolCall

ss.register_type(ipaddress.IPv4Address, encode=str, decode=ipaddress.IPv4Address)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(typing.NamedTuple):
    x: int
    y: int


@dataclasses.dataclass
class Box:
    corner: Point


class Page(pydantic.BaseModel):
    url: pydantic.HttpUrl
    seen: dt.datetime
    title: str = ""


def values():
    return [
        *(2**80, float("inf"), 1 + 2j, "\ud800", b"\0\xff", bytearray(b"ab"), range(1, 9, 2)),
        *((1, 2), {1}, frozenset("a"), {(1, 2): 3}, {"$": 1}),
        *(collections.OrderedDict(b=1, a=2), collections.Counter("aab"), collections.defaultdict(list, a=[1])),
        *(collections.deque([1], maxlen=3), decimal.Decimal("9.90"), fractions.Fraction(1, 3), uuid.UUID(int=7)),
        *(pathlib.Path("a"), pathlib.PurePosixPath("a/b"), pathlib.PureWindowsPath("a/b")),
        *(dt.date(2030, 1, 2), dt.time(3, 4, fold=1), dt.timedelta(1, 2, 3)),
        *(dt.timezone(dt.timedelta(hours=2), "two"), dt.datetime(2030, 1, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo"))),
        *(numpy.arange(6, dtype="<i2").reshape(2, 3), numpy.float32(1.5), ipaddress.IPv4Address("192.0.2.1")),
        *(Access.READ, Access.READ | Access.WRITE, Box(Point(1, 2))),
        Page(url="https://example.com/", seen="2030-01-02T03:04:00+01:00"),
        *(Plan("Report", ["Read", "Write"]), Reply("", (ToolCall("1", "add", "{}"),)), Recollection("Bees", 1.0)),
    ]


def build():
    memory = Memory(pathlib.Path(__file__).with_name("memory.db"))

    @ss.executor
    async def keep(text: str, ctx):
        ctx.shared["kept"] = values()
        ctx.shared["draft"] = Artifact.store(ctx, "draft.md", "# Bees")
        await memory.remember(ctx, text, source="a book")
        ctx.send("What shall I recall?")

    @ss.executor
    async def recall(query: str, ctx):
        ctx.output([[found.text, found.source] for found in await memory.recall(ctx, query)])

    @ss.executor
    async def compare(query: str, ctx):
        kept = ctx.shared["kept"]
        ctx.output([f"{old!r} is not {new!r}" for old, new in zip(kept, values(), strict=True) if repr(old) != repr(new)])
        ctx.output(ctx.shared["draft"].read_text(ctx))

    ask = ss.RequestPort("ask", request=str, response=str)
    builder = ss.WorkflowBuilder(keep, name="agent", default_input="Bees dance to share directions.")
    return builder.add_edge(keep, ask).add_fan_out(ask, [recall, compare]).build()
