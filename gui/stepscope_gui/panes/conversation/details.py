"""The bar that offers each executor's own lists and the last model calls, and counts the tokens."""

from collections.abc import Callable
from itertools import islice, takewhile

from PySide6.QtWidgets import QWidget

from stepscope.debug.agents.calls import AgentCall, AgentCallHistory, exchange_of, usage_of
from stepscope.debug.conversation.entries import EntryAtStep
from stepscope.debug.conversation.own_lists import said_in
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.chats import conversations
from stepscope.history.document import CheckpointData
from stepscope.values.parts import items_of
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.widgets.basics import Label, button, row
from stepscope_gui.widgets.chooser import Chooser

_WHOLE = "The whole conversation"
_MOST_CALLS = 50


class DetailsBar(QWidget):
    """The choice of what the pane shows, with the tokens and Copy."""

    def __init__(self, traces: TraceCache, changed: Callable[[], None], copy: Callable[[], None]) -> None:
        super().__init__()
        self._traces = traces
        self.chooser = Chooser("Conversation", changed)
        self.tokens = Label("", "dim", wrap=True, scale=0.92)
        layout = row(
            self.chooser.box, self.tokens, button("Copy", copy, hint="Copy all of it as text"), margins=(8, 6, 8, 2)
        )
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.hide()

    def chosen_at(self, selection: Selection, checkpoint: CheckpointData) -> list[EntryAtStep] | None:
        """The list or the call that the user chose. None for the whole conversation."""
        history = AgentCallHistory(
            selection.line, selection.position, lambda segment: self._traces.agent_calls(selection, segment)
        )
        counts = f"Tokens in step {checkpoint.step}: {usage_of(selection)}\nSo far: {history.usage}"
        self.tokens.setText(counts if history.usage else "")
        lists = {each.name: each for each in conversations(checkpoint)}
        calls = _last_calls(history)
        name = self.chooser.offer([_WHOLE, *lists, *calls], _WHOLE)
        if name in calls:
            messages, origin = exchange_of(selection.catalog.record_store, selection.tree.root, calls[name])
            return said_in(messages, messages, origin)
        if name not in lists:
            return None
        messages = items_of(lists[name].tree)
        parent = selection.parent()
        if parent is None or not lists[name].is_state:
            return said_in(messages, messages)
        return said_in(messages, next((items_of(each.tree) for each in conversations(parent) if each.name == name), []))


def _last_calls(history: AgentCallHistory) -> dict[str, AgentCall]:
    """The model calls of the last step that made any, in order."""
    newest = list(islice(history.calls("model"), _MOST_CALLS))
    calls = list(takewhile(lambda call: call.checkpoint == newest[0].checkpoint, newest))[::-1]
    named = {}
    for number, call in enumerate(calls, 1):
        which = f"Model call {number}" if len(calls) > 1 else "Model call"
        named[f"{which} of {call.executor}, step {call.step}"] = call
    return named
