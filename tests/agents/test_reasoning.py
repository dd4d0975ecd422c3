"""What a model thought goes back to its endpoint in the form that the endpoint requires."""

from stepscope.agents import Model
from tests.agents.chains import answered_as_by_the_release, asking, result_of, run_chain
from tests.agents.fake_model import Reply, answer, events

THOUGHTS = {"reasoning_content": "I need her address.", "reasoning_details": [{"data": "a"}, {"data": "b"}]}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
LOOK_UP = ("look_up", {"name": "ada"})
CALL = {"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": '{"name": "ada"}'}}


def look_up(name: str) -> str:
    return f"{name}@example.com"


def turn(server, stream=True, reads=(look_up,)):
    async def chat(ctx, message):
        conversation = ctx.shared.setdefault("conversation", [])
        conversation.append({"role": "user", "content": "Go on."})
        return await Model("m", base_url=server.url, stream=stream).chat(ctx, conversation, reads=reads)

    return chat


def sent_back(server):
    return [message for message in server.requests[-1]["messages"] if message["role"] == "assistant"]


async def test_reasoning_and_signatures_go_back_with_their_tool_calls(server, stream):
    calls = [LOOK_UP, ("look_up", {"name": "bob"})]
    server.script += [Reply(calls=calls, extras=THOUGHTS, call_extras=SIGNED, one_index=True), "Found."]
    await result_of(turn(server, stream))
    [message] = sent_back(server)
    assert {name: message[name] for name in THOUGHTS} == THOUGHTS
    assert [call.get("extra_content") for call in message["tool_calls"]] == [SIGNED["extra_content"], None]
    assert [each["content"] for each in server.requests[1]["messages"][2:]] == ["ada@example.com", "bob@example.com"]


async def test_the_reasoning_of_the_last_answer_goes_back_in_the_next_turn(server, stream):
    server.script += [Reply(calls=[LOOK_UP], extras=THOUGHTS), Reply("Found.", extras=THOUGHTS), "Bye."]
    run = await run_chain(turn(server, stream), turn(server, stream))
    assert sent_back(server)[1] == {"role": "assistant", "content": "Found.", **THOUGHTS}
    assert run.outputs[0].message == sent_back(server)[1]  # also of a reply that has been stored


async def test_it_goes_back_if_tools_were_only_offered_but_not_if_there_are_none(server):
    server.otherwise = lambda body: Reply("Hello.", extras=THOUGHTS)
    await run_chain(turn(server), turn(server))
    assert sent_back(server) == [{"role": "assistant", "content": "Hello.", **THOUGHTS}]
    await run_chain(turn(server, reads=()), turn(server, reads=()))
    assert sent_back(server) == [{"role": "assistant", "content": "Hello."}]


async def test_an_answer_without_reasoning_gets_an_empty_one_among_others_that_have_some(server):
    server.script += [Reply(calls=[LOOK_UP], extras=THOUGHTS), Reply(calls=[LOOK_UP]), "Found."]
    await result_of(turn(server))
    assert [message["reasoning_content"] for message in sent_back(server)] == ["I need her address.", ""]


def streamed(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return events(*chunks, {"choices": [{"delta": {"tool_calls": [CALL]}, "finish_reason": "tool_calls"}]})


async def test_a_signed_block_that_was_streamed_in_pieces_goes_back_whole(server):
    block = {"type": "reasoning.text", "index": 0}
    whole = [{**block, "text": "Again."}, {"type": "reasoning.encrypted", "index": 0, "data": "a"}]
    pieces = [{**block, "text": "Let"}, {**block, "text": " me."}, {**block, "signature": "c2ln"}, *whole]
    server.script += [streamed(*({"reasoning_details": [piece]} for piece in pieces)), "Found."]
    await result_of(turn(server))
    assert sent_back(server)[0]["reasoning_details"] == [{**block, "text": "Let me.", "signature": "c2ln"}, *whole]


async def test_a_later_chunk_drops_no_signature(server):
    server.script += [streamed(SIGNED, {"extra_content": {"google": {"thought": False}}}), "Found."]
    await result_of(turn(server))
    assert sent_back(server)[0]["extra_content"] == {"google": {"thought_signature": "c2ln", "thought": False}}


async def test_thinking_blocks_and_thinking_among_the_parts_of_the_content_go_back(server, stream):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    message = {"content": [thinking, {"type": "text", "text": "Wait."}], "thinking_blocks": [thinking]}
    server.script += [answer(stream, message | {"tool_calls": [CALL]}), "Found."]
    await result_of(turn(server, stream))
    assert sent_back(server) == [{"role": "assistant", "tool_calls": [CALL], **message}]


async def test_a_second_turn_that_the_release_recorded_without_the_last_reasoning_still_matches(server, manager):
    def conversation(last_thoughts):
        return [
            {"role": "assistant", "tool_calls": [CALL], **THOUGHTS},
            {"role": "tool", "tool_call_id": "call_1", "content": "ada@example.com"},
            {"role": "assistant", "content": "Found.", **last_thoughts},
            {"role": "user", "content": "Go on."},
        ]

    request = {"model": "m", "messages": conversation({})}
    await result_of(answered_as_by_the_release(server.url, request, "Bye."), manager=manager)
    reply = await result_of(asking(Model("m", base_url=server.url), conversation(THOUGHTS)), manager=manager)
    assert (reply.text, server.requests) == ("Bye.", [])
