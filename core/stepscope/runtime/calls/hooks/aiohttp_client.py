"""Records the model calls that are sent with aiohttp."""

import asyncio
import functools
import http
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from types import ModuleType
from typing import Any

from stepscope.runtime.calls.hooks.model_request import ModelRequest, scope_for
from stepscope.runtime.calls.hooks.recorded_response import RecordedResponse, recorded_response
from stepscope.runtime.calls.hooks.response_recorder import ResponseRecorder
from stepscope.runtime.calls.request_edit import RequestEdit
from stepscope.runtime.calls.scope import CallScope


def install(aiohttp: ModuleType) -> None:
    send = aiohttp.ClientSession._request

    @functools.wraps(send)
    async def recording_send(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        scope = scope_for(method, str(str_or_url).partition("?")[0])
        if scope is None or session.closed:
            return await send(session, method, str_or_url, **options)
        url = session._build_url(str_or_url)
        if options.get("params"):
            url = url.extend_query(options["params"])
        asked = _model_request(session, str(url), options)
        if asked is None:
            return await send(session, method, str_or_url, **options)
        # The body of an error must be recorded before the session throws it away.
        unchecked = functools.partial(_send, send, session, method, str_or_url, options | {"raise_for_status": False})
        response = await _response_to(aiohttp, scope, asked, url, unchecked)
        check = options.get("raise_for_status")
        if check is None:
            check = session._raise_for_status
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    aiohttp.ClientSession._request = recording_send


async def _send(
    send: Any, session: Any, method: str, url: Any, options: dict[str, Any], edit: RequestEdit | None
) -> Any:
    if edit is None:
        return await send(session, method, url, **options)
    if options.get("data") is None:
        options = options | {"json": edit.request_for(options["json"])}
    else:
        headers = dict(options.get("headers") or ())
        headers = {name: value for name, value in headers.items() if name.lower() != "content-length"}
        options = options | {"data": edit.body_for(options["data"]), "headers": headers}
    return await send(session, method, edit.url_for(str(url)), **options)


def _model_request(session: Any, url: str, options: dict[str, Any]) -> ModelRequest | None:
    content = options.get("data")
    if content is None:
        try:
            content = (session.json_serialize or json.dumps)(options.get("json"))
        except (TypeError, ValueError):  # the session says so itself
            return None
    if not isinstance(content, str | bytes):
        return None
    headers = [*session.headers.items(), *dict(options.get("headers") or ()).items()]
    return ModelRequest.of(url, [(str(name), str(value)) for name, value in headers], content)


async def _response_to(
    aiohttp: ModuleType, scope: CallScope, asked: ModelRequest, url: Any, send: Callable[..., Awaitable[Any]]
) -> Any:
    call = await scope.begin_async(asked.description(scope.codec))
    if call.recorded is not None:
        return _response_from(aiohttp, recorded_response(scope, asked, call.recorded), url)
    recorder = ResponseRecorder(scope, asked, call)
    with recorder.sending():
        response = await send(call.edit)
        if recorder.is_live(response.status):
            recorder.begin_stream(response.status)
            response.content = _FollowedContent(response.content, recorder)
        else:
            body = await response.read()
            recorder.record_whole(response.status, body)
            response.content = _reader_of(aiohttp, body)
    return response


def _response_from(aiohttp: ModuleType, recorded: RecordedResponse, url: Any) -> Any:
    """The constructor is left out, since it needs a connection's parts, and other ones in each release."""
    multidict = sys.modules["multidict"]  # which aiohttp has imported
    headers = multidict.CIMultiDictProxy(multidict.CIMultiDict(recorded.headers))
    response = aiohttp.ClientResponse.__new__(aiohttp.ClientResponse)
    response.method = "POST"
    response.version = aiohttp.HttpVersion11
    response.status = recorded.status
    response.reason = next((each.phrase for each in http.HTTPStatus if each == recorded.status), "")
    response.content = _RecordedContent(_reader_of(aiohttp, b"".join(recorded.parts)), recorded.error)
    response._cache = {}
    response._traces = []
    response._loop = asyncio.get_running_loop()
    response._url = url
    response._real_url = url
    response._headers = headers
    response._raw_headers = tuple((name.encode(), value.encode()) for name, value in headers.items())
    response._request_info = aiohttp.RequestInfo(url, "POST", multidict.CIMultiDictProxy(multidict.CIMultiDict()), url)
    return response


class _NoConnection:
    """The protocol of a reader that has all its data."""

    _reading_paused = False

    def pause_reading(self) -> None:
        pass

    def resume_reading(self, **_: Any) -> None:
        pass


def _reader_of(aiohttp: ModuleType, body: bytes) -> Any:
    reader = aiohttp.StreamReader(_NoConnection(), max(len(body), 2**16), loop=asyncio.get_running_loop())
    reader.feed_data(body)
    reader.feed_eof()
    return reader


class _Content:
    """A stand-in for a StreamReader, whose every way of reading passes `_read`."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    async def _read(self, reading: Awaitable[Any]) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._reader, name)
        if name in ("read", "readany", "readline", "readuntil", "readexactly", "readchunk"):
            return lambda *args, **kwargs: self._read(found(*args, **kwargs))
        return found

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _Parts(self.readline, b"")

    def iter_any(self) -> AsyncIterator[bytes]:
        return _Parts(self.readany, b"")

    def iter_chunked(self, n: int) -> AsyncIterator[bytes]:
        return _Parts(functools.partial(self.read, n), b"")

    def iter_chunks(self) -> AsyncIterator[tuple[bytes, bool]]:
        return _Parts(self.readchunk, (b"", False))


class _Parts:
    """An iterator over what a function reads, until that is `end`."""

    def __init__(self, read: Callable[[], Awaitable[Any]], end: Any) -> None:
        self._read = read
        self._end = end

    def __aiter__(self) -> "_Parts":
        return self

    async def __anext__(self) -> Any:
        part = await self._read()
        if part == self._end:
            raise StopAsyncIteration
        return part


class _FollowedContent(_Content):
    """The body of a live stream, which shows each part to the recorder."""

    def __init__(self, reader: Any, recorder: ResponseRecorder) -> None:
        super().__init__(reader)
        self._recorder = recorder

    async def _read(self, reading: Awaitable[Any]) -> Any:
        with self._recorder.reading():
            part = await reading
        self._recorder.feed(part[0] if isinstance(part, tuple) else part)
        if self._reader.at_eof():
            self._recorder.end()
        return part

    def set_exception(self, *args: Any) -> None:
        """This is how a response tells its body that it is closed."""
        self._reader.set_exception(*args)
        self._recorder.close()


class _RecordedContent(_Content):
    """The body of a response that comes from a record, which may end in an error."""

    def __init__(self, reader: Any, error: Exception | None) -> None:
        super().__init__(reader)
        self._error = error

    async def _read(self, reading: Awaitable[Any]) -> Any:
        was_at_end = self._reader.at_eof()
        part = await reading
        if was_at_end and self._error is not None:
            raise self._error
        return part

    async def read(self, n: int = -1) -> Any:
        if n < 0 and self._error is not None:
            raise self._error
        return await self._read(self._reader.read(n))
