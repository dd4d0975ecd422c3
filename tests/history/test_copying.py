import pytest

import stepscope as ss
from stepscope_resources.examples import guess_human
from tests.history.helpers import (
    FailingWrite,
    InterceptedStore,
    history,
    manager_at,
    rehydrate_and_close,
    start_and_close,
)
from tests.history.workflows import chat, chat_state
from tests.support import drain


async def test_a_copy_has_the_inherited_past_and_goes_on_there(manager, new_location):
    first = await start_and_close(manager, guess_human.build(), [50, 25])
    second = await rehydrate_and_close(manager, guess_human.build(), (await manager.list(first.id))[3].id, [30])
    async with manager_at(new_location()) as other:
        await manager.copy(second.id, other)
        assert await history(other, second.id) == await history(manager, second.id)
        run = await ss.resume(guess_human.build(), second.id, checkpoints=other)
        await drain(run, [42])
        assert run.outputs == ["42 found in 3 tries!"]

        await other.copy(second.id, manager)
        assert await history(manager, second.id) == await history(other, second.id)
        await manager.copy(first.id, other)
        assert await other.runs() == await manager.runs()


async def test_a_run_that_went_on_differently_is_refused_and_nothing_is_written(manager):
    first = await start_and_close(manager, guess_human.build())
    async with ss.CheckpointManager.in_memory() as other:
        await manager.copy(first.id, other)
        for each, guess in ((manager, [10, 20, 30]), (other, [90])):
            async with await ss.resume(guess_human.build(), first.id, checkpoints=each) as run:
                await drain(run, guess)
        before = await history(other, first.id)
        with pytest.raises(ss.StepscopeError, match=f"Run {first.id} was not copied: .* gone on differently"):
            await manager.copy(first.id, other)
        assert await history(other, first.id) == before


async def test_a_copy_that_was_cut_off_is_a_true_earlier_moment_and_can_be_completed(tmp_path):
    async with ss.CheckpointManager.in_memory() as manager, manager_at(tmp_path / "runs.db") as other:
        run = await start_and_close(manager, chat(500))
        failing = ss.CheckpointManager(InterceptedStore(other._record_store.store, FailingWrite(2)))
        with pytest.raises(ss.StepscopeError, match="No space left"):
            await manager.copy(run.id, failing)
        (part,) = await other.runs()
        assert 0 < part.step < 500
        assert (await other.load(part.head)).state["talk"] == chat_state(part.step)
        await manager.copy(run.id, other)
        assert (await other.load(run.head)).state["talk"] == chat_state(500)
