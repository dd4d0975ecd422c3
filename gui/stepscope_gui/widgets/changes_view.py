"""Shows how a text was changed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QShowEvent, QTextCharFormat, QTextCursor

from stepscope.debug.review.marked_text import PLACEHOLDER, count_changes, made_visible, marked_markdown, shortened
from stepscope.debug.text_changes import TextPart, compare_texts
from stepscope.values.display import counted
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.dialogs import MOST_SHOWN, viewable
from stepscope_gui.widgets.reading_view import READING_SCALE, ReadingView, erase, write_remark, write_rendered
from stepscope_gui.widgets.text_styles import harmless, position_after, text_style

_MOST_PARTS = 3000
_LONGEST_CHANGE = 20_000


class ChangesView(ReadingView):
    """A box that shows a new text with its changes against an old one: what went is struck, and what came underlined.

    The marks are within the rendered Markdown, unless that would hide one. The keys ] and [ go to the next and the
    previous change.
    """

    def __init__(self, name: str = "Changes") -> None:
        super().__init__(name)
        self.parts: list[TextPart] = []
        self._texts: tuple[str, str] | None = None
        self._places: list[int] = []
        """Where in the document each change begins."""
        self._last_end = -1
        self._is_at_first_change = True

    def show_changes(self, old: str, new: str) -> None:
        if (old, new) != self._texts:
            self._texts = old, new
            self.parts = compare_texts(old, new)
            self.refresh()
            self._is_at_first_change = False
            self._show_first_change()

    @property
    def count(self) -> int:
        return count_changes(self.parts)

    @property
    def summary(self) -> str:
        return counted(self.count, "change") if self.count else "No changes"

    def write(self, cursor: QTextCursor) -> None:
        self._places = []
        self._last_end = -1
        if not self.count:
            write_remark(cursor, self.summary)
        elif len(self.parts) > _MOST_PARTS or not self._write_in_markdown(cursor):
            self._write_as_written(cursor)

    def _write_in_markdown(self, cursor: QTextCursor) -> bool:
        if sum(len(part.text) for part in self.parts) > MOST_SHOWN:
            return False
        source, changes = marked_markdown(self.parts)
        if not write_rendered(cursor, source):
            return False
        rendered = self.document().toRawText()
        placeholders = list(PLACEHOLDER.finditer(rendered))
        if [int(found[1]) for found in placeholders] != list(range(len(changes))):  # as in a link's title
            erase(cursor)
            return False
        done = 0
        cursor.setPosition(0)
        for found, change in zip(placeholders, changes, strict=True):
            start = cursor.position() + position_after(rendered[done : found.start()])
            cursor.setPosition(start)
            cursor.setPosition(start + len(found[0]), QTextCursor.MoveMode.KeepAnchor)
            self._write_change(cursor, change, cursor.charFormat())
            done = found.end()
        return True

    def _write_as_written(self, cursor: QTextCursor) -> None:
        style = text_style("text", READING_SCALE)
        for part in shortened(self.parts[:_MOST_PARTS]):
            if isinstance(part, int):
                write_remark(cursor, f"\n… {part:,} unchanged characters …\n")
            elif part.kind == "same":
                cursor.insertText(harmless(part.text), style)
            else:
                shown = viewable(made_visible(part.text[:_LONGEST_CHANGE]))
                self._write_change(cursor, TextPart(part.kind, shown), style)
                if len(part.text) > _LONGEST_CHANGE:
                    write_remark(cursor, f"\n… {len(part.text) - _LONGEST_CHANGE:,} more characters {part.kind} …\n")
            if cursor.position() > 2 * MOST_SHOWN:
                break
        if len(self.parts) > _MOST_PARTS or cursor.position() > 2 * MOST_SHOWN:
            write_remark(cursor, "\n… The rest is left out. There are too many changes to show.")

    def _write_change(self, cursor: QTextCursor, change: TextPart, around: QTextCharFormat) -> None:
        is_removed = change.kind == "removed"
        style = QTextCharFormat(around)
        style.setBackground(theme.tint("failed" if is_removed else "done", 0.24))
        style.setForeground(theme.colour("failed" if is_removed else "text"))
        style.setFontStrikeOut(is_removed)
        style.setFontUnderline(not is_removed)
        if not self._places or cursor.selectionStart() > self._last_end + 1:
            self._places.append(cursor.selectionStart())
        if cursor.selectionStart() == self._last_end:  # a little room between the old words and the new
            cursor.insertText("\N{THIN SPACE}", around)
        cursor.insertText(harmless(change.text), style)
        self._last_end = cursor.position()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._show_first_change()

    def _show_first_change(self) -> None:
        """Where it is depends on the width, which is not known while the box is hidden."""
        if self.isVisible() and not self._is_at_first_change and self._places:
            self._is_at_first_change = True
            self.verticalScrollBar().setValue(0)
            self._go_to(self._places[0])

    def _go_to(self, place: int) -> None:
        cursor = QTextCursor(self.document())
        cursor.setPosition(place)
        scroller = self.verticalScrollBar()
        before = scroller.value()
        self.setTextCursor(cursor)
        if scroller.value() != before:  # Qt leaves it at the very edge
            scroller.setValue(scroller.value() + self.cursorRect().top() - self.viewport().height() // 3)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        here = self.textCursor().position()
        if event.key() == Qt.Key.Key_BracketRight and self._places:
            self._go_to(next((place for place in self._places if place > here), self._places[0]))
        elif event.key() == Qt.Key.Key_BracketLeft and self._places:
            self._go_to(next((place for place in reversed(self._places) if place < here), self._places[-1]))
        else:
            super().keyPressEvent(event)
