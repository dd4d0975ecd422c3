"""Source code with colours, line numbers and one marked line."""

from collections.abc import Iterator
from typing import Any

from pygments import lexers, token
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_text

_ROLES: tuple[tuple[Any, str], ...] = (
    (token.Comment, "dim"),
    (token.String, "done"),
    (token.Number, "changed"),
    (token.Keyword, "branch"),
    (token.Operator.Word, "branch"),
    (token.Name.Function, "accent"),
    (token.Name.Class, "accent"),
    (token.Name.Tag, "accent"),
    (token.Name.Decorator, "teal"),
)
_MOST_COLOURED = 150_000


class Highlighter(QSyntaxHighlighter):
    """The colours of a document's code. `read` finds them once, for each line."""

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self.spans: dict[int, list[tuple[int, int, str]]] = {}

    def read(self, text: str, language: str) -> None:
        self.spans = {}
        line = 0
        column = 0
        for _, kind, piece in lexers.get_lexer_by_name(language).get_tokens_unprocessed(text[:_MOST_COLOURED]):
            role = next((role for family, role in _ROLES if kind in family), "")
            for index, part in enumerate(piece.split("\n")):
                if index:
                    line += 1
                    column = 0
                length = len(part.encode("utf-16-le")) // 2  # as Qt counts
                if role:
                    self.spans.setdefault(line, []).append((column, length, role))
                column += length

    def highlightBlock(self, text: str) -> None:
        for start, length, role in self.spans.get(self.currentBlock().blockNumber(), ()):
            self.setFormat(start, length, theme.colour(role))


class _Gutter(QWidget):
    def __init__(self, code: "CodeView") -> None:
        super().__init__(code)
        self._code = code

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for block, box in self._code.visible_blocks():
            self._code.paint_gutter(painter, QRectF(0, box.top(), self.width(), box.height()), block.blockNumber())


class CodeView(QPlainTextEdit):
    """A read-only view of source code, with colours, line numbers and one marked line."""

    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName("Source")
        self.line = 0
        self.role = "accent"
        self._shown: tuple[str, str] = ("", "")
        self.setProperty("bare", True)
        self.setFont(theme.font(0.95, mono=True))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self._highlighter = Highlighter(self.document())
        self.gutter = _Gutter(self)
        self.set_gutter_width(self.fontMetrics().horizontalAdvance("0000") + 10)
        self.updateRequest.connect(lambda: self.gutter.update())

    def set_gutter_width(self, width: int) -> None:
        if width != self.viewportMargins().left():
            self.gutter.setFixedWidth(width)
            self.setViewportMargins(width, 0, 0, 0)

    def visible_blocks(self) -> Iterator[tuple[QTextBlock, QRectF]]:
        """Each with its place in the viewport."""
        block = self.firstVisibleBlock()
        box = self.blockBoundingGeometry(block).translated(self.contentOffset())
        height = self.viewport().height()
        while block.isValid() and box.top() < height:
            yield block, box
            block = block.next()
            box = QRectF(box.bottomLeft(), self.blockBoundingRect(block).size())

    def paint_gutter(self, painter: QPainter, area: QRectF, row: int) -> None:
        area = area.adjusted(0, 0, -6, 0)
        if row + 1 == self.line:
            draw_text(painter, area, "▶", self.role, self.font(), RIGHT)
        else:
            draw_text(painter, area, str(row + 1), "dim", self.font(), RIGHT)

    def show_code(self, text: str, language: str, line: int, role: str) -> None:
        if (text, theme.name()) != self._shown:
            self._shown = text, theme.name()
            self._highlighter.read(text, language)
            self.setPlainText(text)
        self.line = line
        self.role = role
        cursor = QTextCursor(self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1))
        mark = QTextEdit.ExtraSelection()
        mark.cursor = cursor
        mark.format.setBackground(theme.tint(role, 0.18))
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.setExtraSelections([mark])
        self.setTextCursor(cursor)
        self.verticalScrollBar().setValue(max(line - 4, 0))
        self.gutter.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.gutter.setFixedHeight(self.viewport().height())
