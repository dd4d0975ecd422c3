"""The run's conversation up to the selected checkpoint, with a box for the next message."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QToolButton

from stepscope.debug.conversation.entries import NOWHERE, EntryAtStep
from stepscope.debug.conversation.streaming import being_delivered, being_written
from stepscope.debug.debugger import Debugger
from stepscope.debug.message_editor import MessageEditor, obstacle_to_editing
from stepscope.debug.navigation.selection import Selection
from stepscope.values.display import counted
from stepscope_gui.panes.conversation.details import DetailsBar
from stepscope_gui.panes.conversation.edit_box import EditBox
from stepscope_gui.panes.conversation.rows import EDIT_RESULT, FOLD, OPEN, STEP, can_fold, identity_of, rows_of
from stepscope_gui.panes.conversation.send_box import SendBox
from stepscope_gui.panes.conversation.view import EDIT, END, MENU, ConversationView, show_said_in_full
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.commands import Commands
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import Label, add_key, boxed, button, column, named, row, tip
from stepscope_gui.widgets.menus import copy, pop_up
from stepscope_gui.widgets.pane import Pane

_PAGE = 20
_STRIDE = 5
_MORE = 120


class ConversationPane(Pane):
    """The pane that shows what was said, or on request one executor's list or a model call."""

    title = "Conversation"

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self._traces = traces
        self.view = ConversationView()
        self.editor = EditBox(session, self.view)
        self.details = DetailsBar(traces, self.force_refresh, self._copy_all)
        self.search = named(QLineEdit(placeholderText="Find in the conversation"), "Find in the conversation")
        self.note = Label("", "dim", wrap=True)
        self.note.setMargin(8)
        self.earlier = button("Show earlier messages", self._show_earlier)
        self._search_bar = boxed(row(self.search, margins=(8, 6, 8, 2)))
        self._search_bar.hide()
        self.search_button = _switch("Find in the conversation (Ctrl+F)", self._show_search)
        self.details_button = _switch("Each executor's own lists, the last model call, and tokens", self._show_details)
        self.box = SendBox(session, self.search_button, self.details_button)
        parts = self.details, self._search_bar, self.note, self.earlier, self.view, self.box
        layout = column(*parts, gap=0)
        layout.setStretchFactor(self.view, 1)
        self.set_content(layout, self.view)
        self.view.asked.connect(self._act)
        self.editor.went_on.connect(self.box.setFocus)  # the chat goes on there, with no dialog for a reply
        self.view.search_asked.connect(lambda: self._show_search(True))
        self.search.textChanged.connect(self.force_refresh)
        self.search.returnPressed.connect(self.view.setFocus)
        add_key(self.search, "Escape", lambda: self._show_search(False))
        self.reset()

    def reset(self) -> None:
        self.details.chooser.forget()
        self.editor.hide()
        self.view.show_rows([])
        self._opened: set[object] = set()
        self._voices: dict[str, int] = {}
        self._subject: object = None
        self._all: Callable[[], list[EntryAtStep]] = list
        self._most = _PAGE

    def depends_on(self, debugger: Debugger) -> object:
        selection = debugger.history.selection
        chunks = debugger.console.chunks
        read = debugger.conversations.version, not self.details.isHidden() and self._traces.version
        waiting = selection and selection.run.status, len(debugger.history.catalog.open_requests)
        return super().depends_on(debugger), waiting, read, chunks[-1:], len(chunks)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.box.refresh()

    def refresh(self, debugger: Debugger) -> str | None:
        self.search_button.setIcon(theme.icon("search", "dim"))
        self.details_button.setIcon(theme.icon("list-tree", "dim"))
        selection = debugger.history.selection
        if selection is None:
            self._all = list
            self._show([], 0, None)
            self.note.show_text("Nothing has been said yet.")
        elif selection.checkpoint_data is None:
            return selection.problem
        else:
            self._show_selection(debugger, selection)
        return None

    def _show_selection(self, debugger: Debugger, selection: Selection) -> None:
        assert selection.checkpoint_data is not None
        conversation = debugger.conversations.at(selection)
        own = None if self.details.isHidden() else self.details.chosen_at(selection, selection.checkpoint_data)
        self._all = conversation.said if own is None else own.copy
        wanted = self.search.text().strip()
        note = debugger.conversations.problem or ("" if conversation.is_complete else "Reading the conversation…")
        if wanted or own is not None:
            found = [each for each in self._all() if wanted.casefold() in str(each).casefold()]
            shown = found[-self._most :]
            hidden = len(found) - len(shown)
            note = note or (f"{counted(len(found), 'message')} with “{wanted}”" if wanted else "")
        else:
            # The first row stays the same from step to step, so that only the last ones are laid out again.
            hidden = max(len(conversation) - self._most, 0) // _STRIDE * _STRIDE
            shown = conversation.said(hidden)
        if not wanted and own is None:
            shown += being_delivered(selection)
        if not wanted and debugger.console.run == selection.segment.run:
            shown += being_written(selection, debugger.console.chunks)
        self.note.show_text(note or ("" if shown else "Nothing has been said up to this step."))
        source = "" if own is None else self.details.chooser.box.currentText()
        self._show(shown, hidden, (selection.checkpoint, source, wanted, conversation.is_complete))
        self.view.highlight(wanted)

    def _show(self, shown: list[EntryAtStep], hidden: int, subject: object) -> None:
        rows = rows_of(shown, self._opened, self._voices)
        self.earlier.setVisible(hidden > 0)
        if subject != self._subject:
            self._subject = subject
            self.view.current = -1
            self.view.pin(None)
            self.view.show_rows(rows)
            is_past = self.session.selection is not None and not self.session.selection.is_present
            first_new = next((number for number, each in enumerate(shown) if each.is_new), None)
            self.view.pin(first_new if is_past and first_new is not None else END)
        else:
            self.view.show_rows(rows)

    def _show_earlier(self) -> None:
        shown = len(self.view.rows)
        self._most += max(self._most, _MORE)
        self.force_refresh()
        self.view.pin(max(len(self.view.rows) - shown - 1, 0))

    def _show_search(self, is_shown: bool) -> None:
        self.search_button.setChecked(is_shown)
        self._search_bar.setVisible(is_shown)
        if is_shown:
            self.search.setFocus()
            self.search.selectAll()
        else:
            self.search.clear()
            self.view.setFocus()

    def _show_details(self, is_shown: bool) -> None:
        self.details.setVisible(is_shown)
        self.force_refresh()

    def _copy_all(self) -> None:
        copy("\n\n".join(map(str, self._all())))

    def _act(self, action: str, said: EntryAtStep) -> None:
        if action == FOLD and can_fold(said):
            self._opened ^= {identity_of(said)}
            self.view.pin(None)
            self.force_refresh()
            self.view.reveal_current()
        elif action in (FOLD, OPEN):
            show_said_in_full(self, self.session, said)
        elif action == STEP and said.changed != NOWHERE:
            self.session.select(said.shown_moment.checkpoint)
        elif action == EDIT:
            self._edit(said)
        elif action == EDIT_RESULT and said.result is not None:
            self._edit(said.result)
        elif action == MENU:
            self._show_menu(said)

    def _edit(self, said: EntryAtStep) -> None:
        async def ask_again(debugger: Debugger) -> None:
            self.session.request_asked.emit(await MessageEditor(debugger, said).ask_again())

        if obstacle := obstacle_to_editing(said):
            self.note.show_text(obstacle)
        elif said.part.kind == "answer":  # its own form fits it better than any text
            self.session.do(lambda debugger: Commands(self.session, self.window()).with_code(debugger, ask_again))
        else:
            self.editor.open_on(said)

    def _show_menu(self, said: EntryAtStep) -> None:
        names = {"call": "Edit the arguments", "answer": "Answer differently"}
        actions = {names.get(said.part.kind, "Edit"): EDIT, "Show in full": OPEN}
        if said.result is not None:
            actions["Edit the result"] = EDIT_RESULT
        if said.changed != NOWHERE:
            actions[f"Go to step {said.shown_moment.step}"] = STEP
        copied = self.view.textCursor().selection().toPlainText() or said.part.text
        entries = [(name, partial(self._act, action, said)) for name, action in actions.items()]
        copying = [("Copy", lambda: copy(copied)), ("Copy the conversation", self._copy_all)]
        corner = self.view.row_area(self.view.current).center()
        pop_up(self, [*entries, *copying], self.view.viewport().mapToGlobal(corner))


def _switch(name: str, switched: Callable[[bool], None]) -> QToolButton:
    made = named(QToolButton(), name)
    made.setCheckable(True)
    made.setToolTip(tip(name))
    made.clicked.connect(switched)
    return made
