"""What was recalled up to the selected checkpoint, with scores, and what was remembered. The newest comes first.

For a graph of another framework, the pane shows its long-term store instead.
"""

from collections.abc import Iterator
from itertools import islice

from stepscope.debug.agents.calls import AgentCall, AgentCallHistory, MemoryEntry, memory_use_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.history.document import CheckpointData
from stepscope.history.items import store_section
from stepscope.values.display import preview
from stepscope_gui.panes.memory.long_term_view import LongTermView
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.table import Cell, Row, Table

_PAGE = 50
_WIDTH = 300
_MORE = object()


class MemoryPane(CheckpointPane):
    """The pane that lists what an agent recalled and remembered, or the items of a long-term store."""

    title = "Memory"
    empty_text = "Nothing was recalled or remembered up to this step. Select a later one."

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self._traces = traces
        self.table = Table("Memory", (6, 0, 14, 9), ("Score", "Text", "Source", "Written by"))
        self.table.row_activated.connect(self._enter)
        self.long_term = LongTermView(session)
        self.set_content(column(self.table, self.long_term), self.table)
        self.reset()

    def reset(self) -> None:
        self.table.set_rows([])
        self.long_term.reset()
        self._most = _PAGE
        self._checkpoint = ""

    def depends_on(self, debugger: Debugger) -> object:
        return super().depends_on(debugger), self._traces.version

    def _enter(self, subject: object) -> None:
        if isinstance(subject, MemoryEntry):
            show_in_full(self, self.session, subject.source or "Memory", subject.text)
        elif isinstance(subject, AgentCall):
            self.session.select(subject.checkpoint)
        else:
            self._most *= 4
            self.force_refresh()

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        has_store = store_section(checkpoint.document) is not None
        self.table.setVisible(not has_store)
        self.long_term.setVisible(has_store)
        self.setFocusProxy(self.long_term.table if has_store else self.table)
        if has_store:
            self.long_term.show_checkpoint(selection, checkpoint)
            return None
        return self._show_agent_calls(selection, checkpoint)

    def _show_agent_calls(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        call_history = AgentCallHistory(
            selection.line, selection.position, lambda segment: self._traces.agent_calls(selection, segment)
        )
        calls = list(islice(call_history.calls("recall", "remember"), self._most + 1))
        rows = [row for call in calls[: self._most] for row in _rows(selection, call)]
        if len(calls) > self._most:
            rows.append(Row([Cell("Double-click to show earlier ones…", "accent")], _MORE, is_heading=True))
        self.table.set_rows(rows)
        if self._checkpoint != checkpoint.id:
            self._checkpoint = checkpoint.id
            self.table.set_current_row(None)
            self.table.scrollToTop()
        return None if rows else self.empty_text


def _rows(selection: Selection, call: AgentCall) -> Iterator[Row]:
    use = memory_use_of(selection.catalog.record_store, selection.tree.root, call)
    who = f"Step {call.step}: {call.executor}"
    if use.query is None:
        heading = f"{who} remembered"
    else:
        verb = "recalled" if use.entries else "recalled nothing"
        heading = f"{who} {verb} for “{preview(use.query, _WIDTH, quote=False)}”"
    how = [use.by and f"by {use.by}", use.memory]
    if call.use.how == "reused":
        how.append("reused")
    tint = "changed" if call.checkpoint == selection.checkpoint else ""
    heading = " · ".join(filter(None, (heading, *how)))
    yield Row([Cell(heading, bold=use.query is not None)], call, tint, heading, is_heading=True)
    for entry in use.entries:
        writer = ""
        if use.query is None or entry.history == selection.tree.root:
            writer = "this history"
        elif entry.history:
            writer = selection.catalog.run_name(entry.history)
        cells = [
            Cell("" if entry.score is None else f"{entry.score:.2f}", "accent", mono=True),
            Cell(preview(entry.text, _WIDTH, quote=False), "dim" if use.query is None else "text"),
            Cell(entry.source, "dim"),
            Cell(writer, "dim"),
        ]
        yield Row(cells, entry, hint=f"{entry.text}\n\n{entry.source}".strip())
