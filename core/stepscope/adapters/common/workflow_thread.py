"""A thread for code that must not run on the runner's event loop, and may hold objects that belong to one thread."""

import ast
import contextvars
import queue
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol, TypeVar

from stepscope.graph.source_imports import parsed
from stepscope.runtime.lines.tracing import trace_this_thread

T = TypeVar("T")
Job = Callable[[], None]


class JobRunner(Protocol):
    """A thread that runs jobs, one after another."""

    def call_soon(self, job: Job) -> None: ...


class WorkflowThread:
    """A JobRunner that ends when nothing refers to it.

    Under plain Python, a module is imported on the thread that then invokes its graph, so that it may keep, say, a
    sqlite3 connection. This thread does both. It is a daemon, since a graph may be held at the gate for good.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        threading.Thread(target=_serve, args=[self._jobs], name="workflow", daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def call_soon(self, job: Job) -> None:
        self._jobs.put(job)


def _serve(jobs: "queue.SimpleQueue[Job | None]") -> None:
    while (job := jobs.get()) is not None:
        job()
        del job  # it may refer to the thread's owner


def submit(thread: JobRunner, function: Callable[[], T], context: contextvars.Context | None = None) -> "Future[T]":
    """Call a function on the thread, in `context` or else in a copy of the caller's."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()
    within = contextvars.copy_context() if context is None else context

    def job() -> None:
        trace_this_thread()
        try:
            result.set_result(within.run(function))
        except BaseException as error:
            result.set_exception(error)

    thread.call_soon(job)
    return result


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module or ""]
    return []


def is_synchronous(files: Iterable[Path]) -> bool:
    """Whether the user's files need neither an event loop nor the main thread."""
    nodes = (node for file in files for node in ast.walk(parsed(file)))
    return not any(
        isinstance(node, ast.AsyncFunctionDef) or {"asyncio", "signal"} & set(_imported_by(node)) for node in nodes
    )
