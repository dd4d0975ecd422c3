"""The viewed branch's recorded calls: a list of them, and the selected one in full."""

import bisect

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QPushButton, QSplitter

from stepscope.debug.calls.one_line import call_text, result_text
from stepscope.debug.calls.origins import Origin
from stepscope.debug.calls.related import RelatedCalls
from stepscope.debug.calls.view import CallView
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.call_rows import call_rows, status_of
from stepscope.errors import StepscopeError
from stepscope_gui.panes.calls.commands import CallCommands
from stepscope_gui.panes.calls.contents import CallContents
from stepscope_gui.panes.calls.details import CallDetails
from stepscope_gui.panes.calls.labels import STATUS_MARKS, joined, name_of, tokens_text
from stepscope_gui.panes.calls.origin_links import OriginLinks
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import button, column, row, tip
from stepscope_gui.widgets.item_list import AGES_CHANGE_MS
from stepscope_gui.widgets.menus import MenuEntries
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_ROWS_AT_FIRST = 3


class CallsPane(Pane):
    """The pane that lists the recorded calls of the selected branch, and shows one of them."""

    title = "Calls"
    empty_text = (
        "This branch has made no recorded call yet.\n"
        "Model calls, tool calls, and calls through ctx.effect and ctx.read appear here."
    )

    def __init__(self, session: Session, traces: TraceCache, actions: Actions) -> None:
        super().__init__(session)
        self._traces = traces
        self.commands = CallCommands(session, actions, self, lambda: self._call)
        self.table = Table("Calls", (4, 8, 0, 15, 9, 0), ("Step", "By", "Call", "Status", "Age", "Result"))
        self.table.horizontalHeader().hide()  # the call needs the height; screen readers still get the headings
        self.table.optional_columns = (4, 1)
        self.table.set_row_height(1.4)
        self.bypass = QCheckBox("Bypass cache")
        self.bypass.setToolTip(tip("New runs and branches make every read and model call anew. Effects are reused."))
        self._buttons = {action: self._button_for(action) for action in self.commands.all}
        self.details = CallDetails(session, row(*self._buttons.values()), self.bypass)
        self._splitter = QSplitter(Qt.Orientation.Vertical)
        self._splitter.addWidget(self.table)
        self._splitter.addWidget(self.details)
        self._splitter.setStretchFactor(1, 1)
        self._is_split = False
        self.set_content(column(self._splitter), self.table)
        self.bypass.clicked.connect(lambda: session.do(self._set_bypass))
        self.table.row_selected.connect(self._pick)
        self.table.row_activated.connect(self._show_in_full)
        self.table.menu_for = self.menu_for
        self.details.followed.connect(self._follow)
        self.details.unfolded.connect(self._find_origins)
        session.changed.connect(self._offer_while_hidden)
        self.startTimer(AGES_CHANGE_MS)
        self.reset()

    def _button_for(self, action: QAction) -> QPushButton:
        made = button(action.text(), action.trigger, primary=action is self.commands.resend)
        made.setToolTip(action.toolTip())
        return made

    def timerEvent(self, event: object) -> None:
        self.force_refresh()

    def reset(self) -> None:
        self._related: RelatedCalls | None = None
        self._rows_for: object = None
        self._call: CallRow | None = None
        self._origins = OriginLinks(self.session)
        self.details.contents = None
        self.table.set_rows([])
        self.commands.offer_for(None)

    def depends_on(self, debugger: Debugger) -> object:
        selection = debugger.history.selection
        return (
            super().depends_on(debugger),
            selection and selection.call,
            debugger.history.catalog.version,
            self._traces.version,
            debugger.workflow.busy,
        )

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        if selection is None:
            return self.empty_text
        related = self._read_rows(selection)
        rows = related.rows
        self.table.set_rows(LazyRows(len(rows), lambda number: _row(selection, rows[number])))
        self.bypass.setChecked(debugger.workflow.reuse.bypasses_reads)
        if not rows:
            self._offer(None, None)
            return self._traces.problem or self.empty_text
        if not self._is_split:
            self._is_split = True
            self._splitter.setSizes([_ROWS_AT_FIRST * self.table.verticalHeader().defaultSectionSize() + 2, 1])
        number = _number_to_show(selection, related)
        self.table.set_current_row(number, scroll=rows[number] != self._call)
        self._show_call(selection, related, number)
        return None

    def _read_rows(self, selection: Selection) -> RelatedCalls:
        index = selection.catalog.calls(selection.tree.root)
        if self._related is None or self._related.index is not index:
            self._related = RelatedCalls(index)
        now = selection.segment, selection.catalog.version, self._traces.version
        if self._rows_for != now:
            self._related.rows = call_rows(selection, lambda segment: self._traces.uses(selection, segment))
            self._rows_for = now
        return self._related

    def _show_call(self, selection: Selection, related: RelatedCalls, number: int) -> None:
        call_row = related.rows[number]
        contents = self.details.contents
        try:
            if contents is None or not contents.is_of(related, number):
                self.stop_work()
                contents = CallContents(related, number)
            self.details.show_call(contents, call_row, *status_of(selection, call_row, contents.call.attempt))
        except StepscopeError as error:  # the list stays, so that another call can be selected
            self._offer(None, None)
            self.details.show_problem(str(error))
            return
        self._offer(call_row, contents.call)
        if not self.is_working:
            self._find_origins()

    def _find_origins(self) -> None:
        contents = self.details.contents
        selection = self.session.selection
        if contents is not None and selection is not None and not contents.origins.keys() >= set(contents.shown):
            self.start_work(self._origins.find(selection, contents, self.details.show_sides))

    def _offer(self, call_row: CallRow | None, call: CallView | None) -> None:
        self._call = call_row
        self.commands.offer_for(call)
        for action, each in self._buttons.items():
            each.setText(action.text())
            if not action.isEnabled() and self.window().focusWidget() is each:
                self.table.setFocus()  # or Qt would pass the focus on to some other button
            each.setEnabled(action.isEnabled())
        for action in (self.commands.resend, self.commands.trial):
            self._buttons[action].setVisible(call is not None and call.kind == "model")

    def _offer_selected(self) -> None:
        selection = self.session.selection
        if selection is None or selection.call is None:
            self._offer(None, None)
        else:
            outline = selection.catalog.calls(selection.tree.root).outline(selection.call.attempt)
            self._offer(selection.call, CallView(outline))

    def _offer_while_hidden(self) -> None:
        """The menus then act on the call that is selected in the checkpoint list."""
        selection = self.session.selection
        if not self.isVisible() and (self._call or (selection and selection.call)):
            self.session.do(lambda debugger: self._offer_selected())

    def _pick(self, call: CallRow) -> None:
        self.session.do(lambda debugger: debugger.history.select_call(call))

    def _follow(self, origin: Origin) -> None:
        if origin.call is not None:
            self._pick(origin.call)
        elif origin.source is not None:
            self.session.source_asked.emit(*origin.source)
        else:
            self.session.select(origin.checkpoint)

    def menu_for(self, call: CallRow) -> MenuEntries:
        self._pick(call)
        self.session.do(lambda debugger: self._offer_selected())
        return [("Show in full", lambda: self._show_in_full(call)), *self.commands.menu_entries()]

    def _show_in_full(self, call: CallRow) -> None:
        def show(debugger: Debugger) -> None:
            selection = debugger.history.current_selection()
            attempt = selection.catalog.calls(selection.tree.root).attempt(call.attempt)
            record = attempt.record
            outcome = attempt.outcome
            details = {"args": record.args, "kwargs": record.kwargs}
            if record.keyed:
                details["key"] = record.key
            if outcome is not None and attempt.is_done:
                details["result"] = outcome.result
            elif outcome is not None:
                details["error"] = outcome.error
            show_in_full(self, self.session, f"{record.name}, by {record.executor}", details)

        self.session.do(show)

    def _set_bypass(self, debugger: Debugger) -> None:
        debugger.workflow.reuse.bypasses_reads = self.bypass.isChecked()


