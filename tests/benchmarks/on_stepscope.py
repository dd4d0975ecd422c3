"""The workloads on Stepscope, through the public API with default settings."""

import asyncio
import time

import stepscope as ss
from tests.benchmarks.workloads import WORKERS, chat


def loop(steps):
    def player(id):
        @ss.executor(id=id)
        async def play(n: int, ctx: ss.Context[int, int]) -> None:
            ctx.send(n + 1) if n + 1 < steps else ctx.output(n + 1)

        return play

    a, b = player("a"), player("b")
    return ss.WorkflowBuilder(a).add_edge(a, b).add_edge(b, a).build()


def history(steps, by_append):
    """One executor keeps the whole list, as the peers' state does."""
    messages = chat(steps)

    @ss.executor
    async def talk(n: int, ctx: ss.Context[int, int]) -> None:
        if by_append:
            ctx.state.append("history", messages[n])
        else:
            ctx.state.setdefault("history", []).append(messages[n])
        ctx.send(n + 1) if n + 1 < steps else ctx.output(n + 1)

    return ss.WorkflowBuilder(talk).add_edge(talk, talk).build(), messages


def fan(steps):
    def forwarder(id):
        @ss.executor(id=id)
        async def forward(n: int, ctx: ss.Context[int]) -> None:
            ctx.send(n)

        return forward

    @ss.executor
    async def join(parts: list[int], ctx: ss.Context[int, int]) -> None:
        assert len(parts) == WORKERS
        ctx.send(parts[0] + 3) if parts[0] + 3 < steps else ctx.output(parts[0] + 3)

    split, workers = forwarder("split"), [forwarder(f"w{n}") for n in range(WORKERS)]
    return ss.WorkflowBuilder(split).add_fan_out(split, workers).add_fan_in(workers, join).add_edge(join, split).build()


async def _measure(store, workload, steps, folder):
    messages = None
    if workload in ("history", "append"):
        workflow, messages = history(steps, workload == "append")
    else:
        workflow = fan(steps) if workload == "fan" else loop(steps)
    manager = ss.CheckpointManager.in_memory() if store == "memory" else ss.CheckpointManager.sqlite(folder / "runs.db")
    async with manager:
        began = time.perf_counter()
        run = await ss.start(workflow, 0, checkpoints=manager, max_supersteps=steps + 9)
        async for _ in run.watch():
            pass
        assert run.outputs == [steps]
        if workload == "browse":
            began = time.perf_counter()
            found = await manager.list(run.id)
            middle = await manager.load(found[len(found) // 2].id)
            assert (len(found), middle.messages[0].data, middle.state) == (steps + 1, steps // 2, {"a": {}, "b": {}})
        seconds = time.perf_counter() - began
        assert messages is None or (await manager.load(run.head)).state["talk"]["history"] == messages
    return seconds


def measure(store, workload, steps, folder):
    return asyncio.run(_measure(store, workload, steps, folder))
