"""Turns an edited request, in the form of OpenAI's chat completions, back into a framework's own objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, PromptMessage, field, list_at
from stepscope.runtime.calls.apis.openai_chat import OpenAIChat

T = TypeVar("T")


def edited_messages(
    edited: Json, originals: Sequence[tuple[T, list[Json]]], build: Callable[[PromptMessage], T]
) -> list[T]:
    """`originals` has each message with what it is recorded as. One that was not edited stays the very same object."""
    unused = list(originals)
    wanted = list_at(edited, "messages")
    messages = []
    position = 0
    while position < len(wanted):
        matches = (
            index for index, (_, parts) in enumerate(unused) if parts == wanted[position : position + len(parts)]
        )
        if (index := next(matches, None)) is None:
            messages.append(build(_as_text_message(wanted[position], position)))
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


def edited_options(request: Json, edited: Json, options: Mapping[str, Any]) -> dict[str, Any]:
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
