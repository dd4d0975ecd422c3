"""Streams that are held up, left early, or broken."""

import json
import threading

import aiohttp
import httpx
import pytest

from stepscope.runtime.calls.hooks.server_events import EventReader
from tests.agents.fake_model import Raw, Refusal, Reply
from tests.calls import http_rig
from tests.calls.http_clients import Chat, each_way, no_certificates

rig = http_rig.rig
server = http_rig.server

TEXT = "One two three four five six seven eight."
HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


@each_way
async def test_a_stream_that_is_left_early_was_live_and_is_reused_as_far_as_it_was_read(
    rig, server, hold, kind, is_async
):
    server.script = [Reply(TEXT, hold=hold, is_compressed=True)]
    client = kind(server)
    outputs = await rig.run(client.step(is_async, stream=True, limit=1))
    assert len(outputs[0]) == 1
    assert await rig.again() == outputs
    assert await rig.audit() == []
    assert len(server.requests) == 1

    assert "read no further. Go back with refresh" in await rig.again(step=client.step(is_async, stream=True))
    assert client.text((await rig.again(step=client.step(is_async)))[0]) == "Answer 2."


async def test_a_stream_whose_handler_failed_halfway_is_made_anew(rig, server, hold):
    server.script = [Reply(TEXT, hold=hold)]
    client = Chat(server)
    assert "ZeroDivisionError" in await rig.run(lambda ctx: len(client.ask(stream=True, limit=1)) / 0)
    assert rig.calls()[0].outcome.message == "The stream was not read to its end."
    assert client.text((await rig.again(step=client.step(False, stream=True)))[0]) == "Answer 2."


@each_way
@pytest.mark.parametrize("fault", ["break_after", "error_after"])
async def test_a_stream_that_fails_is_not_reused_but_an_audit_fails_in_the_same_way(rig, server, kind, is_async, fault):
    server.script = [Reply(TEXT, **{fault: 5})]
    client = kind(server)

    async def step(ctx):
        try:
            parts = await client.ask_async(stream=True) if is_async else client.ask(stream=True)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return client.text(parts)

    await rig.run(step)
    [call] = rig.calls()
    assert call.outcome.status == "failed"
    assert (call.outcome.message == "Overloaded") == (fault == "error_after")
    assert await rig.audit() == []
    assert await rig.again() == ["Answer 2."]


async def test_a_stream_that_ends_too_soon_is_not_reused(rig, server):
    server.script = [Reply(TEXT, end_after=2)]
    assert await rig.run(lambda ctx: Chat(server).text(Chat(server).ask(stream=True))) == ["One two"]
    assert await rig.audit() == []
    assert await rig.again() == ["Answer 2."]


async def test_a_stream_without_usage_has_no_tokens_and_its_request_is_not_changed(rig, server):
    extras = {"reasoning_content": "Let me see."}
    server.script = [Reply(TEXT, [("add", {"a": 1}), ("add", {"a": 2})], extras=extras, one_index=True)]
    await rig.run(Chat(server).step(False, stream=True, stream_options={}))
    [call] = rig.calls()
    assert (call.usage, server.requests[0]["stream_options"]) == (None, {})
    assert [each.arguments for each in call.answers[0].tool_requests] == [{"a": 1}, {"a": 2}]
    assert call.response["choices"][0]["message"]["reasoning_content"] == "Let me see."


async def test_a_stream_that_cannot_be_read_still_reaches_the_users_code(rig, server):
    body = 'data: {"choices": [7]}\n\ndata: more\n\n'
    server.script = [Raw(body)]

    def step(ctx):
        request = {"json": HELLO | {"stream": True}, "verify": no_certificates()}
        with httpx.stream("POST", f"{server.url}/chat/completions", **request) as response:
            return "".join(response.iter_text())

    assert await rig.run(step) == [body]
    assert "cannot be read" in rig.calls()[0].outcome.message


async def test_code_that_uses_aiohttp_itself_is_recorded(rig, server):
    server.script = [Refusal(429), TEXT, TEXT]

    async def step(ctx):
        got = []
        async with aiohttp.ClientSession(server.origin, raise_for_status=True) as session:
            try:
                await session.post("/v1/chat/completions", json=HELLO)
            except aiohttp.ClientResponseError as error:
                got.append(error.status)
            async with session.post("/v1/chat/completions", json=HELLO) as response:
                got.append((await response.json())["choices"][0]["message"]["content"])
            async with session.post("/v1/chat/completions", json=HELLO | {"stream": True}) as response:
                async for line in response.content:
                    if b"[DONE]" in line:
                        break
                    got += [json.loads(line.removeprefix(b"data:"))["choices"][0]["delta"]] if line.strip() else []
        return got

    [got] = await rig.run(step)
    assert got[:3] == [429, TEXT, {"content": "One", "role": "assistant"}]
    assert [each.outcome.status for each in rig.calls()] == ["failed", "done", "done"]
    assert await rig.audit() == []
    assert len(server.requests) == 3


async def test_geminis_stream_as_one_list_is_reused_as_one(rig, server):
    chunks = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("One", " two")]
    server.script = [Raw(chunks)]

    def step(ctx):
        url = f"{server.url}/models/gemini-x:streamGenerateContent"
        return httpx.post(url, json={"contents": []}, verify=no_certificates()).json()

    assert await rig.run(step) == await rig.again() == [chunks]
    assert rig.calls()[0].answers[0].text == "One two"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_events_are_read_wherever_the_stream_is_cut(line_end):
    stream = ': ping\n\nevent: a\ndata: {"text":\ndata: "é"}\n\ndata:[DONE]\n\n'.replace("\n", line_end).encode()
    for cut in range(len(stream)):
        reader = EventReader()
        assert reader.feed(stream[:cut]) + reader.feed(stream[cut:]) == [{"text": "é"}, "[DONE]"]
