"""Makes up the HTTP response of a model call that is not made, from its record."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from stepscope.runtime.calls.apis.base import Json, count_at, field, text_at
from stepscope.runtime.calls.hooks.model_request import ModelRequest
from stepscope.runtime.calls.hooks.server_events import event_bytes
from stepscope.runtime.calls.intercepted import RecordedResult, read_too_far
from stepscope.runtime.calls.scope import CallScope


class RecordedResponse(NamedTuple):
    """An HTTP response, for a hook to put in the form of its client."""

    status: int
    is_stream: bool
    parts: list[bytes]
    error: Exception | None = None
    """Is raised when the client reads beyond the parts."""

    @property
    def headers(self) -> dict[str, str]:
        headers = {"content-type": "text/event-stream" if self.is_stream else "application/json"}
        if self.status >= 400:
            headers["retry-after-ms"] = "1"  # a replay need not wait for a server
        return headers

    def read(self) -> Iterator[bytes]:
        yield from self.parts
        if self.error is not None:
            raise self.error


def recorded_response(scope: CallScope, request: ModelRequest, recorded: RecordedResult) -> RecordedResponse:
    """Raises the error of a call that got no response."""
    if recorded.typed is not None:
        return _response_with(request, request.api.response_for(recorded.typed, request.body), None)
    details = scope.codec.decode(recorded.details)
    body = [text_at(details, "body").encode()]
    if recorded.error is not None:
        if not count_at(details, "status"):
            raise recorded.error
        error = recorded.error if field(details, "broke") else None
        return RecordedResponse(details["status"], details["status"] < 300 and request.is_streamed, body, error)
    if field(details, "left_early"):
        return RecordedResponse(200, True, body, read_too_far(request.model))
    return _response_with(request, scope.codec.decode(recorded.value), field(details, "shape"))


def _response_with(request: ModelRequest, response: Json, shape: Json) -> RecordedResponse:
    if not request.is_streamed:
        return RecordedResponse(200, False, [json.dumps(response).encode()])
    api = request.api
    events = api.events_of(response, shape or {}, request.body)
    if not api.has_event_stream(request.url):
        return RecordedResponse(200, False, [json.dumps(list(events)).encode()])
    return RecordedResponse(200, True, [event_bytes(each, is_named=api.names_events) for each in events])
