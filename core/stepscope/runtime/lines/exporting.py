"""Turns a recorder's logs into a LineRecording: what the kept lines reach, numbered, and without secrets."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from stepscope.runtime.lines.frames import EntryLog, FrameLog, LineLog
from stepscope.runtime.lines.mirror import ObjectLog
from stepscope.runtime.lines.prints import Prints
from stepscope.runtime.lines.recording import (
    LineRecording,
    ObjectChange,
    RecordedFrame,
    RecordedLine,
    RecordedObject,
    Slot,
    StackEntry,
)
from stepscope.runtime.lines.recording_secrets import mask_recording
from stepscope.values.tree import storable_text


def export_lines(lines: Sequence[LineLog], sources: Mapping[str, str], prints: Prints) -> LineRecording:
    first = lines[0].moment if lines else 0
    recording = LineRecording(first, prints=prints.prints)
    exporter = _Exporter(recording)
    recording.lines = [exporter.line(each) for each in lines]
    exporter.add_objects()
    recording.sources = {storable_text(file): text for file, text in sources.items()}
    recording.printed = [each for each in list(prints.values) if each.moment >= first]
    mask_recording(recording)
    if first:
        recording.remarks.append(f"The step ran {recording.end:,} lines. Only the last {len(lines):,} are kept.")
    return recording


class _Exporter:
    """One pass over the logs. It numbers each when it first meets it."""

    def __init__(self, recording: LineRecording) -> None:
        self._recording = recording
        self._numbers: dict[int, int] = {}
        self._logs: list[ObjectLog] = []

    def line(self, log: LineLog) -> RecordedLine:
        ending = log.ending and replace(log.ending, value=self._slot(log.ending.value))
        return RecordedLine(self._entry(log.entry), log.line, ending)

    def _entry(self, log: EntryLog) -> int:
        unnumbered = []
        each: EntryLog | None = log
        while each is not None and id(each) not in self._numbers:
            unnumbered.append(each)
            each = each.caller
        entries = self._recording.entries
        for each in reversed(unnumbered):
            caller = -1 if each.caller is None else self._numbers[id(each.caller)]
            self._numbers[id(each)] = len(entries)
            frame = self._frame(each.frame)
            entries.append(StackEntry(frame, caller, each.caller_line, each.caller_moment, each.libraries, each.thread))
        return self._numbers[id(log)]

    def _frame(self, log: FrameLog) -> int:
        if id(log) not in self._numbers:
            frames = self._recording.frames
            self._numbers[id(log)] = len(frames)
            place = log.function, storable_text(log.file), log.first_line
            variables = self._object(log.variables)
            frames.append(RecordedFrame(*place, log.executor, log.handler_call, variables, self._object(log.module)))
        return self._numbers[id(log)]

    def _object(self, log: ObjectLog) -> int:
        if id(log) not in self._numbers:
            self._numbers[id(log)] = len(self._logs)
            self._logs.append(log)
        return self._numbers[id(log)]

    def _slot(self, slot: Any) -> Slot:
        return [self._object(slot)] if type(slot) is ObjectLog else slot

    def add_objects(self) -> None:
        changes: list[ObjectChange] = []
        for log in self._logs:  # which grows meanwhile
            log.merge_changes(self._recording.first)
            own = [replace(each, slots=list(map(self._slot, each.slots))) for each in log.changes]
            self._recording.objects.append(RecordedObject(log.kind, log.type, own))
            changes += own
        if late := sum(each.is_late for each in changes):
            self._recording.remarks.append(
                f"The step is long and its values are large, so {late:,} of the changes that libraries made "
                "may show some lines late."
            )
