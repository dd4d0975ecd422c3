"""The classes that a built workflow holds. No module names some of these, but building it again makes them again."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Iterable, Iterator
from itertools import islice
from types import FunctionType, MethodType
from typing import Any

from stepscope.graph.helpers import referenced_globals
from stepscope.graph.importing import is_users_namespace
from stepscope.values.type_names import namespace_of_module

_MAX_OBJECTS = 5000
_MAX_ITEMS = 200
"""Of one container. A longer one holds data, not the parts of a workflow."""
_LEAVES = frozenset((str, bytes, int, float, bool, type(None)))


def reachable_classes(roots: Iterable[Any]) -> Iterator[type]:
    """The nearest first, in an order that is the same in every process. It runs none of the objects' code."""
    pending = list(roots)
    seen = set(map(id, pending))
    for item in pending:
        # Not isinstance, which would wake a lazy proxy.
        if issubclass(type(item), type):
            yield item
        for part in _parts_of(item):
            if type(part) not in _LEAVES and id(part) not in seen and len(pending) < _MAX_OBJECTS:
                seen.add(id(part))
                pending.append(part)


def _parts_of(item: Any) -> Iterable[Any]:
    cls = type(item)
    if cls is FunctionType:
        return _parts_of_function(item)
    if cls is MethodType:
        return [item.__func__, item.__self__]
    if cls in (staticmethod, classmethod):
        return [item.__func__]
    if cls is property:
        return [item.fget]
    if cls is functools.partial:
        return [item.func, item.args, item.keywords]
    if issubclass(cls, type):
        return _parts_of_class(item)
    if issubclass(cls, dict):
        return [part for entry in islice(dict.items(item), _MAX_ITEMS) for part in entry]
    if cls in (list, tuple):
        return list(item[:_MAX_ITEMS])
    if cls.__module__ in ("typing", "types") and typing.get_origin(item) is not None:
        return [typing.get_origin(item), *typing.get_args(item)]
    if cls.__module__ == "builtins":
        return []
    return [cls, *_attributes_of(item)]


def _parts_of_function(function: FunctionType) -> list[Any]:
    parts = [function.__defaults__, function.__kwdefaults__, vars(function).get("__wrapped__")]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable is not bound yet
            parts.append(cell.cell_contents)
    if is_users_namespace(function.__globals__):
        parts += (item for _, item in referenced_globals(function))
    return parts


def _parts_of_class(cls: type) -> list[Any]:
    if not is_users_namespace(namespace_of_module(cls.__module__)):
        return []
    members = [item for name, item in vars(cls).items() if type(item) is FunctionType or not name.startswith("__")]
    with contextlib.suppress(NameError):  # an annotation that is evaluated only now
        members += inspect.get_annotations(cls).values()
    return [*cls.__bases__, *members]


def _attributes_of(item: Any) -> list[Any]:
    try:
        attributes = object.__getattribute__(item, "__dict__")
    except (AttributeError, TypeError):
        return []
    # An executor's `_stepscope` leads to earlier runs.
    return [part for name, part in attributes.items() if name != "_stepscope"]
