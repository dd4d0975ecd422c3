"""A design's Topology, for drawing. It needs no code, and holds whatever could be read."""

from dataclasses import replace

from stepscope.design.builtins import BUILTIN_CLASSES
from stepscope.design.checking.resolving import ResolvedDesign
from stepscope.design.formulas import condition_label
from stepscope.design.model.catalogue_entry import ANY
from stepscope.design.model.connections import Connection, EdgeGroup, edge_groups_of
from stepscope.design.model.design import Design
from stepscope.graph.node_roles import ROLES_OF_BUILTINS
from stepscope.graph.node_traits import name_in
from stepscope.graph.program import doc_of
from stepscope.graph.topology import FUNCTION, EdgeInfo, NodeInfo, Topology, child_of


def connections_of(resolved: ResolvedDesign) -> list[Connection]:
    """The design's own connections, in the order of the first edges of its topology."""
    return [
        connection for edge_group in edge_groups_of(_drawable(resolved.design)) for connection in edge_group.connections
    ]


def _drawable(design: Design) -> Design:
    """Leaves out ids that are empty or have a slash, which would be taken for the path of another node."""
    return replace(design, executors={id: spec for id, spec in design.executors.items() if id and "/" not in id})


def topology_of(resolved: ResolvedDesign) -> Topology:
    design = _drawable(resolved.design)
    start = design.start if design.start in design.executors else ""
    topology = Topology(design.title, start, [], [])
    _add(topology, resolved, "")
    return topology


def _add(topology: Topology, resolved: ResolvedDesign, group: str) -> None:
    design = _drawable(resolved.design)
    topology.edges.extend(
        _edge(group, edge_group, connection)
        for edge_group in edge_groups_of(design)
        for connection in edge_group.connections
    )
    if keys := [key for key, each in design.shared.items() if each.checkpointed]:
        topology.shared[group] = keys
    for id in design.executors:
        topology.nodes.append(_node(resolved, id, child_of(group, id)))
        if topology.nodes[-1].kind == "group":
            _add(topology, resolved.children[id], child_of(group, id))


def _edge(group: str, edge_group: EdgeGroup, connection: Connection) -> EdgeInfo:
    if connection.when is not None:
        label = condition_label(connection.when)
    elif edge_group.kind == "switch":
        label = "otherwise"
    else:
        label = ""
    return EdgeInfo(child_of(group, connection.source), child_of(group, connection.target), edge_group.kind, label)


def _node(resolved: ResolvedDesign, id: str, path: str) -> NodeInfo:
    use = resolved.design.executors[id].use
    entry = resolved.entries.get(id)
    child = resolved.children.get(id)
    if entry is None:
        return NodeInfo(path, "executor", use or "?", ANY.label, ANY.label)
    types = entry.accepts.label, entry.sends.label
    if child is not None and child.design.start in _drawable(child.design).executors:
        return NodeInfo(path, "group", "SubWorkflow", *types, start=child_of(path, child.design.start or ""))
    if entry.kind == "port":
        return NodeInfo(path, "port", "RequestPort", *types)
    if use in BUILTIN_CLASSES:
        name = BUILTIN_CLASSES[use].__name__
        role = ROLES_OF_BUILTINS.get(name, "")
        model = resolved.design.executors[id].arguments.get("model") if role == "model" else None
        return NodeInfo(
            path, "executor", name, *types, doc=doc_of(BUILTIN_CLASSES[use]), role=role, model=name_in(model)
        )
    name = FUNCTION if entry.is_function else entry.title
    return NodeInfo(path, "executor", name, *types, doc=entry.doc, file=str(entry.file or ""))
