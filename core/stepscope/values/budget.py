"""The limits on the work and the memory of expressions.

Work is counted in units and not timed, so that an expression gives the same result on every computer and in every
replay. A unit is about what it takes to look at one item of a list. Sizes in bytes are estimates.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stepscope.errors import StepscopeError

MAX_WORK = 20_000_000
MAX_MEMORY = 256 * 2**20

CHARACTERS_COMPARED_PER_UNIT = 512


class ExpressionError(StepscopeError):
    """The error of an expression that is malformed, or has no value for the names that it was given."""


class OverLimit(ExpressionError):
    """The error of an expression that would cost more than a limit allows."""


class Budget:
    """The work done and the memory held by the expressions that are evaluated together, such as a template's."""

    def __init__(self) -> None:
        self.work = 0
        self.allowed_work = MAX_WORK
        self.memory = 0
        self.most_equal_hashes = 1
        """How many keys a lookup may have to compare, in the sets and dicts that were built so far."""

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > self.allowed_work:
            self.ask_for_more()

    def ask_for_more(self) -> None:
        """The work has gone beyond `allowed_work`. A subclass that allows it a little at a time can pause here."""
        if self.work > MAX_WORK:
            raise OverLimit(f"It takes more than the limit of {MAX_WORK:,} units of work.")

    def check_room(self, size: int) -> None:
        """Refuse a value of `size` bytes before it is built."""
        if self.memory + size > MAX_MEMORY:
            raise OverLimit(f"It needs more than the limit of {MAX_MEMORY // 2**20} MB of memory.")

    def hold(self, size: int) -> None:
        self.check_room(size)
        self.memory += size

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Charge all operations and views to this budget. The memory that they hold is given back at the end."""
        memory = self.memory
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self.memory = memory


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


def current_budget() -> Budget:
    """Views are read from inside Python's own `==`, `sorted` and `str`, so they cannot be handed the budget."""
    return _current.get() or Budget()


def spend(work: int) -> None:
    current_budget().spend(work)
