"""A design's Topology, for drawing. It needs no code, and holds whatever could be read."""

from dataclasses import replace

from stepscope.design.checking.builtin_entries import ANY
from stepscope.design.checking.resolving import CLASSES, Resolved
from stepscope.design.formulas import condition_label
from stepscope.design.model.design import Design
from stepscope.design.model.wiring import Arrow, Wire, wires_of
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology, child_of


def arrows_of(resolved: Resolved) -> list[Arrow]:
    """The design's own arrows, in the order in which its topology's edges begin."""
    return [arrow for wire in wires_of(_drawable(resolved.design)) for arrow in wire.arrows]


def _drawable(design: Design) -> Design:
    """An id that is empty or has a slash would be taken for the path of something else."""
    return replace(design, executors={id: spec for id, spec in design.executors.items() if id and "/" not in id})


def topology_of(resolved: Resolved) -> Topology:
    design = _drawable(resolved.design)
    topology = Topology(design.title, design.start if design.start in design.executors else "", [], [])
    _add(topology, resolved, "")
    return topology


def _add(topology: Topology, resolved: Resolved, group: str) -> None:
    design = _drawable(resolved.design)
    topology.edges.extend(_edge(group, wire, arrow) for wire in wires_of(design) for arrow in wire.arrows)
    if keys := [key for key, each in design.shared.items() if each.checkpointed]:
        topology.shared[group] = keys
    for id in design.executors:
        topology.nodes.append(_node(resolved, id, child_of(group, id)))
        if topology.nodes[-1].kind == "group":
            _add(topology, resolved.children[id], child_of(group, id))


def _edge(group: str, wire: Wire, arrow: Arrow) -> EdgeInfo:
    label = condition_label(arrow.when) if arrow.when is not None else "otherwise" if wire.kind == "switch" else ""
    return EdgeInfo(child_of(group, arrow.source), child_of(group, arrow.target), wire.kind, label)


def _node(resolved: Resolved, id: str, path: str) -> NodeInfo:
    use = resolved.design.executors[id].use
    entry = resolved.entries.get(id)
    child = resolved.children.get(id)
    if entry is None:
        return NodeInfo(path, "executor", use or "?", ANY.label, ANY.label)
    types = entry.accepts.label, entry.sends.label
    if child is not None and child.design.start in _drawable(child.design).executors:
        return NodeInfo(path, "group", "SubWorkflow", *types, start=child_of(path, child.design.start or ""))
    if entry.kind == "port":
        return NodeInfo(path, "port", "RequestPort", *types, doc=entry.doc)
    name = CLASSES[use].__name__ if use in CLASSES else entry.title
    return NodeInfo(path, "executor", name, *types, doc=entry.doc, file=str(entry.file or ""))
