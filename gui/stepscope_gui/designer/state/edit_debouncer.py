"""How what is typed gets into the document: after a pause, or before any command."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QComboBox

from stepscope_gui.designer.state.designer import Designer

_PAUSE_MS = 250
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class EditDebouncer(QObject):
    """A debouncer that writes typed text into the document after a pause, or when a command needs it.

    As an event filter, it also leaves Undo and Redo to the document, and keeps the wheel from changing a choice.
    """

    def __init__(self, designer: Designer, parent: QObject) -> None:
        super().__init__(parent)
        self.is_committing = False
        """While true, a change of the document comes from this debouncer, and the widgets already show it."""
        self._pending: Callable[[], None] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self.commit)
        designer.commit_requested.connect(self.commit)
        designer.opened.connect(self._discard_pending)

    def _discard_pending(self) -> None:
        self._pending = None

    def schedule(self, commit: Callable[[], None], *, after_a_pause: bool = True) -> None:
        # Only one edit waits at a time, so that edits reach the document in the order in which they were typed.
        if commit != self._pending:
            self.commit()
        self._pending = commit
        if after_a_pause:
            self._pause.start()
        else:
            self._pause.stop()

    def commit(self) -> None:
        pending = self._pending
        self._pending = None
        if pending is not None:
            self.is_committing = True
            try:
                pending()
            finally:
                self.is_committing = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.commit()
        is_history_key = isinstance(event, QKeyEvent) and any(map(event.matches, _HISTORY_KEYS))
        if is_history_key and event.type() == QEvent.Type.ShortcutOverride:
            self.commit()
        elif not (event.type() == QEvent.Type.Wheel and isinstance(watched, QComboBox)):
            return False
        event.ignore()
        return True
