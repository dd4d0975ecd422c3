"""Agent Framework's clients that use no HTTP are recorded once for each call of the model, and reused."""

import json
import os

import agent_framework as af
import pytest

from stepscope.runtime.calls.apis.base import PromptMessage
from tests.agents.fake_model import FakeModel
from tests.calls import agent_framework_rig
from tests.calls.agent_framework_rig import Model, World
from tests.calls.http_rig import KEY
from tests.runners import test_orchestrations
from tests.runners.workflows import orchestrations

rig = agent_framework_rig.rig


def handler(body, before=""):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    signature = "async def ask(text: str, ctx: af.WorkflowContext[str, object]) -> None:"
    return f'{before}\n@af.executor(id="ask")\n{signature}\n{lines}\nflow = alone(ask)\n'


async def test_a_request_is_shown_as_it_was_sent_but_for_keys(rig):
    await rig.start(f"""
        def look(city: str) -> str:
            "Looks at the sky."
            return "sunny"

        options = {{"temperature": 0.5, "extra_headers": {{"X-Team": "{KEY}"}}, "api_key": "{KEY}"}}
        search = {{"type": "mcp", "server_url": "https://search.example", "authorization": "{KEY}"}}
        client = Model(("look", {{"city": "Oslo"}}))
        flow = alone(af.Agent(client, "Be brief.", name="scout", tools=[look, search], default_options=options))
    """)
    first, second = rig.model_calls()
    prompt = second.prompt
    assert (prompt.model, prompt.instructions[0].text, prompt.options["temperature"]) == ("parrot", "Be brief.", 0.5)
    assert [(each.name, each.description) for each in prompt.tools] == [("look", "Looks at the sky."), ("mcp", "")]
    assert [(each.role, each.text) for each in prompt.messages] == [
        ("user", "go"),
        ("assistant", ""),
        ("tool", "sunny"),
    ]
    assert first.answers[0].tool_requests[0][1:] == ("look", {"city": "Oslo"})
    assert second.answers == [PromptMessage("assistant", "heard sunny")]
    assert rig.tokens() == (200, 20)
    assert "af.Agent(" in rig.target.read_text().splitlines()[first.record.line - 1]
    assert KEY.encode() not in rig.stored_bytes()


WHOLE = "await ctx.yield_output((await af.Agent(Model()).run(text)).text)"
STREAMED = "await ctx.yield_output([each.text async for each in af.Agent(Model()).run(text, stream=True) if each.text])"


async def test_an_answer_is_reused_whether_it_is_streamed_or_not(rig):
    assert await rig.start(handler(STREAMED)) == [["heard ", "go"]]
    await rig.check_reuse_from_everywhere([["heard ", "go"]])
    rig.edit(STREAMED, WHOLE)
    assert (await rig.fork(), World.take()) == (["heard go"], [])
    await rig.fork("refresh")
    World.take()
    rig.edit(WHOLE, STREAMED)
    assert (await rig.fork(), World.take()) == ([["heard go"]], [])
    assert (await rig.fork(typed={rig.model_calls()[0]: "typed"}), World.take()) == ([["typed"]], [])


async def test_a_stream_stays_live_and_may_be_left(rig):
    endless = """
class Endless(af.BaseChatClient):
    def _inner_get_response(self, **_):
        World.note("model")

        async def pieces():
            while True:
                yield af.ChatResponseUpdate(contents=[af.Content.from_text("la")], role="assistant")

        return af.ResponseStream(pieces(), finalizer=af.ChatResponse.from_updates)
"""
    body = "stream = Endless().get_response([af.Message('user', [text])], stream=True)\n"
    body += "await ctx.yield_output([(await anext(stream)).text for _ in range(2)])"
    await rig.start(handler(body, endless))
    assert (rig.model_calls()[0].name, rig.model_calls()[0].answers[0].text) == ("Endless", "lala")
    await rig.check_reuse_from_everywhere([["la", "la"]])
    rig.edit("range(2)", "range(3)")
    assert "read no further" in await rig.fork()


async def test_structured_output_is_reused_and_can_be_typed(rig):
    before = """
from pydantic import BaseModel

class Verdict(BaseModel):
    score: int

class Judge(Model):
    def _contents(self, messages):
        return [af.Content.from_text('{"score": 7}')]
"""
    body = "answer = await af.Agent(Judge()).run(text, options={'response_format': Verdict})\n"
    assert await rig.start(handler(body + "await ctx.yield_output(answer.value.score)", before)) == [7]
    await rig.check_reuse_from_everywhere([7])
    assert await rig.fork(typed={rig.model_calls()[0]: '{"score": 1}'}) == [1]
    rig.edit("score: int", "score: float")
    assert (await rig.fork(), World.take()) == ([7.0], ["model"])


