"""Tells a model call from other HTTP requests, and describes it for the journal."""

import json
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from stepscope.runtime.calls.apis.base import Json, field
from stepscope.runtime.calls.apis.over_http import HttpApi
from stepscope.runtime.calls.apis.registry import HTTP_APIS
from stepscope.runtime.calls.hooks.credentials import Credentials
from stepscope.runtime.calls.intercepted import CallDescription, Objection, RecordedResult, running_call
from stepscope.runtime.calls.scope import CallScope, current_scope
from stepscope.values.codec import Codec

_MODEL_PATH = re.compile("|".join(api.path_pattern for api in HTTP_APIS))
_UUID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}")
_ID_FIELDS = frozenset(("id", "call_id", "tool_call_id", "tool_use_id"))
_FIELDS_WITH_IDS = frozenset(("functionCall", "functionResponse", "function_call", "function_response"))
_LISTS_WITH_IDS = frozenset(("messages", "input", "contents", "content", "parts", "tool_calls"))


def scope_for(method: str, path: str) -> CallScope | None:
    """The scope that would record a request, if its path is that of a model call."""
    if method.upper() != "POST" or not _MODEL_PATH.search(path):
        return None
    outer = running_call.get()
    if outer is not None and any(outer.description.api == api.name for api in HTTP_APIS):
        return None  # one client sends through another
    return current_scope()


class ModelRequest:
    """The HTTP request of a model call, without its keys."""

    def __init__(self, api: HttpApi, url: str, headers: Iterable[tuple[str, str]], body: Json) -> None:
        self.api = api
        self.credentials = Credentials(headers)
        self.url = self.credentials.url_without(url)
        self.body = self.credentials.body_without(body)
        self.model = api.model_in(self.body, self.url) or "model"
        self.is_streamed = api.is_streamed(self.body, self.url)

    @classmethod
    def of(cls, url: str, headers: Iterable[tuple[str, str]], content: bytes | str) -> "ModelRequest | None":
        """None if it is no model call."""
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            return None
        path = urlsplit(url).path
        for api in HTTP_APIS:
            if isinstance(body, dict) and re.search(api.path_pattern, path) and api.is_call(body, path):
                return cls(api, url, headers, body)
        return None

    def description(self, codec: Codec) -> CallDescription:
        request = codec.encode(self.body, f"The request to {self.model}")
        identity = self.api.identity(_with_numbered_ids(request, {}), self.url)
        arguments = {"request": request, "url": self.url}
        return CallDescription("model", self.model, arguments, identity, self.api.name, object_to=self._objection_to)

    def _objection_to(self, recorded: RecordedResult) -> Objection | None:
        """The beginning of an answer only serves code that reads a stream."""
        return Objection() if field(recorded.details, "left_early") and not self.is_streamed else None


def _with_numbered_ids(data: Json, numbers: dict[str, int]) -> Json:
    """Frameworks make up a UUID for a message or a tool call that has no id, and another when they run again."""
    if not isinstance(data, dict):
        return data
    changed: dict[str, Json] = {}
    for name, value in data.items():
        if name in _ID_FIELDS and isinstance(value, str) and _UUID.search(value):
            changed[name] = numbers.setdefault(value, len(numbers))
        elif name in _LISTS_WITH_IDS and isinstance(value, list):
            changed[name] = [_with_numbered_ids(each, numbers) for each in value]
        elif name in _FIELDS_WITH_IDS:
            changed[name] = _with_numbered_ids(value, numbers)
    return data | changed if changed else data
