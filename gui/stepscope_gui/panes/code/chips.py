"""Paints the chips after one row of code, from left to right, and notes where those are that can be clicked."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from stepscope_gui.panes.code.marks import Chip, Spot, draw_arrow
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import CENTRE, draw_text, text_width

GAP = 8

_PADDING = 6
_NARROWEST = 44


class ChipRow:
    """The room that a row's text leaves. Each chip takes some from its left."""

    def __init__(self, painter: QPainter, room: QRectF, spots: dict[Spot, QRectF]) -> None:
        self._painter = painter
        self._room = QRectF(room)
        self._spots = spots
        self._font = theme.font(0.93, mono=True)

    def add(self, chip: Chip) -> None:
        """It is cut short, or left out, if there is too little room."""
        if self._room.width() >= _NARROWEST:
            self._draw(self._take(min(self._width_of(chip), self._room.width())), chip)

    def add_button(self, chip: Chip, spot: Spot) -> None:
        self._spots[spot] = self._take(self._width_of(chip))
        self._draw(self._spots[spot], chip)

    def add_passes(self, text: str, line: int) -> None:
        size = self._room.height()
        area = self._take(text_width(text, self._font) + 2 * size)
        previous = QRectF(area.left(), area.top(), size, size)
        following = QRectF(area.right() - size, area.top(), size, size)
        middle = area.adjusted(size, 0, -size, 0)
        self._draw(area, Chip("", "teal"))
        draw_arrow(self._painter, previous, "teal", points_left=True)
        draw_arrow(self._painter, following, "teal")
        draw_text(self._painter, middle, text, "teal", self._font, CENTRE)
        self._spots[Spot("previous pass", line)] = previous
        self._spots[Spot("choose pass", line)] = middle
        self._spots[Spot("next pass", line)] = following

    def _width_of(self, chip: Chip) -> float:
        return text_width(chip.text, self._font) + 2 * _PADDING

    def _take(self, width: float) -> QRectF:
        """What does not fit lies over the end of the row, so that a control is never out of reach."""
        room = self._room
        area = QRectF(min(room.left(), room.right() - width), room.top(), width, room.height())
        room.setLeft(area.right() + GAP)
        return area

    def _draw(self, area: QRectF, chip: Chip) -> None:
        painter = self._painter
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint(chip.role, 0.14, "background"))
        painter.drawRoundedRect(area.adjusted(0, 1, 0, -1), 4, 4)
        # By its baseline, since a character from another font would move the top of the text.
        metrics = QFontMetricsF(self._font)
        baseline = area.center().y() + (metrics.ascent() - metrics.descent()) / 2
        text = metrics.elidedText(chip.text, Qt.TextElideMode.ElideRight, area.width() - 2 * _PADDING + 1)
        painter.setFont(self._font)
        painter.setPen(theme.colour(chip.role))
        painter.drawText(QPointF(area.left() + _PADDING, baseline), text)
