"""Source code with colours, line numbers and one marked line."""

from typing import Any

from pygments import lexers, token
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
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


class _Highlighter(QSyntaxHighlighter):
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
        code = self._code
        painter = QPainter(self)
        block = code.firstVisibleBlock()
        while block.isValid():
            box = code.blockBoundingGeometry(block).translated(code.contentOffset())
            if box.top() >= self.height():
                break
            area = QRectF(0, box.top(), self.width() - 6, box.height())
            number = block.blockNumber() + 1
            if number == code.line:
                draw_text(painter, area, "▶", code.role, code.font(), RIGHT)
            else:
                draw_text(painter, area, str(number), "dim", code.font(), RIGHT)
            block = block.next()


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
        self._highlighter = _Highlighter(self.document())
        self._gutter = _Gutter(self)
        self._gutter.setFixedWidth(self.fontMetrics().horizontalAdvance("0000") + 10)
        self.setViewportMargins(self._gutter.width(), 0, 0, 0)
        self.updateRequest.connect(lambda: self._gutter.update())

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
        self._gutter.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._gutter.setFixedHeight(self.viewport().height())
