"""A table of plain text whose rows may be made on demand, and may be links."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRectF,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QContextMenuEvent, QGuiApplication, QKeyEvent, QKeySequence, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from stepscope.errors import StepscopeError
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import menu_text, tip
from stepscope_gui.widgets.painting import draw_text

Index = QModelIndex | QPersistentModelIndex
MenuEntries = Sequence[tuple[str, Callable[[], Any]]]

_NO_PARENT = QModelIndex()
_LEAST_SHARE = 15


class Cell(NamedTuple):
    text: str = ""
    role: str = "text"
    mono: bool = False
    bold: bool = False
    wash: str = ""


class Row(NamedTuple):
    cells: Sequence[Cell]
    subject: Any = None
    """What the row stands for."""
    wash: str = ""
    hint: str = ""
    is_heading: bool = False


class LazyRows(Sequence[Any]):
    def __init__(self, count: int, make: Callable[[int], Any]) -> None:
        self._count = count
        self._make = make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < self._count:
            raise IndexError(index)
        return self._make(index)


class RowsModel(QAbstractTableModel):
    """Rows have `cells`, and may have a `hint`."""

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self.headings = list(headings)
        self._rows: Sequence[Any] = []
        self._count = 0
        self._made: dict[int, Any] = {}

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
        self._made = {}
        if new != old:
            self.endRemoveRows() if new < old else self.endInsertRows()

    def row(self, number: int) -> Any:
        if number not in self._made:
            if len(self._made) > 1000:
                self._made.clear()
            try:
                self._made[number] = self._rows[number]
            except StepscopeError as error:
                return Row([Cell(str(error), "failed")], is_heading=True)
        return self._made[number]

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else self._count

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.headings[section] if is_heading else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        row = self.row(index.row())
        cells = row.cells if len(self.headings) == 1 else row.cells[index.column() : index.column() + 1]
        text = "  ".join(cell.text for cell in cells if cell.text)
        return tip(row.hint or text) if role == Qt.ItemDataRole.ToolTipRole else text


class RowDelegate(QStyledItemDelegate):
    def __init__(self, table: "Table") -> None:
        super().__init__(table)
        self.table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self.table.rows.row(index.row())
        area = QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, theme.colour("selection"))
        elif wash := self.wash(row, index.column()):
            painter.fillRect(area, theme.tint(wash, 0.11))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if isinstance(row, Row):
            self._paint_cell(painter, area, row, index.column())
        else:
            self.paint_row(painter, area, row, index.row())
        painter.restore()

    def wash(self, row: Any, column: int) -> str:
        return str(row.wash or (row.cells[column].wash if column < len(row.cells) else ""))

    def _paint_cell(self, painter: QPainter, area: QRectF, row: Row, column: int) -> None:
        cells = row.cells[column : column + 1]
        area = area.adjusted(0 if column else 4, 0, 0, 0)
        if row.is_heading:
            # Each column draws its own part of the one long line.
            painter.setClipRect(area.adjusted(-4, 0, 0, 0))
            cells = row.cells[:1]
            area = QRectF(4, area.top(), self.table.viewport().width() - 4, area.height())
        for cell in cells:
            draw_text(
                painter, area.adjusted(8, 0, -4, 0), cell.text, cell.role, theme.font(bold=cell.bold, mono=cell.mono)
            )

    def paint_row(self, painter: QPainter, area: QRectF, row: Any, number: int) -> None:
        """For the tables whose rows are of their own kind."""
        raise NotImplementedError


class Table(QTableView):
    """`widths` are in characters; a column with 0 shares what is left."""

    picked = Signal(object)
    """The subject of the row that the user clicked or moved to."""
    entered_row = Signal(object)
    """The subject of the row that was double-clicked, or that Enter was pressed on."""
    _type_size: float | None = None

    def __init__(self, name: str, widths: Sequence[int] = (0,), headings: Sequence[str] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.rows = RowsModel(headings or [""] * len(widths))
        self.menu_for: Callable[[Any], MenuEntries] = lambda subject: ()
        self.dispensable: Sequence[int] = ()
        """Columns that are left out, in this order, while those that share the rest would be too narrow to read."""
        self._wanted = 0, QAbstractItemView.ScrollHint.EnsureVisible
        self._scroller = QTimer(self, singleShot=True)
        self._scroller.timeout.connect(self._scroll)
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
            header.setSectionResizeMode(
                column, QHeaderView.ResizeMode.Interactive if width else QHeaderView.ResizeMode.Stretch
            )
        self._suit_font()
        self.clicked.connect(lambda index: self._tell(self.picked, index))
        self.doubleClicked.connect(lambda index: self._tell(self.entered_row, index))

    def set_row_height(self, lines: float) -> None:
        self._lines = lines
        self.verticalHeader().setDefaultSectionSize(round(self.fontMetrics().height() * lines))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and self._type_size not in (None, self.font().pointSizeF()):
            self._suit_font()

    def _suit_font(self) -> None:
        """Rows and columns are measured in type."""
        self._type_size = self.font().pointSizeF()
        self.set_row_height(self._lines)
        for column, width in enumerate(self._widths):
            self.horizontalHeader().resizeSection(column, self._pixels(width))
        self._spare_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._spare_columns()

    def _spare_columns(self) -> None:
        left = self.width() - sum(map(self._pixels, filter(None, self._widths)))
        for column in self.dispensable:
            is_cramped = left < self._widths.count(0) * self._pixels(_LEAST_SHARE)
            self.setColumnHidden(column, is_cramped)
            left += is_cramped * self._pixels(self._widths[column])

    def _pixels(self, characters: int) -> int:
        return characters * self.fontMetrics().horizontalAdvance("n") + 16

    def _tell(self, signal: Any, index: Index) -> None:
        if index.isValid() and (subject := self.rows.row(index.row()).subject) is not None:
            signal.emit(subject)

    @property
    def subject(self) -> Any:
        """Of the selected row."""
        index = self.currentIndex()
        is_selected = index.isValid() and self.selectionModel().hasSelection()
        return self.rows.row(index.row()).subject if is_selected else None

    def set_rows(self, rows: Sequence[Any]) -> None:
        self.rows.set_rows(rows)
        self.viewport().update()

    def set_headings(self, headings: Sequence[str]) -> None:
        self.rows.headings[:] = headings
        self.horizontalHeader().viewport().update()

    def mark(self, number: int | None, *, scroll: bool = True) -> None:
        """Select a row, or none, without telling anybody."""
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
        """Or is about to."""
        return self._scroller.isActive() or self.visualRect(self.currentIndex()).intersects(self.viewport().rect())

    def bring_into_view(self, number: int, *, centred: bool = False) -> None:
        """Once the rows and the table itself have been laid out, which may be yet to come."""
        hint = QAbstractItemView.ScrollHint
        self._wanted = number, hint.PositionAtCenter if centred else hint.EnsureVisible
        if self.isVisible():
            self._scroll()
        self._scroller.start()

    def _scroll(self) -> None:
        self.executeDelayedItemsLayout()
        self.updateGeometries()
        self.scrollTo(self.rows.index(self._wanted[0], 0), self._wanted[1])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._tell(self.entered_row, self.currentIndex())
        elif event.matches(QKeySequence.StandardKey.Copy) and before >= 0:
            QGuiApplication.clipboard().setText("\t".join(cell.text for cell in self.rows.row(before).cells))
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End) and self.rows.rowCount():
            self.mark(0 if event.key() == Qt.Key.Key_Home else self.rows.rowCount() - 1)
        elif not (
            event.text().strip() and event.text().isprintable()
        ):  # Qt's search by first letters would make every row
            super().keyPressEvent(event)
        if self.currentIndex().row() != before:
            self._tell(self.picked, self.currentIndex())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        index = self.currentIndex() if by_key else self.indexAt(event.pos())
        subject = self.rows.row(index.row()).subject if index.isValid() else None
        if subject is not None:
            corner = self.viewport().mapToGlobal(self.visualRect(index).bottomLeft() + QPoint(24, 0))
            pop_up(self, self.menu_for(subject), corner if by_key else event.globalPos())


def pop_up(parent: Any, entries: MenuEntries, at: QPoint) -> None:
    """Without `exec`, which would stall the engine's tasks."""
    if entries:
        menu = QMenu(parent)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, command in entries:
            menu.addAction(menu_text(text)).triggered.connect(lambda checked=False, command=command: command())
        menu.popup(at)
