"""The Agent Inbox's format: a HumanInterrupt or a list of them, answered with a list of HumanResponse."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Decision, DecisionKind
from stepscope.values.approvals.wording import check_count, not_allowed
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.schemas import Schema
from stepscope.values.tool_calls import ToolCall
from stepscope.values.tree import Tree

_FLAGS = {"accept": "allow_accept", "edit": "allow_edit", "response": "allow_respond", "ignore": "allow_ignore"}
"""By the type of response that each allows."""
_TYPES = tuple(_FLAGS)
_KEYS = {"action_request", "config", "description"}
_REJECTED = "Rejected"
"""Begins a `response` that stands for a rejection. The format has none, and its `ignore` cannot say why."""


class InboxApproval:
    """A request in the Agent Inbox's format. The format is a convention: the user's own code reads the answer."""

    def __init__(self, asked: list[dict[str, Tree]]) -> None:
        self._asked = asked
        self._types = [_allowed_types(each) for each in asked]
        self.calls = [_call(each) for each in asked]
        self.is_certain = all(map(_is_exact, asked))

    @cached_property
    def actions(self) -> Sequence[Action]:
        return [_action(*each) for each in zip(self.calls, self._asked, self._types, strict=True)]

    def answer_of(self, decisions: Sequence[Decision]) -> Any:
        """A list even for a request that is none, as the Agent Inbox sends it."""
        return [_response(*each) for each in zip(decisions, self.actions, self._types, strict=True)]

    def decisions_in(self, answer: Tree) -> list[Decision] | None:
        data = plain(answer)
        if not _are_responses(data) or len(data) != len(self.calls):
            return None
        if any(_fault(*each) for each in zip(data, self.calls, self._types, strict=True)):
            return None
        decisions = [_decision(each) for each in data]
        for index, decision in enumerate(decisions):
            if decision.kind == "edit":
                decisions[index] = decision._replace(arguments=_call_part(data[index]).get("args"))
            elif decision.kind not in self.actions[index].allowed:  # a response that only reads like a rejection
                decisions[index] = Decision("respond", text=data[index]["args"])
        return decisions

    def check(self, answer: Any) -> None:
        """Objects of other shapes are let through, since some code takes a response without its list."""
        if not isinstance(answer, (dict, list, tuple)) or not answer:
            raise ValueRefused(f'As JSON, it takes a list like [{{"type": "{self._types[0][0]}", "args": ...}}].')
        if not _are_responses(answer):
            return
        if len(answer) != 1:  # the Agent Inbox itself answers only the first
            check_count(len(answer), self.actions)
        for index, response in enumerate(answer):
            if fault := _fault(response, self.calls[index], self._types[index]):
                raise ValueRefused(f"[{index}]: {fault}")

    def calls_in_answer(self, answer: Any) -> dict[int, dict[str, Any]]:
        parts = map(_call_part, answer) if _are_responses(answer) else ()
        return {index: part for index, part in enumerate(parts) if "args" in part}


def inbox_approval(request: Tree, answer_schema: Schema) -> InboxApproval | None:
    asked = [fields_of(each) for each in items_of(request) or [request]] if inbox_calls(request, 1) else []
    if answer_schema or not asked or not all(_is_interrupt(each) and _allowed_types(each) for each in asked):
        return None
    return InboxApproval(asked)


def inbox_calls(request: Tree, most: int) -> list[ToolCall]:
    """The first calls that a request asks about."""
    asked = items_of(request)[:most] or [request]
    return [_call(fields_of(each)) for each in asked] if all(_is_interrupt(fields_of(each)) for each in asked) else []


def inbox_decisions(answer: Tree, most: int) -> list[Decision]:
    """The first decisions of an answer whose request is not at hand, without their arguments."""
    given = items_of(answer)[:most]
    is_answer = _are_responses(given) and all(each.keys() <= {"type", "args"} for each in given)
    return [_decision(each) for each in given] if is_answer and all(each["type"] in _TYPES for each in given) else []


def _is_interrupt(fields: dict[str, Tree]) -> bool:
    return "config" in fields and bool(text_in(fields_of(fields.get("action_request")), "action"))


def _is_exact(asked: dict[str, Tree]) -> bool:
    has_only_flags = fields_of(asked["config"]).keys() <= set(_FLAGS.values())
    return has_only_flags and asked.keys() <= _KEYS and fields_of(asked["action_request"]).keys() == {"action", "args"}


def _call(asked: dict[str, Tree]) -> ToolCall:
    call = fields_of(asked["action_request"])
    return ToolCall(text_in(call, "action"), call.get("args", {}), "")


def _allowed_types(asked: dict[str, Tree]) -> list[str]:
    config = fields_of(asked["config"])
    return [name for name, flag in _FLAGS.items() if config.get(flag) is True]


def _action(call: ToolCall, asked: dict[str, Tree], types: list[str]) -> Action:
    can_say_why = "response" in types
    is_question = "accept" not in types and "edit" not in types  # which has nothing to reject
    offered: dict[DecisionKind, bool] = {
        "approve": "accept" in types,
        "edit": "edit" in types,
        "reject": "ignore" in types or (can_say_why and not is_question),
        "respond": can_say_why,
    }
    without_reason = " Without a reason, it gets “ignore”." if "ignore" in types else ""
    return Action(
        call.name,
        plain(call.arguments),
        [kind for kind, is_offered in offered.items() if is_offered],
        text_in(asked, "description"),
        takes_reason=can_say_why and not is_question,
        labels={"reject": "Ignore"} if is_question else {},
        hints={"reject": f"The workflow gets this as a response.{without_reason}"},
        is_markdown=True,
    )


def _response(decision: Decision, action: Action, types: list[str]) -> dict[str, Any]:
    if decision.kind == "approve":
        return {"type": "accept", "args": {"action": action.name, "args": action.arguments}}
    if decision.kind == "edit":
        return {"type": "edit", "args": {"action": action.name, "args": decision.arguments}}
    if decision.kind == "respond":
        return {"type": "response", "args": decision.text}
    if decision.text:
        return {"type": "response", "args": f"{_REJECTED}: {decision.text}"}
    if "ignore" in types:
        return {"type": "ignore", "args": None}
    return {"type": "response", "args": f"{_REJECTED}."}


def _are_responses(answer: Any) -> bool:
    is_list = isinstance(answer, (list, tuple)) and bool(answer)
    return is_list and all(isinstance(each, dict) and "type" in each for each in answer)


def _call_part(response: dict[str, Any]) -> dict[str, Any]:
    part = response.get("args")
    return part if isinstance(part, dict) and response["type"] in ("accept", "edit") else {}


def _decision(response: dict[str, Tree]) -> Decision:
    text = text_in(response, "args")
    if response["type"] == "accept":
        return Decision("approve")
    if response["type"] == "edit":
        return Decision("edit")
    if response["type"] == "ignore" or text == f"{_REJECTED}.":
        return Decision("reject")
    if text.startswith(f"{_REJECTED}: "):
        return Decision("reject", text=text.removeprefix(f"{_REJECTED}: "))
    return Decision("respond", text=text)


def _fault(response: dict[str, Any], call: ToolCall, types: list[str]) -> str:
    if response["type"] not in types:
        return not_allowed(response["type"], call.name, types)
    if response["type"] == "edit" and response.get("args") is None:
        return f'An edit needs "args": {{"action": "{call.name}", "args": {{...}}}}.'
    if response["type"] == "response" and response.get("args") is None:
        return 'A response needs its text as "args".'
    return ""
