"""Reads any object one level deep. Nothing here calls its methods or properties, so reading cannot change a run."""

import datetime as dt
import enum
import gc
import math
import re
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain, islice
from types import (
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Literal, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.graph.object_fingerprints import fields_of, is_users_module
from stepscope.runtime.lines.variables.summaries import Derived, has_own_dict, known_name, summary_of
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope.values.encoder import INT_LIMIT
from stepscope.values.parts import opaque
from stepscope.values.standard_types import FORMS
from stepscope.values.tree import TAG, Tree, is_storable_text, storable_text, tagged

Kind = Literal["list", "tuple", "set", "dict", "object", "leaf"]
"""The slots of a dict or an object are its keys and values in turn. A leaf has one slot, which is its tree."""

Reader = Callable[[Any, int], tuple[list[Any], int]]
"""Gives the slots of at most so many of an object's items, and the number of all its items."""

_CODEC = Codec()
_SEQUENCES: dict[type, Kind] = {list: "list", deque: "list", tuple: "tuple", set: "set", frozenset: "set"}
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()))
_SEQUENCES.update(dict.fromkeys(_VIEWS, "list"))
_MARKS_OF_DATA = ("__dataclass_fields__", "__pydantic_validator__", "__attrs_attrs__", "__struct_fields__")
_HIDDEN_FIELDS = ("__", "_stepscope", "_sa_")
"""The last is for SQLAlchemy's bookkeeping."""
_MOST_UNSET_FIELDS = 8
_DERIVED_ITEMS = 200
_DERIVED_DEPTH = 6
_DERIVED_CHARACTERS = 2_000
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


def show_parts(cls: type, read: Callable[[Any], Mapping[str, Any]], kind: Kind = "object", name: str = "") -> None:
    """Have instances of an engine's class show these parts instead of their attributes. `read` must change nothing."""
    show_as(cls, Shape(kind, name, partial(_read_fields, read)))


def show_as(cls: type, shape: Shape) -> None:
    _own_shapes[cls] = shape
    _cached_shape.cache_clear()


def _find_shape(cls: type) -> Shape | None:
    name = cls.__name__
    bases = cls.__mro__
    if own := next((_own_shapes[base] for base in bases if base in _own_shapes), None):
        return own._replace(name=own.name or name)
    if enum.Enum in bases or cls is Derived:
        return None
    if summary := summary_of(cls):
        return Shape("object", name, partial(_read_fields, summary))
    if dict in bases:
        return Shape("dict", name, _read_ordered if OrderedDict in bases else _read_dict)
    if cls is MappingProxyType:
        return Shape("dict", name, _read_proxied_dict)
    if tuple in bases and _tuple_fields(cls):
        return Shape("object", name, partial(_read_fields, _named_items), can_change=False)
    for base, kind in _SEQUENCES.items():
        if base in bases and not (base in _VIEWS and cls is not base):  # an OrderedDict's view hashes its keys
            return Shape(kind, name, partial(_read_items, base), can_change=base not in (tuple, frozenset))
    if any(base in FORMS or base in (*_CODE_TYPES, type, ModuleType) for base in bases) or not _has_fields(cls):
        return None
    package = known_name(cls)[0]
    if package and is_users_module(cls.__module__):
        return Shape("object", name, partial(_read_fields, _users_fields))
    is_data = cls is SimpleNamespace or any(mark in vars(base) for base in bases for mark in _MARKS_OF_DATA)
    return Shape("object", name, partial(_read_fields, _public_fields), is_library=not is_data)


_cached_shape = lru_cache(maxsize=4096)(_find_shape)


def shape_of(cls: type) -> Shape | None:
    """None for a class whose instances have no parts to show. `leaf_of` reads those."""
    return _cached_shape(cls) if type(cls) is type or _is_comparable(cls) else None


def _is_comparable(cls: type) -> bool:
    """Whether the class can be looked up and compared without running code of its metaclass."""
    metaclass: Any = type(cls)
    return bool(metaclass.__hash__ is type.__hash__ and metaclass.__eq__ is type.__eq__)


def _has_fields(cls: type) -> bool:
    return has_own_dict(cls) and any("__dict__" in vars(base) or vars(base).get("__slots__") for base in cls.__mro__)


def _tuple_fields(cls: type) -> tuple[str, ...]:
    fields = next((vars(base)["_fields"] for base in cls.__mro__ if "_fields" in vars(base)), ())
    return fields if type(fields) is tuple else ()


def _named_items(value: Any) -> dict[str, Any]:
    return dict(zip(_tuple_fields(type(value)), tuple.__iter__(value), strict=False))


def _all_fields(value: Any) -> dict[str, Any]:
    """With those that a pydantic model holds apart."""
    fields = fields_of(value)
    for holder in ("__pydantic_extra__", "__pydantic_private__"):
        if type(more := fields.get(holder)) is dict:
            fields.update(more)
    return fields


def _users_fields(value: Any) -> dict[str, Any]:
    return {name: item for name, item in _all_fields(value).items() if not name.startswith(_HIDDEN_FIELDS)}


def _public_fields(value: Any) -> dict[str, Any]:
    """Where one class serves many kinds of thing, as for the parts of a message, the fields that are set."""
    fields = {name: item for name, item in _all_fields(value).items() if not name.startswith("_")}
    given = {name: item for name, item in fields.items() if item is not None}
    return given if len(fields) - len(given) > _MOST_UNSET_FIELDS else fields


