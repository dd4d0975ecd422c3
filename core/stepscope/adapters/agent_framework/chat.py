"""Forms and conversions for types that hold Messages or Contents, which have no schema: a person types their text."""

import dataclasses
from typing import Any, get_args

from agent_framework import Content, Message

from stepscope.adapters.common.workflow import BLANK_MESSAGE
from stepscope.errors import ValueRefused
from stepscope.values.annotations import alternatives, class_of, classes_in, field_annotations, label
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.schemas import Schema


def holds_chat(annotation: Any) -> bool:
    return not {Message, Content}.isdisjoint(classes_in([annotation]))


def _simplest_first(annotation: Any) -> list[Any]:
    return sorted(alternatives(annotation), key=lambda each: (holds_chat(each), dataclasses.is_dataclass(each)))


def schema_of(annotation: Any) -> Schema:
    if not holds_chat(annotation):
        return DeclaredType(annotation).schema
    first = _simplest_first(annotation)[0]
    if first in (Message, Content):
        return {"type": "string"}
    if not holds_chat(first):
        return schema_of(first)
    if class_of(first) is list:
        return {"type": "array", "items": schema_of(get_args(first)[0])}
    if dataclasses.is_dataclass(first):
        hints = field_annotations(class_of(first))
        return {"type": "object", "properties": {name: schema_of(hint) for name, hint in hints.items()}}
    return {}


def convert(annotation: Any, given: Any) -> Any:
    if not holds_chat(annotation):
        return DeclaredType(annotation).convert(given)
    data = DeclaredType(Any).convert(given)
    is_text = isinstance(given, TypedText) and not isinstance(data, (str, list, dict))
    errors = []
    for option in _simplest_first(annotation):
        try:
            if holds_chat(option):
                return _construct(option, given.text if is_text else data)
            return convert(option, given if is_text else data)
        except ValueRefused as error:
            errors.append(error)
    if len(errors) == 1:
        raise errors[0]
    raise ValueRefused(f"Expected {label(annotation)}.")


def first_message(annotation: Any, given: Any) -> Any:
    data = None
    if holds_chat(annotation):
        data = DeclaredType(Any).convert(given)
    texts = data if isinstance(data, list) and data else [data]
    if all(isinstance(text, str) and not text.strip() for text in texts):
        raise ValueRefused(BLANK_MESSAGE)
    return convert(annotation, given)


def _construct(option: Any, data: Any) -> Any:
    try:
        if option is Message and isinstance(data, str):
            return Message("user", [data])
        if option is Message and isinstance(data, dict):
            if "content" in data:
                return Message(data["role"], [data["content"]])
            return Message.from_dict(data)
        if option is Content and isinstance(data, str):
            return Content.from_text(data)
        if option is Content and isinstance(data, dict):
            return Content.from_dict(data)
        if class_of(option) is list:
            items = data if isinstance(data, list) else [data]
            return [convert(get_args(option)[0], item) for item in items]
        if dataclasses.is_dataclass(option) and isinstance(option, type):
            hints = field_annotations(option)
            fields = data if isinstance(data, dict) else {next(iter(hints)): data}
            empty: dict[str, Any] = {name: [] for name, hint in hints.items() if class_of(hint) is list}
            return option(**empty | {name: convert(hints[name], item) for name, item in fields.items()})
    except (KeyError, TypeError, ValueError) as error:
        raise ValueRefused(f"Making a {label(option)} of it raised {error!r}.") from None
    raise ValueRefused(f"Expected {label(option)}: text, or an object with a role and a content.")
