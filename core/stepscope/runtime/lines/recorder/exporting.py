"""Turns a recorder's logs into a LineRecording: what the kept lines reach, numbered, and without secrets."""

from collections.abc import Mapping
from typing import Any

from stepscope.runtime.lines.recorder.logs import EntryLog, FrameLog, Journal, LineLog, ObjectLog
from stepscope.runtime.lines.recorder.prints import Prints
from stepscope.runtime.lines.recorder.recording_secrets import mask_recording
from stepscope.runtime.lines.recording import (
    LineEnding,
    LineRecording,
    ObjectChange,
    RecordedFrame,
    RecordedLine,
    RecordedObject,
    Slot,
    StackEntry,
)
from stepscope.values.tree import storable_text


def export_lines(journal: Journal, sources: Mapping[str, str], prints: Prints) -> LineRecording:
    """All of it is the caller's own, to change at will."""
    recording = LineRecording(journal.first, prints=prints.prints)
    exporter = _Exporter(recording)
    recording.lines = [exporter.line(each) for each in journal.lines]
    exporter.add_objects()
    recording.sources = {storable_text(file): text for file, text in sources.items()}
    recording.printed = prints.values_since(recording.first)
    mask_recording(recording)
    remarks = journal.remark(), prints.remark(recording.first), _remark_on_late_changes(recording)
    recording.remarks = [each for each in remarks if each]
    return recording


def _remark_on_late_changes(recording: LineRecording) -> str:
    late = {change.moment for each in recording.objects for change in each.changes if change.is_late}
    if not late:
        return ""
    places = "one line" if len(late) == 1 else f"{len(late):,} lines"
    return (
        "The step is long and its values are large, so not all of them were read after every line. "
        f"The changes that were found at {places} may have been made earlier, by a library."
    )


class _Exporter:
    """One pass over the logs. It numbers each when it first meets it."""

    def __init__(self, recording: LineRecording) -> None:
        self._recording = recording
        self._numbers: dict[EntryLog | FrameLog | ObjectLog, int] = {}
        self._logs: list[ObjectLog] = []

    def line(self, log: LineLog) -> RecordedLine:
        ending = log.ending
        if ending is not None:
            ending = LineEnding(ending.how, self._slots([ending.value])[0], ending.moment)
        return RecordedLine(self._entry(log.entry), log.line, ending, log.is_pass)

    def _entry(self, log: EntryLog) -> int:
        if log in self._numbers:
            return self._numbers[log]
        unnumbered = []
        each: EntryLog | None = log
        while each is not None and each not in self._numbers:
            unnumbered.append(each)
            each = each.caller
        entries = self._recording.entries
        for each in reversed(unnumbered):
            caller = -1 if each.caller is None else self._numbers[each.caller]
            self._numbers[each] = len(entries)
            frame = self._frame(each.frame)
            entries.append(StackEntry(frame, caller, each.caller_line, each.caller_moment, each.libraries, each.thread))
        return self._numbers[log]

    def _frame(self, log: FrameLog) -> int:
        if log not in self._numbers:
            frames = self._recording.frames
            self._numbers[log] = len(frames)
            place = log.function, storable_text(log.file), log.first_line
            variables = self._object(log.variables)
            frames.append(RecordedFrame(*place, log.executor, log.handler_call, variables, self._object(log.module)))
        return self._numbers[log]

    def _object(self, log: ObjectLog) -> int:
        if log not in self._numbers:
            self._numbers[log] = len(self._logs)
            self._logs.append(log)
        return self._numbers[log]

    def _slots(self, logged: list[Any]) -> list[Slot]:
        return [[self._object(slot)] if type(slot) is ObjectLog else slot for slot in logged]

    def add_objects(self) -> None:
        first = self._recording.first
        for log in self._logs:  # which grows meanwhile
            if first:
                log.merge_changes(first)
            changes = [
                ObjectChange(
                    each.moment, each.start, each.stop, self._slots(each.slots), each.size, each.cause, each.is_late
                )
                for each in log.changes
            ]
            self._recording.objects.append(RecordedObject(log.kind, log.type, changes))
