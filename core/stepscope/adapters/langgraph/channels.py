"""What LangGraph's checkpoints mean: which channels are state, and how writes become messages along edges.

These names are part of its stored format, so this works without LangGraph.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stepscope.adapters.common.snapshot import Join, Parcel, Scene, Work
from stepscope.adapters.common.workflow import segment
from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.topology import EdgeInfo, Topology, child_of, parent_of
from stepscope.history.records import Route
from stepscope.values.tree import MISSING, PAYLOAD, Tree

START = "__start__"
END = "__end__"
SENDS = "__pregel_tasks"
INTERRUPT = "__interrupt__"
ERROR = "__error__"
WAKE = "branch:to:"
JOIN = "join:"
NO_TASK = "00000000-0000-0000-0000-000000000000"

TAKEN = "taken"
"""In place of the fingerprint of an edge that nothing declares, but that a run took."""
IMPLIED = "implied"
"""In place of that of the edge to the end from a node that declares none."""


def is_state(channel: str) -> bool:
    return channel in ("__root__", "__previous__") or not channel.startswith(("__", WAKE, JOIN))


def numbered(versions: dict[str, Any]) -> dict[str, Any]:
    """Savers write versions as numbers, or as text that begins with one."""
    return {name: int(each.partition(".")[0]) if isinstance(each, str) else each for name, each in versions.items()}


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


def owner_for(scene: Scene, namespace: str, path: str) -> str:
    """Where a graph's state is shown. Several Sends may run the same subgraph at once."""
    if namespace in scene.frames:
        return str(scene.frames[namespace]["owner"])
    taken = {frame["owner"] for frame in scene.frames.values()}
    return next(name for name in (path, *(f"{path}#{n}" for n in range(2, len(taken) + 2))) if name not in taken)


def forget_children(scene: Scene, parent: str) -> None:
    """When a graph's step ends. A subgraph that remembers its calls stays: its namespace names no task."""
    for namespace, frame in list(scene.frames.items()):
        if namespace.startswith(f"{parent}|" if parent else "") and ":" in namespace:
            del scene.frames[namespace]
            scene.parcels.pop(namespace, None)
            scene.joins = {name: join for name, join in scene.joins.items() if parent_of(join.target) != frame["path"]}
            if frame["owner"] != frame["path"]:
                scene.shared.pop(frame["owner"], None)


class Ran(NamedTuple):
    node: str
    work: Work | None
    writes: Sequence[tuple[str, Tree]]

    @property
    def update(self) -> dict[str, Tree]:
        return {channel: tree for channel, tree in self.writes if is_state(channel)}


class Due(NamedTuple):
    """A task of the next step. `sent` is what a Send gives it."""

    node: str
    sent: Tree = MISSING


