"""From a stored answer, which has the type that the workflow asked for, back to what a person enters for it."""

from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values import schemas
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.tree import MISSING, Tree


def as_entered(answer: Tree, schema: schemas.Schema) -> Any:
    """The JSON that gives this answer in a form for `schema`. MISSING if the form cannot hold it."""
    try:
        data = schemas.normalized(_simplified(answer, schema), schema)
        schemas.check(data, schema)
    except ValueRefused:
        return MISSING
    return data


def _simplified(tree: Tree, schema: schemas.Schema) -> Any:
    """A form asks for a tool's approval as yes or no, and for a chat message as text."""
    kind = schema.get("type")
    fields = fields_of(tree)
    if kind == "boolean" and text_in(fields, "type") == "function_approval_response":
        return bool(fields.get("approved"))
    if kind == "string" and (text := _text_of(fields)) is not None:
        return text
    if kind == "array" and isinstance(schema.get("items"), dict) and items_of(tree):
        return [_simplified(item, schema["items"]) for item in items_of(tree)]
    if kind == "object" and fields:
        properties = schema.get("properties", {})
        return {name: _simplified(item, schemas.resolve(properties.get(name), schema)) for name, item in fields.items()}
    return plain(tree)


def _text_of(fields: dict[str, Tree]) -> str | None:
    """Of a user's message, or a part of one, that is a single text."""
    contents = items_of(fields.get("contents"))
    if text_in(fields, "role") == "user" and len(contents) == 1:
        fields = fields_of(contents[0])
    if text_in(fields, "type") == "text":
        return text_in(fields, "text")
    return None