def _last_step(selection: Selection) -> int:
    """The last step whose calls are in the selection's past. At the head, that is one which has not ended."""
    step = selection.checkpoint_data.step if selection.checkpoint_data else 0
    return step + selection.is_at_head


def _number_to_show(selection: Selection, related: RelatedCalls) -> int:
    """The selected call or else the last one so far, of which a time or a random number is the least telling."""
    rows = related.rows
    if (chosen := selection.call) is not None:
        first = bisect.bisect_left(rows, chosen.step, key=lambda each: each.step)
        for number in range(first, bisect.bisect_right(rows, chosen.step, key=lambda each: each.step)):
            if rows[number].attempt == chosen.attempt and rows[number].is_reused == chosen.is_reused:
                return number
    last = max(bisect.bisect_right(rows, _last_step(selection), key=lambda each: each.step) - 1, 0)
    telling = (number for number in range(last, -1, -1) if not related.index.is_value(rows[number].attempt))
    return next(telling, last)


def _row(selection: Selection, call: CallRow) -> Row:
    index = selection.catalog.calls(selection.tree.root)
    if index.is_model_call(call.attempt):  # its conversation would be slow to read for each row
        attempt = index.outline_with_result(call.attempt)
        view = CallView(attempt)
        asked = joined(name_of(view), tokens_text(view))
    else:
        attempt = index.attempt(call.attempt)
        asked = call_text(attempt, 600)
    record = attempt.record
    status, remark = status_of(selection, call, attempt)
    mark, role = STATUS_MARKS[status]
    tone = "dim" if call.step > _last_step(selection) else "text"
    result = result_text(attempt, 600)
    cells = [
        Cell(str(call.step), "dim", True),
        Cell(record.executor, tone),
        Cell(asked, tone, True, bold=record.how == "effect"),
        Cell(f"{mark} {joined(status, remark)}", role),
        Cell(age(attempt.outcome.at if attempt.outcome else record.at), "dim"),
        Cell(result, "failed" if status == "failed" else tone, True),
    ]
    hint = f"{record.role or record.how}, by {record.executor}: {asked}\n{joined(status, remark)}: {result}"
    return Row(cells, call, hint=hint)
