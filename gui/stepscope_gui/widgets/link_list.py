"""A narrow list whose rows have a lead, a value, and under the value a remark."""

from typing import Any, NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_text, text_width
from stepscope_gui.widgets.table import Cell, RowDelegate, Table


class LinkRow(NamedTuple):
    """One row of a LinkList. Its `subject` is where it leads."""

    subject: Any
    lead: str
    value: str
    remark: str
    role: str = "accent"
    tint: str = ""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.lead), Cell(self.value), Cell(self.remark)]

    @property
    def hint(self) -> str:
        return f"{self.lead}  {self.value}\n{self.remark}".strip()


class _LinkDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: LinkRow, number: int) -> None:
        line = QRectF(area.left() + 12, area.top() + 3, area.width() - 22, area.height() / 2 - 3)
        font = theme.font(0.95)
        if row.lead:
            draw_text(painter, line, row.lead, row.role, font)
            line.setLeft(line.left() + max(text_width(row.lead, font), text_width("not taken", font)) + 10)
        draw_text(painter, line, row.value, "text" if row.lead else "dim", theme.font(mono=bool(row.lead)))
        draw_text(painter, line.translated(0, line.height()), row.remark, "dim", theme.font(0.9))


class LinkList(Table):
    """A narrow list of rows that lead elsewhere. Each has a lead, a value, and under the value a remark."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setItemDelegate(_LinkDelegate(self))
        self.set_row_height(2.55)
