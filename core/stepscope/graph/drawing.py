"""What is drawn of a stored topology: the user's nodes and edges, without a framework's plumbing."""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.graph.node_roles import ENTRY, EXIT, is_entry_or_exit, role_of
from stepscope.graph.outcomes import DONE, with_outcomes
from stepscope.graph.topology import BROADCASTS, TURNS, TWO_WAY, EdgeInfo, NodeInfo, Topology, parent_of

Link = tuple[str, str]
"""The paths of a source and a target."""

_TURN_GIVERS = (
    "HandoffAgentExecutor",
    "MagenticOrchestrator",
    "GroupChatOrchestrator",
    "AgentBasedGroupChatOrchestrator",
)
"""For topologies that were stored without what their edges carry."""


_CROWDED = 3
"""How many edges to one node."""


class DrawnLink(NamedTuple):
    """The drawn edge that stands for a stored one. It is reversed for the way back along a two-way edge."""

    link: Link
    is_reversed: bool = False


class Drawing(NamedTuple):
    """A topology to draw, and where in it to show what concerns the parts that were left out."""

    topology: Topology
    """Its entry and exit nodes are those that are drawn as small marks."""
    stand_ins: dict[Link, list[DrawnLink]]
    """For each stored edge that is not drawn as itself."""
    folded: frozenset[str] = frozenset()
    """The entry and exit nodes that their groups stand for."""
    turn_links: frozenset[Link] = frozenset()
    """The stored edges by which a handoff or a group chat gives the turn. They carry its broadcasts too."""
    exits: frozenset[str] = frozenset()
    sends_updates: bool = False
    """Whether its messages are updates of one state, as in a graph that has an entry node."""
    shows_internals: bool = False

    def links_for(self, link: Link) -> list[DrawnLink]:
        found = self.stand_ins.get(link)
        return [DrawnLink(link)] if found is None else found

    def is_folded(self, link: Link) -> bool:
        return link[0] in self.folded or link[1] in self.folded


def drawing_of(topology: Topology, *, shows_internals: bool = False) -> Drawing:
    if shows_internals:
        nodes = [replace(node, role="function") if is_entry_or_exit(node) else node for node in topology.nodes]
        return Drawing(replace(topology, nodes=nodes), {}, shows_internals=True)
    edges = with_outcomes(topology)
    turn_links = _turn_links(topology)
    folded = _folded(topology.nodes, edges)
    hidden = [edge for edge in edges if edge.carries == BROADCASTS or edge.source in folded or edge.target in folded]
    left_out = set(map(_link, hidden))
    shown = [edge for edge in _without_idle_kinds(edges, turn_links) if _link(edge) not in left_out]
    firsts = _first_nodes(topology, edges, folded)
    nodes = topology.nodes
    if folded:
        nodes = _in_order([node for node in nodes if node.path not in folded], firsts)
    returns = _returns(shown, firsts)
    drawing = Drawing(
        replace(topology, nodes=nodes, edges=_merged(shown, returns)),
        {link: [DrawnLink(_opposite(link), is_reversed=True)] for link in returns},
        folded,
        turn_links,
        exits=frozenset(node.path for node in topology.nodes if role_of(node) == EXIT),
        sends_updates=any(role_of(node) == ENTRY for node in topology.nodes),
    )
    for edge in hidden:
        borders = _border_links(edge, shown, folded)
        drawing.stand_ins[_link(edge)] = [each for link in borders for each in drawing.links_for(link)]
    return drawing


def _link(edge: EdgeInfo) -> Link:
    return edge.source, edge.target


def _opposite(link: Link) -> Link:
    return link[1], link[0]


def _turn_links(topology: Topology) -> frozenset[Link]:
    givers = {node.path for node in topology.nodes if node.type in _TURN_GIVERS}
    return frozenset(_link(edge) for edge in topology.edges if edge.carries == TURNS or edge.source in givers)


