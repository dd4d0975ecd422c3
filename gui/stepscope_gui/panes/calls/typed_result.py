"""Forks a run with a result that the user types for one call, such as a model's answer."""

import json

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.call_rows import call_text
from stepscope.debug.queries.chats import last_turns
from stepscope.history.effects import Attempt, ReuseOptions
from stepscope.values.display import plain
from stepscope.values.tree import dumps
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.forms.fields import GrowingText
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, ElidedLabel, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS

_LARGEST_PREFILLED = 100_000


def _prefilled(attempt: Attempt) -> str:
    """A model's reply is offered as its text, which is all that a person would type."""
    result = attempt.outcome.result if attempt.outcome and attempt.is_done else ""
    if (turns := last_turns(attempt)) and not turns[1].calls:
        result = turns[1].text
    if len(dumps(result)) > _LARGEST_PREFILLED:
        return ""
    if type(result) is str:
        return result
    return json.dumps(plain(result), ensure_ascii=False, indent=2)


class TypedResultDialog(CommandDialog):
    """The dialog in which the user types the result of a call, for a new branch."""

    def __init__(self, parent: QWidget, session: Session, debugger: Debugger, attempt: Attempt, before: str) -> None:
        super().__init__(parent, session, "Type a result")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._debugger = debugger
        self._call = attempt.call
        self._before = before
        self.editor = named(GrowingText(), "Result")
        self.editor.setPlaceholderText("Text, or JSON")
        self.editor.setPlainText(_prefilled(attempt))
        self.editor.selectAll()
        remark = "A new branch begins before this call. There the call is not made, and returns what you type."
        self.setLayout(
            column(
                Label("Type a result", bold=True, scale=1.2),
                ElidedLabel(f"{attempt.record.executor}: {call_text(attempt)}"),
                Label(remark, "dim", wrap=True),
                self.editor,
                self.problem,
                row(STRETCH, button("Cancel", self.reject), button("Fork", self.send, primary=True)),
                margins=DIALOG_MARGINS,
                gap=10,
            )
        )
        session.opened.connect(self.reject)
        self.editor.setFocus()

    async def submit(self) -> None:
        await self._debugger.workflow.fork(self._before, ReuseOptions(typed={self._call: self.editor.exact_text()}))
