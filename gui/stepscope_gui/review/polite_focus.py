"""Gives a dialog that opens by itself the keyboard, but never from under the user's fingers."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QPlainTextEdit, QTextEdit, QWidget
from shiboken6 import isValid


class PoliteFocus(QObject):
    """The giver of the focus to dialogs that the user has not asked for.

    A dialog does not get it while the user types elsewhere. While another application is in front, it gets it only
    when the user comes back.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: QWidget | None = None
        self._idle_field: QWidget | None = None
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._offer)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusWindowChanged.connect(self._offer_soon)

    def show(self, dialog: QWidget) -> None:
        is_free = QApplication.activeWindow() is not None and not self._is_user_busy()
        dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, not is_free)
        self._waiting = dialog
        dialog.show()
        self._offer()

    def give(self, dialog: QWidget) -> None:
        """At the user's wish."""
        self._waiting = None
        dialog.raise_()
        dialog.activateWindow()

    def _offer_soon(self) -> None:
        """Once the click that brought the window forward has moved the focus."""
        if self._waiting is not None:
            self._soon.start(0)

    def _offer(self) -> None:
        dialog = self._waiting
        if dialog is None or QApplication.activeWindow() is None:
            return
        self._waiting = None
        if isValid(dialog) and dialog.isVisible() and not self._is_user_busy():
            self.give(dialog)

    def note_handed_back(self, window: QWidget) -> None:
        """A dialog has closed. The field to which the focus returns is not in use until the user types there."""
        self._idle_field = window.focusWidget()
        if self._idle_field is not None:
            self._idle_field.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress:
            watched.removeEventFilter(self)
            self._idle_field = None
        return False

    def _is_user_busy(self) -> bool:
        """In a menu, a modal dialog, or a field for text."""
        if QApplication.activePopupWidget() or QApplication.activeModalWidget():
            return True
        focused = QApplication.focusWidget()
        if not isinstance(focused, (QLineEdit, QPlainTextEdit, QTextEdit, QAbstractSpinBox)):
            return False
        return focused.isVisible() and not focused.isReadOnly() and focused is not self._idle_field
