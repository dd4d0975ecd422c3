"""Requests whose answer is a reply in words, although its type is a list or a record: Agent Framework's."""

from typing import Any

from stepscope.debug.conversation.chat_input import takes_chat
from stepscope.history.records import RequestRecord
from stepscope.values.approvals.agent_framework import is_handoff, said_in
from stepscope.values.parts import fields_of, text_in, type_name
from stepscope.values.tree import Tree

END_OF_CONVERSATION: list[Any] = []
"""The answer with which a handoff ends."""

_QUESTIONS = ("ExternalInputRequest", "AgentExternalInputRequest")
"""Of declarative workflows."""


def can_end_conversation(request: RequestRecord) -> bool:
    return is_handoff(request.data) and request.schema.get("type") == "array"


def asks_for_reply(request: RequestRecord) -> bool:
    return (can_end_conversation(request) or type_name(request.data) in _QUESTIONS) and takes_chat(request.schema)


def reply_in(answer: Tree) -> str | None:
    """The text of an answer, as entered or as stored. None if it holds more than that."""
    fields = fields_of(answer)
    if not fields:
        return said_in(answer)
    if any(item not in (None, [], {}) for name, item in fields.items() if name != "user_input"):
        return None
    return text_in(fields, "user_input")
