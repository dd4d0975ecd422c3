import json
import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.marks import read_marks, store_mark
from stepscope.history.records import MarkRecord
from stepscope.history.stores.memory import MemoryStore
from stepscope_resources.examples import guess_human
from tests.history.helpers import files, history, manager_at, rehydrate_and_close, start_and_close
from tests.history.workflows import chat, relay, relay_outputs
from tests.support import drain


@pytest.fixture
def file(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "run.stepscope"


async def test_an_export_is_one_file_of_one_run_and_viewing_leaves_it_unchanged(manager, file):
    await start_and_close(manager, chat(3))
    run = await start_and_close(manager, relay(2), [0, 100])
    await manager.export(run.id, file)
    before = {file.relative_to(file.parent): file.read_bytes()}
    async with manager_at(file) as export:
        assert [(each.id, each.status) for each in await export.runs()] == [(run.id, "finished")]
        assert await history(export, run.id) == await history(manager, run.id)
        assert files(file.parent) == before
    assert files(file.parent) == before


async def test_an_export_is_read_in_a_process_that_lacks_the_code(manager, file):
    run = await start_and_close(manager, guess_human.build(), [50])
    await manager.export(run.id, file)
    script = (
        "import asyncio, json, sys, stepscope as ss;"
        "c = asyncio.run(ss.CheckpointManager.sqlite(sys.argv[1]).load(sys.argv[2]));"
        "print(json.dumps([c.state['judge'], type(c.requests[0].data).__name__,"
        "'stepscope_resources.examples' in sys.modules]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, file, run.head])
    assert json.loads(printed) == [{"tries": 1}, "StoredObject", False]


async def test_of_an_ancestor_it_holds_only_what_was_inherited(manager, file):
    async with await ss.start(chat(6), checkpoints=manager) as first:
        await drain(first)
        await first.restore(f"{first.id}-1")
        await drain(first)
    for number in (2, 5):
        store_mark(record_store_of(manager), MarkRecord(f"{first.id}-{number}", "a note"))
    second = await rehydrate_and_close(manager, chat(4), f"{first.id}-3")
    await manager.export(second.id, file)
    async with manager_at(file) as export:
        assert await history(export, second.id) == await history(manager, second.id)
        assert [each.step for each in await export.list(first.id)] == [0, 1, 2, 3]
        assert [(await export.load(run.head)).step for run in await export.runs()] == [3, 4]
        assert list(read_marks(record_store_of(export), first.id)) == [f"{first.id}-2"]


async def test_a_live_run_that_was_pruned_can_be_exported_and_resumed_elsewhere(manager, file):
    run = await start_and_close(manager, relay(2), [0])
    await manager.prune(keep_last=2)
    await ss.resume(relay(2), run.id, checkpoints=manager)
    await manager.export(run.id, file)
    async with manager_at(file) as export:
        resumed = await ss.resume(relay(2), run.id, checkpoints=export)
        await drain(resumed, [100])
        assert resumed.outputs == relay_outputs(2)


async def test_it_overwrites_nothing_and_says_where_it_cannot_write(manager, file):
    run = await start_and_close(manager, chat(1))
    file.write_text("mine")
    for path, message in ((file, "already exists"), (file / "x", "no folder"), (file.with_name("x" * 300), "too long")):
        with pytest.raises(ss.StepscopeError, match=message):
            await manager.export(run.id, path)
    assert list(files(file.parent).values()) == [b"mine"]


async def test_a_damaged_run_leaves_no_file(file):
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        run = await start_and_close(manager, chat(2))
        store.delete([], store.blob_ids(), None)
        with pytest.raises(ss.StepscopeError, match=f"Run {run.id} cannot be exported. .* is missing or damaged"):
            await manager.export(run.id, file)
    assert not files(file.parent)
