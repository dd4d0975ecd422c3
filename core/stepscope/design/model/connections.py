"""What a design's edges mean, in the builder's terms. Loading, export, drawing and the checks share it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stepscope.design.model.design import Design


class Connection(NamedTuple):
    """A link from one source to one target. An edge that lists several executors makes several of these."""

    source: str
    target: str
    when: str | None
    edge: int
    """An index into the design's edges."""


@dataclass
class EdgeGroup:
    """The connections that one call of the builder makes: a direct edge, a fan-out, a fan-in or a switch."""

    kind: Literal["direct", "fan-out", "fan-in", "switch"]
    connections: list[Connection] = field(default_factory=list)

    @property
    def cases(self) -> list[Connection]:
        return [connection for connection in self.connections if connection.when is not None]

    @property
    def defaults(self) -> list[Connection]:
        return [connection for connection in self.connections if connection.when is None]


def edge_groups_of(design: Design) -> list[EdgeGroup]:
    """Leaves out connections whose ends are not both executors, and edges with a list at both ends."""
    uses = {id: spec.use for id, spec in design.executors.items()}
    edge_groups: dict[tuple[str, str | int], EdgeGroup] = {}
    for index, edge in enumerate(design.edges):
        if edge.has_two_lists:
            continue
        for source, target in ((a, b) for a in edge.sources if a in uses for b in edge.targets if b in uses):
            if uses[target] == "fan_in":
                edge_group = edge_groups.setdefault(("into", target), EdgeGroup("fan-in"))
            elif edge.joins:
                edge_group = edge_groups.setdefault((target, index), EdgeGroup("fan-in"))
            elif uses[source] == "switch":
                edge_group = edge_groups.setdefault(("out of", source), EdgeGroup("switch"))
            elif len(edge.targets) > 1 and edge.when is None:
                edge_group = edge_groups.setdefault(("", index), EdgeGroup("fan-out"))
            else:
                edge_group = edge_groups.setdefault((target, index), EdgeGroup("direct"))
            edge_group.connections.append(Connection(source, target, edge.when, index))
    return list(edge_groups.values())
