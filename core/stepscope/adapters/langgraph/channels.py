"""What LangGraph's checkpoints mean: which channels are state, and how writes become messages along edges.

These names are part of its stored format, so this works without LangGraph.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedJoin, ObservedMessage
from stepscope.adapters.common.workflow import segment
from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.topology import EdgeInfo, Topology, child_of, parent_of
from stepscope.history.records import Route
from stepscope.values.tree import MISSING, PAYLOAD, Tree

START = "__start__"
END = "__end__"
SENDS = "__pregel_tasks"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
ERROR = "__error__"
HANDLED = "__error_source_node__"
"""Written beside the error of a task whose error handler takes over."""
WAKE = "branch:to:"
JOIN = "join:"
NO_TASK = "00000000-0000-0000-0000-000000000000"

Write = tuple[str, str, Any]
"""A task's id, a channel, and what the task wrote to it."""

TAKEN = "taken"
"""In place of the fingerprint of an edge that nothing declares, but that a run took."""
IMPLIED = "implied"
"""In place of that of the edge to the end from a node that declares none."""


def is_state(channel: str) -> bool:
    return channel in ("__root__", "__previous__") or not channel.startswith(("__", WAKE, JOIN))


def is_result(channel: str) -> bool:
    """Whether a write to it shows that its task has finished."""
    return channel not in (INTERRUPT, RESUME, ERROR, HANDLED)


def kept_writes(writes: Iterable[Write]) -> list[Write]:
    """Those that still count when their step goes on. A task that failed runs again, unless its error was handled."""
    writes = [each for each in writes if each[0] != NO_TASK]
    handled = {task for task, channel, _ in writes if channel == HANDLED}
    failed = {task for task, channel, _ in writes if channel == ERROR} - handled
    return [each for each in writes if each[0] not in failed or each[1] in (INTERRUPT, RESUME)]


def numbered(versions: dict[str, Any]) -> dict[str, Any]:
    """Savers write versions as numbers, or as text that begins with one."""
    return {name: int(each.partition(".")[0]) if isinstance(each, str) else each for name, each in versions.items()}


def sources_of(join: str, nodes: Iterable[str]) -> list[str]:
    """The sources that a fan-in's channel names. It puts "+" between them, which the names of `nodes` may have too."""
    pieces = join.removeprefix(JOIN).rpartition(":")[0].split("+")
    compound = sorted({node for node in nodes if "+" in node}, key=len, reverse=True)
    sources: list[str] = []
    while pieces:
        fitting = (node for node in compound if node.split("+") == pieces[: node.count("+") + 1])
        source = next((node for node in fitting if node not in sources), pieces[0])
        sources.append(source)
        del pieces[: source.count("+") + 1]
    return sources


def frame_of(checkpoint: dict[str, Any], path: str, owner: str, values: dict[str, Tree]) -> dict[str, Tree]:
    """All that a graph needs in order to go on, but for its state, which is in `shared` under `owner`."""
    return {
        "path": path,
        "owner": owner,
        "checkpoint": {key: checkpoint.get(key) for key in ("v", "id", "step", "updated_channels")},
        "versions": numbered(checkpoint["channel_versions"]),
        "seen": {node: numbered(versions) for node, versions in checkpoint["versions_seen"].items()},
        "channels": {name: tree for name, tree in values.items() if not is_state(name)},
        "writes": [],
        "asks": {},
        "answers": {},
        "tasks": [],
        "begun": False,
    }


def owner_for(snapshot: FrameworkSnapshot, namespace: str, path: str) -> str:
    """Where a graph's state is shown. Several Sends may run the same subgraph at once."""
    if namespace in snapshot.frames:
        return str(snapshot.frames[namespace]["owner"])
    taken = {frame["owner"] for frame in snapshot.frames.values()}
    return next(name for name in (path, *(f"{path}#{n}" for n in range(2, len(taken) + 2))) if name not in taken)


def forget_children(snapshot: FrameworkSnapshot, parent: str) -> None:
    """When a graph's step ends. A subgraph that remembers its calls stays: its namespace names no task."""
    for namespace, frame in list(snapshot.frames.items()):
        if namespace.startswith(f"{parent}|" if parent else "") and ":" in namespace:
            del snapshot.frames[namespace]
            snapshot.observed_messages.pop(namespace, None)
            snapshot.joins = {
                name: join for name, join in snapshot.joins.items() if parent_of(join.target) != frame["path"]
            }
            if frame["owner"] != frame["path"]:
                snapshot.shared.pop(frame["owner"], None)


class FinishedTask(NamedTuple):
    """A task of the step that has ended, with what it wrote to each channel."""

    node: str
    node_call: NodeCall | None
    writes: Sequence[tuple[str, Tree]]

    @property
    def update(self) -> dict[str, Tree]:
        return {channel: tree for channel, tree in self.writes if is_state(channel)}


class DueTask(NamedTuple):
    """A task of the next step. `sent` is what a Send gives it."""

    node: str
    sent: Tree = MISSING


