"""Listing a store's runs when one of them is damaged or goes away."""

import contextlib
from dataclasses import astuple

import pytest

import stepscope as ss
from stepscope.history.locations import open_store
from stepscope.history.stores.memory import MemoryStore
from stepscope_resources.examples import guess
from tests.history.helpers import InterceptedStore, manager_at, start_and_close


def corrupt(location, run, kind):
    """Changes the last record of that kind, and leaves its checksum."""
    with contextlib.closing(open_store(str(location))) as store:
        record = store.read(kind, run)[-1]
        store.delete([record], [], None)
        store.append([record._replace(body=b"{}")], {}, None)


@pytest.mark.parametrize(("kind", "workflow"), [("run", "(damaged)"), ("branch", "guess"), ("status", "guess")])
async def test_a_damaged_run_is_listed_with_its_cause_beside_the_sound_ones(location, kind, workflow):
    async with manager_at(location) as manager:
        first, damaged, last = [await start_and_close(manager, guess.build()) for _ in range(3)]
    corrupt(location, damaged.id, kind)
    async with manager_at(location) as manager:
        runs = {each.id: each for each in await manager.runs()}
    listed = runs.pop(damaged.id)
    assert (listed.workflow, listed.status) == (workflow, None)
    assert f"The {kind} record" in listed.damage and "its checksum does not match" in listed.damage
    expected = [(each.id, "guess", "finished", 14, each.head, "") for each in (first, last)]
    assert list(map(astuple, runs.values())) == expected


@pytest.mark.parametrize("is_pruned", [True, False])
async def test_a_run_that_is_not_found_is_damaged_unless_it_was_just_pruned(is_pruned):
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        lost, kept = [await start_and_close(manager, guess.build()) for _ in range(2)]

    def losing(name, call, args):
        if (name, *args[:2]) != ("read", "run", lost.id):
            return call()
        if is_pruned:
            store.delete(store.read("run", lost.id), [], None)
        return []

    async with ss.CheckpointManager(InterceptedStore(store, losing)) as manager:
        found = {each.id: bool(each.damage) for each in await manager.runs()}
    assert found == {kept.id: False} | ({} if is_pruned else {lost.id: True})
