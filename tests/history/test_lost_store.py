"""A store that is deleted, moved or replaced while a run uses it."""

import asyncio
import contextlib
import os
import shutil
import sqlite3

import pytest

import stepscope as ss
from tests.history.helpers import manager_at, start_and_close
from tests.history.workflows import chat, prose
from tests.support import drain


def mailer(lose, at, sent):
    """Three steps each send a mail, and a fourth follows. Step `at` first calls `lose`."""

    async def mail(number):
        sent.append(number)

    @ss.executor
    async def send(number: int, ctx: ss.Context[int, int]):
        ctx.state["draft"] = prose(number)
        if number == at:
            lose()
        if number < 3:
            await ctx.effect("mail", mail, number)
            ctx.send(number + 1)

    return ss.WorkflowBuilder(send, default_input=0).add_edge(send, send).build()


def asker():
    ask = ss.RequestPort("ask", request=int, response=int)
    return ss.WorkflowBuilder(ask, default_input=0).build()


def replace_by_a_copy(location, run):
    copy = location.with_name("copy")
    (shutil.copytree if location.is_dir() else shutil.copy)(location, copy)
    location.rename(location.with_name("old"))
    copy.rename(location)


def delete_rows(location, run):
    with contextlib.closing(sqlite3.connect(location)) as db, db:
        db.execute("DELETE FROM records WHERE run = ?", [run])


LOSSES = {
    "sqlite folder deleted": ("runs.db", lambda location, run: shutil.rmtree(location.parent)),
    "sqlite deleted": ("runs.db", lambda location, run: location.unlink()),
    "sqlite moved": ("runs.db", lambda location, run: location.rename(location.with_name("moved.db"))),
    "sqlite replaced": ("runs.db", replace_by_a_copy),
    "sqlite emptied": ("runs.db", lambda location, run: os.truncate(location, 0)),
    "sqlite log deleted": ("runs.db", lambda location, run: os.unlink(f"{location}-wal")),
    "sqlite index of the log deleted": ("runs.db", lambda location, run: os.unlink(f"{location}-shm")),
    "sqlite rows deleted": ("runs.db", delete_rows),
    "json deleted": ("runs", lambda location, run: shutil.rmtree(location)),
    "json moved": ("runs", lambda location, run: location.rename(location.with_name("moved"))),
    "json replaced": ("runs", replace_by_a_copy),
    "json run deleted": ("runs", lambda location, run: shutil.rmtree(location / "runs" / run)),
}
PARTIAL_LOSSES = {
    "json checkpoints deleted": ("runs", lambda location, run: shutil.rmtree(location / "runs" / run / "checkpoint")),
    "json blobs deleted": ("runs", lambda location, run: shutil.rmtree(location / "blobs")),
}


async def check_fails_before_the_next_effect(manager, lose, at, cause):
    sent = []
    run = await ss.start(mailer(lambda: lose(run.id), at, sent), checkpoints=manager)
    await drain(run)
    assert run.status == "failed"
    assert cause in str(run.error)
    assert sent == list(range(at))


async def check_stops_waiting(manager, lose, cause):
    run = await ss.start(asker(), checkpoints=manager)
    async with asyncio.timeout(30):
        async for event in run.watch():
            if isinstance(event, ss.RequestInfo):
                lose(run.id)
    assert run.status == "failed"
    assert cause in str(run.error)


@pytest.mark.parametrize("at", [1, 3], ids=["midway", "in the last step"])
@pytest.mark.parametrize("loss", LOSSES | PARTIAL_LOSSES)
async def test_a_run_fails_before_its_next_effect(loss, at, tmp_path):
    name, lose = (LOSSES | PARTIAL_LOSSES)[loss]
    location = tmp_path / "store" / name
    left = []

    def lose_and_look(run):
        lose(location, run)
        left.extend(path for path in tmp_path.rglob("*") if path.is_dir())

    async with manager_at(location) as manager:
        await check_fails_before_the_next_effect(manager, lose_and_look, at, "deleted")
    assert {path for path in tmp_path.rglob("*") if path.is_dir()} == set(left)


