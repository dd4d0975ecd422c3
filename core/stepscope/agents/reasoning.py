"""The reasoning that endpoints add to an answer, and want back once a conversation uses tools."""

from typing import Any

REASONING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content")
"""The fields of a message that hold it."""

THINKING_PARTS = "thinking_parts"
"""Where a recorded answer has the reasoning that came among the parts of its content."""

_BLOCK_LISTS = ("reasoning_details", "thinking_blocks")
_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}
"""By the type of a block of reasoning, the field that a stream sends in pieces."""


def uses_tools(request: dict[str, Any]) -> bool:
    return bool(request.get("tools")) or any(message.get("tool_calls") for message in request["messages"])


def with_reasoning_as_required(request: dict[str, Any]) -> dict[str, Any]:
    """The request to send. It is cached in its given form, so these changes make no call a new one."""
    messages = [dict(message) for message in request["messages"]]
    answers = [message for message in messages if message["role"] == "assistant"]
    for answer in answers:
        for name in _BLOCK_LISTS:
            if isinstance(answer.get(name), list):
                answer[name] = joined_blocks(answer[name])
    # DeepSeek wants the field in every answer, even one that it gave without thinking or that a person typed.
    if uses_tools(request) and any("reasoning_content" in answer for answer in answers):
        for answer in answers:
            answer["reasoning_content"] = answer.get("reasoning_content") or ""
    return request | {"messages": messages}


def joined_blocks(pieces: list[Any]) -> list[Any]:
    """Whole blocks, from the pieces that were streamed. A signature holds only for its whole block."""
    blocks: list[Any] = []
    for piece in pieces:
        if not (blocks and _continues(blocks[-1], piece)):
            blocks.append(piece)
            continue
        block = blocks[-1]
        field = _TEXT_FIELDS[block["type"]]
        joined = block | {name: value for name, value in piece.items() if value}
        if block.get(field) and piece.get(field):
            joined[field] = block[field] + piece[field]
        blocks[-1] = joined
    return blocks


def _continues(block: Any, piece: Any) -> bool:
    if not (isinstance(block, dict) and isinstance(piece, dict)):
        return False
    is_same_block = all(block.get(name) == piece.get(name) for name in ("type", "index"))
    return is_same_block and block.get("type") in _TEXT_FIELDS and not block.get("signature")
