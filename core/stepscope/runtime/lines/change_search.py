"""Decides which objects to read again after a line, since reading all of them every time would be too slow."""

from collections.abc import Iterable

from stepscope.runtime.lines.mirror import ObjectMirror
from stepscope.runtime.lines.statements import Suspect

_FIRST_CREDIT = 120_000
_CREDIT_PER_LINE = 3
_NEARBY_OBJECTS = 40


class ChangeSearch:
    """The search for what each line changed.

    The objects that the line names are always read. All others are read as long as a credit lasts, which is for
    every line of a short step. Its second half is kept for lines that call a library, which may change anything.
    """

    def __init__(self, mirror: ObjectMirror) -> None:
        self._mirror = mirror
        self._credit = _FIRST_CREDIT
        self._cost = 0
        self._has_skipped = False

    def check_suspects(self, suspects: Iterable[Suspect]) -> bool:
        """Returns whether nothing else is likely to have changed."""
        is_certain = True
        for value, is_exact in suspects:
            is_certain &= is_exact
            if (watched := self._mirror.find(value)) is not None:
                self._mirror.check_within(watched, 1 if is_exact else _NEARBY_OBJECTS)
        return is_certain

    def may_check_all(self, *, is_certain: bool) -> bool:
        """Ask once for each line."""
        self._credit += _CREDIT_PER_LINE
        reserve = _FIRST_CREDIT // 2 if is_certain else 0
        may = self._credit - reserve >= max(self._cost, len(self._mirror))
        self._has_skipped |= not may
        return may

    def check_all(self) -> None:
        mirror = self._mirror
        mirror.is_late = self._has_skipped
        self._cost = mirror.check_all()
        mirror.is_late = False
        self._credit -= self._cost
        self._has_skipped = False
