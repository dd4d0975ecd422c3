"""The calls of bare clients, in a handler of our own engine."""

import json

import anthropic
import httpx
import httpx2
import pytest

from stepscope.errors import ValueRefused
from stepscope.history.effects import ReuseOptions, call_of
from stepscope.runtime.calls.apis.base import OfferedTool, field
from tests.agents.fake_model import FakeModel, Raw, Refusal, Reply
from tests.calls import http_rig
from tests.calls.http_clients import (
    ADD_SCHEMA,
    CLIENTS,
    Anthropic,
    Azure,
    Chat,
    Gemini,
    Responses,
    each_way,
    no_certificates,
)
from tests.calls.http_rig import KEY

rig = http_rig.rig
server = http_rig.server

each_client = pytest.mark.parametrize("kind", CLIENTS)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])

TEXT = "I will add thém now."
CALLS = [("add", {"a": 1, "b": 2}), ("add", {"a": 3, "b": 4})]


def typed_for(rig, text):
    return ReuseOptions(typed={call_of(rig.calls()[0].attempt.key): text})


@each_way
@whole_and_streamed
async def test_going_back_gives_the_client_all_that_the_server_did(rig, server, kind, is_async, stream):
    server.script = [Reply(TEXT, CALLS, thought="Let me see.", is_compressed=True), "Another answer."]
    client = kind(server)
    outputs = await rig.run(client.step(is_async, stream=stream))
    assert client.text(outputs[0]) == TEXT
    assert await rig.again() == outputs
    assert len(server.requests) == 1

    [call] = rig.calls()
    assert (call.name, call.record.api, call.request) == (client.model, client.api, server.requests[0])
    assert call.record.file.endswith("http_clients.py")
    assert bool(call.outcome.first_token) == stream
    assert [(each.name, each.arguments) for each in call.answers[0].tool_requests] == CALLS
    assert call.answers[0].text.endswith(TEXT)

    assert client.text((await rig.again("refresh"))[0]) == "Another answer."
    assert rig.tokens() == server.tokens
    assert KEY.encode() not in rig.stored_bytes()


@each_client
async def test_a_request_is_read_in_one_form(rig, server, kind):
    await rig.run(kind(server).step(False))
    [call] = rig.calls()
    prompt = call.prompt
    messages = [*prompt.instructions, *prompt.messages]
    assert [(each.role, each.text) for each in messages] == [("system", "Be brief."), ("user", "Add them.")]
    assert [field(call.request, *each.text_path) for each in messages] == ["Be brief.", "Add them."]
    assert (prompt.model, prompt.tools) == (kind.model, [OfferedTool("add", "Adds.", ADD_SCHEMA)])
    assert prompt.options.get("generationConfig", prompt.options)["temperature"] == 0.5

    request, url = call.api.with_model(call.request, call.url, "other")
    assert call.api.read_request(request, url).model == "other"
    assert kind.model not in f"{request} {url}"


@each_client
@whole_and_streamed
async def test_a_streamed_call_serves_a_whole_one_and_the_other_way_round(rig, server, kind, stream):
    server.otherwise = lambda _: Reply(TEXT, CALLS, thought="Let me see.")
    client = kind(server)
    await rig.run(client.step(False, stream=stream))
    [reused] = await rig.again(step=client.step(False, stream=not stream))
    assert (client.text(reused), len(server.requests)) == (TEXT, 1)
    if stream and kind is not Responses:  # whose reasoning differs from event to event
        server.requests.clear()
        assert reused == client.ask()


