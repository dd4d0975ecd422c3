import threading
from collections import deque
from dataclasses import dataclass

import pytest

import stepscope as ss
from stepscope.values.tree import MAX_BYTES, MAX_DEPTH
from tests.engine.parts import chain, driven, loop, rehydrated, show
from tests.support import drain


@dataclass
class Box:
    item: object


def nested(wrap, depth, core=0):
    for _ in range(depth):
        core = wrap(core)
    return core


def cycle():
    items = []
    items.append({"again": items})
    return items


def doubling():
    return nested(lambda inner: [inner, inner], 60)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (threading.Lock, "lock, which cannot be stored"),
        (lambda: {"a": [Box(threading.Lock())]}, "at a[0].item, is a _thread.lock"),
        (cycle, "contains itself"),
        (lambda: nested(Box, MAX_DEPTH + 1), f"nested more than {MAX_DEPTH}"),
        (lambda: nested(lambda inner: [inner], 5000), f"nested more than {MAX_DEPTH}"),
        (doubling, "larger than the limit"),
        (lambda: ["x" * (MAX_BYTES // 256)] * 257, "larger than the limit"),
    ],
)
async def test_a_value_that_cannot_be_stored_fails_its_step_naming_executor_and_key(manager, make, reason):
    @ss.executor
    async def keeper(_, ctx):
        ctx.state["thing"] = make()

    run = await driven(chain(keeper).build(), None, manager)
    assert (run.status, run.step) == ("failed", 0)
    assert "'thing' of keeper" in str(run.error)
    assert reason in str(run.error)


@pytest.mark.parametrize("make", [cycle, doubling])
@pytest.mark.parametrize("annotation", [list, list[int], int, Box])
async def test_an_endless_input_is_refused(make, annotation):
    with pytest.raises(ss.StepscopeError, match="input"):
        await ss.start(chain(ss.RequestPort("ask", request=annotation)).build(), make())


WRAPS = {
    "list": (lambda x: [x], 1),
    "tuple": (lambda x: (x,), 1),
    "dict": (lambda x: {"k": x}, 1),
    "dataclass": (Box, 1),
    "int-keys": (lambda x: {1: x}, 2),
    "deque": (lambda x: deque([x]), 2),
}


@pytest.mark.parametrize(("wrap", "levels"), WRAPS.values(), ids=WRAPS)
async def test_a_value_at_the_nesting_limit_works_from_end_to_end(manager, wrap, levels):
    depth = MAX_DEPTH // levels
    first, second = nested(wrap, depth, "a" * 600), nested(wrap, depth, "b" * 600)

    @ss.executor
    async def keep(message, ctx):
        ctx.output(ctx.state.get("value"))
        ctx.state["value"] = ctx.shared["value"] = message
        if ctx.step == 1:
            ctx.send(second)

    run = await driven(loop(keep), first, manager)
    assert (run.error, run.outputs) == (None, [None, first])
    await drain(run := await rehydrated(loop(keep), manager, run, 1))
    assert (run.error, run.outputs) == (None, [None, first])
    assert (await manager.load(run.head)).state["keep"]["value"] == second
    run = await driven(chain(ss.RequestPort("ask"), show).build(), first, manager, [second])
    assert run.outputs == [second]


async def test_an_appended_item_counts_as_one_level_down():
    @ss.executor
    async def keep(_, ctx):
        ctx.state["log"] = []
        ctx.state.append("log", nested(Box, MAX_DEPTH))

    assert "nested more than" in str((await driven(chain(keep).build())).error)
