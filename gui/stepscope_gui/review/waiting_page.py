"""The page of Review mode for a request that waits."""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence

from stepscope.debug.debugger import Debugger
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.answering.form import AnswerForm
from stepscope_gui.review.answering.panel import AnswerPanel
from stepscope_gui.review.repeat_guard import RepeatGuard
from stepscope_gui.review.request_page import RequestPage, scrolling
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, is_enter, named


class WaitingPage(RequestPage):
    """The page for a request that waits, with the form for its answer."""

    skipped = Signal()

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest, guard: RepeatGuard) -> None:
        answer = AnswerPanel(session, debugger, request)
        super().__init__(session, debugger, request, answer.form.shown_fields)
        self.answer = answer
        self._guard = guard
        self._has_typed = False
        """Since the focus was last put into the form."""
        for editor in answer.form.take_wide_parts():
            self.middle.addWidget(editor, 1)
        fields = column(answer, answer.form.as_json, STRETCH, gap=8)
        self._label_send_button()
        sending_buttons = *answer.other_buttons, answer.send_button
        self.side.addWidget(Label("Your answer", bold=True))
        self.side.addWidget(scrolling(fields), 1)
        skip = button("Skip for now", self.skipped.emit, hint="Leave it waiting, and go to the next (Ctrl+L)")
        for widget in (answer.problem, answer.draft_status, *sending_buttons, skip):
            self.side.addWidget(widget)
        answer.show_refusal(request)
        answer.form.edited.connect(self._note_edit)
        answer.sent.connect(guard.prolong)
        guard.watch(sending_buttons, answer.form.edited)

    def _label_send_button(self) -> None:
        words = self.answer.form.send_text
        if words == AnswerForm.send_text:
            words = "Send and next"
        key = QKeySequence("Ctrl+Enter").toString(QKeySequence.SequenceFormat.NativeText)
        named(self.answer.send_button, words).setText(f"{words}   {key}")
        self.answer.send_button.setFont(theme.font(bold=True))

    def show_state(self, request: StoredRequest) -> None:
        """Say so if its run has turned an answer down since the page was made."""
        self.request = request
        self.answer.show_refusal(request)

    def focus_answer(self) -> None:
        self._has_typed = False
        self.answer.focus_form()
        if (field := self.focusWidget()) is not None:
            field.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The key that led into the form may still be held. Its repeats must not type or choose there."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.isAutoRepeat():
                return True
            watched.removeEventFilter(self)
        return False

    def _note_edit(self) -> None:
        self._has_typed = True

    def send(self) -> None:
        if self._guard.allows_sending():
            self.answer.send()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter alone sends only what was just typed, since it is also the key that leads here from the queue."""
        if not is_enter(event):
            super().keyPressEvent(event)
        elif self._has_typed and not event.isAutoRepeat() and self.answer.isAncestorOf(self.focusWidget()):
            self.send()
