"""What each executor of a step was given, and every edge that its messages came to: taken or not, and why."""

from collections.abc import Iterator

from stepscope.debug.agents.calls import usage_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.provenance import received, routes_of, sender_of
from stepscope.debug.queries.summaries import duration
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message, MessageRef, Route
from stepscope.values.display import preview
from stepscope_gui.panes.state.artifacts import show_in_full
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, column
from stepscope_gui.widgets.link_list import LinkList, LinkRow
from stepscope_gui.widgets.pane import CheckpointPane

_VERDICTS = {"delivered": ("taken", "accent"), "buffered": ("held", "changed"), "dropped": ("not taken", "dim")}
_WIDTH = 120


class MessagesPane(CheckpointPane):
    """The pane that lists the messages that the selected step received and sent."""

    title = "Messages"
    empty_text = "What a step was given, and which edges it took, appears here.\nPress Run (F5) or Step (F10)."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading = Label("", "dim")
        self.tokens = Label("", "dim", wrap=True)
        self.table = LinkList("Messages")
        self.set_content(column(column(self.heading, self.tokens, margins=PANE_MARGINS), self.table, gap=4), self.table)
        self.table.row_selected.connect(session.why_asked)
        self.table.row_activated.connect(self._show)

    def reset(self) -> None:
        self.table.set_rows([])

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        self.heading.setText(f"Step {checkpoint.step}: what came in, and what went out")
        usage = usage_of(selection)
        self.tokens.show_text(f"Tokens: {usage}" if usage else "")
        self.table.set_rows(list(_links(selection, checkpoint)))
        self.table.set_current_row(None)
        return None

    def _show(self, ref: MessageRef) -> None:
        def show(debugger: Debugger) -> None:
            message = debugger.history.catalog.reader.record(ref.checkpoint).messages[ref.number]
            show_in_full(self, self.session, "Message", message.value)

        self.session.do(show)


def _links(selection: Selection, checkpoint: CheckpointData) -> Iterator[LinkRow]:
    """In the order of events: answers are routed, then handlers get their messages, then what they sent is routed."""
    routes = list(routes_of(checkpoint.id, checkpoint.record))
    yield from (_routed(*each) for each in routes if each[0].number < checkpoint.record.early)
    for call, delivery in received(selection.catalog.reader, checkpoint.id, checkpoint.record):
        if delivery is not None:
            took = f", in {duration(call.took)}" if call.took else ""
            remark = f"{call.executor} got it from {sender_of(delivery.message)}{took}"
            yield LinkRow(delivery.ref, "handled", preview(delivery.message.value, _WIDTH), remark, "done")
    yield from (_routed(*each) for each in routes if each[0].number >= checkpoint.record.early)
    for call in checkpoint.record.calls:
        yield from (
            LinkRow(None, "output", preview(each, _WIDTH), f"from {call.executor}", "done") for each in call.outputs
        )


def _routed(ref: MessageRef, message: Message, route: Route) -> LinkRow:
    verdict, role = _VERDICTS[route.status]
    source = message.source
    if not source:
        source = "fan-in" if message.joined else "input"
    edge = f"{source} → {route.target or 'nowhere'}"
    return LinkRow(ref, verdict, f"{edge}  {preview(message.value, _WIDTH)}", route.reason, role)
