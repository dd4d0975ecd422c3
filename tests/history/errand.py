"""The sample workflow in the checked-in stores of each format version.

The stores hold the name of this module, the names of its classes and executors, and the fingerprints of its handlers.
None of them can change.
"""

import datetime as dt
import enum
from dataclasses import dataclass
from decimal import Decimal

import stepscope as ss


class Size(enum.Enum):
    LARGE = "large"


@dataclass(frozen=True)
class Parcel:
    size: Size
    price: Decimal


PRINTED = []
PARCEL = Parcel(Size.LARGE, Decimal("9.90"))
ODDMENTS = {
    "parcel": PARCEL,
    "pairs": {(1, 2): {2**80}},
    "due": dt.datetime(2030, 1, 2, 3, 4, tzinfo=dt.UTC),
    "bytes": b"\0\xff",
    "letter": "Grüße! " * 3000,
    "numbers": list(range(1500)),
}


def print_label(content, idempotency_key):
    PRINTED.append(idempotency_key)
    return content


def build(scales_work=True):
    @ss.executor
    async def pack(parcel: Parcel, ctx):
        ctx.state["oddments"] = ODDMENTS
        ctx.send(parcel)

    @ss.executor
    async def label(parcel: Parcel, ctx):
        ctx.shared.merge("log", "labelled" if scales_work else "labelled while the scales were broken")
        printed = await ctx.effect("print", print_label, ctx.put_content("label"))
        ctx.send(ctx.get_content(await ctx.cached("look up", str, printed)))

    @ss.executor
    async def weigh(parcel: Parcel, ctx):
        if not scales_work:
            raise RuntimeError("The scales are broken.")
        ctx.send(parcel)

    @ss.executor
    async def post(parts: list, ctx):
        ctx.output(parts)

    ask = ss.RequestPort("ask", request=Parcel, response=int)
    return (
        ss.WorkflowBuilder(pack, name="errand", default_input=PARCEL)
        .add_shared("log", [], ss.reducers.append)
        .add_fan_out(pack, [label, weigh])
        .add_edge(weigh, ask)
        .add_fan_in([label, ask], post)
        .build()
    )
