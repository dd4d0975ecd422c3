"""A small store that would unpack to a huge one is refused before that, and whatever was saved loads."""

import contextlib
import sqlite3
import tracemalloc

import pytest
import zstandard

import stepscope as ss
from stepscope.history import packing, writer
from stepscope.history.locations import open_store
from stepscope.history.manager import record_store_of
from stepscope.history.packing import blob_id
from stepscope.history.reader import Reader
from stepscope.history.record_store import record_of
from stepscope.history.records import Message, Route, StepRecord
from stepscope.history.stores import compression
from stepscope.values.tree import dumps, tagged
from tests.history.helpers import manager_at, start_and_close
from tests.history.workflows import chat, prose

MB = 2**20


@contextlib.contextmanager
def refused_in_little_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(ss.StepscopeError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 30 * MB
    finally:
        tracemalloc.stop()


def zeros(megabytes, *, declared=True):
    frame = zstandard.ZstdCompressor(1).compressobj(size=megabytes * MB if declared else -1)
    return b"".join(frame.compress(bytes(MB)) for _ in range(megabytes)) + frame.flush()


async def store_with(path, statement, body):
    async with manager_at(path) as manager:
        run = await start_and_close(manager, chat(20))
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, [body])
    return run


@pytest.mark.parametrize(
    ("statement", "megabytes"),
    [
        ("UPDATE records SET body = ? WHERE kind = 'checkpoint'", 200),
        ("UPDATE records SET body = ? WHERE kind = 'checkpoint'", 10),
        ("UPDATE blobs SET body = ?", 50),
    ],
    ids=["huge records", "many large records", "many large blobs"],
)
async def test_bodies_that_unpack_to_far_more_than_their_size_are_refused(statement, megabytes, tmp_path):
    run = await store_with(tmp_path / "runs.db", statement, zeros(megabytes))
    async with manager_at(tmp_path / "runs.db") as manager:
        with refused_in_little_memory("more than the limit of 100 times their size"):
            await manager.load(run.head)


async def test_a_frame_that_declares_no_size_is_not_unpacked(tmp_path):
    statement = "UPDATE records SET body = ? WHERE kind = 'checkpoint'"
    run = await store_with(tmp_path / "runs.db", statement, zeros(100, declared=False))
    async with manager_at(tmp_path / "runs.db") as manager:
        with refused_in_little_memory("is damaged"):
            await manager.load(run.head)


async def test_a_table_that_is_really_an_endless_query_is_refused(tmp_path):
    await store_with(tmp_path / "runs.db", "SELECT ?", 1)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.db")) as db:
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS id, i AS body FROM n"
        db.executescript(f"DROP TABLE blobs; CREATE VIEW blobs AS {endless}")
    with pytest.raises(ss.StepscopeError, match="the definition of its tables has changed"):
        manager_at(tmp_path / "runs.db")


async def store_with_nested_blobs(location, leaf, copies, levels, steps):
    """Each of `steps` checkpoints sends `leaf` as often as `copies` to the power of `levels`. Returns the last."""
    async with manager_at(location) as manager:
        run = await start_and_close(manager, chat(1))
    body = dumps(leaf)
    blobs = {blob_id(body): body}
    for _ in range(levels):
        body = dumps(tagged("blobs", [blob_id(body)] * copies))
        blobs[blob_id(body)] = body
    message = Message("talk", tagged("blobs", [blob_id(body)]), [Route("talk")])
    records = [
        record_of(run.id, f"{number:09}", StepRecord(f"{run.id}-{number - 1}", number, 0, messages=[message]))
        for number in range(2, 2 + steps)
    ]
    with contextlib.closing(open_store(str(location))) as store:
        store.append(records, blobs, None)
    return f"{run.id}-{steps + 1}"


