"""Runs plain `def` handlers in threads, which cannot be stopped but never keep the process alive."""

import asyncio
import contextlib
import contextvars
import sys
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any


class HandlerThreads:
    """The threads that run plain `def` functions: a new daemon thread for each call."""

    def __init__(self) -> None:
        self._running: dict[object, str] = {}

    def busy(self) -> list[str]:
        """The executors whose threads are still running."""
        # A copy, since the threads remove their own entries.
        return sorted(set(self._running.copy().values()))

    async def call(self, path: str, function: Callable[..., Any], *args: Any) -> Any:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()
        context = contextvars.copy_context()
        token = object()

        def finish(outcome: tuple[Any, BaseException | None]) -> None:
            if not done.done():
                done.set_result(outcome)

        def run() -> None:
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = context.run(function, *args), None
            except BaseException as error:
                outcome = None, error
            # Before the caller is woken, so that it never finds this thread still busy.
            del self._running[token]
            if not done.done():
                with contextlib.suppress(RuntimeError):  # the loop has closed, and nobody waits
                    loop.call_soon_threadsafe(finish, outcome)

        self._running[token] = path
        thread = threading.Thread(target=run, name=f"stepscope {path}", daemon=True)
        thread.start()
        try:
            result, error = await done
        except asyncio.CancelledError as cancelled:
            raise cancelled.with_traceback(_place_of(thread)) from None
        if error is not None:
            raise error
        return result


def _place_of(thread: threading.Thread) -> TracebackType | None:
    """Its stack as a traceback, so that a time-out shows where the function was."""
    place = None
    frame = sys._current_frames().get(thread.ident or 0)
    while frame is not None and frame.f_code.co_filename != __file__:
        place = TracebackType(place, frame, frame.f_lasti, frame.f_lineno or 0)
        frame = frame.f_back
    return place
