"""Holds a framework between its steps, whichever threads and event loops it runs on."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple


class _Waiter(NamedTuple):
    owner: object
    future: Future[None]
    record: Callable[[], None] | None


class StepGate:
    """The point at which a framework waits between its steps, so that the debugger can hold it there.

    While it is open, steps may begin and be recorded. It is opened for a number of steps, and shuts when that many have
    been recorded. A waiter's `record` is called under the lock: on the framework's thread if the gate is open, and
    otherwise on the thread that opens it.
    """

    def __init__(self, changed: Callable[[], None]) -> None:
        self.lock = threading.RLock()
        """Guards all that the hooks, on the framework's threads, share with the runner's event loop."""
        self._changed = changed
        self._steps: int | None = 0
        self._waiters: list[_Waiter] = []
        self._frozen: list[_Waiter] = []
        self._seconds_open = 0.0
        self._opened_at: float | None = None
        self.seconds: Callable[[], float] = time.perf_counter
        """What `clock` goes by. Replace it only while the gate is shut."""

    @property
    def is_open(self) -> bool:
        return self._steps != 0

    @property
    def is_holding(self) -> bool:
        """Whether it is shut, and a framework waits at it."""
        return not self.is_open and bool(self._waiters)

    def clock(self) -> int:
        """Microseconds, which stand still while the gate is shut."""
        opened_at = self._opened_at
        since_opened = 0 if opened_at is None else self.seconds() - opened_at
        return round(1e6 * (self._seconds_open + since_opened))

    def wait(self, owner: object, record: Callable[[], None] | None = None) -> Future[None]:
        """Done when the gate is open and `record`, if given, has been called."""
        future: Future[None] = Future()
        with self.lock:
            self._waiters.append(_Waiter(owner, future, record))
            self._release_waiters()
        return future

    def open(self, steps: int | None) -> None:
        """Let so many steps be recorded, or with None, any number."""
        with self.lock:
            self._steps = steps
            self._release_waiters()

    def shut_after_this_step(self) -> None:
        with self.lock:
            self._steps = 1 if self.is_open else 0

    def _release_waiters(self) -> None:
        """Steps that have ended are recorded before any other may begin."""
        while self.is_open and self._waiters:
            waiter = next((each for each in self._waiters if each.record), self._waiters[0])
            if waiter.record is not None:
                if self._steps is not None:
                    self._steps -= 1
                waiter.record()
            if waiter in self._waiters:  # recording may have dismissed its owner
                self._waiters.remove(waiter)
                if waiter.future.set_running_or_notify_cancel():
                    waiter.future.set_result(None)
        # The gate has just opened or shut, so start or stop the clock.
        if self.is_open == (self._opened_at is None):
            self._seconds_open = self.clock() / 1e6
            self._opened_at = self.seconds() if self.is_open else None
        if not self.is_open:
            self._changed()

    def remove_waiters(self, owner: object, *, freeze: bool) -> None:
        """Cancel the waits of `owner`, or with `freeze`, let them never end."""
        with self.lock:
            dismissed = [each for each in self._waiters if each.owner is owner]
            self._waiters = [each for each in self._waiters if each.owner is not owner]
            if freeze:
                self._frozen += dismissed
            else:
                for waiter in dismissed:
                    waiter.future.cancel()

    def wait_forever(self) -> Future[None]:
        """A wait that never ends.

        It is kept, since a task that waits on an unreferenced future is garbage-collected, which runs its clean-up.
        """
        waiter = _Waiter(None, Future(), None)
        self._frozen.append(waiter)
        return waiter.future
