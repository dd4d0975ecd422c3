"""The editor that lies over a message while it is being changed."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QFrame

from stepscope.debug.conversation.entries import Entry, EntryAtStep
from stepscope.debug.debugger import Debugger
from stepscope.debug.message_editor import MessageEditor, editable_text
from stepscope.errors import StepscopeError
from stepscope_gui.forms.text_boxes import GrowingText
from stepscope_gui.panes.conversation.view import ConversationView
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, button, column, is_enter, named, row


class EditBox(QFrame):
    """A message's text, with the buttons that fork from it. A refusal leaves it open, with what was typed."""

    went_on = Signal()

    def __init__(self, session: Session, view: ConversationView) -> None:
        super().__init__(view)
        self.setObjectName("edit_box")
        self._session = session
        self._view = view
        self._said: EntryAtStep | None = None
        self._drafts: dict[Entry, str] = {}
        """What was typed for the messages that the user left for another."""
        self.text = named(GrowingText(2), "Edited message")
        self.about = Label("", "dim", scale=0.92)
        self.problem = Label("", "failed", wrap=True)
        self._run = button("Fork and run", lambda: self._fork(goes_on=True), primary=True)
        self._pause = button("Fork", lambda: self._fork(goes_on=False), hint="The new branch stays paused")
        buttons = row(self.about, None, button("Cancel", self.dismiss), self._pause, self._run)
        self.setLayout(column(self.text, self.problem, buttons, margins=(8, 8, 8, 8)))
        self.text.textChanged.connect(self._place)
        view.moved.connect(self._place)
        self.hide()

    def open_on(self, said: EntryAtStep) -> None:
        if self._said is not None and not self.isHidden():
            self._drafts[self._said.entry] = self.text.exact_text()
        self._said = said
        colours = f"background: {theme.colour('panel').name()}; border: 1px solid {theme.colour('accent').name()}"
        self.setStyleSheet(f"#edit_box {{ {colours}; border-radius: 6px; }}")
        what = {"call": "Arguments", "result": "Result"}.get(said.part.kind, f"What {said.speaker[:30]} said")
        self.about.setText(f"{what} in step {said.changed.step}")
        self.problem.show_text("")
        self.show()
        self.text.setPlainText(self._drafts.pop(said.entry, editable_text(said)))
        self.text.moveCursor(QTextCursor.MoveOperation.End)
        self.text.setFocus()
        self._place()

    def dismiss(self) -> None:
        if self.isAncestorOf(self.window().focusWidget() or self._view):
            self._view.setFocus()
        self.hide()

    def _place(self) -> None:
        if self.isHidden() or self._said is None:
            return
        view = self._view
        entries_of_rows = ((each.said.entry, each.said.entry.result) for each in view.rows)
        number = next((index for index, entries in enumerate(entries_of_rows) if self._said.entry in entries), None)
        width = view.viewport().width() - 8
        height = min(max(self.heightForWidth(width), self.sizeHint().height()), view.height())
        top = view.height() if number is None else view.row_area(number).top()
        self.setGeometry(4, max(0, min(top, view.height() - height)), width, height)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self._run.click()
        elif event.key() == Qt.Key.Key_Escape:
            self.dismiss()

    def _fork(self, *, goes_on: bool) -> None:
        said = self._said
        assert said is not None

        async def fork(debugger: Debugger) -> None:
            self._allow_forking(False)
            try:
                await MessageEditor(debugger, said).fork_with(self.text.exact_text())
            except StepscopeError as error:
                self.problem.show_text(str(error))
                self._place()
                return
            finally:
                self._allow_forking(True)
            self.dismiss()
            if goes_on:
                self.went_on.emit()
                await debugger.execution.drive(None)

        self.text.setFocus()
        self._session.do(lambda debugger: Commands(self._session, self.window()).with_code(debugger, fork))

    def _allow_forking(self, is_allowed: bool) -> None:
        self._run.setEnabled(is_allowed)
        self._pause.setEnabled(is_allowed)
