"""The pages that show text: as it is, rendered as Markdown, or written out from any value."""

import re
from itertools import islice

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTextEdit

from stepscope.debug.viewers.content import Content
from stepscope.debug.viewers.raw_text import raw_text
from stepscope.debug.viewers.work import MOST_MATCHES, Work
from stepscope.values.tree import Tree
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.page import Page, ViewedValue
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, boxed, column, icon_button, named, row
from stepscope_gui.widgets.dialogs import MOST_SHOWN, viewable
from stepscope_gui.widgets.markdown import insert_markdown
from stepscope_gui.widgets.text_styles import position_after

Span = tuple[int, int]

_MARGIN = 12


def _spans(text: str, wanted: str) -> Work[list[Span]]:
    pattern = re.compile(re.escape(wanted), re.IGNORECASE)
    spans: list[Span] = []
    for start in range(0, len(text), MOST_SHOWN):
        begin = max(start, spans[-1][1]) if spans else start
        found = pattern.finditer(text, begin, start + MOST_SHOWN + len(wanted) - 1)
        spans += (each.span() for each in islice(found, MOST_MATCHES - len(spans)))
        yield
    return spans


def _select(editor: QPlainTextEdit | QTextEdit, span: Span | None) -> None:
    """An extra selection marks it, since the real one is faint while the search field has the focus."""
    marks = []
    if span is not None:
        cursor = QTextCursor(editor.document())
        cursor.setPosition(span[0])
        editor.setTextCursor(cursor)
        cursor.setPosition(span[1], QTextCursor.MoveMode.KeepAnchor)
        mark = QTextEdit.ExtraSelection()
        mark.cursor = cursor
        mark.format.setBackground(theme.colour("accent"))
        mark.format.setForeground(theme.colour("on_accent"))
        marks.append(mark)
    editor.setExtraSelections(marks)


class TextPage(Page):
    """Text as it is. A long one is shown a part at a time, and searched as a whole."""

    def __init__(self, session: Session, *, mono: bool = False) -> None:
        super().__init__(session)
        self.editor = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Text")
        self.editor.setProperty("bare", True)
        self.editor.setFont(theme.font(mono=mono))
        self.editor.document().setDocumentMargin(_MARGIN)
        self.place = Label("", "dim")
        self._text = ""
        self._start = 0
        self._earlier = icon_button("chevron-left", "Previous part", lambda: self._turn_to(self._start - MOST_SHOWN))
        self._later = icon_button("chevron-right", "Next part", lambda: self._turn_to(self._start + MOST_SHOWN))
        self._pager = boxed(row(self.place, self._earlier, self._later, STRETCH, margins=(_MARGIN, 2, 8, 4)))
        self.setLayout(column(self.editor, self._pager, gap=0))
        self.setFocusProxy(self.editor)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        self.show_text(content.text)

    def show_text(self, text: str) -> None:
        self._text = text.replace("\r\n", "\n")
        scrolled = self.editor.verticalScrollBar().value()
        self._turn_to(self._start if self._start < len(self._text) else 0)
        self.editor.verticalScrollBar().setValue(scrolled)
        self.shown_anew.emit()

    def _turn_to(self, start: int) -> None:
        self._start = start
        end = min(start + MOST_SHOWN, len(self._text))
        self.editor.setPlainText(viewable(self._text[start:end]))
        self.place.setText(f"Characters {start + 1:,} to {end:,} of {len(self._text):,}")
        self._earlier.setEnabled(start > 0)
        self._later.setEnabled(end < len(self._text))
        self._pager.setVisible(len(self._text) > MOST_SHOWN)

    def find_all(self, text: str) -> Work[list[Span]]:
        return _spans(self._text, text)

    def show_match(self, match: Span | None) -> None:
        if match is None:
            _select(self.editor, None)
            return
        first, end = match
        if not self._start <= first < self._start + MOST_SHOWN:
            self._turn_to(first - first % MOST_SHOWN)
        before = viewable(self._text[self._start : first + 1])[:-1]
        _select(self.editor, (position_after(before), position_after(viewable(self._text[self._start : end]))))


class RawPage(TextPage):
    """A text as it was written, and any other value as JSON."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, mono=True)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        self.job.start(self._write(content.raw))

    def _write(self, tree: Tree) -> Work[None]:
        beginning = yield from raw_text(tree, MOST_SHOWN)
        self.show_text(beginning)
        if len(beginning) > MOST_SHOWN and type(tree) is not str:
            self.place.setText("Writing out the rest…")
            self.show_text((yield from raw_text(tree)))


class MarkdownPage(Page):
    """Rendered Markdown. What is too large for that is shown as text."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor = named(QTextEdit(readOnly=True, tabChangesFocus=True), "Markdown")
        self.editor.setFrameShape(QFrame.Shape.NoFrame)
        self.editor.viewport().setAutoFillBackground(False)
        self.editor.setUndoRedoEnabled(False)
        self.plain = TextPage(session)
        self._remark = Label("This Markdown is too large to render, and is shown as text.", "dim")
        self._remark.setIndent(_MARGIN)
        self._is_rendered = True
        self.setLayout(column(self.editor, self._remark, self.plain, gap=0))

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        scrolled = self.editor.verticalScrollBar().value()
        self.editor.clear()
        self.editor.document().setDocumentMargin(_MARGIN)
        cursor = QTextCursor(self.editor.document())
        self._is_rendered = len(content.text) <= MOST_SHOWN and insert_markdown(cursor, content.text)
        self.editor.moveCursor(QTextCursor.MoveOperation.Start)
        self.editor.verticalScrollBar().setValue(scrolled)
        self.plain.show_text("" if self._is_rendered else content.text)
        self.editor.setVisible(self._is_rendered)
        self.plain.setVisible(not self._is_rendered)
        self._remark.setVisible(not self._is_rendered)
        self.setFocusProxy(self.editor if self._is_rendered else self.plain)
        self.shown_anew.emit()

    def find_all(self, text: str) -> Work[list[Span]]:
        return _spans(self.editor.toPlainText(), text) if self._is_rendered else self.plain.find_all(text)

    def show_match(self, match: Span | None) -> None:
        if not self._is_rendered:
            self.plain.show_match(match)
        elif match is None:
            _select(self.editor, None)
        else:
            shown = self.editor.toPlainText()
            _select(self.editor, (position_after(shown[: match[0]]), position_after(shown[: match[1]])))
