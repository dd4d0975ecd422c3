"""Agent Framework's requests to approve a tool's call, a plan or an agent's answer, known by their shape.

The adapter makes the schema of a call's answer with `call_answer_schema`, so that schema tells what the agent can do.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Approval, Decision, DecisionKind
from stepscope.values.approvals.wording import OUTCOMES, typed_decisions
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of, text_in, type_name
from stepscope.values.schemas import Schema, parse_json, resolve
from stepscope.values.tool_calls import ToolCall, tool_call_in
from stepscope.values.tree import Tree

DETAILS = "stepscope"
"""Where a response's `additional_properties` hold changed `arguments` or a `reason`, for which it has no field."""

_DECLARED_CALLS = {"ToolApprovalRequest": "function_name", "MCPToolApprovalRequest": "tool_name"}
"""The requests of declarative workflows, each with the field that names the tool."""


def call_answer_schema(arguments: Schema | None, reason_hint: str) -> Schema:
    """`arguments` is the tool's own schema, or None if they cannot be changed. The hint says who gets a reason."""
    fields: dict[str, Schema] = {
        "approved": {"type": "boolean"},
        "reason": {"type": "string", "description": reason_hint},
    }
    in_full = {"type": "object", "properties": fields, "required": ["approved"]}
    schema: Schema = {"anyOf": [{"type": "boolean"}, in_full]}
    if arguments is not None:
        fields["arguments"] = {key: item for key, item in arguments.items() if key != "$defs"}
        if "$defs" in arguments:
            schema["$defs"] = arguments["$defs"]
    return schema


def call_answer_fields(schema: Schema) -> dict[str, Schema]:
    """The schemas of the fields that the answer about a call may have. Empty if it is only true or false."""
    in_full = (items_of(schema.get("anyOf")) or [schema])[-1]
    return {name: fields_of(each) for name, each in fields_of(fields_of(in_full).get("properties")).items()}


def call_decision_in(answer: Tree) -> Decision | None:
    """Of what a person entered about a call, or of the framework's response. None if it is neither."""
    fields = {"approved": answer} if type(answer) is bool else fields_of(answer)
    if type(fields.get("approved")) is not bool:
        return None
    details = fields_of(fields_of(fields.get("additional_properties")).get(DETAILS)) or fields
    if not fields["approved"]:
        return Decision("reject", text=text_in(details, "reason").strip())
    if details.get("arguments") is not None:
        return Decision("edit", plain(details["arguments"]))
    return Decision("approve")


class CallApproval:
    """A request to approve one call of a tool, by an agent or by a declarative workflow."""

    outcomes = OUTCOMES

    def __init__(self, call: ToolCall, answer_schema: Schema, description: str = "") -> None:
        self._is_object = answer_schema.get("type") == "object"
        fields = call_answer_fields(answer_schema)
        data = _arguments_in(call.arguments)
        schema = None
        allowed: tuple[DecisionKind, ...] = ("approve", "reject")
        if "arguments" in fields:
            schema = {**fields["arguments"], "$defs": answer_schema.get("$defs", {})}
            allowed = ("approve", "edit", "reject")
        hint = text_in(fields.get("reason", {}), "description")
        hints: dict[DecisionKind, str] = {"reject": hint} if hint else {}
        self.actions = [Action(call.name, data, allowed, description, schema, "reason" in fields, hints=hints)]

    def answer_of(self, decisions: Sequence[Decision]) -> Any:
        (decision,) = decisions
        if decision.kind == "edit":
            return {"approved": True, "arguments": decision.arguments}
        if decision.kind == "reject" and decision.text and self.actions[0].takes_reason:
            return {"approved": False, "reason": decision.text}
        is_approved = decision.kind == "approve"
        return {"approved": is_approved} if self._is_object else is_approved

    def decisions_in(self, answer: Tree) -> list[Decision] | None:
        decision = call_decision_in(answer)
        if decision is None or decision.kind not in self.actions[0].allowed:
            return None
        return [decision]

    def from_words(self, given: Any) -> Any:
        decisions = typed_decisions(given, self.actions)
        return given if decisions is None else self.answer_of(decisions)


def _arguments_in(tree: Tree) -> Any:
    """Most models give them as the text of their JSON."""
    if type(tree) is not str:
        return {} if tree is None else plain(tree)
    try:
        return parse_json(tree or "{}")
    except ValueRefused:
        return tree


