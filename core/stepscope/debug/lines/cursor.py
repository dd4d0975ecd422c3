"""A position in a line recording, and the ways to move it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from stepscope.debug.lines.values import RecordedValues
from stepscope.debug.signals import ChangeSignal
from stepscope.runtime.lines.recording import LibraryFrame, LineRecording, RecordedFrame, RecordedLine
from stepscope.values.tree import Tree


class StackFrame(NamedTuple):
    """One of the user's frames on the stack at a moment."""

    number: int
    """Its index in `LineRecording.frames`."""
    frame: RecordedFrame
    line: int
    moment: int
    """At which that line began. It may be one that is no longer kept."""
    libraries: list[LibraryFrame]
    """Those by which it was called, innermost first."""


class LineCursor:
    """The selected moment of a recording that has at least one line, and the selected frame of its stack."""

    def __init__(self, recording: LineRecording, moment: int | None = None) -> None:
        self.recording = recording
        self.values = RecordedValues(recording)
        self.changed = ChangeSignal()
        self.moment = recording.first if moment is None else moment
        self.level = 0
        """The selected frame, as an index into `stack`."""
        self.moments_by_frame: dict[int, list[int]] = defaultdict(list)
        for each, line in enumerate(recording.lines, recording.first):
            self.moments_by_frame[recording.entries[line.entry].frame].append(each)

    @property
    def line(self) -> RecordedLine:
        return self.recording.line_at(self.moment)

    def stack(self, moment: int | None = None) -> list[StackFrame]:
        """Innermost first."""
        recording = self.recording
        moment = self.moment if moment is None else moment
        number = recording.line_at(moment).entry
        line = recording.line_at(moment).line
        stack = []
        while number >= 0:
            entry = recording.entries[number]
            stack.append(StackFrame(entry.frame, recording.frames[entry.frame], line, moment, entry.libraries))
            number = entry.caller
            line = entry.caller_line
            moment = entry.caller_moment
        return stack

    @property
    def selected(self) -> StackFrame:
        return self.stack()[self.level]

    def locals(self) -> dict[str, Tree]:
        """Of the selected frame, just before the line runs."""
        return self.values.variables(self.selected.frame.variables, self.moment)

    def globals(self) -> dict[str, Tree]:
        return self.values.variables(self.selected.frame.module, self.moment)

    def go_to(self, moment: int) -> None:
        self.moment = max(self.recording.first, min(moment, self.recording.end - 1))
        self.level = 0
        self.changed.emit()

    def select_frame(self, level: int) -> None:
        self.level = level
        self.changed.emit()

    def next_line(self, *, backward: bool = False) -> int | None:
        """The selected frame's next line. After its last comes its caller's, and then whatever ran next."""
        for each in self.stack()[self.level :]:
            if backward and self.recording.first <= each.moment < self.moment:
                return each.moment
            if (found := self._next_in_frame(each.number, backward=backward)) is not None:
                return found
        return self.next_of_any(backward=backward)

    def next_of_any(self, *, backward: bool = False) -> int | None:
        """The next line that ran at all, which leads into a call."""
        moment = self.moment - 1 if backward else self.moment + 1
        return moment if self.recording.first <= moment < self.recording.end else None

    def out(self, *, backward: bool = False) -> int | None:
        """The caller's next line, or backwards, the line that made the call."""
        for each in self.stack()[self.level + 1 :]:
            if backward:
                return each.moment if each.moment >= self.recording.first else None
            if (found := self._next_in_frame(each.number, backward=False)) is not None:
                return found
        return None

    def _next_in_frame(self, frame: int, *, backward: bool) -> int | None:
        moments = self.moments_by_frame[frame]
        if backward:
            index = bisect_left(moments, self.moment) - 1
        else:
            index = bisect_right(moments, self.moment)
        return moments[index] if 0 <= index < len(moments) else None
