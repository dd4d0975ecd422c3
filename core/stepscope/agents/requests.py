"""A request in two forms: as it is sent, and as the cache knows it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import stepscope as ss
from stepscope.agents.reasoning import REASONING, uses_tools
from stepscope.agents.replies import Message


def messages_of(prompt: str | Iterable[Any]) -> list[Message]:
    """Copies, without the ids that some libraries give to messages and that endpoints refuse."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    if isinstance(prompt, Mapping) or not isinstance(prompt, Iterable):
        raise ss.StepscopeError(f"A prompt is text or a list of messages, not a {type(prompt).__name__}.")
    messages = []
    for number, given in enumerate(prompt):
        message = given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise ss.StepscopeError(f'Message {number} of the prompt is not like {{"role": "user", "content": ...}}.')
        messages.append({key: value for key, value in message.items() if key not in ("id", "message_id")})
    if not messages:
        raise ss.StepscopeError("The prompt has no messages.")
    return messages


def plain(request: dict[str, Any]) -> dict[str, Any]:
    try:
        copy: dict[str, Any] = json.loads(json.dumps(request, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError) as error:
        raise ss.StepscopeError(f"The request to {request['model']} cannot be written as JSON: {error}.") from None
    return copy


def canonical(request: dict[str, Any]) -> dict[str, Any]:
    """Alike for requests that differ only in ids, in absent or null fields, and in the order of arguments."""
    numbers: dict[str, str] = {}

    def renumbered(id: Any) -> str:
        return numbers.setdefault(str(id), f"call_{len(numbers) + 1}")

    request = plain(request)
    has_tools = uses_tools(request)
    for message in request["messages"]:
        if has_tools and message["role"] == "assistant" and not message.get("tool_calls"):
            # Release 0.1.0 did not keep this reasoning, and the calls that it recorded must still match.
            for name in REASONING:
                message.pop(name, None)
        for key in [key for key, value in message.items() if value is None]:
            del message[key]
        for call in message.get("tool_calls") or ():
            if isinstance(call, dict) and isinstance(call.get("function"), dict):
                function = call["function"]
                call["id"] = renumbered(call.get("id"))
                function["arguments"] = _with_sorted_keys(function.get("arguments"))
        if "tool_call_id" in message:
            message["tool_call_id"] = renumbered(message["tool_call_id"])
    return request


def _with_sorted_keys(arguments: Any) -> Any:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return arguments
