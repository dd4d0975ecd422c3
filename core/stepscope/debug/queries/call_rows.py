"""The calls along a line of history, each with what became of it."""

import bisect
from collections.abc import Callable, Iterator
from itertools import pairwise

from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.call_placer import CallPlacer, uses_in
from stepscope.debug.navigation.call_placer import CallRow as CallRow
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryLine, Segment
from stepscope.debug.navigation.walking import position_at_step, records_of
from stepscope.debug.queries.traces import Trace
from stepscope.history.effects import Attempt
from stepscope.history.reader import SNAPSHOT_EVERY, Reader
from stepscope.history.records import CallUse, Status
from stepscope.history.runs import RunInfo

_SOURCES = {"told": "by hand", "skipped": "skipped", "typed": "typed", "resent": "resent"}


class SegmentCalls:
    """Calls of one segment, in order, each with the index of its checkpoint."""

    def __init__(self) -> None:
        self.rows: list[CallRow] = []
        self.indexes: list[int] = []
        self.unplaced: list[CallRow] = []
        """Those of a step that failed, or has not ended."""

    def add(self, index: int, rows: list[CallRow]) -> None:
        self.rows += rows
        self.indexes += [index] * len(rows)

    def count_before(self, index: int) -> int:
        return bisect.bisect_left(self.indexes, index)


class CallTrace(Trace):
    """A trace of the calls of one segment."""

    def __init__(self) -> None:
        super().__init__()
        self.all = SegmentCalls()
        self.without_values = SegmentCalls()
        """Times, random numbers and ids are left out."""
        self._read: list[tuple[str, int, list[CallUse]]] = []
        """The checkpoints whose calls `place` has yet to take: id, step and uses."""
        self._placer: CallPlacer | None = None
        self._last_step: int | None = None

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for first in range(self._start(line), len(line), SNAPSHOT_EVERY):
            for id, record in records_of(reader, line, first, first + SNAPSHOT_EVERY):
                self._read.append((id, record.step, uses_in(record)))
                self._last_step = record.step
                self.done += 1
                yield None

    def place(self, index: CallIndex, segment: Segment) -> "CallTrace":
        """Bring `all` and `without_values` up to what has been read."""

        def without_values(rows: list[CallRow]) -> list[CallRow]:
            return [row for row in rows if not index.is_value(row.attempt)]

        if self._placer is None:
            self._placer = CallPlacer(index, segment.subject)
        for number, checkpoint in enumerate(self._read, self.done - len(self._read)):
            if rows := self._placer.place(*checkpoint):
                self.all.add(number, rows)
                self.without_values.add(number, without_values(rows))
        self._read = []
        self.all.unplaced = []
        if self.done >= len(segment.numbers):
            self.all.unplaced = self._placer.unplaced(self._last_step or segment.record.step)
        self.without_values.unplaced = without_values(self.all.unplaced)
        return self


def ends_within(line: HistoryLine) -> list[Segment]:
    """The segments that a line follows to their very end, so that a step which failed there belongs to it."""
    segments = [segment for segment, _ in line.segment_counts]
    return [*(segment for segment, after in pairwise(segments) if after.previous_turn is segment), segments[-1]]


def call_rows(selection: Selection, uses_of: Callable[[Segment], CallTrace]) -> list[CallRow]:
    """Also the attempts that a retry replaced, and those of a step that has not ended."""
    index = selection.catalog.calls(selection.tree.root)
    ends = ends_within(selection.line)
    rows: list[CallRow] = []
    for segment, count in selection.line.segment_counts:
        calls = uses_of(segment).place(index, segment).all
        rows += calls.rows[: calls.count_before(count)]
        if segment in ends:
            rows += calls.unplaced
    return rows


def checkpoint_before(selection: Selection, row: CallRow) -> str:
    """Where to go back to for the call to be made again."""
    return selection.line[position_at_step(selection.catalog.reader, selection.line, row.step - 1)]


def status_of(selection: Selection, row: CallRow, attempt: Attempt) -> tuple[str, str]:
    return status_in(selection.run, row, attempt)


def status_in(run: RunInfo, row: CallRow, attempt: Attempt) -> tuple[str, str]:
    """`done`, `reused`, `failed`, `interrupted`, `in doubt` or `under way`, and a remark."""
    outcome = attempt.outcome
    is_read = attempt.record.how in ("read", "cached") and not attempt.record.role
    if outcome is None and run.status is Status.RUNNING and row.step > run.step:
        return "under way", ""
    if outcome is None or attempt.is_unsettled:
        if attempt.record.keyed:
            return "failed", "cut off"
        return "in doubt", ""
    if not attempt.is_done:
        return "interrupted" if outcome.is_interrupt else "failed", ""
    if outcome.source in _SOURCES:
        return "done", _SOURCES[outcome.source]
    if row.is_reused or outcome.source == "cache":
        return "reused", "hit" if is_read else ""
    return "done", "miss" if is_read else ""
