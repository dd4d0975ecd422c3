"""Leaves parts out of JSON data, by what its schema says of them."""

from collections.abc import Callable
from typing import Any

from stepscope.values.schemas import MEMBER_NAMES, Schema, options_of, resolve, unknown_fields
from stepscope.values.tree import MAX_DEPTH, MISSING

PartTest = Callable[[Any, list[Schema], str], bool]
"""Takes a part, the alternatives of its schema, and the key that it is under."""


_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def without(data: Any, root: Schema, is_unwanted: PartTest, *, key: str = "", leaves_null: bool = False) -> Any:
    """`data` without the parts that are unwanted. MISSING if it is unwanted as a whole.

    An item of a list leaves null behind, so that the others keep their places. With `leaves_null`, every part does.
    `key` is the name that `data` itself is under.
    """

    def kept(part: Any, schemas: list[Any], key: str, depth: int) -> Any:
        options = [option for schema in schemas for option in options_of(resolve(schema, root), root)]
        if depth > MAX_DEPTH or is_unwanted(part, options, key):
            return None if leaves_null else MISSING
        if isinstance(part, dict):
            entries = {name: kept(item, schemas_of_key(options, name), name, depth + 1) for name, item in part.items()}
            return {name: item for name, item in entries.items() if item is not MISSING}
        if isinstance(part, list):
            items = [kept(item, schemas_of_item(options, index), key, depth + 1) for index, item in enumerate(part)]
            return [None if item is MISSING else item for item in items]
        return part

    return kept(data, [root], key, 0)


def fitting_part(data: Any, root: Schema) -> tuple[Any, list[str]]:
    """What a form's fields can hold of `data`, and the keys of the rest. A value that is only out of bounds fits."""
    misfits: list[str] = []

    def is_misfit(part: Any, options: list[Schema], key: str) -> bool:
        if options and not any(_has_kind_of(part, option) for option in options):
            misfits.append(key)
            return True
        if isinstance(part, dict) and len(options) == 1:
            misfits.extend(unknown_fields(part, options[0]))
        return False

    return without(data, root, is_misfit), list(dict.fromkeys(misfits))


def count_parts(data: Any) -> int:
    """How many values `data` is made of."""
    count = 0
    waiting = [data]
    while waiting:
        part = waiting.pop()
        count += 1
        if isinstance(part, (dict, list)):
            waiting += part.values() if isinstance(part, dict) else part
    return count


def _has_kind_of(part: Any, option: Schema) -> bool:
    if "enum" in option or "const" in option:
        return part in [*option.get("enum", [option.get("const")]), *option.get(MEMBER_NAMES, ())]
    kind = option.get("type")
    if kind == "integer" and type(part) is float:
        return part.is_integer()
    return not isinstance(kind, str) or type(part) in _TYPES.get(kind, ())


def schemas_of_key(options: list[Schema], key: str) -> list[Any]:
    return _distinct([each.get("properties", {}).get(key, each.get("additionalProperties")) for each in options])


def schemas_of_item(options: list[Schema], index: int) -> list[Any]:
    found = []
    for option in options:
        leading = option.get("prefixItems", ())
        found.append(leading[index] if index < len(leading) else option.get("items"))
    return _distinct(found)


def _distinct(schemas: list[Any]) -> list[Any]:
    """Or else the alternatives of a type that contains itself would multiply at each level."""
    return list({id(schema): schema for schema in schemas if schema}.values())
