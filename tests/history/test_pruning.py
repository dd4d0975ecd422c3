import itertools

import pytest

import stepscope as ss
from stepscope.history.locations import open_store
from stepscope.history.manager import record_store_of
from stepscope.history.marks import store_mark
from stepscope.history.record_store import RecordStore
from stepscope.history.records import MarkRecord
from stepscope.history.stores.memory import MemoryStore
from stepscope_resources.examples import guess, guess_human
from tests.history import jobs
from tests.history.helpers import (
    FailingWrite,
    InterceptedStore,
    contents,
    files,
    history,
    manager_at,
    rehydrate_and_close,
    size,
    start_and_close,
)
from tests.history.workflows import chat, chat_state, prose
from tests.support import drain

FOUND = ["42 found in 7 tries!"]


async def steps(manager, run):
    return [each.step for each in await manager.list(run.id)]


async def run_ids(manager):
    return [run.id for run in await manager.runs()]


async def test_the_newest_runs_stay_whole(manager):
    runs = [await start_and_close(manager, guess.build()) for _ in range(3)]
    before = await history(manager, runs[1].id)
    pruned = await manager.prune(keep_runs=2)
    assert (pruned.runs, pruned.checkpoints, pruned.kept) == (1, 15, 30)
    assert await run_ids(manager) == [runs[1].id, runs[2].id]
    assert await history(manager, runs[1].id) == before
    with pytest.raises(ss.StepscopeError, match="may have been pruned"):
        await manager.load(runs[0].head)
    assert (await manager.prune(keep_runs=5)).checkpoints == 0


async def test_named_runs_and_checkpoints_stay_and_restore(manager):
    whole, part, _ = [await start_and_close(manager, guess.build()) for _ in range(3)]
    await manager.prune(keep=[whole.id, f"{part.id}-6", f"{part.id}-7"])
    assert await run_ids(manager) == [whole.id, part.id]
    assert (await steps(manager, whole), await steps(manager, part)) == (list(range(15)), [6, 7, 14])
    for each in await manager.list(part.id):
        assert (await rehydrate_and_close(manager, guess.build(), each.id)).outputs == FOUND


async def test_the_last_checkpoints_are_those_of_the_current_branch(manager):
    async with await ss.start(guess.build(), checkpoints=manager) as run:
        await drain(run)
        await run.restore(f"{run.id}-12")
        await drain(run)
    await manager.prune(keep_last=4)
    assert [each.id for each in await manager.list(run.id)] == [f"{run.id}-{n}" for n in (11, 12, 15, 16)]
    await manager.prune(keep_last=1)
    assert (await manager.load(run.head)).outputs == FOUND


async def test_a_rehydrated_run_keeps_the_past_that_it_inherited(manager):
    first = await start_and_close(manager, guess.build())
    second = await rehydrate_and_close(manager, guess.build(), f"{first.id}-4")
    third = await rehydrate_and_close(manager, guess.build(), f"{second.id}-2")
    before = await history(manager, third.id)
    await manager.prune(keep=third.id)
    assert await history(manager, third.id) == before
    assert await steps(manager, first) == [0, 1, 2, 3, 4, 14]


async def test_a_rehydrated_run_outlives_the_run_that_it_came_from(manager):
    first = await start_and_close(manager, chat(5))
    second = await rehydrate_and_close(manager, chat(8), f"{first.id}-3")
    await manager.prune(keep=[second.head])
    assert (await run_ids(manager), await steps(manager, second)) == ([second.id], [8])
    assert (await manager.load(second.head)).state["talk"] == chat_state(8)


async def test_a_run_that_has_made_no_step_keeps_the_checkpoint_that_it_stands_at(manager):
    first = await start_and_close(manager, guess.build())
    second = await ss.rehydrate(guess.build(), f"{first.id}-6", checkpoints=manager)
    await second.close()
    await manager.prune(keep_last=1)
    resumed = await ss.resume(guess.build(), second.id, checkpoints=manager)
    await drain(resumed)
    assert resumed.outputs == FOUND


async def test_a_waiting_run_can_still_be_answered_and_resumed(manager):
    run = await start_and_close(manager, guess_human.build(), [50, 25])
    await manager.prune(keep_runs=0)
    assert await steps(manager, run) == [5]
    await manager.respond(run.requests[0].id, 42)
    resumed = await ss.resume(guess_human.build(), run.id, checkpoints=manager)
    await drain(resumed)
    assert resumed.outputs == ["42 found in 3 tries!"]


async def test_bookmarks_stay(manager):
    run = await start_and_close(manager, guess.build())
    store_mark(record_store_of(manager), MarkRecord(f"{run.id}-3", bookmarked=True))
    store_mark(record_store_of(manager), MarkRecord(f"{run.id}-5", "only a note"))
    await manager.prune(keep_runs=0)
    assert await steps(manager, run) == [3, 14]


async def test_a_live_run_is_left_alone_and_goes_on(manager):
    await start_and_close(manager, chat(70))
    run = await ss.start(chat(70), checkpoints=manager)
    async for event in run.watch():
        if isinstance(event, ss.SuperstepCompleted) and event.step % 20 == 0:
            await manager.prune(keep_runs=0)
    assert await run_ids(manager) == [run.id]
    assert [state["talk"] for _, state, *_ in await history(manager, run.id)] == list(map(chat_state, range(71)))


