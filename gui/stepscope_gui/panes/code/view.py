"""The code with what a recording says about it. All of that is painted over the text, which moving leaves alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCursor,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip

from stepscope.runtime.lines.recording import LinePrint
from stepscope_gui.panes.code import marks
from stepscope_gui.panes.code.chips import GAP, ChipRow
from stepscope_gui.panes.code.documents import ROW_GAP, CodeDocument
from stepscope_gui.panes.code.marks import BreakpointSign, Chip, FileNotes, Mark, Part, Spot
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.code_view import CodeView
from stepscope_gui.widgets.menus import MenuEntries, pop_up
from stepscope_gui.widgets.painting import RIGHT, draw_text, text_width

_MOST_DOCUMENTS = 24
_ROWS_AROUND = 2
_HINTS: dict[Part, str] = {
    "gutter": "Click to set a breakpoint. Right-click for one with a condition",
    "previous pass": "The pass before",
    "choose pass": "Go to the first pass, the last, or any other",
    "next pass": "The next pass",
    "add print": "See an expression's value at every pass of this line",
    # Of a print. That of a line is its values.
    "text": "It is evaluated just before the line above runs. Click for its values, or double-click to edit it",
    "remove print": "Remove this print",
}


class AnnotatedCode(CodeView):
    """A view of one file with breakpoints, prints, inline values and the passes of loops."""

    clicked = Signal(object)
    """With the Spot."""
    print_opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Code")
        self.setFont(theme.font(mono=True))
        self.mark = Mark()
        self.notes = FileNotes()
        self.breakpoints: Mapping[int, BreakpointSign] = {}
        self.print_notes: Mapping[LinePrint, Sequence[Chip]] = {}
        self.offers_prints = False
        self.menu_for: Callable[[Spot], MenuEntries] = lambda spot: ()
        self.spots: dict[Spot, QRectF] = {}
        """Where the chips that can be clicked were last painted."""
        self._documents: dict[str, CodeDocument] = {}
        self._theme = theme.name()
        self._hovered: Spot | None = None
        self._scrolled_to: tuple[int, bool] | None = None
        """The line that is kept in view when the size changes, until the user scrolls."""
        self._pressed: Spot | None = None
        self._blank = CodeDocument("", "", ())
        self.shown = self._blank
        self.setDocument(self.shown)
        self.setMouseTracking(True)
        self.gutter.setMouseTracking(True)
        self.gutter.installEventFilter(self)
        self.verticalScrollBar().actionTriggered.connect(self._note_scrolling)

    def show_file(self, file: str, source: str, prints: Sequence[LinePrint] = ()) -> None:
        """The documents of recent files are kept, so that stepping into another file colours nothing again."""
        if self._theme != theme.name():
            self._theme = theme.name()
            self._documents = {}
        document = self._documents.pop(file, None)
        if document is None or (document.source, document.prints) != (source, prints):
            document = CodeDocument(file, source, prints)
        self._documents[file] = document
        if len(self._documents) > _MOST_DOCUMENTS:
            del self._documents[next(iter(self._documents))]
        if document is not self.shown:
            self._use(document)
        digits = text_width(f"{document.line_count:03}", theme.font(mono=True))
        self.set_gutter_width(self._sign_width() * 2 + round(digits) + 8)

    def _use(self, document: CodeDocument) -> None:
        is_same_file = document.file == self.shown.file
        top = self.verticalScrollBar().value()
        line = self.caret_line
        if document.defaultFont() != self.font():
            document.setDefaultFont(self.font())
        self.setDocument(document)
        self.shown = document
        self.setTabStopDistance(text_width("    ", theme.font(mono=True)))
        if is_same_file:
            self._put_caret(line)
            self.verticalScrollBar().setValue(top)

    def forget(self) -> None:
        self._use(self._blank)
        self._documents = {}

    @property
    def caret_line(self) -> int:
        return self.shown.line_of(self.textCursor().blockNumber())

    def _put_caret(self, line: int) -> None:
        row = self.shown.row_of(max(1, min(line, self.shown.line_count)))
        self.setTextCursor(QTextCursor(self.shown.findBlockByNumber(row)))

    def go_to(self, line: int, *, to_top: bool = False) -> None:
        """The view scrolls only if it must, unless `to_top` asks for the lines that follow."""
        top = self.verticalScrollBar().value()
        self._put_caret(line)
        self._scrolled_to = line, to_top
        self._scroll_to(line, to_top, top)

    def _scroll_to(self, line: int, to_top: bool, top: int) -> None:
        """`top` is the first row in view, which stays if the line is well within the view from there."""
        row = self.shown.row_of(line)
        rows = self.viewport().height() // (self.fontMetrics().lineSpacing() + ROW_GAP)
        around = min(_ROWS_AROUND, rows // 4)
        if to_top:
            top = row - around
        elif not top + around <= row < top + rows - around:
            top = row - rows * 2 // 5
        self.verticalScrollBar().setValue(top)

    def _note_scrolling(self) -> None:
        self._scrolled_to = None

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._scrolled_to is not None and event.size().height() != event.oldSize().height():
            self._scroll_to(*self._scrolled_to, top=self.blockCount())

    def visible_blocks(self) -> Iterator[tuple[QTextBlock, QRectF]]:
        """The gap under each row is shared with the next, so that the text is in the middle of its place."""
        return ((block, box.translated(0, -ROW_GAP / 2)) for block, box in super().visible_blocks())

    def repaint_marks(self) -> None:
        self.viewport().update()
        self.gutter.update()

    def _sign_width(self) -> int:
        return self.fontMetrics().height()

    def paint_gutter(self, painter: QPainter, area: QRectF, row: int) -> None:
        line = self.shown.line_of(row)
        font = theme.font(mono=True)
        size = self._sign_width()
        first = QRectF(3, area.top(), size, area.height())
        last = QRectF(area.right() - size, area.top(), size, area.height())
        is_print = self.shown.print_at(row) is not None
        is_marked = line == self.mark.line and not is_print
        below = self.gutter.height() if row == self.blockCount() - 1 else ROW_GAP
        painter.fillRect(area.adjusted(0, -ROW_GAP * (row == 0), 0, below), theme.colour("background"))
        if is_print:
            marks.draw_diamond(painter, last, "accent")
            return
        if is_marked:
            painter.fillRect(area, theme.tint(self.mark.role, 0.18, "background"))
            marks.draw_arrow(painter, last, self.mark.role, is_hollow=self.mark.is_caller)
        draw_text(painter, area.adjusted(0, 0, -size - 2, 0), str(line), "text" if is_marked else "dim", font, RIGHT)
        if (sign := self.breakpoints.get(line)) is not None:
            marks.draw_breakpoint(painter, first, sign)
        elif self._hovered == Spot("gutter", line) and self.shown.language == "python":
            marks.draw_breakpoint(painter, first, BreakpointSign(True, ""), alpha=0.35)

    def paintEvent(self, event: QPaintEvent) -> None:
        width = self.viewport().width()
        blocks = list(self.visible_blocks())
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), theme.colour("background"))
            for block, box in blocks:
                if block.blockNumber() == self.shown.row_of(self.mark.line):
                    band = QRectF(0, box.top(), width, box.height())
                    painter.fillRect(band, theme.tint(self.mark.role, 0.18, "background"))
        super().paintEvent(event)
        self.spots = {}
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for block, box in blocks:
                text = block.layout().lineAt(0)
                left = box.left() + text.naturalTextRect().right() + 2 * GAP
                room = QRectF(left, box.top(), width - left - GAP, text.height() + ROW_GAP)
                self._paint_after(painter, room, block)

    def _paint_after(self, painter: QPainter, room: QRectF, block: QTextBlock) -> None:
        """`room` is what the block's text leaves of its row."""
        line = self.shown.line_of(block.blockNumber())
        line_print = self.shown.print_at(block.blockNumber())
        hovered = self._hovered
        is_hovered = hovered is not None and hovered[1:] == (line, line_print) and hovered.part != "gutter"
        chips = ChipRow(painter, room, self.spots)
        if line_print is not None:
            for chip in self.print_notes.get(line_print, ()):
                chips.add(chip)
            if is_hovered:
                chips.add_button(Chip("remove", "dim"), Spot("remove print", line, line_print))
            return
        is_dimmed = line in self.notes.dimmed
        if is_dimmed and line != self.mark.line:
            painter.fillRect(QRectF(0, room.top(), room.left(), room.height()), theme.colour("background", 0.58))
        if (loop := self.notes.passes.get(line)) is not None and loop.count:
            chips.add_passes(loop.text, line)
        elif loop is not None:
            chips.add(Chip(loop.text, "dim"))
        for chip in self.notes.chips.get(line, ()):
            chips.add(chip)
        if is_hovered and self.offers_prints and not is_dimmed and block.text().lstrip()[:1] not in ("", "#"):
            chips.add_button(Chip("+ print", "accent"), Spot("add print", line))

    def place_of(self, line: int) -> QRectF:
        """In the viewport. It is empty if the line is not in view."""
        row = self.shown.row_of(line)
        return next((box for block, box in self.visible_blocks() if block.blockNumber() == row), QRectF())

    def _spot_at(self, point: QPointF, *, in_gutter: bool = False) -> Spot | None:
        if not in_gutter:
            for spot, area in reversed(self.spots.items()):
                if area.contains(point):
                    return spot
        for block, box in self.visible_blocks():
            if box.top() <= point.y() < box.bottom():
                each = self.shown.print_at(block.blockNumber())
                part: Part = "gutter" if in_gutter and each is None else "text"
                return Spot(part, self.shown.line_of(block.blockNumber()), each)
        return None

    def _hover(self, spot: Spot | None) -> None:
        if spot != self._hovered:
            self._hovered = spot
            is_control = spot is not None and spot.part != "text"
            shape = Qt.CursorShape.PointingHandCursor if is_control else Qt.CursorShape.ArrowCursor
            self.viewport().setCursor(shape)
            self.gutter.setCursor(shape)
            self.repaint_marks()

    def _show_hint(self, event: QHelpEvent, spot: Spot | None) -> None:
        hint = ""
        if spot is not None and spot.part == "gutter" and spot.line in self.breakpoints:
            hint = str(self.breakpoints[spot.line])
        elif spot is not None and spot.part == "text" and spot.print is None:
            hint = "\n".join(chip.text for chip in self.notes.chips.get(spot.line, ()))
        elif spot is not None:
            hint = _HINTS.get(spot.part, "")
        QToolTip.showText(event.globalPos(), tip(hint), self)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            self._show_hint(event, self._spot_at(QPointF(event.pos())))
            return True
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        return super().viewportEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The gutter's events."""
        if watched is not self.gutter:
            return super().eventFilter(watched, event)
        if isinstance(event, QMouseEvent):
            spot = self._spot_at(event.position(), in_gutter=True)
            self._hover(spot)
            is_press = event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)
            if is_press and event.button() == Qt.MouseButton.LeftButton and spot is not None:
                self.clicked.emit(spot)
        elif isinstance(event, QContextMenuEvent):
            self._offer_menu(self._spot_at(QPointF(event.pos()), in_gutter=True), event.globalPos())
        elif isinstance(event, QWheelEvent):
            self.wheelEvent(event)
        elif isinstance(event, QHelpEvent):
            self._show_hint(event, self._spot_at(QPointF(event.pos()), in_gutter=True))
        else:
            if event.type() == QEvent.Type.Leave:
                self._hover(None)
            return False
        return True

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._hover(self._spot_at(event.position()))

    def _press_control(self, event: QMouseEvent) -> bool:
        spot = self._spot_at(event.position())
        self._pressed = spot
        if spot is None or spot.part == "text" or event.button() != Qt.MouseButton.LeftButton:
            return False
        self.clicked.emit(spot)
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._press_control(event):
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._press_control(event):
            return
        if self._pressed is not None and self._pressed.print is not None:
            self.print_opened.emit(self._pressed.print)
        else:
            super().mouseDoubleClickEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """A click on the text counts only now, since it may have begun a selection."""
        super().mouseReleaseEvent(event)
        spot = self._pressed
        self._pressed = None
        is_click = event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection()
        if is_click and spot is not None and spot.part == "text":
            self.clicked.emit(spot)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            spot = Spot("text", self.caret_line, self.shown.print_at(self.textCursor().blockNumber()))
            self._offer_menu(spot, self.viewport().mapToGlobal(self.cursorRect().bottomLeft()))
        else:
            self._offer_menu(self._spot_at(QPointF(event.pos())), event.globalPos())

    def _offer_menu(self, spot: Spot | None, at: QPoint) -> None:
        entries = [("Copy", self.copy)] if self.textCursor().hasSelection() else []
        pop_up(self, [*entries, *(self.menu_for(spot) if spot else ())], at)
