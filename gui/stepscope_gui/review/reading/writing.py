"""Writes the parts of a request into a text document. Text goes in through a cursor, so none is read as markup."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QFontMetrics,
    QImage,
    QTextBlockFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextLength,
    QTextListFormat,
    QTextTable,
    QTextTableCellFormat,
    QTextTableFormat,
)

from stepscope.debug.review.sections import Fact
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.text_styles import harmless, text_style, to_gap_at_end

_WIDEST_LABEL = 150
_LONGEST_PAIRED = 32
_COLUMN_GAP = 16
_FIRST_VALUE_PERCENT = 30


def write_facts(cursor: QTextCursor, facts: Sequence[Fact], *, may_pair: bool) -> None:
    """Each value beside its label. Short ones may stand two in a row."""
    is_paired = may_pair and len(facts) > 1 and all(len(each.text) <= _LONGEST_PAIRED for each in facts)
    across = 2 if is_paired else 1
    metrics = QFontMetrics(theme.font())
    widths = []
    for column in range(across):
        widest = max(metrics.horizontalAdvance(each.label) for each in facts[column::across])
        label_width = min(widest, _WIDEST_LABEL * theme.magnification()) + _COLUMN_GAP + 2
        widths.append(QTextLength(QTextLength.Type.FixedLength, label_width))
        share = 100 if column == across - 1 else _FIRST_VALUE_PERCENT  # the last gets what is left
        widths.append(QTextLength(QTextLength.Type.PercentageLength, share))
    table = _insert_table(cursor, -(-len(facts) // across), 2 * across, widths)
    look = _cell_look()
    for number, fact in enumerate(facts):
        row, pair = divmod(number, across)
        _write_cell(table, row, 2 * pair, fact.label, "dim", look)
        _write_cell(table, row, 2 * pair + 1, fact.text, "text", look)


def write_table(cursor: QTextCursor, rows: Sequence[Sequence[str]]) -> None:
    """The first row has the names of the columns."""
    table = _insert_table(cursor, len(rows), len(rows[0]), [])
    look = _cell_look()
    look.setBottomBorder(1)
    look.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
    look.setBottomBorderBrush(theme.colour("line"))
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            _write_cell(table, row, column, text, "text" if row else "dim", look)


def write_list(cursor: QTextCursor, items: Sequence[str]) -> None:
    cursor.document().setIndentWidth(18)
    cursor.setBlockCharFormat(text_style("text"))
    spaced = QTextBlockFormat()
    spaced.setBottomMargin(3)
    cursor.setBlockFormat(spaced)
    cursor.createList(QTextListFormat.Style.ListDisc)
    cursor.insertText(harmless("\n".join(items)), text_style("text"))


def write_picture(cursor: QTextCursor, image: QImage, room: QSize) -> None:
    if image.width() > room.width() or image.height() > room.height():
        image = image.scaled(room, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation)
    cursor.insertImage(image)


def _insert_table(cursor: QTextCursor, rows: int, columns: int, widths: list[QTextLength]) -> QTextTable:
    look = QTextTableFormat()
    look.setBorder(0)
    look.setBorderCollapse(True)
    look.setCellSpacing(0)
    look.setColumnWidthConstraints(widths)
    table = cursor.insertTable(rows, columns, look)
    to_gap_at_end(cursor, 1)
    return table


def _cell_look() -> QTextTableCellFormat:
    look = QTextTableCellFormat()
    look.setPadding(3)
    look.setLeftPadding(0)
    look.setRightPadding(_COLUMN_GAP)
    return look


def _write_cell(table: QTextTable, row: int, column: int, text: str, colour: str, look: QTextTableCellFormat) -> None:
    cell = table.cellAt(row, column)
    cell.setFormat(look)
    cell.firstCursorPosition().insertText(harmless(text), text_style(colour))
