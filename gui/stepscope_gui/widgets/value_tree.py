"""Values as a tree that expands part by part, with what changed marked. Only expanded parts are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeAlias

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip

from stepscope.history.value_paths import ValuePath
from stepscope.values.parts import parts_of, size_of
from stepscope.values.paths import Step, Steps
from stepscope.values.summaries import whole_size
from stepscope.values.tree import MISSING
from stepscope_gui.widgets.basics import tip
from stepscope_gui.widgets.table import JoinedRows, LazyRows, Table
from stepscope_gui.widgets.value_delegate import INDENT, RowButton, ValueDelegate, button_area
from stepscope_gui.widgets.value_entry import USUAL_WORDING, ValueEntry, Wording

Matches: TypeAlias = dict[Step, "Matches"]
"""The rows that lead to what a search found, by their names or indexes. A row that matches has none under it."""

_PAGE = 100


class ValueTree(Table):
    """A tree of values that expands on demand, and marks what is new or changed."""

    def __init__(self, name: str, wording: Wording = USUAL_WORDING) -> None:
        super().__init__(name)
        self.buttons_for: Callable[[ValueEntry], Sequence[RowButton]] = lambda entry: ()
        self.entries: Sequence[ValueEntry] = []
        self._wording = wording
        self._roots: list[ValueEntry] = []
        self._matches: Matches | None = None
        self._opened: dict[tuple[str, ...], bool] = {}
        self._shown_parts: dict[tuple[str, ...], int] = {}
        self.setItemDelegate(ValueDelegate(self, self._buttons_of))
        self.row_activated.connect(self._show_more)

    def set_roots(self, roots: Iterable[ValueEntry]) -> None:
        self._roots = list(roots)
        self._rebuild(looks_same=ValueEntry.looks_like)

    def forget(self) -> None:
        self._opened.clear()
        self._shown_parts.clear()
        self.set_roots([])

    def show_only(self, matches: Matches | None, wanted: str = "") -> None:
        """Only the rows that have the text `wanted`, with the way to each open. With None, all rows again."""
        self._matches = matches
        if matches is None:
            self.clearSelection()  # its row may now be far away, or closed in
        self._wording = self._wording._replace(wanted=wanted)
        self._rebuild()

    def _rebuild(self, looks_same: Callable[[ValueEntry, ValueEntry], bool] | None = None) -> None:
        selected = self.subject.key if self.subject else None
        if self._matches is None:
            self.entries = JoinedRows(self._flatten(self._roots, ()))
        else:
            self.entries = JoinedRows(self._matching(_named(self._roots, self._matches), ()))
        self.set_rows(self.entries, looks_same)
        self.set_current_row(selected and self._row_of(selected), scroll=False)

    def _row_of(self, key: tuple[str, ...], near: int = 0) -> int | None:
        """The search begins at `near`, or else at the current row, which is mostly the one."""
        count = len(self.entries)
        start = min(max(near or self.currentIndex().row(), 0), count)
        return next((row for row in chain(range(start, count), range(start)) if self.entries[row].key == key), None)

    def _placed(self, entry: ValueEntry, holder: tuple[str, ...]) -> ValueEntry:
        entry.key = (*holder, entry.name)
        entry.wording = self._wording
        entry.is_open = self._opened.get(entry.key, entry.starts_open) and entry.can_open
        vars(entry).pop("texts", None)
        return entry

    def _flatten(self, entries: Iterable[ValueEntry], holder: tuple[str, ...]) -> Iterator[Sequence[ValueEntry]]:
        for entry in entries:
            yield [self._placed(entry, holder)]
            if not entry.is_open:
                continue
            most = self._shown_parts.get(entry.key, _PAGE)
            if (count := entry.item_count) is not None:
                yield from self._items(entry, min(count, most))
            else:
                children = list(islice(entry.children(), most + 1))
                count = len(children)
                yield from self._flatten(children[:most], entry.key)
            if count > most:
                yield [self._placed(ValueEntry("Show more…", is_more=True), entry.key)]
            elif missing := whole_size(entry.value) - (size_of(entry.value) or 0):
                yield [self._placed(ValueEntry("…", remark=f"{missing:,} more, not kept"), entry.key)]

    def _matching(
        self, entries: Iterable[tuple[ValueEntry, Matches]], holder: tuple[str, ...]
    ) -> Iterator[Sequence[ValueEntry]]:
        for entry, matches in entries:
            if not matches:
                yield from self._flatten([entry], holder)
                continue
            self._placed(entry, holder).is_open = True
            yield [entry]
            if entry.parts:
                yield from self._matching(_named(entry.children(), matches), entry.key)
            else:
                parts = ((entry.part(step), within) for step, within in matches.items())
                yield from self._matching((pair for pair in parts if pair[0].new is not MISSING), entry.key)

    def _items(self, entry: ValueEntry, count: int) -> Iterator[Sequence[ValueEntry]]:
        """A list's rows are made when they are painted, so a long one costs no more than a short one."""

        def closed(start: int, stop: int) -> LazyRows:
            return LazyRows(stop - start, lambda number: self._placed(entry.part(start + number), entry.key))

        names = [key[-1][1:-1] for key, is_open in self._opened.items() if is_open and key[:-1] == entry.key]
        start = 0
        for index in sorted(int(name) for name in names if name.isdecimal() and int(name) < count):
            if index >= start:
                yield closed(start, index)
                yield from self._flatten([entry.part(index)], entry.key)
                start = index + 1
        yield closed(start, count)

    def rows_under(self, number: int) -> int:
        """How many rows show parts of that one."""
        key = self.entries[number].key
        return sum(each.key[: len(key)] == key for each in islice(self.entries, number + 1, None))

    def row_area(self, number: int) -> QRect:
        """Within the viewport."""
        return QRect(0, self.rowViewportPosition(number), self.viewport().width(), self.rowHeight(number))

    def set_open(self, entry: ValueEntry, is_open: bool) -> None:
        self._opened[entry.key] = is_open
        self._rebuild()

    def open_unless_closed(self, key: tuple[str, ...]) -> None:
        """From the next `set_roots` on, unless the user has closed that row."""
        self._opened.setdefault(key, True)

    def open_the_way_to(self, is_wanted: Callable[[ValueEntry], bool], path: ValuePath | None = None) -> int | None:
        """The number of the first named value that is wanted, or of its part at `path`. None if there is none."""
        way = next(_ways_to(self._roots, is_wanted), None)
        if way is None:
            return None
        holder = way[-1][0].value_path
        return self._open_way(way, path.steps[len(holder.steps) :] if path and holder else ())

    def open_part(self, steps: Steps) -> int | None:
        """The number of the row that `steps` lead to from the first root."""
        return self._open_way([(self._roots[0], 0)], steps)

    def _open_way(self, way: list[tuple[ValueEntry, int]], steps: Steps) -> int | None:
        entry = way[-1][0]
        for step in steps:
            place = next((place for place, part in enumerate(parts_of(entry.new)) if part.step == step), None)
            if place is None:
                return None
            entry = entry.part(step)
            way.append((entry, place))
        key: tuple[str, ...] = ()
        for entry, place in way:
            if key:
                self._opened[key] = True
                self._shown_parts[key] = max(self._shown_parts.get(key, _PAGE), place + 1)
            key = (*key, entry.name)
        self._rebuild()
        return self._row_of(key, near=sum(place for _, place in way))

    def _show_more(self, entry: ValueEntry) -> None:
        if entry.is_more:
            self._shown_parts[entry.key[:-1]] = self._shown_parts.get(entry.key[:-1], _PAGE) * 4
            self._rebuild()

    def _buttons_of(self, number: int) -> Sequence[RowButton]:
        if number != self.currentIndex().row() or self.subject is None:
            return ()
        return self.buttons_for(self.subject)

    def _button_at(self, point: QPoint) -> RowButton | None:
        number = self.rowAt(point.y())
        buttons = self._buttons_of(number)
        row = QRectF(self.row_area(number))
        hit = (each for place, each in enumerate(buttons) if button_area(row, place, len(buttons)).contains(point))
        return next(hit, None)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (button := self._button_at(event.pos())):
            QToolTip.showText(event.globalPos(), tip(button.hint), self)
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        if is_left and (button := self._button_at(event.position().toPoint())):
            button.command()
            return
        index = self.indexAt(event.position().toPoint())
        super().mousePressEvent(event)
        if index.isValid() and is_left:
            entry = self.entries[index.row()]
            is_on_arrow = event.position().x() < 12 + INDENT * len(entry.key)
            if entry.can_open and (is_on_arrow or entry.value is MISSING or not entry.is_open):
                self.set_open(entry, not entry.is_open)
            self._show_more(entry)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        entry = self.subject
        if entry is None or event.key() not in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Right or entry.is_open:
            self.set_open(entry, event.key() == Qt.Key.Key_Right)
        elif len(entry.key) > 1:
            self.set_current_row(self._row_of(entry.key[:-1]))


def _named(entries: Iterable[ValueEntry], matches: Matches) -> Iterator[tuple[ValueEntry, Matches]]:
    found = ((entry, matches[entry.name]) for entry in entries if entry.name in matches)
    return islice(found, len(matches))


def _ways_to(
    entries: Iterable[ValueEntry], is_wanted: Callable[[ValueEntry], bool]
) -> Iterator[list[tuple[ValueEntry, int]]]:
    """The headings above each row that is wanted, and the row, each with its place among its siblings."""
    for place, entry in enumerate(entries):
        if is_wanted(entry):
            yield [(entry, place)]
        elif entry.parts:
            yield from ([(entry, place), *way] for way in _ways_to(entry.children(), is_wanted))
