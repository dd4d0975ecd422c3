"""The workflows that the window is measured on."""

from dataclasses import dataclass
from itertools import pairwise

import stepscope as ss

LONG_STEPS = 100_000
LIVE_STEPS = 9_000
TABLE_ROWS = 100_000


class Counter(ss.Executor):
    checkpointed = ("total", "rare")

    def __init__(self, id):
        super().__init__(id)
        self.total, self.rare = 0, ""

    @ss.handler
    async def count(self, left: int, ctx: ss.Context[int]) -> None:
        self.total += left % 7
        if left % 1000 == 0:
            self.rare = f"milestone {left}"
        ctx.send(left - 1) if left > 1 else ctx.output(self.total)


def long() -> ss.Workflow:
    a, b = Counter("a"), Counter("b")
    return ss.WorkflowBuilder(a, name="long", default_input=LIVE_STEPS).add_edge(a, b).add_edge(b, a).build()


def wide() -> ss.Workflow:
    """500 executors: a start, 10 lanes of 50 less two, and a fan-in."""
    start, end = Counter("start"), ss.executor(_gather, id="end")
    lanes = [[Counter(f"n{lane}_{place}") for place in range(50 - (lane < 2))] for lane in range(10)]
    builder = ss.WorkflowBuilder(start, name="wide", default_input=100).add_fan_out(start, [lane[0] for lane in lanes])
    for lane in lanes:
        for source, target in pairwise(lane):
            builder.add_edge(source, target)
    return builder.add_fan_in([lane[-1] for lane in lanes], end).build()


async def _gather(parts: list[int], ctx: ss.Context) -> None:
    ctx.output(sum(parts))


def table() -> ss.Workflow:
    """A list of records with seven columns, one of which the last step changes in every tenth row."""
    return ss.WorkflowBuilder(fill, name="table").add_shared("rows", []).add_edge(fill, convert).build()


@ss.executor
async def fill(count: int, ctx: ss.Context[int]) -> None:
    customers = [{"name": f"customer {number}", "city": f"city {number % 40}"} for number in range(1000)]
    ctx.shared["rows"] = [
        {"id": n, "customer": customers[n % 1000], "qty": n % 9, "price": n * 37 % 8900 / 4, "unit": "kg", "cny": 0.0}
        for n in range(count)
    ]
    ctx.send(10)


@ss.executor
async def convert(stride: int, ctx: ss.Context) -> None:
    for row in ctx.shared["rows"][::stride]:
        row["cny"] = 1 + row["qty"] * row["price"]


@dataclass
class Verdict:
    approved: bool
    comment: str = ""


@dataclass
class Reply:
    """What a person is asked about."""

    subject: str
    text: str


def refunds() -> ss.Workflow:
    """Asks a person about a reply of 2 kB for each ticket."""
    port = ss.RequestPort("review", request=Reply, response=Verdict)
    return ss.WorkflowBuilder(write, name="refunds").add_edge(write, port).add_edge(port, deliver).build()


@ss.executor
async def write(tickets: list[int], ctx: ss.Context[Reply]) -> None:
    paragraph = "We have **reviewed** your order, and found that the second charge was made in error. " * 3
    for ticket in tickets:
        ctx.send(Reply(f"Refund #{ticket}", "\n\n".join([f"# Ticket {ticket}", *[paragraph] * 8])))


@ss.executor
async def deliver(verdict: Verdict, ctx: ss.Context) -> None:
    ctx.output(verdict.approved)
