"""Markdown written into a text document.

Only text and its formats are inserted: no picture, anchor or HTML. So the document has nothing to load or follow.
"""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
    QTextFrameFormat,
    QTextLength,
    QTextList,
    QTextListFormat,
    QTextTable,
    QTextTableCellFormat,
    QTextTableFormat,
)

from stepscope_gui.widgets import theme

# Past any of these limits, the text is shown as it was written.
LONGEST_MARKDOWN = 50_000
_MOST_TOKENS = 20_000
_DEEPEST = 20

_LONGEST_ADDRESS = 200
_GAP = 6
_INDENT = 22
_LINE_BREAK = "\u2028"
_HEADING_SCALES = {"h1": 1.35, "h2": 1.2, "h3": 1.08}
_ALIGNMENTS = {"text-align:right": Qt.AlignmentFlag.AlignRight, "text-align:center": Qt.AlignmentFlag.AlignHCenter}
_FULL_WIDTH = QTextLength(QTextLength.Type.PercentageLength, 100)
_SOLID = QTextFrameFormat.BorderStyle.BorderStyle_Solid


def insert_markdown(cursor: QTextCursor, text: str, colour: str = "text", *, scale: float = 1) -> bool:
    """Write `text` at the cursor, which may be in a frame or a table's cell, and leave the cursor after it.

    It begins in the cursor's block if that is empty. Returns False if the text was too large to render, and is plain.
    """
    look = QTextCharFormat()
    look.setFont(theme.font(scale))
    look.setForeground(theme.colour(colour))
    tokens = _parse(text)
    cursor.beginEditBlock()
    writer = _Writer(cursor, look)
    if tokens is None:
        writer.write_plain(text)
    else:
        cursor.document().setIndentWidth(_INDENT)
        writer.write_children(SyntaxTreeNode(tokens))
    cursor.endEditBlock()
    return tokens is not None


