"""Edit and resend: a model's request is changed and sent again, and the answers stand side by side."""

import asyncio
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QProgressBar, QScrollArea, QSplitter, QWidget

from stepscope.debug.call_editor import EDIT_IS_NOT_IN_CODE, CallEditor, ResentCall
from stepscope.debug.calls.prices import dollars
from stepscope.debug.calls.request_draft import RequestDraft
from stepscope.debug.calls.view import CallView
from stepscope.debug.debugger import Debugger
from stepscope.errors import StepscopeError
from stepscope.history.effects import Attempt
from stepscope.values.display import counted, shorten
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.panes.calls.labels import figures_text
from stepscope_gui.panes.calls.replace_dialog import outer_calls_warning
from stepscope_gui.panes.calls.request_editor import RequestEditor, tool_request_lines
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, boxed, button, column, is_enter, named, row, tip
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_SIZE = (1240, 700)
_TITLE_BAR = 40
_ANSWER_WIDTH = 220
_NEW_ANSWERS_IN_VIEW = 2
_HOW_IT_WORKS = (
    "Your code sends the request: it runs again up to this call, in a process of its own, on the recorded results of "
    "its other calls. The run stays as it is until you fork."
)


def _answer_text(call: CallView) -> str:
    if call.outcome is None:
        return "It has no answer."
    if not call.attempt.is_done:
        return f"The request failed. {call.outcome.message or call.outcome.error}"
    parts = [part for answer in call.answers for part in (answer.text, *tool_request_lines(answer))]
    return "\n\n".join(filter(None, parts))


class AnswerColumn(QWidget):
    """One answer, under what was changed to get it."""

    def __init__(self, title: str, changes: str, call: CallView, fork: Callable[[], None]) -> None:
        super().__init__()
        self.setMinimumWidth(round(_ANSWER_WIDTH * theme.magnification()))
        self.changes = Label(changes, "changed" if changes.startswith("Changed") else "dim", wrap=True)
        self.changes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.changes.setFixedHeight(2 * self.changes.fontMetrics().lineSpacing())  # so that the answers line up
        self.changes.setToolTip(tip(changes))
        self.facts = ElidedLabel(figures_text(call) if call.attempt.is_done else "✕ Failed")
        self.facts.setProperty("tone", "dim" if call.attempt.is_done else "failed")
        self.text = named(QPlainTextEdit(_answer_text(call), readOnly=True, tabChangesFocus=True), title)
        self.fork = button("Fork with this answer", fork)
        self.fork.setEnabled(call.attempt.is_done)
        heading = row(Label(title, bold=True), ElidedLabel(call.name), STRETCH)
        self.setLayout(column(heading, self.facts, self.changes, self.text, self.fork, gap=4))


