"""Keeps the keys of a model call out of its record, wherever in the request they are."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, urlencode, urlsplit, urlunsplit

from stepscope.runtime.calls.apis.base import Json

NOT_STORED = "(not stored)"

_SHORTEST_KEY = 8
_PLAIN_QUERY = ("api-version", "alt", "beta")
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_SECRET_FIELD = re.compile(
    r"(authorization|authentication|auth_?config|headers|api_?key(_?string)?|access_?key(_?id)?|secret|password"
    r"|credentials|connection_?string|(authorization|auth|access|session|bearer|ad)_?token)$",
    re.IGNORECASE,
)
_USERS_FIELDS = ("messages", "input", "contents", "content", "variables", "properties", "$defs", "definitions")
"""The conversation and its schemas, in which a field named `password` is no key of the call."""


def is_secret_header(name: str) -> bool:
    return _SECRET_HEADER.search(name) is not None


def is_secret_field(name: str) -> bool:
    return _SECRET_FIELD.search(name) is not None


class Credentials:
    """The keys that one request holds. An error may quote them."""

    def __init__(self, headers: Iterable[tuple[str, str]] = ()) -> None:
        self._keys: set[str] = set()
        for name, value in headers:
            if is_secret_header(name):
                self._note(value)

    def _note(self, value: Json) -> None:
        if isinstance(value, dict):
            for each in value.values():
                self._note(each)
        elif isinstance(value, str):
            self._keys.update(word for word in value.split() if len(word) >= _SHORTEST_KEY)

    def url_without(self, url: str) -> str:
        try:
            parts = urlsplit(url)
        except ValueError:
            return url
        self._note(parts.password)
        query = parse_qsl(parts.query)
        self._note({name: value for name, value in query if name not in _PLAIN_QUERY})
        plain_query = urlencode([(name, value) for name, value in query if name in _PLAIN_QUERY])
        return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, plain_query, ""))

    def body_without(self, data: Json) -> Json:
        """A tool that the server calls, such as an MCP server, may have keys of its own."""
        if isinstance(data, list):
            return [self.body_without(each) for each in data]
        if isinstance(data, dict):
            return {name: self._field_without(name, value) for name, value in data.items()}
        return data

    def response_without(self, response: Json) -> Json:
        """The Responses API repeats the request's tools."""
        return response | {"tools": self.body_without(response["tools"])} if "tools" in response else response

    def _field_without(self, name: str, value: Json) -> Json:
        if name in _USERS_FIELDS or not value:
            return value
        if is_secret_field(name):
            self._note(value)
            return dict.fromkeys(value, NOT_STORED) if isinstance(value, dict) else NOT_STORED
        if name in ("url", "server_url") and isinstance(value, str):
            return self.url_without(value)
        return self.body_without(value)

    def text_without(self, text: str) -> str:
        for key in sorted(self._keys, key=len, reverse=True):
            text = text.replace(key, NOT_STORED).replace(quote(key, errors="replace"), NOT_STORED)
        return text
