"""Records the HTTP response of a model call while the client reads it."""

import contextlib
from collections.abc import Iterator

from stepscope.errors import ValueRefused
from stepscope.runtime.calls.apis.base import Json, list_at, text_at
from stepscope.runtime.calls.apis.typed import parsed_or_text
from stepscope.runtime.calls.hooks.credentials import Credentials
from stepscope.runtime.calls.hooks.model_request import ModelRequest
from stepscope.runtime.calls.hooks.server_events import EventReader
from stepscope.runtime.calls.intercepted import InterceptedCall
from stepscope.runtime.calls.scope import CallScope
from stepscope.values.display import shorten
from stepscope.values.tree import Tree

_LONGEST_MESSAGE = 2000


class ModelCallFailed(Exception):
    """What is recorded of a model call that got no usable answer. The user's code gets its client's own error."""


def storable_error(error: BaseException, credentials: Credentials) -> BaseException:
    """A client's error, or what to record in its place if it holds a key or headers."""
    all_of_it = f"{error} {error.args} {vars(error)}"
    has_headers = hasattr(error, "headers") or "headers'" in str(vars(error)).lower()
    if isinstance(error, Exception) and (has_headers or credentials.text_without(all_of_it) != all_of_it):
        return ModelCallFailed(credentials.text_without(f"{type(error).__name__}: {error}"))
    return error


class ResponseRecorder:
    """The recording of one model call that is being made.

    The details of an outcome have the `shape` of a whole stream. For a call that failed, or whose stream was
    `left_early`, they have the `status` and the `body` as far as it came, and whether the connection `broke`.
    """

    def __init__(self, scope: CallScope, request: ModelRequest, call: InterceptedCall) -> None:
        self._scope = scope
        self._request = request
        self._call = call
        self._status = 0
        self._body = bytearray()
        self._events = EventReader()
        self._assembler = request.api.assembler() if request.is_streamed else None
        self._has_events = self._assembler is not None and request.api.has_event_stream(request.url)
        self._is_ended = False

    @contextlib.contextmanager
    def sending(self) -> Iterator[None]:
        with self._call.running(), self.reading():
            yield

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Around each wait for the server."""
        try:
            yield
        except BaseException as error:
            self._note_error(error)
            raise

    def is_live(self, status: int) -> bool:
        """Whether a response must reach the user's code piece by piece. Any other is read at once."""
        return self._request.is_streamed and status < 300

    def record_whole(self, status: int, body: bytes) -> None:
        self._status = status
        if self.is_live(status):
            self.feed(body)
        else:
            self._body += body
        self.end()

    def begin_stream(self, status: int) -> None:
        self._status = status
        self._scope.open_streams.add(self._leave)

    def feed(self, part: bytes) -> None:
        """Before the client gets the part, since it may never ask for another."""
        if self._is_ended:
            return
        self._body += part
        if self._has_events:
            self._add_events(self._events.feed(part))

    def _add_events(self, events: list[Json]) -> None:
        assert self._assembler is not None
        for event in events:
            if message := self._request.api.error_in(event):
                return self._fail(message)
            try:
                self._assembler.add(event)
            except (TypeError, AttributeError, LookupError, ValueError):
                return self._fail(f"The stream has an event that cannot be read: {event}")
            if self._assembler.has_begun:
                self._call.note_first_token()
            if self._assembler.is_over:
                return self._finish_stream()
        return None

    def end(self) -> None:
        """The whole body has come."""
        if self._is_ended:
            return
        if self._assembler is None or self._status >= 300 or self._body.lstrip().startswith(b"{"):
            self._end_whole()
            return
        self._add_events(self._events.end() if self._has_events else list_at(parsed_or_text(self._text())))
        if self._assembler.is_whole_at_end():
            self._finish_stream()
        else:
            self._fail("The stream ended before the answer did.")

    def _end_whole(self) -> None:
        text = self._text()
        response = parsed_or_text(text)
        message = self._request.api.error_in(response)
        if self._status >= 300:
            self._fail(f"HTTP {self._status}: {message or text}".removesuffix(": "))
        elif message or not isinstance(response, dict):
            self._fail(message or f"The response is not a JSON object: {text}")
        else:
            self._finish(response, None)

    def close(self) -> None:
        """The client reads no more. If the answer is not whole, the end of the handler decides what that means."""
        self._call.note_last_token()
        if self._is_ended or self._assembler is None:
            return
        # A client that reads lines may stop before the blank line that ends an event.
        self._add_events([event for event in self._events.end() if isinstance(event, dict)])
        if self._assembler.is_whole:
            self._finish_stream()

    def _leave(self, error: BaseException | None) -> None:
        """A handler that ended well had read all that it wanted. One that did not needs the rest next time."""
        self.close()
        if self._assembler is not None and error is None:
            self._finish(self._assembler.response, {"left_early": True, "body": self._stored_text()})
        else:
            self._fail("The stream was not read to its end.")

    def _finish_stream(self) -> None:
        assert self._assembler is not None
        self._finish(self._assembler.response, {"shape": self._assembler.shape})

    def _finish(self, response: Json, details: Json) -> None:
        if self._is_ended:
            return
        codec = self._scope.codec
        try:
            result = codec.encode(self._request.credentials.response_without(response), "The response")
        except ValueRefused as error:
            self._fail(str(error))
            return
        self._end()
        model = text_at(response, "model") or text_at(response, "modelVersion")
        self._call.finish(result, codec.encode(details), self._request.api.usage_in(response), model)

    def _fail(self, message: str) -> None:
        if not self._is_ended:
            self._end()
            message = self._request.credentials.text_without(message)
            self._call.fail(ModelCallFailed(shorten(message, _LONGEST_MESSAGE)), self._failure_details(broke=False))

    def _note_error(self, error: BaseException) -> None:
        if self._is_ended:
            return
        self._end()
        error = storable_error(error, self._request.credentials)
        self._call.fail(error, self._failure_details(broke=True))

    def _end(self) -> None:
        self._is_ended = True
        self._scope.open_streams.discard(self._leave)

    def _failure_details(self, *, broke: bool) -> Tree:
        return {"status": self._status, "body": self._stored_text(), "broke": broke} if self._status else None

    def _stored_text(self) -> str:
        return self._request.credentials.text_without(self._text())

    def _text(self) -> str:
        return self._body.decode(errors="replace")
