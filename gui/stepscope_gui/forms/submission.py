"""Runs the command of a form, and explains a refusal in place."""

import asyncio
from collections.abc import Awaitable, Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from stepscope.errors import StepscopeError
from stepscope.values.display import shorten
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label

_LONGEST_PROBLEM = 1200


class ProblemLabel(Label):
    """The reason why a form's command was refused. It is hidden while there is none."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__("", "failed", wrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def explain(self, problem: str) -> None:
        """The field that has the focus is selected, to be typed over."""
        self.show_text(shorten(problem, _LONGEST_PROBLEM))
        focused = self.window().focusWidget()
        if problem and isinstance(focused, QLineEdit):
            focused.selectAll()
        self.changed.emit()

    def withdraw(self) -> None:
        if not self.isHidden():
            self.hide()
            self.changed.emit()


class Submission:
    """The runner of one widget's commands, one at a time. Qt may delete the widget while a command runs."""

    def __init__(self, widget: QWidget, session: Session) -> None:
        self._widget = widget
        self._session = session
        self.is_running = False

    def start(
        self, command: Callable[[], Awaitable[None]], on_refusal: Callable[[str], None]
    ) -> "asyncio.Task[None] | None":
        """None if another command is still running."""
        if self.is_running:
            return None
        self.is_running = True  # before the task starts, so that a second Enter in the meantime sends nothing
        return self._session.spawn(self._attempt(command, on_refusal))

    async def _attempt(self, command: Callable[[], Awaitable[None]], on_refusal: Callable[[str], None]) -> None:
        try:
            if isValid(self._widget):
                await command()
        except StepscopeError as error:
            if not isValid(self._widget):
                raise  # so that the Session shows it
            on_refusal(str(error))
        finally:
            self.is_running = False
