import asyncio
import sqlite3
import sys

import pytest

import stepscope as ss
from stepscope.agents import Memory, Recollection
from tests.agents.chains import chain, error_of, result_of, run_chain
from tests.engine.parts import in_new_process, rehydrated
from tests.support import checkpoint_at, drain


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "memory.db")


def remembering(memory, *texts):
    """Without texts, the message."""

    async def remember(ctx, message):
        for text in texts or [message]:
            await memory.remember(ctx, text, source="a test")

    return remember


def recalling(memory, query, **options):
    async def recall(ctx, message):
        return [each.text for each in await memory.recall(ctx, query, **options)]

    return recall


async def test_a_later_run_in_another_process_and_store_recalls_with_scores(memory, tmp_path):
    body = """
        async def remember(ctx, _):
            for text in ("Bees dance to share directions", "Bees make honey", "Tax is due in April"):
                await Memory("memory.db").remember(ctx, text, source="a book")
        await result_of(remember, manager=manager)
    """
    in_new_process(tmp_path, body, "from stepscope.agents import Memory\nfrom tests.agents.chains import result_of")
    best, second = await result_of(lambda ctx, _: memory.recall(ctx, "Why is the bee dancing?"))
    assert best == Recollection("Bees dance to share directions", 1.0, "a book")
    assert (second.text, 0 < second.score < 0.5) == ("Bees make honey", True)


async def test_a_branch_never_recalls_what_its_abandoned_future_wrote(memory, manager):
    steps = remembering(memory, "bee one"), recalling(memory, "bee"), remembering(memory), recalling(memory, "bee")
    run = await ss.start(chain(*steps), "bee future", checkpoints=manager)
    await drain(run)
    assert run.outputs[1::2] == [["bee one"], ["bee future", "bee one"]]

    for effects in ("reuse", "refresh"):
        fork = await rehydrated(chain(*steps), manager, run, 1, edits={"message": "bee fork"}, effects=effects)
        await drain(fork)
        assert (fork.status, fork.outputs[1::2]) == ("finished", [["bee one"], ["bee fork", "bee one"]])

    await run.restore(await checkpoint_at(manager, run, 1), effects="refresh")
    await drain(run)
    assert run.outputs[1::2] == [["bee one"], ["bee future", "bee one"]]


async def test_the_abandoned_future_does_not_even_change_the_scores(memory, manager):
    steps = [
        remembering(memory, "red bee", "red ant", "blue fly"),
        lambda ctx, _: memory.recall(ctx, "red fly"),
        remembering(memory, *(f"fly {number}" for number in range(9))),
    ]
    run = await run_chain(*steps, manager=manager)
    fork = await rehydrated(chain(*steps), manager, run, 1, effects="refresh")
    await drain(fork)
    assert fork.outputs == run.outputs


async def test_a_redone_memory_replaces_the_first_for_its_branch(memory, manager):
    steps = remembering(memory), recalling(memory, "bee")
    run = await run_chain(*steps, manager=manager, message="bee")
    fork = await rehydrated(chain(*steps), manager, run, 0, effects="redo")
    await drain(fork)
    assert fork.outputs[1] == ["bee"]


async def test_a_recall_is_recorded_until_it_is_too_old_or_refreshed(memory, manager):
    await run_chain(remembering(memory, "old bee"))
    run = await run_chain(recalling(memory, "bee"), manager=manager)
    await run_chain(remembering(memory, "new bee"))
    found = []
    for options, effects in (({}, "reuse"), ({}, "refresh"), ({"max_age": 0}, "reuse")):
        fork = await rehydrated(chain(recalling(memory, "bee", **options)), manager, run, 0, effects=effects)
        await drain(fork)
        found += fork.outputs
    assert found == [["old bee"], ["new bee", "old bee"], ["new bee", "old bee"]]


async def test_a_handler_recalls_its_own_writes_at_once_and_a_retry_writes_nothing_twice(memory, tmp_path):
    attempts = []

    async def flaky(ctx, message):
        attempts.append(await recalling(memory, "bee")(ctx, message))
        await memory.remember(ctx, "bee")
        attempts.append(await recalling(memory, "bee")(ctx, message))
        assert len(attempts) > 2

    await result_of(flaky, retry=ss.Retry(delay=0))
    assert attempts == [[], ["bee"], [], ["bee"]]
    assert sqlite3.connect(tmp_path / "memory.db").execute("SELECT count(*) FROM entries").fetchone() == (1,)


async def test_many_runs_write_one_new_file_at_once(memory):
    runs = await asyncio.gather(*(run_chain(remembering(memory), message=f"bee {number}") for number in range(12)))
    assert {run.status for run in runs} == {"finished"}
    assert len(await result_of(recalling(memory, "bee", limit=50))) == 12


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("near the OR gate", 'NEAR("gate" OR'),
        ("a column of text", "text: column* ^-'; DROP TABLE entries; --"),
        ("Crème brûlée", "CREME"),
        ("Cre\u0300me", "crème"),
        ("蜜蜂は冬に眠らない", "冬"),
        ("मधुमक्खी शहद बनाती है", "शहद"),
        ("null\0and \ud800 inside", "inside\0\ud800"),
        ("to be or not to be", "to be"),
    ],
)
async def test_any_query_is_only_words_and_any_text_comes_back_exactly(memory, text, query):
    run = await run_chain(remembering(memory, text, "something else"), recalling(memory, query))
    assert run.outputs[1] == [text]


@pytest.mark.parametrize("query", ["", "  ", '"', "*", "wasp"])
async def test_a_query_that_matches_nothing_gives_nothing(memory, query):
    assert (await run_chain(remembering(memory, "bee"), recalling(memory, query))).outputs[1] == []


async def test_equal_texts_count_once_and_the_limit_holds(memory):
    run = await run_chain(
        remembering(memory, "bee", "bee", "bee two", "bee number three"), recalling(memory, "bee", limit=2)
    )
    assert run.outputs[1] == ["bee", "bee two"]


async def test_a_file_that_is_no_memory_is_refused_untouched(tmp_path):
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        await run_chain(lambda ctx, _: asyncio.sleep(0), manager=manager)
    (tmp_path / "notes.txt").write_text("These are my notes, and no database at all.")
    await run_chain(remembering(Memory(tmp_path / "newer.db")))
    sqlite3.connect(tmp_path / "newer.db", isolation_level=None).execute("PRAGMA user_version = 2").connection.close()
    for name, message in {"runs.db": "a file of its own", "notes.txt": "not a database", "newer.db": "newer"}.items():
        before = (tmp_path / name).read_bytes()
        error = str(await error_of(remembering(Memory(tmp_path / name))))
        assert (name in error, message in error, (tmp_path / name).read_bytes()) == (True, True, before)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda memory, ctx: memory.remember(ctx, {"a": 1}), "keeps text, not a dict"),
        (lambda memory, ctx: memory.recall(ctx, None), "A query is text"),
        (lambda memory, ctx: memory.recall(ctx, "bee", limit=0), "from 1"),
        (lambda memory, ctx: memory.recall(ctx, " ".join(map(str, range(1001)))), "may have 1,000 different words"),
        (lambda memory, ctx: memory.compact(ctx, [], 10), "at least 100 tokens"),
    ],
)
async def test_misuse_is_explained(memory, use, message):
    assert message in str(await error_of(lambda ctx, _: use(memory, ctx)))


async def test_a_missing_extra_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    memory = Memory(tmp_path / "memory.db", embeddings="some/model")
    run = await run_chain(remembering(memory, "bee"), recalling(memory, "bee"))
    assert "pip install 'stepscope[embeddings]'" in str(run.error)
