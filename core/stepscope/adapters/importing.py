"""From a target to a workflow. This runs the user's code."""

import ast
import contextlib
import importlib
import inspect
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.adapters.framework import ForeignWorkflow, framework_of
from stepscope.adapters.targets import EXAMPLES_PACKAGE, Target
from stepscope.errors import StepscopeError
from stepscope.graph.builder import WorkflowBuilder
from stepscope.graph.importing import import_file, importing_afresh, search_in
from stepscope.graph.program import Program
from stepscope.graph.workflow import Workflow, graph_of
from stepscope.history.records import Failure
from stepscope.runtime.failures import failure_of, is_library
from stepscope.runtime.loading import LoadError, Stamps, stamps_of
from stepscope.values.schemas import did_you_mean


def load_program(target: Target) -> tuple[Program, Stamps]:
    with loading(target) as (files, stamps):
        program = Program(find_workflow(target, files))
        program.topology  # noqa: B018 - made now, while the files are as they were imported
    return program, stamps


@contextlib.contextmanager
def loading(target: Target) -> Iterator[tuple[set[str], Stamps]]:
    """Around importing a target afresh. Gives the user's files, which the block may add to, and later their stamps."""
    file = target.file
    stamps = stamps_of([str(file)] if file else [])
    files = set(stamps)
    linecache.checkcache()
    try:
        with importing_afresh(files), _without_our_arguments(target):
            yield files, stamps
    except (Exception, SystemExit) as error:
        failure = _failure_to_load(error)
        named = failure.file and failure.file in str(failure)
        place = f" ({failure.file}, line {failure.line})" if failure.file and not named else ""
        watched = stamps_of(files | ({failure.file} if failure.file else set()))
        raise LoadError(f"{target.title} cannot be loaded{place}: {failure}", failure, watched) from error
    stamps.update(stamps_of(files - stamps.keys()))


@contextlib.contextmanager
def _without_our_arguments(target: Target) -> Iterator[None]:
    """A script that parses its command line on import gets its defaults."""
    ours = sys.argv
    sys.argv = [target.location]
    try:
        yield
    finally:
        sys.argv = ours


def _failure_to_load(error: BaseException) -> Failure:
    failure = failure_of("", error)
    if isinstance(error, StepscopeError):  # a design's errors know their own place
        failure.file = str(getattr(error, "file", "") or failure.file)
        failure.line = getattr(error, "line", 0) or failure.line
    if isinstance(error, ModuleNotFoundError):
        failure.message += (
            f". Stepscope runs your code with {sys.executable}. "
            "Install the module there, or install Stepscope in your project's environment."
        )
        if is_library(failure.file):  # the target itself is missing, so no line of the user's is to blame
            failure.file = ""
            failure.line = 0
            failure.traceback = ""
    if isinstance(error, SystemExit) or "running event loop" in failure.message:
        advice = 'Put what the script does when it is run under if __name__ == "__main__":'
        failure.message = f"{failure.message.rstrip('.')}. {advice}" if failure.message else advice
    return failure


def import_target(target: Target) -> ModuleType:
    file = target.file
    if file is None:
        search_in(Path.cwd())
        if (Path.cwd() / "src").is_dir():
            search_in(Path.cwd() / "src", last=True)
        sys.modules.pop(target.location, None)  # an installed module, too, must give new objects
        return importlib.import_module(target.location)
    return importlib.import_module(f"{EXAMPLES_PACKAGE}.{file.stem}") if target.kind == "example" else import_file(file)


def find_named(module: ModuleType, name: str) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise StepscopeError(f"it has no {name}.{did_you_mean(name, vars(module))}")
        found = getattr(found, part)
    return found


def find_workflow(target: Target, files: set[str]) -> Workflow:
    if target.arguments:
        raise StepscopeError("only a script for Agent Framework or LangGraph takes arguments.")
    file = target.file
    if file is not None and target.is_design:
        from stepscope.design.loading import load_design

        return load_design(file, files)
    module = import_target(target)
    name = target.name or _only_candidate(module, target)
    found = find_named(module, name)
    if callable(found) and not isinstance(found, type):
        if inspect.iscoroutinefunction(found) or not _takes_nothing(found):
            raise StepscopeError(f"{name} must be a plain function that needs no arguments and returns a workflow.")
        found = found()
    found = found.build() if isinstance(found, WorkflowBuilder) else found
    if framework := framework_of(found):
        raise ForeignWorkflow(f"{name} is a workflow of {framework.name}.")
    if not isinstance(found, Workflow):
        raise StepscopeError(f"{name} gives a {type(found).__name__}, not a workflow.")
    return found


def _takes_nothing(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


def _only_candidate(module: ModuleType, target: Target) -> str:
    """Leaves out what only serves another candidate: a sub-workflow, or the function that built a workflow."""
    workflows = {name: item for name, item in vars(module).items() if isinstance(item, Workflow)}
    factories = _factories(module)
    inner = {id(graph) for each in workflows.values() for group, graph in Program(each).graphs.items() if group}
    used = _names_used_on_import(module) & factories.keys()
    used |= {name for own, each in factories.items() for name in each.__code__.co_names if name != own} - {"build"}
    distinct = {id(graph_of(each)): name for name, each in workflows.items()}
    names = [name for graph, name in distinct.items() if graph not in inner] + list(factories)
    names = [name for name in names if name not in used] or names
    if len(names) > 1:
        raise StepscopeError(f"it has several workflows: {', '.join(names)}. Name one, as in {target.title}:{names[0]}")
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
        returns = function.__annotations__.get("return", inspect.Signature.empty)
        if returns is not inspect.Signature.empty:
            return returns is Workflow or str(returns).rpartition(".")[2] == "Workflow"
        return "WorkflowBuilder" in function.__code__.co_names and function.__name__ != "main"

    return {name: function for name, function in functions.items() if _takes_nothing(function) and builds(function)}


def _names_used_on_import(module: ModuleType) -> set[str]:
    statements = ast.parse(Path(module.__file__ or "").read_bytes()).body
    assignments = [each for each in statements if isinstance(each, (ast.Assign, ast.AnnAssign))]
    return {node.id for each in assignments for node in ast.walk(each) if isinstance(node, ast.Name)}
