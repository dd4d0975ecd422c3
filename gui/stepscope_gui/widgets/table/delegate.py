"""How a table's rows are painted."""

from typing import Any

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_text, with_names_cut
from stepscope_gui.widgets.table.model import Index, RowsModel
from stepscope_gui.widgets.table.rows import Row


class RowDelegate(QStyledItemDelegate):
    """The painter of a table's rows. It paints a Row itself, and leaves any other kind to `paint_row`."""

    def __init__(self, table: QTableView) -> None:
        super().__init__(table)
        model = table.model()
        assert isinstance(model, RowsModel)
        self.table = table
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._model.row(index.row())
        area = QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, theme.colour("selection"))
        elif tint := self.tint(row, index.column()):
            painter.fillRect(area, theme.tint(tint, 0.11))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if isinstance(row, Row):
            self._paint_cell(painter, area, row, index.column())
        else:
            self.paint_row(painter, area, row, index.row())
        painter.restore()

    def tint(self, row: Any, column: int) -> str:
        """The name of the colour behind a cell, or nothing."""
        if row.tint:
            return str(row.tint)
        if column < len(row.cells):
            return str(row.cells[column].tint)
        return ""

    def _paint_cell(self, painter: QPainter, area: QRectF, row: Row, column: int) -> None:
        cells = row.cells[column : column + 1]
        area = area.adjusted(0 if column else 4, 0, 0, 0)
        if row.is_heading:
            # Each column draws its own part of the one long line.
            painter.setClipRect(area.adjusted(-4, 0, 0, 0))
            cells = row.cells[:1]
            area = QRectF(4, area.top(), self.table.viewport().width() - 4, area.height())
        area = area.adjusted(8, 0, -4, 0)
        for cell in cells:
            font = theme.font(bold=cell.bold, mono=cell.mono)
            draw_text(painter, area, with_names_cut(cell.text, cell.names, area.width(), font), cell.role, font)

    def paint_row(self, painter: QPainter, area: QRectF, row: Any, number: int) -> None:
        """For the tables whose rows are of their own kind."""
        raise NotImplementedError
