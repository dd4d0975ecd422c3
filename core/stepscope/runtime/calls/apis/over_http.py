"""What a hook needs to know of an API in order to record its calls, and to answer them from a record."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import urlsplit

from stepscope.runtime.calls.apis.base import Json, ModelApi, field, list_at, options_in, text_at

DONE = "[DONE]"
"""The event that ends a stream of chat completions."""

PieceLengths = dict[str, list[int]]
"""For each text of an answer, by a name that its API chooses, the lengths of the pieces in which it was streamed."""


class StreamAssembler(ABC):
    """The response that the events of one stream add up to."""

    def __init__(self) -> None:
        self.response: dict[str, Json] = {}
        self.lengths: PieceLengths = {}
        self.is_whole = False
        """Whether the model has finished. Its count of tokens may still follow."""
        self.is_over = False
        """Whether the last event has come. A client may read no further."""

    @abstractmethod
    def add(self, event: Json) -> None:
        """An event of an unexpected shape may raise TypeError, AttributeError or LookupError."""

    def is_whole_at_end(self) -> bool:
        """Given that the server has ended the stream in good order."""
        return self.is_whole

    def append(self, target: dict[str, Json], key: str, piece: str, name: str) -> None:
        target[key] = (target.get(key) or "") + piece
        self.lengths.setdefault(name, []).append(len(piece))


class HttpApi(ModelApi):
    """A format that is spoken over HTTP."""

    path_pattern: ClassVar[str]
    """Finds the end of the paths of its calls."""
    names_events: ClassVar[bool] = False
    """Whether a stream gives each event's `type` as its name too."""

    @abstractmethod
    def is_call(self, request: Json, path: str) -> bool:
        """Other services have such paths too, so the body must fit as well."""

    def model_in(self, request: Json, url: str) -> str:
        return text_at(request, "model")

    def is_streamed(self, request: Json, url: str) -> bool:
        return bool(field(request, "stream"))

    def identity(self, request: Json, url: str) -> Json:
        """What makes two calls the same. That is neither the server's address, nor whether the answer is streamed."""
        return [urlsplit(url).path, options_in(request, "stream", "stream_options")]

    def assembler(self) -> StreamAssembler | None:
        """None if the API has no streams."""
        return None

    def events_of(self, response: Json, lengths: PieceLengths, request: Json) -> Iterator[Json]:
        """A stream that adds up to a response."""
        yield response

    def error_in(self, data: Json) -> str:
        """The message of an event or a response that says that the call has failed."""
        error = field(data, "error")
        if not error:
            return ""
        return text_at(error, "message") or str(error)


class OpenAIApi(HttpApi):
    """One of OpenAI's formats. On Azure, a deployment in the URL may stand for the model."""

    _DEPLOYMENT = re.compile(r"(?<=/openai/deployments/)[^/?]+")

    def model_in(self, request: Json, url: str) -> str:
        deployment = self._DEPLOYMENT.search(url)
        return deployment[0] if deployment else text_at(request, "model")

    def with_model(self, request: Json, url: str, model: str) -> tuple[Json, str]:
        return {**request, "model": model}, self._DEPLOYMENT.sub(lambda _: model, url)


def pieces_of(text: str, lengths: PieceLengths, name: str) -> list[str]:
    """A text as it was streamed. One that was not is a single piece."""
    pieces = []
    start = 0
    for length in list_at(lengths, name):
        pieces.append(text[start : start + length])
        start += length
    return [*pieces, text[start:]] if text[start:] else pieces
