"""Carries a handler's CallScope into the threads that its code starts, which get no context variables from Python.

It also gives each of those threads, and each task, its Strand.
"""

import asyncio
import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from stepscope.runtime.calls.caller import enclosing_call
from stepscope.runtime.calls.intercepted import running_call
from stepscope.runtime.calls.scope import CallScope, active_scope

_CARRIED: tuple[ContextVar[Any], ...] = (active_scope, enclosing_call, running_call)
"""Only our own, so that the user's variables behave as they do without Stepscope."""


def _with_scope(function: Callable[..., Any], scope: CallScope, starter: Hashable) -> Callable[..., Any]:
    values = [variable.get() for variable in _CARRIED]
    strand = scope.strand.current().child(starter)

    def call(*args: Any, **kwargs: Any) -> Any:
        tokens = [variable.set(value) for variable, value in zip(_CARRIED, values, strict=True)]
        try:
            with strand.running_in_thread():
                return function(*args, **kwargs)
        finally:
            for variable, token in zip(_CARRIED, tokens, strict=True):
                variable.reset(token)

    return call


def follow_threads() -> None:
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submit_in_scope(pool: ThreadPoolExecutor, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        if (scope := active_scope.get()) is None:
            return submit(pool, fn, *args, **kwargs)
        job = _with_scope(fn, scope, weakref.ref(pool))
        token = active_scope.set(None)  # a worker that is started now serves other handlers too
        try:
            return submit(pool, job, *args, **kwargs)
        finally:
            active_scope.reset(token)

    @functools.wraps(start)
    def start_in_scope(thread: threading.Thread) -> None:
        if (scope := active_scope.get()) is not None:
            run = _with_scope(thread.run, scope, "thread")

            def run_once() -> None:
                del vars(thread)["run"]  # it refers to its thread
                run()

            vars(thread)["run"] = run_once
        start(thread)

    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign, assignment]
    threading.Thread.start = start_in_scope  # type: ignore[method-assign, assignment]


def follow_tasks() -> None:
    create: Callable[..., asyncio.Task[Any]] = asyncio.BaseEventLoop.create_task

    @functools.wraps(create)
    def create_in_strand(loop: asyncio.BaseEventLoop, *args: Any, **kwargs: Any) -> asyncio.Task[Any]:
        task = create(loop, *args, **kwargs)
        scope = active_scope.get()
        # The loop's own callbacks start tasks at any time, for instance to close a generator.
        if scope is not None and (asyncio.current_task(loop) or not loop.is_running()):
            scope.strand.current().child("task").run_in_task(task)
        return task

    asyncio.BaseEventLoop.create_task = create_in_strand  # type: ignore[method-assign, assignment]
