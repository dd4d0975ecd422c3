"""A model's request and answer in one form for all providers, and the interface that reads each provider's."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from stepscope.history.call_records import TokenUsage
from stepscope.values.changes import RawPath

Json = Any
"""Plain JSON data, as a client sends it. It comes from outside, so it may have any shape."""


class ToolRequest(NamedTuple):
    """A model's request to call a tool."""

    id: str
    name: str
    arguments: Json
    """Parsed if they are JSON, and else the text."""


class PromptMessage(NamedTuple):
    """One message that a model was sent, or that it answered with."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str
    """What is not text is named in brackets, as in [image]."""
    tool_requests: tuple[ToolRequest, ...] = ()
    answers: str = ""
    """For a tool's result, the id of the ToolRequest, or the tool's name where the API has no ids."""
    speaker: str = ""
    text_path: RawPath | None = None
    """Where the text is in the request, if it is one string there, and so can be edited."""


class OfferedTool(NamedTuple):
    """A tool that a model may ask for."""

    name: str
    description: str = ""
    parameters: Json = None
    """A JSON schema."""


class Prompt(NamedTuple):
    """All that a model was sent."""

    model: str
    instructions: list[PromptMessage]
    """The system messages that come before all others."""
    tools: list[OfferedTool]
    messages: list[PromptMessage]
    options: dict[str, Json]
    """The rest of the request, such as `temperature`."""


class ModelApi(ABC):
    """One format of requests and responses. A response is always whole: a stream is put together first.

    Reading never raises, whatever the shape of the data.
    """

    name: str
    """As in AttemptRecord."""

    @abstractmethod
    def read_request(self, request: Json, url: str) -> Prompt: ...

    @abstractmethod
    def read_response(self, response: Json) -> list[PromptMessage]:
        """The answer; there are several if the request asked for several."""

    @abstractmethod
    def usage_in(self, response: Json) -> TokenUsage | None: ...

    @abstractmethod
    def response_for(self, typed: str, request: Json) -> Json:
        """A response in place of the model's. Plain text is its answer. Raises ValueRefused.

        JSON may be a whole response, or a message such as {"content": "...", "tool_calls": [{"name", "arguments"}]}.
        """

    def with_model(self, request: Json, url: str, model: str) -> tuple[Json, str]:
        """The request and the URL that ask another model."""
        return {**request, "model": model}, url


def field(data: Json, *path: str | int) -> Json:
    """The part of `data` at a path, or None."""
    for key in path:
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(data, list) and isinstance(key, int) and -len(data) <= key < len(data):
            data = data[key]
        else:
            return None
    return data


def text_at(data: Json, *path: str | int) -> str:
    found = field(data, *path)
    return found if isinstance(found, str) else ""


def list_at(data: Json, *path: str | int) -> list[Json]:
    found = field(data, *path)
    return found if isinstance(found, list) else []


def count_at(data: Json, *path: str | int) -> int:
    found = field(data, *path)
    return found if type(found) is int else 0


def options_in(request: Json, *others: str) -> dict[str, Json]:
    if not isinstance(request, dict):
        return {}
    return {name: value for name, value in request.items() if name not in others}


def text_of_parts(content: Json, path: RawPath | None) -> tuple[str, RawPath | None]:
    """The text of a message's content, which is a string or a list of parts, and where it can be edited."""
    if isinstance(content, str):
        return content, path
    return joined_parts(list(enumerate(list_at(content))), path)


def joined_parts(parts: list[tuple[int, Json]], path: RawPath | None) -> tuple[str, RawPath | None]:
    """Like `text_of_parts`, for some parts with their indexes."""
    text = "\n".join(_text_of_part(part) for _, part in parts)
    if path and len(parts) == 1 and isinstance(field(parts[0][1], "text"), str):
        return text, (*path, parts[0][0], "text")
    return text, None


def _text_of_part(part: Json) -> str:
    if isinstance(field(part, "text"), str):
        return text_at(part, "text")
    return text_at(part, "refusal") or f"[{text_at(part, 'type') or 'attachment'}]"


def split_instructions(messages: list[PromptMessage]) -> tuple[list[PromptMessage], list[PromptMessage]]:
    count = next((index for index, message in enumerate(messages) if message.role != "system"), len(messages))
    return messages[:count], messages[count:]
