"""The checkpoint list and its filter."""

import time
from collections import deque
from collections.abc import Callable, Iterator

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QLineEdit

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.queries.call_rows import SegmentCalls
from stepscope.debug.queries.search import CheckpointSearch
from stepscope.errors import StepscopeError
from stepscope.values.display import counted
from stepscope_gui.panes.breakpoints.examples import example_of
from stepscope_gui.panes.checkpoints.call_rows import CallListRow, UnfinishedRow
from stepscope_gui.panes.checkpoints.delegate import CheckpointDelegate
from stepscope_gui.panes.checkpoints.rows import CheckpointRow, CheckpointRows, ListRow
from stepscope_gui.panes.checkpoints.wording import RowWording
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.panes.trials import TrialList
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, add_key, column, restyle, tip
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import Table

_FILTER_HELP = """judge: the steps in which that executor ran
timeout: text in a message, a change, a note or the log
judge.tries > 3 and message == 40: a condition
is:bookmarked: the bookmarks"""
_SHOW_EVERY_SECONDS = 0.1
_RACING_STEPS = 15
"""In a second."""


class CheckpointsPane(Pane):
    """The pane that lists the checkpoints of the selected history tree, and searches them."""

    title = "Checkpoints"
    empty_text = "Every superstep leaves a checkpoint here.\nPress Run (F5) or Step (F10)."

    call_opened = Signal()
    """A call was clicked, or Enter was pressed on it."""

    def __init__(self, session: Session, actions: Actions, traces: TraceCache) -> None:
        super().__init__(session)
        self.menu_for_call: Callable[[CallRow], MenuEntries] = lambda call: ()
        self._traces = traces
        self._lengths: deque[tuple[float, int]] = deque()
        """How long the viewed line was at each refresh of the last second."""
        self._catch_up = QTimer(self, singleShot=True)
        self._catch_up.timeout.connect(self.force_refresh)
        self._actions = actions
        self.filter = QLineEdit(clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter")
        self.filter.setToolTip(tip(_FILTER_HELP))
        self.remark = Label("", "dim", wrap=True, scale=0.9)
        self.remark.hide()
        self.table = Table("Checkpoints")
        self.table.set_row_height(1.75)
        self._delegate = CheckpointDelegate(self.table)
        self.table.setItemDelegate(self._delegate)
        self.trials = TrialList(session)
        search = column(self.filter, self.remark, margins=PANE_MARGINS, gap=4)
        self.set_content(column(search, self.table, self.trials, gap=4), self.table)
        self.table.row_selected.connect(self._pick)
        self.table.clicked.connect(lambda: self._open(self.table.subject))
        self.table.row_activated.connect(self._open)
        self.table.menu_for = self._menu
        self.filter.textChanged.connect(self._start_search)
        self.filter.returnPressed.connect(self._to_first_match)
        add_key(self.filter, "Escape", self.filter.clear)
        self.reset()

    def reset(self) -> None:
        self._tree: HistoryTree | None = None
        self._wording: RowWording | None = None
        self._picked: str | None = None
        """The checkpoint whose own row the user chose, rather than that of the failure after it."""
        self._query: CheckpointSearch | None = None
        self._matches: dict[Segment, list[int]] = {}
        self._searched: dict[Segment, int] = {}
        self._marked: object = None
        self._listed: object = None
        self._followed = False
        self.table.set_rows([])
        self.filter.clear()

    def depends_on(self, debugger: Debugger) -> object:
        selection = debugger.history.selection
        calls = None
        if selection is not None and selection.catalog.has_calls(selection.tree.root):
            calls = selection.call, self._traces.version, debugger.workflow.is_running
        return super().depends_on(debugger), debugger.history.catalog.version, debugger.workflow.live, calls

    def refresh(self, debugger: Debugger) -> str | None:
        selection = debugger.history.selection
        if selection is None:
            return self.empty_text
        if selection.tree is not self._tree:
            self._tree = selection.tree
            self.filter.setPlaceholderText(
                f"Filter, or a condition: {example_of('condition', selection.topology, selection.checkpoint_data)}"
            )
            self._start_search()
        elif self._query is not None and not self.is_working:
            if self._query.kind == "bookmarks":
                self._start_search()
            else:
                self.start_work(self._search(selection, self._query))
        live = debugger.workflow.live
        self._delegate.live = None
        if live and live.run in selection.tree:
            self._delegate.live = selection.tree.current_segment(live.run)
        self._delegate.highest_step = max(each.record.step + len(each.numbers) for each in selection.tree.segments)
        self._show_rows(selection)
        return None

    def _show_rows(self, selection: Selection) -> None:
        matches = self._matches if self._query else None
        names = self._traces.names(selection)
        if self._wording is None or (self._wording.reader, self._wording.names) != (selection.catalog.reader, names):
            self._wording = RowWording(selection.catalog.reader, names)
        rows = CheckpointRows(selection, matches, self._wording, self._calls(selection))
        was_in_view = self.table.shows_current_row()
        old_row = self.table.currentIndex().row()
        listed = None
        if self._query is None:
            listed = (
                selection.tree,
                selection.catalog.version,
                selection.shown_segments[:],
                self._delegate.live,
                rows.sizes,
                self._wording,
            )
        if listed is None or listed != self._listed:  # otherwise only two rows need painting
            self._delegate.rows = rows
            self.table.set_rows(rows)
        self._listed = listed
        is_running = self.session.debugger is not None and self.session.debugger.workflow.is_running
        current = self.table.subject
        is_on_heading = (
            isinstance(current, CheckpointRow) and current.id is None and current.segment is selection.segment
        )
        is_at_beginning = selection.checkpoint == _beginning(selection.tree, selection.segment)
        is_on_unfinished = isinstance(current, UnfinishedRow) and current.segment is selection.segment
        marked = selection.checkpoint, selection.segment, selection.call, bool(selection.failures)
        if marked != self._marked and not (selection.failures and self._picked == selection.checkpoint):
            self._picked = None
        row: int | None
        if selection.call and (call_row := rows.row_of_call(selection.call, selection.checkpoint)) is not None:
            row = call_row
        elif selection.failures and not self._picked and not rows.is_filtered:
            row = rows.failure_row_of(selection.segment)
        elif (is_at_beginning and is_on_heading) or (is_on_unfinished and selection.is_at_head):
            row = self.table.currentIndex().row()
        elif is_at_beginning and not selection.segment.numbers:
            row = rows.last_row_of(selection.segment)
        else:
            row = rows.row_of(selection.checkpoint)
        is_scrolled_away = is_running and self._followed and selection.is_present and not self.table.shows_current_row()
        is_pushed_down = was_in_view and row != old_row  # by the calls above it, which are read later
        self.table.set_current_row(row, scroll=(self._marked != marked or is_pushed_down) and not is_scrolled_away)
        self._marked = marked
        self._followed = is_running and selection.is_present

    def _calls(self, selection: Selection) -> dict[Segment, SegmentCalls]:
        catalog = selection.catalog
        if self._query is not None or not catalog.has_calls(selection.tree.root):
            return {}
        if not catalog.calls(selection.tree.root).has_more_than_values:
            return {}
        uses = self._traces.uses
        if self._is_racing(selection):
            uses = self._traces.uses_so_far
            self._catch_up.start(1000)
        return {each: uses(selection, each).without_values for each in selection.shown_segments}

    def _is_racing(self, selection: Selection) -> bool:
        """Whether steps come too fast for their calls to be read by anybody. Listing them would only slow the run."""
        now = time.monotonic()
        if not self.session.scheduler.is_following_fast_run:
            self._lengths.clear()
            return False
        self._lengths.append((now, len(selection.line)))
        while now - self._lengths[0][0] > 1:
            self._lengths.popleft()
        return self.session.scheduler.is_throttled or len(selection.line) - self._lengths[0][1] > _RACING_STEPS

    def _open(self, row: ListRow | None) -> None:
        if isinstance(row, CallListRow):
            self.call_opened.emit()

    def _pick(self, row: ListRow) -> None:
        selection = self.session.selection
        self._picked = None
        if isinstance(row, CheckpointRow) and row.rows.failure_row_of(row.segment) is not None:
            self._picked = row.id or _beginning(row.rows.tree, row.segment)
        if isinstance(row, CallListRow):
            call = row.call
            self.session.do(lambda debugger: debugger.history.select_call(call))
        elif isinstance(row, UnfinishedRow):
            self.session.do(lambda debugger: _select_unfinished(debugger, row))
        elif row.id is None:
            self.session.do(
                lambda debugger: debugger.history.select_branch(row.segment, _beginning(row.rows.tree, row.segment))
            )
        elif selection is not None and not selection.segment.numbers:
            # A branch without checkpoints of its own is shown at its heading, not at its origin's row.
            self.session.do(lambda debugger: debugger.history.select_branch(row.segment, row.id))
        else:
            self.session.select(row.id)

    def _menu(self, row: ListRow) -> MenuEntries:
        if isinstance(row, CallListRow):
            return self.menu_for_call(row.call)
        if isinstance(row, UnfinishedRow):
            return ()
        session = self.session
        actions = self._actions
        compared = self.session.selection
        self._pick(row)
        if row.id is None:
            return [
                ("Name this branch…", actions.name_branch.trigger),
                ("Compare with another branch", lambda: session.compare_asked.emit(compared and compared.segment)),
            ]
        id = row.id
        ways = (
            actions.restore,
            actions.rehydrate,
            actions.edit,
            actions.trial,
            actions.bookmark,
            actions.annotate,
            actions.name_branch,
        )
        entries: list[tuple[str, Callable[[], object]]] = [
            (each.text().replace("&", ""), each.trigger) for each in ways
        ]
        if session.debugger is not None and session.debugger.workflow.obstacle_to_restoring(id):
            del entries[0]
        if compared is not None and compared.checkpoint_data is not None and compared.checkpoint != id:
            entries.append(
                (
                    f"Diff with step {compared.checkpoint_data.step}",
                    lambda: session.diff_asked.emit(compared.checkpoint),
                )
            )
        entries.append(("Diff others with this one", lambda: session.diff_asked.emit(id)))
        return [*entries, ("Copy id", lambda: copy(id))]

    def _remark(self, text: str, *, is_wrong: bool = False) -> None:
        self.remark.show_text(text)
        restyle(self.remark, "tone", "failed" if is_wrong else "dim")
        restyle(self.filter, "wrong", is_wrong)

    def _start_search(self) -> None:
        self.stop_work()
        self._query = None
        self._matches = {}
        self._searched = {}
        self._marked = None
        self._remark("")
        selection = self.session.selection
        text = self.filter.text()
        if selection is None:
            return
        try:
            if text.strip():
                names = self._traces.names(selection)
                self._query = CheckpointSearch(text, selection.topology, selection.catalog, names)
        except StepscopeError as error:
            self._remark(f"{error} To search for this as text, put it in quotes.", is_wrong=True)
        if self._query is not None:
            self.start_work(self._search(selection, self._query))
        self._show_rows(selection)

    def _scan(self, selection: Selection, query: CheckpointSearch) -> Iterator[bool]:
        for segment in list(selection.tree.segments):
            found = self._matches.setdefault(segment, [])
            for index, matches in query.scan(selection.tree.line(segment), self._searched.get(segment, 0)):
                self._searched[segment] = index + 1
                if matches:
                    found.append(index)
                yield True

    async def _search(self, selection: Selection, query: CheckpointSearch) -> None:
        shown = time.monotonic()
        async for _ in iterate_cooperatively(self._scan(selection, query), self.session.scheduler.yield_to_ui):
            if time.monotonic() - shown > _SHOW_EVERY_SECONDS:
                self._show_progress(query, is_done=False)
                shown = time.monotonic()
        self._show_progress(query, is_done=True)

    def _show_progress(self, query: CheckpointSearch, *, is_done: bool) -> None:
        found = sum(map(len, self._matches.values()))
        searched = sum(self._searched.values())
        if not is_done:
            text = f"{found:,} of {searched:,} so far. Esc cancels."
        elif found:
            text = f"{found:,} of {counted(searched, 'checkpoint')} {'matches' if found == 1 else 'match'}."
        else:
            text = "No checkpoint matches."
        self._remark(query.problem or text, is_wrong=bool(query.problem))
        if self.session.selection is not None:
            self._show_rows(self.session.selection)

    def _to_first_match(self) -> None:
        rows = (self.table.rows.row(number) for number in range(min(2, self.table.rows.rowCount())))
        if first := next((row for row in rows if row.id), None):
            self._pick(first)
        self.table.setFocus()


def _select_unfinished(debugger: Debugger, row: UnfinishedRow) -> None:
    debugger.history.select_branch(row.segment)
    if row.failures:
        debugger.lines.pick_executor(row.failures[0].executor)


def _beginning(tree: HistoryTree, segment: Segment) -> str | None:
    """What a branch's heading stands for: the checkpoint that it forked from, else its own first."""
    origin = segment.record.origin
    if origin is not None and tree.line(segment).position_of(origin) is not None:
        return origin
    return segment.id_at(0) if segment.numbers else None
