"""A call, its result or a message in one line, for lists."""

from collections.abc import Iterable

from stepscope.debug.calls.view import CallView
from stepscope.history.effects import Attempt
from stepscope.runtime.calls.apis.base import PromptMessage, ToolRequest
from stepscope.values.display import preview, shorten


def request_text(request: ToolRequest, limit: int = 120) -> str:
    """As in: refund(id=1234)."""
    arguments = request.arguments
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"{request.name}({shorten(str(arguments or ''), limit)})"


def message_text(message: PromptMessage, limit: int) -> str:
    """In one line."""
    parts = (message.text[: limit * 2], *(request_text(each, limit) for each in message.tool_requests))
    return preview(" ".join(parts), limit, quote=False)


def call_text(attempt: Attempt, limit: int = 120) -> str:
    view = CallView(attempt)
    if view.kind == "model":
        last = "".join(preview(each.text, limit) for each in view.prompt.messages[-1:])
        return f"{view.name or 'model'}({last})"
    record = attempt.record
    parts: Iterable[str] = (
        *(preview(each, limit, terse=True) for each in (record.args or ())[:limit]),
        *(f"{name}={preview(each, limit, terse=True)}" for name, each in (record.kwargs or {}).items()),
    )
    return f"{record.name}({shorten(', '.join(parts), limit)})"


def result_text(attempt: Attempt, limit: int = 200) -> str:
    if attempt.outcome is None or attempt.outcome.is_interrupt:
        return ""
    view = CallView(attempt)
    if view.kind == "model" and view.answers:
        return message_text(view.answers[0], limit)
    if attempt.is_done:
        return preview(attempt.outcome.result, limit)
    return " ".join(attempt.outcome.error.split())[:limit]
