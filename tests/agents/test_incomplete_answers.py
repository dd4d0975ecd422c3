"""An answer that was cut off, filtered, refused or ended by an error."""

import pytest

import stepscope as ss
from stepscope.agents import Model
from stepscope.testing import check_replay
from tests.agents.chains import answered_as_by_the_release, asking, chain, result_of, run_chain
from tests.agents.fake_model import Reply, answer, events
from tests.engine.parts import driven, rehydrated, resumed
from tests.support import checkpoint_at, drain

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "What is it?"}]}
FRAGMENT = {"role": "assistant", "content": "It is", "finish_reason": "length", "usage": {}}


@pytest.fixture
def deleted():
    return []


@pytest.fixture
def chatting(server, deleted):
    def delete(folder: str = "/") -> str:
        deleted.append(folder)
        return "Deleted."

    def make(stream=True):
        async def chat(ctx, message):
            conversation = [{"role": "user", "content": "Tidy up"}]
            reply = await Model("m", base_url=server.url, stream=stream).chat(ctx, conversation, tools=[delete])
            return reply, conversation

        return chat

    return make


def insisting(server):
    async def ask(ctx, message):
        reply = await asking(Model("m", base_url=server.url))(ctx, message)
        if reply.finish_reason != "stop":
            raise ValueError("It is not whole.")
        return reply.text

    return ask


@pytest.mark.parametrize(
    ("finish", "arguments"),
    [
        ("length", [""]),
        ("length", ['{"folder": "/tm']),
        ("length", [{"folder": "/tmp"}, ""]),
        ("content_filter", [{"folder": "/tmp"}]),
        ("error", ["{}"]),
    ],
)
async def test_no_tool_runs_and_the_conversation_can_go_on(server, chatting, deleted, stream, finish, arguments):
    server.script += [Reply("I will", [("delete", each) for each in arguments], finish)]
    reply, conversation = await result_of(chatting(stream))
    assert (deleted, reply.finish_reason, reply.tool_calls) == ([], finish, ())
    assert conversation[1:] == [{"role": "assistant", "content": "I will"}]


async def test_each_providers_spelling_is_understood(server, chatting, deleted):
    for finish in ("MAX_TOKENS", "model_length", "SAFETY", "insufficient_system_resource", "abort", "sensitive"):
        server.script += [Reply(calls=[("delete", "")], finish=finish)]
        assert (await result_of(chatting()))[0].finish_reason == finish
    assert deleted == []
    complete = ["stop", "STOP", "eos", "eos_token", "end_turn", "tool_use", "TOOL_CALL", "function_call", "COMPLETE"]
    for finish in complete:
        server.script += [Reply(calls=[("delete", {"folder": finish})], finish=finish), "Done."]
        await result_of(chatting())
    assert deleted == complete


@pytest.mark.parametrize(
    "endings",
    [
        [{"finish_reason": "length"}, {"finish_reason": "stop"}],
        [{"finish_reason": "tool_calls", "native_finish_reason": "max_tokens"}],
    ],
)
async def test_a_gateway_cannot_hide_the_reason(server, chatting, deleted, endings):
    call = {"delta": {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "delete"}}]}}
    server.script += [events(*({"choices": [choice]} for choice in (call, *endings)))]
    reply, _ = await result_of(chatting())
    assert (reply.finish_reason, deleted) == ("length", [])


@pytest.mark.parametrize("not_yet", ["null", "FINISH_REASON_UNSPECIFIED"])
async def test_a_reason_that_says_nothing_does_not_end_a_stream(server, chatting, not_yet):
    chunks = [{"delta": {"content": "Hi"}, "finish_reason": not_yet}, {"finish_reason": "STOP"}]
    server.script += [events(*({"choices": [choice]} for choice in chunks))]
    reply, _ = await result_of(chatting())
    assert (reply.text, reply.is_complete) == ("Hi", True)


async def test_no_tool_runs_if_the_stream_gives_no_finish_reason(server, chatting, deleted):
    server.script += [Reply(calls=[("delete", {"folder": "/tmp"})], end_after=1)]
    run = await run_chain(chatting())
    assert ("the stream ended early" in str(run.error), deleted) == (True, [])


