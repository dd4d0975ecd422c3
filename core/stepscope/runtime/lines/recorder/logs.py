"""What the recorder keeps of lines, frames and objects until it exports them. None holds an object of the user's."""

from bisect import bisect_right
from collections import deque
from operator import attrgetter
from typing import Any

import msgspec

from stepscope.runtime.lines.recording import LibraryFrame, LineEnding, ObjectChange
from stepscope.runtime.lines.variables.inspecting import Kind

MAX_LOGGED_PARTS = 3_000_000

_FEWEST_LINES = 100
_LINES_PER_PERIOD = 5_000


class LoggedChange(ObjectChange, gc=True):
    """A change whose slots hold ObjectLogs in place of numbers, and so may be part of a cycle."""


class ObjectLog(msgspec.Struct, eq=False):
    """The changes of one object. It becomes a RecordedObject."""

    kind: Kind
    type: str
    changes: list[LoggedChange]

    def merge_changes(self, until: int) -> None:
        """Make one change of all that show by this moment."""
        count = bisect_right(self.changes, until, key=attrgetter("moment"))
        if count > 1:
            slots: list[Any] = []
            for change in self.changes[:count]:
                slots[change.start : change.stop] = change.slots
            self.changes[:count] = [LoggedChange(change.moment, 0, 0, slots, change.size)]


class FrameLog(msgspec.Struct, eq=False, gc=False):
    """What is kept of a frame. It becomes a RecordedFrame."""

    function: str
    file: str
    first_line: int
    executor: str
    handler_call: int
    variables: ObjectLog
    module: ObjectLog


class EntryLog(msgspec.Struct, eq=False):
    """What is kept of a frame's place on a stack. It becomes a StackEntry."""

    frame: FrameLog
    caller: "EntryLog | None"
    caller_line: int
    caller_moment: int
    libraries: list[LibraryFrame]
    thread: str


class LineLog(msgspec.Struct, eq=False, gc=False):
    """What is kept of one run of a line. It becomes a RecordedLine."""

    entry: EntryLog
    line: int
    moment: int
    logged_before: int
    is_pass: bool
    ending: LineEnding | None = None


class Journal:
    """The latest lines and the changes that they made, within the limits on both."""

    def __init__(self, most_lines: int) -> None:
        self.moment = 0
        """That of the next line, from which the changes that are logged now show."""
        self.cause = -1
        self.is_late = False
        self.logged = 0
        """A measure of the size of all changes so far."""
        self.lines: deque[LineLog] = deque(maxlen=most_lines)
        self._changed: set[ObjectLog] = set()
        self._periods: deque[tuple[int, set[ObjectLog]]] = deque()
        """The end of each, and the objects that changed in it. They are merged when its lines have been dropped."""

    @property
    def first(self) -> int:
        return self.lines[0].moment if self.lines else 0

    def log_first_sight(self, log: ObjectLog, slots: list[Any], size: int) -> None:
        log.changes.append(LoggedChange(self.moment, 0, 0, slots, size))
        self.logged += 1 + len(slots)

    def log_change(self, log: ObjectLog, start: int, stop: int, slots: list[Any], size: int) -> None:
        log.changes.append(LoggedChange(self.moment, start, stop, slots, size, self.cause, self.is_late))
        self._changed.add(log)
        self.logged += 1 + len(slots)

    def add_line(self, entry: EntryLog, line: int, *, is_pass: bool) -> LineLog:
        added = LineLog(entry, line, self.moment, self.logged, is_pass)
        self.lines.append(added)
        self.moment += 1
        if self.logged - self.lines[0].logged_before > MAX_LOGGED_PARTS:
            self._drop_oldest()
        elif self.moment % _LINES_PER_PERIOD == 0:
            self._end_period()
        return added

    def remark(self) -> str:
        """Empty unless lines were dropped."""
        if not self.first:
            return ""
        text = f"The step ran {self.moment:,} lines. Only the last {len(self.lines):,} are kept"
        if len(self.lines) == self.lines.maxlen:
            return f"{text}."
        return f"{text}, since a recording holds at most {MAX_LOGGED_PARTS:,} parts of values that changed."

    def _drop_oldest(self) -> None:
        lines = self.lines
        while len(lines) > _FEWEST_LINES and self.logged - lines[0].logged_before > MAX_LOGGED_PARTS * 0.8:
            lines.popleft()
        self._end_period()
        for log in set().union(*(changed for _, changed in self._periods)):
            log.merge_changes(self.first)

    def _end_period(self) -> None:
        self._periods.append((self.moment, self._changed))
        self._changed = set()
        while self._periods[0][0] <= self.first:
            for log in self._periods.popleft()[1]:
                log.merge_changes(self.first)
