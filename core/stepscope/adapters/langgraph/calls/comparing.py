"""Tells whether a tool sees the same data as in another run, where the same messages have other ids."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

from stepscope.runtime.calls.tool_code import is_simple
from stepscope.values.secrets import masked_reversibly
from stepscope.values.standard_types import form_of
from stepscope.values.tree import MAX_DEPTH

_COUNTDOWNS = ("remaining_steps", "is_last_step")
"""LangGraph counts these from where an invocation began."""


class Comparable:
    """A digest of some data, and the ids of its messages and their tool calls, which the digest leaves out."""

    def __init__(self, value: Any) -> None:
        self.ids: list[str | None] = []
        self._holders: list[int] = []
        text, _ = masked_reversibly(self._text(value))
        self.digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]

    def _text(self, value: Any) -> str:
        if is_simple(value):
            return repr(value)
        if id(value) in self._holders or len(self._holders) > MAX_DEPTH:
            return "..."
        self._holders.append(id(value))
        try:
            return self._text_of_parts(value)
        finally:
            self._holders.pop()

    def _text_of_parts(self, value: Any) -> str:
        if any(cls.__name__ == "BaseMessage" for cls in type(value).__mro__):
            return self._text(self._message(value))
        if isinstance(value, Mapping):
            keys = sorted((key for key in value if key not in _COUNTDOWNS), key=str)
            return "{" + ",".join(f"{key}:{self._text(value[key])}" for key in keys) + "}"
        if isinstance(value, (list, tuple)):
            return "[" + ",".join(map(self._text, value)) + "]"
        if isinstance(value, (set, frozenset)):
            return "{" + ",".join(sorted(map(self._text, value))) + "}"
        if (fields := fields_of(value)) is not None:
            return self._text(fields)
        return repr(value) if form_of(type(value)) else type(value).__name__

    def _message(self, message: Any) -> list[Any]:
        calls = getattr(message, "tool_calls", [])
        self.ids += [message.id, *(call.get("id") for call in calls)]
        content = message.content
        if isinstance(content, list):
            content = [block | {"id": None} if isinstance(block, dict) else block for block in content]
        return [message.type, message.name, content, [(call["name"], call["args"]) for call in calls]]


def fields_of(value: Any) -> dict[str, Any] | None:
    """Those of a dataclass or a pydantic model."""
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return vars(value) if hasattr(type(value), "model_fields") else None
