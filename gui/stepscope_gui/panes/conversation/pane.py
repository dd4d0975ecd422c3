"""The conversations at the selected checkpoint, what a model was last sent, and the tokens taken."""

from itertools import islice, takewhile

from PySide6.QtGui import QGuiApplication

from stepscope.debug.agents.calls import AgentCall, AgentCallHistory, exchange_of, usage_of
from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.chats import ChatTurn, conversations, transcript, turn_of
from stepscope.debug.queries.find_by_shape import items_of
from stepscope.history.document import CheckpointData
from stepscope.values.tree import Tree
from stepscope_gui.panes.conversation.bubbles import Bubble, Bubbles
from stepscope_gui.panes.timeline.trace_cache import TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.basics import PANE_MARGINS, Label, button, column, row
from stepscope_gui.widgets.chooser import Chooser
from stepscope_gui.widgets.pane import CheckpointPane

_PAGE = 40
_MOST_CALLS = 50


class ConversationPane(CheckpointPane):
    """The pane that shows a conversation at the selected checkpoint, or a model call as one."""

    title = "Conversation"
    empty_text = "There is no conversation at this step. Select a later one."

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__(session)
        self._traces = traces
        self.chooser = Chooser("Conversation", self.force_refresh)
        self.bubbles = Bubbles()
        self.tokens = Label("", "dim", wrap=True, scale=0.92)
        self.earlier = button("Show earlier messages", self._show_earlier)
        copy = button("Copy", self._copy, hint="Copy the whole conversation as text")
        head = column(row(self.chooser.box, copy), self.tokens, self.earlier, margins=PANE_MARGINS)
        self.set_content(column(head, self.bubbles, gap=0), self.bubbles)
        self.reset()

    def reset(self) -> None:
        self.chooser.forget()
        self.bubbles.show_bubbles([], to_end=True)
        self._messages: list[Tree] = []
        self._subject = ("", "")
        self._most = _PAGE

    def depends_on(self, debugger: Debugger) -> object:
        return (
            super().depends_on(debugger),
            self._traces.version,
            debugger.console.chunks[-1:],
            len(debugger.console.chunks),
        )

    def _show_earlier(self) -> None:
        self._most *= 4
        self.force_refresh()

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(transcript([turn_of(each) for each in self._messages]))

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        call_history = AgentCallHistory(
            selection.line, selection.position, lambda segment: self._traces.agent_calls(selection, segment)
        )
        parent = selection.parent()
        streaming = _streaming(self.session.debugger, selection, checkpoint)
        before = {}
        if parent is not None:
            before = {each.name: items_of(each.tree) for each in conversations(parent)}
        found = conversations(checkpoint)
        calls = _last_calls(call_history)
        now = {each.name: items_of(each.tree) for each in found}
        if not (now or calls or streaming):
            return self.empty_text
        # What this step added to is the likeliest to be looked for.
        kept = sorted((each.name for each in found if each.is_state), key=lambda name: -len(now[name]))
        changed = [name for name in kept if now[name] != before.get(name)]
        called = [name for name, call in calls.items() if call.checkpoint == checkpoint.id]
        passing = sorted(now, key=lambda name: -len(now[name]))
        usual = [*changed, *called[-1:], *kept, *passing, *reversed(calls), "The step in progress"][0]
        name = self.chooser.offer([*now, *calls] or [usual], usual)

        origin = ""
        if name in calls:
            self._messages, origin = exchange_of(selection.catalog.record_store, selection.tree.root, calls[name])
        else:
            self._messages = now.get(name, [])
        first = max(len(self._messages) - self._most, 0)
        if name in calls:
            remarks = {len(self._messages) - 1: origin}
        else:
            old = before.get(name, []) if parent and name in kept else self._messages
            remarks = {i: "new" for i, each in enumerate(self._messages[first:], first) if _is_new(each, i, old)}
        bubbles = [Bubble(turn_of(each), remarks.get(i, "")) for i, each in enumerate(self._messages[first:], first)]
        self.bubbles.show_bubbles([*bubbles, *streaming], to_end=self._subject != (name, checkpoint.id))
        self._subject = name, checkpoint.id
        self.earlier.setVisible(first > 0)
        usage = usage_of(selection)
        if call_history.usage:
            self.tokens.show_text(f"Tokens in step {checkpoint.step}: {usage}\nSo far: {call_history.usage}")
        else:
            self.tokens.show_text("")
        return None


def _is_new(message: Tree, index: int, old: list[Tree]) -> bool:
    """A compaction moves the messages that it keeps."""
    if index < len(old):
        return message != old[index] and message not in old
    return True


def _last_calls(call_history: AgentCallHistory) -> dict[str, AgentCall]:
    """The model calls of the last step that made any, in order."""
    newest = list(islice(call_history.calls("model"), _MOST_CALLS))
    calls = list(takewhile(lambda call: call.checkpoint == newest[0].checkpoint, newest))[::-1]
    named = {}
    for number, call in enumerate(calls, 1):
        which = f"Model call {number}" if len(calls) > 1 else "Model call"
        named[f"{which} of {call.executor}, step {call.step}"] = call
    return named


def _streaming(debugger: Debugger | None, selection: Selection, checkpoint: CheckpointData) -> list[Bubble]:
    if debugger is None or not selection.is_present or debugger.console.run != selection.segment.run:
        return []
    pieces: dict[str, list[str]] = {}
    for chunk in debugger.console.chunks:
        if chunk.step == checkpoint.step + 1 and chunk.note.kind == "stream":
            pieces.setdefault(chunk.executor, []).append(chunk.note.text)
    return [Bubble(ChatTurn("assistant", "".join(texts), executor), "writing…") for executor, texts in pieces.items()]
