"""The console's entries as one tree: each expression, and under it its value, a table, or why it has none."""

import asyncio
import textwrap
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, tee

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QResizeEvent

from stepscope.debug.evaluation.evaluator import Evaluator, Result
from stepscope.debug.evaluation.records import cell_text, columns_of
from stepscope.values.display import counted
from stepscope.values.parts import parts_of, size_of, type_name
from stepscope.values.paths import Steps, format_steps
from stepscope.values.tree import MISSING, Tree, tag_of
from stepscope_gui.panes.console.evaluating import PENDING
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import RIGHT, draw_text, text_width
from stepscope_gui.widgets.table import Cell, RowDelegate
from stepscope_gui.widgets.value_entry import ValueEntry, Wording
from stepscope_gui.widgets.value_tree import ValueTree

_MARGIN = 12
_INDENT = 26
_GAP = 22
_ROWS_MEASURED = 50
_MOST_LINES = 12
_LONGEST_WRAPPED = 4000


@dataclass(eq=False)
class ConsoleEntry:
    """One thing that was typed, with its result. `result` is None while that is awaited."""

    number: int
    text: str
    is_python: bool = False
    """Whether it ran in a stopped frame. Then it is never evaluated again."""
    evaluator: Evaluator | None = None
    place: str = ""
    result: Result | None = None
    remark: str = ""
    """What it printed, or a warning about what it reads."""
    task: "asyncio.Task[None] | None" = None

    def stop(self) -> None:
        if self.task is not None:
            self.task.cancel()


@dataclass
class TextRow(ValueEntry):
    """A row of the transcript that is drawn as texts from the left, and not as a name and a value."""

    pieces: list[str] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    """Of a table's columns."""
    role: str = "text"
    note: str = ""
    """At the right end."""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(text) for text in (*self.pieces, self.note) if text or self.widths]

    @property
    def hint(self) -> str:
        return "  ".join(self.pieces) if self.value is MISSING else super().hint


class _TranscriptDelegate(RowDelegate):
    """Paints a TextRow, and leaves any other to the delegate of a ValueTree."""

    def __init__(self, tree: ValueTree) -> None:
        super().__init__(tree)
        values = tree.itemDelegate()
        assert isinstance(values, RowDelegate)
        self._values = values

    def tint(self, row: ValueEntry, column: int) -> str:
        return ""

    def paint_row(self, painter: QPainter, area: QRectF, row: ValueEntry, number: int) -> None:
        if not isinstance(row, TextRow):
            self._values.paint_row(painter, area, row, number)
            return
        font = theme.font(mono=True)
        is_prompt = len(row.key) == 1
        if is_prompt and number:
            painter.fillRect(QRectF(area.left(), area.top(), area.width(), 1), theme.colour("line"))
        area = area.adjusted(_MARGIN, 0, -_MARGIN, 0)
        if is_prompt:
            draw_text(painter, area, "›" if row.is_open else "…", "accent", font)
        area.setLeft(area.left() + _INDENT - _MARGIN)
        if row.note:
            note_area = area.adjusted(area.width() / 3, 0, 0, 0)
            area.setRight(area.right() - _GAP - draw_text(painter, note_area, row.note, "dim", theme.font(0.92), RIGHT))
        for text, width in zip(row.pieces, row.widths or [area.width()], strict=True):
            if area.width() > 0:
                draw_text(painter, area.adjusted(0, 0, min(0, width - area.width()), 0), text, row.role, font)
            area.setLeft(area.left() + width + _GAP)


