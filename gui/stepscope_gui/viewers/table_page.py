"""The page that shows records, a DataFrame or an array as a table."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit

from stepscope.debug.viewers.content import Content, old_table_in
from stepscope.debug.viewers.table_changes import TableChanges, compare_tables
from stepscope.debug.viewers.table_queries import TableQuery, find_cells, rows_for, tab_separated
from stepscope.debug.viewers.tables import MOST_FIELDS, ValueTable
from stepscope.debug.viewers.work import Work
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import counted
from stepscope.values.expressions import ExpressionError
from stepscope.values.paths import format_steps
from stepscope.values.summaries import whole_size
from stepscope.values.tree import MISSING, Tree, tag_of
from stepscope_gui.forms.value_editor import ScreenArea
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.grid import Grid, ShownRows
from stepscope_gui.viewers.page import Job, Page, ViewedValue
from stepscope_gui.viewers.part_menu import can_edit, path_entries
from stepscope_gui.widgets.basics import ElidedLabel, column, named, restyle, row, tip
from stepscope_gui.widgets.menus import MenuEntries, copy, pop_up

_FILTER_HINT = 'Text to look for, or a condition on a row, such as qty > 3 and city == "Rome". row is the whole row.'


class TablePage(Page):
    """A table that sorts and filters, and marks what changed. All that reads every row does so in the background."""

    part_opened = Signal(object)
    """With a ViewedValue."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.grid = Grid()
        self.filter = named(QLineEdit(placeholderText="Filter, or a condition", clearButtonEnabled=True), "Filter rows")
        self.filter.setToolTip(tip(_FILTER_HINT))
        self.filter.setMaximumWidth(200)
        self.only_changes = QCheckBox("Only changes")
        self.status = ElidedLabel("", "dim")
        self._copying = Job(self, session)
        self._subject = ViewedValue("", MISSING)
        self._table = self.grid.shown.table
        self._old: Tree = MISSING
        self._changes: TableChanges | None = None
        self._query = TableQuery()
        head = row(self.filter, self.status, self.only_changes, margins=(12, 0, 12, 0), gap=10)
        head.setStretch(0, 2)
        head.setStretch(1, 3)
        self.setLayout(column(head, self.grid, gap=4))
        self.setFocusProxy(self.grid)
        self.only_changes.hide()
        self.filter.textChanged.connect(lambda text: self._ask(self._query._replace(filter=text)))
        self.only_changes.toggled.connect(lambda is_on: self._ask(self._query._replace(only_changes=is_on)))
        self.grid.horizontalHeader().sectionClicked.connect(self._sort_by)
        self.grid.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.grid.customContextMenuRequested.connect(self._pop_up)
        self.grid.copy_asked.connect(self._copy_selected)
        self.grid.open_asked.connect(self._open_cell)
        self.grid.edit_asked.connect(self._edit_cell)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        assert content.table is not None
        is_stored = type(subject.value) is not str and content.raw is subject.value
        self._subject = subject if is_stored else ViewedValue(subject.name, subject.value)
        self._table = content.table
        self._old = MISSING if subject.old is subject.value else subject.old
        self._changes = None
        self._ask(self._query, is_new=True)

    def _sort_by(self, column: int) -> None:
        """Upwards, then downwards, and then as in the value."""
        name = self.grid.shown.table.names[column]
        query = self._query
        if query.sorted_by != name:
            self._ask(query._replace(sorted_by=name, is_descending=False))
        elif query.is_descending:
            self._ask(query._replace(sorted_by=None, is_descending=False))
        else:
            self._ask(query._replace(is_descending=True))

    def _ask(self, query: TableQuery, *, is_new: bool = False) -> None:
        self._query = query
        self.job.start(self._arrange(query))
        if not self.job.is_working:
            return
        if is_new:  # the rows of another checkpoint must not stay meanwhile
            rows = range(self._table.row_count if query == TableQuery() else 0)
            self.grid.show_rows(ShownRows(self._table, rows, None, query))
            self.shown_anew.emit()
        self._tell(f"{counted(self._table.row_count, 'row')} · reading…")

    def _arrange(self, query: TableQuery) -> Work[None]:
        table = self._table = yield from self._table.completed()
        if (old := old_table_in(self._old)) is not None:
            self._changes = yield from compare_tables(table, (yield from old.completed()))
        self._old = MISSING
        problem = ""
        try:
            rows = yield from rows_for(table, query, self._changes)
        except ExpressionError as error:
            problem = str(error)
            rows = yield from rows_for(table, query._replace(filter=""), self._changes)
        self.grid.show_rows(ShownRows(table, rows, self._changes, query))
        self.only_changes.setVisible(query.only_changes or bool(self._changes and self._changes.rows))
        self._tell(problem or self._counts(table, len(rows)), is_problem=bool(problem))
        self.shown_anew.emit()

    def _counts(self, table: ValueTable, shown_count: int) -> str:
        rows = counted(table.row_count, "row")
        if shown_count < table.row_count:
            rows = f"{shown_count:,} of {rows}"
        if tag_of(self._subject.value) == "partial":
            rows += f" kept of {whole_size(self._subject.value):,}"
        cut = f"only {MOST_FIELDS} columns" if table.is_cut else ""
        return " · ".join(filter(None, (rows, str(self._changes or ""), cut)))

    def _tell(self, text: str, *, is_problem: bool = False) -> None:
        self.status.setText(text)
        restyle(self.status, "tone", "failed" if is_problem else "dim")
        restyle(self.filter, "wrong", is_problem)

    def find_all(self, text: str) -> Work[list[tuple[int, int]]]:
        return find_cells(self.grid.shown.table, self.grid.shown.rows, text)

    def show_match(self, match: tuple[int, int] | None) -> None:
        if match is not None:
            index = self.grid.model().index(*match)
            self.grid.selectionModel().setCurrentIndex(index, self.grid.selectionModel().SelectionFlag.ClearAndSelect)
            self.grid.scrollTo(index)

    def _current_cell(self) -> ViewedValue | None:
        """It has a `path` if it can be edited on its own."""
        index = self.grid.currentIndex()
        shown = self.grid.shown
        if not index.isValid() or (cell := shown.cell(index.row(), index.column())) is MISSING:
            return None
        number = shown.rows[index.row()]
        steps = shown.table.steps_to(number, index.column())
        name = self._subject.name + format_steps(("_", *(steps or (number,))))[1:]
        holder = self._subject.path if shown.table.has_editable_cells else None
        path = holder.child(*steps) if holder and steps else None
        return ViewedValue(name, cell, shown.old_cell(index.row(), index.column()), path)

    def _open_cell(self) -> None:
        """In a dialog, so that the table stays as it is."""
        if (cell := self._current_cell()) is not None:
            self.part_opened.emit(cell._replace(path=None))

    def place_of(self, path: ValuePath) -> ScreenArea | None:
        cell = self._current_cell()
        if cell is None or cell.path != path:
            return None
        index = self.grid.currentIndex()
        return ScreenArea(
            self.grid.viewport(), self.grid.visualRect(index), self.grid.shown.table.names[index.column()]
        )

    def _edit_cell(self) -> None:
        if (cell := self._current_cell()) is not None and can_edit(cell.path):
            self.session.edit_asked.emit(cell.path)

    def _copy_selected(self) -> None:
        self._copy(*self.grid.selected_block(), headed=False)

    def _copy_shown(self) -> None:
        self._copy(self.grid.shown.rows, range(len(self.grid.shown.table.names)), headed=True)

    def _copy(self, rows: Sequence[int], columns: range, *, headed: bool) -> None:
        if columns:
            self._copying.start(tab_separated(self.grid.shown.table, rows, columns, headed=headed), copy)

    def _pop_up(self, point: QPoint) -> None:
        index = self.grid.indexAt(point)
        if index.isValid() and not self.grid.selectionModel().isSelected(index):
            self.grid.setCurrentIndex(index)
        if self.grid.currentIndex().isValid():
            pop_up(self.grid, self._menu(), self.grid.viewport().mapToGlobal(point))

    def _menu(self) -> MenuEntries:
        index = self.grid.currentIndex()
        number, column = index.row(), index.column()
        shown = self.grid.shown
        entries: MenuEntries = [
            ("Copy", self._copy_selected),
            ("Copy these rows", self._copy_shown),
            ("Sort by this column", lambda: self._sort_by(column)),
        ]
        if self._current_cell() is None:
            return entries
        entries = [("Show in full", self._open_cell), *entries]
        holder = self._subject.path
        steps = shown.table.steps_to(shown.rows[number], column)
        if holder is None or steps is None:
            return entries
        whole = None if shown.table.has_paths else holder
        is_fixed = not shown.table.has_editable_cells
        return [*entries, *path_entries(self.session, holder.child(*steps), whole, is_fixed=is_fixed)]