@pytest.mark.parametrize("kind", [Chat, Responses, Anthropic])
async def test_a_packages_own_helper_puts_a_reused_stream_together(rig, server, kind):
    server.script = [Reply(TEXT, CALLS, thought="Let me see.")]
    client = kind(server)
    [[whole]] = await rig.run(client.step(False))

    def with_helper(ctx):
        request = {key: value for key, value in server.requests[0].items() if key != "stream"}
        with client.open() as opened:
            if kind is Anthropic:
                extra = {"temperature": request.pop("temperature")}
                with opened.messages.stream(**request, extra_body=extra) as stream:
                    return stream.get_final_message().to_dict()["content"]
            if kind is Responses:
                with opened.responses.stream(**request) as stream:
                    return [each.arguments for each in stream.get_final_response().output[2:]]
            with opened.chat.completions.stream(**request) as stream:
                return [each.function.arguments for each in stream.get_final_completion().choices[0].message.tool_calls]

    expected = whole["content"] if kind is Anthropic else [json.dumps(arguments) for _, arguments in CALLS]
    assert await rig.again(step=with_helper) == [expected]
    assert len(server.requests) == 1


@each_way
async def test_a_failed_call_is_shown_and_served_only_to_an_audit(rig, server, kind, is_async):
    server.script = [Refusal(503, f"Too busy for {KEY}."), TEXT]
    outputs = await rig.run(kind(server, retries=1).step(is_async, stream=True))
    failed, done = rig.calls()
    assert (failed.outcome.message, done.outcome.status) == ("HTTP 503: Too busy for (not stored).", "done")
    assert await rig.again() == outputs
    assert await rig.audit() == []
    assert len(server.requests) == 2
    assert KEY.encode() not in rig.stored_bytes()


@pytest.mark.parametrize("kind", [Chat, Gemini])
async def test_a_lost_connection_is_recorded_and_raised_again_in_an_audit(rig, server, kind, monkeypatch):
    monkeypatch.setattr("random.randint", lambda *_: -1)  # google-genai would wait for up to 10 s
    server.stop()

    async def ask(ctx):
        with pytest.raises(Exception, match="onnect") as caught:
            await kind(server).ask_async()
        return type(caught.value).__name__

    assert (await rig.run(ask))[0].endswith("Error")
    assert {each.outcome.status for each in rig.calls()} == {"failed"}
    assert await rig.audit() == []


@each_client
@whole_and_streamed
async def test_a_typed_answer_with_a_tool_call_takes_the_models_place(rig, server, kind, stream):
    client = kind(server)
    await rig.run(client.step(False, stream=stream))
    typed = json.dumps({"content": "Typed.", "tool_calls": [{"name": "subtract", "arguments": {"a": 987}}]})
    [parts] = await rig.again(typed_for(rig, typed))
    assert client.text(parts) == "Typed."
    assert "subtract" in str(parts) and "987" in str(parts)
    assert "usage" in str(parts)  # which the user's code may add up
    [request] = rig.calls()[-1].answers[0].tool_requests
    assert (request.name, request.arguments, len(server.requests)) == ("subtract", {"a": 987}, 1)


async def test_a_typed_answer_that_cannot_be_a_response_says_why(rig, server):
    await rig.run(Anthropic(server, retries=2).step(True))
    with pytest.raises(ValueRefused, match='Each of "tool_calls" needs a name'):
        await rig.again(typed_for(rig, '{"tool_calls": [{"arguments": {}}]}'))
    assert len(server.requests) == 1


@pytest.mark.parametrize("kind", [Chat, Azure, Gemini])
async def test_embeddings_are_recorded_and_can_be_typed(rig, server, kind):
    texts = ["one", "two words"]

    def embed(ctx):
        with kind(server).open() as client:
            if kind is Gemini:
                return [each.values for each in client.models.embed_content(model="small", contents=texts).embeddings]
            return [each.embedding for each in client.embeddings.create(model="small", input=texts).data]

    outputs = await rig.run(embed)
    assert await rig.again() == outputs
    [call] = rig.calls()
    assert (call.name, [each.text for each in call.prompt.messages]) == ("small", texts)
    assert call.answers[0].text.startswith("[2 numbers: 1, ")
    assert "small" not in str(call.api.with_model(call.request, call.url, "large"))
    assert await rig.again(typed_for(rig, "[[0.5, 1], [2, 3]]")) == [[[0.5, 1], [2, 3]]]
    with pytest.raises(ValueRefused, match="a list of numbers for each of the 2 texts"):
        await rig.again(typed_for(rig, "Hello"))
    assert (len(server.requests), rig.tokens()) == (1, server.tokens)