async def test_a_typed_answer_may_call_a_tool(rig):
    await rig.start("def look(city: str):\n    return city\nflow = asking(af.Agent(Model(), tools=[look]))")
    typed = json.dumps({"tool_calls": [{"name": "look", "arguments": {"city": "Rome"}}]})
    assert await rig.fork(typed={rig.model_calls()[0]: typed}) == ["heard Rome"]


async def test_a_failure_is_shown_and_a_client_that_wraps_another_is_recorded_once(rig):
    before = """
class Down(af.BaseChatClient):
    async def _inner_get_response(self, **_):
        World.note("down")
        raise ConnectionError("no route")

class Fallback(Model):
    async def _inner_get_response(self, *, messages, **keywords):
        try:
            return await Down().get_response(messages)
        except ConnectionError:
            return await super()._inner_get_response(messages=messages, **keywords)
"""
    await rig.start(handler(WHOLE.replace("Model", "Fallback"), before))
    assert (rig.uses(), rig.tokens()) == ({1: ["ask Down failed", "ask parrot made"]}, (100, 10))
    World.take()
    assert (await rig.fork(), World.take()) == (["heard go"], ["down"])


async def test_embeddings(rig):
    before = """
class Lengths(af.BaseEmbeddingClient):
    async def get_embeddings(self, values, *, options=None):
        World.note("embed")
        made = [af.Embedding([len(each), 0.5], model="ruler") for each in values]
        return af.GeneratedEmbeddings(made, usage={"input_token_count": 3})
"""
    body = "await ctx.yield_output([[each.model, each.vector] for each in await Lengths().get_embeddings([text])])"
    outputs = await rig.start(handler(body, before))
    assert (outputs, rig.tokens()) == ([[["ruler", [2, 0.5]]]], (3, 0))
    assert rig.model_calls()[0].prompt.messages[0].text == "go"
    await rig.check_reuse_from_everywhere(outputs)
    assert await rig.fork(typed={rig.model_calls()[0]: "[[1, 0]]"}) == [[[None, [1, 0]]]]


async def test_an_agent_in_a_handler_of_our_own_engine(rig):
    def pay() -> dict:
        World.note("pay")
        return {"paid": 9}

    async def step(ctx):
        return (await af.Agent(Model(("pay", {})), tools=[pay]).run("go")).text

    assert (await rig.run(step), World.take()) == (['heard {"paid": 9}'], ["model", "pay", "model"])
    assert (await rig.again(), World.take()) == (['heard {"paid": 9}'], [])
    assert await rig.audit() == []


class Member(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    """The orchestrations' model, without HTTP. Its ids are random."""

    async def _inner_get_response(self, *, messages, options, **_):
        World.note("model")
        said = [{"role": "system", "content": options["instructions"]}]
        for message in messages:
            calls = [{"function": {"name": each.name}} for each in message.contents if each.type == "function_call"]
            said.append({"role": message.role, "content": message.text, "tool_calls": calls})
        body = {"messages": said, "tools": [each.to_json_schema_spec() for each in options.get("tools") or ()]}
        if options.get("response_format"):
            body["response_format"] = {}
        reply = test_orchestrations.reply_to(body)
        if not isinstance(reply, str):
            reply = af.Content.from_function_call(os.urandom(4).hex(), reply.calls[0][0], arguments="{}")
        return af.ChatResponse(
            messages=af.Message("assistant", [reply]), response_format=options.get("response_format")
        )


@pytest.mark.parametrize("name", test_orchestrations.ANSWERS)
@pytest.mark.parametrize("uses_http", [False, True])
async def test_an_orchestration_pays_for_nothing_twice(rig, name, uses_http, monkeypatch):
    if not uses_http:
        monkeypatch.setattr(orchestrations, "OpenAIChatCompletionClient", lambda **_: Member())
    rig.answer = test_orchestrations.ANSWERS[name]
    with FakeModel(otherwise=test_orchestrations.reply_to) as server:
        monkeypatch.setenv("TEST_MODEL", server.url)
        outputs = await rig.start(f"from tests.runners.workflows import orchestrations\nflow = orchestrations.{name}()")
        assert len(rig.model_calls()) == len(World.take() + server.requests) > 2
        assert ("handoff_to_scout" in [each.name for each in rig.tool_calls()]) == (name == "handoff")
        server.requests.clear()
        for checkpoint in rig.checkpoints()[: 1 if uses_http else -1]:
            again = await rig.fork(at=checkpoint)
            assert test_orchestrations.text_in(again) == test_orchestrations.text_in(outputs) != ""
        assert World.take() + server.requests == []
        assert [each.name for each in rig.tool_calls()].count("weather") == 1
