"""The column that holds the cards of a request's actions."""

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from stepscope_gui.review.reading.fitted_text import FittedText

_MARGIN = 16


class CardsView(QWidget):
    """A column that keeps the focus in sight as keys move it from card to card, wherever it is placed."""

    def __init__(self, decisions: QWidget) -> None:
        """The focus is also kept in sight within `decisions`, which has the buttons that are on no card."""
        super().__init__()
        self._decisions = decisions
        # After a moment, since choosing a decision changes the layout.
        self._scrolling = QTimer(self, singleShot=True, interval=30)
        self._scrolling.timeout.connect(self._scroll_to_focus)
        self._restyling = QTimer(self, singleShot=True)
        self._restyling.timeout.connect(self._write_again)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus)

    def _on_focus(self) -> None:
        self._scrolling.start()

    def _scroll_to_focus(self) -> None:
        focused = QApplication.focusWidget()
        is_pressed = bool(QApplication.mouseButtons())  # then nothing may move under the pointer
        if focused is None or isinstance(focused, FittedText):
            return
        if not (self.isAncestorOf(focused) or self._decisions.isAncestorOf(focused)) or is_pressed:
            return
        holder = focused.parentWidget()
        while holder is not None and not isinstance(holder, QScrollArea):
            holder = holder.parentWidget()
        if holder is None or (content := holder.widget()) is None:
            return
        # Unlike ensureWidgetVisible, this shows all of a text box, and not only its cursor.
        centre = focused.mapTo(content, focused.rect().center())
        holder.ensureVisible(centre.x(), centre.y(), 0, focused.height() // 2 + _MARGIN)

    def changeEvent(self, event: QEvent) -> None:
        """The texts hold colours and fonts of their own."""
        super().changeEvent(event)
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.FontChange) and self.findChild(FittedText):
            self._restyling.start()

    def _write_again(self) -> None:
        for text in self.findChildren(FittedText):
            text.write_again()
