"""Shows what a pickle holds without running or importing anything: every name in it gets an inert placeholder."""

import datetime as dt
import decimal
import io
import pickle
import uuid
from collections.abc import Callable, Collection
from typing import Any

from stepscope.adapters.common.objects import attributes_in, special_value
from stepscope.errors import ValueRefused
from stepscope.values.codec import Codec
from stepscope.values.tree import MAX_DEPTH, TAG, Tree, dumps, is_storable_text, tagged
from stepscope.values.type_names import short_name

_MAX_PARTS = 5_000_000
_PLAIN: dict[str, Callable[..., Any]] = {
    "datetime:datetime": dt.datetime,
    "datetime:date": dt.date,
    "datetime:time": dt.time,
    "datetime:timedelta": dt.timedelta,
    "datetime:timezone": dt.timezone,
    "decimal:Decimal": decimal.Decimal,
    "builtins:complex": complex,
}
"""Values that only hold what they are given."""


class _Placeholder:
    """The base of the classes that replace those in a pickle. An instance only keeps what it is given."""

    name = ""
    arguments: tuple[Any, ...]
    items: list[Any]
    entries: dict[Any, Any]
    state: Any = None
    was_called = False

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_Placeholder":
        self = super().__new__(cls)
        self.arguments = arguments
        self.items = []
        self.entries = {}
        return self

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self.was_called = True

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, item: Any) -> None:
        self.entries[key] = item

    def append(self, item: Any) -> None:
        self.items.append(item)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("StandIn", (_Placeholder,), {"name": f"{module}:{name}"})


class FinishedTree:
    """A value that is already a tree, within data that has yet to be converted."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree


def read_pickle(data: bytes, sparse_classes: Collection[str] = ()) -> Tree:
    """Raises ValueError. Instances of `sparse_classes` are shown without their empty attributes."""
    try:
        value = _Unpickler(io.BytesIO(data)).load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(f"a pickled value is damaged: {error}") from None
    return _TreeConverter(sparse_classes).tree(value, 0)


def tree_of(value: Any) -> Tree:
    """For plain data that may hold placeholders and finished trees. Raises ValueError."""
    return _TreeConverter().tree(value, 0)


class _TreeConverter:
    def __init__(self, sparse_classes: Collection[str] = ()) -> None:
        self._sparse_classes = sparse_classes
        self._parts = 0
        self._open: set[int] = set()

    def tree(self, value: Any, depth: int) -> Tree:
        self._parts += 1
        if isinstance(value, (str, bytes)):
            self._parts += len(value) // 50
        if depth > MAX_DEPTH or self._parts > _MAX_PARTS:
            raise ValueError(f"a value is nested more than {MAX_DEPTH} deep, or has more than {_MAX_PARTS:,} parts")
        if id(value) in self._open:
            return special_value("builtins:object", "contains itself", lost=True)
        self._open.add(id(value))
        try:
            return self._tree(value, depth + 1)
        finally:
            self._open.discard(id(value))

    def _tree(self, value: Any, depth: int) -> Tree:
        if isinstance(value, FinishedTree):
            return value.tree
        if isinstance(value, (list, tuple, set, frozenset)):
            items = [self.tree(item, depth) for item in value]
            if type(value) is list:
                return items
            if not isinstance(value, (list, tuple)):
                items.sort(key=dumps)
            return tagged(type(value).__name__, items)
        if isinstance(value, dict):
            if TAG not in value and all(type(key) is str and is_storable_text(key) for key in value):
                return {key: self.tree(item, depth) for key, item in value.items()}
            return tagged("dict", [[self.tree(key, depth), self.tree(item, depth)] for key, item in value.items()])
        if isinstance(value, type) and issubclass(value, _Placeholder):
            return _class(value.name)
        if isinstance(value, _Placeholder):
            return self._object(value, depth)
        try:
            return Codec().encode(value)
        except ValueRefused as error:
            raise ValueError(str(error)) from None

    def _object(self, placeholder: _Placeholder, depth: int) -> Tree:
        name = type(placeholder).name
        arguments = placeholder.arguments
        attributes = attributes_in(placeholder.state)
        if name in _PLAIN:
            return self.tree(_plain(placeholder), depth)
        if name == "uuid:UUID" and attributes:
            return self.tree(uuid.UUID(int=attributes["int"]), depth)
        if name == "collections:defaultdict":
            return self.tree(placeholder.entries, depth)
        if name == "collections:OrderedDict":
            return tagged(short_name(name), self.tree(placeholder.entries, depth))
        if name == "collections:Counter":
            return tagged(short_name(name), self.tree(arguments[0], depth))
        if (
            not placeholder.was_called
            and not arguments
            and attributes is not None
            and not (placeholder.items or placeholder.entries)
        ):
            return self._record(name, attributes, depth)
        match name, arguments:
            case "builtins:type", (None,):
                return _class("builtins:NoneType")
            case "types:GenericAlias", (origin, tuple(parts)):
                shown = short_name(getattr(origin, "name", ""))
                trees = self.tree(list(parts), depth)
                return special_value("builtins:type", shown, origin=self.tree(origin, depth), arguments=trees)
            case "builtins:getattr", (type() as owner, str(member)) if issubclass(owner, _Placeholder):
                return tagged("enum", member, type=owner.name)
            case _, (str() | int() as member,) if placeholder.was_called and placeholder.state is None:
                return special_value(name, member, member=True)
        held = [
            each
            for each in (*arguments, placeholder.state, placeholder.items, placeholder.entries)
            if each not in (None, [], {})
        ]
        return special_value(name, self.tree(held, depth), lost=True)

    def _record(self, name: str, attributes: dict[str, Any], depth: int) -> Tree:
        if "__pydantic_fields_set__" in attributes:
            fields = attributes["__dict__"] | (attributes.get("__pydantic_extra__") or {})
            return tagged("model", self.tree(fields, depth), type=name)
        if name in self._sparse_classes:
            attributes = {key: item for key, item in attributes.items() if item is not None and item != {}}
        return tagged("dataclass", self.tree(attributes, depth), type=name)


def _class(name: str) -> Tree:
    return special_value("builtins:type", short_name(name), named=name)


def _plain(value: Any) -> Any:
    if not isinstance(value, _Placeholder):
        return value
    make = _PLAIN.get(type(value).name)
    try:
        return make(*map(_plain, value.arguments)) if make else None  # of a named zone, only the local time is kept
    except ArithmeticError as error:
        raise ValueError(repr(error)) from None
