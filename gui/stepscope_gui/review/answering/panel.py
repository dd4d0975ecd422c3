"""The form for an answer, with all that goes with it."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget
from shiboken6 import isValid

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.summaries import refusal_text
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest
from stepscope.runners.protocol import UserInput
from stepscope.values.codec import Codec
from stepscope.values.display import preview, shorten
from stepscope.values.tree import MISSING, Tree
from stepscope_gui.review.answering.choice import form_for
from stepscope_gui.review.answering.sending import send_answer
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import ElidedLabel, Label, button, column, row

_LONGEST_PROBLEM = 1200


class AnswerPanel(QWidget):
    """The form for one request's answer. It keeps the draft, sends the answer, and explains a refusal.

    Its holder places `problem`, `draft_status`, `other_buttons` and `send_button`, which must not scroll away.
    """

    sent = Signal()

    def __init__(self, session: Session, debugger: Debugger, request: StoredRequest) -> None:
        super().__init__()
        self._session = session
        self._debugger = debugger
        self.request = request
        self.form = form_for(request)
        self.is_sending = False
        self.is_edited = False
        self.problem = Label("", "failed", wrap=True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.problem.hide()
        self.draft_status = ElidedLabel("", "dim")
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
        self.form.edited.connect(self._on_edit)
        self.form.viewer_asked.connect(lambda name, tree: show_in_full(self, session, name, tree, request.run))

    def _offer(self, answer: Tree) -> None:
        """Show the answer that another branch got, with a button for it if the form can hold it."""
        data = self.form.as_entered(answer)
        shown = preview(answer if data is MISSING else Codec().encode(data), 80)
        offer = row(ElidedLabel(f"On another branch, the answer was {shown}", "dim"))
        offer.setStretch(0, 1)
        if data is not MISSING:
            offer.addWidget(button("Use it", lambda: self.form.set_value(data)))
        self._layout.addLayout(offer)

    def _on_edit(self) -> None:
        self.is_edited = True
        self.problem.hide()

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
        """Of the request as it is now."""
        if request.refusals:
            self.explain(refusal_text(request))

    def explain(self, problem: str) -> None:
        self.problem.show_text(shorten(problem, _LONGEST_PROBLEM))
        if isinstance(focused := self.window().focusWidget(), QLineEdit):
            focused.selectAll()

    def send(self, answer: UserInput | None = None) -> None:
        """What the form holds, unless another answer is given."""
        if not self.is_sending:
            self.is_sending = True  # before the task starts, so that a second Enter sends nothing
            self._session.spawn(self._send(answer))

    async def _send(self, answer: UserInput | None) -> None:
        if not isValid(self):
            return
        try:
            is_sent = await send_answer(self, self._debugger, self.request, answer or self.form.user_input())
        except StepscopeError as error:
            if not isValid(self):
                raise  # so that the Session shows it
            self.explain(str(error))
            return
        finally:
            self.is_sending = False
        if is_sent and isValid(self):
            self.sent.emit()
