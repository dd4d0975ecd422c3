"""What the hooks have seen around a tool's call, which the framework does not hand to it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from stepscope.runtime.calls.scope import CallScope

T = TypeVar("T")


class ToolWatcher(Protocol):
    """The receiver of what a tool does with a workflow's state and context."""

    def note_read(self, holder: Any, key: str, value: Any) -> None: ...

    def note_write(self, holder: Any, key: str) -> None: ...

    def note_action(self, context: Any, method: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> None: ...


session: ContextVar[Any] = ContextVar("session", default=None)
"""Of the agent that calls the tool."""
skips_parsing: ContextVar[bool] = ContextVar("skips_parsing", default=False)
"""Whether the tool's caller wants its result as it is."""
handler_context: ContextVar[tuple[CallScope | None, Any]] = ContextVar("handler_context", default=(None, None))
"""The WorkflowContext that was made last, after the scope in which it was."""
tool_watchers: ContextVar[tuple[ToolWatcher, ...]] = ContextVar("tool_watchers", default=())
"""Of the tool whose code runs in this context, and of those that have called it."""


@contextlib.contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextlib.contextmanager
def unwatched() -> Iterator[tuple[ToolWatcher, ...]]:
    """Around code that is not the tool's own. It is given the watchers, which hear nothing of it."""
    watchers = tool_watchers.get()
    with holding(tool_watchers, ()):
        yield watchers
