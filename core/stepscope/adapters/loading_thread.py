"""Chooses the thread on which another framework's workflow is imported and built."""

import ast
import asyncio
import contextvars
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from stepscope.adapters.common.workflow_thread import WorkflowThread, is_synchronous, submit
from stepscope.adapters.detection import is_main_guard
from stepscope.graph.source_imports import parsed

T = TypeVar("T")


class LoadingThread:
    """The thread for the synchronous parts of loading a workflow.

    It is the event loop's own, so that async nodes can use what their module made. It is another for code that has
    nothing async, which is then also run there, and for code that starts an event loop of its own.
    """

    def __init__(self, files: list[Path], *, is_served: bool) -> None:
        """A framework's server runs every workflow on its event loop."""
        can_run_there = bool(files) and not is_served and is_synchronous(files)
        self._thread = WorkflowThread() if can_run_there or _starts_an_event_loop(files) else None
        self.for_running = self._thread if can_run_there else None
        self._context = contextvars.copy_context()

    def call(self, function: Callable[[], T]) -> T:
        """The context variables that it sets are set for the caller too."""
        if self._thread is None:
            return function()
        outcome = submit(self._thread, function, self._context)
        if error := outcome.exception():
            raise error  # `result` would add its own frames to the traceback
        for variable, value in self._context.items():
            variable.set(value)
        return outcome.result()

    async def call_later(self, function: Callable[[], T]) -> T:
        """For after loading, when the thread may be busy with a run."""
        assert self._thread is not None
        return await asyncio.wrap_future(submit(self._thread, function, self._context))


def _starts_an_event_loop(files: Iterable[Path]) -> bool:
    """Leaves out what a file does only as a script."""
    statements = (each for file in files for each in parsed(file).body)
    imported = (each for each in statements if not is_main_guard(each) and getattr(each, "name", "") != "main")
    calls = (node.func for each in imported for node in ast.walk(each) if isinstance(node, ast.Call))
    return any(
        each.attr == "run_until_complete" or (each.attr == "run" and ast.unparse(each.value) in ("asyncio", "anyio"))
        for each in calls
        if isinstance(each, ast.Attribute)
    )
