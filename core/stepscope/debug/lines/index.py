"""Look-up tables over a line recording. Each is built once, when it is first needed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from stepscope.debug.lines.outline import SourceScope, SourceStatement, outline_of
from stepscope.runtime.lines.recording import LibraryFrame, LineRecording, RecordedFrame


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


def first_after(moments: Sequence[int], moment: int) -> int | None:
    index = bisect_right(moments, moment)
    return moments[index] if index < len(moments) else None


def last_before(moments: Sequence[int], moment: int) -> int | None:
    index = bisect_left(moments, moment)
    return moments[index - 1] if index else None


def within(moments: list[int], start: int, stop: int) -> list[int]:
    return moments[bisect_left(moments, start) : bisect_left(moments, stop)]


class LineIndex:
    """The moments of a recording by frame and by line, and the source of its frames. Frames go by their numbers."""

    def __init__(self, recording: LineRecording) -> None:
        self.recording = recording
        self.moments_by_frame: dict[int, list[int]] = defaultdict(list)
        self.first_moments: dict[int, int] = {}
        """By stack entry, in the order in which they began."""
        for moment, line in enumerate(recording.lines, recording.first):
            self.moments_by_frame[recording.entries[line.entry].frame].append(moment)
            self.first_moments.setdefault(line.entry, moment)
        self._outlines: dict[str, SourceScope] = {}
        self._scopes: dict[tuple[str, str, int], list[SourceScope]] = defaultdict(list)
        self._lines_of_frames: dict[int, dict[int, list[int]]] = {}

    def frame_at(self, moment: int) -> int:
        return self.recording.entries[self.recording.line_at(moment).entry].frame

    def is_kept(self, moment: int) -> bool:
        return self.recording.first <= moment < self.recording.end

    def stack(self, moment: int) -> list[StackFrame]:
        """Innermost first."""
        recording = self.recording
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

    def lines_of(self, frame: int) -> dict[int, list[int]]:
        """The moments of one frame by line."""
        if frame not in self._lines_of_frames:
            lines = self._lines_of_frames[frame] = {}
            for moment in self.moments_by_frame[frame]:
                lines.setdefault(self.recording.line_at(moment).line, []).append(moment)
        return self._lines_of_frames[frame]

    @cached_property
    def moments_by_line(self) -> dict[str, dict[int, list[int]]]:
        """By file and line."""
        recording = self.recording
        files: dict[str, dict[int, list[int]]] = defaultdict(dict)
        lines_by_entry = [files[recording.frames[entry.frame].file] for entry in recording.entries]
        for moment, line in enumerate(recording.lines, recording.first):
            lines_by_entry[line.entry].setdefault(line.line, []).append(moment)
        return files

    @cached_property
    def calls(self) -> dict[int, list[int]]:
        """By the moment of a line, the first moment of each frame that it called or resumed."""
        calls = defaultdict(list)
        for entry, moment in self.first_moments.items():
            calls[self.recording.entries[entry].caller_moment].append(moment)
        return dict(calls)

    def outline(self, file: str) -> SourceScope:
        """It is empty for a file whose text was not kept."""
        if file not in self._outlines:
            self._outlines[file] = outline_of(self.recording.sources.get(file, ""))
            for scope in self._outlines[file].walk():
                self._scopes[file, scope.name, scope.lines.start].append(scope)
        return self._outlines[file]

    def scope(self, frame: int) -> SourceScope | None:
        """None if the source does not tell, as with two lambdas on one line."""
        recorded = self.recording.frames[frame]
        self.outline(recorded.file)
        scopes = self._scopes[recorded.file, recorded.function, recorded.first_line]
        return scopes[0] if len(scopes) == 1 else None

    def statement_at(self, moment: int) -> SourceStatement | None:
        scope = self.scope(self.frame_at(moment))
        return scope.statements.get(self.recording.line_at(moment).line) if scope else None

    def has_beginning(self, frame: int) -> bool:
        """Whether the frame's first line is kept. It may have been dropped, or the recording may have begun later."""
        moments = self.moments_by_frame[frame]
        scope = self.scope(frame)
        if not moments or scope is None:
            return False
        recording = self.recording
        if (
            recording.first
            and recording.objects[recording.frames[frame].variables].changes[0].moment <= recording.first
        ):
            return False
        opening = next((each for each in scope.statements.values() if each.has_code), None)
        return opening is None or recording.line_at(moments[0]).line < opening.lines.stop
