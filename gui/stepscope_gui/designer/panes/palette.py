"""The executors that can be added: the built-ins, and those in the Python files beside the design."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from stepscope.design.checking.catalogue import search
from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, action_button, column, named, row
from stepscope_gui.widgets.painting import RIGHT, draw_text
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

_ICONS = {
    "request": "question",
    "expression": "symbol-operator",
    "template": "symbol-string",
    "set_state": "database",
    "switch": "type-hierarchy-sub",
    "fan_in": "type-hierarchy-super",
    "delay": "watch",
    "http": "globe",
    "model": "comment-discussion",
    "workflow": "circuit-board",
    "output": "sign-out",
}


class _PaletteRow(NamedTuple):
    subject: CatalogueEntry
    tint: str = ""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.subject.title)]

    @property
    def hint(self) -> str:
        entry = self.subject
        return f"{entry.use}: takes {entry.accepts.label}, sends {entry.sends.label}\n{entry.doc}".strip()


class _PaletteDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: _PaletteRow, number: int) -> None:
        entry = row.subject
        is_usable = self.table.isEnabled()
        icon = theme.icon(_ICONS.get(entry.use, "symbol-class"), "branch" if entry.file else "accent")
        painter.setOpacity(1 if is_usable else 0.45)
        icon.paint(painter, int(area.left()) + 12, int(area.center().y()) - 9, 18, 18)
        title = QRectF(area.left() + 40, area.top() + 4, area.width() - 50, area.height() / 2 - 3)
        used = draw_text(painter, title, entry.title, "text", theme.font(bold=True))
        if entry.file:
            draw_text(painter, title.adjusted(used + 8, 0, 0, 0), entry.file.name, "dim", theme.font(0.86), RIGHT)
        remark = entry.doc or f"Takes {entry.accepts.label}, sends {entry.sends.label}."
        draw_text(painter, title.translated(0, title.height() - 1), remark, "dim", theme.font(0.9))


class _PaletteList(Table):
    """The palette's list, from which an entry can be dragged.

    It follows the mouse itself: a QDrag would run an event loop of its own, and stall a live run.
    """

    dragged = Signal(object, QPoint)
    dropped = Signal()

    def __init__(self) -> None:
        super().__init__("Executors")
        self.setItemDelegate(_PaletteDelegate(self))
        self.set_row_height(2.75)
        self._pressed_at: QPoint | None = None
        self._is_dragging = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        spot = event.position().toPoint()
        if event.button() == Qt.MouseButton.LeftButton and self.indexAt(spot).isValid():
            self._pressed_at = spot
        else:
            self._pressed_at = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is not None:
            distance = (event.position().toPoint() - self._pressed_at).manhattanLength()
            if self._is_dragging or distance >= QApplication.startDragDistance():
                self._is_dragging = True
                self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
                self.dragged.emit(self.subject, event.globalPosition().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._end_drag():
            self.dropped.emit()

    def _end_drag(self) -> bool:
        was_dragging = self._is_dragging
        self._is_dragging = False
        self._pressed_at = None
        self.viewport().unsetCursor()
        return was_dragging

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._end_drag():
            self.dragged.emit(None, QPoint())
        else:
            super().keyPressEvent(event)


class Palette(QWidget):
    """The pane that lists and searches the executors that can be added."""

    def __init__(self, new_executor: QAction) -> None:
        super().__init__(accessibleName="Palette")
        self._entries: list[CatalogueEntry] = []
        self.search = named(QLineEdit(placeholderText="Search executors (Ctrl+F)"), "Search executors")
        self.table = _PaletteList()
        self._nothing = Label("", "dim", wrap=True)
        self._nothing.setMargin(12)
        new = row(action_button(new_executor), margins=(12, 4, 12, 10))
        self.setLayout(column(row(self.search, margins=(12, 6, 12, 0)), self._nothing, self.table, new))
        self.setFocusProxy(self.search)
        self.search.textChanged.connect(self._filter)
        self.show_entries(list(BUILTINS.values()))

    def show_entries(self, entries: Sequence[CatalogueEntry]) -> None:
        if list(entries) != self._entries:
            self._entries = list(entries)
            self._filter()

    def _filter(self) -> None:
        query = self.search.text()
        found = search(self._entries, query)
        self.table.set_rows([_PaletteRow(entry) for entry in found])
        self.table.set_current_row(0 if found and query else None)
        if found:
            self._nothing.show_text("")
        else:
            self._nothing.show_text("No built-in fits, and no executor in the Python files of this folder.")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """What the search box has no use for works on the list."""
        if self.search.hasFocus() and event.key() in (
            Qt.Key.Key_Up,
            Qt.Key.Key_Down,
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
        ):
            self.table.keyPressEvent(event)
            event.accept()
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
        else:
            super().keyPressEvent(event)
