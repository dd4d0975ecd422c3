"""Leaves parts out of JSON data, by what its schema says of them."""

from collections.abc import Callable
from typing import Any

from stepscope.values.schemas import Schema, options_of, resolve
from stepscope.values.tree import MAX_DEPTH, MISSING

PartTest = Callable[[Any, list[Schema], str], bool]
"""Takes a part, the alternatives of its schema, and the key that it is under."""


def without(data: Any, root: Schema, is_unwanted: PartTest) -> Any:
    """`data` without the parts that are unwanted. MISSING if it is unwanted as a whole."""

    def kept(part: Any, schemas: list[Any], key: str, depth: int) -> Any:
        options = [option for schema in schemas for option in options_of(resolve(schema, root), root)]
        if depth > MAX_DEPTH or is_unwanted(part, options, key):
            return MISSING
        if isinstance(part, dict):
            entries = {name: kept(item, _of_key(options, name), name, depth + 1) for name, item in part.items()}
            return {name: item for name, item in entries.items() if item is not MISSING}
        if isinstance(part, list):
            items = [kept(item, _of_item(options, index), key, depth + 1) for index, item in enumerate(part)]
            return [None if item is MISSING else item for item in items]  # the others keep their places
        return part

    return kept(data, [root], "", 0)


def _of_key(options: list[Schema], key: str) -> list[Any]:
    found = [option.get("properties", {}).get(key, option.get("additionalProperties")) for option in options]
    return _distinct(found)


def _of_item(options: list[Schema], index: int) -> list[Any]:
    found = []
    for option in options:
        leading = option.get("prefixItems", ())
        found.append(leading[index] if index < len(leading) else option.get("items"))
    return _distinct(found)


def _distinct(schemas: list[Any]) -> list[Any]:
    """Or else the alternatives of a type that contains itself would multiply at each level."""
    return list({id(schema): schema for schema in schemas if schema}.values())
