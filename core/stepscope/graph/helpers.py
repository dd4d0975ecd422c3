"""The user's own functions and constants that an executor's code reaches, so that a change to them is noticed."""

import inspect
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stepscope.graph.code import fingerprint
from stepscope.graph.importing import is_users_namespace

MAX_HELPERS = 200


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in names_in(each))
    return (*code.co_names, *inner)


def referenced_globals(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = names_in(function.__code__)
    for name in names:
        item = function.__globals__.get(name)
        if type(item) is ModuleType and is_users_namespace(vars(item)):
            yield from ((each, vars(item)[each]) for each in names if each in vars(item))
        else:
            yield name, item


def helpers_of(members: Iterable[Any]) -> dict[str, str]:
    """Fingerprints by name. Of constants only numbers count, since text may be a secret."""
    found: dict[str, str] = {}
    pending = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    seen = set(pending)
    for function in pending:
        if not isinstance(function, FunctionType) or not is_users_namespace(function.__globals__):
            continue
        for name, item in referenced_globals(function):
            if len(found) == MAX_HELPERS:
                return found
            if name.isupper() and type(item) in (int, float, bool):
                found[name] = hex(item) if type(item) is int else repr(item)
            elif type(item) is FunctionType and (helper := inspect.unwrap(item)) not in seen:
                seen.add(helper)
                if isinstance(helper, FunctionType) and is_users_namespace(helper.__globals__):
                    found[name] = fingerprint(helper)
                    pending.append(helper)
    return found
