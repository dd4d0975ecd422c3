"""The runs in the store, newest first."""

import time
from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.walking import iterate_cooperatively
from stepscope.debug.queries.run_outlines import RunOutline, RunOutlines
from stepscope.errors import StoreError
from stepscope.history.runs import RunInfo
from stepscope.values.display import counted
from stepscope_gui.panes.runs.dialogs import DeleteDialog, ask_for_name
from stepscope_gui.panes.runs.labels import age, descent_of, origin_of, status_of
from stepscope_gui.panes.runs.run_list import LABELS, RunList, RunRow
from stepscope_gui.panes.runs.threads import thread_button
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import Label, add_key, column, named, tip
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import LazyRows

_SHOW_EVERY_SECONDS = 0.15
_FILTER_HINT = "Shows the runs that have all these words in their name, input, result, status or workflow."
_KEYS = "F2 names it, Delete deletes it."


class RunsPane(Pane):
    """The pane that lists the runs in the store, and filters, names and deletes them."""

    title = "Runs"
    empty_text = "Runs are kept here, also after you quit.\nPress Run (F5) to make one."

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(session)
        self._actions = actions
        self.filter = named(QLineEdit(placeholderText="Filter runs", clearButtonEnabled=True), "Filter runs")
        self.filter.setToolTip(tip(_FILTER_HINT))
        self.count = Label("", "dim")
        self.table = RunList()
        above = column(thread_button(self, session), self.filter, self.count, margins=(12, 6, 12, 0), gap=4)
        self.set_content(column(above, self.table, gap=4), self.table)
        self.filter.textChanged.connect(self._filter_anew)
        self.filter.returnPressed.connect(self._pick_first)
        self.table.row_selected.connect(self._pick_if_alone)
        self.table.menu_for = self._menu
        self.table.clock.timeout.connect(self.force_refresh)
        add_key(self.table, "F2", self._name)
        add_key(self.table, "Delete", self._delete)
        add_key(self.filter, "Escape", self.filter.clear)
        self.reset()

    def reset(self) -> None:
        self._outlines: RunOutlines | None = None
        self._listed: list[str] = []
        """The ids of the rows' runs."""
        self._viewed: str | None = None
        self._filtered_at: int | None = None
        """The catalog's version when the filter last began, unless its text has changed since."""
        self._has_several_workflows = False
        self.table.set_rows([])
        self.count.hide()
        self.filter.clear()

    def depends_on(self, debugger: Debugger) -> object:
        return (
            debugger.history.catalog.version,
            debugger.history.selection and debugger.history.selection.segment,
            debugger.workflow.live,
        )

    def refresh(self, debugger: Debugger) -> str | None:
        catalog = debugger.history.catalog
        if self._outlines is None or self._outlines.catalog is not catalog:
            self._outlines = RunOutlines(catalog)
        self._has_several_workflows = (
            len({(run.record.target, run.record.workflow) for run in catalog.runs.values()}) > 1
        )
        if self.filter.text().strip():
            self._show(debugger, [run for run in self._listed if run in catalog.runs])
            if not self.is_working and self._filtered_at != catalog.version:
                self.start_work(self._apply_filter(debugger, self._outlines))
        else:
            self.count.hide()
            self._show(debugger, [*reversed(catalog.runs), *(id for id in catalog.problems if id not in catalog.runs)])
        return None if catalog.runs or catalog.problems else self.empty_text

    def _filter_anew(self) -> None:
        self.stop_work()
        self._filtered_at = None
        self.force_refresh()

    async def _apply_filter(self, debugger: Debugger, outlines: RunOutlines) -> None:
        """A new text's matches are shown as they are found. After a change in the store, all are shown at once."""
        catalog = outlines.catalog
        while self._filtered_at != catalog.version:
            is_new = self._filtered_at is None
            self._filtered_at = catalog.version
            matches = outlines.matching(list(reversed(catalog.runs.values())), self.filter.text(), _labels_of)
            found: list[str] = []
            shown_at = time.monotonic()
            # A miss is passed on as "", so that the list is brought up to date even while nothing is found.
            ids = (run.id if run else "" for run in matches)
            async for id in iterate_cooperatively(ids, self.session.scheduler.yield_to_ui):
                if id:
                    found.append(id)
                if is_new and time.monotonic() - shown_at > _SHOW_EVERY_SECONDS:
                    self._show_matches(debugger, found, f"{len(found):,} so far…")
                    shown_at = time.monotonic()
            total = counted(len(catalog.runs), "run")
            self._show_matches(debugger, found, f"{len(found):,} of {total}" if found else "No run matches")
            if debugger.workflow.is_running:  # the next refresh goes on, at the window's pace
                return

    def _show_matches(self, debugger: Debugger, found: list[str], count: str) -> None:
        self._show(debugger, [run for run in found if run in debugger.history.catalog.runs])
        self.count.show_text(count)

    def _show(self, debugger: Debugger, runs: list[str]) -> None:
        """Several selected runs stay selected, until another run is viewed."""
        selection = debugger.history.selection
        viewed = selection.segment.run if selection else None
        has_moved = viewed != self._viewed
        self._viewed = viewed
        chosen: set[str | None] = set(self._selected())
        if has_moved or len(chosen) < 2 or chosen.isdisjoint(runs):
            chosen = {viewed}
        self._listed = runs
        self.table.set_rows(LazyRows(len(runs), lambda index: self._row(debugger, runs[index])))
        numbers = [number for number, run in enumerate(runs) if run in chosen]
        if numbers != self.table.selected_numbers():
            self.table.select_numbers(numbers)
        if has_moved and numbers:
            self.table.bring_into_view(numbers[0])

    def _row(self, debugger: Debugger, id: str) -> RunRow:
        catalog = debugger.history.catalog
        run = catalog.runs.get(id)
        if run is None or id in catalog.problems or self._outlines is None:
            why = catalog.problems.get(id, "")
            return RunRow(id, id, "Damaged" if why else "Deleted", "failed", [RunOutline("failure", why)], "", why)
        try:
            sides = [self._outlines.input_of(run), self._outlines.result_of(run)]
        except StoreError as error:  # its name and status are known without the store
            sides = [RunOutline("failure", str(error))]
        remarks = [age(run.record.at)]
        if debugger.workflow.live is not None and debugger.workflow.live.run == id:
            remarks.append("live")
        elif run.owned:
            remarks.append("in another process")
        remarks.append(descent_of(catalog, run))
        if self._has_several_workflows:
            remarks.append(origin_of(run))
        began = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.record.at))
        hint = [
            f"{catalog.run_title(id)} · {began} · {counted(run.step, 'step')}",
            *(f"{LABELS[side.kind]}: {side.text}" for side in sides),
            run.reason,
            descent_of(catalog, run),
            f"{run.record.target or run.record.workflow} · {catalog.run_number(id)} · {id}",
            _KEYS,
        ]
        remark = " · ".join(filter(None, remarks))
        return RunRow(id, catalog.run_title(id), *status_of(run), sides, remark, "\n".join(filter(None, hint)))

    def _selected(self) -> list[str]:
        return [self._listed[number] for number in self.table.selected_numbers() if number < len(self._listed)]

    def _selected_runs(self) -> list[str]:
        """Without the rows that tell of other damage."""
        debugger = self.session.debugger
        return [id for id in self._selected() if debugger and debugger.history.catalog.is_run(id)]

    def _pick(self, run: str) -> None:
        if self.session.debugger is not None and run in self.session.debugger.history.catalog.runs:
            self.session.do(lambda debugger: debugger.history.select_run(run))

    def _pick_if_alone(self) -> None:
        if len(selected := self._selected()) == 1:
            self._pick(selected[0])

    def _pick_first(self) -> None:
        if self._listed:
            self._pick(self._listed[0])
            self.table.setFocus()

    def _name(self) -> None:
        if self.table.subject in self._selected_runs():
            ask_for_name(self, self.session, self.table.subject)

    def _delete(self) -> None:
        if selected := self._selected_runs():
            self._ask_to_delete(selected)

    def _ask_to_delete(self, runs: list[str]) -> None:
        self.session.do(lambda debugger: DeleteDialog(self, self.session, debugger, runs[::-1]))

    def _menu(self, run: str) -> MenuEntries:
        debugger = self.session.debugger
        if debugger is None or not debugger.history.catalog.is_run(run):
            return []
        selected = self._selected_runs()
        if len(selected) > 1 and run in selected:
            return [(f"Delete {len(selected):,} runs…", self._delete)]
        last: MenuEntries = [("Copy id", lambda: copy(run)), ("Delete…", lambda: self._ask_to_delete([run]))]
        if run not in debugger.history.catalog.runs:  # it is damaged
            return last
        compared = self.session.selection
        self._pick(run)
        entries: list[tuple[str, Callable[[], object]]] = [
            ("Name…", lambda: ask_for_name(self, self.session, run)),
            ("Export…", self._actions.export.trigger),
        ]
        if compared is not None and compared.segment.run != run:
            name = compared.catalog.run_name(compared.segment.run)
            entries.append((f"Compare with {name}", lambda: self.session.compare_asked.emit(compared.segment)))
        return [*entries, *last]


def _labels_of(run: RunInfo) -> str:
    """What a filter finds a run by, besides its name, its input and its result."""
    kind = "trial" if run.is_trial_fork else ""
    return f"{status_of(run)[0]} {origin_of(run)} {run.record.workflow} {kind}"
