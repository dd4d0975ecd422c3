"""From a target to another framework's workflow. This runs the user's code."""

import contextlib
import inspect
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.adapters.common.adapter import FrameworkAdapter, RunnableWorkflow
from stepscope.adapters.detection import detect
from stepscope.adapters.importing import import_target, loading
from stepscope.adapters.project_variables import set_project_variables, unset_project_variables
from stepscope.adapters.registry import FRAMEWORKS, framework_of
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.graph.importing import find_named, search_in
from stepscope.runtime.live_output import Listener

_WORKFLOW_TYPES = tuple(name for framework in FRAMEWORKS for name in framework.workflow_types)
_BUILDER_SUFFIXES = tuple(name for framework in FRAMEWORKS for name in framework.builder_suffixes)


class NoWorkflow(StepscopeError):
    """The error that a file has no workflow that can be loaded without a name."""


async def load_framework_adapter(target: Target, listener: Listener) -> FrameworkAdapter:
    with loading(target) as (files, stamps):
        for framework in detect(target).frameworks:
            framework.adapter_module()  # the hooks must be in place before the user's code runs
        unset_project_variables()
        project = target.in_project
        warnings: list[str] = []
        if project.format is None:
            module = import_target(target)
            name = target.name or _only_candidate(module, target)
            found = find_named(module, name)
            title = _title(module, name)
        else:
            path = Path(project.location)
            entry = project.format.entry(path, project.name, path.name)
            for folder in project.format.import_path(path):
                search_in(folder, last=True)
            warnings += set_project_variables(project.format.environment(path, entry), files)
            found = project.format.load(path, entry)
            warnings += project.format.warnings(path)
            name = entry.attribute or entry.name
            title = entry.name
            if entry.file:
                files.add(str(entry.file))
        resources = contextlib.AsyncExitStack()
        try:
            result = await _call_factory(found, name, resources)
            runnable = _runnable_of(result, title)
            if runnable is None:
                raise StepscopeError(f"{name} gives no workflow, compiled graph or builder.")
            if project.format:
                runnable.workflow.configure_as_a_server()
        except BaseException:
            await resources.aclose()
            raise
        runnable.workflow.resources = resources
    adapter = FrameworkAdapter(runnable, str(target), stamps, listener)
    adapter.description.warnings.extend(warnings)
    return adapter


def _title(module: ModuleType, name: str) -> str:
    is_generic = name in ("graph", "workflow", "app", "builder") or name.startswith(("build", "make", "create"))
    if is_generic:
        return inspect.getmodulename(module.__file__ or "") or name
    return name


async def _call_factory(found: Any, name: str, resources: contextlib.AsyncExitStack) -> Any:
    """A factory may be async or a context manager, and may take a configuration."""
    if framework_of(found) is not None or not callable(found) or isinstance(found, type):
        return found
    needed = _required_parameters(found)
    if needed not in ([], ["config"]):
        raise StepscopeError(f"{name} needs the arguments {', '.join(needed)}. Name a function that needs none.")
    result = found(*[{"configurable": {}} for _ in needed])
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, contextlib.AbstractAsyncContextManager):
        return await resources.enter_async_context(result)
    if isinstance(result, contextlib.AbstractContextManager):
        return resources.enter_context(result)
    return result


def _required_parameters(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [
        each.name
        for each in parameters
        if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]


def _runnable_of(item: Any, name: str) -> RunnableWorkflow | None:
    framework = framework_of(item)
    if framework is None:
        return None
    runnable: RunnableWorkflow | None = framework.adapter_module().runnable_of(item, name)
    return runnable


def _only_candidate(module: ModuleType, target: Target) -> str:
    """Leaves out what only serves another candidate: a nested graph, a builder, or the function that built it."""
    known = {name: (item, each.adapter_module()) for name, item in vars(module).items() if (each := framework_of(item))}
    built = {name: item for name, (item, adapter) in known.items() if adapter.is_built(item)}
    inner = {id(child) for name, item in built.items() for child in known[name][1].children_of(item)}
    names = list({id(item): name for name, item in built.items() if id(item) not in inner}.values())
    names = names or [name for name, (item, adapter) in known.items() if adapter.is_builder(item)]
    names = names or _factories(vars(module))
    if len(names) > 1:
        raise StepscopeError(
            f"it has several workflows: {', '.join(names)}. Name one, as in {target.title}:{names[-1]}"
        )
    if not names:
        raise NoWorkflow(
            "it has no workflow, and runs none when it is run as a script. "
            f"Name a workflow, a builder or a function that makes one, as in {target.title}:build"
        )
    return names[0]


def _factories(namespace: Mapping[str, Any]) -> list[str]:
    def builds(function: Any) -> bool:
        returns = function.__annotations__.get("return")
        named = getattr(returns, "__name__", str(returns)).partition("[")[0].rpartition(".")[2]
        return named in _WORKFLOW_TYPES or any(name.endswith(_BUILDER_SUFFIXES) for name in function.__code__.co_names)

    found = {
        name: item
        for name, item in namespace.items()
        if inspect.isfunction(item) and item.__globals__ is namespace and name != "main"
        if _required_parameters(item) in ([], ["config"]) and builds(item)
    }
    used = {name for own, each in found.items() for name in each.__code__.co_names if name != own} - {"build"}
    return [name for name in found if name not in used]
