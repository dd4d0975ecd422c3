"""The audit's dialog. It is not modal, so a finding stays in sight while the user looks at its step."""

import asyncio
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QProgressBar, QScrollArea, QWidget

from stepscope.debug.control import auditing
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.findings import HANDLERS_DO_RUN, AuditReport, AuditScope
from stepscope_gui.shell.audit.finding import FindingCard
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, button, column, named, restyle, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

WithCode = Callable[[Debugger, Callable[[Debugger], Any]], Any]

_MOST_CARDS = 50
_ABOUT = (
    "An audit makes a fresh instance at each checkpoint of the selected run, replays the next step with the "
    "recorded answers and calls, and compares. The run is left as it is."
)
_ABOUT_WAITING = "Can this code resume every waiting run in the store? No handler runs for this."


class AuditDialog(QDialog):
    """The dialog that starts an audit, and shows its progress and its findings."""

    def __init__(self, parent: QWidget, session: Session, with_code: WithCode) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("Audit")
        self._session = session
        self._with_code = with_code
        self._task: asyncio.Task[None] | None = None
        self.cards: list[FindingCard] = []
        self.run = button("Audit this run", lambda: self._ask(is_waiting=False), primary=True)
        self.waiting = button("Check waiting runs", lambda: self._ask(is_waiting=True), hint=_ABOUT_WAITING)
        self.cancel = button("Cancel", self._stop)
        self.progress = named(QProgressBar(textVisible=False), "Progress")
        self.progress.setFixedHeight(6)
        self.status = Label(wrap=True, bold=True)
        self.remarks = Label("", "dim", wrap=True)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._cards = column(gap=8)
        self._results = QScrollArea(widgetResizable=True)
        self._results.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._results.setWidget(boxed(column(self._cards, self.status, self.remarks, STRETCH, gap=8)))
        buttons = row(self.run, self.waiting, self.cancel, STRETCH, button("Close", self.reject))
        about = Label(_ABOUT, wrap=True), Label(HANDLERS_DO_RUN, "changed", wrap=True)
        self.setLayout(column(*about, buttons, self.progress, self._results, margins=DIALOG_MARGINS, gap=10))
        self.resize(round(680 * theme.magnification()), 220)
        self.finished.connect(self._stop)
        session.opened.connect(self._forget)
        session.changed.connect(self._show_buttons)
        self._show_status("")
        self._show_buttons()

    @property
    def outcome(self) -> str:
        """`finding`, `clean`, or empty if no audit has ended."""
        if self.cards:
            return "finding"
        if self.status.property("tone") == "done":
            return "clean"
        return ""

    def present(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()
        if self.run.isEnabled():
            self.run.setFocus()
        else:
            self.setFocus()

    def _forget(self) -> None:
        self.reject()
        self._stop()
        self._show_status("")
        self.setWindowTitle("Audit")

    def _stop(self) -> None:
        task = self._task
        self._task = None
        if task is not None:
            task.cancel()
            self._show_status("The audit was cancelled.")
            self._show_buttons()

    def _show_buttons(self) -> None:
        is_busy = self._task is not None
        has_runs = self._session.selection is not None
        self.run.setEnabled(has_runs and not is_busy)
        self.waiting.setEnabled(has_runs and not is_busy)
        self.cancel.setVisible(is_busy)
        self.progress.setVisible(is_busy)

    def _show_status(self, status: str, tone: str = "", remarks: str = "") -> None:
        while self.cards:
            card = self.cards.pop()
            self._cards.removeWidget(card)
            card.hide()
            card.deleteLater()
        self.status.show_text(status)
        restyle(self.status, "tone", tone)
        self.remarks.show_text(remarks)

    def _ask(self, *, is_waiting: bool) -> None:
        def begin(debugger: Debugger) -> None:
            self._stop()
            self._task = self._session.spawn(
                self._audit(debugger, debugger.history.current_selection().run.id, is_waiting)
            )
            self._show_status("Loading the code…")
            self.progress.reset()
            self._show_buttons()
            self.cancel.setFocus()

        if is_waiting and self._session.target is not None:
            self._session.do(begin)
        else:
            self._session.do(lambda debugger: self._with_code(debugger, begin))

    async def _audit(self, debugger: Debugger, run: str, is_waiting: bool) -> None:
        assert debugger.workflow.controller is not None
        target = debugger.workflow.controller.target
        task = asyncio.current_task()
        heads = auditing.WaitingRuns(debugger.history.catalog, target)
        if is_waiting:
            self.setWindowTitle("Audit of the waiting runs")
        else:
            self.setWindowTitle(f"Audit of {debugger.history.catalog.run_name(run)}")

        def show_progress(report: AuditReport) -> None:
            self.progress.setRange(0, report.total)
            self.progress.setValue(report.done)
            self.status.show_text(auditing.progress_of(report, is_waiting=is_waiting))

        try:
            # In a process of its own, a replay shares no module with the live run, and can always be stopped.
            scope = heads.scope if is_waiting else lambda _: AuditScope([run])
            python = debugger.workflow.interpreter.python_for(target)
            report = await auditing.audit(
                debugger.history.store, target, scope, isolated=True, progress=show_progress, python=python
            )
        except StepscopeError as error:
            self._show_status("The audit could not be made.", "failed", str(error))
        else:
            self._show(report, auditing.outcome_of(report, is_waiting=is_waiting), heads.remarks)
        finally:
            if self._task is task:
                self._task = None
                self._show_buttons()
                next_button = self.cards[0].go if self.cards else self.run
                next_button.setFocus()

    def _show(self, report: AuditReport, outcome: str, remarks: list[str]) -> None:
        remarks = [*remarks, *report.remarks][:_MOST_CARDS]
        if len(report.findings) > _MOST_CARDS:
            remarks.insert(0, f"The first {_MOST_CARDS} are shown. stepscope audit --waiting lists them all.")
        self._show_status(outcome, "" if report.findings else "done", "\n".join(remarks))
        self.cards = [FindingCard(self._session, finding) for finding in report.findings[:_MOST_CARDS]]
        for card in self.cards:
            self._cards.addWidget(card)
            card.show()
        self._make_room()

    def _make_room(self) -> None:
        content = self._results.widget()
        assert content is not None
        lacking = content.heightForWidth(self._results.viewport().width()) - self._results.height() + 4
        tallest = self.screen().availableGeometry().bottom() - self.geometry().top()
        self.resize(self.width(), max(self.height(), min(self.height() + lacking, tallest, 620)))
