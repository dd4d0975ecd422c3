"""Begins a coroutine at once, and makes it a task only if it has to wait.

Most handlers never wait, and a task with its turns of the event loop costs more than the rest of their step.
Python 3.12 has eager tasks, but those still make a task each time. Here a coroutine borrows a task that has not
begun, which is its `current_task`, and keeps it if it suspends.
"""

import asyncio
import contextvars
import time
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

T = TypeVar("T")

_SLICE_SECONDS = 0.004


class _Carrier(Coroutine[Any, Any, Any]):
    """What a spare task runs: the rest of a coroutine, or nothing if it has none by the time that it begins."""

    def __init__(self) -> None:
        self.has_begun = False
        self._rest: Any = None
        self._awaited: Any = None

    def carry(self, rest: Coroutine[Any, Any, Any], awaited: Any, context: contextvars.Context) -> None:
        self._rest = rest
        self._awaited = awaited
        self._context = context
        self._mark_as_yielded(False)

    def _mark_as_yielded(self, is_yielded: bool) -> None:
        """A future sets this flag as it is yielded, and nobody else can await it until a task has cleared it."""
        if asyncio.isfuture(self._awaited):
            self._awaited._asyncio_future_blocking = is_yielded

    def _hand_over(self) -> Any:
        self._mark_as_yielded(True)
        awaited = self._awaited
        self._awaited = None
        return awaited

    def send(self, value: Any) -> Any:
        self.has_begun = True
        if self._rest is None:
            raise StopIteration
        return self._context.run(self._rest.send, value) if self._awaited is None else self._hand_over()

    def throw(self, error: Any, *_: Any) -> Any:
        """As a task does, it passes a cancellation on to what is awaited, if that still takes one."""
        self.has_begun = True
        if self._rest is None:
            raise error
        if asyncio.isfuture(self._awaited) and self._awaited.cancel(*error.args[:1]):
            return self._hand_over()
        self._awaited = None
        return self._context.run(self._rest.throw, error)

    def close(self) -> None:
        if self._rest is not None:
            self._rest.close()

    def __await__(self) -> Generator[Any, None, Any]:
        raise TypeError("Only its task drives a carrier.")

    def __getattr__(self, name: str) -> Any:
        """Debuggers and anyio look at the frame and the state of a task's coroutine."""
        return getattr(self._rest, name)


class Launcher:
    def __init__(self) -> None:
        self._spares: list[tuple[asyncio.Task[Any], _Carrier]] = []
        self._breath_due = 0.0

    def launch(self, coroutine: Coroutine[Any, Any, T]) -> "T | asyncio.Task[T]":
        """Its result, or the task that will have it. Either way it runs in a context of its own."""
        loop = asyncio.get_running_loop()
        spares = self._spares
        while spares and (spares[-1][1].has_begun or spares[-1][0].cancelling()):
            spares.pop()
        # Not create_task, as the loop's task factory may begin a task at once.
        task, carrier = spare = spares.pop() if spares else (asyncio.Task(carrier := _Carrier(), loop=loop), carrier)
        context = contextvars.copy_context()
        caller = asyncio.current_task(loop)
        assert caller is not None
        asyncio._leave_task(loop, caller)
        asyncio._enter_task(loop, task)
        try:
            awaited = context.run(coroutine.send, None)
        except StopIteration as end:
            spares.append(spare)
            result: T = end.value
            return result
        except asyncio.CancelledError:  # the coroutine's own, which must not pass for its caller's
            task.cancel()
            return task
        finally:
            asyncio._leave_task(loop, task)
            asyncio._enter_task(loop, caller)
        carrier.carry(coroutine, awaited, context)
        return task

    @property
    def needs_breath(self) -> bool:
        """Whether other tasks are due a turn, which steps that never wait would not give them."""
        return time.perf_counter() > self._breath_due

    def note_breath(self) -> None:
        self._breath_due = time.perf_counter() + _SLICE_SECONDS
