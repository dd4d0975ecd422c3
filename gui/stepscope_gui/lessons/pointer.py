"""A ring and an arrow over the control to use. Clicks go through them."""

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from stepscope_gui import theme
from stepscope_gui.lessons.controls import Spot

_ARROW = 18


class Pointer(QWidget):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.target = QRect()
        """In the window."""
        self._has_arrow = False
        self.hide()

    def point_at(self, spot: Spot | None, with_arrow: bool) -> None:
        """What is only to be read gets no arrow, which would hide its neighbour."""
        window, target = self.window(), QRect()
        if spot is not None and spot.widget.isVisible():
            target = spot.area.intersected(spot.widget.rect()).translated(spot.widget.mapTo(window, QPoint()))
        if (target, with_arrow) != (self.target, self._has_arrow):
            self.target, self._has_arrow = target, with_arrow
            self.setGeometry(target.adjusted(-4, -4, 4, _ARROW + 6).intersected(window.rect()))
            self.setVisible(not target.isEmpty())
            self.raise_()
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        around = self.target.translated(-self.pos()).adjusted(-4, -4, 4, 4).intersected(self.rect())
        ring = QRectF(around).adjusted(2, 2, -2, -2)
        painter.setPen(QPen(theme.colour("pink"), 3))
        painter.drawRoundedRect(ring, 7, 7)
        if self._has_arrow:
            tip = QPointF(ring.right() - min(ring.width() / 2, 60), ring.bottom() + 3)
            painter.setPen(QPen(theme.colour("panel"), 1.5))
            painter.setBrush(theme.colour("pink"))
            painter.drawPolygon([tip, tip + QPointF(-11, _ARROW), tip + QPointF(11, _ARROW)])
