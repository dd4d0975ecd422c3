"""Puts an endpoint's response together as one message, in the form in which it is recorded."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from stepscope.agents.finish_reasons import is_complete, is_length
from stepscope.agents.reasoning import REASONING, THINKING_PARTS, joined_blocks
from stepscope.agents.replies import as_text


def error_text(error: Any) -> str:
    """The provider's own message, from any of the shapes that errors have; else the whole error."""
    if isinstance(error, list) and len(error) == 1:
        return error_text(error[0])
    if not isinstance(error, dict):
        return as_text(error)
    inner = error.get("error")
    if isinstance(inner, dict):
        return error_text(inner)
    message = as_text(error.get("message") or inner or error.get("detail") or error)
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # what OpenRouter was told by the model's provider
        return f"{message}: {as_text(metadata['raw'])}"
    return message


def is_error(document: Any) -> bool:
    if isinstance(document, list):
        return any(map(is_error, document))
    return isinstance(document, dict) and bool(document.get("error") or document.get("object") == "error")


class ResponseAccumulator:
    """The sum of the chunks of a stream. An answer that is not streamed is one chunk."""

    def __init__(self) -> None:
        self.has_begun = False
        self.finish_reason: str | None = None
        self.error = ""
        """What the provider said of an error within the answer."""
        self._text: list[str] = []
        self._thinking_parts: list[Any] = []
        self._is_refusal = False
        self._calls: list[dict[str, Any]] = []
        self._latest: dict[int | None, dict[str, Any]] = {}
        self._extras: dict[str, list[Any]] = {}
        self._usage: dict[str, int] = {}

    def add(self, chunk: dict[str, Any], field: str) -> str:
        """Returns the text that it adds."""
        if usage := chunk.get("usage"):
            self._usage = {name: usage.get(name) or 0 for name in ("prompt_tokens", "completion_tokens")}
        choice = next((each for each in chunk.get("choices") or () if not each.get("index")), None)
        if choice is None:
            return ""
        self._add_ending(choice)
        delta = choice.get(field)
        if delta is None:
            return ""
        self.has_begun = True
        for call in delta.get("tool_calls") or ():
            self._add_tool_call(call)
        for name in REASONING:
            if delta.get(name) is not None:
                self._extras.setdefault(name, []).append(delta[name])
        parts = delta.get("content") or []
        if not isinstance(parts, list):
            parts = [parts]
        if not parts and delta.get("refusal"):
            parts = [{"type": "refusal", "refusal": delta["refusal"]}]
        self._text.append("".join(map(self._add_part, parts)))
        return self._text[-1]

    def _add_ending(self, choice: dict[str, Any]) -> None:
        if choice.get("error"):
            self.error = error_text(choice["error"])
        reason = choice.get("finish_reason")
        if not reason or reason in ("null", "FINISH_REASON_UNSPECIFIED"):
            return
        # A gateway may report tool calls although the model behind it was cut off.
        if is_complete(reason) and is_length(choice.get("native_finish_reason")):
            reason = "length"
        # It may also close a stream with `stop` after the true reason.
        if self.finish_reason is None or is_complete(self.finish_reason):
            self.finish_reason = str(reason)
        if not is_complete(reason):  # a filter may leave no message at all
            self.has_begun = True

    def _add_part(self, part: Any) -> str:
        """Returns what this part of the content adds to the text."""
        if isinstance(part, str):
            return part
        kind = part.get("type", "text")
        if kind in ("text", "output_text"):
            return as_text(part.get("text") or "")
        if kind == "refusal":
            self._is_refusal = True
            return as_text(part.get("refusal") or "")
        if kind in ("thinking", "redacted_thinking"):
            self._thinking_parts.append(part)
        return ""

    def _add_tool_call(self, call: dict[str, Any]) -> None:
        """A whole message has no indexes, and some endpoints' streams have none, or give every call the same."""
        index = call.get("index")
        id = call.get("id")
        function = call.get("function") or {}
        name = function.get("name")
        tool_call = self._latest.get(index)
        if index is None:
            starts_a_call = id or name
        else:
            starts_a_call = name and id and tool_call is not None and tool_call["id"] not in ("", id)
        if tool_call is None or starts_a_call:
            tool_call = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            self._latest[index] = tool_call
            self._calls.append(tool_call)
        for key, value in call.items():
            if key not in ("index", "id", "type", "function") and value is not None:
                tool_call[key] = _merged(tool_call.get(key), value)
        tool_call["id"] = id or tool_call["id"]
        tool_call["function"]["name"] = name or tool_call["function"]["name"]
        tool_call["function"]["arguments"] += as_text(function.get("arguments") or "")

    def to_message(self, mask_key: Callable[[str], str]) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": mask_key("".join(self._text))}
        for call in self._calls:
            call["function"]["arguments"] = mask_key(call["function"]["arguments"])
        if self._calls:
            message["tool_calls"] = self._calls
        message |= {name: _joined(parts, mask_key) for name, parts in self._extras.items()}
        if self._thinking_parts:
            message[THINKING_PARTS] = joined_blocks(self._thinking_parts)
        if self.error:
            message["error"] = mask_key(self.error)
        finish_reason = self.finish_reason or "stop"
        if self._is_refusal and is_complete(finish_reason):
            finish_reason = "refusal"
        return message | {"finish_reason": finish_reason, "usage": self._usage}


def _joined(parts: list[Any], mask_key: Callable[[str], str]) -> Any:
    """The value that was streamed in these parts."""
    if all(isinstance(part, str) for part in parts):
        return mask_key("".join(parts))
    if all(isinstance(part, list) for part in parts):
        return [item for part in parts for item in part]
    return reduce(_merged, parts)


def _merged(old: Any, new: Any) -> Any:
    """A later chunk adds to a mapping at any depth, so that it drops no signature."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old if new is None else new
