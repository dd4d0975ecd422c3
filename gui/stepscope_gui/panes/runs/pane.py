"""The runs in the store, newest first."""

from collections.abc import Callable

from stepscope.debug.debugger import Debugger
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.runs import RunInfo
from stepscope_gui.panes.runs.labels import age, origin_of, status_of
from stepscope_gui.panes.runs.threads import thread_button
from stepscope_gui.shell.actions import Actions
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.item_list import ItemList, ItemRow
from stepscope_gui.widgets.menus import MenuEntries, copy
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import LazyRows


class RunsPane(Pane):
    """The pane that lists the runs in the store."""

    title = "Runs"
    empty_text = "Runs are kept here, also after you quit.\nPress Run (F5) to make one."

    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(session)
        self._actions = actions
        self.table = ItemList("Runs")
        self.set_content(column(thread_button(self, session), self.table, margins=(0, 4, 0, 0)), self.table)
        self.table.row_selected.connect(self._pick)
        self.table.menu_for = self._menu
        self.table.clock.timeout.connect(self.force_refresh)

    def reset(self) -> None:
        self.table.set_rows([])

    def depends_on(self, debugger: Debugger) -> object:
        return (
            debugger.history.catalog.version,
            debugger.history.selection and debugger.history.selection.segment,
            debugger.workflow.live,
        )

    def refresh(self, debugger: Debugger) -> str | None:
        runs = list(reversed(debugger.history.catalog.runs.values()))
        damaged = [
            ItemRow(None, name, "Damaged", "failed", why) for name, why in debugger.history.catalog.problems.items()
        ]
        count = len(runs) + len(damaged)
        self.table.set_rows(
            LazyRows(count, lambda i: _item(debugger, runs[i]) if i < len(runs) else damaged[i - len(runs)])
        )
        selection = debugger.history.selection
        viewed = selection.segment.run if selection else None
        row = next((index for index, run in enumerate(runs) if run.id == viewed), None)
        self.table.set_current_row(row, scroll=viewed != self.table.subject)
        return None if count else self.empty_text

    def _pick(self, run: str) -> None:
        self.session.do(lambda debugger: debugger.history.select_run(run))

    def _menu(self, run: str) -> MenuEntries:
        compared = self.session.selection
        self._pick(run)
        entries: list[tuple[str, Callable[[], object]]] = [("Export…", self._actions.export.trigger)]
        if compared is not None and compared.segment.run != run:
            name = compared.catalog.run_name(compared.segment.run)
            entries.append((f"Compare with {name}", lambda: self.session.compare_asked.emit(compared.segment)))
        return [*entries, ("Copy id", lambda: copy(run))]


def _item(debugger: Debugger, run: RunInfo) -> ItemRow:
    catalog = debugger.history.catalog
    live = debugger.workflow.live
    remarks = [f"step {run.step}", age(run.record.at)]
    if live is not None and live.run == run.id:
        remarks.append("live")
    elif run.owned:
        remarks.append("in another process")
    if run.is_trial_fork:
        remarks.append("a trial's fork")
    if after := run.branches[0].after:
        remarks.append(f"the turn after {catalog.run_name(after)}")
    elif origin := run.branches[0].origin:
        remarks.append(f"from {catalog.run_name(split_checkpoint_id(origin)[0])}")
    title = f"{catalog.run_name(run.id).capitalize()} · {origin_of(run)}"
    return ItemRow(
        run.id, title, *status_of(run), " · ".join(remarks), f"{run.id}\n{run.record.target}\n{run.reason}".strip()
    )
