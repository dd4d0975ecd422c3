"""The dialog for one request: what is asked, and a form for the answer."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QWidget

from stepscope.debug.debugger import Debugger
from stepscope.graph.node_names import NodeNames
from stepscope.history.requests import StoredRequest
from stepscope.runtime.calls.in_doubt import is_about_changed_code
from stepscope_gui.panes.runs.labels import origin_of
from stepscope_gui.review.answering.panel import AnswerPanel
from stepscope_gui.review.request_view import RequestView
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_WIDTH = 440


class RequestDialog(QDialog):
    """The dialog that shows one request, with a form for its answer. It blocks nothing."""

    dismissed = Signal()
    """By Esc or the window's frame, which leave all requests for later. The button leaves only this one."""

    def __init__(self, parent: QWidget, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        super().__init__(parent)
        self.request = request
        catalog = debugger.history.catalog
        heading = _heading(request, NodeNames(debugger.topology).name(request.record.port))
        self.setWindowTitle(heading)
        self.setMinimumWidth(round(_WIDTH * theme.magnification()))
        run = catalog.runs.get(request.run)
        step = request.record.slot.partition(".")[0]
        where = f"{origin_of(run) if run else ''} · {catalog.run_name(request.run)} · step {step}"
        self._remaining = Label("", "dim")
        top = row(ElidedLabel(heading, bold=True, scale=1.2), self._remaining)
        top.setStretch(0, 1)
        self.answer = AnswerPanel(session, debugger, request)
        self.form = self.answer.form
        self.problem = self.answer.problem
        self.view = RequestView(session, debugger, request, is_compact=True, in_form=self.form.shown_fields)
        later = button("Later", super().reject)
        buttons = row(self.form.as_json, STRETCH, later, *self.answer.other_buttons, self.answer.send_button)
        parts = top, ElidedLabel(where, "dim"), self.view, self.answer, self.problem, buttons
        self.setLayout(column(*parts, margins=DIALOG_MARGINS, gap=10))
        self.answer.sent.connect(self.accept)

    def show_remaining(self, count: int) -> None:
        self._remaining.show_text(f"{count:,} more waiting" if count else "")

    def present(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()
        self.answer.focus_form()

    def reject(self) -> None:
        self.dismissed.emit()
        super().reject()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.answer.send()
        else:
            super().keyPressEvent(event)


def _heading(request: StoredRequest, port: str) -> str:
    if is_about_changed_code(request.record):
        return "A tool's code has changed"
    return f"Call in doubt at {port}" if request.record.call else f"Request from {port}"
