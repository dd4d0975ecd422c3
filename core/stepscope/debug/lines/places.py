"""Finds, in another pass of a loop, the place that matches the cursor's."""

from bisect import bisect_left
from typing import NamedTuple

from stepscope.debug.lines.index import LineIndex, StackFrame, within
from stepscope.debug.lines.passes import LoopRun


class Waypoint(NamedTuple):
    """Where one frame stands, in terms that hold for other calls of its function."""

    function: tuple[str, str, int]
    call: int
    """How many times its caller's line had called this function before."""
    line: int
    run: int
    """How many times this line had run before."""


def place_in(index: LineIndex, loop: LoopRun, number: int, stack: list[StackFrame]) -> list[Waypoint]:
    """The way from the loop's frame, in this pass, to the top of the stack. Empty if that is not within the pass."""
    levels = [each.number for each in stack]
    moments = loop.moments_of(number)
    if loop.frame not in levels or stack[levels.index(loop.frame)].moment not in moments:
        return []
    place = []
    caller = None
    for frame in reversed(stack[: levels.index(loop.frame) + 1]):
        function = _function_of(index, frame.number)
        calls: list[int] = [] if caller is None else _calls_of(index, caller.moment, function)
        call = max(bisect_left(calls, frame.moment + 1) - 1, 0)
        start = calls[call] if calls else moments.start
        runs = index.lines_of(frame.number).get(frame.line, [])
        place.append(Waypoint(function, call, frame.line, len(within(runs, start, frame.moment))))
        caller = frame
    return place


def find_place(index: LineIndex, loop: LoopRun, number: int, place: list[Waypoint]) -> int:
    """The moment in this pass that is nearest to the place. Without one, that is the pass's last line."""
    moments = loop.moments_of(number)
    moment = within(index.moments_by_frame[loop.frame], moments.start, moments.stop)[-1]
    for depth, waypoint in enumerate(place):
        if depth:
            calls = _calls_of(index, moment, waypoint.function)
            if not calls:
                break
            call = min(waypoint.call, len(calls) - 1)
            moment = calls[call]
            moments = range(moment, calls[call + 1] if call + 1 < len(calls) else index.recording.end)
        frame = index.frame_at(moment)
        lines = {line: within(runs, moments.start, moments.stop) for line, runs in index.lines_of(frame).items()}
        reached = [line for line, runs in lines.items() if runs]
        line = max((each for each in reached if each <= waypoint.line), default=min(reached))
        if line != waypoint.line:
            return lines[line][-1]
        moment = lines[line][min(waypoint.run, len(lines[line]) - 1)]
    return moment


def _function_of(index: LineIndex, frame: int) -> tuple[str, str, int]:
    recorded = index.recording.frames[frame]
    return recorded.file, recorded.function, recorded.first_line


def _calls_of(index: LineIndex, moment: int, function: tuple[str, str, int]) -> list[int]:
    """The first moment of each call of this function that a line made. A coroutine that resumes is the same call."""
    by_frame: dict[int, int] = {}
    for each in index.calls.get(moment, []):
        by_frame.setdefault(index.frame_at(each), each)
    return [each for frame, each in by_frame.items() if _function_of(index, frame) == function]
