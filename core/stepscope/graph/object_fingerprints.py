"""A summary of any object, of bounded size, by which to tell later whether it changed.

Nothing here calls an object's own methods or properties, so making a fingerprint cannot disturb a run.
"""

import asyncio
import contextlib
import dataclasses
import datetime as dt
import enum
import itertools
import logging
import operator
import random
import re
import sys
import threading
from collections import deque
from collections.abc import Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple
from uuid import UUID

from stepscope.graph.code_owners import is_library
from stepscope.graph.executors import Node
from stepscope.values.pandas_types import TABLE_TAGS, pandas_form_of
from stepscope.values.standard_types import StoredForm
from stepscope.values.user_types import is_model, kind_of

MAX_PARTS = 500

_MAX_DEPTH = 8
_NAMED_A_CACHE = re.compile(r"cache|memo(?!r)", re.IGNORECASE)
_AT_EACH_END = 100
_COLUMNS_SAMPLED = 10
_SCALARS = (str, int, bool, bytes, type(None))
_PRINTED: tuple[Any, ...] = (float, complex, range, Decimal, Fraction, UUID, PurePath, dt.date, dt.time, dt.timedelta)
_ITERATORS = (type(iter([0])), type(iter((0,))), type(iter(range(0))), type(iter({0: 0})), type(iter({0})))
_RESOURCES: tuple[type, ...] = (type(threading.Lock()), type(threading.RLock()), threading.Semaphore, asyncio.Lock)
_RESOURCES += (asyncio.Semaphore, logging.Logger, re.Pattern, random.SystemRandom, ModuleType, type)


def is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return isinstance(file, str) and not is_library(file) and name.partition(".")[0] != "stepscope"


def is_variable(name: str, value: Any) -> bool:
    """Of a class's or a module's members: not its code, and not Python's own."""
    is_code = issubclass(type(value), type) or hasattr(type(value), "__get__")
    return not (is_code or name.startswith(("__", "_abc_")))


def fields_of(value: Any) -> dict[str, Any]:
    """An instance's own attributes, in slots too, without what `cached_property` works out from them."""
    cls: type = type(value)
    slots, derived = _layout(cls)
    fields = {}
    if cls.__dictoffset__:
        # It may have been replaced by a subclass of dict, whose methods must not run.
        attributes = list(dict.items(object.__getattribute__(value, "__dict__")))
        fields = {name: item for name, item in attributes if type(name) is str}
    for name, slot in slots:
        with contextlib.suppress(AttributeError):
            fields[name] = slot.__get__(value)
    if not derived:
        return fields
    return {name: item for name, item in fields.items() if name not in derived}


@lru_cache(maxsize=256)
def _layout(cls: type) -> tuple[list[tuple[str, Any]], set[str]]:
    members = {name: item for base in reversed(cls.__mro__) for name, item in vars(base).items()}
    slots = [(name, item) for name, item in members.items() if type(item) is MemberDescriptorType]
    derived = {name for name, item in members.items() if type(item) is cached_property}
    return [(name, slot) for name, slot in slots if name != "__dict__"], derived


def is_named_a_cache(name: str) -> bool:
    return _NAMED_A_CACHE.search(name) is not None


class LibraryTypes(NamedTuple):
    """What a framework's classes are, where that cannot be told by looking."""

    data: tuple[type, ...] = ()
    """Such as its messages."""
    resources: tuple[type, ...] = ()
    """Such as its agents and clients, whose changes are their own affair."""


_NO_TYPES = LibraryTypes()