class ChannelRouter:
    """The router that works out the messages of one graph's step. `taken` gets the edges that they went along."""

    def __init__(self, snapshot: FrameworkSnapshot, topology: Topology, path: str, owner: str) -> None:
        self._snapshot = snapshot
        self._topology = topology
        self._path = path
        self._owner = owner
        self.observed_messages: list[ObservedMessage] = []
        self.taken: list[tuple[str, str]] = []

    def _at(self, node: str) -> str:
        return child_of(self._path, segment(node))

    def route(self, ran: Iterable[FinishedTask], due: Sequence[DueTask], input: Tree = None) -> list[ObservedMessage]:
        """Returns the message that each of `due` gets."""
        triggered = {each.node for each in due if each.sent is MISSING}
        for each in ran:
            self._send(each, triggered)
        sends = [message for message in self.observed_messages if message.routes[0].reason == _SEND]
        return [self._message_for(each, sends, input) for each in due]

    def _send(self, ran: FinishedTask, triggered: set[str]) -> None:
        source = self._at(ran.node)
        edges = {edge.target: edge for edge in self._topology.edges if edge.source == source}
        message = ObservedMessage(source, ran.update, [], ran.node_call)
        sends = []
        for channel, tree in ran.writes:
            if channel == SENDS:
                node = tree[PAYLOAD]["node"]
                value = tree[PAYLOAD]["arg"]
                sends.append(ObservedMessage(source, value, [self._to(node, _SEND)], ran.node_call))
            elif channel.startswith(JOIN):
                node = channel.rpartition(":")[2]
                self._hold(message, node, self._sources_of(channel, node), "held for the fan-in")
            elif channel.startswith(WAKE) and (node := channel.removeprefix(WAKE)) in triggered:
                message.routes.append(self._to(node, _reason(edges.get(self._at(node)))))
            elif channel.startswith(WAKE):
                self._hold(message, node, [], "deferred until all else has run")
        end = edges.get(self._at(END))
        has_end = self._topology.node(self._at(END)) is not None
        leads_nowhere = not (message.routes or sends)
        always_ends = end is not None and end.kind != "switch" and end.code != IMPLIED
        if has_end and (leads_nowhere or always_ends):
            message.routes.append(Route(self._at(END), "buffered", "the graph ends here"))
        if source == START and sends and not message.routes:  # a run's first message is its input
            message.routes.append(Route(sends[0].routes[0].target, "buffered", "the Sends were made from it"))
        targets = [route.target for each in (message, *sends) for route in each.routes]
        self.taken += [(source, target) for target in targets]
        if message.routes:
            not_chosen = [edge for edge in edges.values() if edge.kind == "switch" and edge.target not in targets]
            message.routes += [Route(edge.target, "dropped", "it was not chosen") for edge in not_chosen]
            self.observed_messages.append(message)
        self.observed_messages += sends

    def _sources_of(self, join: str, node: str) -> list[str]:
        target = self._at(node)
        known = [edge.source for edge in self._topology.edges if edge.target == target and edge.kind == "fan-in"]
        return list(map(self._at, sources_of(segment(join), [path.rpartition("/")[2] for path in known])))

    def _to(self, node: str, reason: str) -> Route:
        info = self._topology.node(self._at(node))
        return Route(self._at(node), "delivered", reason, info.start if info else "")

    def _hold(self, message: ObservedMessage, node: str, sources: list[str], reason: str) -> None:
        """A deferred node waits for no sources in particular."""
        target = self._at(node)
        message.routes.append(Route(target, "buffered", reason))
        join = self._snapshot.joins.setdefault(self._join_name(sources, target), ObservedJoin(target, sources, {}))
        join.held[message.source] = [message]

    def _join_name(self, sources: list[str], target: str) -> str:
        return f"{', '.join(sources) or 'deferred'} → {target}{self._owner.removeprefix(self._path)}"

    def _message_for(self, due: DueTask, sends: list[ObservedMessage], input: Tree) -> ObservedMessage:
        target = self._at(due.node)
        if due.sent is MISSING:
            candidates = [*self._joined(due.node), *(each for each in self.observed_messages if each not in sends)]
        else:
            candidates = sends
        for message in candidates:
            if any(route.target == target and route.status == "delivered" for route in message.routes):
                if message in sends:
                    sends.remove(message)
                return message
        value = input if due.sent is MISSING else due.sent
        self.observed_messages.append(ObservedMessage("", value, [self._to(due.node, "the run's input")]))
        return self.observed_messages[-1]

    def _joined(self, node: str) -> list[ObservedMessage]:
        joined_messages = []
        for name, join in list(self._snapshot.joins.items()):
            is_ours = name == self._join_name(join.sources, self._at(node))
            if is_ours and join.held.keys() >= set(join.sources):
                del self._snapshot.joins[name]
                parts = [message for source in join.sources or join.held for message in join.held[source]]
                route = self._to(node, "the fan-in is complete" if join.sources else "all else has run")
                values = [part.value for part in parts]
                sources = [part.source for part in parts]
                joined_messages.append(ObservedMessage("", values, [route], parts=parts, joined=sources))
        self.observed_messages += joined_messages
        return joined_messages


_SEND = "a Send gave it this"


def _reason(edge: EdgeInfo | None) -> str:
    if edge is not None and edge.kind != "switch":
        return UNCONDITIONAL
    if edge is not None and edge.label:
        return f"it was chosen: {edge.label}"
    return "it was chosen"


def task_entry(id: str, node: str, message: ObservedMessage, send: int | None) -> Tree:
    """What a frame keeps of a task's message. `send` is its index among the Sends."""
    return {
        "id": id,
        "node": node,
        "source": message.source,
        "value": message.value,
        "joined": message.joined,
        "send": send,
    }
