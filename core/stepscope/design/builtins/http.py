"""The HTTP request. A value that is filled in stays a value: it can add no host, path, parameter or header."""

import json
import re
import string
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Never
from urllib.parse import quote, urlencode, urlsplit

from stepscope.design.builtins.basic import parsed
from stepscope.design.formulas import Scope, TextTemplate, as_json, as_text
from stepscope.errors import StepscopeError
from stepscope.graph.context import Context
from stepscope.graph.executors import Executor
from stepscope.graph.handlers import handler
from stepscope.values.display import shorten
from stepscope.values.secrets import secret, without_secrets

MAX_RESPONSE_BYTES = 10 * 2**20
SILENCE_SECONDS = 30

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_ORIGIN = re.compile(r"https?://[^/?#\s]+(?P<closed>[/?])?", re.IGNORECASE)
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}


class HttpError(StepscopeError):
    """The error for a request that could not be made, or was not answered with success."""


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

    def __str__(self) -> str:
        return f"{self.method} {shorten(self.url, 200)}"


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

    def hidden(text: str) -> str:
        return without_secrets(text, *secrets)

    headers = call.headers | {
        name: string.Template(text).substitute(secrets) for name, text in call.secret_headers.items()
    }
    never_sent = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.LocalProtocolError
    data = bytearray()
    try:
        async with (
            httpx.AsyncClient(timeout=silence_seconds) as client,
            client.stream(call.method, call.url, headers=headers, content=call.body) as response,
        ):
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES:
                    raise NoReply(f"The response to {call} is larger than {MAX_RESPONSE_BYTES // 2**20} MB.")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        was_sent = isinstance(error, httpx.HTTPError) and not isinstance(error, never_sent)
        error_class = NoReply if was_sent else HttpError
        raise error_class(f"{call} failed: {hidden(str(error)) or type(error).__name__}") from None
    received = {name: hidden(value) for name, value in response.headers.items() if name != "set-cookie"}
    text = hidden(data.decode(response.encoding or "utf-8", "replace"))
    return {"status": response.status_code, "headers": received, "body": _body(text, received.get("content-type", ""))}


def _body(text: str, content_type: str) -> Any:
    is_json = content_type.partition(";")[0].strip().lower().endswith("json")
    if not is_json:
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
