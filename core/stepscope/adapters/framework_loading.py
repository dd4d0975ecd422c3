"""From a target to another framework's workflow. This runs the user's code."""

import contextlib
import contextvars
import inspect
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from stepscope.adapters.common.adapter import FrameworkAdapter, RunnableWorkflow
from stepscope.adapters.common.server import ServerSettings
from stepscope.adapters.detection import detect
from stepscope.adapters.factories import call_factory, factories_in, is_factory, takes_config
from stepscope.adapters.importing import import_target, loading
from stepscope.adapters.loading_thread import LoadingThread
from stepscope.adapters.project_environment import set_project_variables, working_in
from stepscope.adapters.projects import Entry, ProjectFormat, SeveralWorkflows
from stepscope.adapters.registry import framework_of
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.graph.importing import find_named, search_in
from stepscope.runtime.lifecycle import new_run_id
from stepscope.runtime.live_output import Listener
from stepscope.runtime.options import NO_OPTIONS, GivenOptions, options_for


class NoWorkflow(StepscopeError):
    """The error that a file has no workflow that can be loaded without a name."""


class _Found(NamedTuple):
    """What a target names: a workflow, a builder, or a factory of one."""

    item: Any
    name: str
    """In the code."""
    title: str
    choices: list[str]
    """The workflows of its file, if no project lists it."""
    settings: ServerSettings | None = None
    """Its project's."""


async def load_framework_adapter(
    target: Target, listener: Listener, options: GivenOptions = NO_OPTIONS
) -> FrameworkAdapter:
    """A factory gets the `options` of the run that the workflow is for."""
    warnings: list[str] = []
    built_with = None
    built_for = None
    run_id = new_run_id()  # already, since a factory is told the thread's id, which is that of its first run
    resources = contextlib.AsyncExitStack()
    with loading(target) as (files, stamps):
        detection = detect(target)
        is_served = target.in_project.format is not None
        warnings += import_frameworks(target, files)
        thread = LoadingThread([Path(file) for file in detection.files], is_served=is_served)
        before = contextvars.copy_context()
        try:
            if is_served:
                found = thread.call(lambda: _find_in_project(target, options, files, warnings, resources))
            else:
                found = thread.call(lambda: _find_in_module(target))
            item = found.item
            if is_factory(item):
                if is_served or takes_config(item):
                    built_with = options_for(options)
                if takes_config(item):
                    built_for = options.thread
                config = _with_thread_id((built_with or {}).get("config", {}), options.thread or run_id)
                item = await call_factory(item, found.name, config, thread, resources)
            runnable = _runnable_of(item, found)
        except BaseException as error:
            for warning in warnings:  # such as of a missing dotenv file, which may well be the cause
                error.add_note(f"Warning: {warning}")
            await resources.aclose()
            raise
        runnable.workflow.resources = resources
        runnable = runnable._replace(warnings=warnings, context_variables=_set_since(before), thread=thread.for_running)
    load_again = partial(load_framework_adapter, target, listener)
    adapter = FrameworkAdapter(runnable, str(target), stamps, listener, run_id, load_again)
    adapter.built_with = built_with
    adapter.built_for = built_for
    description = adapter.description
    adapter.description = replace(description, warnings=description.warnings + warnings, choices=found.choices)
    return adapter


def import_frameworks(target: Target, files: set[str]) -> list[str]:
    """Their hooks must be in place before the user's code runs. Adds what it reads to `files`, and returns warnings."""
    warnings = []
    if target.in_project.format is not None:  # first, since a framework reads some variables when it is imported
        warnings = _set_variables(target, files)
    for framework in detect(target).frameworks:
        framework.adapter_module()
    return warnings


def _with_thread_id(config: dict[str, Any], thread_id: str) -> dict[str, Any]:
    """One that the user gave is kept."""
    configurable = config.get("configurable", {})
    if not isinstance(configurable, dict):  # the run refuses it, and says why
        return config
    return config | {"configurable": {"thread_id": thread_id} | configurable}


def _set_since(before: contextvars.Context) -> list[tuple[contextvars.ContextVar[Any], Any]]:
    now = contextvars.copy_context().items()
    return [(variable, value) for variable, value in now if variable not in before or before[variable] is not value]


def _find_in_module(target: Target) -> _Found:
    module = import_target(target)
    choices = _candidates(module)
    name = target.name or _only(choices, target)
    return _Found(find_named(module, name), name, _title(module, name), choices)


def _listed(target: Target) -> tuple[ProjectFormat, Path, Entry]:
    """The format and the path of a target's project, and its entry there."""
    project = target.in_project
    assert project.format is not None
    path = Path(project.location)
    if target.kind != "project" and not project.name:  # the project lists several workflows of this file
        _only([each.attribute for each in project.entries if each.file == target.source], target)
    return project.format, path, project.format.entry(path, project.name, path.name)


def _set_variables(target: Target, files: set[str]) -> list[str]:
    """Those of its project. Adds to `files`, and returns warnings."""
    format, path, entry = _listed(target)
    return set_project_variables(format.environment(path, entry), files)


def _find_in_project(
    target: Target, options: GivenOptions, files: set[str], warnings: list[str], resources: contextlib.AsyncExitStack
) -> _Found:
    """Adds to `files`, `warnings` and `resources`."""
    project = target.in_project
    format, path, entry = _listed(target)
    files.update(str(file) for file in (project.file, entry.file) if file)
    for folder in format.import_path(path):
        search_in(folder, last=True)
    if format.runs_in_its_folder and target.kind != "module":  # which is looked for in the current folder
        resources.enter_context(working_in(project.folder))
    warnings += format.warnings(path)
    item = format.load(path, entry, options_for(options))  # only now, as secrets come from the environment
    settings = ServerSettings(project.folder, format.store_index(path))
    return _Found(item, entry.attribute or entry.name, entry.name, [], settings)


def _title(module: ModuleType, name: str) -> str:
    is_generic = name in ("graph", "workflow", "app", "builder") or name.startswith(("build", "make", "create"))
    if is_generic:
        return inspect.getmodulename(module.__file__ or "") or name
    return name


def _runnable_of(item: Any, found: _Found) -> RunnableWorkflow:
    framework = framework_of(item)
    runnable: RunnableWorkflow | None = None
    if framework is not None:
        runnable = framework.adapter_module().runnable_of(item, found.title)
    if runnable is None:
        raise StepscopeError(f"{found.name} gives no workflow, compiled graph or builder.")
    if found.settings is not None:
        runnable.workflow.configure_as_a_server(found.settings)
    return runnable


def _candidates(module: ModuleType) -> list[str]:
    """Leaves out what only serves another candidate: a nested graph, a builder, or the function that built it."""
    known = {name: (item, each.adapter_module()) for name, item in vars(module).items() if (each := framework_of(item))}
    built = {name: item for name, (item, adapter) in known.items() if adapter.is_built(item)}
    inner = {id(child) for name, item in built.items() for child in known[name][1].children_of(item)}
    names = list({id(item): name for name, item in built.items() if id(item) not in inner}.values())
    names = names or [name for name, (item, adapter) in known.items() if adapter.is_builder(item)]
    return names or factories_in(vars(module))


def _only(names: list[str], target: Target) -> str:
    if len(names) > 1:
        message = f"it has several workflows: {', '.join(names)}. Name one, as in {target.title}:{names[-1]}"
        raise SeveralWorkflows(message, names)
    if not names:
        raise NoWorkflow(
            "it has no workflow, and runs none when it is run as a script. "
            f"Name a workflow, a builder or a function that makes one, as in {target.title}:build"
        )
    return names[0]