@pytest.mark.parametrize("finish", ["length", "content_filter", "error"])
async def test_it_is_returned_with_a_warning_and_not_cached(server, manager, stream, finish, caplog):
    server.script += [Reply("It is", finish=finish), "It is a bee."]
    ask = asking(Model("m", base_url=server.url, stream=stream))
    replies = [await result_of(ask, manager=manager) for _ in range(3)]
    assert [(each.text, each.finish_reason) for each in replies] == [("It is", finish), *[("It is a bee.", "stop")] * 2]
    assert [each for each in caplog.messages if f"its finish reason is '{finish}'" in each]


async def test_a_refusal_is_told_apart_and_not_cached(server, manager, stream):
    server.script += [answer(stream, {"content": None, "refusal": "I cannot."}), "It is a bee."]
    ask = asking(Model("m", base_url=server.url, stream=stream))
    replies = [await result_of(ask, manager=manager) for _ in range(2)]
    assert [(each.text, each.finish_reason) for each in replies] == [("I cannot.", "refusal"), ("It is a bee.", "stop")]


async def test_a_run_that_went_on_with_it_replays_and_goes_back_without_the_model(server, manager, tmp_path):
    server.script += [Reply("It is", finish="length"), Reply("It was", finish="content_filter")]
    steps = [asking(Model("m", base_url=server.url))] * 2
    run = await run_chain(*steps, manager=manager)
    await manager.export(run.id, tmp_path / "run.json")
    check_replay(lambda: chain(*steps), tmp_path / "run.json")
    for step, edits in ((0, None), (0, {"message": "edited"}), (1, None)):
        fork = await rehydrated(chain(*steps), manager, run, step, edits=edits)
        await drain(fork)
        assert fork.outputs == run.outputs
    await fork.restore(await checkpoint_at(manager, run, 0))
    await drain(fork)
    assert (fork.outputs, len(server.requests)) == (run.outputs, 2)


async def test_a_handler_that_runs_again_after_a_doubt_about_its_effect_gets_the_same(server, manager):
    server.script += [Reply("It is", finish="length"), Reply("It was", finish="length")]
    posted = []

    def post(text):
        posted.append(text)
        if len(posted) < 3:
            raise TimeoutError

    async def ask_and_post(ctx, message):
        reply = await asking(Model("m", base_url=server.url))(ctx, message)
        await ctx.effect("post", post, reply.text)

    run = await driven(chain(ask_and_post), "", manager, ["retry", "retry"])
    assert (run.status, posted) == ("finished", ["It is"] * 3)


async def test_a_step_that_failed_on_it_asks_again(server, manager):
    server.script += [*[Reply("It is", finish="length")] * 4, "It is a bee."]
    ask = insisting(server)
    run = await run_chain(ask, manager=manager, retry=ss.Retry(attempts=2, delay=0))
    assert (run.status, len(server.requests)) == ("failed", 2)
    await drain(await rehydrated(chain(ask), manager, run, 0))
    assert len(server.requests) == 3
    again = await resumed(chain(ask, retry=ss.Retry(attempts=2, delay=0)), manager, run)
    assert again.outputs == ["It is a bee."]


async def test_one_that_the_release_cached_is_not_served_but_a_whole_one_is(server, manager):
    server.script += ["It is a bee."]
    ask = asking(Model("m", base_url=server.url))
    await result_of(answered_as_by_the_release(server.url, REQUEST, FRAGMENT), manager=manager)
    assert (await result_of(ask, manager=manager)).text == "It is a bee."

    whole = FRAGMENT | {"finish_reason": "stop"}
    await result_of(answered_as_by_the_release(server.url, REQUEST | {"seed": 1}, whole), manager=manager)
    assert (await result_of(asking(Model("m", base_url=server.url), seed=1), manager=manager)).text == "It is"


async def test_going_back_in_a_run_of_the_release_gets_it_once_and_a_retry_asks_again(server, manager):
    server.script += ["It is a bee."]
    run = await run_chain(answered_as_by_the_release(server.url, REQUEST, FRAGMENT), manager=manager)
    fork = await rehydrated(chain(insisting(server)), manager, run, 0)
    await drain(fork)
    assert (fork.status, server.requests) == ("failed", [])
    await fork.close()
    assert (await resumed(chain(insisting(server)), manager, fork)).outputs == ["It is a bee."]
