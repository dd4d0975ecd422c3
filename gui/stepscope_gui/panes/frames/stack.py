"""The stack at the selected line: the user's frames, and between them those of libraries, folded."""

import operator
import os
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QPainter

from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.index import StackFrame
from stepscope.runtime.lines.recording import LibraryFrame
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, column, row
from stepscope_gui.widgets.painting import RIGHT, draw_text
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

_INDENT = 14


class FrameRow(NamedTuple):
    """One row: a frame of the user's, the heading of libraries' frames, or one of those."""

    name: str
    file: str = ""
    line: int = 0
    level: int | None = None
    """Of one of the user's frames."""
    fold: int | None = None
    """Of a heading: the number of the user's frames that lie outside it, which stays the same within a call."""
    tint: str = ""

    @property
    def subject(self) -> "FrameRow":
        return self

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}" if self.file else ""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.name), Cell(self.place)]

    @property
    def hint(self) -> str:
        return f"{self.name}\n{self.file}, line {self.line}" if self.file else ""


class _FrameDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: FrameRow, number: int) -> None:
        is_library = row.level is None and row.fold is None
        area = area.adjusted(12 + _INDENT * is_library, 0, -12, 0)
        font = theme.font(mono=row.fold is None)
        taken = draw_text(painter, area, row.name, "dim" if row.level is None else "text", font)
        draw_text(painter, area.adjusted(taken + 12, 0, 0, 0), row.place, "dim", font, RIGHT)


class StackPane(Pane):
    """The pane that lists the frames at the selected line, innermost first. A click selects one."""

    title = "Stack"
    empty_text = "Open a step line by line (F7) to see its stack."
    frame_chosen = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table("Stack")
        self.table.setItemDelegate(_FrameDelegate(self.table))
        heading = row(Label("Stack", bold=True), margins=(12, 8, 12, 0))
        self.set_content(column(heading, self.table, gap=4), self.table)
        self._unfolded: set[int] = set()
        self.table.row_selected.connect(self._select)
        self.table.row_activated.connect(self._activate)
        self.table.clicked.connect(lambda index: self._toggle(self.table.rows.row(index.row())))

    def depends_on(self, debugger: Debugger) -> object:
        return debugger.lines.position

    def refresh(self, debugger: Debugger) -> str | None:
        lines = debugger.lines.current
        if lines is None:
            return self.empty_text
        rows = list(self._rows(lines.cursor.stack()))
        self.table.set_rows(rows, looks_same=operator.eq)
        self.table.set_current_row(next(index for index, each in enumerate(rows) if each.level == lines.cursor.level))
        return None

    def _rows(self, stack: list[StackFrame]) -> Iterator[FrameRow]:
        for level, each in enumerate(stack):
            yield FrameRow(each.frame.function, each.frame.file, each.line, level)
            yield from self._library_rows(each.libraries, len(stack) - level - 1)

    def _library_rows(self, libraries: list[LibraryFrame], fold: int) -> Iterator[FrameRow]:
        if not libraries:
            return
        count = "1 frame of a library" if len(libraries) == 1 else f"{len(libraries):,} frames of libraries"
        if fold in self._unfolded:
            yield FrameRow(f"▾ {count}", fold=fold)
            yield from (FrameRow(each.function, each.file, each.line) for each in libraries)
        else:
            yield FrameRow(f"▸ {count}", fold=fold)

    def _select(self, chosen: FrameRow) -> None:
        lines = self.session.debugger and self.session.debugger.lines.current
        if lines and chosen.level is not None and chosen.level < len(lines.cursor.stack()):
            lines.cursor.select_frame(chosen.level)
            self.frame_chosen.emit()

    def _activate(self, chosen: FrameRow) -> None:
        if chosen.level is None and chosen.file:
            self.session.source_asked.emit(chosen.file, chosen.line)
        self._toggle(chosen)

    def _toggle(self, chosen: FrameRow) -> None:
        if chosen.fold is not None:
            number = self.table.currentIndex().row()
            self._unfolded ^= {chosen.fold}
            self.force_refresh()
            self.table.set_current_row(number)
