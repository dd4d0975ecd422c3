import threading

import pytest

import stepscope as ss
from stepscope.history.stores.memory import MemoryStore
from stepscope_resources.examples import guess_human
from tests.history.helpers import FailingWrite, InterceptedStore, start_and_close
from tests.history.workflows import chat, prose
from tests.support import drain


@pytest.mark.parametrize("id", ["", "nothing", "nothing-3", "../..-1", "é\ud800-1", "a-" + "9" * 30, None, 7])
async def test_an_unknown_id_is_refused_by_every_method(manager, id, tmp_path):
    await start_and_close(manager, chat(1))
    calls = [manager.list(id), manager.load(id), manager.respond(id, 1), manager.export(id, tmp_path / "out.db")]
    for call in [*calls, manager.prune(keep=[id]), *([] if id is None else [manager.requests(id)])]:
        with pytest.raises(ss.StepscopeError, match=r"There is no|is not a checkpoint id|keep takes the ids"):
            await call


@pytest.mark.parametrize("answer", [0, "many", None, 4.5, (1, 2), {1: 2}, float("nan"), b"42", threading.Lock()])
async def test_an_answer_that_does_not_fit_is_refused_without_the_code(manager, answer):
    run = await start_and_close(manager, guess_human.build())
    (request,) = await manager.requests()
    with pytest.raises(ss.StepscopeError, match="The answer to ask"):
        await manager.respond(request.id, answer)
    assert await manager.requests(run.id) == [request]


async def test_an_answer_that_was_stored_is_accepted_even_if_the_stores_reply_was_lost():
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        run = await start_and_close(manager, guess_human.build())
    async with ss.CheckpointManager(InterceptedStore(store, FailingWrite(0, after=True))) as manager:
        await manager.respond(run.requests[0].id, 42)
        assert await manager.requests() == []


async def test_a_closed_manager_says_so(manager):
    await manager.close()
    await manager.close()
    with pytest.raises(ss.StepscopeError, match="is closed"):
        await manager.runs()


def test_something_that_is_no_store_is_refused():
    with pytest.raises(ss.StepscopeError, match=r"A str is not a store.*CheckpointManager\.sqlite"):
        ss.CheckpointManager("runs.db")


LARGE_VALUES = {
    "text": prose(1, 40_000) + '\\"é🧭\n' * 9000,
    "many items": list(range(90_000)),
    "many keys": {f"key {n}": prose(n, 20 * n) for n in range(60)},
    "tagged": tuple((n, frozenset([prose(n, 600)])) for n in range(30)),
    "like a reference": [{"$": "blobs", "v": ["0" * 32]}, '{"$":"blobs","v":["' + "0" * 32 + '"]}'] * 40,
}


@pytest.mark.parametrize("name", LARGE_VALUES)
async def test_large_values_come_back_exactly_from_steps_and_from_snapshots(manager, name):
    value = LARGE_VALUES[name]

    @ss.executor
    async def keep(number: int, ctx):
        ctx.state["value"] = value
        ctx.output(value)
        ctx.send(number + 1)

    def workflow():
        return ss.WorkflowBuilder(keep, default_input=0).add_edge(keep, keep).build()

    first = await ss.start(workflow(), checkpoints=manager, max_supersteps=1)
    await drain(first)
    second = await ss.rehydrate(workflow(), first.head, checkpoints=manager, max_supersteps=2)
    await drain(second)
    for run in (first, second):
        checkpoint = await manager.load(run.head)
        assert (checkpoint.state["keep"]["value"], checkpoint.outputs) == (value, [value] * run.step)
