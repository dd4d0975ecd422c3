"""What to type, shown with the open workflow's own names."""

from stepscope.debug.breakpoint_text import KINDS
from stepscope.debug.traces import plottable
from stepscope.graph.topology import Topology
from stepscope.history.moment import Moment
from stepscope.values.parts import is_sequence


def example_of(kind: str, topology: Topology | None, moment: Moment | None) -> str:
    place = next(iter(plottable(moment, 5)), None) if moment else None
    if kind == "condition" and place and moment:
        return f"len({place}) > 3" if is_sequence(place.value_in(moment)) else f"{place} > 3"
    if kind == "condition":
        return "step > 3"
    if kind == "change":
        return str(place or "executor.key")
    if kind == "executor" and topology:
        return topology.start
    if kind == "edge" and topology and topology.edges:
        return f"{topology.edges[0].source} -> {topology.edges[0].target}"
    return KINDS[kind][1]
