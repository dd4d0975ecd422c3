import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stepscope as ss
from stepscope.history.locations import open_store
from stepscope.history.stores.memory import MemoryStore
from tests.history import jobs
from tests.history.helpers import FailingWrite, InterceptedStore, history, manager_at
from tests.history.workflows import chat, chat_state, play_relay
from tests.support import drain


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("after", [False, True], ids=["before it took effect", "after it took effect"])
@pytest.mark.parametrize("name", ["", "runs.db", "runs"], ids=["memory", "sqlite", "json"])
async def test_an_error_at_each_write_in_turn_is_reported_and_loses_nothing(name, after, lasting, tmp_path):
    async with ss.CheckpointManager.in_memory() as manager:
        expected = await history(manager, (await play_relay(manager, 2)).id)

    for number in itertools.count():
        memory = MemoryStore()
        location = str(tmp_path / str(number) / name)
        fault = FailingWrite(number, after=after, lasting=lasting)
        events = []

        def report(*event, events=events):
            events.append(event)

        try:
            async with ss.CheckpointManager(
                InterceptedStore(open_store(location) if name else memory, fault)
            ) as manager:
                run = await play_relay(manager, 2, report)
        except ss.StepscopeError as error:
            assert "No space left on device" in str(error)
        else:
            if not fault.struck:
                break
            if run.status == "failed":
                assert "No space left on device" in str(run.error)
            else:
                assert run.status == "finished"

        settled = {("asked", event[1]) for event in events if event[0] == "accepted"}
        last_step = max((event[1] for event in events if event[0] == "stored"), default=0)
        events.clear()
        async with ss.CheckpointManager(open_store(location) if name else memory) as manager:
            run = await play_relay(manager, 2, report)
            assert run.status == "finished"
            assert await history(manager, run.id) == expected
        assert not settled & set(events)
        assert all(event[2] > last_step for event in events if event[0] == "began")
    assert number > len(expected)


async def test_a_run_fails_with_the_cause_and_resumes_through_the_same_manager():
    fault = FailingWrite(6, lasting=True)

    def full_disk(name, call, args):
        return fault(name, call, args) if name == "append" else call()

    async with ss.CheckpointManager(InterceptedStore(MemoryStore(), full_disk)) as manager:
        run = await ss.start(chat(10), checkpoints=manager)
        await drain(run)
        assert (run.status, run.step) == ("failed", 4)
        assert "No space left on device" in str(run.error)
        fault.lasting = False
        resumed = await ss.resume(chat(10), run.id, checkpoints=manager)
        await drain(resumed)
        assert (await manager.load(resumed.head)).state["talk"] == chat_state(10)


async def test_a_run_that_meets_a_file_size_limit_resumes_without_it(spawn, location):
    _, pipe = spawn(jobs.run_chat_with_small_files, location, 100, 200_000 if location.suffix else 6000)
    id, status, step, error = pipe.recv()
    assert status == "failed"
    assert 0 < step < 100
    assert str(location) in error
    assert ("file size limit" if location.suffix else "File too large") in error
    async with manager_at(location) as manager:
        run = await ss.resume(chat(100), id, checkpoints=manager)
        assert run.step == step
        await drain(run)
        assert (await manager.load(run.head)).state["talk"] == chat_state(100)


def test_a_journal_write_fails_only_if_it_stored_nothing_at_whichever_byte_the_room_ends(spawn, tmp_path):
    _, pipe = spawn(jobs.append_under_each_size_limit, tmp_path, 80)
    assert set(pipe.recv()) == {(False, "before", "then"), (True, "before", "limited", "then")}


def test_a_run_that_fills_a_real_disk_resumes_once_there_is_room(location):
    def on_a_small_disk(*command):
        size = "4m" if location.suffix else "3m"
        mount = ["sh", "-c", f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"', location.parent]
        unshare = ["unshare", "--map-root-user", "--mount"]
        return subprocess.run(
            [*unshare, *mount, *command], capture_output=True, text=True, cwd=Path(__file__).parents[2]
        )

    if not shutil.which("unshare") or on_a_small_disk("true").returncode:
        pytest.skip("this system lets no process mount a small disk of its own")
    script = (
        "import asyncio, pathlib, sys; from tests.history.jobs import fill_the_disk;"
        "asyncio.run(fill_the_disk(*map(pathlib.Path, sys.argv[1:])))"
    )
    done = on_a_small_disk(sys.executable, "-c", script, location, location.with_name("ballast"))
    assert done.stderr == ""
    full, resumed = done.stdout.splitlines()
    assert full.startswith(f"failed Cannot write to {location}: ")
    assert ("disk is full" if location.suffix else "No space left on device") in full
    assert resumed == "finished [150] 151"
