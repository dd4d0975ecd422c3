"""Imports what a `langgraph.json` refers to. This runs the user's code."""

import copy
import importlib
import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from langchain_core.embeddings import Embeddings
from langchain_core.runnables.config import RunnableConfig, ensure_config, var_child_runnable_config
from langgraph.store.base import ensure_embeddings

from stepscope.adapters.langgraph.project_store import ProjectStore
from stepscope.adapters.projects import Entry
from stepscope.errors import StepscopeError
from stepscope.graph.importing import find_named, import_file, import_in_folder
from stepscope.graph.signatures import signature_of, words_in
from stepscope.graph.source_imports import outermost_package
from stepscope.runtime.options import Options
from stepscope.values.schemas import did_you_mean

_RUNTIME_TYPES = {"ServerRuntime", "_ExecutionRuntime", "_ReadRuntime"}
_VARIABLE_KINDS = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def load_entry(entry: Entry, import_path: list[Path]) -> Any:
    if entry.module:
        if entry.file is None:
            sys.modules.pop(entry.module, None)  # an installed module, too, must give new objects
        return find_named(importlib.import_module(entry.module), entry.attribute)
    assert entry.file is not None
    return find_named(_import_path(entry.file, import_path), entry.attribute)


def _import_path(file: Path, import_path: list[Path]) -> ModuleType:
    if not os.path.isfile(file):
        siblings = os.listdir(file.parent) if os.path.isdir(file.parent) else []
        raise StepscopeError(f"There is no file {file}.{did_you_mean(file.name, siblings)}")
    if file.suffix.lower() != ".py":
        raise StepscopeError(f"{file.name} is not a Python file. Stepscope runs only Python graphs.")
    package = outermost_package(file)
    if package is None:
        return import_file(file)
    folders = [folder for folder in import_path if folder in package.parents]
    return import_in_folder(file, max(folders, key=lambda folder: len(folder.parts), default=package.parent))


def bound_factory(factory: Any, name: str, options: Options) -> Any:
    """The factory with the arguments that LangGraph's server would give it.

    The server passes its runtime to a parameter that is declared as `ServerRuntime`, and the config to one other,
    whatever that is called. A function with other parameters is returned as it is, as is a graph.
    """
    if not callable(factory) or isinstance(factory, type):
        return factory
    signature = signature_of(factory)
    parameters = [each for each in signature.parameters.values() if each.kind not in _VARIABLE_KINDS]
    runtimes = [each for each in parameters if not _RUNTIME_TYPES.isdisjoint(words_in(each.annotation))]
    if len(runtimes) > 1 or len(parameters) > len(runtimes) + 1:
        return factory
    options = copy.deepcopy(options)
    given = options.get("config", {})
    context = options.get("context") or given.get("configurable") or None

    async def call(config: dict[str, Any]) -> Any:
        configurable = {"graph_id": name} | config.get("configurable", {}) | (context or {})
        configurable |= given.get("configurable", {})
        served = ensure_config(cast(RunnableConfig, config | {"configurable": configurable}))
        arguments = signature.bind_partial()
        for parameter in parameters:
            arguments.arguments[parameter.name] = _server_runtime(context) if parameter in runtimes else served
        token = var_child_runnable_config.set(served)  # for `get_config`
        try:
            result = factory(*arguments.args, **arguments.kwargs)
            return await result if inspect.isawaitable(result) else result
        finally:
            var_child_runnable_config.reset(token)

    # One without parameters need not be called again for the thread that a run turns out to be on.
    return call if parameters else lambda: call(given)


def _server_runtime(context: Any) -> Any:
    """The one that a factory gets for a run, as against for reading a graph's schema."""
    try:
        from langgraph_sdk.runtime import _ExecutionRuntime
    except ImportError:
        raise StepscopeError("its factory takes a ServerRuntime, which the installed langgraph-sdk lacks.") from None
    return _ExecutionRuntime(access_context="threads.create_run", store=ProjectStore(), context=context)


def embeddings_of(embed: Entry | str, import_path: list[Path]) -> Any:
    """`embed` is where a function or an Embeddings object is, or `provider:model`."""
    if isinstance(embed, str):
        try:
            return ensure_embeddings(embed)
        except Exception as error:
            raise StepscopeError(f"its store.index.embed, {embed}, cannot be used: {error}") from None
    found = load_entry(embed, import_path)
    if not (callable(found) or isinstance(found, Embeddings)):
        raise StepscopeError(f"its store.index.embed, {embed.attribute}, is neither a function nor Embeddings.")
    return found
