"""Against the real MiniLM embeddings."""

from stepscope.agents import Memory
from tests.agents.chains import chain, error_of, result_of, run_chain
from tests.agents.test_memory import recalling, remembering
from tests.engine.parts import rehydrated
from tests.support import drain

FACTS = "The kitten sleeps on a rug", "Invoices must be paid within thirty days", "Our server crashed overnight"


async def test_embeddings_find_by_meaning_what_was_remembered_without_them(minilm, tmp_path):
    by_words = Memory(tmp_path / "m.db")
    by_meaning = Memory(tmp_path / "m.db", embeddings=True)
    await run_chain(remembering(by_words, *FACTS))
    for query, fact in zip(("young cat napping", "billing deadline", "computer outage"), FACTS, strict=True):
        assert await result_of(recalling(by_words, query)) == []
        best, second, _ = await result_of(lambda ctx, _, query=query: by_meaning.recall(ctx, query))
        assert (best.text, 1 > best.score > second.score + 0.1) == (fact, True)
    (exact,) = await result_of(lambda ctx, _: by_meaning.recall(ctx, FACTS[0], limit=1))
    assert exact.score > 0.999


async def test_the_abandoned_future_is_hidden_from_embeddings_too(minilm, tmp_path, manager):
    memory = Memory(tmp_path / "m.db", embeddings=True)
    steps = remembering(memory), recalling(memory, "young cat napping")
    run = await run_chain(*steps, manager=manager, message=FACTS[0])
    fork = await rehydrated(chain(*steps), manager, run, 0, edits={"message": FACTS[1] + "\ud800"})
    await drain(fork)
    assert (run.outputs[1], fork.outputs[1]) == ([FACTS[0]], [FACTS[1] + "\ud800"])


async def test_a_model_that_fastembed_lacks_is_named(minilm, tmp_path):
    memory = Memory(tmp_path / "m.db", embeddings="no/such-model")
    await run_chain(remembering(memory, "bee"))
    assert "no/such-model could not be loaded" in str(await error_of(recalling(memory, "bee")))