async def test_anthropic_on_vertex_has_its_model_in_the_url(rig, server):
    class Vertex(Anthropic):
        def open(self):
            http_client = httpx2.Client(verify=no_certificates())
            place = {"region": "us-east5", "project_id": "shop", "base_url": server.url}
            return anthropic.AnthropicVertex(access_token=KEY, http_client=http_client, **place)

    await rig.run(Vertex(server).step(False, stream=True))
    assert Vertex(server).text((await rig.again(step=Vertex(server).step(False)))[0]) == "Answer 1."
    assert [each.name for each in rig.calls()] == ["claude-x"]


async def test_a_raw_response_and_a_redirect_are_one_call(rig, server):
    server.script = [Raw("", 307, {"Location": f"{server.url}/chat/completions?moved=1"})]

    def ask(ctx):
        with Chat(server).open().with_options(http_client=httpx2.Client(follow_redirects=True)) as client:
            raw = Chat(server).create(client.with_raw_response, "Hello.", False)
            assert raw.elapsed is not None
            return [raw.status_code, raw.headers["content-type"], raw.parse().choices[0].message.content]

    assert await rig.run(ask) == await rig.again() == [[200, "application/json", "Answer 2."]]
    assert (len(server.requests), len(rig.calls())) == (2, 1)


async def test_a_call_is_the_same_on_another_port_but_not_for_another_deployment_or_prompt(rig, server):
    outputs = await rig.run(Azure(server).step(False))
    with FakeModel("For another prompt.", "For another deployment.") as moved:
        client = Azure(moved)
        assert await rig.again(step=client.step(False)) == outputs
        assert client.text((await rig.again(step=client.step(False, text="Subtract.")))[0]) == "For another prompt."
        client._azure = lambda: Azure._azure(client) | {"azure_deployment": "mine"}
        assert client.text((await rig.again(step=client.step(False)))[0]) == "For another deployment."
    assert rig.calls()[-1].name == "mine"


async def test_no_key_of_a_url_or_a_body_is_stored(rig, server):
    keys = [f"{place}-0123456789" for place in ("query", "userinfo", "mcp", "header", "address", "token", "source")]
    query, userinfo, mcp, header, address, token, source = keys
    tool = {"type": "mcp", "server_label": "shop", "server_url": f"{server.url}/mcp?key={address}"}
    tool |= {"authorization": mcp, "headers": {"X-Shop": header}}
    login = {"type": "function", "name": "login", "parameters": {"properties": {"password": {"type": "string"}}}}

    def ask(ctx):
        Responses(server).ask(stream=True, tools=[tool, login])
        Anthropic(server).ask(mcp_servers=[{"type": "url", "name": "shop", "authorization_token": token}])
        Azure(server).ask(extra_body={"data_sources": [{"parameters": {"authentication": {"key": source}}}]})
        url = f"{server.url}/models/gemini-x:generateContent?key={query}".replace("//", f"//ada:{userinfo}@")
        server.script = [Refusal(400)]
        hooks = {"response": [httpx.Response.raise_for_status]}
        with httpx.Client(event_hooks=hooks, verify=no_certificates()) as client, pytest.raises(httpx.HTTPStatusError):
            client.post(url, json={"contents": []})
        return "done"

    assert await rig.run(ask) == ["done"]
    assert server.requests[0]["tools"] == [tool, login]
    calls = rig.calls()
    assert calls[0].request["tools"][1] == login
    assert calls[-1].url == f"{server.url}/models/gemini-x:generateContent"
    assert [key for key in keys if key.encode() in rig.stored_bytes()] == []


async def test_other_requests_are_left_alone(rig, server):
    def post(ctx):
        with httpx.Client(base_url=server.origin, verify=no_certificates()) as client:
            sent = [("/chat/messages", {"text": "Hi"}), ("/survey/responses", {"input": "Yes"}), ("/orders", {})]
            return [client.post(path, json=body).status_code for path, body in sent]

    assert await rig.run(post) == await rig.again() == [[404, 404, 404]]
    assert (len(server.paths), rig.calls()) == (6, [])
