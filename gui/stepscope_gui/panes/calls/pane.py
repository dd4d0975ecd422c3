"""The viewed branch's recorded calls, and the ways to make one again or to answer it by hand."""

from PySide6.QtWidgets import QCheckBox

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.call_rows import CallRow, call_rows, call_text, checkpoint_before, result_text, status_of
from stepscope.history.effects import Attempt, ReuseOptions, call_of
from stepscope.history.records import Redo
from stepscope_gui.panes.calls.replace_dialog import open_replace
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, STRETCH, button, column, row, tip
from stepscope_gui.widgets.dialogs import show_value
from stepscope_gui.widgets.item_list import AGES_CHANGE_MS
from stepscope_gui.widgets.menus import MenuEntries
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_MARKS = {
    "done": ("✓", "done"),
    "reused": ("↺", "accent"),
    "failed": ("✕", "failed"),
    "in doubt": ("?", "changed"),
    "under way": ("…", "accent"),
}


class EffectsPane(Pane):
    """The pane that lists the recorded calls of the selected branch."""

    title = "Effects"
    empty_text = "This branch has made no recorded call yet.\nCalls through ctx.effect and ctx.read appear here."

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self._traces = traces
        self._commands = Commands(session, self)
        self._rows: list[CallRow] = []
        self._rows_for: object = None
        self.table = Table("Effects", (4, 8, 0, 15, 9, 0), ("Step", "By", "Call", "Status", "Age", "Result"))
        self.table.optional_columns = (1, 4)
        self.table.set_row_height(1.4)
        self.again = button(
            "Refresh", self._again, hint="Go back to before this call, and make it anew on a new branch"
        )
        self.type_result = button("Type a result…", self._type, hint="Fork with a result of your own for this call")
        self.bypass = QCheckBox("Bypass cache")
        self.bypass.setToolTip(tip("New runs and branches make every read and model call anew. Effects are reused."))
        tools = row(self.again, self.type_result, STRETCH, self.bypass, margins=PANE_MARGINS)
        self.set_content(column(tools, self.table, gap=2), self.table)
        self.bypass.clicked.connect(lambda: session.do(self._set_bypass))
        self.table.row_selected.connect(self._pick)
        self.table.row_activated.connect(self._show)
        self.table.menu_for = self._menu
        self.startTimer(AGES_CHANGE_MS)

    def timerEvent(self, event: object) -> None:
        self.force_refresh()

    def reset(self) -> None:
        self._rows = []
        self._rows_for = None
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        return (
            super().depends_on(debugger),
            debugger.history.catalog.version,
            self._traces.version,
            debugger.workflow.busy,
        )

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        if selection is None:
            return self.empty_text
        chosen = self.table.subject
        now = selection.segment, debugger.history.catalog.version, self._traces.version
        if self._rows_for != now:
            self._rows = call_rows(selection, lambda segment: self._traces.uses(selection, segment))
            self._rows_for = now
        rows = self._rows
        self.table.set_rows(LazyRows(len(rows), lambda number: self._row(selection, rows[number])))
        self.table.set_current_row(rows.index(chosen) if chosen in rows else None, scroll=False)
        if self.table.subject is None:
            step = 0
            if selection.checkpoint_data is not None:
                step = selection.checkpoint_data.step
                if selection.is_at_head:
                    step += 1  # the calls of a step that has not ended count too
            self.table.bring_into_view(sum(each.step <= step for each in rows) - 1)
        self.bypass.setChecked(debugger.workflow.reuse.bypasses_reads)
        self._offer()
        if not rows:
            return self._traces.problem or self.empty_text
        return None

    def _attempt(self, call: CallRow) -> Attempt:
        selection = self.session.selection
        assert selection is not None
        return selection.catalog.calls(selection.tree.root).attempt(call.attempt)

    def _row(self, selection: Selection, call: CallRow) -> Row:
        attempt = selection.catalog.calls(selection.tree.root).attempt(call.attempt)
        record = attempt.record
        outcome = attempt.outcome
        status, remark = status_of(selection, call, attempt)
        mark, role = _MARKS[status]
        step = selection.checkpoint_data.step if selection.checkpoint_data else 0
        tone = "dim" if call.step > step + selection.is_at_head else "text"
        details = [status, remark] if remark else [status]
        hint = [
            f"{record.how}, by {record.executor}: {call_text(attempt, 600)}",
            f"{', '.join(details)}: {result_text(attempt, 600)}",
        ]
        if record.keyed:
            hint.append(f"Idempotency key {record.key}")
        if record.max_age is not None:
            hint.append(f"Made anew once it is {record.max_age:,g} s old")
        cells = [
            Cell(str(call.step), "dim", True),
            Cell(record.executor, tone),
            Cell(call_text(attempt), tone, True, bold=record.how == "effect"),
            Cell(f"{mark} {' · '.join(details)}", role),
            Cell(age(outcome.at if outcome else record.at), "dim"),
            Cell(result_text(attempt), "failed" if status == "failed" else tone, True),
        ]
        return Row(cells, call, "accent" if call.step == step else "", "\n".join(hint))

    def _offer(self) -> None:
        call = self.table.subject
        debugger = self.session.debugger
        for each in (self.again, self.type_result):
            each.setEnabled(call is not None and debugger is not None and not debugger.workflow.busy)
        self.again.setText("Refresh" if call is None else self._verb(call))

    def _verb(self, call: CallRow) -> str:
        selection = self.session.selection
        if selection is None:
            return "Refresh"
        begun = selection.catalog.calls(selection.tree.root).begun.get(call.attempt)
        return "Redo" if begun and begun.how == "effect" else "Refresh"

    def _pick(self, call: CallRow) -> None:
        self._offer()
        self.session.do(
            lambda d: d.history.select(call.checkpoint or checkpoint_before(d.history.current_selection(), call))
        )

    def _menu(self, call: CallRow) -> MenuEntries:
        return [
            ("Show in full", lambda: self._show(call)),
            (self._verb(call), lambda: self._again(call)),
            ("Type a result…", lambda: self._type(call)),
        ]

    def _show(self, call: CallRow) -> None:
        def show(debugger: Debugger) -> None:
            attempt = self._attempt(call)
            record = attempt.record
            outcome = attempt.outcome
            details = {"args": record.args, "kwargs": record.kwargs}
            if record.keyed:
                details["key"] = record.key
            if outcome is not None and attempt.is_done:
                details["result"] = outcome.result
            elif outcome is not None:
                details["error"] = outcome.error
            show_value(self, f"{record.name}, by {record.executor}", details)

        self.session.do(show)

    def _again(self, call: CallRow | None = None) -> None:
        def fork(debugger: Debugger, call: CallRow) -> object:
            before = checkpoint_before(debugger.history.current_selection(), call)
            choices = ReuseOptions(Redo(calls=(call_of(call.attempt),)))
            return self._commands.with_code(debugger, lambda debugger: debugger.workflow.fork(before, choices))

        if chosen := call or self.table.subject:
            self.session.do(lambda debugger: fork(debugger, chosen))

    def _type(self, call: CallRow | None = None) -> None:
        def ask(debugger: Debugger, call: CallRow) -> None:
            before = checkpoint_before(debugger.history.current_selection(), call)
            open_replace(self, self.session, before, self._attempt(call))

        if chosen := call or self.table.subject:
            self.session.do(lambda debugger: ask(debugger, chosen))

    def _set_bypass(self, debugger: Debugger) -> None:
        debugger.workflow.reuse.bypasses_reads = self.bypass.isChecked()
