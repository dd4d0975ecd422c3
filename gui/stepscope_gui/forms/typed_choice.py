"""Lets a choice be made by typing, so that a sentence typed by mistake chooses nothing."""

from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

_MODIFIER_KEYS = (Qt.Key.Key_Shift, Qt.Key.Key_Control, Qt.Key.Key_Alt, Qt.Key.Key_AltGr, Qt.Key.Key_Meta)
_COMMAND_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class TypedChoice(QObject):
    """The reader of what is typed on a field's buttons or list.

    All of it must be a choice's key or word. Any other text withdraws the choice, or "deny" would end on Yes, and the
    space in "do not" would press Approve. A click, or a key that types nothing, begins again.
    """

    def __init__(
        self,
        field: QWidget,
        widgets: Iterable[QWidget],
        choices: Mapping[str, Callable[[], object]],
        withdraw: Callable[[], object],
        *,
        takes_beginnings: bool = False,
    ) -> None:
        """`choices` are by their keys and words, in lower case."""
        super().__init__(field)
        self._choices = choices
        self._withdraw = withdraw
        self._takes_beginnings = takes_beginnings
        self._typed = ""
        for widget in widgets:
            widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if _is_arrival(event):
            self._typed = ""
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease or event.key() in _MODIFIER_KEYS:
            return False
        text = event.text().lower()
        if not (text and text.isprintable()) or event.modifiers() & _COMMAND_MODIFIERS:
            self._typed = ""
            return False
        if event.type() != QEvent.Type.KeyPress or (text == " " and not self._typed):
            return False
        self._take(text)
        return True

    def _take(self, character: str) -> None:
        is_key_after_key = len(self._typed) == 1 and self._typed in self._choices and character in self._choices
        self._typed += character
        if is_key_after_key and self._begun_word() is None:  # the user has changed their mind
            self._typed = character
        word = self._typed.rstrip()
        begun = self._begun_word()
        if word in self._choices:
            self._choices[word]()
        elif begun is None:
            self._withdraw()
        elif self._takes_beginnings:
            self._choices[begun]()

    def _begun_word(self) -> str | None:
        return next((each for each in self._choices if each.startswith(self._typed)), None)


def _is_arrival(event: QEvent) -> bool:
    """Whether the user comes to a widget. The focus also moves with a typed choice, which is no arrival."""
    if isinstance(event, QFocusEvent):
        return event.gotFocus() and event.reason() != Qt.FocusReason.OtherFocusReason
    return event.type() == QEvent.Type.MouseButtonPress
