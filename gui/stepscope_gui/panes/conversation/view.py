"""A conversation as rows of speaker, message and step. Text goes in through a cursor, so none is read as markup."""

import operator
from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
    QTextLength,
    QTextOption,
    QTextTable,
    QTextTableFormat,
)
from PySide6.QtWidgets import QFrame, QTextEdit, QToolButton, QWidget

from stepscope.debug.conversation.entries import EntryAtStep
from stepscope.values.changes import common_start
from stepscope_gui.panes.conversation.rows import EDIT_RESULT, FOLD, STEP, Row, write_row
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.text_styles import to_gap_at_end

EDIT, MENU = "edit", "menu"
END = -1

_KEYS = {"Return": FOLD, "Enter": FOLD, "Space": STEP, "F2": EDIT, "Shift+F2": EDIT_RESULT}
_WIDEST_NAMES = 170
_MOST_HIGHLIGHTS = 300


class ConversationView(QTextEdit):
    """The text view that shows a conversation. One row is the current one, which the keys act on."""

    asked = Signal(str, object)
    """With what to do, and the EntryAtStep to do it to."""
    search_asked = Signal()
    moved = Signal()
    """The rows have moved within the view."""

    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName("Messages")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setStyleSheet("QTextEdit { background: transparent; }")
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(4)
        self.setMinimumSize(60, 40)
        self.viewport().setMouseTracking(True)
        self.rows: list[Row] = []
        self.current = -1
        self._table: QTextTable | None = None
        self._look: object = None
        self._sides = 0, 0
        """The widths of the columns for speakers and for steps."""
        self._pointed = -1
        self._pinned: int | None = None
        """The row that stays in view until the user scrolls. It may be END."""
        self.edit_button = QToolButton(self.viewport())
        self.edit_button.setText("Edit")
        self.edit_button.setToolTip(tip("Change this message, and fork (F2)"))
        self.edit_button.setStyleSheet("QToolButton { padding: 0 3px; }")
        self.edit_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.edit_button.clicked.connect(lambda: self._ask(EDIT, self._pointed))
        self.edit_button.hide()
        bar = self.verticalScrollBar()
        bar.rangeChanged.connect(self._keep_in_view)
        bar.actionTriggered.connect(lambda: self.pin(None))
        bar.valueChanged.connect(self._on_move)

    def show_rows(self, rows: Sequence[Row]) -> None:
        """Lays out again only from the first that differs, so that streaming costs one row."""
        metrics = QFontMetrics(theme.font(bold=True))
        widest = max((metrics.horizontalAdvance(name) for name in {row.said.speaker[:80] for row in rows}), default=0)
        steps = "" if rows and rows[0].is_read_only else "new step 000"
        self._sides = min(widest, _WIDEST_NAMES) + 22, metrics.horizontalAdvance(steps) + 4
        old = self.rows if self._look == (theme.name(), theme.magnification()) else []
        kept = common_start(old, list(rows), operator.eq)
        if kept == len(rows) == len(self.rows):
            return
        scrolled = self.verticalScrollBar().value()
        self.rows = []  # scrolling goes on meanwhile, and must not look for a row
        self._look = theme.name(), theme.magnification()
        if not kept:
            self._table = None
            self.document().clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        if self._table is not None:
            self._table.resize(kept, 3)
            self._table.appendRows(len(rows) - kept)
        elif rows:
            self._table = _insert_table(cursor, len(rows))
        for number in range(kept, len(rows)):
            assert self._table is not None
            write_row(self._table, number, rows[number])
        self._fit_columns()
        cursor.endEditBlock()
        self.rows = list(rows)
        self.current = min(self.current, len(rows) - 1)
        self.verticalScrollBar().setValue(scrolled)
        self._keep_in_view()
        self._on_move()

    def _fit_columns(self) -> None:
        """Left to itself, Qt gives a column only the width that its text needs."""
        if self._table is not None:
            left, right = self._sides
            widths = left, max(self.viewport().width() - left - right - 14, 80), right
            wanted = [QTextLength(QTextLength.Type.FixedLength, width) for width in widths]
            look = self._table.format()
            if look.columnWidthConstraints() != wanted:
                look.setColumnWidthConstraints(wanted)
                self._table.setFormat(look)

    def pin(self, row: int | None) -> None:
        self._pinned = row
        self._keep_in_view()

    def _keep_in_view(self) -> None:
        bar = self.verticalScrollBar()
        if self._pinned is not None:
            is_row = 0 <= self._pinned < len(self.rows)
            bar.setValue(bar.value() + self.row_area(self._pinned).top() if is_row else bar.maximum())

    def row_area(self, number: int) -> QRect:
        """Within the viewport."""
        assert self._table is not None
        top = self._top_of(number)
        if number + 1 < len(self.rows):
            bottom = self._top_of(number + 1)
        else:
            bottom = round(self.document().documentLayout().frameBoundingRect(self._table).bottom())
            bottom -= self.verticalScrollBar().value()
        return QRect(4, top, self.viewport().width() - 8, bottom - top)

    def _top_of(self, number: int) -> int:
        assert self._table is not None
        padding = 2 if self.rows[number].continues else 6
        return self.cursorRect(self._table.cellAt(number, 2).firstCursorPosition()).top() - padding

    def _row_at(self, point: QPoint) -> int:
        cell = self._table.cellAt(self.cursorForPosition(point)) if self._table else None
        return cell.row() if cell is not None and cell.isValid() else -1

    def highlight(self, text: str) -> None:
        marks: list[QTextEdit.ExtraSelection] = []
        found = self.document().find(text)
        while not found.isNull() and len(marks) < _MOST_HIGHLIGHTS:
            mark = QTextEdit.ExtraSelection()
            mark.cursor = found
            mark.format.setBackground(theme.colour("changed", 0.35))
            marks.append(mark)
            found = self.document().find(text, found)
        self.setExtraSelections(marks)

    def _ask(self, action: str, number: int) -> None:
        if 0 <= number < len(self.rows):
            self.current = number
            self.viewport().update()
            self.asked.emit(action, self.rows[number].said)

    def _on_move(self) -> None:
        self._point_at(-1)
        self.moved.emit()

    def _point_at(self, number: int) -> None:
        self._pointed = number
        self.edit_button.setVisible(0 <= number < len(self.rows) and not self.rows[number].is_read_only)
        if not self.edit_button.isHidden():
            area = self.row_area(number)
            room = QFontMetrics(theme.font()).horizontalAdvance("step 000") + 8
            self.edit_button.adjustSize()
            self.edit_button.move(area.right() - room - self.edit_button.width(), max(area.top(), 0) + 1)

    def _go_to(self, number: int) -> None:
        self.current = max(0, min(number, len(self.rows) - 1))
        self.reveal_current()

    def reveal_current(self) -> None:
        if not 0 <= self.current < len(self.rows):
            return
        self.pin(None)
        area = self.row_area(self.current)
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + min(area.top(), max(area.bottom() - self.viewport().height(), 0)))
        self.setAccessibleDescription(str(self.rows[self.current].said)[:500])
        self._point_at(self.current)
        self.viewport().update()

    def event(self, event: QEvent) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Find):
            event.accept()  # or else the window would search the checkpoints
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = QKeySequence(event.keyCombination()).toString().removeprefix("Num+")
        last = len(self.rows) - 1
        moves = {"Up": self.current - 1, "Down": self.current + 1, "Home": 0, "End": last}
        if event.matches(QKeySequence.StandardKey.Find):
            self.search_asked.emit()
        elif key in moves and self.rows:
            self._go_to(last if self.current < 0 and key != "Home" else moves[key])
        elif key in _KEYS:
            self._ask(_KEYS[key], last if self.current < 0 else self.current)
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        point = event.position().toPoint()
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if self.anchorAt(point) else Qt.CursorShape.IBeamCursor
        )
        self._point_at(self._row_at(point))

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(-1)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection():
            point = event.position().toPoint()
            self._ask(self.anchorAt(point), self._row_at(point))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        is_by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        self._ask(MENU, self._row_at(event.pos()) if is_by_mouse else self.current)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()
        self._keep_in_view()
        self._on_move()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.hasFocus() and 0 <= self.current < len(self.rows):
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.colour("accent"))
                painter.drawRect(self.row_area(self.current).adjusted(0, 0, -1, -1))


def show_said_in_full(parent: QWidget, session: Session, said: EntryAtStep) -> None:
    """Of a call, that is its result."""
    value = said.part.text if said.result is None else said.result.part.text
    show_in_full(parent, session, said.entry.tool or said.speaker, value)


def _insert_table(cursor: QTextCursor, rows: int) -> QTextTable:
    look = QTextTableFormat()
    look.setBorder(0)
    look.setBorderCollapse(True)
    look.setCellSpacing(0)
    table = cursor.insertTable(rows, 3, look)
    to_gap_at_end(cursor, 1)
    return table
