"""The names of parametrised pydantic models, such as `Page[Seat]`, which exist only once some code has asked for them.

A name is read as a type expression, and never evaluated as Python. Where pydantic's own name for a model does not lead
back to it, a full spelling follows a `#`, with each type's stored name in quotes: `'shop:Page'['trains:Seat']`.
"""

import ast
import enum
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, Union, get_args, get_origin

from stepscope.values.user_types import is_model

_NAMED_FORMS = ("TypeVar", "NewType", "TypeAliasType")


class UnknownType(Exception):
    """The error for a part of a type expression that cannot be spelled, or that names no type."""


def origin_of(cls: type) -> type | None:
    """`Page` for `Page[Seat]`, and None for any other class."""
    if not is_model(cls):
        return None
    origin: type | None = vars(cls).get("__pydantic_generic_metadata__", {}).get("origin")
    return origin


def spelled(annotation: Any, name_of: Callable[[Any], str]) -> str:
    """`name_of` gives the stored name of a type that has no parts, or raises UnknownType."""
    if annotation is None or annotation is types.NoneType:
        return "None"
    if annotation is Ellipsis:
        return "..."
    if isinstance(annotation, list):  # the parameters of a Callable
        return f"[{', '.join(spelled(each, name_of) for each in annotation)}]"
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if isinstance(annotation, type) and origin_of(annotation):
        origin = origin_of(annotation)
        arguments = vars(annotation)["__pydantic_generic_metadata__"]["args"]
    if origin is None or origin is typing.Annotated or not arguments:
        return _quoted(name_of(annotation))
    if origin is Literal:
        return f"Literal[{', '.join(_spelled_literal(each, name_of) for each in arguments)}]"
    # To pydantic, `int | str` is not Union[int, str], nor is list[int] List[int].
    if origin is types.UnionType:
        return " | ".join(spelled(each, name_of) for each in arguments)
    if origin is Union:
        head = "Union"
    elif repr(annotation).startswith("typing."):
        head = annotation.__name__
    else:
        head = spelled(origin, name_of)
    return f"{head}[{', '.join(spelled(each, name_of) for each in arguments)}]"


def _spelled_literal(value: Any, name_of: Callable[[Any], str]) -> str:
    if isinstance(value, enum.Enum):
        return f"{spelled(type(value), name_of)}.{value.name}"
    return _quoted(value)


def _quoted(value: Any) -> str:
    return ascii(value).replace("#", r"\x23")


def evaluated(text: str, look_up: Callable[[str], Any]) -> Any:
    """The type that `text` spells. `look_up` is given each bare name, and each stored name in quotes."""
    try:
        return _type_of(ast.parse(text, mode="eval").body, look_up)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise UnknownType(text) from error


def _type_of(node: ast.expr, look_up: Callable[[str], Any]) -> Any:
    found: Any = None
    match node:
        case ast.Constant(value) if value is None or value is Ellipsis:
            return value
        case ast.List(parameters):
            return [_type_of(each, look_up) for each in parameters]
        case ast.Name(name) | ast.Constant(str(name)):
            found = look_up(name)
        case ast.Attribute(owner, name):
            found = vars(_type_of(owner, look_up)).get(name)
        case ast.BinOp(left, ast.BitOr(), right):
            found = _type_of(left, look_up) | _type_of(right, look_up)
        case ast.Subscript(head, index):
            origin = _type_of(head, look_up)
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            read = _literal_of if origin is Literal else _type_of
            arguments = tuple(read(each, look_up) for each in parts)
            found = origin[arguments[0] if len(arguments) == 1 else arguments]
    if not is_type(found):
        raise UnknownType(ast.unparse(node))
    return found


def _literal_of(node: ast.expr, look_up: Callable[[str], Any]) -> Any:
    if not isinstance(node, ast.Attribute):
        return ast.literal_eval(node)
    members = getattr(_type_of(node.value, look_up), "__members__", {})
    if node.attr not in members:
        raise UnknownType(ast.unparse(node))
    return members[node.attr]


def is_type(item: Any) -> bool:
    """Text does not count, since pydantic would evaluate it as a forward reference."""
    if isinstance(item, type) or item is Union or item is Literal or item is typing.Optional:
        return True
    return get_origin(item) is not None or type(item).__name__ in _NAMED_FORMS
