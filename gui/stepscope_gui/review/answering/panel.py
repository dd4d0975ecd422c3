"""The form for an answer, with all that goes with it."""

from functools import partial

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget
from shiboken6 import isValid

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.earlier_answers import request_answer_text
from stepscope.debug.queries.summaries import refusal_text
from stepscope.debug.reviewer import reviewer_name
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest, read_refused_answer
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.forms.submission import ProblemLabel, Submission
from stepscope_gui.review.answering.choice import form_for
from stepscope_gui.review.answering.draft_keeper import DraftKeeper
from stepscope_gui.review.answering.sending import send_answer
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import Label, button, column, row

_LEAVING = (QEvent.Type.Hide, QEvent.Type.WindowDeactivate)
_RETURNING = (QEvent.Type.Show, QEvent.Type.WindowActivate)


class AnswerPanel(QWidget):
    """The form for one request's answer. It keeps the draft, sends the answer, and explains a refusal.

    Its holder places `problem`, `draft_status`, `other_buttons` and `send_button`, which must not scroll away.
    """

    sent = Signal()

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        super().__init__()
        self._session = session
        self._debugger = debugger
        self._submission = Submission(self, session)
        self._refusals_shown = 0
        self.request = request
        self.form = form_for(request)
        self.problem = ProblemLabel()
        self.draft_status = DraftKeeper(debugger.drafts, self.form)
        self.send_button = button(self.form.send_text, self.send, primary=True)
        others = self.form.other_answers()
        self.other_buttons = [button(text, partial(self.send, answer)) for text, answer in others.items()]
        self._layout = column(self.form, gap=10)
        self.setLayout(self._layout)
        if self.form.advice:
            self._layout.insertWidget(0, Label(self.form.advice, "dim", wrap=True))
        earlier = None if request.record.call else debugger.history.catalog.earlier_answer(request)
        if earlier is not None and earlier.answer is not None:
            self._offer(earlier.answer.value)
        self.form.viewer_asked.connect(lambda name, tree: show_in_full(self, session, name, tree, request.run))
        self.draft_status.load()
        self.form.edited.connect(self.problem.withdraw)
        session.opened.connect(self.save_draft)  # also when the workflow closes, and the application quits

    @property
    def is_sending(self) -> bool:
        return self._submission.is_running

    @property
    def is_edited(self) -> bool:
        return self.draft_status.is_edited

    def save_draft(self) -> None:
        """Now, and not a moment after the last edit."""
        self.draft_status.save()

    def event(self, event: QEvent) -> bool:
        if event.type() in _LEAVING:
            self.save_draft()
        elif event.type() in _RETURNING and self.request.id in self._debugger.history.catalog.open_requests:
            self.draft_status.load()
        return super().event(event)

    def _offer(self, answer: Tree) -> None:
        """Show the answer that another branch got, with a button for it if the form can hold it."""
        data = self.form.as_entered(answer)
        shown = request_answer_text(answer, self.request.record, 80)
        offer = row(Label(f"On another branch, the answer was: {shown}", "dim", wrap=True))
        offer.setStretch(0, 1)
        if data is not MISSING:
            offer.addWidget(button("Use it", partial(self._fill_with, data)))
        self._layout.addLayout(offer)

    def _fill_with(self, data: object) -> None:
        self.form.set_value(data)
        self.save_draft()

    def focus_form(self) -> None:
        """A default is selected, to be typed over. A draft is not."""
        self.form.active.setFocus(Qt.FocusReason.TabFocusReason)
        focused = self.window().focusWidget()
        if isinstance(focused, QLineEdit) and self.is_edited:
            focused.end(False)
        elif isinstance(focused, QLineEdit) or (
            isinstance(focused, QPlainTextEdit) and self.request.record.call and not self.is_edited
        ):
            focused.selectAll()

    def show_refusal(self, request: StoredRequest) -> None:
        """Of the request as it is now. Each refusal is shown once."""
        if len(request.refusals) <= self._refusals_shown:
            return
        self._refusals_shown = len(request.refusals)
        problem = refusal_text(request)
        try:
            if not self.is_edited:
                self._bring_back_refused_answer(request)
        except StepscopeError as error:
            problem += f"\n{error}"
        self.problem.explain(problem)

    def _bring_back_refused_answer(self, request: StoredRequest) -> None:
        """Only the user's own: somebody else's approval must not be one Enter away."""
        refused = read_refused_answer(self._debugger.history.catalog.record_store, request)
        if refused is None or refused.by != reviewer_name():
            return
        data = self.form.as_entered(refused.value)
        if data is MISSING and request.record.call:
            return
        if data is MISSING:
            self.form.as_json.setChecked(True)
            data = plain(refused.value)
        self.form.set_value(data)
        self.draft_status.note_brought_back()

    def send(self, answer: UserInput | None = None) -> None:
        """What the form holds, unless another answer is given."""
        self._submission.start(partial(self._send, answer), self._on_refusal)

    async def _send(self, answer: UserInput | None) -> None:
        answer = answer or self.form.user_input()
        self.save_draft()
        with self._debugger.drafts.sending(self.request.id):
            if not await send_answer(self, self._debugger, self.request, answer):
                return
            try:
                self.draft_status.finish()
            except StepscopeError as error:  # the answer is sent all the same
                self._session.report(error)
        if isValid(self):
            self.sent.emit()

    def _on_refusal(self, problem: str) -> None:
        self.problem.explain(problem)
        self._session.do(lambda debugger: debugger.history.refresh())
        if self.request.id not in self._debugger.history.catalog.open_requests:
            # Another answer came first. The user meant to send this one, so it is kept even if it was only offered.
            self.draft_status.save(even_if_offered=True)
