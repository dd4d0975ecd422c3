"""The state inspector: all that a checkpoint holds, with what changed marked. Values are found and edited here."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.debugger import Debugger
from stepscope.debug.evaluation.watches import as_expression
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.traces import measure
from stepscope.history.document import CheckpointData
from stepscope.history.records import MessageRef
from stepscope.history.value_paths import ValuePath
from stepscope.values.tree import MISSING
from stepscope_gui.forms.value_editor import ScreenArea
from stepscope_gui.panes.compare.baseline import Baseline, BaselineButton, checkpoint_name
from stepscope_gui.panes.state.search import search
from stepscope_gui.panes.state.sections import StateSections, calls_in_doubt
from stepscope_gui.panes.state.value_menu import value_menu
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.part_menu import can_edit
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, add_key, column, named, row
from stepscope_gui.widgets.dock import reveal
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.value_delegate import RowButton
from stepscope_gui.widgets.value_entry import NARROW, ValueEntry, Wording
from stepscope_gui.widgets.value_tree import ValueTree


class StatePane(CheckpointPane):
    """The pane that shows all that the selected checkpoint holds, as a tree."""

    title = "State"
    empty_text = "Each executor's state at the selected checkpoint appears here.\nPress Run (F5) or Step (F10)."

    def __init__(self, session: Session, baseline: Baseline) -> None:
        super().__init__(session)
        self._baseline = baseline
        self._is_picking = False
        """Whether the next value that is clicked is to be edited."""
        self._is_filtered = False
        self.search = named(QLineEdit(placeholderText="Find a key or a value", clearButtonEnabled=True), "Search state")
        self.compared_with = BaselineButton(baseline)
        self.prompt = Label("", "accent", wrap=True)
        self.remark = Label("", "dim", wrap=True, scale=0.9)
        self.pinned = Label("", "changed", wrap=True, scale=0.9)
        self.tree = ValueTree("State", Wording(room=NARROW))
        notes = (self.prompt, self.pinned, self.remark)
        for note in notes:
            note.hide()
        top = column(row(self.search, self.compared_with, gap=4), *notes, margins=PANE_MARGINS, gap=4)
        self._content = column(top, self.tree, gap=4)
        self.set_content(self._content, self.tree)
        self.tree.row_selected.connect(self._pick)
        self.tree.row_activated.connect(self._enter)
        self.tree.clicked.connect(self._edit_if_picking)
        self.tree.menu_for = self._menu
        self.tree.buttons_for = self._buttons
        self.search.textChanged.connect(self.force_refresh)
        add_key(self.tree, "F2", lambda: session.edit_asked.emit(self.tree.subject and self.tree.subject.value_path))
        for key in ("Down", "Return"):
            add_key(self.search, key, self._go_to_matches)
        for widget in (self.search, self.tree):
            add_key(widget, "Escape", self._escape)

    def reset(self) -> None:
        self.tree.forget()
        self._is_picking = False
        self.search.clear()

    def depends_on(self, debugger: Debugger) -> object:
        doubts = debugger.history.selection and calls_in_doubt(debugger.history.selection)
        return super().depends_on(debugger), self._baseline.checkpoint, self.session.executor, doubts

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        session = self.session
        wanted = self.search.text().strip().lower()
        old = self._baseline.checkpoint_data(selection) or checkpoint
        sections = StateSections(selection, checkpoint, old, session.executor, session.shows_internals)
        roots = sections.roots(with_unwritten=self._is_picking or bool(wanted))
        self.tree.set_roots(roots)
        pinned = self._baseline.checkpoint
        self.pinned.show_text(pinned and f"Compared with {checkpoint_name(selection, pinned)}")
        self.prompt.show_text("Click the value to change. Esc cancels." if self._is_picking else "")
        if wanted:
            self.start_work(self._find(roots, wanted))
        else:
            self._show_all()
            self.remark.show_text("" if roots else "This checkpoint holds no values.")
        return None

    async def _find(self, roots: list[ValueEntry], wanted: str) -> None:
        async def pause() -> None:
            self.remark.show_text("Searching…")
            await self.session.scheduler.yield_to_ui()

        matches, remark = await search(roots, wanted, pause)
        self._is_filtered = True
        self.tree.show_only(matches, wanted)
        self.remark.show_text(remark)

    def _show_all(self) -> None:
        """The value that was selected among the matches stays in view."""
        self.stop_work()
        if self._is_filtered:
            self._is_filtered = False
            path = self.tree.subject and self.tree.subject.value_path
            self.tree.show_only(None)
            if path:
                self._select(path)

    def _go_to_matches(self) -> None:
        self.tree.setFocus(Qt.FocusReason.TabFocusReason)
        numbers = (number for number, entry in enumerate(self.tree.entries) if not entry.is_open)
        if (first := next(numbers, None)) is not None:
            self.tree.set_current_row(first)
            self._pick(self.tree.entries[first])

    def _escape(self) -> None:
        if self._is_picking:
            self._set_picking(False)
        else:
            self.search.clear()

    def _set_picking(self, is_picking: bool) -> None:
        if is_picking != self._is_picking:
            self._is_picking = is_picking
            self.force_refresh()

    def _select(self, path: ValuePath) -> int | None:
        """Its row, with the way to it opened."""
        if not (self.tree.subject and self.tree.subject.value_path == path):
            top = path._replace(steps=path.steps[:1])
            self.tree.set_current_row(self.tree.open_the_way_to(lambda entry: entry.value_path == top, path))
        if self.tree.subject is None:
            return None
        self.tree.bring_into_view(self.tree.currentIndex().row())
        return self.tree.currentIndex().row()

    def place_to_edit(self, path: ValuePath | None) -> ScreenArea | None:
        """A value's row, brought into view. Without a value that can be edited, it asks the user to pick one."""
        reveal(self)
        self.refresh_if_needed()
        if not (self.tree.subject and self.tree.subject.value_path == path):
            self.search.clear()
        number = self._select(path) if path and can_edit(path) else None
        if number is None:
            self._set_picking(True)
            self.tree.setFocus()
            return None
        self._is_picking = False
        self.prompt.hide()
        self._content.activate()  # the rows move up into the prompt's place
        return ScreenArea(self.tree.viewport(), self.tree.row_area(number), self.tree.entries[number].label)

    def _edit_if_picking(self) -> None:
        """A click on a list or a record only opens it, so that a part can be picked."""
        entry = self.tree.subject
        if self._is_picking and entry is not None and can_edit(entry.value_path) and not entry.can_open:
            self.session.edit_asked.emit(entry.value_path)

    def _pick(self, entry: ValueEntry) -> None:
        self.session.pick_value(entry.value_path, entry.link if isinstance(entry.link, MessageRef) else None)

    def _enter(self, entry: ValueEntry) -> None:
        if self._is_picking and can_edit(entry.value_path):
            self.session.edit_asked.emit(entry.value_path)
        elif entry.value is not MISSING:
            self._open(entry)

    def _open(self, entry: ValueEntry) -> None:
        show_in_full(self, self.session, entry.label, entry.value, value_path=entry.value_path, old=entry.old)

    def _buttons(self, entry: ValueEntry) -> list[RowButton]:
        buttons = []
        if can_edit(entry.value_path):
            edit = partial(self.session.edit_asked.emit, entry.value_path)
            buttons.append(RowButton("edit", "Edit and fork (F2)", edit))
        if entry.value is not MISSING:
            buttons.append(RowButton("eye", "Open in its viewer (Enter)", partial(self._open, entry)))
        return buttons

    def _menu(self, entry: ValueEntry) -> MenuEntries:
        session = self.session
        value_path = entry.value_path
        session.selected_path = value_path
        editing = [("Edit and fork…", partial(session.edit_asked.emit, value_path))] if can_edit(value_path) else []
        if entry.value is MISSING:
            return editing
        entries = list(value_menu(self, session, str(value_path or entry.name), entry.value, value_path))
        if value_path is None:
            return entries
        entries.append(("Copy path", lambda: copy(str(value_path))))
        entries.append(
            ("Add to Watch", lambda: session.do(lambda debugger: debugger.watches.add(as_expression(value_path))))
        )
        entries += editing
        if value_path.section != "messages":
            entries.append(
                (
                    "Break on change",
                    lambda: session.do(lambda d: d.breakpoints.set(Breakpoint("change", str(value_path)))),
                )
            )
            if measure(entry.new) is not None:
                entries.append(("Plot", lambda: session.plot_asked.emit(value_path)))
        return entries
