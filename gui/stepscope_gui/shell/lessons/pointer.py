"""A ring around the control to use or to read. Clicks go through it."""

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from stepscope_gui.shell.lessons.controls import WidgetArea
from stepscope_gui.widgets import theme

_WIDTH = 3


class Pointer(QWidget):
    """The ring that a lesson draws around a control.

    It reaches no further than the gap between controls, so that it hides no neighbour.
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.target = QRect()
        """In the window."""
        self.hide()

    def point_at(self, spot: WidgetArea | None) -> None:
        window = self.window()
        target = QRect()
        if spot is not None and spot.widget.isVisible():
            target = spot.area.intersected(spot.widget.rect()).translated(spot.widget.mapTo(window, QPoint()))
        if target != self.target:
            self.target = target
            self.setGeometry(target.adjusted(-5, -4, 5, 4).intersected(window.rect()))
            self.setVisible(not target.isEmpty())
            self.raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(theme.colour("pink"), _WIDTH))
        painter.drawRoundedRect(QRectF(self.rect()).adjusted(_WIDTH / 2, _WIDTH / 2, -_WIDTH / 2, -_WIDTH / 2), 7, 7)
