"""A list whose rows have two lines: a title with a status, and a remark."""

from typing import Any, NamedTuple

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QPainter

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_badge, draw_text
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

AGES_CHANGE_MS = 20_000


class ItemRow(NamedTuple):
    """One row of an ItemList."""

    subject: Any
    title: str
    remark: str
    status: str
    """At the end of the first line."""
    badge_role: str = ""
    """With a colour's role, `status` is a badge. Without, it is dim text."""
    hint: str = ""
    tint: str = ""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.title), Cell(self.status), Cell(self.remark)]


class _ItemDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: ItemRow, number: int) -> None:
        painter.fillRect(QRectF(area.left(), area.bottom() - 1, area.width(), 1), theme.colour("line"))
        top = QRectF(area.left() + 12, area.top() + 8, area.width() - 24, area.height() / 2 - 8)
        remark = top.translated(0, top.height() - 1)
        if row.badge_role:
            taken = draw_badge(painter, top, row.status, row.badge_role)
        else:
            taken = draw_text(painter, top, row.status, "dim", theme.font(0.88), RIGHT)
        top.setRight(top.right() - 8 - taken)
        draw_text(painter, top, row.title, "text", theme.font(bold=True))
        draw_text(painter, remark, row.remark, "dim", theme.font(0.96))


class ItemList(Table):
    """A list whose rows have two lines: a title with a status, and a remark. Its `clock` ticks for ages to refresh."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setItemDelegate(_ItemDelegate(self))
        self.set_row_height(3.6)
        self.clock = QTimer(self, interval=AGES_CHANGE_MS)
        self.clock.start()
