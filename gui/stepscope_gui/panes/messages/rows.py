"""The rows of the Messages pane."""

from collections.abc import Iterator

from stepscope.debug.queries.broadcasts import is_broadcast
from stepscope.debug.queries.phrases import message_text, own_outputs
from stepscope.debug.queries.provenance import received, routes_of, sender_of
from stepscope.debug.queries.step_story import taken
from stepscope.debug.queries.summaries import WIDTH, duration
from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.node_names import NodeNames
from stepscope.graph.node_roles import EXIT
from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.reader import Reader
from stepscope.history.records import Message, MessageRef, Route
from stepscope.values.display import preview
from stepscope.values.tree import Tree
from stepscope_gui.widgets.link_list import LinkRow

_VERDICTS = {"delivered": ("taken", "accent"), "buffered": ("held", "changed"), "dropped": ("not taken", "dim")}
_LONGEST_BESIDE_EDGE = 14
"""A longer message goes on the second line."""


class MessageRows:
    """One step's messages, in the order of events. With `names`, the broadcasts in and those out are one row each."""

    def __init__(self, reader: Reader, checkpoint: CheckpointData, names: NodeNames | None) -> None:
        self._reader = reader
        self._checkpoint = checkpoint
        self._is_plain = names is not None
        self._names = names or NodeNames()

    def __iter__(self) -> Iterator[LinkRow]:
        """Answers are routed, then handlers get their messages, then what they sent is routed."""
        record = self._checkpoint.record
        routes = [each for each in routes_of(self._checkpoint.id, record) if not self._is_quiet(each[1])]
        yield from (self._routed(*each) for each in routes if each[0].number < record.early)
        yield from self._handled()
        yield from (self._routed(*each) for each in routes if each[0].number >= record.early)
        for call in record.calls:
            name = self._names.name(call.executor)
            outputs = own_outputs(call, self._names) if self._is_plain else call.outputs
            yield from (self._row(None, "output", self._text(each), f"from {name}", "done", name) for each in outputs)
        broadcasts = [(number, each) for number, each in enumerate(record.messages) if self._is_quiet(each)]
        if broadcasts:
            ref = MessageRef(self._checkpoint.id, broadcasts[0][0])
            targets = self._listed([path for _, each in broadcasts for path in taken(each)])
            yield self._row(ref, "broadcast", f"to {targets}", "it keeps their histories in step", "dim")

    def _is_quiet(self, message: Message) -> bool:
        return self._is_plain and is_broadcast(message)

    def _listed(self, paths: list[str]) -> str:
        return ", ".join(map(self._names.name, dict.fromkeys(paths))) or "nobody"

    def _text(self, value: Tree) -> str:
        if not self._is_plain:
            return preview(value, WIDTH)
        return message_text(value, WIDTH)

    def _row(self, ref: MessageRef | None, lead: str, value: str, remark: str, role: str, *names: str) -> LinkRow:
        return LinkRow(ref, lead, value, remark, role, names=names, is_prose=self._is_plain)

    def _handled(self) -> Iterator[LinkRow]:
        heard: dict[str, MessageRef] = {}
        for call, delivery in received(self._reader, self._checkpoint.id, self._checkpoint.record):
            if delivery is None:
                continue
            if self._is_quiet(delivery.message):
                heard[call.executor] = delivery.ref
                continue
            receiver = self._names.name(call.executor)
            sender = self._beside(call.executor, delivery.message.source) or sender_of(delivery.message)
            took = f", in {duration(call.took)}" if call.took else ""
            remark = f"{receiver} got it from {sender}{took}"
            text = self._text(delivery.message.value) or "no message"
            yield self._row(delivery.ref, "handled", text, remark, "done", receiver, sender)
        if heard:
            ref = next(iter(heard.values()))
            yield self._row(ref, "broadcast", f"heard by {self._listed(list(heard))}", "it asks for no reply", "dim")

    def _beside(self, named: str, path: str) -> str:
        """A node in the same group as one that is named goes by its title."""
        is_near = self._is_plain and parent_of(named) == parent_of(path)
        return self._names.title(path) if is_near else self._names.name(path)

    def _routed(self, ref: MessageRef, message: Message, route: Route) -> LinkRow:
        is_at_exit = route.status == "buffered" and self._names.role(route.target) == EXIT
        verdict, role = _VERDICTS["delivered" if is_at_exit else route.status]
        source = self._names.name(message.source)
        if not source:
            source = "fan-in" if message.joined else "input"
        target = self._beside(message.source, route.target) or "nowhere"
        edge = f"{source} → {target}"
        text = self._text(message.value)
        reason = route.reason.removesuffix(": goto") if self._is_plain else route.reason
        if not self._is_plain or len(text) <= _LONGEST_BESIDE_EDGE:
            return self._row(ref, verdict, f"{edge}  {text}".rstrip(), reason, role, source, target)
        parts = [reason, text] if route.status == "dropped" else [text, "" if reason == UNCONDITIONAL else reason]
        return self._row(ref, verdict, edge, " · ".join(filter(None, parts)), role, source, target)
