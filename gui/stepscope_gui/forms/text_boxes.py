"""The boxes in which text is typed."""

import re

from PySide6.QtCore import QMimeData, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor, QTextOption
from PySide6.QtWidgets import QPlainTextEdit

from stepscope.debug.review.offers import is_long
from stepscope.debug.text_changes import with_line_breaks_of
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import is_enter
from stepscope_gui.widgets.reading_view import READING_SCALE, TEXT_MARGIN

_MOST_LINES = 10
_ANY_HEIGHT = 2**24 - 1
_BYTE_ORDER_MARK = "\ufeff"
_ENDLESS_WORD = re.compile(r"(?<![!-~])[!-~]{2000}")


class TextBox(QPlainTextEdit):
    """A box that gives a text back as it was given, with its own line breaks. Ctrl+Enter is left to its holder."""

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        self._given = ""
        self._as_given: dict[str, str] = {}
        """The texts that it was given, by what Qt made of them. Undo can bring an earlier one back."""

    @property
    def takes_enter(self) -> bool:
        """Whether Enter begins a new line. If not, it is left to the holder, and only Shift+Enter does."""
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        modifiers = event.modifiers()
        if not is_enter(event):
            super().keyPressEvent(event)
        elif modifiers & Qt.KeyboardModifier.ControlModifier:
            event.ignore()
        elif self.takes_enter or modifiers & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            event.ignore()

    def set_text(self, text: str) -> None:
        if text != self.exact_text():
            self._as_given.clear()
            self._choose_wrapping(text)
            with QSignalBlocker(self):
                self.setPlainText(text)
            self._note_given(text)

    def replace_text(self, text: str) -> None:
        """As an edit, which can be undone."""
        self._as_given[self._held_text()] = self.exact_text()
        self._choose_wrapping(text)
        cursor = self.textCursor()
        cursor.select(QTextCursor.SelectionType.Document)
        with QSignalBlocker(self):
            cursor.beginEditBlock()
            cursor.insertText(text)
            cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self._note_given(text)

    def _note_given(self, text: str) -> None:
        """The change is only told now that `exact_text` is right."""
        self._given = text
        self._as_given[self._held_text()] = text
        self.textChanged.emit()

    def insertFromMimeData(self, source: QMimeData) -> None:
        self._choose_wrapping(source.text())
        super().insertFromMimeData(source)

    def _choose_wrapping(self, text: str) -> None:
        """Qt takes a second at each key to wrap a word as long as a file in Base64."""
        if _ENDLESS_WORD.search(text):
            self.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)

    def _held_text(self) -> str:
        """Unlike toPlainText, this keeps no-break spaces."""
        return self.document().toRawText().replace("\u2029", "\n")

    def exact_text(self) -> str:
        held = self._held_text()
        if held in self._as_given:
            return self._as_given[held]
        mark = _BYTE_ORDER_MARK if held and self._given.startswith(_BYTE_ORDER_MARK) else ""  # which Qt drops
        return mark + with_line_breaks_of(self._given, held)


class GrowingText(TextBox):
    """A text box that grows with its text. Enter is left to the dialog, and Shift+Enter begins a new line."""

    def __init__(self, lines: int = 1) -> None:
        super().__init__()
        self._lines = lines
        self.document().documentLayout().documentSizeChanged.connect(self._grow)
        self.textChanged.connect(self._grow)
        self._grow()

    def stop_growing(self) -> None:
        """Leave its height to its layout."""
        self.document().documentLayout().documentSizeChanged.disconnect(self._grow)
        self.textChanged.disconnect(self._grow)
        self.setMinimumHeight(_MOST_LINES * self.fontMetrics().lineSpacing())
        self.setMaximumHeight(_ANY_HEIGHT)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)

    def _grow(self) -> None:
        lines = round(self.document().size().height())
        # Chinese and emoji come from fonts whose lines are taller.
        first = self.document().firstBlock().layout()
        line = self.fontMetrics().lineSpacing()
        if first.lineCount():
            line = max(line, round(first.lineAt(0).height()))
        self.setFixedHeight(max(self._lines, min(lines, _MOST_LINES)) * line + 12)
        policy = Qt.ScrollBarPolicy
        if lines <= max(self._lines, _MOST_LINES):
            self.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOff)
        else:
            self.setVerticalScrollBarPolicy(policy.ScrollBarAsNeeded)


class Paragraphs(GrowingText):
    """A growing text box in which Enter begins a new line."""

    @property
    def takes_enter(self) -> bool:
        return True


class AnswerBox(GrowingText):
    """A growing text box from which Enter sends only a single short line, so that it never sends a text half edited."""

    @property
    def takes_enter(self) -> bool:
        return self._lines > 1 or self.blockCount() > 1 or is_long(self._held_text())


class LongTextBox(TextBox):
    """A text box at reading size, which takes the room that it is given. Enter begins a new line."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("page", True)
        self.setFont(theme.font(READING_SCALE))
        self.document().setDocumentMargin(TEXT_MARGIN)

    @property
    def takes_enter(self) -> bool:
        return True

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 2 * (self.fontMetrics().lineSpacing() + TEXT_MARGIN))
