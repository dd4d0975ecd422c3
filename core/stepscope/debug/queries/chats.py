"""Conversations, known by their shape: OpenAI's messages, LangChain's and Agent Framework's."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.queries.find_by_shape import ShapeMatch, find_matches
from stepscope.history.document import CheckpointData
from stepscope.values.display import full_text, preview, shorten
from stepscope.values.parts import fields_of, is_sequence, items_of, text_in
from stepscope.values.summaries import approval_text, call_text, json_summary, summary, text_summary
from stepscope.values.tool_calls import tool_call_in
from stepscope.values.tree import Tree, tag_of

_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessagechunk"), "user"),
    **dict.fromkeys(("assistant", "ai", "aimessagechunk", "model"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemmessagechunk"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessagechunk"), "tool"),
}
_BODIES = ("content", "contents", "tool_calls", "parts", "text")
_USAGES = ("usage", "usage_metadata", "usage_details")
_COUNTS = (
    ("prompt_tokens", "completion_tokens"),
    ("input_tokens", "output_tokens"),
    ("input_token_count", "output_token_count"),
)
_LONGEST_CALL = 2000
_CARRIERS = ("messages", "agent_response", "tool_call")
_CALL_KINDS = ("tool_call", "function_")
_DEEPEST_MESSAGE = 4


class Tokens(NamedTuple):
    """A count of the tokens that a model read and wrote."""

    input: int = 0
    output: int = 0

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input + other.input, self.output + other.output)

    def __bool__(self) -> bool:
        return bool(self.input or self.output)

    def __str__(self) -> str:
        return f"{self.input:,} in, {self.output:,} out"


class ChatTurn(NamedTuple):
    """One message of a conversation, in the same form whichever library made it."""

    role: str
    """`user`, `assistant`, `system` or `tool`; empty for an item that is no message."""
    text: str
    speaker: str = ""
    calls: tuple[str, ...] = ()
    """The tools that it calls, each with its arguments."""
    tokens: Tokens = Tokens()


def role_and_fields(tree: Tree) -> tuple[str, dict[str, Tree]]:
    """A message's role and fields. The role is empty if it is not a message."""
    pair = items_of(tree)
    if tag_of(tree) == "tuple" and len(pair) == 2 and all(type(each) is str for each in pair):
        return _ROLES.get(pair[0], ""), {"content": pair[1]}
    fields = fields_of(tree)
    role = text_in(fields, "role") or text_in(fields_of(fields.get("role")), "value") or text_in(fields, "type")
    fields = fields_of(fields.get("data")) or fields  # LangChain's messages_to_dict
    if not any(name in fields for name in _BODIES):
        return "", fields
    return _ROLES.get(role[:20].lower(), ""), fields


def is_conversation(tree: Tree) -> bool:
    items = items_of(tree)
    return bool(items) and any(role_and_fields(each)[0] for each in (items[0], items[-1]))


def conversations(checkpoint: CheckpointData) -> list[ShapeMatch]:
    return list(find_matches(checkpoint, is_conversation))


def tokens_in(tree: Tree) -> Tokens:
    """What a message or a response says that it took."""
    fields = fields_of(tree)
    for usage in (fields_of(fields.get(name)) for name in _USAGES):
        for names in _COUNTS:
            counts = [usage.get(name) for name in names]
            tokens = Tokens(*(count if type(count) is int else 0 for count in counts))
            if tokens:
                return tokens
    return Tokens()


def turn_of(tree: Tree) -> ChatTurn:
    role, fields = role_and_fields(tree)
    if not role:
        return ChatTurn("", preview(tree, _LONGEST_CALL, quote=False))
    texts: list[str] = []
    calls: dict[str, str] = {}  # by id, as LangChain may have a call both among the blocks and beside them
    for block in blocks_of(fields):
        kind = text_in(fields_of(block), "type")
        inner = fields_of(block)
        if call := _call(inner):
            calls.setdefault(text_in(inner, "call_id", "id") or str(len(calls)), call)
        elif not inner:
            texts.append(full_text(block))
        elif bodies := [inner[name] for name in ("text", "result", "content", "exception") if inner.get(name)]:
            texts.append(full_text(bodies[0]))
        elif kind not in ("text", "usage"):
            texts.append(f"[{kind or 'attachment'}]")
    speaker = text_in(fields, "author_name", "name")
    return ChatTurn(role, "\n".join(filter(None, texts)), speaker, tuple(calls.values()), tokens_in(fields))


def blocks_of(fields: dict[str, Tree]) -> Iterator[Tree]:
    for name in (*_BODIES, "invalid_tool_calls"):
        body = fields.get(name)
        if is_sequence(body):
            yield from items_of(body)
        elif body is not None and not (name == "text" and fields.get("contents")):
            yield body


def _call(block: dict[str, Tree]) -> str:
    call = tool_call_in(block)
    if call is None:
        return ""
    answer = "approved: " if block.get("approved") else "rejected: "
    prefixes = {"function_approval_request": "asks approval: ", "function_approval_response": answer}
    return prefixes.get(text_in(block, "type"), "") + call_text(call.name, call.arguments, _LONGEST_CALL)


def call_to_approve(tree: Tree) -> str:
    """Empty unless it is a request to approve a tool's call."""
    return approval_text(tree, _LONGEST_CALL)


def plan_in(data: Tree) -> str:
    """The plan that Agent Framework's manager wants reviewed. Empty for any other request."""
    fields = fields_of(data)
    turn = last_turn(fields.get("plan")) if "is_stalled" in fields else None
    return turn.text if turn else ""


def transcript(turns: list[ChatTurn]) -> str:
    def heading(turn: ChatTurn) -> str:
        if turn.speaker:
            return f"{turn.role} ({turn.speaker}):"
        return f"{turn.role or 'other'}:"

    return "\n\n".join("\n".join(filter(None, (heading(turn), turn.text, *turn.calls))) for turn in turns)


def one_line_summary(tree: Tree, limit: int, *, terse: bool = False, quote: bool = True, exact: bool = False) -> str:
    """A value in one line. Of one that carries chat messages, that is what the last of them says.

    With `exact`, any other value is written as Python writes it.
    """
    turn = last_turn(tree)
    if turn is None:
        write = preview if exact else summary
        return write(tree, limit, terse=terse, quote=quote)
    said = json_summary(turn.text, limit) or text_summary(turn.text, limit)
    text = " ".join(" ".join((said, *turn.calls)).split())
    if turn.role and not terse:
        text = f"{turn.speaker or turn.role}: {text}"
    return shorten(text, limit)


def last_turn(tree: Tree, depth: int = _DEEPEST_MESSAGE) -> ChatTurn | None:
    if type(tree) not in (dict, list):
        return None
    if role_and_fields(tree)[0]:
        turn = turn_of(tree)
        return turn if turn.text or turn.calls else None
    fields = fields_of(tree)
    if text_in(fields, "type").startswith(_CALL_KINDS) and (call := _call(fields)):
        return ChatTurn("", "", calls=(call,))
    inner = items_of(tree)[-1:] or [part for name in _CARRIERS if (part := fields.get(name))]
    if not inner or not depth:
        return None
    return last_turn(inner[0], depth - 1)
