"""The HTTP request. A value that is filled in stays a value: it can add no host, path, parameter or header."""

import contextlib
import functools
import json
import re
import string
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Never
from urllib.parse import quote, urlencode, urlsplit

from stepscope.agents.retry_after import seconds_to_wait
from stepscope.design.builtins.basic import parsed
from stepscope.design.builtins.http_responses import UnreadableBody, read_response
from stepscope.design.formulas import Scope, TextTemplate, as_json, as_text
from stepscope.errors import StepscopeError
from stepscope.graph.context import Context
from stepscope.graph.executors import Executor
from stepscope.graph.handlers import handler
from stepscope.values.display import shorten
from stepscope.values.secrets import masked, masked_message, secret

SILENCE_SECONDS = 30

_SEE_OTHER = 303
_NOT_DONE = (307, 308, 500, 501, 503, 505, 511)
"""Like 4xx, these statuses are the server's own word that it has not done what was asked."""

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_ORIGIN = re.compile(r"https?://[^/?#\s]+(?P<closed>[/?])?", re.IGNORECASE)
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}


class HttpError(StepscopeError):
    """The error for a request that could not be made, or was not answered with success."""

    retry_after: float = 0
    """The seconds that the server asked to wait. A retry waits for them."""


class NoReply(HttpError, TimeoutError):
    """The error for a request that was sent but got no usable reply, so a write may have taken effect."""


@dataclass(frozen=True)
class HttpCall:
    """One HTTP request, ready to send. It holds the names of secrets, never their values."""

    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    secret_headers: dict[str, str] = field(default_factory=dict)
    body: str | None = None

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "HEAD")

    def __str__(self) -> str:
        return f"{self.method} {shorten(masked(self.url), 200)}"


class _SpecialStatus(Exception):
    """The signal for a response that is neither a success nor a plain refusal, such as a redirect."""

    def __init__(self, call: HttpCall, response: dict[str, Any]) -> None:
        self.call = call
        self.response = response


_Send = Callable[..., Awaitable[dict[str, Any]]]


def _with_special_statuses(send: _Send) -> _Send:
    """Decides about a `_SpecialStatus`. It is a decorator, since that leaves the method's stored fingerprint alone."""

    @functools.wraps(send)
    async def send_and_decide(self: "Http", **parts: Any) -> dict[str, Any]:
        try:
            return await send(self, **parts)
        except _SpecialStatus as special:
            is_done = special.call.is_write and special.response["status"] == _SEE_OTHER
            if is_done or self._allow_errors:
                return special.response
            raise _refusal(special.call, special.response) from None

    return send_and_decide


