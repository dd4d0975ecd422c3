"""Records the model calls that are sent with httpx or httpx2, which have the same interface."""

import contextlib
import datetime
import functools
from collections.abc import AsyncIterator, Iterator
from types import ModuleType
from typing import Any

from stepscope.runtime.calls.hooks.model_request import ModelRequest, scope_for
from stepscope.runtime.calls.hooks.recorded_response import RecordedResponse, recorded_response
from stepscope.runtime.calls.hooks.response_recorder import ResponseRecorder
from stepscope.runtime.calls.intercepted import InterceptedCall, RecordedResult
from stepscope.runtime.calls.scope import CallScope

_HEADERS_OF_ENCODED_BODY = ("content-encoding", "content-length")


def install(httpx: ModuleType) -> None:
    responses = _Responses(httpx)
    _patch_client(httpx, responses)
    _patch_async_client(httpx, responses)


def _patch_client(httpx: ModuleType, responses: "_Responses") -> None:
    send = httpx.Client.send

    @functools.wraps(send)
    def recording_send(client: Any, request: Any, **options: Any) -> Any:
        scope = scope_for(request.method, request.url.path)
        if scope is None or client.is_closed or (asked := _model_request(httpx, request)) is None:
            return send(client, request, **options)
        call = scope.begin(asked.description(scope.codec))
        if call.recorded is not None:
            response = responses.recorded(request, scope, asked, call.recorded)
            if not options.get("stream"):
                response.read()
            return response
        recorder = ResponseRecorder(scope, asked, call)
        with recorder.sending():
            response = send(client, _as_edited(httpx, request, call), **options)
            if recorder.is_live(response.status_code) and not response.is_closed:
                return responses.followed(response, recorder)
            with contextlib.closing(response):
                recorder.record_whole(response.status_code, response.read())
        return response

    httpx.Client.send = recording_send


def _patch_async_client(httpx: ModuleType, responses: "_Responses") -> None:
    send = httpx.AsyncClient.send

    @functools.wraps(send)
    async def recording_send(client: Any, request: Any, **options: Any) -> Any:
        scope = scope_for(request.method, request.url.path)
        if scope is None or client.is_closed or (asked := _model_request(httpx, request)) is None:
            return await send(client, request, **options)
        call = await scope.begin_async(asked.description(scope.codec))
        if call.recorded is not None:
            response = responses.recorded(request, scope, asked, call.recorded)
            if not options.get("stream"):
                await response.aread()
            return response
        recorder = ResponseRecorder(scope, asked, call)
        with recorder.sending():
            response = await send(client, _as_edited(httpx, request, call), **options)
            if recorder.is_live(response.status_code) and not response.is_closed:
                return responses.followed(response, recorder)
            async with contextlib.aclosing(response):
                recorder.record_whole(response.status_code, await response.aread())
        return response

    httpx.AsyncClient.send = recording_send


def _model_request(httpx: ModuleType, request: Any) -> ModelRequest | None:
    try:
        content = request.content
    except httpx.RequestNotRead:  # an upload, which can be read only once
        return None
    return ModelRequest.of(str(request.url), request.headers.items(), content)


def _as_edited(httpx: ModuleType, request: Any, call: InterceptedCall) -> Any:
    """The request that a person resends in its place, if one does."""
    if call.edit is None:
        return request
    headers = request.headers.copy()
    headers.pop("content-length", None)
    url = call.edit.url_for(str(request.url))
    content = call.edit.body_for(request.content)
    return httpx.Request(request.method, url, headers=headers, content=content, extensions=request.extensions)


class _Responses:
    """The maker of one library's responses. Their bodies must be of its own classes."""

    def __init__(self, httpx: ModuleType) -> None:
        self._httpx = httpx
        bases = (httpx.SyncByteStream, httpx.AsyncByteStream)
        self._recorded_body = type("RecordedBody", (_RecordedBody, *bases), {})
        self._followed_body = type("FollowedBody", (_FollowedBody, *bases), {})

    def recorded(self, request: Any, scope: CallScope, asked: ModelRequest, result: RecordedResult) -> Any:
        if isinstance(result.error, self._httpx.HTTPError):
            result.error.request = request  # which no record has
        recorded = recorded_response(scope, asked, result)
        body = self._recorded_body(recorded)
        response = self._httpx.Response(recorded.status, headers=recorded.headers, stream=body, request=request)
        response.elapsed = datetime.timedelta()
        return response

    def followed(self, real: Any, recorder: ResponseRecorder) -> Any:
        """A response like the real one, whose body passes the recorder. The real one decompresses it."""
        recorder.begin_stream(real.status_code)
        headers = real.headers.copy()
        if "content-encoding" in headers:
            for name in _HEADERS_OF_ENCODED_BODY:
                headers.pop(name, None)
        response = self._httpx.Response(
            real.status_code,
            headers=headers,
            stream=self._followed_body(real, recorder),
            request=real.request,
            extensions=real.extensions,
            history=real.history,
            default_encoding=real.default_encoding,
        )
        response.elapsed = datetime.timedelta()
        return response


class _RecordedBody:
    """The body of a response that comes from a record."""

    def __init__(self, recorded: RecordedResponse) -> None:
        self._recorded = recorded

    def __iter__(self) -> Iterator[bytes]:
        return self._recorded.read()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self._recorded.read():
            yield part


class _FollowedBody:
    """The body of a live stream, which shows each part to the recorder."""

    def __init__(self, real: Any, recorder: ResponseRecorder) -> None:
        self._real = real
        self._recorder = recorder

    def __iter__(self) -> Iterator[bytes]:
        parts = self._real.iter_bytes()
        while True:
            with self._recorder.reading():
                part = next(parts, None)
            if part is None:
                break
            self._recorder.feed(part)
            yield part
        self._recorder.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with contextlib.aclosing(self._real.aiter_bytes()) as parts:
            while True:
                with self._recorder.reading():
                    part = await anext(parts, None)
                if part is None:
                    break
                self._recorder.feed(part)
                yield part
        self._recorder.end()

    def close(self) -> None:
        self._real.close()
        self._recorder.close()

    async def aclose(self) -> None:
        await self._real.aclose()
        self._recorder.close()
