"""The queue of Review mode: the requests of all runs that wait, and those that were answered."""

from PySide6.QtCore import Signal

from stepscope.debug.debugger import Debugger
from stepscope.debug.review.wording import request_title
from stepscope_gui.panes.runs.labels import age
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.item_list import ItemList, ItemRow
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import LazyRows


class QueuePane(Pane):
    """The pane that lists the requests of all runs. One of them is the current one."""

    title = "Queue"
    empty_text = "Nobody is waiting for an answer.\nOpen requests of every run in this store appear here."
    current_changed = Signal()
    activated = Signal()
    """Enter was pressed on the current request."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.current = ""
        """The id of the request that is shown. Empty if there is none."""
        self._ids: list[str] = []
        self.table = ItemList("Requests")
        self.set_content(column(self.table, margins=(0, 4, 0, 0)), self.table)
        self.table.row_selected.connect(self.select)
        self.table.row_activated.connect(lambda: self.activated.emit())
        self.table.clock.timeout.connect(self.force_refresh)

    def reset(self) -> None:
        self._ids = []
        self.table.set_rows([])
        self.select("")

    def select(self, id: str) -> None:
        """Make it the current one, and bring it into view, whichever list has it."""
        self.table.set_current_row(self._ids.index(id) if id in self._ids else None)
        if id != self.current:
            self.current = id
            self.current_changed.emit()

    def move_on(self) -> None:
        """To the next one that waits, and after the last to the first."""
        others = [id for id in self._ids if id != self.current]
        place = self._ids.index(self.current) if self.current in self._ids else 0
        self.select(others[place % len(others)] if others else "")

    def move(self, by: int) -> None:  # type: ignore[override]
        """To a later row of the list that is shown, or an earlier one. It stops at the ends."""
        if self.current in self._ids:
            self.select(self._ids[max(0, min(self._ids.index(self.current) + by, len(self._ids) - 1))])

    def focus_filter(self) -> None:
        self.table.setFocus()

    def show_list(self, *, answered: bool) -> None:
        """Show the Answered list, or the Waiting list."""

    def toggle_list(self) -> None:
        """Show the other list."""

    def position_text(self) -> str:
        """For the status bar."""
        return f"{self._ids.index(self.current) + 1} of {len(self._ids)}" if self.current in self._ids else ""

    def depends_on(self, debugger: Debugger) -> object:
        return debugger.history.catalog.version, debugger.drafts.version

    def refresh(self, debugger: Debugger) -> str | None:
        catalog = debugger.history.catalog
        requests = catalog.inbox()

        def item(index: int) -> ItemRow:
            request = requests[index]
            where = f"{request.record.port} · {catalog.run_name(request.run)}"
            return ItemRow(request.id, request_title(request), age(request.record.at), "dim", where)

        self._ids = [each.id for each in requests]
        self.table.set_rows(LazyRows(len(requests), item))
        self.select(self.current or next(iter(self._ids), ""))
        return None if requests else catalog.problems.get("requests", self.empty_text)
