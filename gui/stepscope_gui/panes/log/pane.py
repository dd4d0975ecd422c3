"""The log of the viewed branch: what ran, printed, streamed and failed, each line with its step."""

import bisect
from collections.abc import Sequence
from itertools import groupby

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.step_log import LogLine, log_of, note_lines, plain_log_of
from stepscope.debug.queries.step_story import StepStory
from stepscope.graph.node_names import NodeNames
from stepscope.history.records import STREAMED_NOTE_KINDS, Note
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_ROLES = {
    **dict.fromkeys(("failed", "error", "critical", "stderr"), "failed"),
    **dict.fromkeys(("request", "dropped", "retry", "warning", "undeclared", "edit", "console"), "changed"),
    **dict.fromkeys(("output", "answer"), "done"),
    **dict.fromkeys(("stdout", "stream", "event", "info", "turn"), "accent"),
}
_PRINTED = ("stdout", "stderr", "failed", "console", "retry")
"""The kinds of line whose columns may matter."""
_TOLD = ("sent", "input")


class LogPane(Pane):
    """The pane that shows the log of the selected branch."""

    title = "Log"
    empty_text = "What handlers send, print and log appears here, each line with its step. Press Run (F5)."

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self._traces = traces
        self._scrolled_to: object = None
        self.table = Table("Log", (5, 18, 9, 0))
        self.table.set_row_height(1.4)
        self.set_content(column(self.table, margins=(0, 4, 0, 0)), self.table)
        self.table.row_selected.connect(session.select)

    def reset(self) -> None:
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        output = debugger.console.chunks[-1:], len(debugger.console.chunks)
        return super().depends_on(debugger), debugger.history.catalog.version, self._traces.version, output

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        if selection is None:
            return self.empty_text
        segment_counts = [
            (segment, self._traces.activity(selection, segment).log_ends, count)
            for segment, count in selection.line.segment_counts
        ]
        starts = [0]
        for _, ends, count in segment_counts:
            read = min(count, len(ends))
            line_count = ends[read - 1] if read else 0
            starts.append(starts[-1] + line_count)
        names = self._traces.names(selection)
        tail = _unstored(debugger, selection, names or NodeNames())
        if self._traces.problem:
            tail.append(Row([Cell(self._traces.problem, "failed")], is_heading=True))
        logs: dict[str, Sequence[LogLine]] = {}

        def make(number: int) -> Row:
            if number >= starts[-1]:
                return tail[number - starts[-1]]
            stretch = bisect.bisect_right(starts, number) - 1
            segment, ends, _ = segment_counts[stretch]
            index = bisect.bisect_right(ends, number - starts[stretch])
            id = segment.id_at(index)
            reader = selection.catalog.reader
            record = reader.record(id)
            if id not in logs:
                logs[id] = plain_log_of(StepStory(reader, id, record, names)) if names else log_of(record)
            line = logs[id][number - starts[stretch] - ends[index]]
            is_later = (selection.line.position_of(id) or 0) > selection.position
            return _row(record.step, line, id, "accent" if id == selection.checkpoint else "", is_later)

        self.table.set_rows(LazyRows(starts[-1] + len(tail), make))
        segment, index = selection.line.locate(selection.position)
        stretch = [each[0] for each in segment_counts].index(segment)
        ends = segment_counts[stretch][1]
        if selection.is_at_head:
            last = self.table.rows.rowCount()
        elif index < len(ends):
            last = starts[stretch] + ends[index]
        else:
            last = 0
        if self._scrolled_to != (selection.checkpoint, last) and self.table.subject != selection.checkpoint:
            self.table.set_current_row(None)
            self.table.bring_into_view(last - 1)
        self._scrolled_to = selection.checkpoint, last
        return None


def _row(step: int, line: LogLine, checkpoint: str | None, tint: str = "", is_later: bool = False) -> Row:
    role = _ROLES.get(line.kind, "dim")
    text_role = "text"
    if is_later:
        text_role = "dim"
    elif role in ("dim", "failed") and line.kind not in _TOLD:
        text_role = role
    who = Cell(line.who, "dim" if is_later else "text", names=[line.who])
    text = Cell(line.text, text_role, line.kind in _PRINTED)
    return Row([Cell(str(step), "dim", True), who, Cell(line.kind, role), text], checkpoint, tint)


def _unstored(debugger: Debugger, selection: Selection, names: NodeNames) -> list[Row]:
    """The rows of the step after the branch's last checkpoint: why it failed, or its output so far."""
    head = selection
    if not selection.is_at_head:
        head = selection.moved_to(len(selection.line))
    step = head.checkpoint_data.step + 1 if head.checkpoint_data else 0
    lines: list[LogLine] = []
    for failure in head.failures:
        lines += [line for note in failure.notes for line in note_lines(failure.executor, note)]
        lines += note_lines(failure.executor, Note("failed", failure.traceback or failure.message))
    if head.is_present and debugger.console.run == selection.segment.run:
        current = (each for each in debugger.console.chunks if each.step == step)
        for (executor, kind), pieces in groupby(current, key=lambda each: (each.executor, each.note.kind)):
            notes = [each.note for each in pieces]
            if kind in STREAMED_NOTE_KINDS:
                notes = [Note(kind, "".join(each.text for each in notes))]
            for note in notes:
                lines += note_lines(executor, note)
    return [_row(step, line._replace(who=names.name(line.who)), head.checkpoint) for line in lines]
