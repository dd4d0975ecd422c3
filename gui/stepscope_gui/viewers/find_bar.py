"""The search within a viewer."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from stepscope.debug.viewers.work import MOST_MATCHES
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.page import Job, Page
from stepscope_gui.widgets.basics import Label, add_key, icon_button, named, row


class FindBar(QWidget):
    """A field that searches a page as one types, with the number of matches and the way to the next and previous."""

    toggled = Signal(bool)
    """Whether it now shows."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.field = named(QLineEdit(placeholderText="Find"), "Find in the value")
        self.count = Label("", "dim")
        self._job = Job(self, session)
        self._page: Page | None = None
        self._matches: Sequence[Any] = ()
        self._current = 0
        previous = icon_button("arrow-up", "Previous match", lambda: self.move_by(-1), "Shift+Enter")
        following = icon_button("arrow-down", "Next match", lambda: self.move_by(1), "Enter")
        self.field.setMinimumWidth(90)
        self.field.setMaximumWidth(200)
        self.setLayout(row(self.field, self.count, previous, following, gap=4))
        self.setFocusProxy(self.field)
        self.field.textChanged.connect(lambda: self.search())
        for enter in ("Return", "Enter"):
            add_key(self.field, enter, lambda: self.move_by(1))
            add_key(self.field, f"Shift+{enter}", lambda: self.move_by(-1))
        self.hide()

    def attach(self, page: Page | None) -> None:
        self._page = page
        if page is None or not page.is_searchable:
            self.end()
        self.search()

    def begin(self) -> None:
        if self._page is not None and self._page.is_searchable:
            self.show()
            self.toggled.emit(True)
            self.field.setFocus()
            self.field.selectAll()

    def toggle(self) -> None:
        if self.isVisible():
            self.end()
        else:
            self.begin()

    def end(self) -> None:
        self.field.clear()
        if self.field.hasFocus() and self._page is not None:
            self._page.setFocus()
        self.hide()
        self.toggled.emit(False)

    def search(self) -> None:
        self._job.stop()
        self._matches = ()
        self.count.setText("")
        if self._page is None or not self._page.is_searchable:
            return
        if self.field.text():
            self.count.setText("Searching…")
            self._job.start(self._page.find_all(self.field.text()), self._take_matches)
        else:
            self._page.show_match(None)

    def _take_matches(self, matches: Sequence[Any]) -> None:
        self._matches = matches
        self._current = 0
        self.move_by(0)
        if not matches and self._page is not None:
            self.count.setText("No matches")
            self._page.show_match(None)

    def move_by(self, count: int) -> None:
        if self._matches and self._page is not None:
            self._current = (self._current + count) % len(self._matches)
            more = "+" if len(self._matches) >= MOST_MATCHES else ""
            self.count.setText(f"{self._current + 1:,} of {len(self._matches):,}{more}")
            self._page.show_match(self._matches[self._current])
