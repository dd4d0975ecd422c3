"""The sources of workflows for a fleet. `tests.workflow_files.write_workflow` gives them their imports."""

PAYROLL = """
def pay(name: str, round: int, idempotency_key: str) -> int:
    \"\"\"A bank that honours keys. While a file says so, it has paid but has not replied.\"\"\"
    # The worker may be killed at any line, and a bank leaves no half-written receipt.
    draft = HERE / f"draft {idempotency_key} {time.monotonic_ns()}"
    draft.write_text(f"{name} {round}")
    try:
        os.link(draft, HERE / f"paid {idempotency_key}")
    except FileExistsError:
        pass
    trace(f"{name} {round} {os.getpid()}")
    while (HERE / f"hold {name} {round}").exists():
        time.sleep(0.005)
    return round * len(name)


class Clerk(ss.Executor):
    checkpointed = ("total",)

    def __init__(self, name):
        super().__init__(name)
        self.total = 0

    @ss.handler
    async def work(self, round: int, ctx: ss.Context[int]) -> None:
        self.total += await ctx.effect("pay", pay, self.id, round)
        ctx.shared.merge("notes", f"{self.id} {round}")
        ctx.send(self.total)


@ss.executor
async def deal(round: int, ctx: ss.Context[int]) -> None:
    ctx.send(round)


@ss.executor
async def tally(totals: list[int], ctx: ss.Context[int]) -> None:
    ctx.state.append("sums", sum(totals))
    ctx.send(len(ctx.state["sums"]) + 1) if len(ctx.state["sums"]) < 5 else ctx.output(ctx.state["sums"])


def build():
    clerks = [Clerk("al"), Clerk("bea"), Clerk("cleo")]
    builder = ss.WorkflowBuilder(deal, name="payroll", default_input=1).add_shared("notes", [], ss.reducers.append)
    return builder.add_fan_out(deal, clerks).add_fan_in(clerks, tally).add_edge(tally, deal).build()
"""

HOARD = """
import hashlib, random


@ss.executor
async def hoard(left: int, ctx: ss.Context[int]) -> None:
    if "text" not in ctx.state:
        ctx.state["text"] = "needle" + random.Random(1).randbytes(2_500_000).hex()
    ctx.state.append("seen", f"needle {left}")
    if left > 1:
        ctx.send(left - 1)
    else:
        ctx.output([hashlib.sha256(ctx.state["text"].encode()).hexdigest(), len(ctx.state["seen"])])
        ctx.output(ctx.state["text"])


workflow = ss.WorkflowBuilder(hoard, default_input=60).add_edge(hoard, hoard).build()
"""

MEETING = """
async def meet(name: str, other: str) -> int:
    (HERE / name).touch()
    await gate(other)
    return os.getpid()


@ss.executor
async def invite(message, ctx):
    ctx.send(message)


@ss.executor
async def left(message, ctx):
    ctx.output(await meet("left", "right"))


@ss.executor
async def right(message, ctx):
    ctx.output(await meet("right", "left"))


workflow = ss.WorkflowBuilder(invite).add_fan_out(invite, [left, right]).build()
"""

FORK = """
@ss.executor
async def split(way: str, ctx):
    ctx.send(way)


@ss.executor
async def steady(way: str, ctx):
    trace("steady")
    if way == "clash":
        ctx.shared["key"] = 1
    ctx.send(1)


@ss.executor
async def shaky(way: str, ctx):
    trace("shaky")
    if way == "raise" and not (HERE / "mended").exists():
        raise OSError("no luck")
    if way == "clash":
        ctx.shared["key"] = 2
    if way == "scratch":
        ctx.shared["scratch"].append(1)
    if way != "stick":
        with ctx.shared["lock"]:
            ctx.send(2)


@ss.executor
async def add(parts: list[int], ctx):
    ctx.output(sum(parts))


import threading

workflow = (
    ss.WorkflowBuilder(split)
    .add_shared("lock", threading.Lock(), checkpointed=False)
    .add_shared("scratch", [], checkpointed=False)
    .add_fan_out(split, [steady, shaky])
    .add_fan_in([steady, shaky], add)
    .build()
)
"""

KEEPER = """
class Keeper(ss.Executor):
    checkpointed = ("name",)

    def __init__(self):
        super().__init__("keep")
        self.name = ""

    @ss.handler
    async def keep(self, name: str, ctx: ss.Context) -> None:
        self.name = name
        trace(name)
        try:
            await gate("go")
        except asyncio.CancelledError:
            trace("cancelled")
            raise
        print("kept", self.name)
        ctx.output(self.name)

    def on_close(self):
        (HERE / f"closed {os.getpid()}").touch()


def build():
    return ss.WorkflowBuilder(Keeper(), default_input="a").build()
"""
