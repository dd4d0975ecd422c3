"""What a person gave a run, was asked, and answered, as parts of its conversation."""

from stepscope.debug.conversation.parts import Part, call_in, parts_in
from stepscope.debug.queries.chats import one_line_summary
from stepscope.debug.queries.find_by_shape import fields_of, items_of, text_in
from stepscope.values.tree import Tree

_LONGEST_SUMMARY = 200
_DECISIONS = {"approve": "Approved", "reject": "Rejected", "edit": "Approved with changes", "respond": "Answered"}


def typed_text(tree: Tree) -> str:
    """A value that is only a text, or holds only one."""
    inner = [each for each in fields_of(tree).values() if each is not None] or items_of(tree) or [tree]
    return inner[0] if len(inner) == 1 and type(inner[0]) is str else ""


def question_in(data: Tree) -> Part | None:
    """None if the request only passes on what an agent has said."""
    fields = fields_of(data)
    blocks = [fields_of(each) for each in items_of(fields.get("action_requests"))]
    if text_in(fields, "type") == "function_approval_request":
        blocks = [fields]
    if tools := ", ".join(call.tool for block in blocks if (call := call_in(block))):
        return Part("question", "assistant", tools, tool=tools, value=data)
    if parts_in(data):
        return None
    text = typed_text(data) or text_in(fields, "question", "prompt", "message")
    return Part("question", "assistant", text or one_line_summary(data, _LONGEST_SUMMARY, quote=False), value=data)


def answer_in(value: Tree) -> list[Part]:
    if spoken := [part for part in parts_in(value) if part.kind in ("text", "picture")]:
        return spoken
    if text := typed_text(value):
        return [Part("text", "user", text, value=value)]
    return [Part("answer", "user", _verdict(value) or one_line_summary(value, _LONGEST_SUMMARY), value=value)]


def _verdict(value: Tree) -> str:
    if type(value) is bool:
        return "Yes" if value else "No"
    fields = fields_of(value)
    if text_in(fields, "type") == "function_approval_response":
        return "Approved" if fields.get("approved") else "Rejected"
    verdicts = []
    for decision in map(fields_of, items_of(fields.get("decisions"))):
        words = (_DECISIONS.get(text_in(decision, "type"), ""), text_in(decision, "message"))
        verdicts.append(": ".join(filter(None, words)))
    return ", ".join(filter(None, verdicts))
