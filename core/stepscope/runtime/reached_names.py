"""Which attributes an executor's methods can touch, as far as the names in their code tell."""

import inspect
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import FunctionType
from typing import Any

from stepscope.graph.executors import Executor
from stepscope.graph.helpers import names_in
from stepscope.graph.object_fingerprints import is_users_module


def names_reached(node: object, *methods: str) -> frozenset[str]:
    """The names in some of an executor's methods, and in the methods, properties and functions that these use."""
    cls: type = type(node)
    return _names_reached(cls, methods)


@lru_cache(maxsize=256)
def _names_reached(cls: type, methods: tuple[str, ...]) -> frozenset[str]:
    found: set[str] = set()
    pending: list[tuple[str, Mapping[str, Any]]] = [(method, {}) for method in methods]
    for name, module in pending:
        members = [vars(base).get(name) for base in cls.__mro__ if base not in Executor.__mro__]
        for function in _functions([*members, module.get(name)]):
            new = set(names_in(function.__code__)) - found
            found |= new
            pending += [(each, function.__globals__ if is_users_module(function.__module__) else {}) for each in new]
    return frozenset(found)


def _functions(members: Iterable[Any]) -> list[FunctionType]:
    parts = (
        each for member in members for each in ((member.fget, member.fset) if type(member) is property else [member])
    )
    unwrapped = (inspect.unwrap(each) for each in parts if type(each) is FunctionType)
    return [each for each in unwrapped if type(each) is FunctionType]
