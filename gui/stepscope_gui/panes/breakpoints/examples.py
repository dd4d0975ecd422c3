"""What to type, shown with the open workflow's own names."""

from stepscope.debug.breakpoints.parsing import KINDS
from stepscope.debug.queries.traces import plottable
from stepscope.graph.node_names import NodeNames
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData
from stepscope.values.parts import is_sequence


def example_of(kind: str, topology: Topology | None, checkpoint: CheckpointData | None) -> str:
    value_path = next(iter(plottable(checkpoint, 5, NodeNames(topology))), None) if checkpoint else None
    if kind == "condition" and value_path and checkpoint:
        if is_sequence(value_path.value_in(checkpoint)):
            return f"len({value_path}) > 3"
        return f"{value_path} > 3"
    if kind == "condition":
        return "step > 3"
    if kind == "change":
        return str(value_path or "executor.key")
    if kind == "executor" and topology:
        return topology.start
    if kind == "edge" and topology and topology.edges:
        return f"{topology.edges[0].source} -> {topology.edges[0].target}"
    return KINDS[kind][1]