@pytest.mark.parametrize(
    ("leaf", "levels", "steps"),
    [("x" * 10_000, 3, 1), ("x" * 1000, 3, 20), ([0], 4, 1), ([0], 12, 1)],
    ids=["one record", "many records under the limit", "tiny blobs", "many levels"],
)
async def test_blobs_that_multiply_are_refused(leaf, levels, steps, location):
    head = await store_with_nested_blobs(location, leaf, 64, levels, steps)
    async with manager_at(location) as manager:
        with refused_in_little_memory("more than the limit of 1,024 MB"):
            await manager.load(head)


async def test_blobs_that_are_nested_too_deeply_are_refused(tmp_path):
    head = await store_with_nested_blobs(tmp_path / "runs.db", [0], 1, 2000, 1)
    async with manager_at(tmp_path / "runs.db") as manager:
        with refused_in_little_memory("is damaged"):
            await manager.load(head)


async def test_a_value_that_is_nested_too_deeply_is_refused(tmp_path):
    value = []
    for _ in range(700):
        value = [value]
    head = await store_with_nested_blobs(tmp_path / "runs.db", value, 1, 0, 1)
    async with manager_at(tmp_path / "runs.db") as manager:
        with pytest.raises(ss.StepscopeError, match="is damaged"):
            print((await manager.load(head)).deliveries)


def repeater(steps, work):
    @ss.executor
    async def repeat(message: dict, ctx: ss.Context[dict]):
        sent = work(ctx)
        if ctx.step < steps:
            ctx.send({"sent": sent})

    return ss.WorkflowBuilder(repeat, default_input={}).add_edge(repeat, repeat).build()


async def test_what_compresses_extremely_well_is_saved_so_that_it_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "_RECORDS_ALLOWANCE", 0)
    monkeypatch.setattr(compression, "_BLOBS_ALLOWANCE", 0)

    def fail_at_length(ctx):
        ctx.state["zeros"] = bytes(MB)
        if ctx.step == 2:
            raise ValueError("a" * MB)

    async with manager_at(tmp_path / "runs.db") as manager:
        run = await start_and_close(manager, repeater(2, fail_at_length))
        assert (await manager.runs())[0].status == "failed"
        assert (await manager.load(run.head)).state["repeat"]["zeros"] == bytes(MB)


async def test_a_store_that_an_earlier_version_packed_tightly_loads_again_and_again(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(compression, "MAX_RATIO", 10**9)
        async with manager_at(tmp_path / "runs.db") as manager:
            run = await start_and_close(manager, repeater(1, lambda ctx: ctx.state.append("zeros", bytes(MB))))
    monkeypatch.setattr(compression, "_BLOBS_ALLOWANCE", 50_000)
    async with manager_at(tmp_path / "runs.db") as manager:
        for _ in range(10):
            assert (await manager.load(run.head)).state["repeat"]["zeros"] == [bytes(MB)]


@pytest.fixture
def small_limit(monkeypatch):
    """8 MB in place of 1,024."""
    monkeypatch.setattr(writer, "MAX_UNFOLDED_BYTES", writer.MAX_UNFOLDED_BYTES // 128)
    monkeypatch.setattr(packing, "_MAX_REPEATED_BYTES", packing._MAX_REPEATED_BYTES // 128)
    monkeypatch.setattr(writer, "_SNAPSHOT_AFTER_BYTES", writer._SNAPSHOT_AFTER_BYTES // 128)


async def test_a_state_that_would_not_load_is_not_saved(small_limit):
    page = [prose(0, 520)] * 2000
    async with ss.CheckpointManager.in_memory() as manager:
        run = await start_and_close(manager, repeater(20, lambda ctx: ctx.state.append("pages", page)))
        assert run.status == "failed"
        assert "more than the limit of 8 MB for a checkpoint" in str(run.error)
        assert (await manager.load(run.head)).state["repeat"]["pages"] == [page] * 8


async def test_steps_that_pass_on_the_same_large_value_can_be_read_together(small_limit):
    async with ss.CheckpointManager.in_memory() as manager:
        run = await start_and_close(manager, repeater(20, lambda ctx: "x" * MB))
        records = Reader(record_store_of(manager)).records(run.id, 1, 19)
        assert [record.messages[0].value for _, record in records] == [{"sent": "x" * MB}] * 19
