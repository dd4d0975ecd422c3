"""The table widget: its columns, selection, scrolling and keys."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QGuiApplication, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from stepscope_gui.widgets.basics import is_enter
from stepscope_gui.widgets.menus import MenuEntries, pop_up
from stepscope_gui.widgets.table.delegate import RowDelegate
from stepscope_gui.widgets.table.model import Index, RowsModel

_LEAST_SHARE = 15


class Table(QTableView):
    """A read-only table in which one row is selected. `widths` are in characters; columns with 0 share the rest."""

    row_selected = Signal(object)
    """The subject of the row that the user clicked or moved to."""
    row_activated = Signal(object)
    """The subject of the row that was double-clicked, or that Enter was pressed on."""
    _font_size: float | None = None

    def __init__(self, name: str, widths: Sequence[int] = (0,), headings: Sequence[str] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.rows = RowsModel(headings or [""] * len(widths))
        self.menu_for: Callable[[Any], MenuEntries] = lambda subject: ()
        self.optional_columns: Sequence[int] = ()
        """Columns that are left out, in this order, while those that share the rest would be too narrow to read."""
        self._scroll_target = 0, QAbstractItemView.ScrollHint.EnsureVisible
        self._scroll_timer = QTimer(self, singleShot=True)
        self._scroll_timer.timeout.connect(self._scroll)
        self.setModel(self.rows)
        self.setItemDelegate(RowDelegate(self))
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(60, 40)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)  # its own goes by a font that may be yet to change
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self._lines = 1.6
        self._widths = widths
        header = self.horizontalHeader()
        header.setVisible(bool(headings))
        header.setHighlightSections(False)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for column, width in enumerate(widths):
            if width:
                header.setSectionResizeMode(column, QHeaderView.ResizeMode.Interactive)
            else:
                header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        self._adapt_to_font()
        self.clicked.connect(lambda index: self._emit_subject(self.row_selected, index))
        self.doubleClicked.connect(lambda index: self._emit_subject(self.row_activated, index))

    def set_row_height(self, lines: float) -> None:
        self._lines = lines
        self.verticalHeader().setDefaultSectionSize(round(self.fontMetrics().height() * lines))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and self._font_size not in (None, self.font().pointSizeF()):
            self._adapt_to_font()

    def _adapt_to_font(self) -> None:
        """Sizes rows and columns, which are measured in lines and characters of the font."""
        self._font_size = self.font().pointSizeF()
        self.set_row_height(self._lines)
        for column, width in enumerate(self._widths):
            self.horizontalHeader().resizeSection(column, self._pixels(width))
        self._hide_optional_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._hide_optional_columns()

    def _hide_optional_columns(self) -> None:
        left = self.width() - sum(map(self._pixels, filter(None, self._widths)))
        for column in self.optional_columns:
            is_cramped = left < self._widths.count(0) * self._pixels(_LEAST_SHARE)
            self.setColumnHidden(column, is_cramped)
            if is_cramped:
                left += self._pixels(self._widths[column])

    def _pixels(self, characters: int) -> int:
        return characters * self.fontMetrics().horizontalAdvance("n") + 16

    def _emit_subject(self, signal: Any, index: Index) -> None:
        if index.isValid() and (subject := self.rows.row(index.row()).subject) is not None:
            signal.emit(subject)

    @property
    def subject(self) -> Any:
        """What the selected row stands for."""
        index = self.currentIndex()
        is_selected = index.isValid() and self.selectionModel().hasSelection()
        if is_selected:
            return self.rows.row(index.row()).subject
        return None

    def set_rows(self, rows: Sequence[Any], looks_same: Callable[[Any, Any], bool] | None = None) -> None:
        """With `looks_same`, a row that looks as the one before it in its place did is not painted again."""
        viewport = self.viewport()
        count = self.rows.rowCount()
        if looks_same is None or len(rows) != count:
            self.rows.set_rows(rows)
            if looks_same is not None:
                self.executeDelayedItemsLayout()  # left for later, it would paint all rows a second time
            viewport.update()
            return
        height = self.verticalHeader().defaultSectionSize()
        first = max(self.rowAt(0), 0)
        numbers = range(first, min(first + viewport.height() // height + 2, count))
        old_rows = [self.rows.row(number) for number in numbers]
        self.rows.set_rows(rows)
        for number, old in zip(numbers, old_rows, strict=True):
            if not looks_same(old, self.rows.row(number)):
                viewport.update(0, self.rowViewportPosition(number), viewport.width(), height)

    def set_headings(self, headings: Sequence[str]) -> None:
        self.rows.headings[:] = headings
        self.horizontalHeader().viewport().update()

    def set_current_row(self, number: int | None, *, scroll: bool = True) -> None:
        """Selects a row, or none, without emitting a signal."""
        if number is None:
            self.clearSelection()
        elif number != self.currentIndex().row() or not self.selectionModel().hasSelection():
            self.setAutoScroll(False)
            self.setCurrentIndex(self.rows.index(number, 0))
            self.selectRow(number)
            self.setAutoScroll(True)
        if number is not None and scroll:
            self.bring_into_view(number)

    def shows_current_row(self) -> bool:
        """Whether the current row is in view, or is about to be scrolled there."""
        return self._scroll_timer.isActive() or self.visualRect(self.currentIndex()).intersects(self.viewport().rect())

    def bring_into_view(self, number: int, *, centred: bool = False) -> None:
        """Scrolls to a row now, and again once the rows and the table itself have been laid out."""
        hint = QAbstractItemView.ScrollHint
        self._scroll_target = number, hint.PositionAtCenter if centred else hint.EnsureVisible
        if self.isVisible():
            self._scroll()
        self._scroll_timer.start()

    def _scroll(self) -> None:
        self.executeDelayedItemsLayout()
        self.updateGeometries()
        self.scrollTo(self.rows.index(self._scroll_target[0], 0), self._scroll_target[1])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        if is_enter(event):
            self._emit_subject(self.row_activated, self.currentIndex())
        elif event.matches(QKeySequence.StandardKey.Copy) and before >= 0:
            QGuiApplication.clipboard().setText("\t".join(cell.text for cell in self.rows.row(before).cells))
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End) and self.rows.rowCount():
            if event.key() == Qt.Key.Key_Home:
                self.set_current_row(0)
            else:
                self.set_current_row(self.rows.rowCount() - 1)
        elif event.matches(QKeySequence.StandardKey.Find) or not (event.text().strip() and event.text().isprintable()):
            # Letters are left out, since Qt's search by first letters would make every row.
            super().keyPressEvent(event)
        if self.currentIndex().row() != before:
            self._emit_subject(self.row_selected, self.currentIndex())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        if by_key:
            index = self.currentIndex()
        else:
            index = self.indexAt(event.pos())
        if index.isValid():
            subject = self.rows.row(index.row()).subject
        else:
            subject = None
        if subject is not None:
            corner = self.viewport().mapToGlobal(self.visualRect(index).bottomLeft() + QPoint(24, 0))
            pop_up(self, self.menu_for(subject), corner if by_key else event.globalPos())
