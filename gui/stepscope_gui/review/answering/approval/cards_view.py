"""The column that holds the cards of a request's actions."""

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from stepscope_gui.review.reading.fitted_text import FittedText

_MARGIN = 40


class CardsView(QWidget):
    """A column that keeps the focus in sight as keys move it from card to card, wherever it is placed."""

    def __init__(self) -> None:
        super().__init__()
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
        if focused is None or is_pressed or isinstance(focused, FittedText) or not self.isAncestorOf(focused):
            return
        holder = self.parentWidget()
        while holder is not None and not isinstance(holder, QScrollArea):
            holder = holder.parentWidget()
        if holder is not None:
            holder.ensureWidgetVisible(focused, 0, _MARGIN)

    def changeEvent(self, event: QEvent) -> None:
        """The texts hold colours and fonts of their own."""
        super().changeEvent(event)
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.FontChange) and self.findChild(FittedText):
            self._restyling.start()

    def _write_again(self) -> None:
        for text in self.findChildren(FittedText):
            text.write_again()
