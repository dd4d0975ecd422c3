"""The page that shows a value as a tree."""

from functools import partial

from PySide6.QtCore import Signal

from stepscope.debug.viewers.content import Content
from stepscope.debug.viewers.work import MOST_MATCHES, Work
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import full_text
from stepscope.values.key_search import find_text
from stepscope.values.paths import Steps
from stepscope.values.tree import MISSING
from stepscope_gui.forms.value_editor import ScreenArea
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.page import Page, ViewedValue
from stepscope_gui.viewers.part_menu import can_edit, path_entries
from stepscope_gui.widgets.basics import add_key, column
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.value_entry import ValueEntry, step_name
from stepscope_gui.widgets.value_tree import Matches, ValueTree

_LISTED_AT_ONCE = 200
_WIDEST = 800
"""Or a value would be too far from its name."""


class TreePage(Page):
    """A value, or what its JSON spells, as a tree. During a search it shows only the parts that match."""

    part_opened = Signal(object)
    """With a ViewedValue."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = ValueTree("Parts of the value")
        self._root = ValueEntry("")
        self._found: list[Steps] = []
        self._wanted = ""
        self._match: Steps | None = None
        self.tree.setMaximumWidth(_WIDEST)
        self.setLayout(column(self.tree))
        self.setFocusProxy(self.tree)
        self.tree.row_activated.connect(self._open)
        self.tree.menu_for = self._menu
        add_key(self.tree, "F2", self._edit)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        value = content.structure
        is_stored = value is subject.value
        old = subject.old if is_stored and subject.old is not MISSING else value
        self._root = ValueEntry(subject.name, value, old, subject.path if is_stored else None, starts_open=True)
        self.tree.set_roots([self._root])
        self.shown_anew.emit()

    def place_of(self, path: ValuePath) -> ScreenArea | None:
        entry = self.tree.subject
        if entry is None or entry.value_path != path:
            return None
        return ScreenArea(self.tree.viewport(), self.tree.row_area(self.tree.currentIndex().row()), entry.label)

    def _edit(self) -> None:
        if self.tree.subject is not None and can_edit(path := self.tree.subject.value_path):
            self.session.edit_asked.emit(path)

    def find_all(self, text: str) -> Work[range]:
        found = []
        for steps in find_text(self._root.new, text.lower()):
            if steps is not None:
                found.append(steps)
            if len(found) == MOST_MATCHES:
                break
            yield
        self._found = found
        self._wanted = text.lower()
        return range(len(found))

    def show_match(self, match: int | None) -> None:
        if match is None:
            self._end_search()
            return
        first = match - match % _LISTED_AT_ONCE
        matches: Matches = {}
        for steps in self._found[first : first + _LISTED_AT_ONCE]:
            within = matches
            for step in steps:
                within = within.setdefault(step, {})
        self._match = self._found[match]
        self.tree.show_only({self._root.name: matches}, self._wanted)
        key = (self._root.name, *map(step_name, self._match))
        self.tree.set_current_row(next((row for row, each in enumerate(self.tree.entries) if each.key == key), None))

    def _end_search(self) -> None:
        """The whole tree comes back, open at the last match."""
        if self._match is not None:
            self.tree.show_only(None)
            self.tree.set_current_row(self.tree.open_part(self._match))
            self._match = None

    def _open(self, entry: ValueEntry) -> None:
        if entry.value is not MISSING and entry.value is not self._root.new:
            path = entry.value_path
            self.part_opened.emit(ViewedValue(str(path or entry.name), entry.value, entry.old, path))

    def _menu(self, entry: ValueEntry) -> MenuEntries:
        if entry.value is MISSING:
            return []
        entries: MenuEntries = [
            ("Show in full", partial(self._open, entry)),
            ("Copy value", lambda: copy(full_text(entry.value))),
        ]
        if entry.value_path is None:
            return entries
        return [*entries, *path_entries(self.session, entry.value_path)]
