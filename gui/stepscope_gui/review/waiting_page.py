"""The page of Review mode for a request that waits."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.answering.panel import AnswerPanel
from stepscope_gui.review.request_page import RequestPage
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, button, column


class WaitingPage(RequestPage):
    """A request with the form for its answer."""

    done = Signal()
    """It was answered or skipped."""

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        answer = AnswerPanel(session, debugger, request)
        super().__init__(session, debugger, request, answer.form.shown_fields)
        self.answer = answer
        for editor in answer.form.take_long_texts():
            self.middle.addWidget(editor, 1)
        self.side.addLayout(column(Label("Your answer", bold=True), answer, answer.form.as_json))
        self.side.addStretch(1)
        skip = button("Skip for now", self.done.emit)
        for widget in (answer.problem, answer.draft_status, *answer.other_buttons, answer.send_button, skip):
            self.side.addWidget(widget)
        answer.show_refusal(request)
        answer.sent.connect(self.done)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.answer.send()
        else:
            super().keyPressEvent(event)
