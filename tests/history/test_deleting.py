"""Deleting runs, on each kind of store."""

import contextlib

import pytest

import stepscope as ss
from stepscope.debug.navigation.catalog import Catalog
from stepscope.history.manager import record_store_of
from stepscope.history.marks import store_mark
from stepscope.history.pruning import delete_runs
from stepscope.history.records import MarkRecord
from stepscope.history.stores.memory import MemoryStore
from stepscope_resources.examples import guess, guess_human
from tests.history.helpers import (
    FailingWrite,
    InterceptedStore,
    history,
    manager_at,
    rehydrate_and_close,
    start_and_close,
)

FOUND = ["42 found in 7 tries!"]


@pytest.fixture(params=["memory", "runs.db", "runs", "postgres"])
def manager(request, tmp_path):
    if request.param == "memory":
        return ss.CheckpointManager.in_memory()
    if request.param == "postgres":
        return manager_at(request.getfixturevalue("postgres").new_store())
    return manager_at(tmp_path / request.param)


def delete(manager, *runs, **options):
    return delete_runs(record_store_of(manager), [run.id for run in runs], **options)


async def listed(manager):
    return [run.id for run in await manager.runs()]


def kinds_left(manager):
    return {record.kind for record in record_store_of(manager).everything()}


def shop(paid):
    def pay(amount):
        paid.append(amount)
        return f"receipt {len(paid)}"

    @ss.executor
    async def order(amount: int, ctx):
        ctx.send(amount)

    @ss.executor
    async def till(amount: int, ctx):
        ctx.output(await ctx.effect("pay", pay, amount))

    return ss.WorkflowBuilder(order, default_input=5).add_edge(order, till).build()


async def test_descendants_keep_their_past_until_the_last_of_them_goes(manager, tmp_path):
    first = await start_and_close(manager, guess.build())
    second = await rehydrate_and_close(manager, guess.build(), f"{first.id}-4")
    third = await rehydrate_and_close(manager, guess.build(), f"{second.id}-1")
    past = await history(manager, third.id)

    planned = delete(manager, first, second, dry_run=True)
    assert (planned.checkpoints, planned.inherited, planned.heirs) == (18, 7, [third.id])
    assert await listed(manager) == [first.id, second.id, third.id]
    assert delete(manager, first, second) == planned
    assert (await listed(manager), await history(manager, third.id)) == ([third.id], past)
    with pytest.raises(ss.StepscopeError, match="was deleted"):
        await ss.resume(guess.build(), first.id, checkpoints=manager)

    await manager.export(third.id, tmp_path / "run.stepscope")
    async with ss.CheckpointManager.sqlite(tmp_path / "run.stepscope") as exported:
        assert (await listed(exported), await history(exported, third.id)) == ([third.id], past)

    fourth = await rehydrate_and_close(manager, guess.build(), f"{first.id}-2")
    assert fourth.outputs == FOUND
    pruned = await manager.prune(keep_runs=2)
    assert (pruned.runs, await listed(manager)) == (0, [third.id, fourth.id])
    delete(manager, third)
    assert [each.step for each in await manager.list(fourth.id)] == list(range(15))
    delete(manager, fourth)
    assert kinds_left(manager) == {"prune"}


async def test_an_effect_of_a_deleted_run_is_not_made_again(manager):
    paid = []
    first = await start_and_close(manager, shop(paid))
    async with await ss.rehydrate(shop(paid), f"{first.id}-1", checkpoints=manager) as fork:
        pass
    deletion = delete(manager, first)
    assert (deletion.keeps_calls, deletion.drops_calls) == (True, False)
    async with await ss.resume(shop(paid), fork.id, checkpoints=manager) as resumed:
        async for _ in resumed.watch():
            pass
    assert (resumed.outputs, paid) == (["receipt 1"], [5])
    assert delete(manager, fork).drops_calls
    assert kinds_left(manager) == {"prune"}


async def test_owned_and_bookmarked_runs_are_spared_and_requests_go(manager):
    marked = await start_and_close(manager, guess.build())
    store_mark(record_store_of(manager), MarkRecord(f"{marked.id}-3", bookmarked=True))
    waiting = await start_and_close(manager, guess_human.build())
    async with await ss.start(guess.build(), checkpoints=manager) as owned:
        deletion = delete(manager, marked, waiting, owned)
    assert (deletion.runs, deletion.requests) == ([waiting.id], 1)
    assert deletion.spared == {marked.id: "bookmarked", owned.id: "in use"}
    assert (await listed(manager), await manager.requests()) == ([marked.id, owned.id], [])
    assert delete(manager, marked, with_bookmarks=True).bookmarks == 1
    with pytest.raises(ss.StepscopeError, match="There is no run"):
        delete(manager, owned, marked)
    assert await listed(manager) == [owned.id]


async def test_numbers_and_names_outlast_deleting_pruning_and_exporting(manager, tmp_path):
    def titles(manager):
        catalog = Catalog(record_store_of(manager))
        return [catalog.run_title(run) for run in catalog.runs]

    runs = [await start_and_close(manager, shop([])) for _ in range(5)]
    store_mark(record_store_of(manager), MarkRecord(runs[3].id, "Refund bug"))
    delete(manager, runs[0], runs[2], runs[4])
    await start_and_close(manager, shop([]))
    assert titles(manager) == ["Run 2", "Refund bug", "Run 6"]
    await manager.prune(keep=[runs[3].head], keep_runs=1)
    assert titles(manager) == ["Refund bug", "Run 6"]
    await manager.export(runs[3].id, tmp_path / "run.stepscope")
    async with ss.CheckpointManager.sqlite(tmp_path / "run.stepscope") as exported:
        assert titles(exported) == ["Refund bug"]


@pytest.mark.parametrize("failing", range(1, 6))
async def test_a_deletion_that_is_cut_off_leaves_a_run_whole_or_deleted(failing):
    store = MemoryStore()
    manager = ss.CheckpointManager(store)
    first = await start_and_close(manager, guess.build())
    fork = await rehydrate_and_close(manager, guess.build(), f"{first.id}-4")
    whole = await history(manager, first.id)
    past = await history(manager, fork.id)
    with contextlib.suppress(ss.StepscopeError):
        delete(ss.CheckpointManager(InterceptedStore(store, FailingWrite(failing, lasting=True))), first)
    assert await history(manager, fork.id) == past
    assert await history(manager, first.id) == (whole if first.id in await listed(manager) else whole[:5])
