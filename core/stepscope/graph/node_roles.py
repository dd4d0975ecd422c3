"""What a node is to its user, and what to call it, from its description alone."""

from collections.abc import Collection

from stepscope.graph.topology import NodeInfo, Topology, child_of

ENTRY = "entry"
EXIT = "exit"
"""The roles of the nodes that a framework adds to take a graph's input and to give its output."""

ROLES = ("agent", "model", "tool", "person", "router", "http", "group", "function", ENTRY, EXIT)

ROLES_OF_BUILTINS = {"Model": "model", "Http": "http", "Switch": "router"}
"""Of the executors that designs are made of, by class."""

TITLES = {
    "HumanInTheLoopMiddleware.after_model": "approve",
    "magentic_orchestrator": "manager",
    "group_chat_orchestrator": "orchestrator",
    "agent_request_info_executor": "review",
    "input-conversation": "input",
}
"""For ids that frameworks make up."""

AGENT_KEYS = (
    "cache",
    "full_conversation",
    "agent_session",
    "pending_agent_requests",
    "pending_responses_to_agent",
    "pending_request_order",
    "_autonomous_mode_turns",
)
ORCHESTRATOR_KEYS = ("conversation", "round_index", "orchestrator_name", "metadata", "task")
ORCHESTRATING_AGENT_KEYS = ("cache", "session")
PLANNING_KEYS = ("terminated", "magentic_context", "task_ledger", "progress_ledger", "manager_state")
"""What a framework's own executors save."""

# The rest is for topologies that were stored without roles, or made from a framework's own store.
_ROLES_OF_KINDS = {"port": "person", "group": "group"}
_ROLES_OF_TYPES = {
    "takes the input": ENTRY,
    "gives the output": EXIT,
    "ToolNode": "tool",
    "AgentExecutor": "agent",
    "HandoffAgentExecutor": "agent",
    "MagenticAgentExecutor": "agent",
    "GroupChatOrchestrator": "router",
    "AgentBasedGroupChatOrchestrator": "router",
    "MagenticOrchestrator": "router",
    "AgentRequestInfoExecutor": "person",
    "HumanInTheLoopMiddleware": "person",
    **ROLES_OF_BUILTINS,
}
_ENTRIES = (("node", "__start__"), ("Entry", "_workflow_entry"))
"""Each a type and an id."""
_MIDDLEWARE_KEYS = frozenset({"jump_to", "hitl_edited_tool_calls"})


def role_of(node: NodeInfo) -> str:
    """One of `ROLES`. A group may be an agent: `kind` says whether it holds other nodes."""
    if node.role in ROLES:
        return node.role
    if (node.type, node.path.rpartition("/")[2]) in _ENTRIES:
        return ENTRY
    return _ROLES_OF_KINDS.get(node.kind) or _ROLES_OF_TYPES.get(node.type, "function")


def role_by_state(keys: Collection[str]) -> str:
    """The role of a framework's own executor whose state has these keys. Empty for any other."""
    if "full_conversation" in keys and "pending_agent_requests" in keys:
        return "agent"
    return "router" if "orchestrator_name" in keys and "round_index" in keys else ""


def internal_keys_of(node: NodeInfo | None, keys: Collection[str]) -> frozenset[str]:
    """What a framework keeps for itself in an executor's state, which has `keys`."""
    if node is not None and node.internal_keys:
        return frozenset(node.internal_keys)
    role = role_by_state(keys)
    if role == "router":
        return frozenset((*ORCHESTRATOR_KEYS, *ORCHESTRATING_AGENT_KEYS, *PLANNING_KEYS))
    return frozenset(AGENT_KEYS if role else ())


def internal_shared_keys(topology: Topology, group: str) -> frozenset[str]:
    """What a framework keeps for itself in the shared state of a group, or of the top. Its entry node lists them."""
    entry = topology.node(child_of(group, "__start__"))
    if entry is None:
        return frozenset()
    return frozenset(entry.internal_keys) if entry.role else _MIDDLEWARE_KEYS


def is_entry_or_exit(node: NodeInfo) -> bool:
    return role_of(node) in (ENTRY, EXIT)


def title_of(node: NodeInfo) -> str:
    """Its name within its group, as the window shows it."""
    id = node.path.rpartition("/")[2]
    return node.title or TITLES.get(id, id)
