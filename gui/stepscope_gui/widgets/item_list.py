"""A list whose rows have two lines: a title with a badge, and a remark."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QPainter

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_badge, draw_text, with_names_cut
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

AGES_CHANGE_MS = 20_000


class ItemRow(NamedTuple):
    """One row of an ItemList."""

    subject: Any
    title: str
    badge: str
    role: str
    remark: str
    hint: str = ""
    tint: str = ""
    names: Sequence[str] = ()
    """The nested names within `title`."""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.title), Cell(self.badge), Cell(self.remark)]


class _ItemDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: ItemRow, number: int) -> None:
        top = QRectF(area.left() + 12, area.top() + 4, area.width() - 22, area.height() / 2 - 3)
        remark = top.translated(0, top.height() - 1)
        top.setRight(top.right() - 6 - draw_badge(painter, top, row.badge, row.role))
        bold = theme.font(bold=True)
        draw_text(painter, top, with_names_cut(row.title, row.names, top.width(), bold), "text", bold)
        draw_text(painter, remark, row.remark, "dim", theme.font(0.92))


class ItemList(Table):
    """A list whose rows have two lines: a title with a badge, and a remark. Its `clock` ticks for ages to refresh."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setItemDelegate(_ItemDelegate(self))
        self.set_row_height(3.1)
        self.clock = QTimer(self, interval=AGES_CHANGE_MS)
        self.clock.start()
