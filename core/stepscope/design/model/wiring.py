"""What a design's edges mean, in the builder's terms. Loading, export, the picture and the checks share it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stepscope.design.model.design import Design


class Arrow(NamedTuple):
    source: str
    target: str
    when: str | None
    edge: int
    """An index into the design's edges."""


@dataclass
class Wire:
    kind: Literal["direct", "fan-out", "fan-in", "switch"]
    arrows: list[Arrow] = field(default_factory=list)

    @property
    def cases(self) -> list[Arrow]:
        return [arrow for arrow in self.arrows if arrow.when is not None]

    @property
    def defaults(self) -> list[Arrow]:
        return [arrow for arrow in self.arrows if arrow.when is None]


def wires_of(design: Design) -> list[Wire]:
    """Arrows whose ends are not both executors are left out, as are edges with a list at both ends."""
    uses = {id: spec.use for id, spec in design.executors.items()}
    wires: dict[tuple[str, str | int], Wire] = {}
    for index, edge in enumerate(design.edges):
        if edge.has_two_lists:
            continue
        for source, target in ((a, b) for a in edge.sources if a in uses for b in edge.targets if b in uses):
            if uses[target] == "fan_in":
                wire = wires.setdefault(("into", target), Wire("fan-in"))
            elif edge.joins:
                wire = wires.setdefault((target, index), Wire("fan-in"))
            elif uses[source] == "switch":
                wire = wires.setdefault(("out of", source), Wire("switch"))
            elif len(edge.targets) > 1 and edge.when is None:
                wire = wires.setdefault(("", index), Wire("fan-out"))
            else:
                wire = wires.setdefault((target, index), Wire("direct"))
            wire.arrows.append(Arrow(source, target, edge.when, index))
    return list(wires.values())
