"""The requests of LangChain's HumanInTheLoopMiddleware: one for all calls of a turn, or one for each call."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast, get_args

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Decision, DecisionKind
from stepscope.values.approvals.wording import check_count, not_allowed
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.schemas import Schema, options_of, resolve
from stepscope.values.tool_calls import ToolCall, tool_call_in
from stepscope.values.tree import Tree

_KINDS: tuple[DecisionKind, ...] = get_args(DecisionKind)
_BATCH_KEYS = {"action_requests", "review_configs"}
_ACTION_KEYS = {"name", "args", "description"}
_CALL_KEYS = {"type", "tool_call_id", "name", "args", "description"}
_DECISION_KEYS = {"type", "message", "edited_action"}
_USUAL_PREFIX = "Tool execution requires approval"
_HINTS: dict[DecisionKind, str] = {
    "reject": "The model is told this.",
    "respond": "The tool is not called. The model gets this as its result.",
}


class MiddlewareApproval:
    """A request of the middleware. A batch takes `{"decisions": [...]}`, and a single call takes its decision alone."""

    def __init__(
        self, asked: list[dict[str, Tree]], configs: list[dict[str, Tree]], *, is_batch: bool, is_certain: bool
    ) -> None:
        """`configs` has the review config of each action."""
        self._asked = asked
        self._configs = configs
        self._is_batch = is_batch
        self.is_certain = is_certain
        self.calls = [call for each in asked if (call := tool_call_in(each))]

    @cached_property
    def actions(self) -> Sequence[Action]:
        return [_action(*each) for each in zip(self.calls, self._asked, self._configs, strict=True)]

    def answer_of(self, decisions: Sequence[Decision]) -> Any:
        given = [_decision_data(decision, call.name) for decision, call in zip(decisions, self.calls, strict=True)]
        return {"decisions": given} if self._is_batch else given[0]

    def decisions_in(self, answer: Tree) -> list[Decision] | None:
        try:
            data = plain(answer)
            self.check(data)
        except ValueRefused:
            return None
        if any(call["name"] != self.calls[index].name for index, call in self.calls_in_answer(data).items()):
            return None  # an edit that calls another tool
        return [_decision(each)._replace(arguments=_edited_call(each).get("args")) for each in self._given(data)]

    def check(self, answer: Any) -> None:
        given = self._given(answer)
        check_count(len(given), self.actions)
        for index, (decision, action) in enumerate(zip(given, self.actions, strict=True)):
            place = f"decisions[{index}]: " if self._is_batch else ""
            if fault := _fault(decision, action):
                raise ValueRefused(place + fault)

    def calls_in_answer(self, answer: Any) -> dict[int, dict[str, Any]]:
        given = enumerate(self._given(answer))
        return {index: each["edited_action"] for index, each in given if each["type"] == "edit"}

    def _given(self, answer: Any) -> Sequence[Any]:
        if not self._is_batch:
            return [answer]
        given = answer.get("decisions") if isinstance(answer, dict) else None
        if not isinstance(given, (list, tuple)):
            raise ValueRefused('As JSON, it takes {"decisions": [...]}, with one decision for each call.')
        return given


def middleware_approval(request: Tree, answer_schema: Schema) -> MiddlewareApproval | None:
    fields = fields_of(request)
    if _is_single_call(fields):
        return _single_call(fields, answer_schema)
    if answer_schema:  # the middleware declares none for a batch
        return None
    return _batch(fields)


def middleware_calls(request: Tree, most: int) -> list[ToolCall]:
    """The first calls that a request asks about, even if it does not say which decisions it allows."""
    fields = fields_of(request)
    asked = [request] if _is_single_call(fields) else items_of(fields.get("action_requests"))[:most]
    return [call for each in asked if (call := tool_call_in(fields_of(each)))]


def middleware_decisions(answer: Tree, most: int) -> list[Decision]:
    """The first decisions of an answer whose request is not at hand, without their arguments."""
    fields = fields_of(answer)
    if "decisions" in fields:
        given = [fields_of(each) for each in items_of(fields["decisions"])[:most]]
    elif fields.keys() <= _DECISION_KEYS and ("edited_action" in fields) == (fields.get("type") == "edit"):
        given = [fields]
    else:
        return []
    return [_decision(each) for each in given] if all(each.get("type") in _KINDS for each in given) else []


def _is_single_call(fields: dict[str, Tree]) -> bool:
    return fields.get("type") == "tool_approval" and fields.keys() >= _CALL_KEYS


def _single_call(fields: dict[str, Tree], schema: Schema) -> MiddlewareApproval | None:
    """Its schema has an alternative for each decision that is allowed."""
    options = {text_in(_property(each, "type", schema), "const"): each for each in options_of(schema, schema)}
    allowed = list(options) if schema else list(_KINDS)
    if not tool_call_in(fields) or not all(kind in _KINDS for kind in allowed):
        return None
    arguments = _property(_property(options.get("edit", {}), "edited_action", schema), "args", schema)
    config = {"allowed_decisions": allowed, "args_schema": arguments | {"$defs": schema.get("$defs", {})}}
    return MiddlewareApproval([fields], [config], is_batch=False, is_certain=fields.keys() == _CALL_KEYS)


def _property(schema: Schema, name: str, root: Schema) -> Schema:
    return resolve(fields_of(schema.get("properties")).get(name), root)


def _batch(fields: dict[str, Tree]) -> MiddlewareApproval | None:
    asked = [fields_of(each) for each in items_of(fields.get("action_requests"))]
    configs = [fields_of(each) for each in items_of(fields.get("review_configs"))]
    names = [text_in(each, "name") for each in asked]
    is_aligned = names == [text_in(each, "action_name") for each in configs]
    if not is_aligned:  # as other code makes them: one for each tool
        by_name = {text_in(each, "action_name"): each for each in configs}
        configs = [by_name.get(name, {}) for name in names]
    if not (asked and all(map(tool_call_in, asked)) and all(map(_allowed, configs))):
        return None
    is_certain = is_aligned and fields.keys() == _BATCH_KEYS and all(each.keys() == _ACTION_KEYS for each in asked)
    return MiddlewareApproval(asked, configs, is_batch=True, is_certain=is_certain)


def _allowed(config: dict[str, Tree]) -> list[DecisionKind]:
    named = items_of(config.get("allowed_decisions"))
    return [kind for kind in _KINDS if kind in named]


def _action(call: ToolCall, asked: dict[str, Tree], config: dict[str, Tree]) -> Action:
    schema = plain(config.get("args_schema"))
    return Action(
        call.name,
        plain(call.arguments),
        _allowed(config),
        _own_words(text_in(asked, "description"), call.name),
        schema if isinstance(schema, dict) and "properties" in schema else None,
        hints=_HINTS,
    )


def _own_words(description: str, tool: str) -> str:
    """Unless it is given a description, the middleware writes a prefix and then repeats the call."""
    prefix, repeats, rest = description.partition(f"\n\nTool: {tool}\nArgs: {{")
    if not repeats or not rest.endswith("}"):
        return description
    return "" if prefix == _USUAL_PREFIX else prefix


def _decision_data(decision: Decision, tool: str) -> dict[str, Any]:
    if decision.kind == "edit":
        return {"type": "edit", "edited_action": {"name": tool, "args": decision.arguments}}
    if decision.kind == "respond" or decision.text:
        return {"type": decision.kind, "message": decision.text}
    return {"type": decision.kind}


def _decision(given: dict[str, Tree]) -> Decision:
    return Decision(cast(DecisionKind, given["type"]), text=text_in(given, "message"))


def _edited_call(given: dict[str, Any]) -> dict[str, Any]:
    call = given.get("edited_action")
    return call if isinstance(call, dict) else {}


def _fault(given: Any, action: Action) -> str:
    """Why the middleware would raise on a decision. Empty if it would not."""
    if not isinstance(given, dict) or "type" not in given:
        return f'As JSON, a decision is like {{"type": "{action.allowed[0]}"}}.'
    if given["type"] not in action.allowed:
        return not_allowed(given["type"], action.name, action.allowed)
    call = _edited_call(given)
    if given["type"] == "edit" and not (isinstance(call.get("name"), str) and isinstance(call.get("args"), dict)):
        return f'An edit needs "edited_action": {{"name": "{action.name}", "args": {{...}}}}.'
    if given["type"] == "respond" and given.get("message") is None:
        return 'A response needs a "message", which the model gets as the result of the tool.'
    return ""
