"""Recognises the tools that do nothing but steer the graph, such as a handoff. Running one again costs nothing."""

import ast
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from stepscope.runtime.calls.definitions import Definition, definitions_of
from stepscope.runtime.calls.tool_code import closure_of, is_simple

_HANDOFF_MODULES = ("langgraph_supervisor.handoff", "langgraph_swarm.handoff")
_STEERING_MODULE = "langgraph.types"
_READ = "__pregel_read"
_SEND = "__pregel_send"
_RESUME = "__resume__"
_HARMLESS_FUNCTIONS = ("bool", "dict", "float", "int", "isinstance", "len", "list", "next", "reversed", "str", "tuple")
_HARMLESS_METHODS = ("append", "copy", "format", "get", "items", "join", "keys", "lower", "strip", "upper", "values")


def only_steers(function: Any) -> bool:
    if not isinstance(function, FunctionType):
        return False
    if function.__module__ in _HANDOFF_MODULES:
        return True
    definitions = definitions_of(function)
    if len(definitions) != 1 or isinstance(definitions[0].node, ast.Lambda):
        return False
    names = function.__globals__ | dict(closure_of(function))
    steers = any(_module_of(names.get(name)) == _STEERING_MODULE for name in function.__code__.co_names)
    return steers and _is_harmless(definitions[0], names)


def watching_channels(config: Any, on_use: Callable[[], None]) -> Any:
    """A copy of a task's config that tells if the graph's channels are used directly, as by a deep agent's files."""
    configurable = (config or {}).get("configurable", {})
    read = configurable.get(_READ)
    send = configurable.get(_SEND)
    if not (isinstance(read, functools.partial) and send):
        return config

    def watched_read(*args: Any, **kwargs: Any) -> Any:
        on_use()
        return read.func(*args, **kwargs)

    def watched_send(writes: Any) -> Any:
        writes = list(writes)
        if any(channel != _RESUME for channel, _ in writes):
            on_use()
        return send(writes)

    # LangGraph looks at the arguments of this partial function.
    watched = {_READ: functools.partial(watched_read, *read.args, **read.keywords), _SEND: watched_send}
    return {**config, "configurable": configurable | watched}


def _module_of(value: Any) -> str:
    return str(value.__module__) if isinstance(value, (type, FunctionType)) else ""


def _is_harmless(definition: Definition, names: dict[str, Any]) -> bool:
    outer = {reference.path[0] for reference in definition.references}
    for statement in definition.node.body:  # type: ignore[attr-defined]
        for node in ast.walk(statement):
            match node:
                case ast.Call(ast.Attribute(_, method)) if method in _HARMLESS_METHODS:
                    continue
                case ast.Call(ast.Name(name)) if name in outer:
                    continue
                case ast.Name(name) if name in outer and not _is_harmless_name(name, names):
                    return False
                case ast.Call() | ast.Global() | ast.Nonlocal() | ast.Import() | ast.ImportFrom() | ast.Await():
                    return False
                case ast.Attribute(attr="context" | "store") | ast.Name("store"):
                    return False
    return True


def _is_harmless_name(name: str, names: dict[str, Any]) -> bool:
    if name not in names:
        return name in _HARMLESS_FUNCTIONS
    return is_simple(names[name]) or _module_of(names[name]).startswith((_STEERING_MODULE, "langchain_core.messages"))
