"""Loads a DevUI entity or a declarative file. This runs the user's code."""

import contextlib
import importlib
import inspect
import io
import re
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from agent_framework import SupportsAgentRun, WorkflowAgent, WorkflowBuilder

from stepscope.adapters.agent_framework.adapter import is_built
from stepscope.adapters.agent_framework.declarative import source_files
from stepscope.adapters.projects import Entry, text_of
from stepscope.errors import StepscopeError
from stepscope.graph.importing import import_file, import_in_folder

_FORMULA = re.compile(r"""(?:[:-]\s+|^\s+)["']?=""", re.MULTILINE)
_HANDLERS = {"http_request_handler": "DefaultHttpRequestHandler", "mcp_tool_handler": "DefaultMCPToolHandler"}
"""The arguments of WorkflowFactory without which it refuses some actions, and the framework's own classes for them."""


def load_entity(entry: Entry) -> Any:
    for module in _modules_of(entry):
        agent = getattr(module, "agent", None)
        if isinstance(agent, SupportsAgentRun):
            return _workflow_of(agent)
        workflow = getattr(module, "workflow", None)
        if is_built(workflow):
            return workflow
    raise StepscopeError(f"{entry.name} has no agent in a variable named agent, and no workflow in one named workflow.")


def _modules_of(entry: Entry) -> Iterator[ModuleType]:
    """Imports those in which DevUI looks, one at a time."""
    assert entry.file is not None
    if not entry.module:
        yield import_file(entry.file)
        return
    folder = entry.file.parent
    for name in ("__init__", "agent", "workflow"):
        if (folder / f"{name}.py").is_file():
            yield import_in_folder(folder / f"{name}.py", folder.parent)


def _workflow_of(agent: Any) -> Any:
    """An agent runs as the only node of a workflow."""
    if isinstance(agent, WorkflowAgent):
        return agent.workflow
    return WorkflowBuilder(start_executor=agent).build()


def load_declarative(file: Path, *, is_agent: bool) -> Any:
    """Returns a factory, since the workflow's HTTP and MCP clients must be closed."""
    try:
        declarative = _import_quietly("agent_framework_declarative")
    except Exception as error:  # one that is made for another version of the framework may raise anything
        raise StepscopeError(
            f"it is a declarative file of Agent Framework, and {sys.executable} cannot import the package that reads "
            f"those ({error}). Install it there with: pip install agent-framework-declarative"
        ) from None
    text = text_of(file)
    clients = contextlib.AsyncExitStack()
    try:
        if is_agent:
            factory = declarative.AgentFactory(**_accepted_by(declarative.AgentFactory, safe_mode=False))
            workflow = _workflow_of(factory.create_agent_from_yaml(text))
        else:
            workflow = _workflow_factory(declarative, clients).create_workflow_from_yaml(text, base_path=file.parent)
            source_files[workflow] = file
    except Exception as error:  # no Python of the user's has run, so a traceback would not help
        raise _refusal(error) from None

    @contextlib.asynccontextmanager
    async def opened() -> AsyncIterator[Any]:
        async with clients:
            yield workflow

    return opened


def _workflow_factory(declarative: Any, clients: contextlib.AsyncExitStack) -> Any:
    # No program gives the file its settings, so `Env` reads the environment.
    options = _accepted_by(declarative.WorkflowFactory, restrict_env_to_configuration=False)
    for parameter, name in _accepted_by(declarative.WorkflowFactory, **_HANDLERS).items():
        handler = getattr(declarative, name)()
        options[parameter] = handler
        if hasattr(handler, "aclose"):
            clients.push_async_callback(handler.aclose)
    return declarative.WorkflowFactory(**options)


def _refusal(error: Exception) -> StepscopeError:
    cause: Any = error.__cause__ or error
    if mark := getattr(cause, "problem_mark", None):  # of PyYAML's errors
        return StepscopeError(f"it is not YAML, at line {mark.line + 1}, column {mark.column + 1}: {cause.problem}.")
    return StepscopeError(f"Agent Framework cannot build it: {type(error).__name__}: {error}")


def _import_quietly(name: str) -> Any:
    """Power Fx prints notes about its own set-up when it is imported."""
    with contextlib.redirect_stdout(io.StringIO()):
        return importlib.import_module(name)


def _accepted_by(function: Any, **options: Any) -> dict[str, Any]:
    """The options that this version of the package has."""
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in options.items() if name in parameters}


def power_fx_warnings(file: Path) -> list[str]:
    """The framework finds out only when it reaches an expression."""
    if not _FORMULA.search(text_of(file)):
        return []
    try:
        _import_quietly("powerfx")
    except ImportError:
        advice = "Install the package powerfx, on a version of Python that it supports."
    except RuntimeError:
        advice = "They need the .NET runtime: install it, and set DOTNET_ROOT if it is not on the PATH."
    else:
        return []
    return [f"The Power Fx expressions in {file.name} cannot be evaluated. {advice}"]
