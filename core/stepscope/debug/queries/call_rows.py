"""The calls along a line of history, each with what became of it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryLine, Segment
from stepscope.debug.navigation.walking import position_at_step, records_of
from stepscope.debug.queries.chats import last_turns
from stepscope.debug.queries.traces import Trace
from stepscope.history.effects import Attempt
from stepscope.history.reader import SNAPSHOT_EVERY, Reader
from stepscope.history.records import Status
from stepscope.values.display import preview, shorten

_SOURCES = {"told": "by hand", "skipped": "skipped", "typed": "typed"}


class CallRow(NamedTuple):
    """One attempt at a recorded call, with the step that made or reused it."""

    step: int
    attempt: str
    is_reused: bool
    checkpoint: str = ""
    """Empty for an attempt that no stored step has used."""


class CallTrace(Trace):
    """A trace of the calls in one segment's own checkpoints, each with its checkpoint's index."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[int, CallRow]] = []

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for first in range(self._start(line), len(line), SNAPSHOT_EVERY):
            for id, record in records_of(reader, line, first, first + SNAPSHOT_EVERY):
                uses = (use for call in record.calls for use in call.effects if use.how != "cut")
                self.rows += [(self.done, CallRow(record.step, use.attempt, use.how == "reused", id)) for use in uses]
                self.done += 1
                yield None


def call_rows(selection: Selection, uses_of: Callable[[Segment], CallTrace]) -> list[CallRow]:
    """Also the attempts that a retry replaced, and those of a step that has not ended."""
    begun = selection.catalog.calls(selection.tree.root).begun
    rows: list[CallRow] = []
    for segment, count in selection.line.segment_counts:
        uses = uses_of(segment)
        used = [row for index, row in uses.rows if index < count]
        last = segment.record.step
        if count:
            last = selection.catalog.reader.record(segment.id_at(count - 1)).step
        if segment is selection.segment:
            last += 1
        made = {row.attempt for row in used}
        others = []
        if uses.done >= count:
            others = [
                CallRow(each.step, key, False)
                for key, each in begun.items()
                if each.branch == segment.subject and each.step <= last and key not in made
            ]
        rows += sorted(others + used, key=lambda row: row.step)
    return rows


def checkpoint_before(selection: Selection, row: CallRow) -> str:
    """Where to go back to for the call to be made again."""
    return selection.line[position_at_step(selection.catalog.reader, selection.line, row.step - 1)]


def status_of(selection: Selection, row: CallRow, attempt: Attempt) -> tuple[str, str]:
    """`done`, `reused`, `failed`, `in doubt` or `under way`, and a remark."""
    outcome = attempt.outcome
    is_read = attempt.record.how in ("read", "cached")
    if outcome is None and selection.run.status is Status.RUNNING and row.step > selection.run.step:
        return "under way", ""
    if outcome is None or attempt.is_unsettled:
        if attempt.record.keyed:
            return "failed", "cut off"
        return "in doubt", ""
    if not attempt.is_done:
        return "failed", ""
    if outcome.source in _SOURCES:
        return "done", _SOURCES[outcome.source]
    if row.is_reused or outcome.source == "cache":
        return "reused", "hit" if is_read else ""
    return "done", "miss" if is_read else ""


def call_text(attempt: Attempt, limit: int = 120) -> str:
    if turns := last_turns(attempt):
        return f"model({preview(turns[0].text, limit)})"
    record = attempt.record
    parts: Iterable[str] = (
        *(preview(each, limit, terse=True) for each in (record.args or ())[:limit]),
        *(f"{name}={preview(each, limit, terse=True)}" for name, each in (record.kwargs or {}).items()),
    )
    return f"{record.name}({shorten(', '.join(parts), limit)})"


def result_text(attempt: Attempt, limit: int = 200) -> str:
    if attempt.outcome is None:
        return ""
    if attempt.is_done and (turns := last_turns(attempt)):
        return preview(" ".join((turns[1].text, *turns[1].calls)), limit, quote=False)
    if attempt.is_done:
        return preview(attempt.outcome.result, limit)
    return " ".join(attempt.outcome.error.split())[:limit]
