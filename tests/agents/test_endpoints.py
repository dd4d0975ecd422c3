"""The ways in which endpoints differ from OpenAI's, and what each of them is sent."""

import json
from email.utils import formatdate

import anyio
import pytest

import stepscope as ss
from stepscope.agents import Model, ModelError
from stepscope.history.manager import record_store_of
from stepscope.history.reader import Reader
from tests.agents.chains import asking, error_of, result_of, run_chain
from tests.agents.fake_model import FakeModel, Raw, answer, events
from tests.engine.parts import only

BEGUN = {"choices": [{"delta": {"content": "It is"}}]}


@pytest.fixture
def ask(server, stream):
    return asking(Model("m", base_url=server.url, stream=stream))


async def test_content_may_be_a_list_of_parts(server, ask, stream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thinking, {"type": "text", "text": "It is"}, {"type": "text", "text": " a bee."}]
    server.script += [answer(stream, {"content": parts})]
    assert (await result_of(ask)).message == {"role": "assistant", "content": "It is a bee."}


async def test_an_answer_may_be_streamed_or_not_whatever_was_asked_for(server, ask, stream):
    server.script += [answer(not stream, {"content": "It is a bee."})]
    run = await run_chain(ask)
    assert run.outputs[0].text == "It is a bee."
    assert "".join(event.text for event in only(ss.TextStreamed, run.events)) == ("It is a bee." if stream else "")


async def test_a_byte_order_mark_loses_nothing(server, ask, stream):
    raw = answer(stream, {"content": "Grüße"})
    raw.body = "\ufeff" + (raw.body if stream else json.dumps(raw.body, ensure_ascii=False))
    server.script += [raw, Raw('\ufeff{"error": {"message": "No such model."}}', 404)]
    assert (await result_of(ask)).text == "Grüße"
    assert str(await error_of(ask)).endswith("refused with 404: No such model.")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
async def test_a_stream_may_have_comments_and_any_line_ending(server, newline):
    raw = answer(True, {"content": "one\u2028two\x85"})
    raw.body = (": keep-alive\n\n" + raw.body).replace("\n", newline)
    server.script += [raw]
    assert (await result_of(asking(Model("m", base_url=server.url)))).text == "one\u2028two\x85"


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Out of credit.", "code": 402}},
        {"error": "Out of credit."},
        [{"error": {"message": "Out of credit."}}],
        {"object": "error", "message": "Out of credit."},
        {"error": {"message": "Provider returned error", "metadata": {"raw": "Out of credit."}}},
        {"choices": [{"error": {"message": "Out of credit."}}]},
        {"choices": None, "base_resp": {"status_msg": "Out of credit."}},
    ],
)
async def test_an_error_with_the_status_200_gives_the_providers_message(server, ask, body):
    server.script += [Raw(body)]
    error = await error_of(ask)
    assert (type(error), "Out of credit." in str(error)) == (ModelError, True)


@pytest.mark.parametrize(
    "ending",
    [
        'data: {"error": {"message": "Overloaded."}}',
        'data: {"error": "Overloaded."}',
        'event: error\ndata: {"message": "Overloaded."}',
        'error: {"message": "Overloaded."}',
        "data: Overloaded.",
    ],
)
async def test_an_error_within_a_stream_gives_the_providers_message(server, ending):
    raw = events(BEGUN)
    raw.body = raw.body.replace("data: [DONE]", ending)
    server.script += [raw]
    assert str(await error_of(asking(Model("m", base_url=server.url)))).endswith("broke off its answer: Overloaded.")


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
async def test_a_url_may_have_an_api_version(server, stream, monkeypatch, path):
    monkeypatch.setenv("AZURE", "the-credential")
    server.script += ["ok"]
    model = Model("m", base_url=f"{server.url}{path}?api-version=2024-10-21", api_key_env="AZURE", stream=stream)
    assert (await result_of(asking(model))).text == "ok"
    assert server.paths == ["/v1/chat/completions?api-version=2024-10-21"]
    assert server.headers[0]["api-key"] == "the-credential"


async def test_a_model_that_needs_max_completion_tokens_gets_the_limit_by_that_name(server, stream):
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.script += [Raw({"error": {"message": message}}, 400), "ok"]
    ask = asking(Model("m", base_url=server.url, stream=stream, max_tokens=5))
    assert (await result_of(ask)).text == "ok"
    limits = [{name: limit for name, limit in body.items() if "max" in name} for body in server.requests]
    assert limits == [{"max_tokens": 5}, {"max_completion_tokens": 5}]

    server.otherwise = lambda body: Raw({"error": {"message": "max_completion_tokens is too large."}}, 400)
    assert str(await error_of(ask)).endswith("is too large.")


@pytest.fixture
def other(server, monkeypatch):
    """A second server. The environment is set up for the first."""
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-a\nauthorization: private-b\nUser-Agent: private-c")
    with FakeModel("elsewhere") as other:
        yield other


async def test_what_the_environment_holds_goes_only_to_its_endpoint(server, other, stream, monkeypatch):
    monkeypatch.setenv("OTHER", "another-credential")
    await result_of(asking(Model("m", base_url=other.url, api_key_env="OTHER", stream=stream)))
    assert "private" not in str(other.headers)
    assert other.headers[0]["authorization"] == "Bearer another-credential"

    server.script += ["ok", "ok"]
    for model in (Model("m", stream=stream), Model("m", base_url=server.url + "/", stream=stream)):
        await result_of(asking(model))
        sent = [server.headers[-1][name] for name in ("x-gateway", "openai-organization", "openai-project")]
        assert sent == ["private-a", "private-ORG_ID", "private-PROJECT_ID"]


@pytest.mark.parametrize("status", [302, 307, 308])
async def test_a_redirect_to_another_server_is_named_and_not_followed(server, other, stream, status):
    server.script += [Raw(status=status, headers={"Location": f"{other.url}/chat/completions"})]
    error = await error_of(asking(Model("m", stream=stream)))
    assert (error.status, f"to {other.url}/chat/completions," in str(error)) == (status, True)
    assert (other.paths, len(server.requests)) == ([], 1)


async def test_within_a_server_only_a_redirect_that_keeps_the_request_is_followed(server, ask):
    location = {"Location": "/v1/chat/completions?moved"}
    server.script += [Raw(status=307, headers=location), "ok", Raw(status=302, headers=location)]
    assert (await result_of(ask)).text == "ok"
    assert "redirected with 302 to /v1/chat/completions?moved" in str(await error_of(ask))


async def test_retry_after_is_waited_for_or_else_named(server, ask, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(anyio, "sleep", sleep)
    far_off = formatdate(2**32, usegmt=True)
    server.script += [Raw("", 503, {"Retry-After": "30"}), "ok", Raw("Slow down.", 429, {"Retry-After": far_off})]
    assert (await result_of(ask)).text == "ok"
    assert str(await error_of(ask)).endswith(f"refused with 429: Slow down. (Retry-After: {far_off})")
    assert waits == [pytest.approx(30, abs=5)]


async def test_a_retry_of_the_executor_waits_as_the_endpoint_asked(server, manager):
    server.script += [Raw("", 429, {"Retry-After": "0.05"}), "ok"]
    run = await run_chain(asking(Model("m", base_url=server.url, retries=0)), manager=manager, retry=ss.Retry(delay=0))
    [call] = Reader(record_store_of(manager)).record(run.head).calls
    assert call.notes[0].text.endswith("Next in 0.05 s.")
