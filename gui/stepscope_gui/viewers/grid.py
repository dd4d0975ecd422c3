"""The grid of a table's cells: its Qt model, how a cell is painted, and its keys."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from stepscope.debug.viewers.table_changes import TableChanges
from stepscope.debug.viewers.table_queries import TableQuery
from stepscope.debug.viewers.tables import RecordTable, ValueTable, is_number, shown_text
from stepscope.values.display import preview, shorten
from stepscope.values.tree import MISSING, Tree, same
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import is_enter, tip
from stepscope_gui.widgets.painting import LEFT, RIGHT, draw_struck_text, draw_text, text_width
from stepscope_gui.widgets.table.model import Index

_NO_PARENT = QModelIndex()
_Role = Qt.ItemDataRole
_STYLE = """
QHeaderView, QTableCornerButton::section, QHeaderView::section:vertical { background: transparent; border: 0; }
"""
_PADDING = 8
_CORNER = 6
_WIDEST = 360
_ROWS_MEASURED = 30
_COLUMNS_MEASURED = 40


class ShownRows(NamedTuple):
    """A table with the rows that a query chose, in their order."""

    table: ValueTable = RecordTable([], {})
    rows: Sequence[int] = ()
    changes: TableChanges | None = None
    query: TableQuery = TableQuery()

    def is_added(self, place: int) -> bool:
        return self.changes is not None and self.changes.old_rows[self.rows[place]] is None

    def cell(self, place: int, column: int) -> Tree:
        return self.table.cell(self.rows[place], column)

    def old_cell(self, place: int, column: int) -> Tree:
        """The cell itself, unless it changed within a row and a column that were there before."""
        changes = self.changes
        row = self.rows[place]
        if changes is None or row not in changes.rows or self.is_added(place) or changes.old_columns[column] is None:
            return self.cell(place, column)
        return changes.old_cell(row, column)

    def is_numeric(self, column: int) -> bool:
        """Such a column is aligned to the right, with its heading and its gaps."""
        return any(is_number(self.table.cell(row, column)) for row in range(min(self.table.row_count, 3)))

    def is_new_column(self, column: int) -> bool:
        return self.changes is not None and column in self.changes.added_columns

    def heading(self, column: int) -> str:
        name = self.table.names[column]
        arrow = " ↓" if self.query.is_descending else " ↑"
        mark = "+ " if self.is_new_column(column) else ""
        return mark + shorten(name, 60) + (arrow if name == self.query.sorted_by else "")


class _GridModel(QAbstractTableModel):
    shown = ShownRows()

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.shown.rows)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.shown.table.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        shown = self.shown
        is_column = orientation == Qt.Orientation.Horizontal
        if section >= (self.columnCount() if is_column else self.rowCount()):
            return None
        if role == _Role.DisplayRole and is_column:
            return shown.heading(section)
        if role == _Role.DisplayRole:
            return ("+ " if shown.is_added(section) else "") + shown.table.row_label(shown.rows[section])
        if role == _Role.TextAlignmentRole:
            return RIGHT if not is_column or shown.is_numeric(section) else LEFT
        return None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role not in (_Role.DisplayRole, _Role.AccessibleTextRole, _Role.ToolTipRole):
            return None
        place = index.row(), index.column()
        cell = self.shown.cell(*place)
        old = self.shown.old_cell(*place)
        if role != _Role.ToolTipRole:
            return shown_text(cell) if same(cell, old) else f"{shown_text(old)} → {shown_text(cell)}"
        lines = [cell[:700] if type(cell) is str else preview(cell, 700)]
        if not same(cell, old):
            lines.append(f"was {preview(old, 700)}")
        elif self.shown.is_added(index.row()):
            lines.append("in a row that was added")
        return tip("\n".join(lines))


class _CellDelegate(QStyledItemDelegate):
    def __init__(self, grid: "Grid") -> None:
        super().__init__(grid)
        self._grid = grid

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        shown = self._grid.shown
        place, column = index.row(), index.column()
        cell = shown.cell(place, column)
        old = shown.old_cell(place, column)
        is_changed = not same(cell, old)
        area = QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, theme.colour("selection"))
        elif is_changed:
            painter.fillRect(area, theme.tint("changed", 0.11))
        elif shown.is_added(place) or shown.is_new_column(column):
            painter.fillRect(area, theme.tint("done", 0.09))
        if is_changed:
            corner = area.topLeft()
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("changed"))
            painter.drawPolygon([corner, corner + QPointF(_CORNER, 0), corner + QPointF(0, _CORNER)])
        area.adjust(_PADDING, 0, -_PADDING, 0)
        is_quiet = cell is None or column < shown.table.index_count
        role = "changed" if is_changed else "dim" if is_quiet else "text"
        is_right = is_number(cell) or (cell is None and shown.is_numeric(column))
        self._draw_texts(painter, area, shown_text(cell), shown_text(old) if is_changed else "", role, is_right)
        painter.restore()

    def _draw_texts(self, painter: QPainter, area: QRectF, text: str, old: str, role: str, is_right: bool) -> None:
        """The old value is struck out before the new one, if there is room for both."""
        font = theme.font(mono=True)
        old_width = text_width(old, font)
        spare = area.width() - text_width(text, font) - old_width - _PADDING
        if old and spare >= 0:
            left = area.left() + (spare if is_right else 0)
            draw_struck_text(painter, QRectF(left, area.top(), old_width, area.height()), old, font)
            area.setLeft(left + old_width + _PADDING)
        draw_text(painter, area, text, role, font, RIGHT if is_right else LEFT)


def _places_to_measure(shown: ShownRows) -> set[int]:
    """The first rows, which are seen first, some from all over the table, and some that changed."""
    count = len(shown.rows)
    places = {*range(min(count, _ROWS_MEASURED)), *range(0, count, count // _ROWS_MEASURED + 1)}
    if shown.changes is not None and shown.rows == range(shown.table.row_count):
        places.update(islice(shown.changes.rows, _ROWS_MEASURED))
    return places


class Grid(QTableView):
    """The cells of a table. Only those in view are read."""

    copy_asked = Signal()
    edit_asked = Signal()
    open_asked = Signal()

    def __init__(self) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAccessibleName("Table")
        self.setTabKeyNavigation(False)
        self._model = _GridModel(self)
        self._widths: dict[str, int] = {}
        self.setModel(self._model)
        self.setItemDelegate(_CellDelegate(self))
        self.setSelectionMode(QAbstractItemView.SelectionMode.ContiguousSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setCornerButtonEnabled(False)
        self.setMinimumSize(60, 40)
        self.setStyleSheet(_STYLE)
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().sectionPressed.disconnect()  # a click sorts, and does not select the column
        self.horizontalHeader().sectionEntered.disconnect()
        for header in (self.horizontalHeader(), self.verticalHeader()):
            # To paint itself, a header that knows the selection would ask about every cell of a column.
            header.setSelectionModel(QItemSelectionModel(self._model, header))
        self.doubleClicked.connect(lambda: self.open_asked.emit())

    @property
    def shown(self) -> ShownRows:
        return self._model.shown

    def show_rows(self, shown: ShownRows) -> None:
        """It keeps its place, unless another query chose the rows."""
        before = self.shown
        current = self.currentIndex()
        place = current.row(), current.column()
        had_selection = self.selectionModel().hasSelection()
        scrolled = self.verticalScrollBar().value(), self.horizontalScrollBar().value()
        names = before.table.names[:_COLUMNS_MEASURED]
        self._widths |= {name: self.columnWidth(column) for column, name in enumerate(names)}
        self._model.beginResetModel()
        self._model.shown = shown
        self._model.endResetModel()
        self._size_sections()
        self.updateGeometries()
        is_same_query = shown.query == before.query
        if is_same_query and had_selection:
            self.setCurrentIndex(self._model.index(*place))
        self.verticalScrollBar().setValue(scrolled[0] if is_same_query else 0)
        self.horizontalScrollBar().setValue(scrolled[1])

    def _size_sections(self) -> None:
        """Columns only grow, so that they stand still while the user filters or moves through history."""
        shown = self.shown
        font = theme.font(mono=True)
        self.verticalHeader().setDefaultSectionSize(round(self.fontMetrics().height() * 1.6))
        last_label = shown.table.row_label(max(shown.table.row_count - 1, 0))
        self.verticalHeader().setFixedWidth(self.fontMetrics().horizontalAdvance(f"+ {last_label}") + 2 * _PADDING)
        places = _places_to_measure(shown)
        for column, name in enumerate(shown.table.names[:_COLUMNS_MEASURED]):
            widths = [text_width(shown.heading(column), theme.font())]
            for place in places:
                cell = shown.cell(place, column)
                old = shown.old_cell(place, column)
                old_width = 0 if same(cell, old) or old is MISSING else text_width(shown_text(old), font) + _PADDING
                widths.append(text_width(shown_text(cell), font) + old_width)
            wanted = min(round(max(widths)) + 2 * _PADDING + 2, _WIDEST)
            self.setColumnWidth(column, max(wanted, self._widths.get(name, 0)))

    def selected_block(self) -> tuple[Sequence[int], range]:
        """The table's own rows, and the columns."""
        selection = self.selectionModel().selection()
        parts = [selection.at(index) for index in range(selection.count())]
        if not parts:
            return (), range(0)
        rows = self.shown.rows[min(part.top() for part in parts) : max(part.bottom() for part in parts) + 1]
        return rows, range(min(part.left() for part in parts), max(part.right() for part in parts) + 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_asked.emit()
        elif is_enter(event):
            self.open_asked.emit()
        elif event.key() == Qt.Key.Key_F2:
            self.edit_asked.emit()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Qt's search by first letters would read every row."""
