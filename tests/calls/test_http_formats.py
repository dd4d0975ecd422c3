"""The formats of model calls, on data that no well-behaved client or server would send."""

import contextlib
import json

import pytest

from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.registry import HTTP_APIS, api_named
from tests.agents import fake_apis
from tests.agents.fake_model import Reply

REPLY = Reply("I add.", [("add", {"a": 1})], thought="Let me see.")
BODY = {"model": "m", "input": ["Hello."], "requests": [{"content": {"parts": [{"text": "Hello."}]}}]}
CHAT_MESSAGE = {"role": "assistant", "content": "I add.", "tool_calls": [{"id": "1", "function": {"name": "add"}}]}
RESPONSES = {
    "openai-chat": {"choices": [{"message": CHAT_MESSAGE}], "usage": {"prompt_tokens": 1}},
    "openai-responses": fake_apis.responses("", BODY, REPLY, 1).whole,
    "openai-embeddings": fake_apis.openai_embeddings("", BODY, REPLY, 1).whole,
    "anthropic-messages": fake_apis.anthropic("", BODY, REPLY, 1).whole,
    "gemini": fake_apis.gemini("", BODY, REPLY, 1).whole,
    "gemini-embeddings": fake_apis.gemini_embeddings("", BODY, REPLY, 1).whole,
}
REQUEST = BODY | {
    "messages": [CHAT_MESSAGE, RESPONSES["anthropic-messages"], {"content": [{"type": "tool_result", "content": "3"}]}],
    "input": [*RESPONSES["openai-responses"]["output"], {"type": "function_call_output", "output": "3"}],
    "contents": [{"parts": [{"functionCall": {"name": "add"}}, {"functionResponse": {"response": {"output": "3"}}}]}],
    "tools": [{"function": {"name": "add"}, "functionDeclarations": [{"name": "add"}]}],
    "system": [{"text": "Be brief."}],
}


def spoiled(data):
    """Copies of it in each of which one part has another type."""
    yield from (None, 7, "text", [7], {"other": 7})
    if isinstance(data, dict):
        yield from (data | {key: each} for key, part in data.items() for each in spoiled(part))
    if isinstance(data, list):
        yield from ([*data[:at], each, *data[at + 1 :]] for at, part in enumerate(data) for each in spoiled(part))


@pytest.mark.parametrize("api", HTTP_APIS, ids=lambda api: api.name)
def test_data_of_any_shape_can_be_read_and_typed(api):
    for request in spoiled(REQUEST):
        assert all(isinstance(each.text, str) for each in api.read_request(request, "").messages)
    for response in spoiled(RESPONSES[api.name]):
        assert all(isinstance(each.text, str) for each in api.read_response(response))
        assert (usage := api.usage_in(response)) is None or usage.input >= 0
        with contextlib.suppress(ValueRefused):
            assert list(api.events_of(api.response_for(json.dumps(response), BODY), {}, BODY))


@pytest.mark.parametrize("name", RESPONSES)
def test_a_whole_response_can_be_typed(name):
    assert api_named(name).response_for(json.dumps(RESPONSES[name]), BODY) == RESPONSES[name]
