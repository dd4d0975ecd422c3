"""Enters a LangGraph project, as its server would: its import path and its environment."""

import os
from pathlib import Path
from typing import Any

from stepscope.adapters.langgraph.manifest import entry_of, environment_of, read_manifest
from stepscope.adapters.targets import Target, parse_target
from stepscope.errors import StepscopeError
from stepscope.graph.importing import search_in
from stepscope.values.schemas import did_you_mean

_given: dict[str, str] = {}
"""The variables that were set here, as against those that the user's shell set."""


def prepare(target: Target, files: set[str]) -> tuple[Target, str]:
    """Sets the environment and import path of the target's project, if it has one, and adds what it read to `files`.

    Returns where the graph's code is, and the name that the project gives it, which is empty outside a project.
    """
    for variable, value in _given.items():
        if os.environ.get(variable) == value:
            del os.environ[variable]
    _given.clear()
    if target.kind == "manifest":
        file = Path(target.location)
        manifest = read_manifest(file)
        found = _graph_of(target, manifest["graphs"])
        _enter(file, manifest, files)
        return found
    if listing := target.listing:
        _enter(listing.manifest, read_manifest(listing.manifest), files)
    return target, listing.name if listing else ""


def _graph_of(target: Target, graphs: dict[str, Any]) -> tuple[Target, str]:
    file = Path(target.location)
    if not target.name and len(graphs) > 1:
        raise StepscopeError(f"it has several graphs: {', '.join(graphs)}. Name one, as in {file.name}:{min(graphs)}")
    name = target.name or next(iter(graphs))
    if name not in graphs:
        raise StepscopeError(f"it has no graph {name}.{did_you_mean(name, graphs)} It has: {', '.join(graphs)}.")
    if ":" not in (entry := entry_of(graphs[name])):
        raise StepscopeError(f'the graph {name} must be given as "file.py:name" or "package.module:name".')
    return parse_target(str(file.parent / entry) if entry.rpartition(":")[0].endswith(".py") else entry), name


def _enter(file: Path, manifest: dict[str, Any], files: set[str]) -> None:
    dependencies = manifest.get("dependencies")
    for each in (".", *(dependencies if isinstance(dependencies, list) else ())):
        if isinstance(each, str) and each.startswith("."):
            for folder in filter(Path.is_dir, (file.parent / each, file.parent / each / "src")):
                search_in(folder.resolve())
    for variable, value in environment_of(manifest.get("env"), file.parent, files).items():
        if variable not in os.environ:
            os.environ[variable] = _given[variable] = str(value)
