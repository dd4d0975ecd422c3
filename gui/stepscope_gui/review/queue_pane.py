"""The queue of Review mode: the requests of all runs that wait, and those that were answered."""

import time

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QGridLayout, QLineEdit, QTabBar

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.review.queue import RequestQueue
from stepscope.debug.review.queue_labels import title_and_answer
from stepscope.history.requests import StoredRequest
from stepscope.values.display import counted, shorten
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, add_key, column, named, tip
from stepscope_gui.widgets.item_list import ItemList, ItemRow
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import LazyRows

_SHOW_EVERY_SECONDS = 0.15
_LONGEST_PROBLEM = 400
_FILTER_HINT = (
    "Shows the requests that have all these words in their workflow, port, run or text.\n"
    "In Answered, the words may also be in the answer, or in the name of who gave it."
)
_NONE_WAITING = "Nothing is waiting for an answer.\nWhen any run in this store asks, its request appears here."
_NONE_ANSWERED = "Nothing has been answered yet.\nEach answer is listed here, with who gave it and when."


class QueuePane(Pane):
    """The pane that lists the requests of all runs. One of them is the current one."""

    title = "Queue"
    current_changed = Signal()
    activated = Signal()
    """Enter was pressed on the current request."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.current = ""
        """The id of the request that is shown. Empty if there is none."""
        self._queue: RequestQueue | None = None
        self._rows: list[StoredRequest] = []
        self._position = ""
        self._is_updating = False
        """Whether the widgets are being set, so that their signals do not come from the user."""
        self.tabs = named(QTabBar(expanding=False, usesScrollButtons=False), "Lists of requests")
        self.tabs.addTab("Waiting")
        self.tabs.addTab("Answered")
        self.filter = QLineEdit(placeholderText="Filter by workflow, port or text", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter requests")
        self.filter.setToolTip(tip(_FILTER_HINT))
        self.problem = Label("", "failed", wrap=True)
        self.problem.hide()
        self.table = ItemList("Requests")
        self.table.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerItem)
        self.empty = Label("", "dim", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self.empty.setContentsMargins(16, 28, 16, 16)
        # The empty list stays under the label, so that it keeps the focus.
        overlaid = QGridLayout()
        overlaid.addWidget(self.table, 0, 0)
        overlaid.addWidget(self.empty, 0, 0)
        above = column(self.filter, self.problem, margins=(12, 8, 12, 8))
        self.set_content(column(self.tabs, above, overlaid, gap=0), self.table)
        self._connect()

    def _connect(self) -> None:
        self.tabs.currentChanged.connect(self._follow_tab)
        self.filter.textChanged.connect(self._follow_filter)
        self.filter.returnPressed.connect(self._enter_list)
        self.table.selectionModel().selectionChanged.connect(self._follow_selection)
        self.table.row_activated.connect(lambda: self.activated.emit())
        self.table.clock.timeout.connect(self.force_refresh)
        add_key(self.filter, "Down", self._enter_list)
        add_key(self.table, "Down", lambda: self.move(1))
        add_key(self.table, "Up", lambda: self.move(-1))
        add_key(self.filter, "Escape", self._escape_filter)
        add_key(self.table, "Escape", self.filter.clear)

    # Commands

    def select(self, id: str) -> None:
        """Make it the current one, and bring it into view, whichever list has it."""
        if queue := self._open_queue():
            queue.select(id)
            self._show(queue, reveal=True)

    def move_on(self) -> None:
        """To the next one that waits, and after the last to the first."""
        if queue := self._open_queue():
            queue.move_on()
            self._show(queue, reveal=True)

    def move(self, by: int) -> None:  # type: ignore[override]
        """To a later row of the list that is shown, or an earlier one. It stops at the ends."""
        if queue := self._open_queue():
            queue.move(by)
            self._show(queue, reveal=True)

    def show_list(self, *, answered: bool) -> None:
        """Show the Answered list, or the Waiting list."""
        if queue := self._open_queue():
            self.stop_work()
            queue.show_list(answered=answered)
            self._show(queue, reveal=True)

    def focus_filter(self) -> None:
        self.filter.setFocus()
        self.filter.selectAll()

    def position_text(self) -> str:
        """For the status bar."""
        queue = self._queue
        if queue is None:
            return ""
        number, count = queue.position()
        if not count:
            return ""
        parts = [f"{number:,} of {count:,}" if number else f"{count:,}"]
        if queue.is_filtered:
            parts.append("matching" if queue.is_complete else "matching so far")
        elif queue.shows_answered:
            parts.append("answered")
        elif not number:
            parts.append("waiting")
        if not queue.shows_answered:
            oldest = next(each for each in queue.rows if each.is_open)
            parts.append(f"· oldest {_waited(queue, oldest)}")
        return " ".join(parts)

    # What the user does in the widgets

    def _follow_tab(self, index: int) -> None:
        if not self._is_updating:
            self.show_list(answered=index == 1)

    def _follow_filter(self, text: str) -> None:
        if not self._is_updating and (queue := self._open_queue()):
            self.stop_work()
            queue.set_filter(text)
            self._show(queue, reveal=True)

    def _follow_selection(self) -> None:
        if self._is_updating or self._queue is None:
            return
        if self.table.subject is not None:
            self._queue.go_to_row(self.table.currentIndex().row())
        self._show(self._queue)

    def _enter_list(self) -> None:
        if self._queue is not None and self._queue.rows:
            self._queue.go_to_row(self._queue.current_row() or 0)
            self._show(self._queue, reveal=True)
            self.table.setFocus()

    def _escape_filter(self) -> None:
        if self.filter.text():
            self.filter.clear()
        else:
            self.table.setFocus()

    # Showing

    def _open_queue(self) -> RequestQueue | None:
        debugger = self.session.debugger
        if debugger is None:
            return None
        if self._queue is None or self._queue.catalog is not debugger.history.catalog:
            self._queue = RequestQueue(debugger.history.catalog, debugger.drafts)
        return self._queue

    def reset(self) -> None:
        self._queue = None
        self._rows = []
        self._is_updating = True
        self.table.set_rows([])
        self.filter.clear()
        self._is_updating = False
        self._set_current("")

    def depends_on(self, debugger: Debugger) -> object:
        return debugger.history.catalog.version, debugger.drafts.version

    def refresh(self, debugger: Debugger) -> str | None:
        if queue := self._open_queue():
            queue.update()
            self._show(queue, repaint=True)
        return None

    def _show(self, queue: RequestQueue, *, reveal: bool = False, repaint: bool = False) -> None:
        """With `reveal`, it scrolls to the current request. Otherwise the rows in view stay where they are."""
        self._is_updating = True
        try:
            if repaint or queue.rows is not self._rows:
                self._show_rows(queue)
            self._show_around_rows(queue)
            self.table.set_current_row(queue.current_row(), scroll=reveal)
        finally:
            self._is_updating = False
        if not (queue.is_complete or self.is_working):
            self.start_work(self._finish_filtering(queue))
        self._set_current(queue.current)
        if (position := self.position_text()) != self._position:
            self._position = position
            self.session.note_change()  # for the status bar

    def _set_current(self, id: str) -> None:
        if id != self.current:
            self.current = id
            self.current_changed.emit()

    def _show_rows(self, queue: RequestQueue) -> None:
        scroll_bar = self.table.verticalScrollBar()
        top = 0
        is_same_list = self.tabs.currentIndex() == queue.shows_answered
        if is_same_list and 0 < scroll_bar.value() < len(self._rows):
            top = queue.row_at_or_after(self._rows[scroll_bar.value()])
        rows = queue.rows
        self._rows = rows
        self.table.set_rows(LazyRows(len(rows), lambda number: self._row(queue, rows[number])))
        self.table.updateGeometries()
        scroll_bar.setValue(top)

    def _show_around_rows(self, queue: RequestQueue) -> None:
        catalog = queue.catalog
        self.tabs.setTabText(0, f"Waiting {catalog.waiting_count:,}")
        self.tabs.setTabText(1, f"Answered {len(catalog.request_index.answered()):,}")
        self.tabs.setCurrentIndex(int(queue.shows_answered))
        if self.filter.text().strip() and not queue.is_filtered:
            self.filter.clear()
        problem = shorten(catalog.problems.get("requests", ""), _LONGEST_PROBLEM)
        self.problem.show_text(problem and f"Some requests cannot be read, and are not listed. {problem}")
        self.empty.show_text("" if queue.rows else _why_empty(queue))

    async def _finish_filtering(self, queue: RequestQueue) -> None:
        """Matches are shown as they are found."""
        while not queue.is_complete:
            shown_at = time.monotonic()
            times = (time.monotonic() for _ in queue.filtering())
            async for now in iterate_cooperatively(times, self.session.scheduler.yield_to_ui):
                if now - shown_at > _SHOW_EVERY_SECONDS:
                    self._show_matches(queue)
                    shown_at = time.monotonic()
            self._show_matches(queue)

    def _show_matches(self, queue: RequestQueue) -> None:
        queue.update()
        self._show(queue, reveal=queue.current != self.current)

    def _row(self, queue: RequestQueue, request: StoredRequest) -> ItemRow:
        title, answer = title_and_answer(request)
        origin = queue.labels.origin(request)
        hint = f"{title}\n{origin}\nAsked {_date(request.record.at)}"
        if request.answer is not None:
            hint += f"\nAnswered {_date(request.answer.at)}: {answer}"
            if queue.shows_answered:
                return ItemRow(request.id, title, f"{answer} · {origin}", age(request.answer.at), hint=hint)
            hint += "\nIt stays here until you discard your draft."
            return ItemRow(request.id, title, origin, "answered elsewhere", "changed", hint)
        if self.session.debugger is not None and request.id in self.session.debugger.drafts:
            return ItemRow(request.id, title, origin, "draft", "dim", hint)
        return ItemRow(request.id, title, origin, _waited(queue, request), hint=hint)


def _waited(queue: RequestQueue, request: StoredRequest) -> str:
    since = queue.catalog.request_index.waiting_since(request)
    return age(since).removesuffix(" ago").replace("just now", "< 1 min")


def _date(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return "at an unknown time"


def _why_empty(queue: RequestQueue) -> str:
    if queue.shows_answered:
        listed = len(queue.catalog.request_index.answered())
    else:
        listed = queue.catalog.waiting_count
    if not listed:
        return _NONE_ANSWERED if queue.shows_answered else _NONE_WAITING
    if not queue.is_complete:
        return "Searching…"
    return f"No request matches.\nPress Esc to clear the filter, which hides {counted(listed, 'request')}."
