"""Chat messages, from a person's JSON or text."""

from collections.abc import Sequence
from typing import Any, get_args

from langchain_core.messages import AnyMessage, BaseMessage, convert_to_messages
from pydantic import TypeAdapter

from stepscope.errors import ValueRefused
from stepscope.values.annotations import alternatives, class_of
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.display import shorten


def is_message_type(annotation: Any) -> bool:
    classes = [class_of(each) for each in alternatives(annotation) if each is not type(None)]
    return bool(classes) and all(issubclass(cls, BaseMessage) for cls in classes)


def is_conversation_type(annotation: Any) -> bool:
    lists = [each for each in alternatives(annotation) if class_of(each) in (list, Sequence) and get_args(each)]
    return any(is_message_type(get_args(each)[0]) for each in lists)


def is_blank(messages: Any) -> bool:
    """An empty list is not: that is how a graph is asked to speak first."""
    items = messages if isinstance(messages, list) else [messages]
    texts = [each.get("content") if isinstance(each, dict) else each for each in items]
    return bool(texts) and all(isinstance(text, str) and not text.strip() for text in texts)


def messages_from(given: Any) -> list[Any]:
    """Each is given as it is shown, as a role and a content, or as a user's text."""
    data = DeclaredType(Any).convert(given)
    if isinstance(given, TypedText) and isinstance(data, (int, float)):
        data = given.text
    exact = TypeAdapter[Any](AnyMessage)
    items = data if isinstance(data, list) else [data]
    try:
        return convert_to_messages([exact.validate_python(each) if _is_as_shown(each) else each for each in items])
    except (KeyError, TypeError, ValueError, NotImplementedError) as error:
        raise ValueRefused(f"That is not a list of chat messages: {shorten(str(error), 300)}") from None


def _is_as_shown(message: Any) -> bool:
    return isinstance(message, dict) and "type" in message and "additional_kwargs" in message
