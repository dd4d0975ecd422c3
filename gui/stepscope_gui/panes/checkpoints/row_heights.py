"""Gives a second line to the rows of a table that need one."""

from PySide6.QtCore import QObject, QTimer

from stepscope_gui.widgets.table import Table

_SECOND_LINE = 0.8
"""Of a row's usual height."""


class RowHeights(QObject):
    """The keeper of a table's row heights. It learns of a row when that is painted, so no other row is ever read."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._table = table
        self._wanted: dict[int, int] = {}
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._resize)

    @property
    def usual(self) -> int:
        return self._table.verticalHeader().defaultSectionSize()

    def note(self, number: int, *, has_two_lines: bool) -> None:
        height = self.usual + round(self.usual * _SECOND_LINE * has_two_lines)
        if self._table.rowHeight(number) != height:
            self._wanted[number] = height
            self._timer.start()

    def _resize(self) -> None:
        table = self._table
        was_in_view = table.selectionModel().hasSelection() and table.shows_current_row()
        while self._wanted:
            table.setRowHeight(*self._wanted.popitem())
        if was_in_view:
            table.bring_into_view(table.currentIndex().row())
