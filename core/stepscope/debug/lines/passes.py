"""The passes of loops, worked out from the order in which a frame's lines ran."""

import ast
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from stepscope.debug.lines.index import LineIndex, StackFrame, within
from stepscope.debug.lines.outline import SourceLoop, SourceScope, SourceStatement


@dataclass(eq=False)
class LoopRun:
    """One run of a loop, from when it is entered until it is left."""

    frame: int
    loop: SourceLoop
    start: int
    last: int
    """The moment of its frame's last line within it."""
    passes: list[int] = field(default_factory=list)
    """The moment at which each begins."""
    closing: int | None = None
    """The run of its head that only ended it."""
    has_beginning: bool = True

    def moments_of(self, number: int) -> range:
        """Of one pass, counted from 1. Its frame's lines begin within them."""
        if number < len(self.passes):
            return range(self.passes[number - 1], self.passes[number])
        return range(self.passes[-1], self.last + 1 if self.closing is None else self.closing)


@dataclass(frozen=True)
class LoopPass:
    """The pass that a loop is in at some moment, or its last if it has ended."""

    run: LoopRun
    number: int
    """From 1. It is 0 for a loop that made none."""
    count: int
    is_open_ended: bool = False
    """Whether the loop is still running, in a live run."""

    @property
    def line(self) -> int:
        return self.run.loop.head.start

    @property
    def text(self) -> str:
        if not self.count:
            return "no passes" if self.run.has_beginning and not self.is_open_ended else ""
        if not self.run.has_beginning:
            return f"pass {self.number:,} of the {self.count:,} recorded"
        return f"pass {self.number:,} of {self.count:,}{' so far' if self.is_open_ended else ''}"


class LoopIndex:
    """The runs of each frame's loops. A frame's are found once, when they are first needed."""

    def __init__(self, index: LineIndex) -> None:
        self._index = index
        self._recording = index.recording
        self._runs: dict[int, dict[SourceLoop, list[LoopRun]]] = {}

    def passes_at(self, frame: StackFrame) -> list[LoopPass]:
        """Of the loops that the frame is in, and of those that it has finished in the same pass. Outer ones first."""
        found: dict[SourceLoop, LoopPass | None] = {}
        for loop, runs in self._runs_of(frame.number).items():
            latest = bisect_right(runs, frame.moment, key=lambda run: run.start) - 1
            outer = [each for other, each in found.items() if loop.head.start in other.lines]
            found[loop] = None
            if latest >= 0 and all(each is not None and runs[latest].start >= start_of(each) for each in outer):
                run = runs[latest]
                number = max(bisect_right(run.passes, frame.moment), min(len(run.passes), 1))
                found[loop] = LoopPass(run, number, len(run.passes))
        return [each for each in found.values() if each is not None and _has_begun(each.run, frame.moment)]

    def comprehension_at(self, moment: int) -> LoopRun | None:
        """The run of a comprehension that has no frame of its own, if this moment is in one."""
        frame = self._index.frame_at(moment)
        statement = self._index.statement_at(moment)
        if statement is None or not statement.may_be_inlined or self._has_comprehension_frames:
            return None
        runs = self._runs_of(frame).get(_inlined_loop(statement), [])
        latest = bisect_right(runs, moment, key=lambda run: run.start) - 1
        return runs[latest] if latest >= 0 and moment <= runs[latest].last else None

    @cached_property
    def _has_comprehension_frames(self) -> bool:
        return any(frame.function in ("<listcomp>", "<setcomp>", "<dictcomp>") for frame in self._recording.frames)

    @cached_property
    def _causes(self) -> set[int]:
        return {change.cause for each in self._recording.objects for change in each.changes}

    def _runs_of(self, frame: int) -> dict[SourceLoop, list[LoopRun]]:
        if frame not in self._runs:
            scope = self._index.scope(frame)
            self._runs[frame] = {} if scope is None else self._find_runs(frame, scope)
        return self._runs[frame]

    def _find_runs(self, frame: int, scope: SourceScope) -> dict[SourceLoop, list[LoopRun]]:
        moments = self._index.moments_by_frame[frame]
        lines = [self._recording.line_at(moment).line for moment in moments]
        inlined = [] if self._has_comprehension_frames else [s for s in scope.each_statement() if s.may_be_inlined]
        is_counted = {_inlined_loop(each): _is_countable(each, scope) for each in inlined}
        found = {}
        for loop in [*scope.loops, *is_counted]:
            runs = _runs_within(frame, loop, moments, lines)
            if runs and runs[0].start == moments[0]:
                runs[0].has_beginning = self._index.has_beginning(frame)
            for run in runs if loop.form != "block" and is_counted.get(loop, True) else []:
                self._count_repeats(run, within(moments, run.start, run.last + 1))
            found[loop] = runs
        return found

    def _count_repeats(self, run: LoopRun, moments: list[int]) -> None:
        """Without a body on lines of its own, each pass is a run of the line that the loop jumps back to."""
        if run.loop.form == "comprehension":
            run.passes = [moment for moment in moments if self._recording.line_at(moment).is_pass]
            return
        moments = [moment for moment in moments if not self._recording.line_at(moment).is_pass]
        if not moments:
            return
        lines = [self._recording.line_at(moment).line for moment in moments]
        repeated = Counter(lines).most_common(1)[0][0]
        run.passes = [moment for moment, line in zip(moments, lines, strict=True) if line == repeated]
        if not self._is_a_pass(run):
            run.closing = run.passes.pop()

    def _is_a_pass(self, run: LoopRun) -> bool:
        """Whether the last run of a loop's only line did more than find that the loop is over."""
        ending = self._recording.line_at(run.last).ending
        if ending is not None and ending.how != "returned":
            return True
        if ending is None and run.last == self._index.moments_by_frame[run.frame][-1]:  # it is still running
            return True
        return run.passes[-1] in self._causes


def start_of(current: LoopPass) -> int:
    """Lines of the loop that ran before this moment belong to an earlier pass."""
    return current.run.passes[current.number - 1] if current.number > 1 else current.run.start


def _has_begun(run: LoopRun, moment: int) -> bool:
    """A statement may do much else before its comprehension, or never come to it."""
    return run.loop.form != "comprehension" or (bool(run.passes) and run.passes[0] <= moment)


def _inlined_loop(statement: SourceStatement) -> SourceLoop:
    return SourceLoop("comprehension", statement.lines, statement.lines)


def _is_countable(statement: SourceStatement, scope: SourceScope) -> bool:
    """The recording does not tell the passes of two comprehensions in one statement apart."""
    if any(loop.head.start == statement.lines.start for loop in scope.loops):
        return False
    return sum(not isinstance(each, (ast.Lambda, ast.GeneratorExp)) for each in statement.expressions) == 1


def _runs_within(frame: int, loop: SourceLoop, moments: list[int], lines: list[int]) -> list[LoopRun]:
    """A pass begins with a run of the head that leads on into the body."""
    runs: list[LoopRun] = []
    run = None
    for moment, line in zip(moments, lines, strict=True):
        if line not in loop.lines:
            run = None
            continue
        if run is None:
            run = LoopRun(frame, loop, moment, moment)
            runs.append(run)
        run.last = moment
        if loop.form != "block":
            continue
        if line in loop.head:
            run.closing = moment if run.closing is None else run.closing
        elif run.closing is not None or not run.passes:
            run.passes.append(moment if run.closing is None else run.closing)
            run.closing = None
    return runs
