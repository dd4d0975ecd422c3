"""Tells what a tool is given besides the model's arguments, and which parts of that its code reads."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import langchain_core.tools.base as base

from stepscope.adapters.langgraph.calls.comparing import fields_of
from stepscope.runtime.calls.definitions import Definition, definitions_of, parameters_of

Path = tuple[Any, ...]
"""Keys and attributes, one within another."""

_IDS_OF_THE_RUN = ("thread_id", "run_id", "checkpoint_", "__")


def injected_names(tool: Any) -> set[str]:
    names = set(getattr(tool, "_injected_args_keys", ()))
    if isinstance(tool.args_schema, type):
        annotations = base.get_all_basemodel_annotations(tool.args_schema)
        names |= {name for name, annotation in annotations.items() if base._is_injected_arg_type(annotation)}
    return names


def parts_read(function: Any, injected: Mapping[str, Any], config: Any) -> dict[str, Any]:
    """By their paths, the parts of the state, the context and the config on which a tool's result may depend."""
    definitions = definitions_of(inspect.unwrap(function))
    parts: dict[str, Any] = {}
    for name, value in injected.items():
        for path in _paths_of(name, definitions):
            if type(value).__name__ == "ToolRuntime":
                parts |= _parts_of_runtime(value, path)
            else:
                parts[str((name, *path))] = _part_at(value, path)
    if config_name := base._get_runnable_config_param(function):
        for path in _paths_of(config_name, definitions):
            parts |= _parts_of_config(config, path)
    return parts


def _parts_of_runtime(runtime: Any, path: Path) -> dict[str, Any]:
    if not path:
        return {"state": runtime.state, "context": runtime.context}
    if path[0] == "config":
        return _parts_of_config(runtime.config, path[1:])
    return {str(path): _part_at(runtime, path)} if path[0] in ("state", "context") else {}


def _parts_of_config(config: Any, path: Path) -> dict[str, Any]:
    if len(path) < 2 or path[0] != "configurable" or str(path[1]).startswith(_IDS_OF_THE_RUN):
        return {}
    return {str(path): _part_at(config, path)}


def _part_at(value: Any, path: Path) -> Any:
    """As far as the path leads through data. The rest of it may be a method, or a key that is missing."""
    for step in path:
        fields = value if isinstance(value, Mapping) else fields_of(value)
        if fields is None or (step not in fields and hasattr(type(value), str(step))):
            return value
        value = fields.get(step)
    return value


def _paths_of(parameter: str, definitions: list[Definition]) -> Iterator[Path]:
    """The empty path stands for all of it."""
    for definition in definitions:
        if parameter not in parameters_of(definition.node):  # type: ignore[arg-type]
            yield ()
        for node in ast.walk(definition.node):
            if isinstance(node, ast.Name) and node.id == parameter:
                yield _path_from(node, definition.source.parents)
    if not definitions:
        yield ()


def _path_from(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> Path:
    parent = parents[node]
    match parent, parents.get(parent):
        case ast.Attribute(attr="get"), ast.Call(func, [ast.Constant(key), *_]) as call if func is parent:
            return (key, *_path_from(call, parents))
        case ast.Attribute(attr=name), _:
            return (name, *_path_from(parent, parents))
        case ast.Subscript(holder, ast.Constant(key)), _ if holder is node:
            return (key, *_path_from(parent, parents))
    return ()
