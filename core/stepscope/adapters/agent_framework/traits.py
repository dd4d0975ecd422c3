"""What a workflow's executors are to their user: agents, tools, people and routers. None of their code runs."""

from typing import Any

from msgspec.structs import replace

from stepscope.adapters.agent_framework import declarative
from stepscope.graph import node_roles
from stepscope.graph.node_traits import HANDOFF_TOOL, Traits, class_names, combined, name_in, traits_of_code
from stepscope.graph.object_fingerprints import fields_of
from stepscope.graph.reached_variables import reach_of
from stepscope.graph.topology import NodeInfo

_AGENT_EXECUTOR = "agent_framework.AgentExecutor"
_ORCHESTRATIONS = "agent_framework_orchestrations"
_ORCHESTRATOR = f"{_ORCHESTRATIONS}.BaseGroupChatOrchestrator"
_INTERNAL_KEYS = {
    _AGENT_EXECUTOR: node_roles.AGENT_KEYS,
    _ORCHESTRATOR: node_roles.ORCHESTRATOR_KEYS,
    f"{_ORCHESTRATIONS}.AgentBasedGroupChatOrchestrator": node_roles.ORCHESTRATING_AGENT_KEYS,
    f"{_ORCHESTRATIONS}.MagenticOrchestrator": node_roles.PLANNING_KEYS,
}
"""What each of the framework's classes saves, besides what its bases do."""
_ROLES_OF_ACTIONS = {
    "InvokeAzureAgent": "agent",
    "InvokeFunctionTool": "tool",
    "InvokeMcpTool": "tool",
    "HttpRequestAction": "http",
    "Question": "person",
    "RequestExternalInput": "person",
    "If": "router",
    "ConditionGroup": "router",
    "Switch": "router",
    "Foreach": "router",
}


def described(node: NodeInfo, executor: Any) -> NodeInfo:
    """The node of an executor that is neither a function nor a workflow, with what it is to its user."""
    if action := declarative.action_of(executor):
        return _traits_of_action(action).given_to(node)
    classes = class_names(executor)
    keys = [key for cls, some in _INTERNAL_KEYS.items() if cls in classes for key in some]
    title = node_roles.TITLES.get(executor.id, "")
    return _traits_of_executor(executor).given_to(replace(node, title=title, internal_keys=keys))


def traits_of_function(code: Any) -> Traits:
    """`code` is a function, or an executor of the user's own class."""
    reach = reach_of(code)
    return combined([traits_of_code(reach, _recognise), Traits("person" if "request_info" in reach.names else "")])


def agent_of(executor: Any) -> Any:
    """The agent that one of the framework's executors runs, or that manages for it. None if there is none."""
    fields = fields_of(executor)
    return fields_of(fields["_manager"]).get("_agent") if "_manager" in fields else fields.get("_agent")


def tools_of(agent: Any) -> dict[str, Any]:
    """By name, without those that the framework adds for handing off."""
    fields = fields_of(agent)
    options = fields.get("default_options")
    lists = [options.get("tools") if type(options) is dict else None, fields.get("mcp_tools")]
    tools = {}
    for tool in (each for some in lists if type(some) is list for each in some):
        about = tool if type(tool) is dict else fields_of(tool)
        tools[name_in(about.get("name"), about.get("type"))] = tool
    return {name: tool for name, tool in tools.items() if name and not name.startswith(HANDOFF_TOOL)}


def _traits_of_executor(executor: Any) -> Traits:
    classes = class_names(executor)
    agent = _recognise(agent_of(executor))
    if _AGENT_EXECUTOR in classes:
        return agent._replace(role="agent")
    if _ORCHESTRATOR in classes:
        return agent._replace(role="router")
    if any(name.startswith(_ORCHESTRATIONS) and name.endswith("RequestInfoExecutor") for name in classes):
        return Traits("person")
    if f"{_ORCHESTRATIONS}._DispatchToAllParticipants" in classes:
        return Traits("router")
    return traits_of_function(executor)


def _recognise(value: Any) -> Traits:
    classes = class_names(value)
    fields = {} if issubclass(type(value), type) else fields_of(value)
    if "agent_framework.BaseChatClient" in classes:
        return Traits("model", name_in(fields.get("model"), fields.get("model_id")))
    if "agent_framework.BaseAgent" not in classes:
        return Traits()
    options = fields.get("default_options")
    chosen = name_in(options.get("model"), options.get("model_id")) if type(options) is dict else ""
    return Traits("agent", chosen or _recognise(fields.get("client")).model, tuple(tools_of(value)) if fields else ())


def _traits_of_action(action: dict[str, Any]) -> Traits:
    role = _ROLES_OF_ACTIONS.get(str(action.get("kind")), "")
    tool = name_in(action.get("functionName"), action.get("toolName"))
    return Traits(role, tools=(tool,) if role == "tool" and tool else ())
