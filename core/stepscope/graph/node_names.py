"""What to call the nodes of a topology, by their paths."""

import re
from collections.abc import Collection
from functools import cached_property

from stepscope.graph.node_roles import ENTRY, EXIT, internal_keys_of, internal_shared_keys, role_of, title_of
from stepscope.graph.topology import Topology, child_of, parent_of

_TITLES_OF_ROLES = {ENTRY: "start", EXIT: "end"}
_HANDOFF_TOOL = re.compile(r"(handoff|transfer|transfer_back)_to_(.+)")


def _as_in_tool_name(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


class NodeNames:
    """An index of topologies' nodes that names them for people. A path that none of them has is its own name."""

    def __init__(self, *topologies: Topology | None) -> None:
        self._topologies = [each for each in topologies if each is not None]
        self._internal_shared: dict[str, frozenset[str]] = {}
        self.nodes = {node.path: node for topology in self._topologies for node in topology.nodes}

    def role(self, path: str) -> str:
        node = self.nodes.get(path)
        return role_of(node) if node else ""

    def is_group(self, path: str) -> bool:
        return path in self.nodes and self.nodes[path].kind == "group"

    def is_passage(self, path: str) -> bool:
        """Whether it only stands for the way into or out of a graph."""
        return self.is_group(path) or self.role(path) in _TITLES_OF_ROLES

    def is_internal(self, section: str, owner: str, key: str, keys: Collection[str] = ()) -> bool:
        """Whether a framework keeps this key of `state` or `shared` for itself. `keys` are all that its owner has."""
        if section == "state":
            return key in internal_keys_of(self.nodes.get(owner), keys)
        if owner not in self._internal_shared:
            found = (internal_shared_keys(topology, owner) for topology in self._topologies)
            self._internal_shared[owner] = frozenset().union(*found)
        return key in self._internal_shared[owner]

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

    def path_named(self, name: str) -> str | None:
        return next((path for path in self.nodes if self.name(path) == name), None)

    def handoff_target(self, tool: str) -> str:
        """Who takes over when this tool is called. Empty for an ordinary tool, such as `transfer_to_savings`."""
        match = _HANDOFF_TOOL.fullmatch(tool)
        if match is None:
            return ""
        verb, target = match.groups()
        is_handoff = verb == "handoff" or _as_in_tool_name(target) in self._names_as_in_tools
        return target if is_handoff else ""

    @cached_property
    def _names_as_in_tools(self) -> set[str]:
        return {_as_in_tool_name(name) for path in self.nodes for name in (self.title(path), path.rpartition("/")[2])}
