"""Calls of tools, known by their shape, whichever library made them."""

from typing import NamedTuple

from stepscope.values.parts import fields_of, text_in
from stepscope.values.tree import Tree

ARGUMENT_FIELDS = ("arguments", "args", "input")
CALL_ID_FIELDS = ("call_id", "tool_call_id", "tool_use_id", "id")


class ToolCall(NamedTuple):
    """A model's call of a tool."""

    name: str
    arguments: Tree
    """A mapping or the JSON of one, as its library keeps them. None if it has none."""
    id: str


def tool_call_in(block: dict[str, Tree]) -> ToolCall | None:
    """The call that a block of a message is, or wraps."""
    call = fields_of(block.get("function") or block.get("function_call")) or block
    name = text_in(call, "name")
    given = [call[field] for field in ARGUMENT_FIELDS if field in call]
    if not name or not (given or "call" in text_in(block, "type")):
        return None
    call_id = text_in(call, *CALL_ID_FIELDS) or text_in(block, *CALL_ID_FIELDS)
    return ToolCall(name, given[0] if given else None, call_id)