class ResendDialog(CommandDialog):
    """The dialog in which a request is edited and resent any number of times, and one answer is taken for a fork."""

    def __init__(self, parent: QWidget, session: Session, editor: CallEditor) -> None:
        super().__init__(parent, session, "Edit and resend")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._editor = editor
        self._resent: list[ResentCall] = []
        self._sending: asyncio.Task[None] | None = None
        self.request = RequestEditor(RequestDraft(editor.original))
        self.request.refused.connect(self.explain)
        self.columns = [AnswerColumn("Recorded", "As it was sent", editor.original, self._fork_with_original)]
        self._answers = row(gap=12)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setWidget(boxed(self._answers))
        bar = self._scroller.horizontalScrollBar()
        bar.rangeChanged.connect(lambda _, end: bar.setValue(end))  # to the newest answer
        self._side_by_side = row(gap=12)
        """The recorded answer stays in view, while the new ones scroll."""
        self._side_by_side.addWidget(self.columns[0], 1)
        self._side_by_side.addWidget(self._scroller, 1)
        self._placeholder = Label("Edit the request, and resend it.\nThe new answer appears here.", "dim")
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._answers.addWidget(self._placeholder, 1)
        self.advice = Label("", "dim", wrap=True)
        self.advice.hide()
        self.status = ElidedLabel("", "dim")
        self._progress = named(QProgressBar(maximum=0, textVisible=False), "Sending")
        self._progress.setFixedSize(120, 4)
        self.resend_button = button("Resend", self.resend, primary=True, hint="Ctrl+Enter")
        self.cancel_button = button("Cancel", self.cancel, hint="Stop waiting for this answer")
        self._lay_out()
        self._show_status()
        self.finished.connect(self.cancel)
        session.opened.connect(self.reject)
        [*self.request.texts, self.request.model][0].setFocus()

    def _lay_out(self) -> None:
        call = self._editor.original
        self.request.setContentsMargins(0, 0, 12, 0)
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(self.request)
        splitter.addWidget(boxed(column(self._side_by_side, self.advice, margins=(12, 4, 0, 0))))
        width, height = (round(each * theme.magnification()) for each in _SIZE)
        splitter.setSizes([width * 3 // 8, width * 5 // 8])
        subject = ElidedLabel(f"{call.name}, called by {call.record.executor}")
        buttons = row(
            button("Undo all edits", self._start_over),
            self._progress,
            self.status,
            STRETCH,
            button("Close", self.reject),
            self.cancel_button,
            self.resend_button,
            gap=10,
        )
        layout = column(
            row(Label("Edit and resend", bold=True, scale=1.2), subject, STRETCH, gap=12),
            Label(_HOW_IT_WORKS, "dim", wrap=True),
            outer_calls_warning(self._editor, " up to this call"),
            splitter,
            self.problem,
            buttons,
            margins=DIALOG_MARGINS,
            gap=10,
        )
        layout.setStretchFactor(splitter, 1)
        self.setLayout(layout)
        room = self.screen().availableGeometry()
        self.resize(min(width, room.width()), min(height, room.height() - _TITLE_BAR))

    def fit(self) -> None:
        """It keeps the size that the user has given it."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter alone costs nothing, and Escape stops a request before it closes the dialog."""
        if is_enter(event):
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.resend()
        elif event.key() == Qt.Key.Key_Escape and self._sending is not None:
            self.cancel()
        else:
            super().keyPressEvent(event)

    def _start_over(self) -> None:
        self.request.start_over(RequestDraft(self._editor.original))
        self.explain("")

    def resend(self) -> None:
        if self._sending is None:
            self.explain("")
            self._sending = self.session.spawn(self._resend())
            self._sending.add_done_callback(self._on_sent)
            self._show_status()

    async def _resend(self) -> None:
        try:
            self.request.apply()
            resent = await self._editor.resend(self.request.draft)
        except StepscopeError as error:
            if not self.is_deleted:
                self.explain(str(error))
        else:
            if not self.is_deleted:
                self._add_answer(resent)

    def _on_sent(self, task: "asyncio.Task[None]") -> None:
        self._sending = None
        if not self.is_deleted:
            self._show_status()

    def cancel(self) -> None:
        if self._sending is not None:
            self._sending.cancel()

    def _add_answer(self, resent: ResentCall) -> None:
        self._resent.append(resent)
        changes = f"Changed: {shorten(', '.join(resent.changes), 600)}" if resent.changes else "Unchanged"
        fork = partial(self.send, partial(self._editor.fork_with, resent))
        self._placeholder.hide()
        self.columns.append(AnswerColumn(f"Resend {len(self._resent)}", changes, resent.view, fork))
        self._answers.addWidget(self.columns[-1], 1)
        self._side_by_side.setStretchFactor(self._scroller, min(len(self._resent), _NEW_ANSWERS_IN_VIEW))
        if resent.changes:
            self.advice.show_text(f"A fork takes only the answer. {EDIT_IS_NOT_IN_CODE}")

    def _fork_with_original(self) -> None:
        self.send(self._editor.fork_with_recorded)

    def _show_status(self) -> None:
        is_sending = self._sending is not None
        self._progress.setVisible(is_sending)
        self.cancel_button.setVisible(is_sending)
        self.resend_button.setEnabled(not is_sending)
        self.status.setText("Running your code up to the call, and sending…" if is_sending else self._spent())

    def _spent(self) -> str:
        if not self._resent:
            return ""
        resends = counted(len(self._resent), "resend")
        costs = [each.view.cost for each in self._resent if each.view.attempt.is_done]
        known = [cost for cost in costs if cost is not None]
        if not known:
            return resends
        return f"{resends} · {'at least ' if len(known) < len(costs) else ''}{dollars(sum(known))}"


def open_resend(parent: QWidget, session: Session, checkpoint: str, attempt: Attempt) -> None:
    """`checkpoint` is the one before the step that has the call."""

    def show(debugger: Debugger) -> None:
        ResendDialog(parent.window(), session, CallEditor(debugger, checkpoint, attempt)).show()

    session.do(lambda debugger: Commands(session, parent).with_code(debugger, show))
