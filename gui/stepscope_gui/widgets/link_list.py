"""A narrow list whose rows have a lead, a value, and under the value a remark."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QFont, QKeyEvent, QMouseEvent, QPainter

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import is_enter
from stepscope_gui.widgets.painting import RIGHT, draw_text, text_width, with_names_cut
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

ACTION_KEY = "Shift+Enter"


class LinkRow(NamedTuple):
    """One row of a LinkList. Its `subject` is where it leads."""

    subject: Any
    lead: str
    value: str
    remark: str
    role: str = "accent"
    tint: str = ""
    action: str = ""
    """The text of a second link, after the remark."""
    names: Sequence[str] = ()
    """The nested names within `value` and `remark`."""
    is_prose: bool = False

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.lead), Cell(self.value), Cell(self.remark)]

    @property
    def hint(self) -> str:
        action = f"{self.action}: {ACTION_KEY}" if self.action else ""
        return f"{self.lead}  {self.value}\n{self.remark}\n{action}".strip()


def _action_area(area: QRectF, row: LinkRow) -> QRectF:
    width = text_width(row.action, theme.font(0.9)) + 2
    return QRectF(area.right() - 10 - width, area.center().y(), width, area.height() / 2 - 3)


def _draw_with_names(painter: QPainter, area: QRectF, text: str, row: LinkRow, role: str, font: QFont) -> None:
    names = [name for name in row.names if name in text]
    draw_text(painter, area, with_names_cut(text, names, area.width(), font), role, font)


class _LinkDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: LinkRow, number: int) -> None:
        line = QRectF(area.left() + 12, area.top() + 3, area.width() - 22, area.height() / 2 - 3)
        font = theme.font(0.95)
        if row.lead:
            draw_text(painter, line, row.lead, row.role, font)
            line.setLeft(line.left() + max(text_width(row.lead, font), text_width("not taken", font)) + 10)
        is_dim = not row.lead or (row.is_prose and row.role == "dim")
        font = theme.font(mono=bool(row.lead) and not row.is_prose)
        _draw_with_names(painter, line, row.value, row, "dim" if is_dim else "text", font)
        line.translate(0, line.height())
        if row.action:
            action = _action_area(area, row)
            draw_text(painter, action, row.action, "accent", theme.font(0.9), RIGHT)
            line.setRight(action.left() - 8)
        _draw_with_names(painter, line, row.remark, row, "dim", theme.font(0.9))


class LinkList(Table):
    """A narrow list of rows that lead elsewhere. Each has a lead, a value, and under the value a remark."""

    action_chosen = Signal(object)
    """The subject of the row whose `action` was clicked, or chosen with its key."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setItemDelegate(_LinkDelegate(self))
        self.set_row_height(2.55)
        self.setMouseTracking(True)

    def action_area(self, number: int) -> QRectF:
        """Where a row's action is, in the viewport. Empty if it has none."""
        row = self.rows.row(number)
        return _action_area(QRectF(self.visualRect(self.rows.index(number, 0))), row) if row.action else QRectF()

    def _is_on_action(self, point: QPoint) -> bool:
        index = self.indexAt(point)
        return index.isValid() and self.action_area(index.row()).contains(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        is_on_action = self._is_on_action(event.position().toPoint())
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_on_action else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_chosen = event.button() == Qt.MouseButton.LeftButton and self._is_on_action(event.position().toPoint())
        super().mouseReleaseEvent(event)
        if is_chosen and self.subject is not None:
            self.action_chosen.emit(self.subject)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self._is_on_action(event.position().toPoint()):
            super().mouseDoubleClickEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (is_enter(event) and event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            super().keyPressEvent(event)
        elif self.subject is not None and self.rows.row(self.currentIndex().row()).action:
            self.action_chosen.emit(self.subject)
