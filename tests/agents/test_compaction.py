import pytest

from stepscope.agents import Memory, Model
from stepscope.agents.summaries import tokens_of
from tests.agents.chains import chain, result_of, run_chain
from tests.agents.fake_model import Reply
from tests.engine.parts import rehydrated
from tests.support import drain

RULES = {"role": "system", "content": "Be brief."}


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "memory.db")


def turn(number):
    return [
        {"role": "user", "content": f"Where is parcel{number}? It holds a long list of things that I need soon."},
        {"role": "assistant", "content": f"It is on shelf{number}. You may fetch it on any day of the week."},
    ]


def long_talk():
    return [RULES, *(message for number in range(12) for message in turn(number))]


def compacting(memory, conversation, budget=200, **options):
    async def compact(ctx, message):
        kept = list(conversation)
        return await memory.compact(ctx, kept, budget, **options), kept

    return compact


async def test_a_talk_stays_within_its_budget_and_every_original_can_be_recalled(memory):
    async def talk(ctx, message):
        conversation = [RULES]
        sizes = []
        for number in range(30):
            conversation += turn(number)
            await memory.compact(ctx, conversation, 200)
            sizes.append(sum(map(tokens_of, conversation)))
        return conversation, sizes

    async def look_for_shelves(ctx, message):
        return [[each.text for each in await memory.recall(ctx, f"shelf{number}")] for number in range(25)]

    (conversation, sizes), found = (await run_chain(talk, look_for_shelves)).outputs
    assert max(sizes) <= 200
    assert (conversation[0], conversation[-2:]) == (RULES, turn(29))
    assert conversation[1]["content"].startswith(
        "Summary of the conversation so far (extractive, made without a model)"
    )
    assert [each["role"] for each in conversation].count("system") == 2
    assert found == [[f"assistant: {turn(number)[1]['content']}"] for number in range(25)]


@pytest.mark.parametrize("conversation", [[], [RULES, *turn(1)], [RULES, {"role": "user", "content": "word " * 999}]])
async def test_nothing_happens_within_the_budget_or_with_nothing_that_may_go(memory, conversation):
    assert await result_of(compacting(memory, conversation)) == (False, conversation)


async def test_a_model_writes_the_summary_once_and_cannot_break_the_budget(memory, server, manager):
    server.script += ["Parcels are on shelves. " * 200]
    compact = compacting(memory, long_talk(), model=Model("m", base_url=server.url))
    run = await run_chain(compact, manager=manager)
    _, conversation = run.outputs[0]
    assert conversation[1]["content"].startswith("Summary of the conversation so far:\nParcels are on shelves.")
    assert sum(map(tokens_of, conversation)) <= 200
    assert "assistant: It is on shelf0." in server.requests[0]["messages"][1]["content"]
    fork = await rehydrated(chain(compact), manager, run, 0)
    await drain(fork)
    assert (fork.outputs, len(server.requests)) == (run.outputs, 1)


@pytest.mark.parametrize("after", range(4))
async def test_a_tool_result_stays_with_its_call(memory, after):
    calls = [{"id": id, "function": {"name": "find", "arguments": '{"what": "' + "x" * 99 + '"}'}} for id in "ab"]
    results = [{"role": "tool", "tool_call_id": id, "content": "found it " * 8} for id in "ab"]
    later = [*turn(20), *turn(21)][:after]
    talk = [*long_talk(), {"role": "assistant", "content": None, "tool_calls": calls}, *results, *later]
    was_compacted, conversation = await result_of(compacting(memory, talk))
    assert was_compacted and conversation[2]["role"] != "tool"
    assert conversation[2:] == talk[2 - len(conversation) :]


@pytest.mark.parametrize("item", [Reply("Parcels are", finish="length"), Reply("Par", finish="content_filter"), " "])
async def test_an_incomplete_or_empty_summary_gives_way_to_an_extractive_one(memory, server, item):
    server.script += [item]
    with_model = await result_of(compacting(memory, long_talk(), model=Model("m", base_url=server.url)))
    assert with_model == await result_of(compacting(memory, long_talk()))
