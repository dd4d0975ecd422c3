"""Handlers: the functions that take messages, and what their signatures declare."""

import inspect
import re
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from stepscope.errors import StepscopeError
from stepscope.graph.context import Context

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__stepscope_handler__"
_ENCLOSING_FRAMES = 4


def handler(method: F) -> F:
    """Mark a method `(self, message, ctx)` as taking the messages of its annotated type."""
    setattr(method, _MARK, _local_names(method))
    return method


def _local_names(function: Callable[..., Any]) -> dict[str, Any]:
    """What string annotations name in enclosing functions, whose variables are gone by build time."""
    if not getattr(function, "__code__", None):
        return {}
    annotations = getattr(function, "__annotations__", {})
    wanted = {word for hint in annotations.values() if isinstance(hint, str) for word in re.findall(r"\w+", hint)}
    found: dict[str, Any] = {}
    frame: Any = sys._getframe(2)
    for _ in range(_ENCLOSING_FRAMES):
        if frame is None or not wanted:
            break
        if frame.f_globals is getattr(function, "__globals__", None) and frame.f_locals is not frame.f_globals:
            found = {name: frame.f_locals[name] for name in wanted if name in frame.f_locals} | found
        frame = frame.f_back
    return found


@dataclass(frozen=True)
class Handler:
    """One handler of an executor, with the types that its signature declares."""

    name: str
    function: Callable[..., Any]
    """Takes the message and the context."""
    accepts: Any
    sends: Any
    outputs: Any
    is_async: bool


def read_handler(function: Callable[..., Any], owner: str) -> Handler:
    name = function.__name__
    where = name if name == owner else f"{owner}.{name}"
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise StepscopeError(f"{where} is a generator; a handler sends with ctx.send instead of yield")
    signature = inspect.signature(function)
    try:
        message, context = signature.bind(None, None).arguments
    except (TypeError, ValueError):
        raise StepscopeError(f"{where} must take a message and a context, as in (message: int, ctx)") from None
    try:
        hints = typing.get_type_hints(function, localns=getattr(function, _MARK, None) or None, include_extras=True)
    except (NameError, TypeError, AttributeError, SyntaxError) as error:
        raise StepscopeError(f"an annotation of {where} cannot be resolved: {error}") from None
    declared = hints.get(context)
    sends: Any = Any
    outputs: Any = Any
    if typing.get_origin(declared) is Context:
        sends, outputs = typing.get_args(declared)
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function))
    return Handler(name, function, hints.get(message, Any), sends, outputs, is_async)


def marked_methods(cls: type) -> list[str]:
    """In order of definition. An override of a handler is a handler too."""
    names = (name for base in reversed(cls.__mro__) for name, item in vars(base).items() if hasattr(item, _MARK))
    return [name for name in dict.fromkeys(names) if callable(getattr(cls, name))]
