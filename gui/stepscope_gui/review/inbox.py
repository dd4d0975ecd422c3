"""Every open request in the store, oldest first."""

from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.chats import call_to_approve, one_line_summary
from stepscope.debug.queries.summaries import question_of
from stepscope.graph.node_names import NodeNames
from stepscope.values.display import preview
from stepscope_gui.panes.runs.labels import age, origin_of
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import column
from stepscope_gui.widgets.item_list import ItemList, ItemRow
from stepscope_gui.widgets.pane import Pane
from stepscope_gui.widgets.table import LazyRows


class InboxPane(Pane):
    """The pane that lists the open requests of all runs."""

    title = "Inbox"
    empty_text = "Nobody is waiting for an answer.\nOpen requests of every run in this store appear here."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = ItemList("Inbox")
        self.set_content(column(self.table, margins=(0, 4, 0, 0)), self.table)
        self.table.row_activated.connect(session.inbox_asked)
        self.table.clicked.connect(lambda: session.inbox_asked.emit(self.table.subject or ""))
        self.table.clock.timeout.connect(self.force_refresh)
        self.reset()

    def reset(self) -> None:
        self.table.set_rows([])
        self._followed = ""

    def depends_on(self, debugger: Debugger) -> object:
        return debugger.history.catalog.version, self.session.request

    def refresh(self, debugger: Debugger) -> str | None:
        catalog = debugger.history.catalog
        requests = catalog.inbox()
        names = NodeNames(None if self.session.shows_internals else debugger.topology)

        def item(index: int) -> ItemRow:
            request = requests[index]
            run = catalog.runs.get(request.run)
            port = names.name(request.record.port)
            title = f"{port} · {catalog.run_name(request.run)} · {origin_of(run) if run else 'damaged'}"
            hint = f"{title}\n{run.record.workflow if run else ''}: {preview(request.record.data, 600)}"
            return ItemRow(
                request.id,
                title,
                age(request.record.at),
                "changed",
                one_line_summary(
                    call_to_approve(request.record.data) or question_of(request), 120, quote=False, terse=True
                ),
                hint,
                names=[port],
            )

        # The mark stays with its request as rows go, and moves to each that is asked.
        is_new = self.session.request != self._followed
        marked = self.session.request if is_new else self.table.subject
        self._followed = self.session.request
        self.table.set_rows(LazyRows(len(requests), item))
        self.table.set_current_row(
            next((row for row, each in enumerate(requests) if each.id == marked), None), scroll=is_new
        )
        return None if requests else catalog.problems.get("requests", self.empty_text)
