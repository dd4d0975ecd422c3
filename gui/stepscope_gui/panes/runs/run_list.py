"""The list of runs. A row has a run's name and status, its input, its result, and when and how it began."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QRectF, QTimer
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QAbstractItemView

from stepscope.debug.queries.run_outlines import RunOutline
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.item_list import AGES_CHANGE_MS
from stepscope_gui.widgets.painting import draw_badge, draw_text, text_width
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

LABELS = {"input": "In", "output": "Out", "failure": "Error", "request": "Asks", "state": "At"}
_ROLES = {"failure": "failed", "request": "changed"}


class RunRow(NamedTuple):
    """One row of a RunList. Its subject is the run's id."""

    subject: str
    title: str
    status: str
    role: str
    sides: Sequence[RunOutline]
    remark: str
    hint: str
    tint: str = ""

    @property
    def cells(self) -> list[Cell]:
        sides = (f"{LABELS[side.kind]} {side.text}" for side in self.sides)
        return [Cell(text) for text in (self.title, self.status, *sides, self.remark)]


class _RunDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: RunRow, number: int) -> None:
        painter.fillRect(QRectF(area.left(), area.bottom() - 1, area.width(), 1), theme.colour("line"))
        height = (area.height() - 14) / 4
        line = QRectF(area.left() + 12, area.top() + 7, area.width() - 22, height)
        badge = draw_badge(painter, line, row.status, row.role)
        draw_text(painter, line.adjusted(0, 0, -badge - 6, 0), row.title, "text", theme.font(bold=True))
        small = theme.font(0.92)
        indent = max(text_width(label, small) for label in LABELS.values()) + 6
        for index, side in enumerate(row.sides, 1):
            place = line.translated(0, index * height + 2)
            draw_text(painter, place, LABELS[side.kind], "dim", small)
            role = "dim" if side.is_remark else _ROLES.get(side.kind, "text")
            draw_text(painter, place.adjusted(indent, 0, 0, 0), side.text, role, theme.font())
        draw_text(painter, line.translated(0, 3 * height + 2), row.remark, "dim", small)


class RunList(Table):
    """The list of runs, in which several can be selected. Its `clock` ticks for ages to refresh."""

    def __init__(self) -> None:
        super().__init__("Runs")
        self.setItemDelegate(_RunDelegate(self))
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.set_row_height(5.8)
        self.clock = QTimer(self, interval=AGES_CHANGE_MS)
        self.clock.start()

    def selected_numbers(self) -> list[int]:
        selection = self.selectionModel().selection()
        ranges = map(selection.at, range(selection.count()))
        return sorted({number for each in ranges for number in range(each.top(), each.bottom() + 1)})

    def select_numbers(self, numbers: list[int]) -> None:
        """`numbers` are in order. It emits no signal, and does not depend on the keys that are held."""
        selection = QItemSelection()
        wanted = set(numbers)
        firsts = [number for number in numbers if number - 1 not in wanted]
        lasts = [number for number in numbers if number + 1 not in wanted]
        for first, last in zip(firsts, lasts, strict=True):
            selection.select(self.rows.index(first, 0), self.rows.index(last, 0))
        flags = QItemSelectionModel.SelectionFlag
        if numbers and self.currentIndex().row() not in wanted:
            self.setAutoScroll(False)
            self.selectionModel().setCurrentIndex(self.rows.index(numbers[0], 0), flags.NoUpdate)
            self.setAutoScroll(True)
        self.selectionModel().select(selection, flags.ClearAndSelect)
