"""Which lines a live run stops before."""

import contextlib
import os
from collections.abc import Sequence
from functools import lru_cache
from types import FrameType
from typing import NamedTuple

import msgspec

from stepscope.errors import StepscopeError
from stepscope.graph.loaded_sources import source_as_loaded
from stepscope.runtime.lines.live.evaluation import error_text
from stepscope.runtime.lines.live.places import LineChecksums, line_checksums, line_that_runs, moved_line
from stepscope.runtime.lines.recorder.frames import FrameTrace
from stepscope.runtime.lines.recorder.prints import LineExpression, compile_expression, evaluate_in

_expression = lru_cache(maxsize=64)(LineExpression)
_compiled = lru_cache(maxsize=64)(compile_expression)


class LineBreakpoint(msgspec.Struct, frozen=True):
    """A line to stop before, if `condition` is true in its frame."""

    file: str
    """Without symbolic links."""
    line: int
    condition: str = ""
    checksums: LineChecksums = ()
    """Of the text that `line` counts in. The code that runs may be older."""


class Hit(NamedTuple):
    """A breakpoint that holds."""

    condition: str
    problem: str = ""
    """What its condition raised."""


class LineMatcher:
    """Some line breakpoints, laid onto the code as it was loaded."""

    def __init__(self, breakpoints: Sequence[LineBreakpoint] = ()) -> None:
        self.breakpoints = breakpoints
        self._conditions: dict[str, dict[int, str]] = {}
        """By a file's name in its code objects, and by line."""

    def condition_at(self, frame: FrameType) -> str | None:
        """Of the breakpoint on the line that is about to run. None if it has no breakpoint."""
        file = frame.f_code.co_filename
        if file not in self._conditions:
            self._conditions[file] = self._conditions_in(file)
        condition = self._conditions[file].get(frame.f_lineno)
        return condition if condition is not None and _is_due(frame, condition) else None

    def _conditions_in(self, file: str) -> dict[int, str]:
        conditions = {}
        real = os.path.realpath(file)
        for each in self.breakpoints:
            if each.file == real:
                source = source_as_loaded(file)
                line = moved_line(each.line, each.checksums, line_checksums(source))
                with contextlib.suppress(StepscopeError):  # its statement is newer than the code that runs
                    conditions[line_that_runs(source, line)] = each.condition
        return conditions


def hit_of(condition: str, frame: FrameType) -> Hit | None:
    """A condition that raises stops too, since a mistake in it must not hide the place that was asked for."""
    try:
        return Hit(condition) if not condition or evaluate_in(frame, _compiled(condition)) else None
    except (Exception, SystemExit) as error:
        return Hit(condition, error_text(error))


def _is_due(frame: FrameType, condition: str) -> bool:
    """A condition that uses the variable of a comprehension is tested at each pass, as a print would be evaluated."""
    trace = frame.f_trace
    if condition and isinstance(trace, FrameTrace) and (statement := trace.position.statement) and statement.scopes:
        expression = _expression(frame.f_lineno, condition)
        if expression.scopes_used(statement):
            return expression.is_due(trace.position, frame.f_lineno)
    return not is_repeated_by_comprehension(frame)


def is_repeated_by_comprehension(frame: FrameType) -> bool:
    """Whether a line has begun already, and this moment is only a pass of its comprehension."""
    trace = frame.f_trace
    if not isinstance(trace, FrameTrace) or trace.last is None or not trace.last.is_pass:
        return False
    return trace.position.scope is not None and frame.f_lineno not in trace.position.scope.body_lines
