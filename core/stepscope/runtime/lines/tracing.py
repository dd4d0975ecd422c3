"""Gives the frames of the user's code to one tracer, on whichever thread they run.

It takes over `sys.settrace`, so it belongs in a child process.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

from stepscope.graph.code_owners import is_users_file
from stepscope.runtime.lines.headroom import keep_headroom, restore_limit
from stepscope.runtime.notes import NoteCollector, current_collector
from stepscope.runtime.thread_hooks import Job, wrap_thread_jobs

TraceFunction = Callable[[FrameType, str, Any], Any]
Tracer = Callable[[FrameType], TraceFunction | None]
"""Is given each frame of the user's that begins or resumes. It gives the frame's trace function, or None."""

_tracer: Tracer | None = None
_starting_handler: ContextVar[NoteCollector | None] = ContextVar("starting_handler", default=None)


def running_handler() -> NoteCollector | None:
    """What stands for the handler call whose code runs here. None for other code, such as an edge's condition."""
    return current_collector.get() or _starting_handler.get()


def set_tracer(tracer: Tracer | None) -> None:
    """It takes effect on each thread with its next `trace_this_thread`."""
    global _tracer
    _tracer = tracer
    if tracer is not None:
        wrap_thread_jobs(_traced_job)
    else:
        restore_limit()


@contextlib.contextmanager
def tracing(tracer: Tracer) -> Iterator[None]:
    old = sys.gettrace()
    set_tracer(tracer)
    trace_this_thread()
    try:
        yield
    finally:
        set_tracer(None)
        sys.settrace(old)


def trace_this_thread() -> None:
    """Before the user's code runs on a thread that may be older than the tracer. Without one, it does nothing."""
    if _tracer is not None:
        sys.settrace(_on_call)


def trace_all_threads() -> set[int]:
    """Also those that are in the middle of a call. Returns the threads that Python 3.11 gives no way to reach."""
    if sys.version_info >= (3, 12):
        for_new_threads = threading.gettrace()
        threading.settrace_all_threads(_on_call)
        threading.settrace(for_new_threads)
        return set()
    import ctypes

    ctypes.pythonapi.Py_AddPendingCall(_call_for_main_thread(), None)
    return sys._current_frames().keys() - {threading.main_thread().ident, threading.get_ident()}


@cache
def _call_for_main_thread() -> Any:
    """It is kept, since Python calls it later."""
    import ctypes

    def call(argument: Any) -> int:
        trace_this_thread()
        return 0

    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(call)


def _on_call(frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
    tracer = _tracer
    if tracer is None:
        sys.settrace(None)
        return None
    if not is_users_file(frame.f_code.co_filename):
        return None
    keep_headroom(frame)
    return tracer(frame)


def trace_instructions(frame: FrameType, trace: TraceFunction) -> None:
    """Have a frame's trace function called at each instruction too."""
    if not frame.f_trace_opcodes:
        frame.f_trace = trace  # Python 3.13 heeds the flag only in a frame that is traced
        frame.f_trace_opcodes = True
        if sys.version_info[:2] == (3, 12):  # which heeds it only from the next `settrace` on
            sys.settrace(sys.gettrace())


def run_traced(function: Callable[[], None]) -> None:
    """From within a trace function, where Python traces nothing."""
    if sys.version_info >= (3, 12):
        sys.call_tracing(function, ())
    else:
        sys.call_tracing(_with_trace_set_again, (function,))


def _with_trace_set_again(function: Callable[[], None]) -> None:
    sys.settrace(sys.gettrace())
    function()


def _traced_job(job: Job, starter: Hashable) -> Job:
    if _tracer is None:
        return job
    handler = running_handler()

    def traced(*args: Any, **kwargs: Any) -> Any:
        token = _starting_handler.set(handler)
        trace_this_thread()
        try:
            return job(*args, **kwargs)
        finally:
            _starting_handler.reset(token)

    return traced
