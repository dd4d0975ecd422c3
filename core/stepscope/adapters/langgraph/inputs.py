"""The form of a graph's input, and the way from a person's JSON to it."""

import dataclasses
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from pydantic import TypeAdapter

from stepscope.adapters.common.workflow import BLANK_MESSAGE
from stepscope.errors import ValueRefused
from stepscope.values.annotations import field_annotations
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.display import shorten
from stepscope.values.schemas import Schema, did_you_mean
from stepscope.values.tree import MISSING
from stepscope.values.user_types import is_model


def _bare(annotation: Any) -> Any:
    while get_origin(annotation) in (Annotated, Required, NotRequired):
        annotation = get_args(annotation)[0]
    return annotation


def _is_blank(messages: Any) -> bool:
    """An empty list is not: that is how a graph is asked to speak first."""
    items = messages if isinstance(messages, list) else [messages]
    texts = [each.get("content") if isinstance(each, dict) else each for each in items]
    return bool(texts) and all(isinstance(text, str) and not text.strip() for text in texts)


def messages_from(given: Any) -> list[Any]:
    """Each is given as it is shown, as a role and a content, or as a user's text."""
    data = DeclaredType(Any).convert(given)
    exact = TypeAdapter[Any](AnyMessage)
    items = data if isinstance(data, list) else [data]
    try:
        messages = [
            exact.validate_python(each) if isinstance(each, dict) and "type" in each else each for each in items
        ]
        return list(add_messages([], messages))
    except (KeyError, TypeError, ValueError, NotImplementedError) as error:
        raise ValueRefused(f"That is not a list of chat messages: {shorten(str(error), 300)}") from None


class GraphInput:
    """The input of a graph: its schema, and its conversion. Any key of a TypedDict may be left out, as in LangGraph."""

    def __init__(self, graph: Any, name: str) -> None:
        self._name = name
        self._declared: Any = getattr(getattr(graph, "builder", None), "input_schema", None)
        hints = {}
        if isinstance(self._declared, type):
            hints = field_annotations(self._declared)
        self._types = {key: DeclaredType(_bare(hint)) for key, hint in hints.items() if key in graph.channels}

    @property
    def _is_chat(self) -> bool:
        """Then it needs a first message, so that no model is called on an empty conversation."""
        return next(iter(self._types), "") == "messages"

    def _required_keys(self) -> list[str]:
        declared = self._declared
        if isinstance(declared, type) and is_model(declared):
            return [name for name, field in vars(declared)["__pydantic_fields__"].items() if field.is_required()]
        if dataclasses.is_dataclass(declared):
            none = dataclasses.MISSING
            return [each.name for each in dataclasses.fields(declared) if each.default is each.default_factory is none]
        return []

    @property
    def schema(self) -> Schema:
        if not self._types:
            return {}
        chat: Schema = {"type": "array", "items": {"type": "string"}, "minItems": int(self._is_chat)}
        parts = {key: chat if key == "messages" else dict(each.schema) for key, each in self._types.items()}
        definitions = {name: item for part in parts.values() for name, item in part.pop("$defs", {}).items()}
        more = {"$defs": definitions} if definitions else {}
        if list(parts) == ["messages"]:
            required = ["messages"]
        else:
            required = self._required_keys()
        return {"type": "object", "properties": parts, "required": required, **more}

    def _default(self) -> dict[str, Any]:
        declared = self._declared
        required = self._required_keys()
        if self._is_chat:
            raise ValueRefused(f"{self._name} needs an input: the text of a first message.")
        if not self._types:
            raise ValueRefused(f"{self._name} needs an input.")
        if required or getattr(declared, "__required_keys__", None):
            keys = ", ".join(required) or f"some of the keys {', '.join(self._types)}"
            raise ValueRefused(f"{self._name} needs an input: a JSON object with {keys}.")
        return {}

    def convert(self, given: Any) -> Any:
        if given is MISSING:
            return self._default()
        if isinstance(given, TypedText):
            data = DeclaredType(Any).convert(given)
        else:
            data = given
        if self._is_chat and isinstance(given, TypedText) and isinstance(data, (int, float)):
            data = given.text
        if isinstance(data, str) and "messages" in self._types:
            data = {"messages": [data]}
        if not self._types:
            return data
        try:
            return self._converted(data)
        except ValueRefused as error:
            raise ValueRefused(f"The input does not fit {self._name}. {error}") from None

    def _converted(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValueRefused(f"Expected a JSON object with some of the keys {', '.join(self._types)}.")
        if missing := [key for key in self._required_keys() if key not in data]:
            raise ValueRefused(f"It needs {', '.join(missing)}.")
        if _is_blank(data.get("messages")):
            raise ValueRefused(BLANK_MESSAGE)
        converted = {}
        for key, item in data.items():
            if key not in self._types:
                raise ValueRefused(f"The state has no key {key!r}.{did_you_mean(key, self._types)}")
            try:  # messages are LangGraph's to convert, from text or from role and content
                converted[key] = item if key == "messages" else self._types[key].convert(item)
            except ValueRefused as error:
                raise ValueRefused(f"At {key}: {error}") from None
        return converted
