"""Carries a person's edit of a recorded request over to the call of a chat client."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepscope.adapters.agent_framework.calls.chat_format import MODEL_OPTIONS, message_from, messages_json
from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, PromptMessage, field, list_at
from stepscope.runtime.calls.apis.openai_chat import OpenAIChat
from stepscope.runtime.options import as_data


def keywords_for(edited: Json, request: Json, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `request_json`, for a request that a person has edited."""
    options = _edited_options(request, edited, keywords.get("options") or {})
    if edited["model"] != request["model"]:
        options |= dict.fromkeys(options.keys() & MODEL_OPTIONS or MODEL_OPTIONS[:1], edited["model"])
    if options.pop("instructions", None) and field(edited, "messages", 0, "role") == "system":
        first, *others = edited["messages"]
        options["instructions"] = field(first, "content")
        edited = edited | {"messages": others}
    return {"messages": _edited_messages(edited, keywords.get("messages") or ()), "options": options}


def _edited_messages(edited: Json, originals: Sequence[Any]) -> list[Any]:
    """One that was not edited stays the very same object. It may be recorded as several."""
    unused = [(each, as_data(list(messages_json(each)))) for each in originals]
    wanted = list_at(edited, "messages")
    messages = []
    position = 0
    while position < len(wanted):
        matches = (
            index for index, (_, parts) in enumerate(unused) if parts == wanted[position : position + len(parts)]
        )
        if (index := next(matches, None)) is None:
            messages.append(message_from(_as_text_message(wanted[position], position)))
            position += 1
        else:
            message, parts = unused.pop(index)
            messages.append(message)
            position += len(parts)
    return messages


def _as_text_message(data: Json, position: int) -> PromptMessage:
    if any(field(part, "type") != "text" for part in list_at(data, "content")):
        raise ValueRefused(f"Message {position + 1} has more than text, so this model cannot be given it edited.")
    prompt = OpenAIChat().read_request({"messages": [data]}, "")
    return [*prompt.instructions, *prompt.messages][0]


def _edited_options(request: Json, edited: Json, options: Mapping[str, Any]) -> dict[str, Any]:
    """A model's keywords, changed as its request was. That leaves the model's name and the messages to the caller."""
    names = (request.keys() | edited.keys()) - {"model", "messages"}
    changed = {name for name in names if request.get(name) != edited.get(name)}
    result = {name: value for name, value in options.items() if name not in changed}
    result |= {name: edited[name] for name in changed if name in edited}
    tools = options.get("tools")
    if "tools" in changed and isinstance(tools, list | tuple) and len(tools) == len(list_at(request, "tools")):
        recorded = request["tools"]
        result["tools"] = [
            tools[recorded.index(each)] if each in recorded else each for each in edited.get("tools", ())
        ]
    return result
