"""Every command of Review mode as one QAction."""

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget


class ReviewActions:
    """The QActions of Review mode. The menus need them from the start; the page connects them once it is built.

    Their keys work only in the main window, so that Ctrl+Enter in a dialog stays that dialog's.
    """

    def __init__(self, window: QWidget) -> None:
        def add(text: str, *keys: str, repeats: bool = False) -> QAction:
            action = QAction(text, window)
            action.setShortcuts([QKeySequence(key) for key in keys])
            action.setAutoRepeat(repeats)
            return action

        self.send = add("&Send and next", "Ctrl+Enter", "Ctrl+Return")
        self.skip = add("S&kip for now", "Ctrl+L")
        self.answer_differently = add("Answer d&ifferently", "Ctrl+D")
        self.next = add("&Next request", "Alt+Down", repeats=True)
        self.previous = add("&Previous request", "Alt+Up", repeats=True)
        self.waiting = add("&Waiting", "Ctrl+1")
        self.answered = add("&Answered", "Ctrl+2")
        self.filter = add("&Filter…", "Ctrl+F")
        self.to_request = add("Go to the &request", "Ctrl+4")
        self.to_answer = add("Go to &your answer", "Ctrl+I")
        self.show_in_debugger = add("Show in the &debugger", "Ctrl+G")

    @property
    def entries(self) -> tuple[QAction | None, ...]:
        """For the menu. None is a separator."""
        return (
            *(self.send, self.skip, self.answer_differently, None),
            *(self.next, self.previous, self.waiting, self.answered, self.filter),
            *(None, self.to_request, self.to_answer, self.show_in_debugger),
        )
