"""What each executor of a step was given, and every edge that its messages came to: taken or not, and why."""

from stepscope.debug.agents.calls import usage_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.graph.node_names import NodeNames
from stepscope.history.document import CheckpointData
from stepscope.history.records import MessageRef
from stepscope_gui.panes.messages.rows import MessageRows
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, column
from stepscope_gui.widgets.link_list import LinkList
from stepscope_gui.widgets.pane import CheckpointPane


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
        names = None if self.session.shows_internals else NodeNames(selection.topology)
        self.table.set_rows(list(MessageRows(selection.catalog.reader, checkpoint, names)))
        self.table.set_current_row(None)
        return None

    def _show(self, ref: MessageRef) -> None:
        def show(debugger: Debugger) -> None:
            message = debugger.history.catalog.reader.record(ref.checkpoint).messages[ref.number]
            show_in_full(self, self.session, "Message", message.value)

        self.session.do(show)
