"""Shows one part of a request: a text, a record, a list, a table or a picture."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QWidget

from stepscope.debug.review.sections import Section
from stepscope.errors import StepscopeError
from stepscope.values.display import counted
from stepscope.values.pictures import picture_bytes, picture_header
from stepscope_gui.review.reading.card import card, link
from stepscope_gui.review.reading.fitted_text import FittedText
from stepscope_gui.review.reading.writing import write_facts, write_list, write_picture, write_table
from stepscope_gui.viewers.picture_page import read_picture
from stepscope_gui.widgets.basics import ElidedLabel, column, icon_button, menu_text, row
from stepscope_gui.widgets.markdown import LONGEST_MARKDOWN, insert_markdown
from stepscope_gui.widgets.reading_view import READING_SCALE, space_lines
from stepscope_gui.widgets.text_styles import harmless, text_style

_CHARACTERS_PER_LINE = 30
"""A text of many short lines is cut as if each had this many."""
_LONGEST_WORD = 2000
"""Qt is slow to break a longer run of characters into lines."""
_LONGEST_LEAD = 300
_MOST_PIXELS = 2_000_000
_PICTURE_ROOM = QSize(560, 320)
_COMPACT_PICTURE_ROOM = QSize(340, 160)


class SectionView(QWidget):
    """One section under its label, with a way to the rest if it shows only a part."""

    def __init__(
        self, section: Section, open_viewer: Callable[[Section], None], *, is_compact: bool, room: int
    ) -> None:
        """A text begins with `room` characters."""
        super().__init__()
        self._section = section
        self._open_viewer = open_viewer
        self._is_compact = is_compact
        self._room = room
        self._is_lead = not section.label and section.kind == "text" and len(section.text) <= _LONGEST_LEAD
        layout = column(gap=4)
        self.setLayout(layout)
        if section.label:
            opening = icon_button("eye", f"Open {section.label} in its viewer", lambda: open_viewer(section))
            heading = row(ElidedLabel(section.label, bold=True), opening)
            heading.setStretch(0, 1)
            layout.addLayout(heading)
        self.text = FittedText(section.label or "The request", self._write)
        self._more = link("", self._show_more)
        if self._is_lead:
            layout.addWidget(self.text)
            layout.addWidget(self._more)
        else:
            margins = (10, 8, 10, 8) if is_compact else (20, 14, 20, 14)
            layout.addWidget(card(self.text, self._more, margins=margins))
        self.text.setHidden(self.text.document().isEmpty())
        self._word_link()

    def _write(self, cursor: QTextCursor) -> None:
        section = self._section
        scale = 1 if self._is_compact and not self._is_lead else READING_SCALE
        match section.kind:
            case "markdown":
                insert_markdown(cursor, harmless(self._beginning()), scale=scale)
            case "text":
                cursor.insertText(harmless(self._beginning()), text_style("text", scale))
            case "facts":
                write_facts(cursor, section.facts, may_pair=not self._is_compact)
            case "list":
                write_list(cursor, section.items)
            case "table":
                write_table(cursor, section.rows)
            case "picture":
                self._write_picture(cursor)
        if section.text and not self._is_compact:
            space_lines(cursor.document())

    def _write_picture(self, cursor: QTextCursor) -> None:
        """One that is slow to unpack, or does not say its size, is left to its viewer."""
        header = picture_header(self._section.value)
        if header is None or not 0 < header.width * header.height <= _MOST_PIXELS:
            return
        try:
            image = read_picture(picture_bytes(self._section.value), header.format.lower())
        except (StepscopeError, ValueError) as error:
            cursor.insertText(f"The picture cannot be shown: {error}.", text_style("failed"))
        else:
            write_picture(cursor, image, _COMPACT_PICTURE_ROOM if self._is_compact else _PICTURE_ROOM)

    def _beginning(self) -> str:
        return _beginning_of(self._section.text, self._room)

    def _word_link(self) -> None:
        hidden = len(self._section.text) - len(self._beginning())
        words = self._section.link
        if hidden:
            verb = "Show" if self._can_expand() else "Open"
            words = f"{verb} all, with {counted(hidden, 'more character')}"
        self._more.setText(menu_text(words))
        self._more.setHidden(not words)

    def _can_expand(self) -> bool:
        text = self._section.text
        return bool(text) and _beginning_of(text, LONGEST_MARKDOWN) == text

    def _show_more(self) -> None:
        if not self._can_expand():
            self._open_viewer(self._section)
            return
        self._room = LONGEST_MARKDOWN
        self.text.write_again()
        self.text.setFocus()  # since the link goes
        self._word_link()


def _beginning_of(text: str, room: int) -> str:
    """At most `room` characters. If it is not all, it ends with a line or a word where it can."""
    lines = text[:room].split("\n")[: room // _CHARACTERS_PER_LINE]
    start = "\n".join(lines)
    if max(map(len, start.split()), default=0) > _LONGEST_WORD:
        start = start[:_LONGEST_WORD]
    if len(start) == len(text):
        return text
    ends = (start.rfind(gap, len(start) // 2) for gap in ("\n", " "))
    return start[: next((end for end in ends if end > 0), len(start))]
