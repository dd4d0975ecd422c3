import asyncio
import time

import pytest

import stepscope as ss
from stepscope_resources.examples import guess
from tests.engine.parts import chain, driven, fan, loop, rehydrated, relay, resumed, show
from tests.support import checkpoint_at, drain


@ss.executor
async def tally(n: int, ctx):
    ctx.state.setdefault("log", []).append(n)
    ctx.send(n + 1) if n < 10 else ctx.output(ctx.state["log"])


async def test_appending_in_place_leaves_the_restored_checkpoint_unchanged(manager):
    run = await driven(loop(tally), 7, manager)
    second = await checkpoint_at(manager, run, 2)
    for _ in range(2):
        (await manager.load(second)).state["tally"]["log"].clear()
        await run.restore(second)
        await drain(run)
        assert run.outputs == [[7, 8, 9, 10]]
        assert (await manager.load(second)).state["tally"]["log"] == [7, 8]


async def test_history_is_in_causal_order_under_a_frozen_clock(manager, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    run = await driven(loop(tally), 0, manager)
    original = await manager.list(run.id)
    assert [each.step for each in original] == list(range(12))
    for _ in range(2):
        await drain(fork := await rehydrated(loop(tally), manager, run, 1))
        listed = await manager.list(fork.id)
        assert [each.parent for each in listed] == [None, *(each.id for each in listed[:-1])]
        assert listed[2].parent == original[1].id
        assert listed[2].id != original[2].id
    assert await manager.list(run.id) == original


async def test_resume_runs_only_the_failed_executor_and_those_after_it(manager):
    def build(fails=()):
        return chain(*(relay(id, ran, fails=fails, last=id == "5") for id in "12345")).build()

    ran = []
    run = await ss.start(build("3"), "", checkpoints=manager)
    failed = (await drain(run))[-1]
    assert (run.status, failed.executor, failed.error) == ("failed", "3", run.error)
    assert isinstance(run.error.__cause__, OSError)
    for expected in (["3", "4", "5"], []):
        ran.clear()
        again = await resumed(build(), manager, run)
        assert (ran, again.id, again.status, again.outputs) == (expected, run.id, "finished", ["12345"])


async def test_siblings_of_a_failed_handler_do_not_run_again(manager):
    def build(fails=()):
        branches = [relay(id, ran, fails=fails) for id in "abc"]
        return fan(*branches).add_fan_in(branches, show).build()

    ran = []
    run = await driven(build("b"), "", manager)
    run = await resumed(build(), manager, run)
    assert (ran, run.outputs) == (["a", "b", "c", "b"], [["sa", "sb", "sc"]])


async def test_edits_apply_to_the_new_branch_only(memory):
    run = await driven(guess.build(), guess.Signal.INIT, memory)
    fork = await rehydrated(guess.build(), memory, run, 5, edits={"judge.tries": 100, "message": 42})
    await drain(fork)
    assert (fork.outputs, run.outputs) == (["42 found in 101 tries!"], ["42 found in 7 tries!"])
    await run.restore(await checkpoint_at(memory, run, 6), edits={"guess.lower": 42, "message": "INIT"})
    assert [each.data for each in (await memory.load(run.head)).messages] == [guess.Signal.INIT]


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ({"judge.tries": "many"}, "judge.tries cannot be set.*int"),
        ({"judge.trys": 1}, "Did you mean tries"),
        ({"juge.tries": 1}, "no executor juge"),
        ({"message": "SIDEWAYS"}, "Expected Signal"),
        ({"messages[4]": 1}, "There is no messages"),
        ({"outputs[0]": 1}, "cannot be edited"),
        (["judge.tries"], "must map paths"),
    ],
)
async def test_a_bad_edit_changes_nothing(memory, edits, reason):
    run = await driven(guess.build(), guess.Signal.INIT, memory)
    with pytest.raises(ss.StepscopeError, match=reason):
        await run.restore(await checkpoint_at(memory, run, 6), edits=edits)
    assert (run.status, len(await memory.list(run.id))) == ("finished", 15)


async def test_restoring_in_place_needs_the_runs_own_checkpoint_and_objects(memory):
    run, other = await driven(loop(tally), 9, memory), await driven(loop(tally), 9, memory)
    with pytest.raises(ss.StepscopeError, match="not in the history"):
        await run.restore(other.head)
    await run.close()
    with pytest.raises(ss.StepscopeError, match=r"closed.*Rehydrate"):
        await run.restore(run.head)


async def test_a_refused_rehydration_leaves_the_objects_with_their_run(memory):
    workflow = guess.build()
    run = await driven(workflow, guess.Signal.INIT, memory)
    with pytest.raises(ss.StepscopeError, match="no executor"):
        await rehydrated(workflow, memory, run, 6, edits={"nobody.x": 1})
    await run.restore(await checkpoint_at(memory, run, 6))
    await drain(run)
    assert run.outputs == ["42 found in 7 tries!"]


async def test_no_step_runs_while_a_restore_is_in_a_hook(memory):
    entered, go_on = asyncio.Event(), asyncio.Event()

    class Slow(ss.Executor):
        @ss.handler
        async def take(self, text: str, ctx):
            ctx.output(text)

        async def on_checkpoint_restored(self, ctx):
            entered.set()
            await go_on.wait()

    run = await ss.start(chain(Slow("slow")).build(), "x", checkpoints=memory)
    restoring = asyncio.create_task(run.restore(run.head))
    await entered.wait()
    assert await drain(run) == []
    with pytest.raises(ss.StepscopeError, match="Another restore"):
        await run.restore(run.head)
    go_on.set()
    await restoring
    await drain(run)
    assert (run.outputs, len(await memory.list(run.id))) == (["x"], 2)
