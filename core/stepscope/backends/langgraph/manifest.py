"""A `langgraph.json`: which graphs a project has, where its code is, and its environment."""

import json
import os
import re
from pathlib import Path
from typing import Any

from stepscope.backends.survey import survey
from stepscope.backends.targets import MANIFEST, Target, parse_target
from stepscope.errors import StepscopeError
from stepscope.graph.importing import search_in
from stepscope.values.schemas import did_you_mean

_LARGEST_FILE = 2**20
_SETTING = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?[ \t]*$)""", re.M
)


_given: dict[str, str] = {}
"""The variables that were set here, as against those that the user's shell set."""


def _text_of(file: Path) -> str:
    if file.stat().st_size > _LARGEST_FILE:
        raise StepscopeError(f"{file} is larger than the limit of 1 MB.")
    data = file.read_bytes()
    try:
        return "\n".join(data.decode(json.detect_encoding(data)).splitlines())
    except UnicodeError:
        raise StepscopeError(f"{file} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(_text_of(file))
    except json.JSONDecodeError as error:
        raise StepscopeError(f"it is not JSON, at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise StepscopeError("it is nested too deeply.") from None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("graphs"), dict) or not manifest["graphs"]:
        raise StepscopeError('it names no graph. It needs an entry like "graphs": {"agent": "./agent.py:graph"}.')
    return manifest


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
        manifest = _read(file)
        found = _graph_of(target, manifest["graphs"])
        _enter(file, manifest, files)
        return found
    for code in map(Path, survey(target).files[:1]):
        for folder in code.parents:
            for name, graph in _graphs_in(folder).items():
                place, _, attribute = _entry_of(graph).rpartition(":")
                is_its_file = place == target.location or os.path.realpath(folder / place) == os.path.realpath(code)
                if is_its_file and target.name in ("", attribute):
                    _enter(folder / MANIFEST, _read(folder / MANIFEST), files)
                    return target, name
    return target, ""


def _graphs_in(folder: Path) -> dict[str, Any]:
    """Empty if it has no manifest, or one that cannot be read: the user did not ask for it."""
    try:
        return dict(_read(folder / MANIFEST)["graphs"])
    except (StepscopeError, OSError):
        return {}


def _entry_of(graph: Any) -> str:
    entry = graph.get("path") if isinstance(graph, dict) else graph
    return entry if isinstance(entry, str) else ""


def _graph_of(target: Target, graphs: dict[str, Any]) -> tuple[Target, str]:
    file = Path(target.location)
    if not target.name and len(graphs) > 1:
        raise StepscopeError(f"it has several graphs: {', '.join(graphs)}. Name one, as in {file.name}:{min(graphs)}")
    name = target.name or next(iter(graphs))
    if name not in graphs:
        raise StepscopeError(f"it has no graph {name}.{did_you_mean(name, graphs)} It has: {', '.join(graphs)}.")
    if ":" not in (entry := _entry_of(graphs[name])):
        raise StepscopeError(f'the graph {name} must be given as "file.py:name" or "package.module:name".')
    return parse_target(str(file.parent / entry) if entry.rpartition(":")[0].endswith(".py") else entry), name


def _enter(file: Path, manifest: dict[str, Any], files: set[str]) -> None:
    dependencies = manifest.get("dependencies")
    for each in (".", *(dependencies if isinstance(dependencies, list) else ())):
        if isinstance(each, str) and each.startswith("."):
            for folder in filter(Path.is_dir, (file.parent / each, file.parent / each / "src")):
                search_in(folder.resolve())
    for variable, value in _environment(manifest.get("env"), file.parent, files).items():
        if variable not in os.environ:
            os.environ[variable] = _given[variable] = str(value)


def _environment(given: Any, folder: Path, files: set[str]) -> dict[str, Any]:
    if isinstance(given, str) and (folder / given).is_file():
        files.add(str(folder / given))
        return {name: "".join(forms) for name, *forms in _SETTING.findall(_text_of(folder / given))}
    return given if isinstance(given, dict) else {}
