"""What a hook needs to know of an API in order to record its calls, and to answer them from a record."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import quote, urlsplit

from stepscope.runtime.calls.apis.base import Json, ModelApi, field, list_at, options_in, text_at

AZURE_DEPLOYMENT = r"(?<=/openai/deployments/)[^/?]+"
DONE = "[DONE]"
"""The event that ends a stream of chat completions."""

StreamShape = dict[str, Json]
"""What it takes to stream a response again as it came, by names that its API chooses.

For each text, that is the lengths of its pieces. It is empty for a response that was not streamed.
"""


class StreamAssembler(ABC):
    """The response that the events of one stream add up to."""

    def __init__(self) -> None:
        self.response: dict[str, Json] = {}
        self.shape: StreamShape = {}
        self.has_begun = False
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
        self.shape.setdefault(name, []).append(len(piece))
        self.has_begun = self.has_begun or bool(piece)


class HttpApi(ModelApi):
    """A format that is spoken over HTTP."""

    path_pattern: ClassVar[str]
    """Finds the end of the paths of its calls."""
    model_pattern: ClassVar[str] = ""
    """Finds the model's name in a URL that has it."""
    names_events: ClassVar[bool] = False
    """Whether a stream gives each event's `type` as its name too."""

    @abstractmethod
    def is_call(self, request: Json, path: str) -> bool:
        """Other services have such paths too, so the body must fit as well."""

    def model_in(self, request: Json, url: str) -> str:
        return self._model_in_url(url) or text_at(request, "model")

    def _model_in_url(self, url: str) -> str:
        found = self.model_pattern and re.search(self.model_pattern, url)
        return found[0] if found else ""

    def with_model(self, request: Json, url: str, model: str) -> tuple[Json, str]:
        if self._model_in_url(url):
            url = re.sub(self.model_pattern, lambda _: quote(model, safe="@"), url)
            if "model" not in request:
                return request, url
        return super().with_model(request, url, model)

    def is_streamed(self, request: Json, url: str) -> bool:
        return bool(field(request, "stream"))

    def has_event_stream(self, url: str) -> bool:
        """Whether a stream has server-sent events. If not, it is one JSON list."""
        return True

    def identity(self, request: Json, url: str) -> Json:
        """What makes two calls the same. That is neither the server's address, nor whether the answer is streamed."""
        return [urlsplit(url).path, options_in(request, "stream", "stream_options")]

    def assembler(self) -> StreamAssembler | None:
        """None if the API has no streams."""
        return None

    def events_of(self, response: Json, shape: StreamShape, request: Json) -> Iterator[Json]:
        """A stream that adds up to a response."""
        yield response

    def error_in(self, data: Json) -> str:
        """The message of an event or a response that says that the call has failed."""
        error = field(data, "error")
        if not error:
            return ""
        return text_at(error, "message") or str(error)


def pieces_of(text: str, shape: StreamShape, name: str) -> list[str]:
    """A text as it was streamed. One that was not is a single piece."""
    pieces = []
    start = 0
    for length in list_at(shape, name):
        pieces.append(text[start : start + length])
        start += length
    return [*pieces, text[start:]] if text[start:] else pieces