class FeedbackApproval(NamedTuple):
    """A request to approve a plan or an agent's answer. It takes messages that ask for changes, and none approves."""

    field: str
    """Of the answer, which holds the messages."""
    actions: Sequence[Action]
    approving_words: tuple[str, ...]
    outcomes: dict[DecisionKind, str]

    def answer_of(self, decisions: Sequence[Decision]) -> Any:
        (decision,) = decisions
        if decision.kind == "approve":
            return {self.field: []}
        if not decision.text.strip():
            raise ValueRefused("Approve it, or say what should change.")
        return {self.field: [decision.text]}

    def decisions_in(self, answer: Tree) -> list[Decision] | None:
        messages = fields_of(answer).get(self.field)
        if messages == []:
            return [Decision("approve")]
        text = said_in(messages)
        return [Decision("respond", text=text)] if text else None

    def from_words(self, given: Any) -> Any:
        """Any other text says what should change."""
        if given is True or (isinstance(given, str) and given.strip().rstrip(".!").lower() in self.approving_words):
            return self.answer_of([Decision("approve")])
        if isinstance(given, str):
            return self.answer_of([Decision("respond", text=given.removeprefix("respond:").strip())])
        return given


def _reviewed(name: str, hint: str) -> list[Action]:
    return [Action(name, None, ("approve", "respond"), labels={"respond": "Ask for changes"}, hints={"respond": hint})]


_PLAN_REVIEW = FeedbackApproval(
    "review",
    _reviewed("Plan", "What should change. The manager plans again, and shows you the new plan."),
    ("approve", "approved", "yes", "y"),
    {"approve": "Plan approved", "respond": "Asked for changes"},
)
_ANSWER_REVIEW = FeedbackApproval(
    "messages",
    _reviewed("The agent's answer", "What should change. The agent answers again, and shows you the new answer."),
    ("approve", "approved"),  # "yes" may be the reply to what the agent asked
    {"approve": "Approved", "respond": "Asked for changes"},
)
_REVIEWS = {"MagenticPlanReviewResponse": _PLAN_REVIEW, "AgentRequestInfoResponse": _ANSWER_REVIEW}
"""By the class of their answer."""


def user_text_in(message: Tree) -> str | None:
    """Of a user's message, or a part of one, that is a single text."""
    fields = fields_of(message)
    contents = items_of(fields.get("contents"))
    if text_in(fields, "role") == "user" and len(contents) == 1:
        fields = fields_of(contents[0])
    if text_in(fields, "type") == "text":
        return text_in(fields, "text")
    return None


def said_in(messages: Tree) -> str | None:
    """The text of a list that has one message, as entered or as stored. None for anything else."""
    items = items_of(messages)
    if len(items) != 1:
        return None
    return items[0] if type(items[0]) is str else user_text_in(items[0])


def is_handoff(request: Tree) -> bool:
    """Whether an agent of a handoff asks for the user's next message. An empty list ends their conversation."""
    return type_name(request) == "HandoffAgentUserRequest"


def agent_framework_calls(request: Tree) -> list[ToolCall]:
    """The call that a request asks about. Empty for any other value."""
    fields = fields_of(request)
    if text_in(fields, "type") == "function_approval_request" and (call := tool_call_in(fields)):
        return [call]
    if "arguments" in fields and (name := text_in(fields, _DECLARED_CALLS.get(type_name(request), ""))):
        return [ToolCall(name, fields["arguments"], "")]
    return []


def agent_framework_approval(request: Tree, answer_schema: Schema) -> Approval | None:
    """None also if the user's code passes such a request on, and asks for an answer of another type."""
    calls = agent_framework_calls(request)
    name = type_name(request)
    if not calls and name not in ("MagenticPlanReviewRequest", "AgentExecutorResponse"):
        return None
    schema = resolve(answer_schema, answer_schema)
    takes = fields_of(schema.get("properties")).keys()
    if not calls:
        review = _PLAN_REVIEW if name == "MagenticPlanReviewRequest" else _ANSWER_REVIEW
        return review if takes == {review.field} else None
    if name in _DECLARED_CALLS:
        server = text_in(fields_of(request), "server_url")
        return (
            CallApproval(calls[0], schema, server and f"On the MCP server {server}")
            if takes == {"approved", "reason"}
            else None
        )
    if fields_of((items_of(schema.get("anyOf")) or [schema])[0]).get("type") != "boolean":
        return None
    why = text_in(fields_of(fields_of(request).get("additional_properties")), "reason")
    return CallApproval(calls[0], schema, why)


def agent_framework_decisions(answer: Tree) -> list[Decision]:
    """Of a stored answer whose request is not at hand. Empty for any other value."""
    if review := _REVIEWS.get(type_name(answer)):
        return review.decisions_in(answer) or []
    is_response = text_in(fields_of(answer), "type") == "function_approval_response"
    return [decision] if is_response and (decision := call_decision_in(answer)) else []


def outcomes_of(answer: Tree) -> dict[DecisionKind, str]:
    """The words for the decisions in a stored answer, which are its own if it is a review's."""
    review = _REVIEWS.get(type_name(answer))
    return review.outcomes if review else OUTCOMES
