"""Shows a text at reading size, rendered as Markdown."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QTextBlockFormat, QTextCursor, QTextDocument
from PySide6.QtWidgets import QTextEdit

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.dialogs import MOST_SHOWN, viewable
from stepscope_gui.widgets.markdown import insert_markdown
from stepscope_gui.widgets.text_styles import harmless, text_style

TEXT_MARGIN = 14
READING_SCALE = 1.1
_LINE_HEIGHT = 125
"""In per cent."""
_GAP_SCALE = 1.8


class ReadingView(QTextEdit):
    """A box that shows a text as Markdown. It loads no pictures and follows no links."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setProperty("page", True)
        self.setUndoRedoEnabled(False)
        self._text = ""
        self._look = _current_look()

    def show_text(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.refresh()

    def refresh(self) -> None:
        self._look = _current_look()
        scrolled = self.verticalScrollBar().value()
        document = self.document()
        self.clear()
        document.setDocumentMargin(TEXT_MARGIN)
        cursor = QTextCursor(document)
        cursor.beginEditBlock()  # so that it is laid out once
        self.write(cursor)
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self.verticalScrollBar().setValue(scrolled)

    def write(self, cursor: QTextCursor) -> None:
        if write_rendered(cursor, self._text):
            return
        write_remark(cursor, "This text is too large to render, and is shown as it is written.\n")
        cursor.insertText(harmless(viewable(self._text)), text_style("text", READING_SCALE))
        if len(self._text) > MOST_SHOWN:
            write_remark(cursor, f"\n… and {len(self._text) - MOST_SHOWN:,} more characters")

    def changeEvent(self, event: QEvent) -> None:
        """The document holds colours and fonts of its own."""
        super().changeEvent(event)
        is_restyled = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange, QEvent.Type.FontChange)
        if is_restyled and not self.document().isEmpty() and self._look != _current_look():
            self.refresh()


def write_rendered(cursor: QTextCursor, markdown: str) -> bool:
    """Fill an empty document. It is left empty if the text is too large to render."""
    if len(markdown) <= MOST_SHOWN and insert_markdown(cursor, harmless(markdown), scale=READING_SCALE):
        space_lines(cursor.document())
        return True
    erase(cursor)
    return False


def erase(cursor: QTextCursor) -> None:
    cursor.select(QTextCursor.SelectionType.Document)
    cursor.removeSelectedText()
    cursor.setBlockFormat(QTextBlockFormat())


def write_remark(cursor: QTextCursor, remark: str) -> None:
    style = text_style("dim")
    style.setFontItalic(True)
    cursor.insertText(remark, style)


def _current_look() -> tuple[str, float]:
    return theme.name(), theme.magnification()


def space_lines(document: QTextDocument) -> None:
    """Lines stand further apart than in a pane, and so paragraphs must too."""
    block = document.begin()
    while block.isValid():
        spaced = block.blockFormat()
        spaced.setLineHeight(_LINE_HEIGHT, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
        spaced.setTopMargin(_GAP_SCALE * spaced.topMargin())
        QTextCursor(block).setBlockFormat(spaced)
        block = block.next()
