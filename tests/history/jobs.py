"""What the tests' other processes do. Each job gets its end of a pipe first."""

import asyncio
import functools
import os
import signal
from contextlib import closing

import stepscope as ss
from stepscope.history.store import Record
from stepscope.history.stores.json_directory import JsonDirectoryStore
from tests.history.helpers import history, manager_at, start_and_close
from tests.history.workflows import chat, play_relay
from tests.support import drain


def job(function):
    @functools.wraps(function)
    def run(*args):
        asyncio.run(function(*args))

    return run


def wait_for_the_others(pipe):
    pipe.send("ready")
    pipe.recv()


@job
async def run_relay(pipe, location, rounds):
    pipe.send(("opening",))
    async with manager_at(location) as manager:
        run = await play_relay(manager, rounds, lambda *event: pipe.send(event))
        pipe.send(("done", run.status))


@job
async def run_chat(pipe, location, turns):
    wait_for_the_others(pipe)
    async with manager_at(location) as manager:
        run = await start_and_close(manager, chat(turns))
        pipe.send((run.id, run.error and str(run.error)))


@job
async def respond(pipe, location, request, answer):
    async with manager_at(location) as manager:
        wait_for_the_others(pipe)
        try:
            await manager.respond(request, answer)
            pipe.send("accepted")
        except ss.StepscopeError as error:
            pipe.send(str(error))


@job
async def hold(pipe, location):
    run = await ss.start(chat(3), checkpoints=manager_at(location))
    pipe.send(run.id)
    pipe.recv()


@job
async def run_chat_with_small_files(pipe, location, turns, largest_file):
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    async with manager_at(location) as manager:
        run = await start_and_close(manager, chat(turns))
        pipe.send((run.id, run.status, run.step, str(run.error)))


@job
async def append_under_each_size_limit(pipe, folder, most_bytes):
    """Sends, for each number of bytes that the journal may grow by, whether the write succeeded and is stored."""
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    outcomes = []
    for room in range(most_bytes):
        location = folder / str(room)
        with closing(JsonDirectoryStore(location)) as store:
            store.append([Record("note", "run", "before", b"1", 0)], {}, None)
            limit = (location / "journal.jsonl").stat().st_size + room
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
            try:
                store.append([Record("note", "run", "limited", b"2", 0)], {}, None)
                succeeded = True
            except OSError:
                succeeded = False
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            store.append([Record("note", "run", "then", b"3", 0)], {}, None)
        with closing(JsonDirectoryStore(location)) as store:
            outcomes.append((succeeded, *(record.key for record in store.read("note"))))
    pipe.send(outcomes)


@job
async def prune_with_few_files(pipe, location, open_files):
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    async with manager_at(location) as manager:
        pipe.send((await manager.prune(keep_runs=1)).runs)


@job
async def view_without_rights(pipe, location, run):
    async with manager_at(location) as manager:
        await history(manager, run)  # imports what reading needs, while the interpreter's files are within reach
    if os.geteuid() == 0:
        os.setuid(65534)
    async with manager_at(location) as manager:
        pipe.send(await history(manager, run))
        try:
            await manager.prune(keep_last=0)
        except ss.StepscopeError as error:
            pipe.send(str(error))


async def fill_the_disk(location, filler):
    """Prints how a run ends on a full disk, and how it ends when resumed with room."""
    filler.write_bytes(bytes(2_500_000))
    async with manager_at(location) as manager:
        run = await start_and_close(manager, chat(150))
        print(run.status, run.error)
        filler.unlink()
        run = await ss.resume(chat(150), run.id, checkpoints=manager)
        await drain(run)
        print(run.status, run.outputs, len(await manager.list(run.id)))
