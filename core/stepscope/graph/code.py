"""What can be said about users' functions without running them: where they are, and whether they changed."""

import ast
import contextlib
import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from stepscope.values.display import shorten
from stepscope.values.tree import storable_text

PYTHON = sys.implementation.cache_tag or sys.version
"""Fingerprints can be compared only if this is the same."""


def code_of(function: Any) -> CodeType | None:
    """The code object of a function, method or property, without its decorators."""
    function = getattr(function, "fget", None) or getattr(function, "__func__", function)
    if not callable(function):
        return None
    return getattr(inspect.unwrap(function), "__code__", None)


def enclosed_classes(members: Mapping[str, Any]) -> Iterator[type]:
    """The classes that functions take from an enclosing function. No module holds these."""
    for member in members.values():
        if not inspect.isfunction(member):
            continue
        for cell in getattr(inspect.unwrap(member), "__closure__", None) or ():
            with contextlib.suppress(ValueError):  # the variable is not bound yet
                if isinstance(cell.cell_contents, type):
                    yield cell.cell_contents


def fingerprint(function: Any) -> str:
    """Changes with a function's body, but not with its comments or its place in the file."""
    code = code_of(function)
    if not code:
        return ""
    return hashlib.sha256(_canonical_text(code).encode(errors="replace")).hexdigest()[:12]


def _canonical_text(constant: Any) -> str:
    if isinstance(constant, CodeType):
        return f"{constant.co_code.hex()}{constant.co_names}{_canonical_text(constant.co_consts)}"
    if isinstance(constant, tuple):
        return str([_canonical_text(item) for item in constant])
    if isinstance(constant, frozenset):
        return str(sorted(_canonical_text(item) for item in constant))
    if type(constant) is int:
        return hex(constant)  # repr refuses a very long int
    return repr(constant)


def describe(function: Callable[..., Any]) -> str:
    """A function's name, or a lambda's body."""
    name = getattr(function, "__name__", type(function).__name__)
    code = code_of(function)
    if name != "<lambda>" or code is None:
        return name
    linecache.checkcache(code.co_filename)
    candidates = _lambdas("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno, [])
    positions = [(line, column) for line, _, column, end in code.co_positions() if line and end and column is not None]
    for node in candidates:
        start = (node.body.lineno, node.body.col_offset)
        stop = (node.end_lineno, node.end_col_offset)
        if len(candidates) == 1 or any(start <= position < stop for position in positions):
            return shorten(storable_text(ast.unparse(node.body)), 60)
    return "lambda"


@lru_cache(maxsize=8)
def _lambdas(source: str) -> dict[int, list[ast.Lambda]]:
    by_line: dict[int, list[ast.Lambda]] = {}
    try:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Lambda):
                by_line.setdefault(node.lineno, []).append(node)
    except SyntaxError:
        pass  # the file was edited since it was imported; the label falls back to "lambda"
    return by_line
