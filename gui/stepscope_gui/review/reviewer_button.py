"""The button that shows and changes the name under which answers are stored."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QPushButton

from stepscope.debug.reviewer import login_name, reviewer_name, set_reviewer_name
from stepscope.errors import StepscopeError
from stepscope.values.display import shorten
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import is_enter, menu_text, tip
from stepscope_gui.widgets.dialogs import ask_text

_LONGEST_SHOWN = 32
_HINT = "Your answers are stored under this name. Click to change it."


class ReviewerButton(QPushButton):
    """The button that says "Answering as Ada", and asks for another name when it is pressed."""

    def __init__(self, session: Session) -> None:
        super().__init__(autoDefault=False)
        self._name = ""
        self.setProperty("link", "other")
        self.clicked.connect(self._ask)
        session.opened.connect(self._show_name)
        self._show_name()

    def _show_name(self) -> None:
        try:
            self._name = reviewer_name()
        except StepscopeError as error:
            self._name = ""
            self.setText("Set your name again")
            self.setToolTip(tip(str(error)))
            return
        shown = menu_text(shorten(self._name, _LONGEST_SHOWN))
        self.setText(f"Answering as {shown}" if shown else "Answering without a name")
        self.setToolTip(tip(_HINT))

    def _ask(self) -> None:
        prompt = "The name that is stored with your answers."
        if login := login_name():
            prompt += f" Leave it empty to use your login, {login}."
        # Saving is the check, so that the dialog stays open if that fails.
        ask_text(self, "Your name", prompt, self._name, lambda _: self._show_name(), check=set_reviewer_name)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_name()
        super().showEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:  # another window may have changed it
            self._show_name()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self.click()
        else:
            super().keyPressEvent(event)
