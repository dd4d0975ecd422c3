"""What to call the nodes of a topology, by their paths."""

from stepscope.graph.node_roles import title_of
from stepscope.graph.topology import Topology, child_of, parent_of


class NodeNames:
    """An index of a topology's nodes that names them for people. Without a topology, a path is its own name."""

    def __init__(self, topology: Topology | None = None) -> None:
        self.nodes = {node.path: node for node in topology.nodes} if topology else {}

    def title(self, path: str) -> str:
        """Its name within its group."""
        node = self.nodes.get(path)
        return title_of(node) if node else path.rpartition("/")[2]

    def name(self, path: str) -> str:
        """The titles along its path: `research/searcher/model`."""
        group = parent_of(path)
        return child_of(self.name(group) if group else "", self.title(path))
