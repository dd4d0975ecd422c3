"""What to write on an edge: the outcome that leads along it, rather than the name of the router that chooses it.

It is worked out from stored labels and never stored, so the runs of any release read alike and compare as before.
"""

import re
from collections import defaultdict

from msgspec.structs import replace

from stepscope.graph.node_roles import ENTRY, EXIT, role_of, title_of
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology

DONE = "done"
TOOL_CALL = "tool call"

_SAYS_NOTHING = ("goto", "lambda", "partial", "condition")
_WORDS = {"True": "yes", "False": "no", "__end__": DONE, "END": DONE, "end": DONE}
_TOOL_ROUTERS = ("tools_condition", "model_to_tools")
_ROUTER_NAME = re.compile(r"(route|should|decide)_\w+|(\w+_)?(router|condition)|(model|tools)_to_\w+|jump_edge")


def with_outcomes(topology: Topology) -> list[EdgeInfo]:
    """Its edges, each with its outcome as its label, and with its router's name if that can be told."""
    nodes = {node.path: node for node in topology.nodes}
    has_path_maps = any(role_of(node) == ENTRY for node in topology.nodes)
    targets = defaultdict[tuple[str, str, str], set[str]](set)
    for edge in topology.edges:
        targets[edge.source, edge.label, edge.code].add(edge.target)
    edges = []
    for edge in topology.edges:
        is_shared = len(targets[edge.source, edge.label, edge.code]) > 1
        router = edge.router or _router_in_label(edge, is_shared=is_shared, has_path_maps=has_path_maps)
        label = edge.label
        if edge.target in nodes:
            label = _outcome(edge, router, nodes[edge.target])
        edges.append(replace(edge, label=label, router=router))
    return edges


def _router_in_label(edge: EdgeInfo, *, is_shared: bool, has_path_maps: bool) -> str:
    """The label, if it is a router's name: one function's label that leads to several nodes tells none apart."""
    if not edge.code or edge.kind == "direct":
        return ""
    if is_shared or (has_path_maps and _ROUTER_NAME.fullmatch(edge.label)):
        return edge.label
    return ""


def _outcome(edge: EdgeInfo, router: str, target: NodeInfo) -> str:
    label = edge.label
    if label == router or label in _SAYS_NOTHING or _names(label, target):
        label = ""
    if router in _TOOL_ROUTERS and (label == "tools" or (not label and _runs_tools(target))):
        return TOOL_CALL
    if label or edge.kind != "switch":
        return _WORDS.get(label, label)
    if role_of(target) == EXIT or (router in _TOOL_ROUTERS and target.path.endswith(".after_agent")):
        return DONE
    return TOOL_CALL if target.type == "ToolNode" else ""


def _runs_tools(node: NodeInfo) -> bool:
    return node.type == "ToolNode" or node.path.rpartition("/")[2] == "tools"


def _names(label: str, node: NodeInfo) -> bool:
    return label.casefold() in (node.path.rpartition("/")[2].casefold(), title_of(node).casefold())