class _Parser(MarkdownIt):
    """A parser that leaves addresses as they were written, as they are only shown."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_OPERATOR = re.compile(r"(?<=[0-9A-Za-z)])\*{1,2}(?=[0-9A-Za-z(])")


def _keep_operator(state: StateInline, silent: bool) -> bool:
    """As emphasis, the stars of 2*3*4 would vanish and leave 234."""
    found = _OPERATOR.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "maxNesting": _DEEPEST + 2})
    parser.inline.ruler.before("emphasis", "operator", _keep_operator)
    # A link's definition would vanish, with whatever it says.
    return parser.enable(["table", "strikethrough"]).disable("reference")


def _parse(text: str) -> list[Token] | None:
    if len(text) > LONGEST_MARKDOWN:
        return None
    blocks = _parser().parse(text)
    tokens = blocks + [child for block in blocks for child in block.children or ()]
    # The parser drops what is nested too deeply.
    if len(tokens) > _MOST_TOKENS or any(token.level >= _DEEPEST for token in tokens):
        return None
    return blocks


class _Writer:
    """Writes blocks one after another, at one cursor."""

    def __init__(self, cursor: QTextCursor, look: QTextCharFormat, *, is_quoted: bool = False) -> None:
        self._cursor = cursor
        self._look = look
        self._is_quoted = is_quoted
        self._is_block_free = cursor.block().length() == 1
        self._is_first = self._is_block_free
        self._indent = 0

    def write_plain(self, text: str) -> None:
        self._begin_block(gap=0)
        self._cursor.insertText(text, self._look)

    def write_children(self, parent: SyntaxTreeNode) -> None:
        for node in parent.children:
            self._write_block(node)

    def _write_block(self, node: SyntaxTreeNode) -> None:
        match node.type:
            case "heading":
                look = QTextCharFormat(self._look)
                scale = self._look.fontPointSize() / theme.font().pointSizeF()
                look.setFont(theme.font(scale * _HEADING_SCALES.get(node.tag, 1.0), bold=True))
                self._begin_block(gap=2 * _GAP)
                _write_inline(self._cursor, node, look)
            case "bullet_list" | "ordered_list":
                self._write_list(node)
            case "blockquote":
                self._write_quote(node)
            case "fence" | "code_block":
                self._write_code(node.content.removesuffix("\n"))
            case "table":
                self._write_table(node)
            case "hr":
                rule = QTextBlockFormat()
                rule.setProperty(QTextFormat.Property.BlockTrailingHorizontalRulerWidth, _FULL_WIDTH)
                self._is_block_free = self._is_first  # Qt hides the empty block after a table
                self._begin_block()
                self._cursor.mergeBlockFormat(rule)
            case _:
                self._begin_block()
                _write_inline(self._cursor, node, self._look)

    def _begin_block(self, gap: int = _GAP) -> None:
        block = QTextBlockFormat()
        block.setTopMargin(0 if self._is_first else gap)
        block.setIndent(self._indent)
        if self._is_block_free:
            self._cursor.setBlockFormat(block)
            self._cursor.mergeBlockCharFormat(self._look)  # which in a cell also holds the cell's format
        else:
            self._cursor.insertBlock(block, self._look)
        self._is_block_free = self._is_first = False

    def _write_list(self, node: SyntaxTreeNode) -> None:
        style = QTextListFormat()
        is_ordered = node.type == "ordered_list"
        style.setStyle(QTextListFormat.Style.ListDecimal if is_ordered else QTextListFormat.Style.ListDisc)
        style.setStart(int(node.attrs.get("start", 1)))
        self._indent += 1
        style.setIndent(self._indent)
        items: QTextList | None = None
        for item in node.children:
            self._begin_block(gap=_GAP // 2)
            # The list indents its items itself.
            unindented = QTextBlockFormat()
            unindented.setIndent(0)
            self._cursor.mergeBlockFormat(unindented)
            if items is None:
                items = self._cursor.createList(style)
            else:
                items.add(self._cursor.block())
            for index, child in enumerate(item.children):
                if index == 0 and child.type == "paragraph":
                    _write_inline(self._cursor, child, self._look)
                else:
                    self._write_block(child)
        self._indent -= 1

    def _write_quote(self, node: SyntaxTreeNode) -> None:
        if self._is_quoted:
            # Qt is slow to lay out tables within tables, so only the outermost quote gets a bar.
            self._indent += 1
            self.write_children(node)
            self._indent -= 1
            return
        bar = QTextTableCellFormat()
        bar.setLeftBorder(2)
        bar.setLeftBorderStyle(_SOLID)
        bar.setLeftBorderBrush(theme.colour("edge"))
        bar.setLeftPadding(10)
        look = QTextCharFormat(self._look)
        look.setForeground(theme.colour("dim"))
        _Writer(self._insert_box(bar), look, is_quoted=True).write_children(node)

    def _write_code(self, code: str) -> None:
        box = QTextTableCellFormat()
        box.setBackground(theme.colour("edge", 0.16))
        box.setPadding(_GAP)
        look = QTextCharFormat(self._look)
        look.setFont(theme.font(mono=True))
        self._insert_box(box).insertText(code, look)

    def _write_table(self, node: SyntaxTreeNode) -> None:
        rows = [row for section in node.children for row in section.children]
        table = self._insert_table(len(rows), len(rows[0].children), QTextLength())
        ruled = QTextTableCellFormat()
        ruled.setPadding(3)
        ruled.setRightPadding(14)
        ruled.setBottomBorder(1)
        ruled.setBottomBorderStyle(_SOLID)
        ruled.setBottomBorderBrush(theme.colour("edge", 0.4))
        heading = QTextCharFormat(self._look)
        heading.setFontWeight(QFont.Weight.DemiBold)
        for row_index, row in enumerate(rows):
            for column_index, content in enumerate(row.children):
                cell = table.cellAt(row_index, column_index)
                cell.setFormat(ruled)
                cursor = cell.firstCursorPosition()
                aligned = QTextBlockFormat()
                aligned.setAlignment(_ALIGNMENTS.get(str(content.attrs.get("style")), Qt.AlignmentFlag.AlignLeft))
                cursor.setBlockFormat(aligned)
                _write_inline(cursor, content, self._look if row_index else heading)

    def _insert_box(self, look: QTextTableCellFormat) -> QTextCursor:
        """A table of one cell. Unlike a frame, it shows no empty line before and after it."""
        cell = self._insert_table(1, 1, _FULL_WIDTH).cellAt(0, 0)
        cell.setFormat(look)
        return cell.firstCursorPosition()

    def _insert_table(self, rows: int, columns: int, width: QTextLength) -> QTextTable:
        style = QTextTableFormat()
        style.setBorder(0)
        style.setBorderCollapse(True)
        style.setCellSpacing(0)
        style.setCellPadding(0)
        style.setWidth(width)
        style.setTopMargin(0 if self._is_first else _GAP)
        style.setBottomMargin(_GAP)
        style.setLeftMargin(self._indent * _INDENT)
        table = self._cursor.insertTable(rows, columns, style)
        self._cursor.setPosition(table.lastPosition() + 1)
        self._cursor.setBlockFormat(QTextBlockFormat())
        self._is_block_free = True
        self._is_first = False
        return table


def _write_inline(cursor: QTextCursor, parent: SyntaxTreeNode, outer: QTextCharFormat) -> None:
    for node in parent.children:
        look = QTextCharFormat(outer)
        match node.type:
            case "softbreak" | "hardbreak":
                cursor.insertText(_LINE_BREAK, look)
            case "text" | "text_special":
                cursor.insertText(node.content, look)
            case "code_inline":
                look.setFontFamilies(theme.font(mono=True).families())
                look.setBackground(theme.colour("edge", 0.2))
                cursor.insertText(node.content, look)
            case "link":
                look.setForeground(theme.colour("accent"))
                _write_inline(cursor, node, look)
                if node.markup != "autolink":
                    _write_address(cursor, str(node.attrs["href"]), outer)
            case "image":
                cursor.insertText(f"[picture: {node.content}]" if node.content else "[picture]", look)
                _write_address(cursor, str(node.attrs["src"]), outer)
            case _:
                _emphasise(look, node.type)
                _write_inline(cursor, node, look)


def _emphasise(look: QTextCharFormat, kind: str) -> None:
    if kind == "strong":
        look.setFontWeight(QFont.Weight.Bold)
    elif kind == "em":
        look.setFontItalic(True)
    elif kind == "s":
        look.setFontStrikeOut(True)


def _write_address(cursor: QTextCursor, address: str, outer: QTextCharFormat) -> None:
    if len(address) > _LONGEST_ADDRESS:
        address = address[:_LONGEST_ADDRESS] + "…"
    look = QTextCharFormat(outer)
    look.setForeground(theme.colour("dim"))
    if address:
        cursor.insertText(f" ({address})", look)