@pytest.mark.parametrize("loss", LOSSES)
async def test_a_run_that_waits_fails(loss, tmp_path):
    name, lose = LOSSES[loss]
    location = tmp_path / "store" / name
    async with manager_at(location) as manager:
        await check_stops_waiting(manager, lambda run: lose(location, run), "deleted")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("DELETE FROM stepscope_records WHERE run = '{run}'", "its records were deleted"),
        ("TRUNCATE stepscope_records, stepscope_blobs, stepscope_leases", "its records were deleted"),
        ("DROP TABLE stepscope_records", '"stepscope_records" does not exist'),
    ],
)
async def test_a_run_fails_when_postgresql_loses_it(postgres, statement, cause):
    def lose(run):
        postgres.sql(statement.format(run=run), url)

    for at in (1, 3):
        url = postgres.new_store()
        async with manager_at(url) as manager:
            await check_fails_before_the_next_effect(manager, lose, at, cause)
    url = postgres.new_store()
    async with manager_at(url) as manager:
        await check_stops_waiting(manager, lose, cause)


@pytest.mark.parametrize(("at", "cause"), [(1, "runs.db is "), (3, "replaced")])
async def test_a_run_fails_when_another_store_is_copied_over_its_own(at, cause, tmp_path):
    """An effect reads before it writes, and may then find the store damaged."""
    location = tmp_path / "runs.db"
    for path, turns in ((location, 200), (tmp_path / "other.db", 1)):
        async with manager_at(path) as manager:
            await start_and_close(manager, chat(turns))
    async with manager_at(location) as manager:
        await check_fails_before_the_next_effect(
            manager, lambda run: shutil.copy(tmp_path / "other.db", location), at, cause
        )


async def test_a_run_goes_on_when_its_file_is_only_touched_or_tidied(tmp_path):
    location = tmp_path / "runs.db"

    def tidy():
        with contextlib.closing(sqlite3.connect(location)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        os.utime(location, (1, 1))

    async with manager_at(location) as manager:
        assert (await start_and_close(manager, mailer(tidy, 1, []))).status == "finished"


async def test_a_file_that_was_moved_away_gets_the_steps_that_were_in_its_log(tmp_path):
    location = tmp_path / "runs.db"
    sent = []
    async with manager_at(location) as manager:
        failed = await start_and_close(manager, mailer(lambda: location.rename(tmp_path / "moved.db"), 2, sent))
    async with manager_at(tmp_path / "moved.db") as manager:
        run = await ss.resume(mailer(lambda: None, 2, sent), failed.id, checkpoints=manager)
        await drain(run)
    assert (run.status, sent) == ("finished", [0, 1, 2])


async def test_a_run_fails_when_its_log_of_finished_calls_is_deleted(tmp_path):
    @ss.executor
    async def deal(round: int, ctx: ss.Context[int]):
        if round == 1:
            next(tmp_path.glob("runs.db.locks/*.calls")).unlink()
        if round < 2:
            ctx.send(round)

    @ss.executor
    async def quick(round: int, ctx: ss.Context):
        pass

    @ss.executor
    async def slow(round: int, ctx: ss.Context[int]):
        await asyncio.sleep(0.01)
        ctx.send(round + 1)

    workflow = ss.WorkflowBuilder(deal, default_input=0).add_fan_out(deal, [quick, slow]).add_edge(slow, deal).build()
    async with manager_at(tmp_path / "runs.db") as manager:
        run = await start_and_close(manager, workflow)
    assert run.status == "failed"
    assert ".calls was deleted" in str(run.error)


@pytest.mark.parametrize("harm", [os.unlink, lambda log: log.write_bytes(log.read_bytes()[:-1] + b"\xff")])
async def test_a_log_that_is_lost_or_damaged_after_a_crash_is_named(harm, tmp_path):
    async with manager_at(tmp_path / "live" / "runs.db") as manager:
        await start_and_close(manager, chat(1))
    async with manager_at(tmp_path / "live" / "runs.db") as manager:

        async def mail():
            shutil.copytree(tmp_path / "live", tmp_path / "crashed")  # the files as a kill would leave them

        @ss.executor
        async def send(number: int, ctx: ss.Context):
            await ctx.effect("mail", mail)

        await start_and_close(manager, ss.WorkflowBuilder(send, default_input=0).build())
    crashed = tmp_path / "crashed"
    harm(crashed / "runs.db-wal")
    with pytest.raises(ss.StepscopeError, match=r"runs.db-wal was lost or damaged.*delete .*synced.position"):
        manager_at(crashed / "runs.db")
    (crashed / "runs.db.locks" / "synced.position").unlink()
    async with manager_at(crashed / "runs.db") as manager:
        assert (await manager.runs())[0].status == "finished"
