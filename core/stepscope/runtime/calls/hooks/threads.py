"""Carries a handler's CallScope into the threads that its code starts, which get no context variables from Python.

It also gives each of those threads, and each task, its Strand.
"""

import asyncio
import functools
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any

from stepscope.runtime.calls.caller import enclosing_call
from stepscope.runtime.calls.intercepted import running_call
from stepscope.runtime.calls.scope import active_scope
from stepscope.runtime.thread_hooks import Job, wrap_thread_jobs

_CARRIED: tuple[ContextVar[Any], ...] = (active_scope, enclosing_call, running_call)
"""Only our own, so that the user's variables behave as they do without Stepscope."""


def _with_scope(function: Job, starter: Hashable) -> Job:
    if (scope := active_scope.get()) is None:
        return function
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
    wrap_thread_jobs(_with_scope)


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
