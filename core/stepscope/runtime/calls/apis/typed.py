"""Reads what a person typed in place of a model's answer."""

import hashlib
import json

from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, PromptMessage, ToolRequest, field, list_at, text_at


def parsed_or_text(text: Json) -> Json:
    if not isinstance(text, str):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def id_seed(typed: str) -> str:
    """For the ids in a typed answer, which must be the same each time that it is used."""
    return hashlib.sha256(typed.encode(errors="replace")).hexdigest()[:8]


def typed_message(typed: str) -> PromptMessage:
    """JSON that is no message is the answer's text as it is, since a model may be asked to answer in JSON."""
    data = parsed_or_text(typed)
    if isinstance(data, str):
        return PromptMessage("assistant", data)
    if not (isinstance(data, dict) and (data.get("role") == "assistant" or "tool_calls" in data)):
        return PromptMessage("assistant", typed)
    if not isinstance(data.get("content") or "", str) or not isinstance(data.get("tool_calls") or [], list):
        raise ValueRefused('In a message, "content" must be text, and "tool_calls" a list.')
    seed = id_seed(typed)
    requests = [_tool_request(each, f"call_{seed}{index}") for index, each in enumerate(list_at(data, "tool_calls"))]
    return PromptMessage("assistant", text_at(data, "content"), tuple(requests))


def arguments_object(request: ToolRequest) -> dict[str, Json]:
    """For an API that cannot carry a tool's arguments as text."""
    if not isinstance(request.arguments, dict):
        raise ValueRefused(f'The arguments of {request.name!r} must be a JSON object, such as {{"id": 7}}.')
    return request.arguments


def _tool_request(call: Json, default_id: str) -> ToolRequest:
    function = field(call, "function") or call
    if not text_at(function, "name"):
        raise ValueRefused('Each of "tool_calls" needs a name, as in {"name": "refund", "arguments": {"id": 7}}.')
    arguments = parsed_or_text(field(function, "arguments") or field(function, "args") or {})
    return ToolRequest(text_at(call, "id") or default_id, function["name"], arguments)
