"""Takes chat messages apart into texts, pictures, tool calls and results, whichever library made them."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from stepscope.debug.queries.chats import blocks_of, is_conversation, role_and_fields
from stepscope.values.display import full_text, plain
from stepscope.values.parts import fields_of, is_sequence, items_of, parts_of, text_in, type_name
from stepscope.values.paths import Steps
from stepscope.values.tool_calls import CALL_ID_FIELDS, ToolCall, tool_call_in
from stepscope.values.tree import Tree

DEEPEST_LIST = 6

_MOST_FIELDS = 100
_RESULT_BLOCKS = ("function_result", "tool_result", "function_call_output")
_UNSAID_BLOCKS = ("text", "usage", "function_approval_request", "function_approval_response")
_THOUGHT_BLOCKS = ("thinking", "reasoning", "text_reasoning")

PartKey = tuple[str, ...]


class Part(NamedTuple):
    """One piece of a message."""

    kind: Literal["text", "thought", "picture", "call", "result", "question", "answer"]
    role: str
    text: str
    """Of a call, its arguments as JSON. Of a picture, its address, which may hold its data."""
    speaker: str = ""
    tool: str = ""
    call_id: str = ""
    message_id: str = ""
    is_error: bool = False
    value: Tree = None
    """Of a request to a person, or its answer: all of it."""

    @property
    def key(self) -> PartKey:
        """What its copies have in common. A copy may have another role, name or id."""
        if self.kind == "call":
            return self.kind, self.call_id, self.tool, self.text
        if self.kind == "result":
            return self.kind, self.call_id, self.text.strip()
        return self.kind, self.text.strip()


class MessageList(NamedTuple):
    """The messages that lie together in a value. A message that lies alone is a list of one."""

    steps: Steps
    items: list[Tree]
    is_lone: bool = False


def is_streamed_piece(tree: Tree) -> bool:
    return type(tree) is dict and type_name(tree).endswith("ResponseUpdate")


def lists_in(tree: Tree, steps: Steps = ()) -> Iterator[MessageList]:
    if type(tree) not in (dict, list) or is_streamed_piece(tree):
        return
    if role_and_fields(tree)[0]:
        yield MessageList(steps, [tree], is_lone=True)
    elif is_conversation(tree):
        if not is_streamed_piece(items_of(tree)[0]):  # a response may keep the pieces that it was made of
            yield MessageList(steps, items_of(tree))
    elif len(steps) < DEEPEST_LIST and is_sequence(tree):
        items = items_of(tree)
        for index in range(max(len(items) - _MOST_FIELDS, 0), len(items)):
            yield from lists_in(items[index], (*steps, index))
    elif len(steps) < DEEPEST_LIST:
        for part in islice(parts_of(tree), _MOST_FIELDS):
            yield from lists_in(part.tree, (*steps, part.step))


def parts_in(tree: Tree) -> list[Part]:
    """Of all messages in a value."""
    return [part for found in lists_in(tree) for item in found.items for part in parts_of_message(item)]


def parts_of_message(tree: Tree) -> list[Part]:
    role, fields = role_and_fields(tree)
    if not role:
        return []
    blank = Part(
        "text", role, "", text_in(fields, "author_name", "name"), message_id=text_in(fields, "message_id", "id")
    )
    parts = [part for block in blocks_of(fields) if (part := _part_of_block(block, blank))]
    if role == "tool" and not any(part.kind == "result" for part in parts):
        result = blank._replace(kind="result", speaker="", tool=blank.speaker, call_id=text_in(fields, "tool_call_id"))
        text = "\n".join(part.text for part in parts if part.kind == "text")
        result = result._replace(text=text, is_error=text_in(fields, "status") == "error")
        return [result, *(part for part in parts if part.kind == "picture")]
    # LangChain may have a call both among the blocks and beside them.
    once = {part.call_id if part.kind == "call" and part.call_id else index: part for index, part in enumerate(parts)}
    return list(once.values())


def _part_of_block(block: Tree, blank: Part) -> Part | None:
    fields = fields_of(block)
    kind = text_in(fields, "type")
    if not fields:
        text = full_text(block)
    elif kind.startswith("function_approval"):
        return None
    elif call := tool_call_in(fields):
        return call_part(call)._replace(role=blank.role, speaker=blank.speaker, message_id=blank.message_id)
    elif kind in _RESULT_BLOCKS:
        return _result(fields, blank)
    elif address := _picture_address(fields):
        return blank._replace(kind="picture", text=address)
    elif kind in _THOUGHT_BLOCKS:
        text = text_in(fields, "text", "thinking", "reasoning")
        blank = blank._replace(kind="thought")
    else:
        text = text_in(fields, "text", "content") or ("" if kind in _UNSAID_BLOCKS else f"[{kind or 'attachment'}]")
    return blank._replace(text=text) if text.strip() else None


def call_part(call: ToolCall) -> Part:
    return Part("call", "assistant", arguments_text(plain(call.arguments)), tool=call.name, call_id=call.id)


def arguments_text(arguments: Any) -> str:
    """The same text, whether a library keeps the arguments as text or parsed."""
    if isinstance(arguments, str) and arguments.strip():
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return str(arguments)
    return json.dumps(arguments or {}, ensure_ascii=False, default=str)


def _result(fields: dict[str, Tree], blank: Part) -> Part:
    bodies = (fields.get(name) for name in ("result", "content", "output", "exception"))
    body = next((each for each in bodies if each is not None), "")
    texts = [text_in(fields_of(each), "text") for each in items_of(body)]
    text = "\n".join(texts) if any(texts) else full_text(body)
    is_error = bool(fields.get("exception") or fields.get("is_error"))
    call_id = text_in(fields, *CALL_ID_FIELDS)
    return blank._replace(kind="result", role="tool", text=text, call_id=call_id, is_error=is_error)


def _picture_address(block: dict[str, Tree]) -> str:
    source = fields_of(block.get("source")) or fields_of(block.get("image_url")) or block
    media_type = text_in(source, "mime_type", "media_type")
    if "image" not in text_in(block, "type") and not media_type.startswith("image/"):
        return ""
    if data := text_in(source, "base64", "data"):
        return f"data:{media_type or 'image/png'};base64,{data}"
    return text_in(source, "url", "uri", "image_url")


def texts_in(tree: Tree, steps: Steps = (), deepest: int = 12) -> Iterator[tuple[Steps, str]]:
    """Every string in a value, with the way to it."""
    if type(tree) is str:
        yield steps, tree
    elif type(tree) in (dict, list) and len(steps) < deepest:
        for part in parts_of(tree):
            yield from texts_in(part.tree, (*steps, part.step), deepest)
