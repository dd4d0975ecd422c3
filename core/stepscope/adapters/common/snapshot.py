"""What a framework was seen to do and to hold."""

from dataclasses import dataclass, field
from typing import Any

from stepscope.graph.topology import Topology
from stepscope.history.records import CallUse, MessageRef, Note, Route
from stepscope.values.tree import Tree


@dataclass(eq=False)
class ObservedMessage:
    """A message that a framework was seen to send. Once it is in history, `ref` says where."""

    source: str
    value: Tree
    routes: list[Route]
    sender: "NodeCall | None" = None
    parts: list["ObservedMessage"] = field(default_factory=list)
    """What a fan-in made it of."""
    joined: list[str] = field(default_factory=list)
    ref: MessageRef | None = None

    @property
    def is_in_flight(self) -> bool:
        return any(route.status == "delivered" for route in self.routes)


@dataclass(eq=False)
class NodeCall:
    """One run of a node on one message. Times are in microseconds."""

    executor: str
    observed_message: ObservedMessage
    handler: str = ""
    began: int = 0
    took: int = 0
    outputs: list[Tree] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    writes: dict[tuple[str, str], Tree] = field(default_factory=dict)
    """What it wrote to shared state, by group and key."""
    uses: list[CallUse] = field(default_factory=list)
    """Its model and tool calls."""
    fan_out: str = ""
    """As in CallSite."""
    code: Any = None
    """The user's function or object, whose variables are watched."""


@dataclass
class PendingRequest:
    """A request that a framework has open."""

    port: str
    data: Tree
    schema: dict[str, Any]
    asker: NodeCall | None = None


@dataclass
class ObservedJoin:
    """A fan-in that holds messages from some of its sources."""

    target: str
    sources: list[str]
    held: dict[str, list[ObservedMessage]]


@dataclass
class FrameworkSnapshot:
    """The copy of all that a framework holds now, and of what has happened since its last checkpoint."""

    topology: Topology
    state: dict[str, dict[str, Tree]] = field(default_factory=dict)
    shared: dict[str, dict[str, Tree]] = field(default_factory=dict)
    joins: dict[str, ObservedJoin] = field(default_factory=dict)
    pending_requests: dict[str, PendingRequest] = field(default_factory=dict)
    """By the framework's own ids."""
    frames: dict[str, Tree] = field(default_factory=dict)
    """For each graph, all else that the framework needs in order to go on."""
    about: dict[str, Tree] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    at: float = 0
    """When it was, if not now."""
    is_idle: bool = False
    """Whether nothing more runs unless a request is answered."""
    observed_messages: dict[str, list[ObservedMessage]] = field(default_factory=dict)
    """For each graph, the messages of its last step, until its next one begins."""
    node_calls: list[NodeCall] = field(default_factory=list)
    answers: dict[str, tuple[str, ObservedMessage]] = field(default_factory=dict)
    """By slot, the id of each request that was answered, and its answer."""
