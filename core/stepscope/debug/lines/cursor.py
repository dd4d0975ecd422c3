"""A position in a line recording, and the ways to move it."""

from functools import cached_property

from stepscope.debug.lines.dimming import Dimming
from stepscope.debug.lines.index import LineIndex, StackFrame, first_after, last_before
from stepscope.debug.lines.inline_values import InlineValues
from stepscope.debug.lines.passes import LoopIndex, LoopPass, LoopRun
from stepscope.debug.lines.places import Waypoint, find_place, place_in
from stepscope.debug.lines.reading_order import ReadingOrder
from stepscope.debug.lines.slots import SlotReader
from stepscope.debug.lines.values import RecordedValues
from stepscope.debug.signals import ChangeSignal
from stepscope.runtime.lines.recording import LineRecording, RecordedLine
from stepscope.values.tree import Tree


class LineCursor:
    """The selected moment of a recording that has at least one line, and the selected frame of its stack.

    The methods that look for a line give its moment, for `go_to`, or None if there is none.
    """

    def __init__(self, recording: LineRecording, moment: int | None = None) -> None:
        self.recording = recording
        self.changed = ChangeSignal()
        self.moment = recording.first if moment is None else moment
        self.level = 0
        """The selected frame, as an index into `stack`."""
        self.values = RecordedValues(recording)
        self.index = LineIndex(recording)
        self.slots = SlotReader(recording, self.values)
        self.loops = LoopIndex(self.index)
        self.inline_values = InlineValues(self.index, self.values, self.slots)
        self.dimming = Dimming(self.index)
        self._wanted_place: tuple[LoopRun, list[Waypoint]] | None = None
        """Where a series of moves between passes began, since some pass on the way may lack that line."""

    @cached_property
    def _order(self) -> ReadingOrder:
        return ReadingOrder(self.index)

    @property
    def line(self) -> RecordedLine:
        return self.recording.line_at(self.moment)

    def stack(self, moment: int | None = None) -> list[StackFrame]:
        """Innermost first."""
        return self.index.stack(self.moment if moment is None else moment)

    @property
    def selected(self) -> StackFrame:
        return self.stack()[self.level]

    def locals(self) -> dict[str, Tree]:
        """Of the selected frame, just before the line runs."""
        return self.values.variables(self.selected.frame.variables, self.moment)

    def globals(self) -> dict[str, Tree]:
        return self.values.variables(self.selected.frame.module, self.moment)

    def go_to(self, moment: int) -> None:
        self.moment = max(self.recording.first, min(moment, self.recording.end - 1))
        self.level = 0
        self._wanted_place = None
        self.changed.emit()

    def select_frame(self, level: int) -> None:
        self.level = level
        self.changed.emit()

    def next_line(self, *, backward: bool = False) -> int | None:
        """The selected frame's next line. After its last comes its caller's, and then the next handler call's."""
        frame = self.selected
        if backward and self.recording.first <= frame.moment < self.moment:
            return frame.moment
        found = self._next_in_frame(frame.number, self.moment, backward=backward)
        if found is None:
            found = self.out(backward=backward)
        if found is not None:
            return found
        if backward:
            return self._order.neighbour(self._order.strand(self.moment)[0], backward=True)
        return self._order.next_unstarted(self.moment)

    def next_of_any(self, *, backward: bool = False) -> int | None:
        """The next line, which leads into a call, or into the tasks and threads that this line started."""
        return self._order.neighbour(self.moment, backward=backward)

    def out(self, *, backward: bool = False) -> int | None:
        """The caller's next line, or backwards, the line that made the call. For a task, that is what started it."""
        callers = self.stack()[self.level + 1 :]
        starters = list(self._order.starting_frames(self.moment))
        if backward:
            return next((each.moment for each in [*callers, *starters][:1] if self.index.is_kept(each.moment)), None)
        end = self._order.strand(self.moment)[-1]
        choices = [(each.number, self.moment) for each in callers]
        choices += [(each.number, moment) for each in starters for moment in (end, each.moment)]
        found = (self._next_in_frame(frame, moment, backward=False) for frame, moment in choices)
        return next((each for each in found if each is not None), None)

    def run_of(self, file: str, line: int, *, backward: bool = False) -> int | None:
        """The next run of a line. A line of a long statement that Python does not stop at counts as its first."""
        lines = self.index.moments_by_line[file]
        if line not in lines:
            statements = [
                scope.statements[line] for scope in self.index.outline(file).walk() if line in scope.statements
            ]
            line = next((each for statement in statements for each in statement.lines if each in lines), line)
        return (last_before if backward else first_after)(lines.get(line, []), self.moment)

    def loop(self) -> LoopPass | None:
        """The innermost loop that the selected frame is in, or else the nearest of its callers."""
        for frame in [*self.stack()[self.level :], *self._order.starting_frames(self.moment)]:
            for each in reversed(self.loops.passes_at(frame)):
                if each.count and frame.line in each.run.loop.lines:
                    return each
        return None

    def go_to_pass(self, loop: LoopPass, number: int) -> None:
        """Passes count from 1. It stays at the same line, in the same called function, where that pass has it."""
        if not loop.count:
            return
        run = loop.run
        stack = self.stack()
        if self._wanted_place is None or self._wanted_place[0] is not run:
            self._wanted_place = run, place_in(self.index, run, loop.number, stack)
        self.moment = find_place(self.index, run, max(1, min(number, loop.count)), self._wanted_place[1])
        if self.level:
            self.level = max(self.level + len(self.stack()) - len(stack), 0)
        self.changed.emit()

    def _next_in_frame(self, frame: int, moment: int, *, backward: bool) -> int | None:
        """A comprehension is stepped over as a whole, whether or not Python gives it a frame."""
        moments = self.index.moments_by_frame[frame]
        if backward:
            found = last_before(moments, moment)
            run = None if found is None else self.loops.comprehension_at(found)
            return found if run is None else run.start
        latest = last_before(moments, moment + 1)
        run = None if latest is None else self.loops.comprehension_at(latest)
        return first_after(moments, moment if run is None else max(moment, run.last))