def _without_idle_kinds(edges: list[EdgeInfo], turn_links: frozenset[Link]) -> list[EdgeInfo]:
    """A turn goes to one agent, so it is no fan-out, and a switch that has one way to go chooses nothing."""
    leaving = Counter(edge.source for edge in edges)

    def is_idle(edge: EdgeInfo) -> bool:
        return _link(edge) in turn_links or (edge.kind == "switch" and not edge.label and leaving[edge.source] == 1)

    return [replace(edge, kind="direct") if is_idle(edge) else edge for edge in edges]


def _folded(nodes: list[NodeInfo], edges: list[EdgeInfo]) -> frozenset[str]:
    """A group's entry and exit stay, as marks, only where their edges tell something: a choice, or an outcome."""
    leaving = Counter(edge.source for edge in edges)
    reached = {edge.target for edge in edges}
    labelled = {end for edge in edges if edge.label not in ("", DONE) for end in _link(edge)}
    folded = set()
    for node in nodes:
        role = role_of(node)
        is_plain = bool(parent_of(node.path)) and node.path not in labelled
        is_plain_entry = role == ENTRY and is_plain and leaving[node.path] == 1
        is_plain_exit = role == EXIT and (is_plain or node.path not in reached)
        if is_plain_entry or is_plain_exit:
            folded.add(node.path)
    # A group must keep something to show, or it could not be opened.
    filled = {parent_of(node.path) for node in nodes if node.path not in folded}
    return frozenset(path for path in folded if parent_of(path) in filled)


def _first_nodes(topology: Topology, edges: list[EdgeInfo], folded: frozenset[str]) -> list[str]:
    """The drawn node at which the graph starts, and those at which its groups do."""
    after = {edge.source: edge.target for edge in edges if edge.source in folded}
    starts = [topology.start, *(node.start for node in topology.nodes if node.start)]
    return list(dict.fromkeys([*after.values(), *(start for start in starts if start not in folded)]))


def _in_order(nodes: list[NodeInfo], firsts: list[str]) -> list[NodeInfo]:
    """Each group's first node comes before its others, since a layout starts from it. Groups precede their nodes."""
    starts = set(firsts)
    return sorted(nodes, key=lambda node: (node.path.count("/"), node.path not in starts))


def _ranks(edges: list[EdgeInfo], firsts: list[str]) -> dict[str, int]:
    """Numbers the nodes, those nearest to the first of their group first."""
    onward = defaultdict(list)
    for edge in edges:
        onward[edge.source].append(edge.target)
    ranks = {path: rank for rank, path in enumerate(firsts)}
    pending = deque(firsts)
    while pending:
        source = pending.popleft()
        for target in onward[source]:
            if target not in ranks:
                ranks[target] = len(ranks)
                pending.append(target)
    return ranks


def _returns(edges: list[EdgeInfo], firsts: list[str]) -> set[Link]:
    """The unlabelled ways back that are drawn as a second head on the opposite edge.

    A lone loop keeps both its arrows, unless it leads back to a node that is crowded already.
    """
    links = Counter(map(_link, edges))
    simple = {_link(edge): edge for edge in edges if links[_link(edge)] == 1 and edge.kind != "fan-in"}
    ranks = _ranks(edges, firsts)

    def remoteness(path: str) -> tuple[int, str]:
        return ranks.get(path, len(ranks)), path

    returns = {
        link
        for link, edge in simple.items()
        if not edge.label and _opposite(link) in simple and remoteness(link[0]) > remoteness(link[1])
    }
    arriving = Counter(target for _, target in links)
    return {link for link in returns if len(returns) > 1 or arriving[link[1]] >= _CROWDED}


def _merged(edges: list[EdgeInfo], returns: set[Link]) -> list[EdgeInfo]:
    return [
        replace(edge, kind=TWO_WAY) if _opposite(_link(edge)) in returns else edge
        for edge in edges
        if _link(edge) not in returns
    ]


def _border_links(hidden: EdgeInfo, shown: list[EdgeInfo], folded: frozenset[str]) -> list[Link]:
    """For an edge from a folded entry, those that enter its group; for one to a folded exit, those that leave it."""
    group = parent_of(hidden.source)
    if hidden.source in folded:
        return [_link(edge) for edge in shown if edge.target == group]
    if hidden.target in folded:
        return [_link(edge) for edge in shown if edge.source == group]
    return []
