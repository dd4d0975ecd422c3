"""Keeps a second Enter or click, meant for one request, from sending the next one unseen."""

import math
import time
from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, SignalInstance
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from stepscope_gui.widgets.basics import is_enter

_REPEAT_SECONDS = 0.7
_PRESSES = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)


class RepeatGuard(QObject):
    """The judge of whether a key or a click that would send a form only repeats the one that sent the form before.

    It does if it follows quickly, and the new form is untouched. Qt's own mark on a held key's repeats is not enough:
    under X11 it is missing from some.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pressed_at = -math.inf
        self._is_new_form = False

    def watch(self, buttons: Iterable[QWidget], edited: SignalInstance) -> None:
        """A new form, with the buttons that send it."""
        self._is_new_form = True
        edited.connect(self._note_edit)
        for button in buttons:
            button.installEventFilter(self)

    def _note_edit(self) -> None:
        self._is_new_form = False

    def prolong(self) -> None:
        """Count from now, as after a press: a key is still held, or the sending has taken until now."""
        self._pressed_at = time.monotonic()

    def allows_sending(self, *, is_held: bool = False) -> bool:
        """Call it for each press. However long a series of quick presses goes on, only its first is allowed."""
        now = time.monotonic()
        is_repeated = self._is_new_form and now - self._pressed_at < _REPEAT_SECONDS
        is_repeated = is_repeated or is_held
        self._pressed_at = now
        self._is_new_form = self._is_new_form and is_repeated
        return not is_repeated

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return is_enter(event) and not self.allows_sending(is_held=event.isAutoRepeat())
        if isinstance(event, QMouseEvent) and event.type() in _PRESSES and isinstance(watched, QWidget):
            return watched.underMouse() and not self.allows_sending()
        return False
