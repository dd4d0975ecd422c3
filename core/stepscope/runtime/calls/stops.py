"""Holds a live run's model and tool calls at their breakpoints, until a person lets them go on."""

import asyncio
import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.history.call_records import AttemptRecord
from stepscope.history.records import Note
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.live_output import CALL_RELEASED, CALL_STOPPED, Listener, OutputChunk

Reuse = Literal["no", "yes", "perhaps"]

_SHORTEST_TIMER_SECONDS = 0.005


class StoppedCall(msgspec.Struct, frozen=True):
    """A call that waits at a breakpoint. Nothing of it is stored yet, and its secrets are masked."""

    id: str
    call: AttemptRecord
    breakpoint: CallBreakpoint
    reuse: Reuse = "no"
    problem: str = ""
    """Why the breakpoint's condition has no value."""
    within: str = ""
    """The effect or tool whose code makes the call."""
    blocks_loop: bool = False
    """Whether it is a blocking call on the runner's event loop."""
    could_not_wait: bool = False
    """That loop is the window's, so the run was cancelled instead."""


class _Waiting(NamedTuple):
    stopped: StoppedCall
    may_go_on: Future[bool]


class CallStops:
    """The call breakpoints of one runner, and the calls that wait at them.

    A blocking call may hold the runner's own event loop, so `breakpoints`, `release` and `unblock_loop` work from any
    thread.
    """

    def __init__(self, listener: Listener, cancel_run: Callable[[], None], *, may_block_loop: bool) -> None:
        self.breakpoints: list[CallBreakpoint] = []
        self._listener = listener
        self._cancel_run = cancel_run
        self._may_block_loop = may_block_loop
        self._lock = threading.RLock()
        self._waiting: dict[str, _Waiting] = {}
        self._reported: dict[str, StoppedCall] = {}
        self._is_cancelled = False
        self._seconds_stopped = 0.0
        self._stopped_at = 0.0

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Around the steps of a run, on the runner's event loop."""
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._is_cancelled = False
        token = active_stops.set(self)
        try:
            yield
        finally:
            active_stops.reset(token)

    def clock(self) -> float:
        """Seconds, which stand still while any call waits."""
        with self._lock:
            return (self._stopped_at if self._waiting else time.monotonic()) - self._seconds_stopped

    def match(self, call: AttemptRecord) -> StoppedCall | None:
        """A condition that has no value stops the call, since a mistake in it must not let a payment through."""
        for breakpoint in self.breakpoints:
            try:
                if breakpoint.holds(call):
                    return StoppedCall(uuid.uuid4().hex, call, breakpoint)
            except StepscopeError as error:
                return StoppedCall(uuid.uuid4().hex, call, breakpoint, problem=str(error))
        return None

    def stop(self, stopped: StoppedCall, *, is_blocking: bool) -> Future[bool]:
        """The result is True when the call may go on, and False if its run is cancelled."""
        if not (is_blocking and threading.get_ident() == self._thread):
            return self._add(stopped)
        stopped = replace(stopped, blocks_loop=True, could_not_wait=not self._may_block_loop)
        may_go_on = self._add(stopped)
        if stopped.could_not_wait or not may_go_on.result():
            self._cancel_run()
            self.cancel()
        self._report()
        return may_go_on

    def _add(self, stopped: StoppedCall) -> Future[bool]:
        may_go_on: Future[bool] = Future()
        with self._lock:
            if self._is_cancelled:
                may_go_on.set_result(False)
                return may_go_on
            if not self._waiting:
                self._stopped_at = time.monotonic()
            self._waiting[stopped.id] = _Waiting(stopped, may_go_on)
        may_go_on.add_done_callback(lambda _: self._remove(stopped.id))  # the user's code may cancel the call too
        self._report_soon()
        return may_go_on

    def _remove(self, id: str) -> _Waiting | None:
        with self._lock:
            waiting = self._waiting.pop(id, None)
            if waiting is not None and not self._waiting:
                self._seconds_stopped += time.monotonic() - self._stopped_at
        self._report_soon()
        return waiting

    def _end(self, chosen: Callable[[StoppedCall], bool], *, may_go_on: bool) -> None:
        for id in [id for id, each in self._waiting.copy().items() if chosen(each.stopped)]:
            waiting = self._remove(id)
            if waiting is not None and waiting.may_go_on.set_running_or_notify_cancel():
                waiting.may_go_on.set_result(may_go_on)

    def release(self, ids: list[str]) -> None:
        """Let these calls go on, and those whose breakpoint has been removed."""
        self._end(lambda each: each.id in ids or each.breakpoint not in self.breakpoints, may_go_on=True)

    def unblock_loop(self) -> None:
        """Cancel the run if a call holds the event loop, so that a command to cancel or close it can get through."""
        with self._lock:
            self._is_cancelled = True
        self._end(lambda each: each.blocks_loop, may_go_on=False)

    def cancel(self) -> None:
        """On the event loop. If calls wait, cancel their run, and only then let them know."""
        with self._lock:
            self._is_cancelled = True
        if self._waiting:
            self._cancel_run()
            self._end(lambda _: True, may_go_on=False)

    def _report_soon(self) -> None:
        if threading.get_ident() == self._thread:
            self._report()
        else:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._report)

    def _report(self) -> None:
        """Tell the listener what has changed since it was last told."""
        before = self._reported
        now = {id: each.stopped for id, each in self._waiting.copy().items()}
        self._reported = now
        for id in before.keys() - now.keys():
            self._listener(OutputChunk(0, "", Note(CALL_RELEASED, id)))
        for id, stopped in now.items():
            if id not in before:
                self._listener(OutputChunk(0, "", Note(CALL_STOPPED, id, msgspec.to_builtins(stopped))))


active_stops: ContextVar[CallStops | None] = ContextVar("active_stops", default=None)
"""Those of the runner that takes the step in progress."""
timeout_clock: ContextVar[Callable[[], float] | None] = ContextVar("timeout_clock", default=None)
"""Takes the place of the stops' clock, in a replay whose lines are recorded."""


@contextlib.contextmanager
def expiring_after(seconds: float, deadline: asyncio.Timeout) -> Iterator[None]:
    """Make a time-out expire after so many seconds, not counting those in which a call waits at a breakpoint."""
    loop = asyncio.get_running_loop()
    stops = active_stops.get()
    clock = timeout_clock.get() or (stops.clock if stops else None)
    if clock is None:
        deadline.reschedule(loop.time() + seconds)
        yield
        return
    end = clock() + seconds
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        left = end - clock()
        if left > 0:
            timer = loop.call_later(max(left, _SHORTEST_TIMER_SECONDS), check)
        else:
            deadline.reschedule(loop.time())

    timer = loop.call_later(seconds, check)
    try:
        yield
    finally:
        timer.cancel()
