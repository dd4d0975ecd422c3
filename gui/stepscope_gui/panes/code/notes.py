"""Turns what is known about the open lines into the marks and chips that the view paints."""

from bisect import bisect_right

from stepscope.debug.lines.annotations import annotations
from stepscope.debug.lines.selection import OpenLines
from stepscope.runtime.lines.recording import LinePrint, LineRecording, PrintedValue
from stepscope.values.display import counted
from stepscope_gui.panes.code.marks import Chip, FileNotes, Mark
from stepscope_gui.panes.code.prints import printed_text

_LONGEST_PRINTED = 80


def mark_of(lines: OpenLines, file: str) -> Mark:
    """The line of the selected frame, else of the nearest frame that is in the file."""
    cursor = lines.cursor
    stack = cursor.stack()
    ending = cursor.line.ending
    is_raising = lines.origin == "failure" or (ending is not None and ending.how == "raised")
    for level in (cursor.level, *range(len(stack))):
        if stack[level].frame.file == file:
            return Mark(stack[level].line, "failed" if is_raising else "accent", is_caller=level > 0)
    return Mark()


def file_notes(lines: OpenLines, file: str) -> FileNotes:
    if lines.cursor.selected.frame.file != file:
        return FileNotes()
    found = annotations(lines.cursor, lines.origin)
    chips = {
        line: [Chip(each.text, "failed" if each.kind == "raised" else "changed") for each in values]
        for line, values in found.values.items()
    }
    return FileNotes(chips, found.passes, found.dimmed)


class PrintNotes:
    """The chips after each print: how many values it has, and the last of them by the selected line."""

    def __init__(self) -> None:
        self._recording: LineRecording | None = None
        self._values: dict[LinePrint, list[PrintedValue]] = {}
        self._counts: dict[LinePrint, list[Chip]] = {}

    def at(self, recording: LineRecording, moment: int) -> dict[LinePrint, list[Chip]]:
        if recording is not self._recording:
            self._read(recording)
        notes = {}
        for each, values in self._values.items():
            notes[each] = self._counts[each].copy()
            if count := bisect_right(values, moment, key=lambda value: value.moment):
                last = values[count - 1]
                notes[each].append(Chip(printed_text(last, _LONGEST_PRINTED), "failed" if last.error else "accent"))
        return notes

    def _read(self, recording: LineRecording) -> None:
        self._recording = recording
        lists: list[list[PrintedValue]] = [[] for _ in recording.prints]
        for value in recording.printed:
            lists[value.print].append(value)
        self._values = dict(zip(recording.prints, lists, strict=True))
        self._counts = {each: [_count_of(values)] for each, values in self._values.items()}


def _count_of(values: list[PrintedValue]) -> Chip:
    errors = sum(1 for each in values if each.error)
    parts = ["added afterwards", counted(len(values) - errors, "value")]
    if errors:
        parts.append(counted(errors, "error"))
    return Chip(" · ".join(parts), "dim")
