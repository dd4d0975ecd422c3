"""What the stops of a live run share, at calls and at lines: a clock that leaves them out, and their cancellation."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future


class Stops:
    """The places at which one runner's code waits for a person.

    The code that waits may hold the runner's own event loop, so all but `begin` works from any thread.
    """

    def __init__(self, cancel_run: Callable[[], None], *, may_block_loop: bool) -> None:
        self.may_block_loop = may_block_loop
        """False if that loop is the window's."""
        self.is_cancelled = True
        """From a command that ends the step until the next `begin`. No code waits meanwhile."""
        self._cancel_run = cancel_run
        self._lock = threading.RLock()
        self._waiting: dict[str, Future[bool]] = {}
        self._is_stopped_in_editor = False
        self._seconds_stopped = 0.0
        self._stopped_at = 0.0

    def begin(self) -> None:
        """On the runner's event loop, before it runs the user's code."""
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self.is_cancelled = False

    @property
    def is_on_loop(self) -> bool:
        return threading.get_ident() == self._thread

    def call_soon(self, function: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function)

    def clock(self) -> float:
        """Seconds, which stand still while any code waits."""
        if not self._stopped_at:  # nothing has ever waited
            return time.perf_counter()
        with self._lock:
            return (self._stopped_at if self._is_stopped else time.perf_counter()) - self._seconds_stopped

    @property
    def _is_stopped(self) -> bool:
        return self._is_stopped_in_editor or bool(self._waiting)

    def note_editor_stop(self, is_stopped: bool) -> None:
        """An attached editor has stopped this process, or lets it go on. Only the clock takes note."""
        with self._lock:
            was_stopped = self._is_stopped
            self._is_stopped_in_editor = is_stopped
            self._update_clock(was_stopped)

    def _update_clock(self, was_stopped: bool) -> None:
        if self._is_stopped and not was_stopped:
            self._stopped_at = time.perf_counter()
        elif was_stopped and not self._is_stopped:
            self._seconds_stopped += time.perf_counter() - self._stopped_at

    def is_waiting(self, id: str) -> bool:
        return id in self._waiting

    def add(self, id: str) -> Future[bool]:
        """The result is True when the code may go on, and False if its run is cancelled."""
        may_go_on: Future[bool] = Future()
        with self._lock:
            if self.is_cancelled:
                may_go_on.set_result(False)
                return may_go_on
            was_stopped = self._is_stopped
            self._waiting[id] = may_go_on
            self._update_clock(was_stopped)
        may_go_on.add_done_callback(lambda _: self._remove(id))  # the user's code may cancel a call too
        return may_go_on

    def _remove(self, id: str) -> Future[bool] | None:
        with self._lock:
            was_stopped = self._is_stopped
            waiting = self._waiting.pop(id, None)
            self._update_clock(was_stopped)
        return waiting

    def end(self, id: str, *, may_go_on: bool) -> None:
        waiting = self._remove(id)
        if waiting is not None and waiting.set_running_or_notify_cancel():
            waiting.set_result(may_go_on)

    def cancel(self, *, always: bool = False) -> None:
        """If code waits, or `always`, cancel its run, and only then let it know. Use the event loop, if that turns."""
        with self._lock:
            self.is_cancelled = True
        if self._waiting or always:
            self._cancel_run()
            for id in self._waiting.copy():
                self.end(id, may_go_on=False)
