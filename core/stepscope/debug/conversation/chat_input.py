"""Where a chat message goes in a workflow's input, or in the answer to a request, going by its schema."""

from typing import Any

from stepscope.debug.conversation.people import question_in
from stepscope.errors import ValueRefused
from stepscope.history.records import RequestRecord
from stepscope.values.approvals.answers import typed_approval
from stepscope.values.schemas import Schema, check, resolve

_USUAL_KEYS = ("messages", "message", "question", "query", "prompt", "input", "user_input", "text", "task")


def chat_value(schema: Schema, text: str) -> Any:
    """The value that says `text` and nothing else. None if the type has no place for it, or needs more."""
    for value in _candidates(resolve(schema, schema), schema, text):
        try:
            check(value, schema)
        except ValueRefused:
            continue
        return value
    return None


def takes_chat(schema: Schema) -> bool:
    return chat_value(schema, "Hello") is not None


def _candidates(part: Schema, root: Schema, text: str) -> list[Any]:
    if not part:  # it takes anything, as a declarative workflow does
        return [text]
    properties = {name: resolve(each, root) for name, each in part.get("properties", {}).items()}
    if not properties:
        return _plain_candidates(part, root, text)
    # An adapter gives `minItems` to each key that holds chat messages.
    chats = [name for name, each in properties.items() if "minItems" in each]
    usual = [name for name in _USUAL_KEYS if name in properties]
    required = part.get("required") or list(properties)
    names = [*sorted(chats, key=lambda name: name != "messages"), *usual, *(required if len(required) == 1 else ())]
    return [{name: value} for name in names for value in _plain_candidates(properties.get(name, {}), root, text)]


def _plain_candidates(part: Schema, root: Schema, text: str) -> list[Any]:
    if options := part.get("anyOf"):
        return [value for each in options for value in _plain_candidates(resolve(each, root), root, text)]
    if part.get("type") == "array":
        return [[text], [{"role": "user", "content": text}]]
    return [text] if part.get("type") == "string" and "enum" not in part else []


def chat_answer(request: RequestRecord, text: str) -> Any:
    """None unless the request asks for a reply in words."""
    question = question_in(request.data)
    if request.call or (question is not None and question.tool):
        return None
    if approval := typed_approval(request.data, request.schema):
        return approval.from_words(text) if "respond" in approval.actions[0].allowed else None
    if not request.schema:  # it takes anything, so only what it asks can tell
        return text if question is None or type(request.data) is str else None
    return chat_value(request.schema, text)
