"""What each executor of a step was given, and every edge that its messages came to: taken or not, and why."""

from collections.abc import Iterator

from stepscope.debug.agent_calls import usage_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.provenance import received, routes_of, sender_of
from stepscope.debug.summaries import duration
from stepscope.debug.viewpoint import Viewpoint
from stepscope.history.moment import Moment
from stepscope.history.records import Message, MessageRef, Route
from stepscope.values.display import preview
from stepscope_gui.session import Session
from stepscope_gui.state.artifacts import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, column
from stepscope_gui.widgets.link_list import Link, LinkList
from stepscope_gui.widgets.pane import MomentPane

_VERDICTS = {"delivered": ("taken", "accent"), "buffered": ("held", "changed"), "dropped": ("not taken", "dim")}
_WIDTH = 120


class MessagesPane(MomentPane):
    title = "Messages"
    when_empty = "What a step was given, and which edges it took, appears here.\nPress Run (F5) or Step (F10)."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading, self.tokens = Label("", "dim"), Label("", "dim", wrap=True)
        self.table = LinkList("Messages")
        self.set_content(column(column(self.heading, self.tokens, margins=PANE_MARGINS), self.table, gap=4), self.table)
        self.table.picked.connect(session.why_asked)
        self.table.entered_row.connect(self._show)

    def reset(self) -> None:
        self.table.set_rows([])

    def show_moment(self, view: Viewpoint, moment: Moment) -> str | None:
        self.heading.setText(f"Step {moment.step}: what came in, and what went out")
        usage = usage_of(view.catalog.reader, view.tree.root, moment.record)
        self.tokens.show_text(f"Tokens: {usage}" if usage else "")
        self.table.set_rows(list(_links(view, moment)))
        self.table.mark(None)
        return None

    def _show(self, ref: MessageRef) -> None:
        def show(debugger: Debugger) -> None:
            message = debugger.catalog.reader.record(ref.checkpoint).messages[ref.number]
            show_in_full(self, self.session, "Message", message.value)

        self.session.do(show)


def _links(view: Viewpoint, moment: Moment) -> Iterator[Link]:
    """In the order of events: answers are routed, then handlers get their messages, then what they sent is routed."""
    routes = list(routes_of(moment.id, moment.record))
    yield from (_routed(*each) for each in routes if each[0].number < moment.record.early)
    for call, delivery in received(view.catalog.reader, moment.id, moment.record):
        if delivery is not None:
            took = f", in {duration(call.took)}" if call.took else ""
            remark = f"{call.executor} got it from {sender_of(delivery.message)}{took}"
            yield Link(delivery.ref, "handled", preview(delivery.message.value, _WIDTH), remark, "done")
    yield from (_routed(*each) for each in routes if each[0].number >= moment.record.early)
    for call in moment.record.calls:
        yield from (
            Link(None, "output", preview(each, _WIDTH), f"from {call.executor}", "done") for each in call.outputs
        )


def _routed(ref: MessageRef, message: Message, route: Route) -> Link:
    verdict, role = _VERDICTS[route.status]
    edge = f"{message.source or ('fan-in' if message.joined else 'input')} → {route.target or 'nowhere'}"
    return Link(ref, verdict, f"{edge}  {preview(message.value, _WIDTH)}", route.reason, role)
