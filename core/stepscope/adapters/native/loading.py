"""From a target to a workflow of our own engine. This runs the user's code."""

import ast
import contextlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.adapters.importing import import_target, loading
from stepscope.adapters.projects import SeveralWorkflows
from stepscope.adapters.registry import FRAMEWORKS, framework_of
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.graph.builder import WorkflowBuilder
from stepscope.graph.importing import find_named
from stepscope.graph.program import Program
from stepscope.graph.signatures import signature_of
from stepscope.graph.source_imports import parsed
from stepscope.graph.workflow import Workflow, graph_of
from stepscope.runtime.loading import Stamps


class ForeignWorkflow(StepscopeError):
    """The error that a target turned out to be another framework's, although its imports did not show it."""


def load_program(target: Target) -> tuple[Program, Stamps]:
    with loading(target) as (files, stamps):
        program = Program(find_workflow(target, files))
        program.topology  # noqa: B018 - made now, while the files are as they were imported
    return program, stamps


def build_again(target: Target) -> Program | None:
    """More objects from the modules that are loaded, which may be the same ones again. None if that cannot be done."""
    if target.kind != "module":  # which would be imported anew
        with contextlib.suppress(Exception, SystemExit):  # it may work only once for each import
            return Program(find_workflow(target, set()))
    return None


def find_workflow(target: Target, files: set[str]) -> Workflow:
    if target.arguments:
        names = " or ".join(framework.name for framework in FRAMEWORKS)
        raise StepscopeError(f"only a script for {names} takes arguments.")
    file = target.file
    if file is not None and target.is_design:
        from stepscope.design.loading import load_design

        return load_design(file, files)
    module = import_target(target)
    name = target.name or _only_candidate(module, target)
    found = find_named(module, name)
    if callable(found) and not isinstance(found, type):
        if inspect.iscoroutinefunction(found) or not _needs_no_arguments(found):
            raise StepscopeError(f"{name} must be a plain function that needs no arguments and returns a workflow.")
        found = found()
    if isinstance(found, WorkflowBuilder):
        found = found.build()
    if framework := framework_of(found):
        raise ForeignWorkflow(f"{name} is a workflow of {framework.name}.")
    if not isinstance(found, Workflow):
        raise StepscopeError(f"{name} gives a {type(found).__name__}, not a workflow.")
    return found


def _needs_no_arguments(function: Any) -> bool:
    try:
        signature_of(function).bind()
    except TypeError:
        return False
    return True


def choices_beside(target: Target) -> list[str]:
    """The workflows in the file of a named one that has just been loaded."""
    if not target.name or target.is_design:
        return []
    module = sys.modules[target.location] if target.kind == "module" else import_target(target)
    try:
        return _candidates(module)
    except StepscopeError:  # of another workflow, which is no reason to refuse this one
        return []


def _candidates(module: ModuleType) -> list[str]:
    """Leaves out what only serves another candidate: a sub-workflow, or the function that built a workflow."""
    workflows = {name: item for name, item in vars(module).items() if isinstance(item, Workflow)}
    factories = _factories(module)
    inner = {id(graph) for each in workflows.values() for group, graph in Program(each).graphs.items() if group}
    used = _names_used_on_import(module) & factories.keys()
    used |= {name for own, each in factories.items() for name in each.__code__.co_names if name != own} - {"build"}
    distinct = {id(graph_of(each)): name for name, each in workflows.items()}
    names = [name for graph, name in distinct.items() if graph not in inner] + list(factories)
    return [name for name in names if name not in used] or names


def _only_candidate(module: ModuleType, target: Target) -> str:
    names = _candidates(module)
    if len(names) > 1:
        message = f"it has several workflows: {', '.join(names)}. Name one, as in {target.title}:{names[0]}"
        raise SeveralWorkflows(message, names)
    if not names and (framework := next(filter(None, map(framework_of, vars(module).values())), None)):
        raise ForeignWorkflow(f"it is written for {framework.name}.")
    if not names:
        raise StepscopeError(
            "it has no workflow. Assign one to a variable, or write a function that returns one, "
            f"and if need be name it, as in {target.title}:build"
        )
    return names[0]


def _factories(module: ModuleType) -> dict[str, Any]:
    functions = {
        name: item
        for name, item in vars(module).items()
        if inspect.isfunction(item) and item.__globals__ is vars(module) and not inspect.iscoroutinefunction(item)
    }

    def builds(function: Any) -> bool:
        returns = signature_of(function).return_annotation
        if returns is not inspect.Signature.empty:
            return returns is Workflow or str(returns).rpartition(".")[2] == "Workflow"
        return "WorkflowBuilder" in function.__code__.co_names and function.__name__ != "main"

    return {
        name: function for name, function in functions.items() if _needs_no_arguments(function) and builds(function)
    }


def _names_used_on_import(module: ModuleType) -> set[str]:
    statements = parsed(Path(module.__file__ or "")).body
    assignments = [each for each in statements if isinstance(each, (ast.Assign, ast.AnnAssign))]
    return {node.id for each in assignments for node in ast.walk(each) if isinstance(node, ast.Name)}
