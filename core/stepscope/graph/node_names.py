"""What to call the nodes of a topology, by their paths."""

from stepscope.graph.node_roles import ENTRY, EXIT, role_of, title_of
from stepscope.graph.topology import Topology, child_of, parent_of

_TITLES_OF_ROLES = {ENTRY: "start", EXIT: "end"}


class NodeNames:
    """An index of topologies' nodes that names them for people. A path that none of them has is its own name."""

    def __init__(self, *topologies: Topology | None) -> None:
        self.nodes = {node.path: node for topology in topologies if topology for node in topology.nodes}

    def role(self, path: str) -> str:
        node = self.nodes.get(path)
        return role_of(node) if node else ""

    def is_group(self, path: str) -> bool:
        return path in self.nodes and self.nodes[path].kind == "group"

    def is_passage(self, path: str) -> bool:
        """Whether it only stands for the way into or out of a graph."""
        return self.is_group(path) or self.role(path) in _TITLES_OF_ROLES

    def is_internal(self, owner: str, key: object) -> bool:
        """Whether a framework keeps this key of a node's state for itself."""
        return owner in self.nodes and key in self.nodes[owner].internal_keys

    def title(self, path: str) -> str:
        """Its name within its group."""
        node = self.nodes.get(path)
        if node is None:
            return path.rpartition("/")[2]
        return _TITLES_OF_ROLES.get(role_of(node)) or title_of(node)

    def name(self, path: str) -> str:
        """The titles along its path: `research/searcher/model`."""
        group = parent_of(path)
        return child_of(self.name(group) if group else "", self.title(path))
