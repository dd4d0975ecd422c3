"""What can be read off a replayed step's recording: where to open it, and how its prints fared."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from stepscope.debug.lines.index import LineIndex
from stepscope.errors import StepscopeError
from stepscope.history.records import Failure
from stepscope.runtime.lines.live.places import has_code, line_checksums, moved_line
from stepscope.runtime.lines.recorder.prints import compile_expression
from stepscope.runtime.lines.recording import LinePrint, LineRecording


def opening_moment(index: LineIndex, failure: Failure | None, *, was_stopped: bool) -> int:
    """The failing line, or else the last of a replay that failed in a library or was stopped, or else the first."""
    recording = index.recording
    if failure is not None and (passes := index.moments_by_line[failure.file].get(failure.line)):
        raising = [each for each in passes if (end := recording.line_at(each).ending) and end.how == "raised"]
        return (raising or passes)[-1]
    is_of_these_lines = failure is not None and any(each.executor == failure.executor for each in recording.frames)
    return recording.end - 1 if was_stopped or is_of_these_lines else recording.first


def same_pass(old: LineIndex, moment: int, new: LineIndex) -> int | None:
    """The moment of another recording of the step at the same line and pass. Threads may have taken other turns."""
    file = old.recording.frame_at(moment).file
    line = old.recording.line_at(moment).line
    checksums = [line_checksums(each.recording.sources.get(file, "")) for each in (old, new)]
    passes = new.moments_by_line[file].get(moved_line(line, *checksums))
    if not passes:
        return None
    return passes[min(old.moments_by_line[file][line].index(moment), len(passes) - 1)]


def with_prints(recording: LineRecording, prints: Sequence[LinePrint]) -> LineRecording:
    """With only some of its prints."""
    numbers = {recording.prints.index(each): number for number, each in enumerate(prints)}
    printed = [replace(each, print=numbers[each.print]) for each in recording.printed if each.print in numbers]
    return replace(recording, prints=list(prints), printed=printed)


def why_no_values(recording: LineRecording, line_print: LinePrint) -> str:
    """Empty if the print has some."""
    number = recording.prints.index(line_print)
    if any(each.print == number for each in recording.printed):
        return ""
    place = f"Line {line_print.line} of {os.path.basename(line_print.file)}"
    if recording.first:
        return f"{place} is not among the lines that are kept, so {line_print.expression} has no value."
    return f"{place} did not run in the replay, so {line_print.expression} has no value."


def check_print(line_print: LinePrint, source: bytes | str) -> None:
    compile_expression(line_print.expression)
    if not has_code(source, line_print.line):
        name = os.path.basename(line_print.file)
        raise StepscopeError(f"Line {line_print.line} of {name} has no code, so a print there has no value.")
