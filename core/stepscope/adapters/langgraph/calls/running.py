"""Finds the LangChain tools whose code is running, for the hooks that are reached from within one."""

from collections.abc import Iterator
from typing import Any

from stepscope.runtime.calls.intercepted import InterceptedCall, running_call
from stepscope.runtime.calls.scope import active_scope

tool_runs: dict[InterceptedCall, Any] = {}
"""The ToolRun of each call in progress."""


def running_tools() -> Iterator[Any]:
    """The innermost first. A tool that runs a graph does not count within that graph's nodes."""
    innermost = running_call.get()
    for call in innermost.with_outer_calls() if innermost else ():
        run = tool_runs.get(call)
        if run is not None and run.scope is active_scope.get():
            yield run
