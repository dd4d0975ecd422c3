"""A stored failure's frames as a line recording, so that the panes show them like any other lines."""

import os
from collections import defaultdict

from stepscope.debug.lines.source_files import read_source
from stepscope.errors import StepscopeError
from stepscope.history.records import Failure, FailureFrame
from stepscope.runtime.lines.recording import (
    LibraryFrame,
    LineEnding,
    LineRecording,
    ObjectChange,
    RecordedFrame,
    RecordedLine,
    RecordedObject,
    Slot,
    StackEntry,
)
from stepscope.runtime.lines.variables.secret_texts import MASKED
from stepscope.values.display import counted
from stepscope.values.tree import Tree

_SIGNS_OF_MASKING = (MASKED, "${", "…")


def recording_of(failure: Failure) -> LineRecording:
    """It has one line for each of the user's frames, of which the failure must have one. The innermost is last."""
    recording = LineRecording()
    module = _add_variables(recording, {})
    libraries: list[LibraryFrame] = []
    for frame in failure.frames:
        if frame.locals is None:
            libraries.insert(0, LibraryFrame(frame.function, frame.file, frame.line))
            continue
        number = len(recording.lines)
        variables = _add_variables(recording, frame.locals)
        place = frame.function, frame.file, frame.first_line
        caller_line = recording.lines[-1].line if number else 0
        recording.frames.append(RecordedFrame(*place, failure.executor, 0, variables, module))
        recording.entries.append(StackEntry(number, number - 1, caller_line, number - 1, libraries, ""))
        recording.lines.append(RecordedLine(number, frame.line))
        libraries = []
    raised = failure.cause.partition(":")[0] or failure.type or "an error"
    recording.lines[-1].ending = LineEnding("raised", raised, recording.end - 1)
    _add_sources(recording, failure.frames)
    recording.remarks += _what_is_left_out(failure.frames)
    return recording


def _add_variables(recording: LineRecording, variables: dict[str, Tree]) -> int:
    objects = recording.objects
    slots: list[Slot] = []
    for name, tree in variables.items():
        slots += [name, [len(objects)]]
        objects.append(RecordedObject("leaf", "", [ObjectChange(0, 0, 0, [tree], 1)]))
    objects.append(RecordedObject("dict", "", [ObjectChange(0, 0, 0, slots, len(variables))]))
    return len(objects) - 1


def _add_sources(recording: LineRecording, frames: list[FailureFrame]) -> None:
    """The whole file if it still has the kept lines, else only those, in their places."""
    excerpts: dict[str, dict[int, str]] = defaultdict(dict)
    for frame in frames:
        if frame.source:
            excerpts[frame.file].update(enumerate(frame.source, frame.source_line))
    for file, kept in excerpts.items():
        text = _text_of(file)
        today = dict(enumerate(text.split("\n"), 1))
        if all(number in today and _is_same_line(line, today[number]) for number, line in kept.items()):
            recording.sources[file] = text
        else:
            recording.sources[file] = "".join(f"{kept.get(number, '')}\n" for number in range(1, max(kept) + 1))
            what = "has changed since" if text else "is not here"
            recording.remarks.append(f"{os.path.basename(file)} {what}. These are the lines that the failure kept.")


def _text_of(file: str) -> str:
    try:
        return read_source(file)
    except StepscopeError:  # the kept lines are shown instead, with a remark
        return ""


def _is_same_line(kept: str, today: str) -> bool:
    """Up to where the kept one was masked or cut."""
    ends = [kept.index(sign) for sign in _SIGNS_OF_MASKING if sign in kept]
    return today.startswith(kept[: min(ends)]) if ends else kept == today


def _what_is_left_out(frames: list[FailureFrame]) -> list[str]:
    remarks = []
    if skipped := sum(frame.skipped for frame in frames):
        remarks.append(f"The stack was deep, so {counted(skipped, 'frame')} in its middle could not be kept.")
    if omitted := sum(frame.omitted for frame in frames):
        remarks.append(f"There were many variables, so {omitted:,} of them could not be kept.")
    return remarks
