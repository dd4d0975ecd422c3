"""Does an evaluation a slice of work at a time, so that a slow one holds nothing else up.

An evaluation is recursive, and goes through Python's own `sorted` and `==`, so it cannot be a generator. A thread holds
its stack instead. That thread runs only while the caller waits for it, so the two never touch anything at once.
"""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import TypeVar

from stepscope.values.budget import MAX_WORK, Budget

T = TypeVar("T")

SLICE_WORK = 25_000
"""A few milliseconds."""


class SliceEnded(BaseException):
    """Ends an evaluation early. It is no Exception, since the evaluator turns those into its own errors."""


class OneSlice(Budget):
    """A budget that raises SliceEnded after one slice."""

    def __init__(self) -> None:
        super().__init__()
        self.allowed_work = SLICE_WORK

    def ask_for_more(self) -> None:
        super().ask_for_more()
        raise SliceEnded


class _TakingTurns(Budget):
    """A budget that pauses its thread after each slice, until it is given the next turn."""

    def __init__(self) -> None:
        super().__init__()
        self.allowed_work = SLICE_WORK
        self.is_cancelled = False
        self.paused = threading.Semaphore(0)
        self.next_turn = threading.Semaphore(0)

    def ask_for_more(self) -> None:
        super().ask_for_more()
        if not self.is_cancelled:
            self.paused.release()
            self.next_turn.acquire()
        if self.is_cancelled:
            raise SliceEnded
        self.allowed_work = min(self.work + SLICE_WORK, MAX_WORK)


def in_slices(evaluate: Callable[[Budget], T]) -> Generator[None, None, T]:
    """Yields between the slices, and returns what `evaluate` does. Closing it cancels the evaluation."""
    budget = _TakingTurns()
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(evaluate(budget))
        except BaseException as error:
            outcome.set_exception(error)
        budget.paused.release()

    thread = threading.Thread(target=work, name="stepscope-expression", daemon=True)
    thread.start()
    try:
        budget.paused.acquire()
        while not outcome.done():
            yield None
            budget.next_turn.release()
            budget.paused.acquire()
    finally:
        budget.is_cancelled = True
        budget.next_turn.release()
    return outcome.result()
