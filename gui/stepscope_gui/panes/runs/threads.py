"""Chooses which thread of another framework's store to view."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from stepscope.adapters.common.stored_runs import StoredThread
from stepscope.adapters.viewing import ViewedStore
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope.values.display import counted
from stepscope_gui.forms.dialog import CommandDialog
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, named, row
from stepscope_gui.widgets.dialogs import DIALOG_MARGINS
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_MOVING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
CHOOSE_THREAD = "Choose a thread…"


def has_threads(session: Session) -> bool:
    viewed = session.debugger.history.viewed if session.debugger else None
    return viewed is not None and viewed.has_threads


def choose_thread(parent: QWidget, session: Session) -> None:
    if session.debugger is not None and session.debugger.history.viewed is not None:
        ThreadDialog(parent, session, session.debugger.history, session.debugger.history.viewed)


def thread_button(parent: QWidget, session: Session) -> QPushButton:
    """A button that is shown only while a store with threads is viewed."""
    choose = button(CHOOSE_THREAD, lambda: choose_thread(parent, session))
    choose.hide()
    session.opened.connect(lambda: choose.setVisible(has_threads(session)))
    return choose


class ThreadDialog(CommandDialog):
    """The dialog that lists a viewed store's threads, newest first, and searches them."""

    cancels_when_closed = True

    def __init__(self, parent: QWidget, session: Session, history: HistoryNavigator, viewed: ViewedStore) -> None:
        super().__init__(parent.window(), session, "Choose a thread")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._history = history
        self._threads: list[StoredThread] | None = None
        """None until they are listed."""
        self.search = named(QLineEdit(placeholderText="Part of an id, or “failed” or “waiting”"), "Search threads")
        self.table = Table("Threads", (0, 9, 12), ("Thread", "Status", "Last active"))
        self.table.setMinimumSize(560, 300)
        self.count = Label("Listing the threads…", "dim")
        buttons = row(self.count, STRETCH, button("Cancel", self.reject), button("View", self.send, primary=True))
        self.setLayout(column(self.search, self.table, self.problem, buttons, margins=DIALOG_MARGINS, gap=10))
        self.search.textChanged.connect(self._show_matches)
        self.table.row_activated.connect(lambda: self.send())
        session.opened.connect(self.reject)
        self.show()
        self.search.setFocus()
        session.spawn(self._list_threads(viewed))

    async def _list_threads(self, viewed: ViewedStore) -> None:
        try:
            threads = await asyncio.to_thread(viewed.list_threads)
        except StepscopeError as error:
            if not self.is_deleted:
                self.count.clear()
                self.explain(str(error))
        else:
            if not self.is_deleted:
                self._threads = threads
                self._show_matches()

    def _show_matches(self, *_: object, chosen: str | None = None) -> None:
        if self._threads is None:
            return
        text = self.search.text().strip()
        folded = text.casefold()
        matches = [each for each in self._threads if folded in each.id.casefold() or folded == each.status]
        self.table.set_rows(LazyRows(len(matches), lambda index: _row_of(matches[index])))
        wanted = text if chosen is None else chosen
        first = 0 if matches else None
        self.table.set_current_row(next((index for index, each in enumerate(matches) if each.id == wanted), first))
        total = counted(len(self._threads), "thread")
        self.count.setText(f"{len(matches):,} of {total}" if text else total)
        self.problem.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVING_KEYS and self.search.hasFocus():
            self.table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    async def submit(self) -> None:
        thread = self.table.subject
        if thread is None:
            raise StepscopeError("Choose a thread from the list.")
        self.count.setText("Reading the thread…")
        try:
            await self._history.select_thread(thread)
        finally:
            if not self.is_deleted:
                self._show_matches(chosen=thread)


def _row_of(thread: StoredThread) -> Row:
    role = "failed" if thread.status is Status.FAILED else "changed"
    when = "" if thread.at is None else age(thread.at)
    cells = [Cell(thread.id, mono=True), Cell((thread.status or "").capitalize(), role), Cell(when, "dim")]
    return Row(cells, thread.id, hint=thread.id)
