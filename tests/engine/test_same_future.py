"""Restoring, rehydrating, resuming and never stopping all end alike, whatever the handlers' timing."""

import asyncio
import random

from hypothesis import given, settings
from hypothesis import strategies as st

import stepscope as ss
from tests.support import drain

NAMES = "abcde"
STEPS = 6


class Worker(ss.Executor):
    checkpointed = ("total",)

    def __init__(self, id, timing):
        super().__init__(id)
        self.total, self.timing = 0, timing

    @ss.handler
    async def work(self, message: int | list, ctx):
        for _ in range(self.timing.randrange(4)):
            await asyncio.sleep(0)
        number = sum(message) if isinstance(message, list) else message
        self.total = (self.total * 3 + number + len(ctx.shared["trail"])) % 97
        ctx.state.setdefault("seen", []).append(message)
        ctx.shared.merge("trail", (self.id, self.total))
        if len(ctx.state["seen"]) < 4:
            ctx.send(self.total)
            ctx.output(self.total)


def make_node(kind, id, timing):
    if kind == "port":
        return ss.RequestPort(id, response=int)
    if kind == "worker":
        return Worker(id, timing)
    return ss.SubWorkflow(id, build((["worker", "worker"], [0] * len(NAMES), []), timing))


def build(shape, timing):
    kinds, parents, extras = shape
    nodes = [make_node(kind, id, timing) for kind, id in zip(kinds, NAMES, strict=False)]
    builder = ss.WorkflowBuilder(nodes[0]).add_shared("trail", [], ss.reducers.append)
    for index in range(1, len(nodes)):
        builder.add_edge(nodes[parents[index] % index], nodes[index])
    joined = set()
    for kind, *places in extras:
        a, b, c = (nodes[place % len(nodes)] for place in places)
        if kind == "condition":
            builder.add_edge(a, b, lambda n: n % 2)
        elif kind == "switch":
            builder.add_switch(a, [(lambda n: n % 3, b)], default=c)
        elif kind == "fan-out":
            builder.add_fan_out(a, dict.fromkeys([b, c]), lambda n, ids: ids[n % 2 :])
        elif a is not b and (a, b, c) not in joined:
            joined.add((a, b, c))
            builder.add_fan_in([a, b], c)
    return builder.build()


async def future_of(run, manager):
    """Answers are given only when the run waits, because the step that takes an answer is part of history."""
    await drain(run)
    while run.status == "waiting":
        for request in run.requests:
            await run.respond(request.id, len(str(request.data)))
        await drain(run)
    assert run.status != "failed", run.error
    end = await manager.load(run.head)
    return run.status, run.step, run.outputs, end.state, end.shared, end.joins, end.messages


async def compare_futures(shape, timing):
    async with ss.CheckpointManager.in_memory() as manager:
        options = {"checkpoints": manager, "max_supersteps": STEPS}
        run = await ss.start(build(shape, timing), 1, **options)
        expected = await future_of(run, manager)
        for checkpoint in await manager.list(run.id):
            await run.restore(checkpoint.id)
            assert await future_of(run, manager) == expected
            fork = await ss.rehydrate(build(shape, timing), checkpoint.id, **options)
            assert await future_of(fork, manager) == expected
            stopped = await ss.rehydrate(build(shape, timing), checkpoint.id, **options)
            watching = asyncio.create_task(drain(stopped))
            for _ in range(timing.randrange(1, 12)):
                await asyncio.sleep(0)
            await stopped.close()
            await watching
            assert await future_of(await ss.resume(build(shape, timing), stopped.id, **options), manager) == expected


places = st.integers(0, len(NAMES) - 1)
shapes = st.tuples(
    st.lists(st.sampled_from(["worker", "worker", "port", "child"]), min_size=2, max_size=len(NAMES)),
    st.lists(places, min_size=len(NAMES), max_size=len(NAMES)),
    st.lists(
        st.tuples(st.sampled_from(["condition", "switch", "fan-out", "fan-in"]), places, places, places), max_size=4
    ),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(shapes, st.integers(0, 1000))
def test_every_way_back_gives_the_same_future(shape, seed):
    asyncio.run(compare_futures(shape, random.Random(seed)))
