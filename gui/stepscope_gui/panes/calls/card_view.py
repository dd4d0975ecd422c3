"""Cards one under the other, with links. Text goes in through a cursor, so none is read as markup."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt, QUrl, Signal
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QPen,
    QTextBlockFormat,
    QTextCursor,
    QTextFrame,
    QTextLength,
    QTextOption,
    QTextTable,
    QTextTableFormat,
)
from PySide6.QtWidgets import QFrame, QTextBrowser

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.text_styles import harmless, text_style, to_gap_at_end

_GAP = 7
_PADDING = 6
_CELL_PADDING = 2
_COLUMNS = 3
_NAME_SHARE = 34


class Span(NamedTuple):
    """A run of text in one style. `role` and `tint` name colours of the theme."""

    text: str
    role: str = "text"
    mono: bool = False
    bold: bool = False
    link: object = None
    """What `followed` is emitted with."""
    tint: str = ""
    is_struck: bool = False


class Line(NamedTuple):
    """A paragraph of a card or, if it has a `name`, a row of a table."""

    spans: Sequence[Span]
    name: str | None = None


class Card(NamedTuple):
    """One box, such as a message. `outline` names the colour of its border; without one, it has no box."""

    heading: Sequence[Span] = ()
    lines: Sequence[Line] = ()
    links: Sequence[Span] = ()
    outline: str = "line"


def link(text: str, target: object) -> Span:
    return Span(text, "accent", link=target)


def _column_shares(card: Card) -> tuple[int, int, int]:
    """A field's name takes the first column. A heading takes two and its links the third, each by its length."""
    heading = sum(len(span.text) for span in card.heading) * 1.3  # it is in bold capitals
    links = sum(len(span.text) for span in card.links)
    share = min(max(round(100 * heading / (heading + links or 1)), _NAME_SHARE + 1), 70)
    return _NAME_SHARE, share - _NAME_SHARE, 100 - share


class CardView(QTextBrowser):
    """The text view that shows cards. Tab goes through its links, and Enter follows one."""

    followed = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        self.setUndoRedoEnabled(False)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setStyleSheet("QTextBrowser { background: transparent; }")
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.LinksAccessibleByKeyboard)
        self.document().setDocumentMargin(1)
        self.setMinimumSize(60, 20)
        self.cards: list[Card] = []
        self._look: object = None
        self._targets: list[object] = []
        self._boxes: list[tuple[QTextFrame, Card]] = []
        self.anchorClicked.connect(self._follow)

    def _follow(self, url: QUrl) -> None:
        self.followed.emit(self._targets[int(url.fragment())])

    def show_cards(self, cards: Sequence[Card], *, to_top: bool = False) -> None:
        look = theme.name(), theme.magnification()
        scrolled = 0 if to_top else self.verticalScrollBar().value()
        if (list(cards), look) != (self.cards, self._look):
            self.cards = list(cards)
            self._look = look
            self._lay_out()
        self.verticalScrollBar().setValue(scrolled)

    def _lay_out(self) -> None:
        self._targets = []
        self._boxes = []
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for card in self.cards:
            to_gap_at_end(cursor, 1)
            self._boxes.append((self._add(cursor, card), card))
        to_gap_at_end(cursor, 1)
        cursor.endEditBlock()
        self.document().size()  # lays all of it out, so that the scroll bar can go back to where it was

    def _add(self, cursor: QTextCursor, card: Card) -> QTextTable:
        box = QTextTableFormat()
        box.setBorder(0)
        box.setBorderCollapse(False)
        box.setCellSpacing(0)
        box.setCellPadding(_CELL_PADDING)
        box.setPadding(_PADDING if card.outline else 0)
        box.setBottomMargin(_GAP)
        box.setWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
        shares = _column_shares(card)
        box.setColumnWidthConstraints([QTextLength(QTextLength.Type.PercentageLength, each) for each in shares])
        first = int(bool(card.heading))
        table = cursor.insertTable(max(first + len(card.lines), 1), _COLUMNS, box)
        if card.heading:
            table.mergeCells(0, 0, 1, 2 if card.links else 3)
            self._write(table, 0, 0, card.heading, 0.88)
        if card.heading and card.links:
            self._write(table, 0, 2, card.links, 0.88, Qt.AlignmentFlag.AlignRight)
        for row, line in enumerate(card.lines, first):
            column = 0 if line.name is None else 1
            table.mergeCells(row, column, 1, _COLUMNS - column)
            if line.name is not None:
                self._write(table, row, 0, [Span(line.name, "dim", mono=True)])
            self._write(table, row, column, line.spans)
        return table

    def _write(
        self,
        table: QTextTable,
        row: int,
        column: int,
        spans: Sequence[Span],
        scale: float = 1,
        alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
    ) -> None:
        cursor = table.cellAt(row, column).firstCursorPosition()
        block = QTextBlockFormat()
        block.setAlignment(alignment)
        cursor.setBlockFormat(block)
        for span in spans:
            style = text_style(span.role, scale, bold=span.bold, mono=span.mono)
            style.setFontStrikeOut(span.is_struck)
            if span.tint:
                style.setBackground(theme.tint(span.tint, 0.22))
            if span.link is not None:
                style.setAnchor(True)
                style.setAnchorHref(f"#{len(self._targets)}")
                self._targets.append(span.link)
            cursor.insertText(harmless(span.text), style)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt's own borders cannot be round."""
        layout = self.document().documentLayout()
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # Qt gives a table's rectangle as if it began at its first cell.
            painter.translate(0, -_PADDING - _CELL_PADDING - self.verticalScrollBar().value())
            painter.setBrush(theme.tint("raised", 0.3))
            for frame, card in self._boxes:
                if card.outline:
                    strength = 1 if card.outline == "line" else 0.5
                    painter.setPen(QPen(theme.tint(card.outline, strength), 1))
                    area = layout.frameBoundingRect(frame)
                    height = area.height() - _GAP - 2 * _CELL_PADDING
                    painter.drawRoundedRect(QRectF(0.5, area.top() + 0.5, self.viewport().width() - 1, height), 7, 7)
        super().paintEvent(event)