class ObjectFingerprint:
    """A summary of an object. Two have an equal `summary` if their objects look alike, even across two loads of the
    code.
    """

    def __init__(self, value: Any, types: LibraryTypes = _NO_TYPES) -> None:
        self._types = types
        self.is_complete = True
        """Nothing can change in the object without changing the summary."""
        self.is_data = True
        """A checkpoint could hold it."""
        self.has_resources = False
        """It holds something like a client or a lock."""
        self._parts_left = MAX_PARTS
        try:
            self.summary = self._summarize(value, 0)
        except Exception:  # as when another thread changes it meanwhile
            self.summary = self._opaque(type(value))

    def _opaque(self, cls: type) -> Hashable:
        self.is_complete = False
        self.is_data = False
        self.has_resources = True
        return cls.__qualname__

    def _summarize(self, value: Any, depth: int) -> Hashable:
        cls: type = type(value)
        self._parts_left -= 1
        if cls in _SCALARS:
            return cls.__name__, value
        if depth == _MAX_DEPTH or self._parts_left < 0:
            self.is_complete = False
            return None
        return cls.__qualname__, self._contents(value, cls, depth + 1)

    def _summarize_each(self, items: Iterable[Any], depth: int) -> tuple[Hashable, ...]:
        return tuple([self._summarize(item, depth) for item in items])

    def _ends(self, items: Any, base: Any) -> list[Any]:
        """A long container most often changes at one of its ends."""
        if base.__len__(items) <= 2 * _AT_EACH_END:
            return list(base.__iter__(items))
        self.is_complete = False
        last = base.__reversed__(items) if hasattr(base, "__reversed__") else ()
        return [*itertools.islice(last, _AT_EACH_END), *itertools.islice(base.__iter__(items), _AT_EACH_END)]

    def _contents(self, value: Any, cls: type, depth: int) -> Hashable:
        if _inherits(cls, self._types.resources):
            return self._opaque(cls)
        if _inherits(cls, self._types.data):
            return self._library_data(fields_of(value), depth)
        if issubclass(cls, enum.Enum):
            return fields_of(value).get("_name_")
        if issubclass(cls, _PRINTED) and not is_users_module(cls.__module__):
            return repr(value)
        if issubclass(cls, dict):
            pairs = self._ends(dict.items(value), type({}.items()))
            return dict.__len__(value), self._summarize_each(itertools.chain.from_iterable(pairs), depth)
        for base in (list, tuple, deque, set, frozenset, bytearray):
            if issubclass(cls, base):
                parts = self._summarize_each(self._ends(value, base), depth)
                return base.__len__(value), frozenset(parts) if base in (set, frozenset) else parts
        if cls.__module__ == "numpy" and hasattr(cls, "dtype") and not value.dtype.hasobject:
            self.is_complete &= value.size <= MAX_PARTS
            return value.shape, value.flat[:MAX_PARTS].tobytes()
        if (form := pandas_form_of(cls)) is not None:
            return self._table(value, form, depth) if form.tag in TABLE_TAGS else repr(value)
        if (dataclasses.is_dataclass(cls) or is_model(cls)) and not issubclass(cls, Node):
            return self._summarize(fields_of(value), depth - 1)
        self.is_data &= kind_of(cls) == "registered"
        return self._non_data_contents(value, cls, depth)

    def _table(self, table: Any, form: StoredForm, depth: int) -> Hashable:
        """A DataFrame or a Series, by its shape and its first cells. Only pandas' own code runs."""
        self.is_complete = False
        corner = table.iloc[:_AT_EACH_END] if table.ndim == 1 else table.iloc[:_AT_EACH_END, :_COLUMNS_SAMPLED]
        return table.shape, self._library_data(form.split(corner), depth)

    def _library_data(self, fields: dict[str, Any], depth: int) -> Hashable:
        """It counts as data whatever it carries along, such as the client's raw response."""
        is_data = self.is_data
        has_resources = self.has_resources
        summary = self._summarize(fields, depth - 1)
        self.is_data = is_data
        self.has_resources = has_resources
        return summary

    def _non_data_contents(self, value: Any, cls: type, depth: int) -> Hashable:
        if issubclass(cls, (*_RESOURCES, Node)):  # a node has fingerprints of its own
            self.has_resources = True
            return None
        if cls is FunctionType:
            self.has_resources = True
            enclosed = [*enclosed_by(value).values()] if is_users_module(value.__module__) else []
            return value.__qualname__, self._summarize_each(enclosed, depth)
        if cls in (MethodType, BuiltinFunctionType):
            self.has_resources = True
            return self._summarize(value.__self__, depth)
        if issubclass(cls, random.Random):
            return hash(random.Random.getstate(value)[1])
        if cls is itertools.count:
            return repr(value)
        if cls is SimpleNamespace or is_users_module(cls.__module__):
            return self._summarize(fields_of(value), depth - 1)
        self.is_complete = False
        if cls in _ITERATORS:
            return operator.length_hint(value)
        if cls is GeneratorType:
            frame = value.gi_frame
            return frame and (frame.f_lasti, self._summarize(dict(frame.f_locals), depth))
        if cls is itertools.cycle and sys.version_info < (3, 12):
            return self._summarize(value.__reduce__()[1:], depth)
        if cls.__module__.startswith("numpy.random") and hasattr(cls, "bit_generator"):
            return self._summarize(value.bit_generator.state, depth)
        return self._opaque(cls)


def _inherits(cls: type, bases: tuple[type, ...]) -> bool:
    """Unlike `issubclass`, it runs no `__subclasshook__`."""
    return any(base in cls.__mro__ for base in bases)


def enclosed_by(function: FunctionType) -> dict[str, Any]:
    """Its closure, and its default arguments, which also outlive a call."""
    code = function.__code__
    defaults = function.__defaults__ or ()
    found = dict(zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults, strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable is not bound yet
            found[name] = cell.cell_contents
    return found | (function.__kwdefaults__ or {})
