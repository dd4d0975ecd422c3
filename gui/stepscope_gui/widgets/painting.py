"""Drawing that lists and the graph share."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPainter, QStaticText

from stepscope_gui.widgets import theme

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter

_LONGEST_DRAWN = 600
_REMEMBERED = 4000


class _Measurer:
    """Shaping a text costs several times what drawing it does, and most texts are drawn again and again."""

    def __init__(self, font: QFont) -> None:
        self.font = font
        self.metrics = QFontMetricsF(font)
        self.width = lru_cache(_REMEMBERED)(self._width)
        self.line = lru_cache(_REMEMBERED)(self._line)
        self.height = self.metrics.height()

    def _width(self, text: str) -> float:
        """Not Qt's own method, as the cache would ask for its docstring, which takes PySide 0.1 s."""
        return self.metrics.horizontalAdvance(text)

    def _line(self, text: str, room: int) -> tuple[QStaticText, float]:
        """`room` is negative for all that it takes."""
        shown = text if room < 0 else self.metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
        line = QStaticText(shown)
        line.setTextFormat(Qt.TextFormat.PlainText)
        return line, self.width(shown)


_measurers: dict[int | str, _Measurer] = {}


def _measurer(font: QFont) -> _Measurer:
    """The theme's fonts are known by their identity, which is quicker than asking for their key."""
    if (known := _measurers.get(id(font))) is not None:
        return known
    key = font.key()
    if key not in _measurers:
        _measurers[key] = _measurers[id(font)] = _Measurer(font)
    return _measurers[key]


def text_width(text: str, font: QFont) -> float:
    return _measurer(font).width(text[:_LONGEST_DRAWN]) + 1


def draw_text(
    painter: QPainter, area: QRectF, text: str, role: str, font: QFont, align: Qt.AlignmentFlag = LEFT
) -> float:
    """One line, cut short to fit. Returns the width that it took."""
    if not text:
        return 0
    measurer = _measurer(font)
    left = area.left()
    room = area.width()
    text = text[:_LONGEST_DRAWN].replace("\n", "↵").replace("\u2028", "↵").replace("\t", "    ")
    line, width = measurer.line(text, -1 if measurer.width(text) <= room + 0.5 else max(round(room), 0))
    left += 0 if align is LEFT else (room - width) / (1 if align is RIGHT else 2)
    painter.setFont(font)
    painter.setPen(theme.colour(role))
    painter.drawStaticText(QPointF(left, area.top() + (area.height() - measurer.height) / 2), line)
    return width


def draw_struck_text(painter: QPainter, area: QRectF, text: str, font: QFont) -> None:
    """At the right end of `area`. A static text leaves out its font's own line."""
    width = draw_text(painter, area, text, "dim", font, RIGHT)
    painter.fillRect(QRectF(area.right() - width, round(area.center().y()), width, 1), theme.colour("dim"))


def draw_badge(
    painter: QPainter, area: QRectF, text: str, role: str, over: str = "panel", fonts: Callable[..., QFont] = theme.font
) -> float:
    """A small pill at the right end of `area`. Returns its width."""
    font = fonts(0.82, bold=True)
    width = text_width(text, font) + 16
    height = _measurer(font).height + 5
    pill = QRectF(area.right() - width, area.center().y() - height / 2, width, height)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.tint(role, 0.17, over))
    painter.drawRoundedRect(pill, height / 2, height / 2)
    draw_text(painter, pill, text, role, font, CENTRE)
    return width
