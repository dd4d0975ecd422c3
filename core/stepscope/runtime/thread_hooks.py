"""Lets the debugger follow a handler's work into the threads that it starts, which get no context from Python."""

import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

Job = Callable[..., Any]
JobWrapper = Callable[[Job, Hashable], Job]
"""Is called where a job is handed over, with what runs it: its pool, or "thread". It gives the job to run instead."""

_wrappers: list[JobWrapper] = []
_is_submitting: ContextVar[bool] = ContextVar("is_submitting", default=False)


def wrap_thread_jobs(wrapper: JobWrapper) -> None:
    """From now on, pass it every job of a new thread or of a thread pool."""
    if not _wrappers:
        _patch_threads()
    if wrapper not in _wrappers:
        _wrappers.append(wrapper)


def _wrapped(job: Job, starter: Hashable) -> Job:
    for wrapper in _wrappers:
        job = wrapper(job, starter)
    return job


def _patch_threads() -> None:
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submit_wrapped(pool: ThreadPoolExecutor, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        job = _wrapped(fn, weakref.ref(pool))
        token = _is_submitting.set(True)  # a worker that is started now serves other handlers too
        try:
            return submit(pool, job, *args, **kwargs)
        finally:
            _is_submitting.reset(token)

    @functools.wraps(start)
    def start_wrapped(thread: threading.Thread) -> None:
        own = thread.run
        run = own if _is_submitting.get() else _wrapped(own, "thread")
        if run is not own:

            def run_once() -> None:
                del vars(thread)["run"]  # it refers to its thread
                run()

            vars(thread)["run"] = run_once
        start(thread)

    ThreadPoolExecutor.submit = submit_wrapped  # type: ignore[method-assign, assignment]
    threading.Thread.start = start_wrapped  # type: ignore[method-assign, assignment]
