"""The box in which the next message is typed."""

from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.message_sender import SendAction, decide_send, send_message
from stepscope.errors import StepscopeError
from stepscope_gui.forms.text_boxes import GrowingText
from stepscope_gui.review.answering.sending import prepare_to_go_on
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, button, column, is_enter, named, row


class SendBox(QWidget):
    """A text box with its Send button. Its text stays until a run has taken it."""

    def __init__(self, session: Session, *beside: QWidget) -> None:
        super().__init__()
        self._session = session
        self._is_sending = False
        self._refusal = ""
        self.text = named(GrowingText(), "Next message")
        self.send_button = button("Send", self.send, hint="Enter sends, and Shift+Enter begins a new line")
        self.remark = Label("", "dim", wrap=True, scale=0.92)
        self.setLayout(column(self.remark, row(self.text, self.send_button, *beside), margins=(8, 4, 8, 6), gap=3))
        self.setFocusProxy(self.text)
        self.text.textChanged.connect(self._on_typing)
        session.changed.connect(self.refresh)
        session.is_answered_in_place = self._answers

    def _answers(self, request: str) -> bool:
        """While the user is chatting here, a request for their reply needs no dialog."""
        debugger = self._session.debugger
        decision = decide_send(debugger) if debugger else None
        waiting = decision.request if decision and not decision.is_approval else None
        is_chatting = self.isVisible() and self.window().focusWidget() is self.text
        return is_chatting and waiting is not None and waiting.id == request

    def _on_typing(self) -> None:
        self._refusal = ""
        self.refresh()

    def refresh(self) -> None:
        debugger = self._session.debugger
        if debugger is None or not self.isVisible():
            return
        decision = decide_send(debugger)
        can_send = decision.action is not SendAction.NOTHING
        has_text = bool(self.text.exact_text().strip())
        if self.text.placeholderText() != decision.hint:
            self.text.setPlaceholderText(decision.hint)
        self.send_button.setEnabled(can_send and not self._is_sending and (has_text or decision.needs_form))
        # The hint is hidden behind any text.
        is_held_up = has_text and not self._is_sending and (decision.needs_form or not can_send)
        self.remark.show_text(self._refusal or (decision.hint if is_held_up else ""))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self.send_button.click()
        else:
            super().keyPressEvent(event)

    def send(self) -> None:
        self.text.setFocus()
        self._session.do(self._begin)

    def _begin(self, debugger: Debugger) -> object:
        commands = Commands(self._session, self.window())
        decision = decide_send(debugger)
        if decision.needs_form:
            return commands.new_run(debugger) if decision.action is SendAction.START else commands.next_turn(debugger)
        if decision.action is SendAction.NEXT_TURN:
            return commands.with_code(debugger, self._send)
        if decision.request is not None:
            return self._reply(debugger, decision.request.run)
        return self._send(debugger)

    async def _reply(self, debugger: Debugger, run: str) -> None:
        if not self.text.exact_text().strip() or await prepare_to_go_on(self, debugger, run):
            await self._send(debugger)

    async def _send(self, debugger: Debugger) -> None:
        text = self.text.exact_text()
        if self._is_sending or not text.strip():
            return
        self._is_sending = True
        self.refresh()
        try:
            has_opened_run = await send_message(debugger, text)
        except StepscopeError as error:
            self._refusal = f"Not sent. {error}"
            return
        finally:
            self._is_sending = False
            self.refresh()
        self.text.setPlainText(self.text.exact_text().removeprefix(text))  # more may have been typed meanwhile
        self.text.moveCursor(self.text.textCursor().MoveOperation.End)
        if has_opened_run:
            debugger.notices.dismiss()
            await debugger.execution.run_from_here(None)
