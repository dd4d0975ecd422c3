"""What a node is to its user, and what to call it, from its description alone."""

from stepscope.graph.topology import NodeInfo

ENTRY = "entry"
EXIT = "exit"
"""The roles of the nodes that a framework adds to take a graph's input and to give its output."""

ROLES = ("agent", "model", "tool", "person", "router", "http", "group", "function", ENTRY, EXIT)

_ROLES_OF_KINDS = {"port": "person", "group": "group"}
_ROLES_OF_TYPES = {"takes the input": ENTRY, "gives the output": EXIT}
"""For topologies that were stored without roles."""


def role_of(node: NodeInfo) -> str:
    """One of `ROLES`."""
    if node.role in ROLES:
        return node.role
    return _ROLES_OF_KINDS.get(node.kind) or _ROLES_OF_TYPES.get(node.type, "function")


def is_entry_or_exit(node: NodeInfo) -> bool:
    return role_of(node) in (ENTRY, EXIT)


def title_of(node: NodeInfo) -> str:
    """Its name within its group, as the window shows it."""
    return node.title or node.path.rpartition("/")[2]
