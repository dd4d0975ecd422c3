"""Drawing that lists and the graph share."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPainter, QStaticText, QTextLayout

from stepscope_gui.widgets import theme

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter

_LONGEST_DRAWN = 600
_CACHE_SIZE = 4000
_SHARE_OF_NAMES = 0.6


class _TextCache:
    """A cache of shaped text for one font. Shaping costs several times what drawing does, and most texts recur."""

    def __init__(self, font: QFont) -> None:
        self.font = font
        self.metrics = QFontMetricsF(font)
        self.width = lru_cache(_CACHE_SIZE)(self._width)
        self.line = lru_cache(_CACHE_SIZE)(self._line)
        self.name = lru_cache(_CACHE_SIZE)(self._name)
        self.height = self.metrics.height()

    def _width(self, text: str) -> float:
        """Not Qt's own method, as the cache would ask for its docstring, which takes PySide 0.1 s."""
        return self.metrics.horizontalAdvance(text)

    def _line(self, text: str, room: int) -> tuple[QStaticText, float, float]:
        """The shaped text, its width and its `_drop`. `room` is negative for all that it takes."""
        shown = text
        if room >= 0:
            shown = self.metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
        line = QStaticText(shown)
        line.setTextFormat(Qt.TextFormat.PlainText)
        return line, self.width(shown), self._drop(shown)

    def _drop(self, text: str) -> float:
        """How far its baseline lies below the font's own, as it does when a taller font supplies some characters."""
        if text.isascii():
            return 0
        layout = QTextLayout(text, self.font)
        layout.beginLayout()
        line = layout.createLine()
        layout.endLayout()
        return line.ascent() - self.metrics.ascent()

    def _name(self, name: str, room: int) -> str:
        if self.width(name) <= room:
            return name
        parts = name.split("/")
        for first in range(1, len(parts)):
            end = "/".join(["…", *parts[first:]])
            if self.width(end) <= room:
                return end
        return self.metrics.elidedText(parts[-1], Qt.TextElideMode.ElideMiddle, room)


_text_caches: dict[int | str, _TextCache] = {}


def _text_cache(font: QFont) -> _TextCache:
    """The theme's fonts are known by their identity, which is quicker than asking for their key."""
    if (known := _text_caches.get(id(font))) is not None:
        return known
    key = font.key()
    if key not in _text_caches:
        cache = _TextCache(font)
        _text_caches[key] = cache
        _text_caches[id(font)] = cache
    return _text_caches[key]


def text_width(text: str, font: QFont) -> float:
    return _text_cache(font).width(text[:_LONGEST_DRAWN]) + 1


def draw_text(
    painter: QPainter, area: QRectF, text: str, role: str, font: QFont, align: Qt.AlignmentFlag = LEFT
) -> float:
    """One line, cut short to fit. Returns the width that it took."""
    if not text:
        return 0
    cache = _text_cache(font)
    left = area.left()
    room = area.width()
    text = text[:_LONGEST_DRAWN].replace("\n", "↵").replace("\u2028", "↵").replace("\t", "    ")
    if cache.width(text) <= room + 0.5:
        line, width, drop = cache.line(text, -1)
    else:
        line, width, drop = cache.line(text, max(round(room), 0))
    if align is RIGHT:
        left += room - width
    elif align is not LEFT:
        left += (room - width) / 2
    painter.setFont(font)
    painter.setPen(theme.colour(role))
    painter.drawStaticText(QPointF(left, area.top() + (area.height() - cache.height) / 2 - drop), line)
    return width


def cut_name(name: str, room: float, font: QFont) -> str:
    """A nested name without as many of its groups as it has no room for: `…/searcher/model`."""
    return _text_cache(font).name(name[-_LONGEST_DRAWN:], max(int(room), 0))


def draw_name(painter: QPainter, area: QRectF, name: str, role: str, font: QFont) -> float:
    """As `draw_text`, for a nested name, which keeps its end when it is cut."""
    return draw_text(painter, area, cut_name(name, area.width(), font), role, font)


def with_names_cut(text: str, names: Sequence[str], room: float, font: QFont) -> str:
    """A line in which the nested `names` give up their first groups, so that their ends and the rest can be read."""
    nested = sorted({name for name in names if "/" in name}, key=len, reverse=True)
    excess = text_width(text, font) - room if nested else 0
    if excess <= 0:
        return text
    taken = sum(text_width(name, font) for name in nested)
    fitted = _with_names_within(text, nested, taken - excess - 1, font)
    if text_width(fitted, font) <= room:
        return fitted
    # The rest is cut anyway, so the names keep their share.
    return _with_names_within(text, nested, max(taken - excess - 1, room * _SHARE_OF_NAMES), font)


def _with_names_within(text: str, names: Sequence[str], room: float, font: QFont) -> str:
    for name in names:
        least = text_width(f"…/{name.rpartition('/')[2]}", font) + 1
        text = text.replace(name, cut_name(name, max(room / len(names), least), font), 1)
    return text


def draw_struck_text(painter: QPainter, area: QRectF, text: str, font: QFont) -> None:
    """Draws struck-out text at the right end of `area`. A QStaticText leaves out its font's own line."""
    width = draw_text(painter, area, text, "dim", font, RIGHT)
    painter.fillRect(QRectF(area.right() - width, round(area.center().y()), width, 1), theme.colour("dim"))


def draw_badge(
    painter: QPainter, area: QRectF, text: str, role: str, over: str = "panel", fonts: Callable[..., QFont] = theme.font
) -> float:
    """A small pill at the right end of `area`. Returns its width."""
    font = fonts(0.82, bold=True)
    width = text_width(text, font) + 16
    height = _text_cache(font).height + 5
    pill = QRectF(area.right() - width, area.center().y() - height / 2, width, height)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.tint(role, 0.17, over))
    painter.drawRoundedRect(pill, height / 2, height / 2)
    draw_text(painter, pill, text, role, font, CENTRE)
    return width