class Http(Executor):
    """Calls a web address, and sends the response's status, headers and body."""

    def __init__(
        self,
        id: str,
        *,
        url: str,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        secret_headers: Mapping[str, str] | None = None,
        body: str | None = None,
        body_format: str = "json",
        allow_errors: bool = False,
        honours_idempotency_key: bool = False,
        max_age: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(id, **options)
        # Not unpacked, since that would change this method's stored fingerprint. See this package's docstring.
        self._url, self._method, self._allow_errors = _checked_url(url.strip()), method, allow_errors
        self._headers = {name.lower(): TextTemplate(text) for name, text in (headers or {}).items()}
        self._secret_headers = {name.lower(): text for name, text in (secret_headers or {}).items()}
        self._body, self._body_format = None if body is None else parsed(body), body_format
        self._is_read, self._is_keyed, self._max_age = method in ("GET", "HEAD"), honours_idempotency_key, max_age
        if max_age is not None and not self._is_read:
            raise StepscopeError(f"max_age is for GET and HEAD. A {method} is never made again unasked.")
        self._silence = options.get("timeout") or SILENCE_SECONDS
        for name in (*self._headers, *self._secret_headers):
            if not _HEADER_NAME.fullmatch(name):
                raise StepscopeError(f"{name!r} cannot be the name of a header.")
        for name, text in self._secret_headers.items():
            if not (string.Template(text).is_valid() and string.Template(text).get_identifiers()):
                raise StepscopeError(f"The secret header {name} must name an environment variable, as in $API_KEY.")

    @handler
    async def call(self, message: Any, ctx: Context[dict[str, Any], Never]) -> None:
        call = self._prepare(Scope(message, ctx))
        parts = {name: part for name, part in asdict(call).items() if part and name != "method"}
        if self._is_read:
            ctx.send(await ctx.read(call.method, self._send, max_age=self._max_age, **parts))
        else:
            ctx.send(await ctx.effect(call.method, self._send_keyed if self._is_keyed else self._send, **parts))

    async def _send_keyed(self, idempotency_key: str, **parts: Any) -> dict[str, Any]:
        return await self._send(**parts | {"headers": parts.get("headers", {}) | {"idempotency-key": idempotency_key}})

    @_with_special_statuses
    async def _send(self, **parts: Any) -> dict[str, Any]:
        """A refusal is raised here, so that it is not recorded as a result and a retry asks again."""
        call = HttpCall(self._method, **parts)
        response = await _perform(call, self._silence)
        if not (self._allow_errors or 200 <= response["status"] < 300):
            raise HttpError(f"{call} was answered with {response['status']}: {shorten(as_text(response['body']), 200)}")
        return response

    def _prepare(self, scope: Scope) -> HttpCall:
        url = self._url.fill(scope, lambda text: quote(text, safe=""))
        if {".", ".."} & set(urlsplit(url).path.split("/")):
            raise HttpError(f"The path of {shorten(url, 200)} has a . or .. in it, which would lead elsewhere.")
        printable = string.punctuation + " "
        headers = {name: quote(text.fill(scope), safe=printable).strip() for name, text in self._headers.items()}
        body = None
        if self._body is not None:
            body = _encoded(scope.value(self._body), self._body_format)
            headers.setdefault("content-type", _CONTENT_TYPES[self._body_format])
        return HttpCall(self._method, url, headers, self._secret_headers, body)


def _checked_url(url: str) -> TextTemplate:
    template = TextTemplate(url)
    origin = _ORIGIN.match(str(template.parts[0]))
    if origin is None or (len(template.parts) > 1 and not origin["closed"]):
        raise StepscopeError("The url must begin with http:// or https:// and a host. Values go after the host's /.")
    if "@" in origin[0]:
        raise StepscopeError("The url must not hold a password. Use secret_headers.")
    return template


def _encoded(value: Any, body_format: str) -> str:
    if body_format == "json":
        return json.dumps(as_json(value), ensure_ascii=False)
    if body_format == "text":
        return as_text(value)
    fields = as_json(value)
    if not isinstance(fields, dict):
        raise HttpError(f"The body of a form must be a dict, not a {type(value).__name__}.")
    lists = {key: item if isinstance(item, list) else [item] for key, item in fields.items()}
    return urlencode([(key, as_text(item)) for key, items in lists.items() for item in items])


def _secrets(call: HttpCall) -> dict[str, str]:
    names = [name for text in call.secret_headers.values() for name in string.Template(text).get_identifiers()]
    secrets = {name: secret(name) for name in names}
    for name, value in secrets.items():
        if not (value.isascii() and value.isprintable()):
            raise HttpError(f"The environment variable {name} holds characters that a header cannot carry.")
    return secrets


async def _perform(call: HttpCall, silence_seconds: float) -> dict[str, Any]:
    """The only use of the network. Redirects are not followed, as they would carry secrets to another host."""
    import httpx

    secrets = _secrets(call)
    headers = {"accept-encoding": "gzip, deflate"} | call.headers
    headers |= {name: string.Template(text).substitute(secrets) for name, text in call.secret_headers.items()}
    never_sent = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.LocalProtocolError
    request = None
    try:
        async with httpx.AsyncClient(timeout=silence_seconds) as client:
            request = client.build_request(call.method, call.url, headers=headers, content=call.body)
            async with contextlib.aclosing(await client.send(request, stream=True)) as received:
                response = await read_response(received, list(secrets))
    except UnreadableBody as error:
        raise NoReply(f"The response to {call}, with status {received.status_code}, {error}.") from None
    except Exception as error:
        # Whatever goes wrong once the request is on its way, the server may have acted on it.
        was_sent = request is not None and not isinstance(error, never_sent)
        error_class = NoReply if was_sent else HttpError
        raise error_class(f"{call} failed: {masked_message(str(error)) or type(error).__name__}") from None
    if _is_special(call, response):
        raise _SpecialStatus(call, response)
    return response


def _may_have_taken_effect(call: HttpCall, status: int) -> bool:
    """Whether a write that was not answered with success may have been done all the same.

    Servers answer a finished write with 301 or 302, and sit behind gateways that give up.
    """
    return call.is_write and not (400 <= status < 500 or status in _NOT_DONE)


def _is_special(call: HttpCall, response: dict[str, Any]) -> bool:
    status = response["status"]
    if 200 <= status < 300:
        return False
    has_more_to_say = "retry-after" in response["headers"] or isinstance(response["body"], bytes)
    return status < 400 or has_more_to_say or _may_have_taken_effect(call, status)


def _refusal(call: HttpCall, response: dict[str, Any]) -> HttpError:
    status = response["status"]
    headers = response["headers"]
    message = f"{call} was answered with {status}"
    if status < 400 and "location" in headers:
        message += f", a redirect to {shorten(masked(headers['location']), 500)}, which is not followed"
    seconds = seconds_to_wait(headers)
    if seconds:
        message += f" and asked to wait {seconds:g} s"
    if isinstance(response["body"], bytes):
        message += f": {len(response['body']):,} bytes that are not text"
    elif body := as_text(response["body"]):
        message += f": {shorten(masked(body), 200)}"
    error = NoReply(message) if _may_have_taken_effect(call, status) else HttpError(message)
    error.retry_after = seconds
    return error
