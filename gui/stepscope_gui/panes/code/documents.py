"""A file as the Code tab shows it: coloured, and with a row under each line that has a print."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QTextBlock, QTextDocument
from PySide6.QtWidgets import QPlainTextDocumentLayout

from stepscope.runtime.lines.recording import LinePrint
from stepscope_gui.widgets.code_view import Highlighter

ROW_GAP = 4

_LANGUAGES = {".py": "python", ".yaml": "yaml", ".yml": "yaml"}
_WHOLE_ROW = 10_000
# Qt would begin a new row at each of these, and Python does not.
_NO_BREAKS = str.maketrans("\r\u2028\u2029\ufdd0\ufdd1", "\ufffd" * 5)


class _RoomyLayout(QPlainTextDocumentLayout):
    """A layout with a gap under each row, for which Qt's plain text has no setting."""

    def blockBoundingRect(self, block: QTextBlock) -> QRectF:
        return super().blockBoundingRect(block).adjusted(0, 0, 0, ROW_GAP)


class CodeDocument(QTextDocument):
    """The text of one file. Its rows are counted from 0, and include the prints; its lines are the file's, from 1."""

    def __init__(self, file: str, source: str, prints: Sequence[LinePrint]) -> None:
        super().__init__()
        self.setDocumentLayout(_RoomyLayout(self))
        self.file = file
        self.source = source
        self.prints = prints
        self.language = _LANGUAGES.get(os.path.splitext(file)[1].lower(), "text")
        text = source.replace("\r\n", "\n").translate(_NO_BREAKS)
        rows = text.split("\n")
        self.line_count = len(rows)
        shown = sorted((each for each in prints if 1 <= each.line <= len(rows)), key=lambda each: each.line)
        self._print_lines = [each.line for each in shown]
        self._print_rows = [each.line + index for index, each in enumerate(shown)]
        self._prints_by_row = dict(zip(self._print_rows, shown, strict=True))

        self._highlighter = Highlighter(self)
        self._highlighter.read(text, self.language)
        spans = {self.row_of(index + 1): some for index, some in self._highlighter.spans.items()}
        for row, each in self._prints_by_row.items():
            above = rows[row - 1]
            indent = above[: len(above) - len(above.lstrip())]
            rows.insert(row, f"{indent}print {' '.join(each.expression.splitlines())}")
            spans[row] = [(0, _WHOLE_ROW, "accent")]
        self._highlighter.spans = spans
        self.setPlainText("\n".join(rows))
        self._highlighter.rehighlight()

    def row_of(self, line: int) -> int:
        return line - 1 + bisect_left(self._print_lines, line)

    def line_of(self, row: int) -> int:
        """For a print's row, the line that it is on."""
        return row + 1 - bisect_right(self._print_rows, row)

    def print_at(self, row: int) -> LinePrint | None:
        return self._prints_by_row.get(row)
