"""Holds a live run's model and tool calls at their breakpoints, until a person lets them go on."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Literal

import msgspec
from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.history.call_records import AttemptRecord
from stepscope.history.records import Note
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.live_output import CALL_RELEASED, CALL_STOPPED, Listener, OutputChunk
from stepscope.runtime.stops import Stops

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


class CallStops:
    """The call breakpoints of one runner, and the calls that wait at them.

    A blocking call may hold the runner's own event loop, so `breakpoints`, `release` and `unblock_loop` work from any
    thread.
    """

    def __init__(self, stops: Stops, listener: Listener) -> None:
        self.breakpoints: list[CallBreakpoint] = []
        self.clock = stops.clock
        self._stops = stops
        self._listener = listener
        self._waiting: dict[str, StoppedCall] = {}
        self._reported: dict[str, StoppedCall] = {}

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Around the steps of a run."""
        token = active_stops.set(self)
        try:
            yield
        finally:
            active_stops.reset(token)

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
        if not (is_blocking and self._stops.is_on_loop):
            return self._add(stopped)
        stopped = replace(stopped, blocks_loop=True, could_not_wait=not self._stops.may_block_loop)
        may_go_on = self._add(stopped)
        if stopped.could_not_wait or not may_go_on.result():
            self._stops.cancel(always=True)
        self._report()
        return may_go_on

    def _add(self, stopped: StoppedCall) -> Future[bool]:
        may_go_on = self._stops.add(stopped.id)
        self._waiting[stopped.id] = stopped
        may_go_on.add_done_callback(lambda _: self._remove(stopped.id))
        self._report_soon()
        return may_go_on

    def _remove(self, id: str) -> None:
        del self._waiting[id]
        self._report_soon()

    def _end(self, chosen: Callable[[StoppedCall], bool], *, may_go_on: bool) -> None:
        for each in filter(chosen, self._waiting.copy().values()):
            self._stops.end(each.id, may_go_on=may_go_on)

    def release(self, ids: list[str]) -> None:
        """Let these calls go on, and those whose breakpoint has been removed."""
        self._end(lambda each: each.id in ids or each.breakpoint not in self.breakpoints, may_go_on=True)

    def unblock_loop(self) -> None:
        """Have a call that holds the event loop cancel its run."""
        self._end(lambda each: each.blocks_loop, may_go_on=False)

    def _report_soon(self) -> None:
        if self._stops.is_on_loop:
            self._report()
        else:
            self._stops.call_soon(self._report)

    def _report(self) -> None:
        """Tell the listener what has changed since it was last told."""
        before = self._reported
        now = {id: each for id, each in self._waiting.copy().items() if self._stops.is_waiting(id)}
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


def running_nanoseconds() -> int:
    """A clock for durations within a step, which stands still while code waits at a breakpoint."""
    stops = active_stops.get()
    return time.perf_counter_ns() if stops is None else int(stops.clock() * 1e9)


@contextlib.contextmanager
def expiring_after(seconds: float, deadline: asyncio.Timeout) -> Iterator[None]:
    """Make a time-out expire after so many seconds, not counting those in which code waits at a breakpoint."""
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
