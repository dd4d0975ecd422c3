"""The answers that Agent Framework's requests take: their schemas, and their conversion from what a person gave."""

from typing import Any

from agent_framework import AgentExecutor, ChatMiddlewareLayer, Content, FunctionInvocationLayer, FunctionTool, RawAgent

from stepscope.adapters.agent_framework import chat, declarative
from stepscope.adapters.agent_framework.traits import tools_of
from stepscope.adapters.common.snapshot import PendingRequest
from stepscope.errors import ValueRefused
from stepscope.values import schemas
from stepscope.values.annotations import matches
from stepscope.values.approvals.agent_framework import (
    DETAILS,
    call_answer_fields,
    call_answer_schema,
    call_decision_in,
)
from stepscope.values.approvals.answers import typed_approval
from stepscope.values.approvals.model import Decision
from stepscope.values.conversion import DeclaredType
from stepscope.values.schemas import Schema

_TOLD = "Why not. The model is told."
_KEPT = "Why not. This is kept in history, but the model is not told."
_PASSED_ON = "Why not. The model is told if the workflow's code gives this answer to its agent."


def _is_about_call(request: Any) -> bool:
    """Whether it is an agent's request for approval, and takes the framework's response."""
    asked = request.data
    if not isinstance(asked, Content) or asked.type != "function_approval_request":
        return False
    return matches(asked.to_function_approval_response(False), request.response_type)


def answer_schema(request: Any, asker: Any = None) -> Schema:
    """`asker` is the executor that raised the request."""
    if not _is_about_call(request):
        return chat.schema_of(request.response_type)
    if not isinstance(asker, AgentExecutor):  # the user's code may read only `approved`, and run the old arguments
        return call_answer_schema(None, _PASSED_ON)
    agent = asker.agent
    call = request.data.function_call
    if not isinstance(agent, RawAgent) or not isinstance(agent.client, FunctionInvocationLayer) or _is_hosted(call):
        return call_answer_schema(None, _KEPT)
    return call_answer_schema(
        _parameters_of(agent, call.name), _TOLD if isinstance(agent.client, ChatMiddlewareLayer) else _KEPT
    )


def _is_hosted(call: Any) -> bool:
    """Whether the provider runs the tool. Newer versions have a field for that."""
    return bool(getattr(call, "hosted", False) or call.additional_properties.get("server_label"))


def _parameters_of(agent: Any, name: str) -> Schema:
    """A tool that the agent is only given for one run is not known here."""
    served = [function for server in agent.mcp_tools for function in server.functions]
    for tool in (*tools_of(agent).values(), *served):
        if isinstance(tool, FunctionTool) and tool.name == name:
            return tool.parameters()
    return {"type": "object"}


def answer_to(request: Any, given: Any, stored: PendingRequest) -> Any:
    """`stored` is the same request. Raises ValueRefused."""
    data = DeclaredType(Any).convert(given)
    if (approval := typed_approval(stored.data, stored.schema)) and isinstance(data, (str, bool)):
        given = data = approval.from_words(data)
    if _is_about_call(request):
        return _response_to(request.data, _decision_in(data, stored.schema))
    if declarative.takes_text(request.response_type) and not isinstance(data, dict):
        return request.response_type(user_input=DeclaredType(str).convert(given))
    return chat.convert(request.response_type, given)


def _decision_in(data: Any, schema: Schema) -> Decision:
    if isinstance(data, dict):
        _check_fields(data, schema)
    decision = call_decision_in(data)
    if decision is None:
        raise ValueRefused('Expected approve or reject, true or false, or an object with "approved".')
    return decision


def _check_fields(data: dict[str, Any], schema: Schema) -> None:
    """Nothing that a person gave may be dropped."""
    fields = call_answer_fields(schema)
    if "arguments" in data and "arguments" not in fields:
        raise ValueRefused("The arguments of this call cannot be changed. Approve it as it is, or reject it.")
    in_full = {"type": "object", "properties": fields, "required": ["approved"], "$defs": schema.get("$defs", {})}
    schemas.check(data, in_full)
    if "arguments" in data and not data["approved"]:
        raise ValueRefused("A rejected call takes no arguments.")
    if data.get("reason") and data["approved"]:
        raise ValueRefused("Only a rejection takes a reason.")


def _response_to(asked: Any, decision: Decision) -> Any:
    """`calls/decisions.py` acts on the details when the response reaches an agent."""
    response = asked.to_function_approval_response(decision.kind != "reject")
    if decision.kind == "edit":
        response.function_call = Content.from_dict(asked.function_call.to_dict())
        response.function_call.arguments = decision.arguments
        response.additional_properties = {**asked.additional_properties, DETAILS: {"arguments": decision.arguments}}
    elif decision.text:
        response.additional_properties = {**asked.additional_properties, DETAILS: {"reason": decision.text}}
    return response