class Transcript(ValueTree):
    """The entries of the console. Each row's `link` is its ConsoleEntry."""

    def __init__(self) -> None:
        super().__init__("Results", Wording(is_exact=True))
        self.setItemDelegate(_TranscriptDelegate(self))
        self._shown: list[ConsoleEntry] = []
        self._made: dict[ConsoleEntry, tuple[Result | None, Iterator[ValueEntry]]] = {}
        """The rows of each result, so that only the newest entry costs time when the selection moves."""

    def show_entries(self, entries: list[ConsoleEntry]) -> None:
        self._shown = entries
        self._made = {entry: made for entry, made in self._made.items() if entry in entries}
        self.set_roots(map(self._prompt, entries))

    def scroll_to_newest(self) -> None:
        """Its end, unless that would push what was typed out of view."""
        if self.entries:
            self.bring_into_view(len(self.entries) - 1)
            backwards = reversed(range(len(self.entries)))
            self.bring_into_view(next(number for number in backwards if len(self.entries[number].key) == 1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():  # texts are wrapped, and columns fitted
            self._made = {}
            self.show_entries(self._shown)

    @property
    def _room(self) -> float:
        return max(self.viewport().width() - _INDENT - _MARGIN, 100)

    def _prompt(self, entry: ConsoleEntry) -> TextRow:
        parts = partial(self._rows_of, entry)
        return TextRow(
            str(entry.number), link=entry, parts=parts, starts_open=True, pieces=[entry.text], note=entry.place
        )

    def _rows_of(self, entry: ConsoleEntry) -> Iterator[ValueEntry]:
        if entry not in self._made or self._made[entry][0] is not entry.result:
            self._made[entry] = entry.result, tee(self._result_rows(entry), 1)[0]
        return copy(self._made[entry][1])  # which begins at the first row, and keeps those that it makes

    def _result_rows(self, entry: ConsoleEntry) -> Iterator[ValueEntry]:
        result = entry.result
        if result is not None and not result.error.endswith(entry.remark):
            for row in self._text_rows(entry, entry.remark, "dim"):
                row.name = f"remark {row.name}"
                yield row
        if result is None:
            yield from self._text_rows(entry, PENDING, "dim")
        elif result.error:
            yield from self._text_rows(entry, result.error, "failed")
        elif type(result.value) is str and (len(result.value) > 60 or "\n" in result.value):
            yield from self._text_rows(entry, result.value, "text", result.value)
        elif columns := columns_of(result.value):
            yield from self._table(entry, result.value, columns)
        elif result.value is not MISSING:
            yield _value_row(entry, result.value)

    def _text_rows(self, entry: ConsoleEntry, text: str, role: str, value: Tree = MISSING) -> Iterator[TextRow]:
        lines = [each for line in text[:_LONGEST_WRAPPED].splitlines() for each in self._wrapped(line)]
        if len(lines) > _MOST_LINES or len(text) > _LONGEST_WRAPPED:
            lines[_MOST_LINES - 1 :] = [f"… Double-click for all {len(text):,} characters."]
            value = text
        for number, line in enumerate(lines):
            yield TextRow(f"line {number + 1}", value, value, link=entry, pieces=[line], role=role)

    def _wrapped(self, line: str) -> list[str]:
        sample = line[:200] or " "
        character = text_width(sample, theme.font(mono=True)) / len(sample)
        return textwrap.wrap(line, max(int(self._room / character) - 1, 10)) or [""]

    def _table(self, entry: ConsoleEntry, value: Tree, columns: list[Steps]) -> Iterator[TextRow]:
        headings = list(map(format_steps, columns))
        sample = [[cell_text(part.tree, each) for each in columns] for part in islice(parts_of(value), _ROWS_MEASURED)]
        font = theme.font(mono=True)
        widths = [max(text_width(text, font) for text in column) for column in zip(headings, *sample, strict=True)]
        widths = _fitted(widths, self._room)
        note = counted(size_of(value) or 0, "row")
        if tag_of(value) == "partial":
            note += f" kept of {value['size']:,}"
        yield TextRow("columns", value, value, link=entry, pieces=headings, widths=widths, role="dim", note=note)
        for part in parts_of(value):
            cells = [cell_text(part.tree, each) for each in columns]
            yield TextRow(f"[{part.step}]", part.tree, part.tree, link=entry, pieces=cells, widths=widths)


def _fitted(widths: list[float], room: float) -> list[float]:
    """Spare room is shared, since later rows may be longer than those measured. In want of room, the widest give."""
    room -= _GAP * len(widths) + 60
    spare = room - sum(widths)
    if spare >= 0:
        return [width + min(spare / len(widths), 2 * _GAP) for width in widths]
    widest = max(widths)
    while widest > 80 and sum(min(width, widest) for width in widths) > room:
        widest -= 8
    return [min(width, widest) for width in widths]


def _value_row(entry: ConsoleEntry, value: Tree) -> ValueEntry:
    row = ValueEntry("value", value, value, link=entry, starts_open=True)
    if row.can_open:
        row.name = type_name(value)
        return row
    return TextRow("value", value, value, link=entry, pieces=[row.texts.now])