async def test_siblings_that_finished_in_a_failed_step_are_not_pruned_into_running_again(manager):
    ran = []

    def workflow(failing):
        @ss.executor
        async def deal(message: int, ctx):
            ctx.send(message)

        @ss.executor
        async def good(message: int, ctx):
            ran.append("good")
            ctx.output(prose(1))

        @ss.executor
        async def bad(message: int, ctx):
            assert not failing

        return ss.WorkflowBuilder(deal, default_input=1).add_fan_out(deal, [good, bad]).build()

    run = await start_and_close(manager, workflow(True))
    await manager.prune(keep_last=1)
    resumed = await ss.resume(workflow(False), run.id, checkpoints=manager)
    await drain(resumed)
    assert (ran, (await manager.load(resumed.head)).outputs) == (["good"], [prose(1)])


async def test_a_dry_run_counts_the_same_and_changes_nothing(location):
    async with manager_at(location) as manager:
        for _ in range(2):
            run = await start_and_close(manager, chat(6))
    before = files(location.parent)
    async with manager_at(location) as manager:
        foreseen = await manager.prune(keep=[f"{run.id}-2"], dry_run=True)
    assert files(location.parent) == before
    async with manager_at(location) as manager:
        assert await manager.prune(keep=[f"{run.id}-2"]) == foreseen
    assert (foreseen.runs, foreseen.checkpoints, foreseen.kept) == (1, 12, 2)


async def test_room_is_given_back(location):
    async with manager_at(location) as manager:
        await start_and_close(manager, chat(2, prose("large", 600_000)))
        await start_and_close(manager, chat(2))
    before = size(location)
    async with manager_at(location) as manager:
        await manager.prune(keep_runs=1)
    assert size(location) < before / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what to keep"),
        ({"keep_runs": -1}, "keep_runs must be a whole number"),
        ({"keep_last": "2"}, "keep_last must be a whole number"),
        ({"keep": 3}, "keep takes the ids"),
        ({"keep": ["mistyped"]}, "There is no run 'mistyped'"),
        ({"keep": ["mistyped-3"]}, "There is no checkpoint mistyped-3"),
    ],
)
async def test_bad_options_delete_nothing(manager, options, message):
    run = await start_and_close(manager, chat(2))
    with pytest.raises(ss.StepscopeError, match=message):
        await manager.prune(**options)
    assert await steps(manager, run) == [0, 1, 2]


@pytest.mark.parametrize("after", [False, True])
async def test_stopping_at_any_write_leaves_all_that_is_listed_loadable(location, after):
    for number in itertools.count():
        store = location.with_stem(f"runs{number}")
        async with manager_at(store) as manager:
            old = await start_and_close(manager, chat(3))
            await (await ss.rehydrate(chat(3), f"{old.id}-1", checkpoints=manager)).close()
            first = await start_and_close(manager, chat(6))
            second = await rehydrate_and_close(manager, chat(7), f"{first.id}-4")
        keep = [f"{first.id}-2", f"{second.id}-1"]
        fault = FailingWrite(number, after=after, lasting=True)
        async with ss.CheckpointManager(InterceptedStore(open_store(str(store)), fault)) as manager:
            try:
                await manager.prune(keep=keep)
                break
            except ss.StepscopeError as error:
                assert "No space left" in str(error)
        async with manager_at(store) as manager:
            for run in await manager.runs():
                for id in {run.head, *keep, *(each.id for each in await manager.list(run.id))}:
                    loaded = await manager.load(id)
                    assert loaded.state["talk"] == chat_state(loaded.step)
            assert (await manager.prune(keep=keep)).kept == 4
    assert number > 10


async def test_a_run_that_is_branched_from_while_pruning_is_spared():
    source = MemoryStore()
    store = MemoryStore()
    async with ss.CheckpointManager(source) as manager:
        old = await start_and_close(manager, guess.build())
        store.append(source.since(0, 1000), source.blobs(source.blob_ids()), None)
        cursor = source.cursor()
        new = await ss.rehydrate(guess.build(), f"{old.id}-6", checkpoints=manager)

    def rehydrate_meanwhile(name, call, args):
        if name == "acquire":
            store.append(source.since(cursor, 1000), {}, None)
        return call()

    async with ss.CheckpointManager(InterceptedStore(store, rehydrate_meanwhile)) as manager:
        assert (await manager.prune(keep_runs=0)).checkpoints == 0
        assert (await contents(manager, new.head))[0] == 6


async def test_a_damaged_run_can_be_pruned_away():
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        damaged = await start_and_close(manager, chat(2))
        sound = await start_and_close(manager, chat(1))
        (record,) = store.read("branch", damaged.id)
        store.delete([record], [], None)
        store.append([record._replace(body=b"{")], {}, None)
        await manager.prune(keep_runs=1)
        assert await run_ids(manager) == [sound.id]
        assert {record.run for record in RecordStore(store).everything() if record.kind != "prune"} == {sound.id}


async def test_more_runs_can_be_pruned_than_files_can_be_open(spawn, tmp_path):
    async with manager_at(tmp_path / "runs.db") as manager:
        for _ in range(80):
            await start_and_close(manager, chat(1))
    assert spawn(jobs.prune_with_few_files, tmp_path / "runs.db", 50)[1].recv() == 79
