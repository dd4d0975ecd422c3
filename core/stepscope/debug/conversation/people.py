"""What a person gave a run, was asked, and answered, as parts of its conversation."""

from stepscope.debug.conversation.parts import Part, parts_in
from stepscope.debug.queries.chats import one_line_summary
from stepscope.debug.queries.phrases import answer_text, is_verdict
from stepscope.values.approvals.registry import calls_to_approve
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.questions import QUESTION_FIELDS
from stepscope.values.tree import Tree

_LONGEST_SUMMARY = 200
_LONGEST_VERDICT = 1000


def typed_text(tree: Tree) -> str:
    """A value that is only a text, or holds only one."""
    inner = [each for each in fields_of(tree).values() if each is not None] or items_of(tree) or [tree]
    return inner[0] if len(inner) == 1 and type(inner[0]) is str else ""


def question_in(data: Tree) -> Part | None:
    """None if the request only passes on what an agent has said."""
    if tools := ", ".join(call.name for call in calls_to_approve(data)):
        return Part("question", "assistant", tools, tool=tools, value=data)
    if parts_in(data):
        return None
    text = typed_text(data) or text_in(fields_of(data), *QUESTION_FIELDS)
    return Part("question", "assistant", text or one_line_summary(data, _LONGEST_SUMMARY, quote=False), value=data)


def answer_in(value: Tree, asked: Tree = None) -> list[Part]:
    if spoken := [part for part in parts_in(value) if part.kind in ("text", "picture")]:
        return spoken
    if not is_verdict(value) and (text := typed_text(value)):
        return [Part("text", "user", text, value=value)]
    limit = _LONGEST_VERDICT if is_verdict(value) else _LONGEST_SUMMARY
    return [Part("answer", "user", answer_text(value, limit, asked), value=value)]
