"""Values as a tree that expands part by part, with what changed marked. Only expanded parts are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from stepscope.debug.agents.artifacts import artifact_in
from stepscope.debug.queries.chats import one_line_summary
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import preview
from stepscope.values.parts import follow, is_sequence, part_at, parts_of, size_of, type_name
from stepscope.values.tree import MISSING, Tree, same, tag_of
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_struck_text, draw_text, text_width
from stepscope_gui.widgets.table import Cell, JoinedRows, LazyRows, RowDelegate, Table

_PAGE = 100
_INDENT = 14
_PREVIEW = 160


@dataclass
class ValueEntry:
    """One row of a ValueTree: a named value, or a heading that has `parts` instead.

    `old` is what to compare with. It is MISSING if the value is new.
    """

    name: str
    new: Tree = MISSING
    old: Tree = MISSING
    value_path: ValuePath | None = None
    link: Any = None
    parts: Callable[[], Iterable["ValueEntry"]] | None = None
    remark: str = ""
    starts_open: bool = False
    key: tuple[str, ...] = ()
    is_open: bool = False
    is_more: bool = False
    quotes_text: bool = True
    is_transient: bool = False
    """Whether it is meant to go, like a message. Then its going is not marked as a loss."""

    @property
    def subject(self) -> "ValueEntry":
        return self

    @property
    def value(self) -> Tree:
        if self.new is MISSING:
            return self.old
        return self.new

    @property
    def is_heading(self) -> bool:
        return self.value is MISSING and not self.is_more

    @property
    def can_open(self) -> bool:
        has_parts = self.value is not MISSING and size_of(self.value) and artifact_in(self.value) is None
        return self.parts is not None or bool(has_parts)

    @cached_property
    def tint(self) -> str:
        if same(self.old, self.new) or (self.is_transient and self.new is MISSING):
            return ""
        if self.old is MISSING:
            return "done"
        if self.new is MISSING:
            return "failed"
        return "changed"

    @cached_property
    def texts(self) -> tuple[str, str]:
        """What is struck out, and what stands."""
        if self.value is MISSING:
            return "", self.remark
        if self.new is MISSING:
            return one_line_summary(self.old, _PREVIEW), ""
        if (artifact := artifact_in(self.new)) is not None:
            return "", {"done": "+ ", "changed": "changed "}.get(self.tint, "") + str(artifact)
        size = size_of(self.new) and _whole_size(self.new)
        is_changed = self.tint == "changed"
        if size and is_changed:
            was = size_of(self.old) and _whole_size(self.old)
            if was in (size, None):
                count = f"{size:,}"
            else:
                count = f"{was:,} → {size:,}"
            return "", f"changed {type_name(self.new)} ({count})"
        if size and self.is_open:
            return "", f"{type_name(self.new)} ({size:,})"
        text = one_line_summary(self.new, _PREVIEW, quote=self.quotes_text)
        if is_changed:
            return preview(self.old, _PREVIEW), text
        if self.tint == "done":
            return "", f"+ {text}"
        return "", text

    @property
    def cells(self) -> list[Cell]:
        old, new = self.texts
        return [Cell(self.name), Cell(f"{old} → {new or 'gone'}" if old else new)]

    @property
    def hint(self) -> str:
        if self.value is MISSING:
            return self.name
        if (artifact := artifact_in(self.value)) is not None:
            return f"{self.value_path or self.name}: the artifact {artifact}\nDouble-click to preview or save it."
        was = ""
        if self.tint == "changed":
            was = f"\nwas {preview(self.old, 500)}"
        return f"{self.value_path or self.name}: {type_name(self.value)}\n{preview(self.value, 500)}{was}"

    def looks_like(self, other: "ValueEntry") -> bool:
        """It goes by the identity of the values, which costs nothing. False does not mean that they differ."""
        if other is self or self.new is not other.new or self.old is not other.old:
            return False
        looks = attrgetter("key", "remark", "is_open", "is_transient", "can_open")
        return bool(looks(self) == looks(other))

    def children(self) -> Iterable["ValueEntry"]:
        if self.parts:
            children = self.parts()
        else:
            children = entries_of(self.new, self.old, self.value_path, self.link)
        for child in children:
            child.is_transient = self.is_transient and self.new is MISSING
            yield child

    @property
    def item_count(self) -> int | None:
        """How many rows its parts take, if they are the items of a list and so can be made one by one."""
        values = [each for each in (self.new, self.old) if each is not MISSING]
        if self.parts is None and values and all(map(is_sequence, values)):
            return max(size_of(each) or 0 for each in values)
        return None

    def item(self, index: int) -> "ValueEntry":
        child = ValueEntry(f"[{index}]", follow(self.new, (index,)), follow(self.old, (index,)), link=self.link)
        child.value_path = self.value_path and self.value_path.child(index)
        child.is_transient = self.is_transient and self.new is MISSING
        return child


def _whole_size(tree: Tree) -> int:
    """The number of its parts, with those that a snapshot left out."""
    return int(tree["size"]) if tag_of(tree) == "partial" else size_of(tree) or 0


def entries_of(new: Tree, old: Tree, value_path: ValuePath | None, link: Any = None) -> Iterator[ValueEntry]:
    def entry(step: str | int, now: Tree, was: Tree) -> ValueEntry:
        return ValueEntry(
            f"[{step}]" if isinstance(step, int) else step, now, was, value_path and value_path.child(step), link
        )

    for part in parts_of(new):
        yield entry(part.step, part.tree, part.tree if old is new else follow(old, (part.step,)))
    if old is new:
        return
    for part in parts_of(old):
        if part_at(new, part.step) is None:
            yield entry(part.step, MISSING, part.tree)


class _ValueDelegate(RowDelegate):
    def tint(self, row: ValueEntry, column: int) -> str:
        return row.tint

    def paint_row(self, painter: QPainter, area: QRectF, row: ValueEntry, number: int) -> None:
        area = area.adjusted(10 + _INDENT * (len(row.key) - 1), 0, -12, 0)
        if row.can_open:
            x = area.left() + 5
            y = area.center().y()
            if row.is_open:
                corners = [(-4, -2), (4, -2), (0, 3)]
            else:
                corners = [(-2, -4), (-2, 4), (3, 0)]
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.colour("dim"))
            painter.drawPolygon([QPointF(x + dx, y + dy) for dx, dy in corners])
        area.setLeft(area.left() + _INDENT)
        is_heading = row.is_heading
        old, new = row.texts
        font = theme.font(mono=not is_heading)
        old_width = text_width(old, font) + 12 if old else 0
        wanted = text_width(new, font) + old_width
        name_area = QRectF(area.left(), area.top(), max(area.width() * 0.5, area.width() - wanted - 12), area.height())
        name_font = theme.font(bold=True) if is_heading else font
        if row.is_more:
            tone = "accent"
        elif old and not new:
            tone = "dim"
        else:
            tone = "text"
        area.setLeft(area.left() + 12 + draw_text(painter, name_area, row.name, tone, name_font))
        if new:
            room = area.adjusted(min(old_width, area.width() * 0.4) if old else 0, 0, 0, 0)
            role = row.tint or ("dim" if row.value is MISSING or row.is_open else "text")
            area.setRight(area.right() - 12 - draw_text(painter, room, new, role, font, RIGHT))
        if old:
            draw_struck_text(painter, area, old, font)


class ValueTree(Table):
    """A tree of values that expands on demand, and marks what was added, changed or removed."""

    def __init__(self, name: str, *, quotes_text: bool = True) -> None:
        super().__init__(name)
        self._quotes_text = quotes_text
        self.setItemDelegate(_ValueDelegate(self))
        self.entries: Sequence[ValueEntry] = []
        self._roots: list[ValueEntry] = []
        self._opened: dict[tuple[str, ...], bool] = {}
        self._shown_parts: dict[tuple[str, ...], int] = {}
        self.row_activated.connect(self._show_more)

    def set_roots(self, roots: Iterable[ValueEntry]) -> None:
        self._roots = list(roots)
        self._rebuild(looks_same=ValueEntry.looks_like)

    def forget(self) -> None:
        self._opened.clear()
        self._shown_parts.clear()
        self.set_roots([])

    def _rebuild(self, looks_same: Callable[[ValueEntry, ValueEntry], bool] | None = None) -> None:
        selected = self.subject.key if self.subject else None
        self.entries = JoinedRows(self._flatten(self._roots, ()))
        self.set_rows(self.entries, looks_same)
        self.set_current_row(selected and self._row_of(selected), scroll=False)

    def _row_of(self, key: tuple[str, ...]) -> int | None:
        """The search begins at the current row, which is mostly the one."""
        count = len(self.entries)
        start = min(max(self.currentIndex().row(), 0), count)
        return next((row for row in chain(range(start, count), range(start)) if self.entries[row].key == key), None)

    def _placed(self, entry: ValueEntry, holder: tuple[str, ...]) -> ValueEntry:
        entry.key = (*holder, entry.name)
        entry.quotes_text = self._quotes_text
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
            elif missing := _whole_size(entry.value) - (size_of(entry.value) or 0):
                yield [self._placed(ValueEntry("…", remark=f"{missing:,} more, not kept"), entry.key)]

    def _items(self, entry: ValueEntry, count: int) -> Iterator[Sequence[ValueEntry]]:
        """A list's rows are made when they are painted, so a long one costs no more than a short one."""

        def closed(start: int, stop: int) -> LazyRows:
            return LazyRows(stop - start, lambda number: self._placed(entry.item(start + number), entry.key))

        names = [key[-1][1:-1] for key, is_open in self._opened.items() if is_open and key[:-1] == entry.key]
        start = 0
        for index in sorted(int(name) for name in names if name.isdecimal() and int(name) < count):
            if index >= start:
                yield closed(start, index)
                yield from self._flatten([entry.item(index)], entry.key)
                start = index + 1
        yield closed(start, count)

    def rows_under(self, number: int) -> int:
        """How many rows show parts of that one."""
        key = self.entries[number].key
        return sum(each.key[: len(key)] == key for each in islice(self.entries, number + 1, None))

    def set_open(self, entry: ValueEntry, is_open: bool) -> None:
        self._opened[entry.key] = is_open
        self._rebuild()

    def open_unless_closed(self, key: tuple[str, ...]) -> None:
        """From the next `set_roots` on, unless the user has closed that row."""
        self._opened.setdefault(key, True)

    def _show_more(self, entry: ValueEntry) -> None:
        if entry.is_more:
            self._shown_parts[entry.key[:-1]] = self._shown_parts.get(entry.key[:-1], _PAGE) * 4
            self._rebuild()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        super().mousePressEvent(event)
        if index.isValid() and event.button() == Qt.MouseButton.LeftButton:
            entry = self.entries[index.row()]
            is_on_arrow = event.position().x() < 12 + _INDENT * len(entry.key)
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
