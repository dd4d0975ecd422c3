"""The Qt model behind a table."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt

from stepscope.errors import StepscopeError
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.table.rows import Cell, Row

Index = QModelIndex | QPersistentModelIndex

_NO_PARENT = QModelIndex()


class RowsModel(QAbstractTableModel):
    """A Qt model over a sequence of rows. A row is a Row, or any other object that has `cells` and a `hint`."""

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = list(headings)
        self._rows: Sequence[Any] = []
        self._count = 0
        self._cache: dict[int, Any] = {}

    def set_rows(self, rows: Sequence[Any]) -> None:
        """Keeps the view's scroll position, unlike a reset."""
        old = self._count
        new = len(rows)
        if new < old:
            self.beginRemoveRows(_NO_PARENT, new, old - 1)
        elif new > old:
            self.beginInsertRows(_NO_PARENT, old, new - 1)
        self._rows = rows
        self._count = new
        self._cache = {}
        if new < old:
            self.endRemoveRows()
        elif new > old:
            self.endInsertRows()

    def row(self, number: int) -> Any:
        if number not in self._cache:
            if len(self._cache) > 1000:
                self._cache.clear()
            try:
                self._cache[number] = self._rows[number]
            except StepscopeError as error:
                return Row([Cell(str(error), "failed")], is_heading=True)
        return self._cache[number]

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else self._count

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        if is_heading:
            return self.headings[section]
        return None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        row = self.row(index.row())
        cells = row.cells
        if len(self.headings) != 1:
            cells = cells[index.column() : index.column() + 1]
        text = "  ".join(cell.text for cell in cells if cell.text)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip(row.hint or text)
        return text
