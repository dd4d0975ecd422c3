"""The workloads on Microsoft Agent Framework, with its own stores."""

import asyncio
import time

import agent_framework as af

from tests.benchmarks.workloads import WORKERS, chat


class Player(af.Executor):
    def __init__(self, id, steps, messages):
        super().__init__(id)
        self.steps, self.messages = steps, messages

    @af.handler
    async def play(self, n: int, ctx: af.WorkflowContext[int, int]) -> None:
        if self.messages:
            ctx.set_state("history", [*ctx.get_state("history", []), self.messages[n]])
        await (ctx.yield_output if n + 1 == self.steps else ctx.send_message)(n + 1)


class Forwarder(af.Executor):
    @af.handler
    async def forward(self, n: int, ctx: af.WorkflowContext[int]) -> None:
        await ctx.send_message(n)


class Joiner(af.Executor):
    def __init__(self, steps):
        super().__init__("join")
        self.steps = steps

    @af.handler
    async def join(self, parts: list[int], ctx: af.WorkflowContext[int, int]) -> None:
        assert len(parts) == WORKERS
        await (ctx.send_message if parts[0] + 3 < self.steps else ctx.yield_output)(parts[0] + 3)


def build(workload, steps, storage=None):
    def beginning_with(start):
        return af.WorkflowBuilder(steps + 9, "bench", start_executor=start, checkpoint_storage=storage)

    if workload == "fan":
        split, workers, join = Forwarder("split"), [Forwarder(f"w{n}") for n in range(WORKERS)], Joiner(steps)
        builder = beginning_with(split).add_fan_out_edges(split, workers).add_fan_in_edges(workers, join)
        return builder.add_edge(join, split).build()
    messages = chat(steps) if workload == "history" else []
    a, b = Player("a", steps, messages), Player("b", steps, messages)
    return beginning_with(a).add_edge(a, b).add_edge(b, a).build()


async def _measure(store, workload, steps, folder):
    storage = {"none": None, "memory": af.InMemoryCheckpointStorage(), "file": af.FileCheckpointStorage(folder)}[store]
    workflow = build(workload, steps, storage)
    began = time.perf_counter()
    assert (await workflow.run(0)).get_outputs() == [steps]
    if workload == "browse":
        began = time.perf_counter()
        found = await storage.list_checkpoints(workflow_name="bench")
        assert len(found) >= steps
        await storage.load(found[len(found) // 2].checkpoint_id)
    return time.perf_counter() - began


def measure(store, workload, steps, folder):
    return asyncio.run(_measure(store, workload, steps, folder))
