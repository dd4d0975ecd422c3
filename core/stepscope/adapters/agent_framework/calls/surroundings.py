"""What the hooks have seen around a tool's call, which the framework does not hand to it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from stepscope.runtime.calls.scope import CallScope

if TYPE_CHECKING:
    from stepscope.adapters.agent_framework.calls.tool_changes import ToolChanges

T = TypeVar("T")

session: ContextVar[Any] = ContextVar("session", default=None)
"""Of the agent that calls the tool."""
skips_parsing: ContextVar[bool] = ContextVar("skips_parsing", default=False)
"""Whether the tool's caller wants its result as it is."""
handler_context: ContextVar[tuple[CallScope | None, Any]] = ContextVar("handler_context", default=(None, None))
"""The WorkflowContext that was made last, after the scope in which it was."""
tool_watcher: ContextVar["ToolChanges | None"] = ContextVar("tool_watcher", default=None)
"""Of the tool whose code runs in this context."""


@contextlib.contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
