"""What a LangChain chat model is asked, in the form of an OpenAI chat request."""

import hashlib
from collections.abc import Mapping
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from stepscope.runtime.calls.apis.base import Json, PromptMessage, ToolRequest
from stepscope.runtime.calls.apis.openai_chat import message_json
from stepscope.runtime.calls.hooks.credentials import Credentials
from stepscope.values.tree import MAX_DEPTH, storable_text

_ROLES = {"human": "user", "ai": "assistant"}
_NAME_FIELDS = ("model", "model_name", "model_id")
_OPTION_FIELDS = (
    *("temperature", "top_p", "top_k", "seed", "stop", "stop_sequences", "format", "reasoning", "system"),
    *("max_tokens", "max_output_tokens", "num_predict", "num_ctx", "model_kwargs"),
)


def credentials_of(model: Any) -> Credentials:
    """The keys that a model holds, which its errors may quote."""
    fields = vars(model).items()
    secrets = {name: each.get_secret_value() for name, each in fields if hasattr(type(each), "get_secret_value")}
    texts = {name: each for name, each in fields if isinstance(each, str)}
    return Credentials((texts | secrets).items())


def name_field(model: Any) -> str | None:
    fields = vars(model)
    return next((name for name in _NAME_FIELDS if isinstance(fields.get(name), str) and fields[name]), None)


def name_of(model: Any) -> str:
    field = name_field(model)
    return storable_text(vars(model)[field]) if field else type(model).__name__


def request_of(model: Any, given: Mapping[str, Any]) -> Json:
    """`given` has the messages, the options of this call, and those that were bound to the model."""
    request = {"model": name_of(model), "messages": [chat_message(each) for each in given["messages"]]}
    options = {name: vars(model).get(name) for name in _OPTION_FIELDS}
    options |= {name: value for name, value in given.items() if value is not None and name != "messages"}
    if isinstance(options.get("tools"), (list, tuple)):
        request["tools"] = [_json(_tool(each)) for each in options.pop("tools")]
    for name, value in options.items():
        if value is not None and value != {}:
            request[name] = _json(value)
    return request


def without_ids(request: Json) -> Json:
    """A tool call's id may be drawn at random, so it is known by its order."""
    numbers: dict[str, int] = {}

    def number(id: str) -> int:
        return numbers.setdefault(id, len(numbers))

    def numbered(message: Json) -> Json:
        message = dict(message)
        if "tool_calls" in message:
            message["tool_calls"] = [call | {"id": number(call["id"])} for call in message["tool_calls"]]
        if "tool_call_id" in message:
            message["tool_call_id"] = number(message["tool_call_id"])
        if isinstance(blocks := message["content"], list):
            message["content"] = [block | {"id": None} if "type" in block else block for block in blocks]
        return message

    messages = [numbered(each) for each in request["messages"]]
    return {name: value for name, value in request.items() if name != "stream"} | {"messages": messages}


def chat_message(message: Any) -> Json:
    kind = message.type.removesuffix("MessageChunk").lower()
    role = getattr(message, "role", None) or _ROLES.get(kind, kind)
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    requests = tuple(ToolRequest(call.get("id") or "", call["name"] or "", _json(call["args"])) for call in calls)
    data = message_json(PromptMessage(role, "", requests, getattr(message, "tool_call_id", ""), message.name or ""))
    content = message.content
    if isinstance(content, list):
        content = [block if isinstance(block, dict) else {"type": "text", "text": block} for block in content]
    return data | {"content": _json(content)}


def _tool(tool: Any) -> Any:
    try:
        return convert_to_openai_tool(tool)
    except Exception:  # a provider's own form, which its model knows
        return tool


def _json(value: Any, depth: int = 0) -> Json:
    if isinstance(value, str):
        return storable_text(str.__str__(value))
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, Mapping) and depth < MAX_DEPTH // 2:
        return {storable_text(str(key)): _json(value[key], depth + 1) for key in value}
    if isinstance(value, (list, tuple)) and depth < MAX_DEPTH // 2:
        return [_json(each, depth + 1) for each in value]
    if isinstance(value, type):
        return _json(described) if (described := _tool(value)) is not value else value.__name__
    if isinstance(value, bytes):
        return f"<{len(value)} bytes, {hashlib.sha256(value).hexdigest()[:12]}>"
    return f"<{type(value).__name__}>"
