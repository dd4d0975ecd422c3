import asyncio
import contextlib
import shutil
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepscope as ss
from stepscope.history.stores.memory import MemoryStore
from stepscope.history.stores.sqlite import SqliteStore
from stepscope_resources.examples import guess
from tests.history.helpers import InterceptedStore, contents, history, manager_at, rehydrate_and_close, start_and_close
from tests.history.workflows import chat, chat_state, relay, relay_outputs
from tests.support import drain


def rewrite_checkpoint(location, run, number, change):
    """Changes a stored body and leaves its checksum, as a failing disk would."""
    if not location.suffix:
        path = location / "runs" / run / "checkpoint" / f"{number:09}.json"
        before = path.read_bytes()
        path.write_bytes(change(before))
        assert path.read_bytes() != before
        return
    with contextlib.closing(SqliteStore(location)) as store:
        record = store.read("checkpoint", run)[number]
        assert change(record.body) != record.body
        store.delete([record], [], None)
        store.append([record._replace(body=change(record.body))], {}, None)


async def test_a_flipped_bit_in_a_counter_is_named_and_spoils_only_what_builds_on_it(location):
    async with manager_at(location) as manager:
        run = await start_and_close(manager, guess.build())

    def three_becomes_two(body):
        at = body.index(b"3", body.index(b'"tries"'))
        return body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]

    rewrite_checkpoint(location, run.id, 6, three_becomes_two)
    async with manager_at(location) as manager:
        assert [each.step for each in await manager.list(run.id) if each.damaged] == [6]
        for number in (6, 9):
            with pytest.raises(ss.StepscopeError, match=f"Checkpoint {run.id}-6 in .* is damaged: its checksum"):
                await ss.rehydrate(guess.build(), f"{run.id}-{number}", checkpoints=manager)
        assert (await rehydrate_and_close(manager, guess.build(), f"{run.id}-5")).outputs == ["42 found in 7 tries!"]


