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

    While it is open, steps may begin and be recorded. Recording one uses up one of those that it was opened for.
    """

    def __init__(self, changed: Callable[[], None]) -> None:
        self.lock = threading.RLock()
        """Guards all that the hooks, on the framework's threads, share with the runner's event loop."""
        self._changed = changed
        self._steps: int | None = 0
        self._waiters: list[_Waiter] = []
        self._frozen: list[_Waiter] = []
        self._spent = 0.0
        self._opened: float | None = None

    @property
    def is_open(self) -> bool:
        return self._steps != 0

    @property
    def is_holding(self) -> bool:
        """Whether it is shut, and a framework waits at it."""
        return not self.is_open and bool(self._waiters)

    def clock(self) -> int:
        """Microseconds, which stand still while the gate is shut."""
        opened = self._opened
        since_opened = 0 if opened is None else time.perf_counter() - opened
        return round(1e6 * (self._spent + since_opened))

    def wait(self, owner: object, record: Callable[[], None] | None = None) -> Future[None]:
        """Done when the gate is open and `record`, if given, has been called."""
        future: Future[None] = Future()
        with self.lock:
            self._waiters.append(_Waiter(owner, future, record))
            self._serve()
        return future

    def open(self, steps: int | None) -> None:
        with self.lock:
            self._steps = steps
            self._serve()

    def shut_after_this_step(self) -> None:
        with self.lock:
            self._steps = 1 if self.is_open else 0

    def _serve(self) -> None:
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
        if self.is_open == (self._opened is None):
            self._spent = self.clock() / 1e6
            self._opened = time.perf_counter() if self.is_open else None
        if not self.is_open:
            self._changed()

    def dismiss(self, owner: object, *, freeze: bool) -> None:
        """Cancel the waits of `owner`, or with `freeze`, let them last for good."""
        with self.lock:
            dismissed = [each for each in self._waiters if each.owner is owner]
            self._waiters = [each for each in self._waiters if each.owner is not owner]
            if freeze:
                self._frozen += dismissed
            else:
                for waiter in dismissed:
                    waiter.future.cancel()

    def never(self) -> Future[None]:
        """It is kept, since a task that waits on what nobody holds is collected, which runs its clean-up."""
        waiter = _Waiter(None, Future(), None)
        self._frozen.append(waiter)
        return waiter.future
