"""What is shown in the code at a cursor: inline values, lines that did not run, and the passes of loops."""

from dataclasses import replace
from typing import NamedTuple

from stepscope.debug.lines.cursor import LineCursor
from stepscope.debug.lines.index import StackFrame
from stepscope.debug.lines.inline_values import InlineValue
from stepscope.debug.lines.outline import SourceScope
from stepscope.debug.lines.passes import LoopPass
from stepscope.debug.lines.selection import Origin


class Annotations(NamedTuple):
    """The notes on the selected frame's file, by line. There are none if its text was not kept."""

    file: str
    values: dict[int, list[InlineValue]]
    """Show each one's `text`."""
    dimmed: set[int]
    """The lines that are known not to have run."""
    passes: dict[int, LoopPass]
    """By the line on which the loop begins. Show its `text`, and move with `LineCursor.go_to_pass`."""


def annotations(cursor: LineCursor, origin: Origin = "replay") -> Annotations:
    """`origin` is that of the OpenLines. It says how much of what ran the recording has."""
    file = cursor.selected.frame.file
    frames = _frames_shown(cursor)
    values: dict[int, list[InlineValue]] = {}
    passes: dict[int, LoopPass] = {}
    for frame in frames.values():
        loops = [] if origin == "failure" else cursor.loops.passes_at(frame)
        for line, found in cursor.inline_values.of_frame(frame, loops, cursor.moment).items():
            taken = {each.name for each in values.setdefault(line, [])}
            values[line] += [each for each in found if each.name not in taken]
        for loop in loops:
            loop = replace(loop, is_open_ended=origin == "live" and _is_running(cursor, loop))
            if loop.text:
                passes.setdefault(loop.line, loop)
    return Annotations(file, values, _dimmed(cursor, frames, origin), passes)


def _frames_shown(cursor: LineCursor) -> dict[SourceScope, StackFrame]:
    """One for each function of the file. Of a recursive one, that is the selected frame or the nearest to it."""
    stack = cursor.stack()
    file = stack[cursor.level].frame.file
    frames: dict[SourceScope, StackFrame] = {}
    for frame in [*stack[cursor.level :], *reversed(stack[: cursor.level])]:
        if frame.frame.file == file and (scope := cursor.index.scope(frame.number)) is not None:
            frames.setdefault(scope, frame)
    return frames


def _is_running(cursor: LineCursor, loop: LoopPass) -> bool:
    last = cursor.index.moments_by_frame[loop.run.frame][-1]
    return loop.run.last == last and _stopped_line(cursor, loop.run.frame) is not None


def _stopped_line(cursor: LineCursor, frame: int) -> int | None:
    """Where a call stands at the end of the recording, unless it has ended."""
    moments = cursor.index.moments_by_frame[frame]
    if not moments:
        return 0
    last = cursor.recording.line_at(moments[-1])
    return last.line if last.ending is None or last.ending.how == "yielded" else None


def _dimmed(cursor: LineCursor, frames: dict[SourceScope, StackFrame], origin: Origin) -> set[int]:
    dimming = cursor.dimming
    has_whole_step = origin == "replay" and not cursor.recording.first and not cursor.recording.omits_handlers
    by_scope = dict(dimming.in_step(cursor.selected.frame.file)) if has_whole_step else {}
    for scope, frame in frames.items():
        if origin == "failure":
            by_scope[scope] = dimming.after_failure(frame, scope)
        elif origin == "live" and (line := _stopped_line(cursor, frame.number)) is not None:
            by_scope[scope] = dimming.in_running_call(frame, scope, line)
        else:
            by_scope[scope] = dimming.in_call(frame, scope)
    return set().union(*by_scope.values()) - {frame.line for frame in frames.values()}