async def test_a_truncated_newest_checkpoint_is_named_and_falling_back_is_a_choice(location):
    async with manager_at(location) as manager:
        run = await ss.start(guess.build(), checkpoints=manager, max_supersteps=8)
        await drain(run)
    rewrite_checkpoint(location, run.id, 8, lambda body: body[: len(body) // 2])
    async with manager_at(location) as manager:
        with pytest.raises(ss.StepscopeError, match=f"Checkpoint {run.id}-8 in .* is damaged.*rehydrate"):
            await ss.resume(guess.build(), run.id, checkpoints=manager, max_supersteps=100)
        assert len(await manager.list(run.id)) == 9
        (summary,) = await manager.runs()
        assert (summary.step, summary.status) == (8, None)
        assert f"Checkpoint {run.id}-8 in" in summary.damage
        assert (await rehydrate_and_close(manager, guess.build(), f"{run.id}-7")).outputs == ["42 found in 7 tries!"]


async def test_a_damaged_blob_is_named_and_does_not_spoil_a_new_run_with_the_same_value(location):
    async with manager_at(location) as manager:
        first = await start_and_close(manager, chat(2))
    if location.suffix:
        with contextlib.closing(sqlite3.connect(location)) as db, db:
            db.execute("UPDATE blobs SET body = substr(body, 1, 50)")
    for path in location.glob("blobs/*/*.json"):
        path.write_text('"other"')
    async with manager_at(location) as manager:
        with pytest.raises(ss.StepscopeError, match=r"the blob [0-9a-f]{32} that it needs is missing or damaged"):
            await manager.load(first.head)
        second = await start_and_close(manager, chat(2))
        assert (await manager.load(second.head)).state["talk"] == chat_state(2)


@st.composite
def corruptions(draw):
    """A function that damages bytes somewhere."""
    kind = draw(st.sampled_from(["flip", "flip", "overwrite", "zero", "insert", "remove", "truncate"]))
    place = draw(st.randoms(use_true_random=True)).random()
    bit = draw(st.integers(0, 7))
    junk = draw(st.binary(min_size=1))

    def corrupt(data, start=0, stop=None):
        at = start + int(place * ((stop or len(data)) - start))
        middle, length = {
            "flip": (bytes([data[at] ^ 1 << bit]), 1),
            "overwrite": (junk, len(junk)),
            "zero": (bytes(4**bit), 4**bit),
            "insert": (junk, 0),
            "remove": (b"", len(junk)),
            "truncate": (b"", len(data)),
        }[kind]
        return data[:at] + middle + data[at + length :]

    return corrupt


async def wait_in_the_second_round(manager):
    async with manager:
        run = await start_and_close(manager, relay(2), [0])
        return run, {each.id: await contents(manager, each.id) for each in await manager.list(run.id)}


async def check_right_or_refused(open_manager, run, expected):
    refusal = contextlib.suppress(ss.StepscopeError)
    with refusal:
        async with open_manager() as manager:
            for id, right in expected.items():
                with refusal:
                    assert await contents(manager, id) == right
            with refusal:
                assert {each.id for each in await manager.runs() if not each.damage} <= {run.id}
            with refusal:
                listed = [each for each in await manager.list(run.id) if not each.damaged]
                assert all(each.step == expected[each.id][0] for each in listed)
            with refusal:
                assert all(each.data in (0, 1) for each in await manager.requests())
            with refusal:
                resumed = await ss.resume(relay(2), run.id, checkpoints=manager)
                async for event in resumed.watch():
                    if isinstance(event, ss.RequestInfo):
                        await resumed.respond(event.request.id, 100 * event.request.data)
                assert resumed.status == "failed" or resumed.outputs == relay_outputs(2)
            await manager.prune(keep_last=2)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def test_a_damaged_sqlite_file_gives_the_right_value_or_a_refusal(tmp_path):
    run, expected = asyncio.run(wait_in_the_second_round(manager_at(tmp_path / "runs.db")))
    intact = (tmp_path / "runs.db").read_bytes()
    folder = tmp_path / "damaged"
    # Most of a small database is empty, so the damage is aimed at the ranges that are not.
    used_ranges = [start for start in range(0, len(intact), 64) if any(intact[start : start + 64])]

    @seeded(250)
    @given(corruptions(), st.sampled_from(used_ranges))
    def check(corrupt, start):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "runs.db").write_bytes(corrupt(intact, start, start + 64))
        asyncio.run(check_right_or_refused(lambda: manager_at(folder / "runs.db"), run, expected))

    check()


@pytest.mark.parametrize(("pattern", "examples"), [("**/*.json", 50), ("journal.*", 60)])
def test_a_damaged_json_directory_gives_the_right_value_or_a_refusal(pattern, examples, tmp_path):
    intact = tmp_path / "runs"
    folder = tmp_path / "damaged"
    run, expected = asyncio.run(wait_in_the_second_round(manager_at(intact)))

    @seeded(examples)
    @given(corruptions(), st.sampled_from(sorted(path.relative_to(intact) for path in intact.glob(pattern))))
    def check(corrupt, file):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(intact, folder)
        (folder / file).write_bytes(corrupt((folder / file).read_bytes()))
        asyncio.run(check_right_or_refused(lambda: manager_at(folder), run, expected))

    check()


def test_a_damaged_body_in_any_store_gives_the_right_value_or_a_refusal():
    intact = MemoryStore()
    run, expected = asyncio.run(wait_in_the_second_round(ss.CheckpointManager(intact)))
    records = intact.since(0, 1000)
    blobs = intact.blobs(intact.blob_ids())

    @seeded(100)
    @given(corruptions(), st.sampled_from(range(len(records) + len(blobs))))
    def check(corrupt, index):
        bodies = [*(record.body for record in records), *blobs.values()]
        bodies[index] = corrupt(bodies[index])
        store = MemoryStore()
        damaged = [record._replace(body=body) for record, body in zip(records, bodies, strict=False)]
        store.append(damaged, dict(zip(blobs, bodies[len(records) :], strict=True)), None)
        asyncio.run(check_right_or_refused(lambda: ss.CheckpointManager(store), run, expected))

    check()


async def test_an_effect_whose_attempt_has_vanished_from_any_store_is_not_made_again():
    sent = []

    @ss.executor
    async def send(number: int, ctx: ss.Context):
        await ctx.effect("mail", sent.append, number)

    workflow = ss.WorkflowBuilder(send, default_input=1).build()
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        run = await start_and_close(manager, workflow)
        store.delete(store.read("attempt"), [], None)
        again = await rehydrate_and_close(manager, workflow, f"{run.id}-0")
    assert (again.status, sent) == ("failed", [1])
    assert "is missing from the in-memory store" in str(again.error)


async def test_an_intact_record_in_the_place_of_another_is_not_taken_for_it():
    store = MemoryStore()
    async with ss.CheckpointManager(store) as manager:
        one = await start_and_close(manager, chat(1))
        other = await start_and_close(manager, chat(2))

    def confused(name, call, args):
        return store.read("branch", other.id) if args[:1] == ("branch",) else call()

    async with ss.CheckpointManager(InterceptedStore(store, confused)) as manager:
        with pytest.raises(ss.StepscopeError, match="found in another record's place"):
            await history(manager, one.id)


async def test_a_damaged_schema_that_loses_the_positions_is_reported(tmp_path):
    path = tmp_path / "runs.db"
    async with manager_at(path) as manager:
        await start_and_close(manager, relay(2), [0])
    path.write_bytes(path.read_bytes().replace(b"INTEGER PRIMARY KEY", b"INTEGER PRIMARX KEZ"))
    with pytest.raises(ss.StepscopeError, match="damaged: the definition of its tables has changed"):
        manager_at(path)
