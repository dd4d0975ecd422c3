"""Gives each call of a live run its id, and each effect its turn."""

import itertools
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from stepscope.history.effects import call_of, series_of
from stepscope.history.records import CallUse
from stepscope.runtime.calls.request import CallCounts, CallRequest, EarlierCalls


class NumberedCall(NamedTuple):
    """A call's id, and how many effects of its series came before it."""

    id: str
    turn: int


class CallNumbering:
    """The numbers of the calls that come after those in some counts. Any thread may use it.

    Our own engine has one for each attempt of a handler. Another framework runs one node several times at once, so a
    whole execution shares one.
    """

    def __init__(self, before: CallCounts, earlier: EarlierCalls) -> None:
        self._counts = (before, earlier)
        self._lock = threading.Lock()
        self._reserved: dict[str, set[str]] = {}
        """By stem: the calls that returned or are in progress. One that raised frees its ordinal."""
        self._turns: dict[str, int] = {}
        self.tried: ChainMap[str, Any] = ChainMap({}, earlier.uses)
        """All calls that were begun."""
        self.made_attempts: set[str] = set()
        """Those of intercepted tools. If the user's code repeats one that was cut off, nobody is asked."""

    def take(self, request: CallRequest, is_own: Callable[[str], bool | None] | None = None) -> NumberedCall:
        """`is_own` tells whether a call was recorded for the strand that asks, or None if it was not recorded."""
        with self._lock:
            turn = sum(counts.turns[request.series] for counts in self._counts)
            turn += self._turns.get(request.series, 0)
            reserved = self._reserved.get(request.stem, set())
            first = max(counts.equal.get(request.stem, 0) for counts in self._counts)
            ordinal = first + len(reserved)
            if f"{request.stem}-{ordinal}" in reserved:
                ordinal = next(n for n in range(first, ordinal) if f"{request.stem}-{n}" not in reserved)
            call = f"{request.stem}-{ordinal}"
            if is_own is not None and is_own(call) is False:
                call = _own_call(request.stem, first, reserved, is_own) or call
            self._reserve(call, request.kind == "effect")
        return NumberedCall(call, turn)

    def _reserve(self, call: str, is_effect: bool) -> None:
        self._reserved.setdefault(call.partition("-")[0], set()).add(call)
        self._turns[series_of(call)] = self._turns.get(series_of(call), 0) + is_effect
        self.tried[call] = None

    def give_back(self, request: CallRequest, call: str) -> None:
        """For a call that did not return."""
        with self._lock:
            self._reserved[request.stem].discard(call)
            if request.kind == "effect":
                self._turns[request.series] -= 1

    def give_back_all(self, uses: Iterable[CallUse]) -> None:
        """For the calls of a node that has failed, so that its retry makes the same ones."""
        with self._lock:
            for use in uses:
                if use.returned:
                    call = call_of(use.attempt)
                    self._reserved[call.partition("-")[0]].discard(call)
                    self._turns[series_of(call)] -= use.kind == "effect"
                    self.made_attempts.discard(use.attempt)

    def include(self, uses: Iterable[CallUse]) -> None:
        """Count calls that an earlier execution made for a step which this one has finished."""
        with self._lock:
            for use in uses:
                if use.returned and call_of(use.attempt) not in self.tried:
                    self._reserve(call_of(use.attempt), use.kind == "effect")


def _own_call(stem: str, first: int, reserved: set[str], is_own: Callable[[str], bool | None]) -> str:
    for ordinal in itertools.count(first):
        call = f"{stem}-{ordinal}"
        if call not in reserved and (found := is_own(call)) is not False:
            return call if found else ""
    return ""
