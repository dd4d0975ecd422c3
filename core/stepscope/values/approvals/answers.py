"""Makes what a person gave into the answer that a request for approval takes, so that it cannot fail the run."""

import copy
import json
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.approvals.model import Action, Approval, Decision, TypedApproval, UntypedApproval
from stepscope.values.approvals.registry import approval_in
from stepscope.values.approvals.wording import typed_decisions, what_to_type
from stepscope.values.codec import Codec
from stepscope.values.conversion import TypedText
from stepscope.values.display import plain, preview, shorten
from stepscope.values.schemas import Schema, parse_json
from stepscope.values.tree import Tree, same
from stepscope.values.untouched_parts import with_untouched_parts

_LONGEST_EXAMPLE = 2000


def checked_approval(request: Tree, answer_schema: Schema) -> UntypedApproval | None:
    """The approval whose answers are to be checked here. None for any request that may take other answers."""
    approval = approval_in(request, answer_schema)
    return approval if isinstance(approval, UntypedApproval) and approval.is_certain else None


def checked_answer(approval: UntypedApproval, given: Any) -> Any:
    """A word such as `approve` becomes its answer, and a valid answer stays as it is. Raises ValueRefused."""
    if isinstance(given, TypedText):
        given = given.text
    if isinstance(given, str):
        given = _json_or_text(given)
    if decisions := typed_decisions(given, approval.actions):
        return approval.answer_of(decisions)
    try:
        approval.check(given)
    except ValueRefused as error:
        if isinstance(given, str) and (words := what_to_type(approval.actions)):
            raise ValueRefused(f"{preview(given, 40)} is no decision. Type {words}. {error}") from None
        raise
    return given


def typed_approval(request: Tree, answer_schema: Schema) -> TypedApproval | None:
    approval = approval_in(request, answer_schema)
    return approval if isinstance(approval, TypedApproval) else None


def approval_taking_words(request: Tree, answer_schema: Schema) -> Approval | None:
    """The approval of a request that a word such as `approve` can answer. None for any other request."""
    return checked_approval(request, answer_schema) or typed_approval(request, answer_schema)


def how_to_answer(approval: Approval) -> str:
    """For a person at a terminal."""
    actions = approval.actions
    words = what_to_type(actions)
    lines = []
    if words:
        lines.append(f"Type {words}." if len(actions) == 1 else f"For all {len(actions):,} calls, type {words}.")
    if not words or len(actions) > 1 or "edit" in actions[0].allowed:
        example = json.dumps(approval.answer_of([_example(action) for action in actions]), ensure_ascii=False)
        lines.append(f"{'Or answer' if words else 'Answer'} in JSON, like {shorten(example, _LONGEST_EXAMPLE)}")
    return "\n".join(lines)


def _example(action: Action) -> Decision:
    if "edit" in action.allowed:
        return Decision("edit", action.arguments)
    return Decision(action.allowed[0], text="TEXT" if action.allowed[0] == "respond" else "")


def _json_or_text(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueRefused:
        if text.lstrip().startswith(("{", "[")):
            raise
        return text


def with_original_arguments(approval: UntypedApproval, answer: Any, codec: Codec) -> Any:
    """The answer, in which each argument that JSON cannot spell, and that was not changed, is as it was asked."""
    asked = {index: approval.calls[index].arguments for index in approval.calls_in_answer(answer)}
    asked = {index: tree for index, tree in asked.items() if not same(plain(tree), tree)}
    if not asked:
        return answer
    answer = copy.deepcopy(answer)
    calls = approval.calls_in_answer(answer)
    for index, original in asked.items():
        given = codec.encode(calls[index]["args"])
        calls[index]["args"] = codec.decode(with_untouched_parts(given, original, json.dumps(plain(given))))
    return answer
