"""Reads any object one level deep. Nothing here calls its methods or properties, so reading cannot change a run."""

import datetime as dt
import enum
import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from itertools import chain, islice
from types import (
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, Literal, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.runtime.object_fingerprints import fields_of, is_users_module
from stepscope.values.codec import Codec
from stepscope.values.encoder import INT_LIMIT
from stepscope.values.parts import opaque
from stepscope.values.standard_types import FORMS
from stepscope.values.tree import Tree, storable_text, tagged
from stepscope.values.user_types import is_model

Kind = Literal["list", "tuple", "set", "dict", "object", "leaf"]
"""The slots of a dict or an object are its keys and values in turn. A leaf has one slot, which is its tree."""

Reader = Callable[[Any, int], tuple[list[Any], int]]
"""Gives the slots of at most so many of an object's items, and the number of all its items."""

_CODEC = Codec()
_SEQUENCES: dict[type, Kind] = {list: "list", deque: "list", tuple: "tuple", set: "set", frozenset: "set"}
_CODE_TYPES = (FunctionType, BuiltinFunctionType, GeneratorType, CoroutineType)
_own_shapes: dict[type, "Shape"] = {}


class Shape(NamedTuple):
    """How the instances of one class are read."""

    kind: Kind
    name: str
    read: Reader
    is_library: bool = False
    """Whether it is a library's machinery, such as a client, which is followed only a few levels deep."""
    can_change: bool = True


def show_parts(cls: type, read: Callable[[Any], Mapping[str, Any]], kind: Kind = "object") -> None:
    """Have instances of an engine's class show these parts instead of their attributes. `read` must change nothing."""
    show_as(cls, Shape(kind, "", partial(_read_fields, read)))


def show_as(cls: type, shape: Shape) -> None:
    _own_shapes[cls] = shape
    _cached_shape.cache_clear()


def _find_shape(cls: type) -> Shape | None:
    name = cls.__name__
    bases = cls.__mro__
    if own := next((_own_shapes[base] for base in bases if base in _own_shapes), None):
        return own._replace(name=own.name or name)
    if enum.Enum in bases:
        return None
    if dict in bases:
        return Shape("dict", name, partial(_read_mapping, OrderedDict if OrderedDict in bases else dict))
    if tuple in bases and _tuple_fields(cls):
        return Shape("object", name, partial(_read_fields, _named_items), can_change=False)
    for base, kind in _SEQUENCES.items():
        if base in bases:
            return Shape(kind, name, partial(_read_items, base), can_change=base not in (tuple, frozenset))
    if any(base in FORMS or base in (*_CODE_TYPES, type, ModuleType) for base in bases) or not _has_fields(cls):
        return None
    if is_users_module(cls.__module__):
        return Shape("object", name, partial(_read_fields, _users_fields))
    is_data = is_model(cls) or "__dataclass_fields__" in vars(cls)
    return Shape("object", name, partial(_read_fields, _public_fields), is_library=not is_data)


_cached_shape = lru_cache(maxsize=4096)(_find_shape)
shape_of: Callable[[type], Shape | None] = _cached_shape
"""None for a class whose instances have no parts to show. `leaf_of` reads those."""


def _has_fields(cls: type) -> bool:
    """A proxy may have a `__dict__` of its own making, which would run its code."""
    members = [vars(base) for base in cls.__mro__]
    holder = next((each["__dict__"] for each in members if "__dict__" in each), None)
    if holder is not None:
        return type(holder) in (GetSetDescriptorType, MemberDescriptorType)
    return any(each.get("__slots__") for each in members)


def _tuple_fields(cls: type) -> tuple[str, ...]:
    fields = next((vars(base)["_fields"] for base in cls.__mro__ if "_fields" in vars(base)), ())
    return fields if type(fields) is tuple else ()


def _named_items(value: Any) -> dict[str, Any]:
    return dict(zip(_tuple_fields(type(value)), tuple.__iter__(value), strict=False))


def _users_fields(value: Any) -> dict[str, Any]:
    fields = fields_of(value)
    return {name: item for name, item in fields.items() if not str(name).startswith(("__", "_stepscope"))}


def _public_fields(value: Any) -> dict[str, Any]:
    fields = fields_of(value)
    return {name: item for name, item in fields.items() if not str(name).startswith("_")}


def slots_of_pairs(pairs: Iterable[tuple[Any, Any]], most: int) -> list[Any]:
    return list(chain.from_iterable(islice(pairs, most)))


def _read_items(base: Any, value: Any, most: int) -> tuple[list[Any], int]:
    return list(islice(base.__iter__(value), most)), base.__len__(value)


def _read_mapping(base: Any, value: Any, most: int) -> tuple[list[Any], int]:
    return slots_of_pairs(base.items(value), most), dict.__len__(value)


def _read_fields(read: Callable[[Any], Mapping[str, Any]], value: Any, most: int) -> tuple[list[Any], int]:
    fields = read(value)
    return slots_of_pairs(fields.items(), most), len(fields)


def is_scalar(value: Any) -> bool:
    """Whether it is its own tree, without being text."""
    cls = type(value)
    if cls is int:
        return bool(-INT_LIMIT <= value < INT_LIMIT)
    if cls is float:
        return math.isfinite(value)
    return value is None or cls is bool


def leaf_of(value: Any, most_characters: int) -> Tree:
    """The tree of a value that has no Shape, or whose parts are left out."""
    if is_scalar(value):
        return value
    cls = type(value)
    bases = cls.__mro__
    if enum.Enum in bases:
        return tagged("enum", str(fields_of(value).get("_name_")), type=cls.__name__)
    for base in (str, bytes, bytearray):
        if base in bases:
            return _text_leaf(base, value, most_characters)
    if cls is not int and int in bases:
        return leaf_of(int.__index__(value), most_characters)
    if cls is not float and float in bases:
        return leaf_of(float.__float__(value), most_characters)
    if cls in FORMS and shape_of(cls) is None:
        return _standard_leaf(value)
    return opaque(cls.__name__, _text_of(value))


def _text_leaf(base: Any, value: Any, most: int) -> Tree:
    size = base.__len__(value)
    tree = _CODEC.encode(base.__getitem__(value, slice(most)))
    return tagged("partial", tree, size=size) if size > most else tree


def _standard_leaf(value: Any) -> Tree:
    try:
        return _CODEC.encode(value, is_restored=False)
    except ValueRefused:
        if type(value) in (dt.datetime, dt.time):  # its zone is of a class whose code must not run
            return opaque(type(value).__name__, f"{value.replace(tzinfo=None).isoformat()} in its own zone")
        return opaque(type(value).__name__, _text_of(value))


def _text_of(value: Any) -> str:
    cls = type(value)
    if cls is MethodType and type(value.__func__) is FunctionType:
        return f"<method {value.__func__.__qualname__}>"
    if cls in _CODE_TYPES:
        return f"<{cls.__name__.replace('builtin_function_or_method', 'function')} {value.__qualname__}>"
    if type in cls.__mro__:
        return f"<class {type.__dict__['__qualname__'].__get__(value)}>"
    if cls is ModuleType:
        return storable_text(f"<module {vars(value).get('__name__')}>")
    return f"<{cls.__name__}>"
