"""A thread that waits before a line, and meanwhile does what a person asks of its frames."""

import asyncio
import contextlib
import queue
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from stepscope.errors import StepscopeError
from stepscope.runtime.lines.live.evaluation import Interrupted
from stepscope.runtime.stops import Stops

T = TypeVar("T")

NOT_STOPPED = "The run is no longer stopped at that line."

_LOOP_SECONDS = 0.5
"""How long the runner's event loop has to cancel the run. After that, it is taken to wait for this thread."""

_cancelled_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class StoppedThread:
    """One stop of the thread that makes it. All but `wait` is for other threads."""

    def __init__(self, stops: Stops) -> None:
        self.id = uuid.uuid4().hex
        self.blocks_loop = asyncio._get_running_loop() is not None
        self._stops = stops
        self._thread = threading.get_ident()
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_working = False
        self._unanswered: list[Future[Any]] = []
        self._has_ended = False
        self._may_go_on = stops.add(self.id)
        self._may_go_on.add_done_callback(lambda _: self._jobs.put(None))

    def wait(self) -> bool:
        """True when the code may go on, and False if its run is cancelled."""
        with _loop_clock_stopped(), contextlib.suppress(Interrupted):
            while not self._may_go_on.done() and (job := self._jobs.get()) is not None:
                self._do(*job)
        with self._lock:
            self._has_ended = True
        for result in self._unanswered:
            if not result.done():
                result.set_exception(StepscopeError(NOT_STOPPED))
        if not self._stops.is_on_loop:
            wait([self._may_go_on], _LOOP_SECONDS)
        if not self._may_go_on.done():
            self._stops.cancel()
        return self._may_go_on.result()

    def _do(self, function: Callable[[], Any], result: Future[Any]) -> None:
        self._is_working = True
        try:
            if not self._stops.is_cancelled:
                result.set_result(function())
        except Exception as error:
            result.set_exception(error)
        finally:
            with self._lock:
                self._is_working = False

    def submit(self, function: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()
        with self._lock:
            if self._has_ended:
                raise StepscopeError(NOT_STOPPED)
            self._unanswered = [*(each for each in self._unanswered if not each.done()), result]
            self._jobs.put((function, result))
        return result

    def interrupt(self) -> None:
        """End the stop, and any evaluation, because the run is about to be cancelled."""
        self._jobs.put(None)
        with self._lock:
            if self._is_working:
                import ctypes

                self._is_working = False
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted))


def let_thread_end_quietly() -> None:
    """A thread that the user's code started would print the cancellation of its stop as a traceback."""
    _cancelled_threads.add(threading.current_thread())
    if not isinstance(threading.excepthook, _QuietExceptHook):
        threading.excepthook = _QuietExceptHook(threading.excepthook)


class _QuietExceptHook:
    """A `threading.excepthook` that passes on all but the cancellation of a stop."""

    def __init__(self, other: Callable[[threading.ExceptHookArgs], object]) -> None:
        self._other = other

    def __call__(self, ended: threading.ExceptHookArgs) -> None:
        if not (ended.exc_type is asyncio.CancelledError and ended.thread in _cancelled_threads):
            self._other(ended)


@contextlib.contextmanager
def _loop_clock_stopped() -> Iterator[None]:
    """A stop holds its thread's event loop. Its timers, such as an open request's time-out, must not run meanwhile."""
    loop = asyncio._get_running_loop()
    began = time.monotonic()
    try:
        yield
    finally:
        if isinstance(loop, asyncio.BaseEventLoop):
            clock = loop.time if isinstance(loop.time, _LateClock) else _LateClock(loop.time)
            clock.seconds += time.monotonic() - began
            vars(loop)["time"] = clock


class _LateClock:
    """A clock that is some seconds behind another."""

    def __init__(self, other: Callable[[], float]) -> None:
        self.seconds = 0.0
        self._other = other

    def __call__(self) -> float:
        return self._other() - self.seconds