class Router:
    """Works out the messages of one graph's step. `taken` gets the edges that they went along."""

    def __init__(self, scene: Scene, topology: Topology, path: str, owner: str) -> None:
        self._scene = scene
        self._topology = topology
        self._path = path
        self._owner = owner
        self.parcels: list[Parcel] = []
        self.taken: list[tuple[str, str]] = []

    def _at(self, node: str) -> str:
        return child_of(self._path, segment(node))

    def route(self, ran: Iterable[Ran], due: Sequence[Due], input: Tree = None) -> list[Parcel]:
        """Returns the message that each of `due` gets."""
        pulled = {each.node for each in due if each.sent is MISSING}
        for each in ran:
            self._send(each, pulled)
        sends = [parcel for parcel in self.parcels if parcel.routes[0].reason == _SEND]
        return [self._parcel_for(each, sends, input) for each in due]

    def _send(self, ran: Ran, pulled: set[str]) -> None:
        source = self._at(ran.node)
        edges = {edge.target: edge for edge in self._topology.edges if edge.source == source}
        parcel = Parcel(source, ran.update, [], ran.work)
        sends = []
        for channel, tree in ran.writes:
            if channel == SENDS:
                node = tree[PAYLOAD]["node"]
                value = tree[PAYLOAD]["arg"]
                sends.append(Parcel(source, value, [self._to(node, _SEND)], ran.work))
            elif channel.startswith(JOIN):
                sources, _, node = channel.removeprefix(JOIN).rpartition(":")
                self._hold(parcel, node, list(map(self._at, sources.split("+"))), "held for the fan-in")
            elif channel.startswith(WAKE) and (node := channel.removeprefix(WAKE)) in pulled:
                parcel.routes.append(self._to(node, _reason(edges.get(self._at(node)))))
            elif channel.startswith(WAKE):
                self._hold(parcel, node, [], "deferred until all else has run")
        end = edges.get(self._at(END))
        has_end = self._topology.node(self._at(END)) is not None
        if has_end and (not (parcel.routes or sends) or (end and end.kind != "switch" and end.code != IMPLIED)):
            parcel.routes.append(Route(self._at(END), "buffered", "the graph ends here"))
        targets = [route.target for each in (parcel, *sends) for route in each.routes]
        self.taken += [(source, target) for target in targets]
        if parcel.routes:
            refused = [edge for edge in edges.values() if edge.kind == "switch" and edge.target not in targets]
            parcel.routes += [Route(edge.target, "dropped", "it was not chosen") for edge in refused]
            self.parcels.append(parcel)
        self.parcels += sends

    def _to(self, node: str, reason: str) -> Route:
        info = self._topology.node(self._at(node))
        return Route(self._at(node), "delivered", reason, info.start if info else "")

    def _hold(self, parcel: Parcel, node: str, sources: list[str], reason: str) -> None:
        """A deferred node waits for no sources in particular."""
        target = self._at(node)
        parcel.routes.append(Route(target, "buffered", reason))
        name = f"{', '.join(sources) or 'deferred'} → {target}{self._owner.removeprefix(self._path)}"
        join = self._scene.joins.setdefault(name, Join(target, sources, {}))
        join.held[parcel.source] = [parcel]

    def _parcel_for(self, due: Due, sends: list[Parcel], input: Tree) -> Parcel:
        target = self._at(due.node)
        if due.sent is MISSING:
            fitting = [*self._joined(due.node), *(each for each in self.parcels if each not in sends)]
        else:
            fitting = sends
        for parcel in fitting:
            if any(route.target == target and route.status == "delivered" for route in parcel.routes):
                if parcel in sends:
                    sends.remove(parcel)
                return parcel
        value = input if due.sent is MISSING else due.sent
        self.parcels.append(Parcel("", value, [self._to(due.node, "the run's input")]))
        return self.parcels[-1]

    def _joined(self, node: str) -> list[Parcel]:
        made = []
        for name, join in list(self._scene.joins.items()):
            is_ours = name.endswith(f"→ {self._at(node)}{self._owner.removeprefix(self._path)}")
            if is_ours and join.held.keys() >= set(join.sources):
                del self._scene.joins[name]
                parts = [parcel for source in join.sources or join.held for parcel in join.held[source]]
                route = self._to(node, "the fan-in is complete" if join.sources else "all else has run")
                values = [part.value for part in parts]
                sources = [part.source for part in parts]
                made.append(Parcel("", values, [route], parts=parts, joined=sources))
        self.parcels += made
        return made


_SEND = "a Send gave it this"


def _reason(edge: EdgeInfo | None) -> str:
    if edge is not None and edge.kind != "switch":
        return UNCONDITIONAL
    return f"it was chosen: {edge.label}" if edge is not None and edge.label else "it was chosen"


def task_entry(id: str, node: str, parcel: Parcel, send: int | None) -> Tree:
    """What a frame keeps of a task's message. `send` is its place among the Sends."""
    return {
        "id": id,
        "node": node,
        "source": parcel.source,
        "value": parcel.value,
        "joined": parcel.joined,
        "send": send,
    }