def slots_of_pairs(pairs: Iterable[tuple[Any, Any]], most: int) -> list[Any]:
    return list(chain.from_iterable(islice(pairs, most)))


def _read_items(base: Any, value: Any, most: int) -> tuple[list[Any], int]:
    return list(islice(base.__iter__(value), most)), base.__len__(value)


def _read_dict(value: Any, most: int) -> tuple[list[Any], int]:
    return slots_of_pairs(dict.items(value), most), dict.__len__(value)


def _read_ordered(value: Any, most: int) -> tuple[list[Any], int]:
    """Its own order is had only by hashing the keys, which other keys do with their own code."""
    if all(cls is str or cls is int for cls in map(type, dict.keys(value))):
        return slots_of_pairs(OrderedDict.items(value), most), dict.__len__(value)
    return _read_dict(value, most)


def _read_proxied_dict(value: Any, most: int) -> tuple[list[Any], int]:
    mapping = gc.get_referents(value)[0]
    return _read_dict(mapping, most) if issubclass(type(mapping), dict) else (["mapping", mapping], 1)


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
    package, name = known_name(cls)
    if not _is_comparable(cls):
        return opaque(name, f"<{name}>")
    if cls is Derived:
        return _derived_leaf(value, min(most_characters, _DERIVED_CHARACTERS))
    bases = cls.__mro__
    if enum.Enum in bases:
        return _enum_leaf(value)
    for base in (str, bytes, bytearray):
        if base in bases:
            return _text_leaf(base, value, most_characters)
    if int in bases and int.bit_length(value) > 4 * most_characters:
        return opaque(name, f"<{name} of {int.bit_length(value):,} bits>")
    if cls is not int and int in bases:
        return leaf_of(int.__index__(value), most_characters)
    if cls is not float and float in bases:
        return leaf_of(float.__float__(value), most_characters)
    if cls in FORMS and shape_of(cls) is None:
        return _standard_leaf(value)
    if package == "numpy" and any(known_name(base) == ("numpy", "generic") for base in bases):
        return _number_leaf(value, most_characters)
    return opaque(name, storable_text(shorten(_text_of(value), most_characters)))


def _derived_leaf(derived: Derived, most: int) -> Tree:
    """A list is given as a tuple, since a recording would take a bare list for a reference."""
    tree = _derived_tree(derived.data, most, _DERIVED_DEPTH)
    if type(tree) is not list:
        return tree
    whole = tagged("tuple", tree)
    return tagged("partial", whole, size=derived.size) if derived.size > len(tree) else whole


def _derived_tree(data: Any, most: int, depth: int) -> Tree:
    cls = type(data)
    if depth and (cls is list or cls is tuple) and len(data) <= _DERIVED_ITEMS:
        return [_derived_tree(item, most, depth - 1) for item in data]
    if depth and cls is dict and len(data) <= _DERIVED_ITEMS and all(map(_is_plain_key, data)):
        return {key: _derived_tree(item, most, depth - 1) for key, item in data.items()}
    return leaf_of(data, most)


def _is_plain_key(key: Any) -> bool:
    return type(key) is str and key != TAG and is_storable_text(key)


def _enum_leaf(value: Any) -> Tree:
    fields = fields_of(value)
    name = fields.get("_name_")
    if type(name) is not str:  # no flag is set
        name = fields.get("_value_") if is_scalar(fields.get("_value_")) else "?"
    return tagged("enum", name, type=type(value).__name__)


def _number_leaf(value: Any, most: int) -> Tree:
    """Of numpy's."""
    if value.dtype.kind in "biuf" and is_scalar(number := value.item()):
        return number
    return opaque(type(value).__name__, "<void>" if value.dtype.kind == "V" else shorten(str(value), most))


def _text_leaf(base: Any, value: Any, most: int) -> Tree:
    size = base.__len__(value)
    tree = _CODEC.encode(base.__getitem__(value, slice(most)))
    return tagged("partial", tree, size=size) if size > most else tree


def _standard_leaf(value: Any) -> Tree:
    try:
        return _CODEC.encode(value, is_restored=False)
    except ValueRefused:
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
        return f"<module {vars(value).get('__name__')}>"
    if cls is re.Pattern:
        return f"<pattern {value.pattern}>" if type(value.pattern) is str else "<pattern>"
    return _text_as_its_base(value) or f"<{cls.__name__}>"


def _text_as_its_base(value: Any) -> str:
    """For a subclass of a standard type, or a time whose zone is of a class whose code must not run."""
    bases = type(value).__mro__
    if known_name(type(value)) == ("pandas", "NaTType"):
        return "NaT"
    if dt.datetime in bases:
        zone = " in its own zone" if vars(dt.datetime)["tzinfo"].__get__(value) is not None else ""
        return f"{dt.datetime.date(value)}T{dt.datetime.time(value)}{zone}"
    if type(value) is dt.time:
        return f"{value.replace(tzinfo=None)} in its own zone"
    texts: dict[type, Any] = {dt.date: dt.date.isoformat, dt.timedelta: dt.timedelta.__str__, Decimal: Decimal.__str__}
    return next((str(text(value)) for base, text in texts.items() if base in bases), "")
