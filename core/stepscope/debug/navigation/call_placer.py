"""Decides which step each call of a branch is listed under, and counted in."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from stepscope.debug.navigation.call_index import CallIndex
from stepscope.history.records import CallUse, StepRecord


class CallRow(NamedTuple):
    """One attempt at a recorded call, with the step that made or reused it."""

    step: int
    attempt: str
    is_reused: bool
    checkpoint: str = ""
    """Empty if its step failed, or has not ended."""


def uses_in(record: StepRecord) -> list[CallUse]:
    return [use for call in record.calls for use in call.effects if use.how != "cut"]


class CallPlacer:
    """The placer of one branch's calls, which is given the branch's checkpoints in order.

    A checkpoint names only the calls that its step used in the end. The index also has those that a retry replaced,
    and those of a step that failed. Each attempt that the branch made is placed once, as made.
    """

    def __init__(self, index: CallIndex, branch: str, first_step: int = 0) -> None:
        self._index = index
        self._branch = branch
        self._first_step = first_step
        self._seen = 0
        self._waiting: list[tuple[int, int, str]] = []
        """A heap of the branch's attempts that are not placed yet: step, order and key."""

    def _catch_up(self) -> None:
        for key in self._index.made_on(self._branch)[self._seen :]:
            step = self._index.begun[key].step
            if step >= self._first_step:
                heapq.heappush(self._waiting, (step, self._seen, key))
            self._seen += 1

    def place(self, checkpoint: str, step: int, uses: Iterable[CallUse]) -> list[CallRow]:
        self._catch_up()
        own: dict[str, None] = {}
        while self._waiting and self._waiting[0][0] <= step:
            own[heapq.heappop(self._waiting)[2]] = None
        used = []
        for use in uses:
            if use.attempt in own:
                del own[use.attempt]
                # What a retry or a resumed step reuses was still made in this step.
                used.append(CallRow(step, use.attempt, self._index.source_of(use.attempt) != "call", checkpoint))
            elif use.how == "reused" or not self._is_placed_elsewhere(use.attempt):
                used.append(CallRow(step, use.attempt, use.how == "reused", checkpoint))
        return [*(CallRow(step, key, False, checkpoint) for key in own), *used]

    def _is_placed_elsewhere(self, attempt: str) -> bool:
        """A node that runs a nested graph names its calls only when it ends, some steps after it made them."""
        begun = self._index.begun.get(attempt)
        return begun is not None and begun.branch == self._branch

    def unplaced(self, last_step: int) -> list[CallRow]:
        """Those of the step after the branch's last."""
        self._catch_up()
        return [CallRow(step, key, False) for step, _, key in sorted(self._waiting) if step <= last_step + 1]
