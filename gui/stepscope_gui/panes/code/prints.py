"""The values of the prints that were added to a replay, one row for each pass."""

import operator
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from msgspec import UNSET
from PySide6.QtWidgets import QLineEdit

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.chats import one_line_summary
from stepscope.runtime.lines.recording import LineRecording, PrintedValue
from stepscope.values.display import full_text
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import column, named
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_LONGEST_TEXT = 300
_FILTERED_AT_ONCE = 500


def printed_text(printed: PrintedValue, limit: int = _LONGEST_TEXT) -> str:
    if printed.value is UNSET:
        return f"⚠ {printed.error}"
    return one_line_summary(printed.value, limit, quote=False, exact=True)


class PrintsPane(Pane):
    """The pane that lists each print's value at every pass. A click on one goes there."""

    title = "Prints"
    empty_text = "Point at a line and click + print, or press Ctrl+P, to see an expression's value at every pass."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.filter = named(QLineEdit(placeholderText="Filter the values", clearButtonEnabled=True), "Filter prints")
        self.table = Table("Prints", (1, 10, 0, 30))
        self.table.set_row_height(1.35)
        self.table.optional_columns = (3,)
        self.set_content(column(self.table), self.table)
        self.reset()
        self.filter.textChanged.connect(self._filter)
        self.table.row_selected.connect(self._go_to)
        self.table.row_activated.connect(self._show_in_full)
        self.table.menu_for = self._menu

    def reset(self) -> None:
        self._recording = LineRecording()
        self._passes: list[int] = []
        """For each printed value, which pass of its print it is."""
        self._listed: Sequence[int] = ()
        self._current: int | None = None
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        lines = debugger.lines.current
        return lines and (lines.cursor, lines.cursor.moment)

    def refresh(self, debugger: Debugger) -> str | None:
        lines = debugger.lines.current
        if lines is None or not lines.cursor.recording.prints:
            self.stop_work()
            self.reset()
            return self.empty_text
        if lines.cursor.recording is not self._recording:
            self._read(lines.cursor.recording)
        self._mark_current(only_if_moved=True)
        return None if self._recording.printed else "The lines that have prints did not run in the replay."

    def _read(self, recording: LineRecording) -> None:
        self._recording = recording
        self._passes = []
        counts = Counter[int]()
        for each in recording.printed:
            counts[each.print] += 1
            self._passes.append(counts[each.print])
        self._listed = ()
        self.table.set_rows([])
        self._filter()

    def _filter(self) -> None:
        self.stop_work()
        self.table.set_current_row(None)
        if wanted := self.filter.text().strip().casefold():
            self.start_work(self._list_matches(wanted))
        else:
            self._listed = range(len(self._recording.printed))
            self._mark_current()

    async def _list_matches(self, wanted: str) -> None:
        printed = self._recording.printed
        matches: list[int] = []
        self._listed = matches
        for start in range(0, len(printed), _FILTERED_AT_ONCE):
            some = enumerate(printed[start : start + _FILTERED_AT_ONCE], start)
            matches += [index for index, each in some if wanted in printed_text(each).casefold()]
            self._show_rows()
            await self.session.scheduler.yield_to_ui()
        self._mark_current()

    def _mark_current(self, *, only_if_moved: bool = False) -> None:
        """The current value is the last that was printed by the selected line."""
        lines = self.session.debugger and self.session.debugger.lines.current
        printed = self._recording.printed
        moment = lines.cursor.moment if lines else -1
        last = bisect_right(printed, moment, key=lambda each: each.moment) - 1
        chosen = self.table.subject
        is_chosen = chosen is not None and chosen < len(printed) and printed[chosen].moment == moment
        current = chosen if is_chosen else last
        if only_if_moved and current == self._current:
            return
        self._current = current
        self._show_rows()
        row = bisect_right(self._listed, current) - 1
        self.table.set_current_row(row if row >= 0 and self._listed[row] == current else None)

    def _show_rows(self) -> None:
        listed = self._listed
        rows = LazyRows(len(listed), lambda number: self._row(listed[number]))
        self.table.set_rows(rows or [Row([Cell("No value has that text.", "dim")], is_heading=True)], operator.eq)

    def _row(self, index: int) -> Row:
        printed = self._recording.printed[index]
        source = self._recording.prints[printed.print]
        where = f"{os.path.basename(source.file)}:{source.line}"
        text = printed_text(printed)
        cells = [
            Cell("▶" if index == self._current else "", "accent"),
            Cell(f"pass {self._passes[index]:,}", "dim"),
            Cell(text, "failed" if printed.error else "text", mono=True),
            Cell(f"{source.line}: {source.expression}", "dim", mono=True),
        ]
        return Row(cells, index, hint=f"{where}: {source.expression}\n{text}")

    def _go_to(self, index: int) -> None:
        lines = self.session.debugger and self.session.debugger.lines.current
        if lines:
            lines.cursor.go_to(self._recording.printed[index].moment)
            self._mark_current()

    def _show_in_full(self, index: int) -> None:
        printed = self._recording.printed[index]
        value = printed.error if printed.value is UNSET else printed.value
        show_in_full(self, self.session, self._recording.prints[printed.print].expression, value)

    def _menu(self, index: int) -> MenuEntries:
        printed = self._recording.printed[index]
        text = printed.error if printed.value is UNSET else full_text(printed.value)
        return [
            ("Show in full", lambda: self._show_in_full(index)),
            ("Copy value", lambda: copy(text)),
        ]
