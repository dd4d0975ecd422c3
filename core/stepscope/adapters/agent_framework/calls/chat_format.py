"""The framework's requests and responses in the form of OpenAI's chat completions, in which they are shown."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agent_framework import ChatResponse, Content, FunctionTool, Message

from stepscope.adapters.agent_framework.calls.values import RAW
from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.apis.base import Json, PromptMessage, ToolRequest, count_at
from stepscope.runtime.calls.apis.openai_chat import OpenAIChat, message_json, response_with
from stepscope.runtime.calls.apis.typed import parsed_or_text
from stepscope.runtime.options import NOT_STORED, as_data, is_under_secret_key, with_texts
from stepscope.values.paths import Steps

MODEL_OPTIONS = ("model", "model_id")
_SHOWN_APART = (*MODEL_OPTIONS, "instructions", "tools", "response_format")
_BOOKKEEPING = {RAW, "additional_properties", "id"}
_HEADERS = re.compile("headers?$", re.IGNORECASE)


def model_of(client: Any, options: Mapping[str, Any]) -> str:
    """A client that names no model goes by its class."""
    names = [*map(options.get, MODEL_OPTIONS), *(getattr(client, name, None) for name in MODEL_OPTIONS)]
    return next((name for name in names if name and isinstance(name, str)), type(client).__name__)


def method_of(client: Any, function: Any) -> str:
    """A method that calls the one it overrides may change the answer, so their calls must not be taken for the same."""
    return f"{type(client).__name__} {function.__qualname__}"


def request_json(model: str, messages: Sequence[Any], options: Mapping[str, Any], keywords: Mapping[str, Any]) -> Json:
    """`keywords` are those that the caller gave for the client alone."""
    sent = [each for message in messages for each in messages_json(message)]
    if instructions := options.get("instructions"):
        sent.insert(0, {"role": "system", "content": instructions})
    request = {"model": model, "messages": sent}
    if tools := options.get("tools"):
        request["tools"] = [_tool_json(each) for each in (tools if isinstance(tools, (list, tuple)) else [tools])]
    if (response_format := options.get("response_format")) is not None:
        request["response_format"] = _format_json(response_format)
    others = {name: item for name, item in options.items() if name not in _SHOWN_APART and item is not None}
    for_client = {name: item for name, item in as_data(dict(keywords)).items() if item not in (None, NOT_STORED)}
    return as_data(request) | without_keys(for_client | others)


def message_from(message: PromptMessage) -> Message:
    if message.role == "tool":
        return Message("tool", [Content.from_function_result(call_id=message.answers, result=message.text)])
    contents = [Content.from_text(message.text)] if message.text or not message.tool_requests else []
    for id, name, arguments in message.tool_requests:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        contents.append(Content.from_function_call(call_id=id, name=name, arguments=text))
    return Message(message.role, contents, author_name=message.speaker or None)


def without_keys(settings: Mapping[str, Any]) -> Json:
    """As JSON data, with no header and no credential."""

    def mask(text: str, steps: Steps) -> str:
        is_secret = is_under_secret_key(steps) or any(_HEADERS.search(str(step)) for step in steps)
        return NOT_STORED if is_secret else text

    return with_texts({str(name): as_data(item) for name, item in settings.items()}, mask)


def _tool_json(tool: Any) -> Json:
    if isinstance(tool, FunctionTool):
        return tool.to_json_schema_spec()
    if isinstance(tool, Mapping):
        return dict(tool) if tool.get("type") == "function" else without_keys(dict(tool))
    return {"type": getattr(tool, "name", None) or getattr(tool, "__name__", type(tool).__name__)}


def _format_json(response_format: Any) -> Json:
    if not hasattr(response_format, "model_json_schema"):
        return response_format
    schema = {"name": response_format.__name__, "schema": response_format.model_json_schema()}
    return {"type": "json_schema", "json_schema": schema}


def messages_json(message: Any) -> Iterator[Json]:
    """The result of each tool is a message of its own."""
    if not isinstance(message, Message):
        yield {"role": "user", "content": message}
        return
    results = [each for each in message.contents if each.type == "function_result"]
    for result in results:
        parts = getattr(result, "items", None) or [Content.from_text(str(result.result or ""))]
        yield {"role": "tool", "content": _content_json(parts), "tool_call_id": result.call_id}
    others = [each for each in message.contents if each.type != "function_result"]
    if others or not results:
        yield _message_json(message.role, others, message.author_name or "")


def _message_json(role: str, contents: Sequence[Content], speaker: str) -> Json:
    calls = [each for each in contents if each.type == "function_call"]
    requests = tuple(ToolRequest(each.call_id or "", each.name or "", as_data(each.arguments) or {}) for each in calls)
    parts = [each for each in contents if each.type not in ("function_call", "usage")]
    return message_json(PromptMessage(role, "", requests, speaker=speaker)) | {"content": _content_json(parts)}


def _content_json(contents: Sequence[Content]) -> Json:
    if all(each.type == "text" for each in contents):
        return "".join(each.text or "" for each in contents)
    return [_part_json(each) for each in contents]


def _part_json(value: Any) -> Json:
    if isinstance(value, list):
        return list(map(_part_json, value))
    if not isinstance(value, Content):
        return value
    fields = {name: item for name, item in vars(value).items() if item and name not in _BOOKKEEPING}
    if value.type != "text" and "text" in fields:  # such as reasoning, which is not the message's text
        fields[value.type] = fields.pop("text")
    return {name: _part_json(item) for name, item in fields.items()}


def identity_of(request: Json) -> Json:
    """The request with its ids of tool calls numbered, since the framework makes some of them up."""
    numbers: dict[str, int] = {}

    def numbered(data: Json) -> Json:
        if isinstance(data, list):
            return list(map(numbered, data))
        if not isinstance(data, dict):
            return data
        return {name: numbered_field(name, item) for name, item in data.items()}

    def numbered_field(name: str, item: Json) -> Json:
        if name in ("id", "call_id", "tool_call_id") and isinstance(item, str):
            return numbers.setdefault(item, len(numbers))
        if name == "arguments":  # a stream gives them as text, and a whole response may not
            return json.dumps(parsed_or_text(item), sort_keys=True)
        return numbered(item)

    return request | {"messages": numbered(request["messages"])}


def response_json(response: ChatResponse[Any], model: str) -> Json:
    contents = [each for message in response.messages for each in message.contents]
    shown = response_with(PromptMessage("assistant", ""), response.model or model)
    shown["id"] = response.response_id or ""
    choice = shown["choices"][0]
    choice["message"] = _message_json("assistant", contents, "")
    choice["finish_reason"] = response.finish_reason or ("tool_calls" if "tool_calls" in choice["message"] else "stop")
    return as_data(shown)


def response_from(shown: Json, model: str, response_format: Any) -> ChatResponse[Any]:
    """The reverse of `response_json`, for an answer that a person gave."""
    answer = next(iter(OpenAIChat().read_response(shown)), PromptMessage("assistant", ""))
    reason: Any = "tool_calls" if answer.tool_requests else "stop"
    messages = [message_from(answer._replace(role="assistant"))]
    return ChatResponse(messages=messages, finish_reason=reason, model=model, response_format=response_format)


def usage_in(details: Mapping[str, Any] | None) -> TokenUsage | None:
    if not details:
        return None
    names = ("input", "output", "cache_read_input", "cache_creation_input")
    return TokenUsage(*(count_at(dict(details), f"{name}_token_count") for name in names))
