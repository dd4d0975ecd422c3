"""How the rows of a tree of values are painted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QPainter
from PySide6.QtWidgets import QTableView

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_struck_text, draw_text, text_width, with_names_cut
from stepscope_gui.widgets.table import RowDelegate
from stepscope_gui.widgets.value_entry import ValueEntry

INDENT = 14

_GAP = 10
_MARGIN = 10


class RowButton(NamedTuple):
    """An icon at the right end of the selected row."""

    icon: str
    hint: str
    command: Callable[[], object]


def button_area(row: QRectF, number: int, count: int) -> QRectF:
    side = row.height()
    return QRectF(row.right() - 4 - (count - number) * side, row.top(), side, side)


class ValueDelegate(RowDelegate):
    """The painter of a ValueEntry: its name at the left, and its value at the right."""

    def __init__(self, table: QTableView, buttons_of: Callable[[int], Sequence[RowButton]]) -> None:
        super().__init__(table)
        self._buttons_of = buttons_of

    def tint(self, row: ValueEntry, column: int) -> str:
        return row.tint

    def paint_row(self, painter: QPainter, area: QRectF, row: ValueEntry, number: int) -> None:
        buttons = self._buttons_of(number)
        for place, each in enumerate(buttons):
            inset = area.height() / 8
            spot = button_area(area, place, len(buttons)).adjusted(inset, inset, -inset, -inset)
            theme.icon(each.icon, "accent").paint(painter, spot.toRect())
        area = area.adjusted(_MARGIN + INDENT * (len(row.key) - 1), 0, -_MARGIN - len(buttons) * area.height(), 0)
        if row.can_open:
            _draw_arrow(painter, QPointF(area.left() + 5, area.center().y()), row.is_open)
        area.setLeft(area.left() + INDENT)
        font = theme.font(mono=not row.is_heading)
        now, struck, mark = row.texts
        if struck and _width(row.label, font) + _width(struck, font) + text_width(now, font) > area.width():
            # What is matters more than what was, which the tooltip has.
            struck = ""
            mark = "changed"
        mark_font = theme.font(0.8, bold=True)
        taken = _width(now, font) + _width(struck, font) + _width(mark, mark_font)
        _draw_name(painter, area, row, max(area.width() * 0.5, area.width() - taken))
        if mark:
            area.setLeft(area.left() + draw_text(painter, area, mark, row.tint, mark_font) + _GAP)
        role = row.tint or ("dim" if row.is_quiet or row.is_heading or row.is_open else "text")
        width = draw_text(painter, area, now, role, font, RIGHT)
        _mark_match(painter, area.adjusted(area.width() - width, 0, 0, 0), now, row.wording.wanted, font)
        if struck:
            draw_struck_text(painter, area.adjusted(0, 0, -width - _GAP, 0), struck, font)


def _width(text: str, font: QFont) -> float:
    return text_width(text, font) + _GAP if text else 0


def _draw_arrow(painter: QPainter, centre: QPointF, is_open: bool) -> None:
    corners = [(-4, -2), (4, -2), (0, 3)] if is_open else [(-2, -4), (-2, 4), (3, 0)]
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.colour("dim"))
    painter.drawPolygon([centre + QPointF(*corner) for corner in corners])


def _draw_name(painter: QPainter, area: QRectF, row: ValueEntry, room: float) -> None:
    """It moves the left edge of `area` past the name."""
    font = theme.font(bold=not row.is_quiet) if row.is_heading else theme.font(mono=True)
    tone = "dim" if row.is_quiet else "text"
    name = with_names_cut(row.label, row.nested_names, room, font)
    spot = QRectF(area.left(), area.top(), room, area.height())
    spot.setWidth(draw_text(painter, spot, name, "accent" if row.is_more else tone, font))
    _mark_match(painter, spot, name, row.wording.wanted, font)
    area.setLeft(spot.right() + _GAP)


def _mark_match(painter: QPainter, area: QRectF, text: str, wanted: str, font: QFont) -> None:
    """`area` is what the text took."""
    start = text.lower().find(wanted) if wanted else -1
    if start >= 0:
        left = area.left() + text_width(text[:start], font) - 1
        match = QRectF(left, area.top() + 3, text_width(text[start : start + len(wanted)], font), area.height() - 6)
        painter.fillRect(match.intersected(area), theme.colour("accent", 0.3))
