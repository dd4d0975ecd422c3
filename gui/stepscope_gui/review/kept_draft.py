"""Shows the text of a draft that can no longer be sent."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.earlier_answers import request_answer_text
from stepscope.debug.review.drafts import Leftover
from stepscope.debug.review.wording import request_title
from stepscope.errors import StepscopeError
from stepscope.history.requests import StoredRequest
from stepscope.values.display import shorten
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, row
from stepscope_gui.widgets.dialogs import text_viewer, viewable

_LONGEST_ANSWER = 160
_LONGEST_NAME = 60
_SELECTABLE = Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard


class DraftText(QWidget):
    """The text of a draft, under the reason why it was not sent, with Copy and Discard. It hides once discarded."""

    discarded = Signal()

    def __init__(self, heading: str, reason: str) -> None:
        super().__init__()
        self._text = ""
        self.heading = Label(heading, "changed", bold=True, wrap=True)
        self.reason = Label(reason, wrap=True)
        self.reason.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.viewer = text_viewer("Your draft", "")
        self.viewer.setTextInteractionFlags(_SELECTABLE)
        self._problem = Label("", "failed", wrap=True)
        self._copy_button = button("Copy", self._copy, hint="Copy the whole draft")
        buttons = row(self._copy_button, button("Discard", self._discard, hint="Delete the draft"), STRETCH)
        self.setLayout(column(self.heading, self.reason, self.viewer, self._problem, buttons))
        self._problem.hide()
        self.setFocusProxy(self.viewer)

    def show_text(self, text: str) -> None:
        self._text = text
        self.viewer.setPlainText(viewable(text))
        self.viewer.setVisible(bool(text))
        self._copy_button.setVisible(bool(text))

    def delete_draft(self) -> None:
        raise NotImplementedError

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._text)
        self._copy_button.setText("Copied")

    def _discard(self) -> None:
        try:
            self.delete_draft()
        except StepscopeError as error:
            self._problem.show_text(str(error))
        else:
            self.hide()
            self.discarded.emit()


class KeptDraft(DraftText):
    """The user's draft for a request that was answered elsewhere."""

    def __init__(self, debugger: Debugger, request: StoredRequest, *, names_request: bool = False) -> None:
        heading = f"Answered elsewhere: {request_title(request)}" if names_request else "Answered elsewhere"
        super().__init__(heading, _what_happened(request))
        self._drafts = debugger.drafts
        self._request = request
        self._read()

    def _read(self) -> None:
        draft = self._drafts.get(self._request)
        if draft is not None:
            self.show_text(draft.text)

    def showEvent(self, event: QShowEvent) -> None:
        """The form whose place it takes has saved its last edits by now."""
        self._read()
        super().showEvent(event)

    def delete_draft(self) -> None:
        self._drafts.discard(self._request.id)


class LeftoverDraft(DraftText):
    """A draft whose request is gone, or whose file cannot be used."""

    def __init__(self, debugger: Debugger, leftover: Leftover) -> None:
        super().__init__("This draft cannot be sent", leftover.reason)
        self._drafts = debugger.drafts
        self._leftover = leftover
        self.show_text(leftover.text)

    def delete_draft(self) -> None:
        self._drafts.discard_leftover(self._leftover)


def _what_happened(request: StoredRequest) -> str:
    answer = request.answer
    if answer is None or answer.closed:
        return "Your draft was not sent. It is kept here."
    who = shorten(answer.by, _LONGEST_NAME) or "Someone"
    what = request_answer_text(answer.value, request.record, _LONGEST_ANSWER)
    return f"{who} answered {age(answer.at)}: {what}\nYour draft was not sent. It is kept until you discard it."
