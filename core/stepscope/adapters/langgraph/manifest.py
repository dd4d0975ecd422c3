"""Reads a `langgraph.json`: which graphs a project has, and where their code is. Nothing is run."""

import json
import os
from pathlib import Path
from typing import Any

from stepscope.adapters.projects import text_of
from stepscope.errors import StepscopeError

MANIFEST = "langgraph.json"


def read_manifest(file: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(text_of(file))
    except json.JSONDecodeError as error:
        raise StepscopeError(f"it is not JSON, at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise StepscopeError("it is nested too deeply.") from None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("graphs"), dict) or not manifest["graphs"]:
        raise StepscopeError('it names no graph. It needs an entry like "graphs": {"agent": "./agent.py:graph"}.')
    return manifest


def entry_of(graph: Any) -> str:
    """Where one of a manifest's graphs is, as `file.py:name` or `package.module:name`."""
    entry = graph.get("path") if isinstance(graph, dict) else graph
    return entry if isinstance(entry, str) else ""


def listing_of(code: Path, attribute: str) -> tuple[Path, str] | None:
    """As `ProjectFormat.listing_of`."""
    for folder in code.parents:
        names: dict[str, str] = {}
        for name, graph in _graphs_in(folder).items():
            location, _, listed = entry_of(graph).rpartition(":")
            if attribute in ("", listed) and _is_location_of(code, location, folder):
                names.setdefault(listed, name)
        if names:
            return folder / MANIFEST, names.popitem()[1] if len(names) == 1 else ""
    return None


def _graphs_in(folder: Path) -> dict[str, Any]:
    """Empty if it has no manifest, or one that cannot be read: the user did not ask for it."""
    try:
        return dict(read_manifest(folder / MANIFEST)["graphs"])
    except (StepscopeError, OSError):
        return {}


def _is_location_of(code: Path, location: str, folder: Path) -> bool:
    if location.endswith(".py"):
        return "\0" not in location and os.path.realpath(folder / location) == os.path.realpath(code)
    module = code.parent if code.stem == "__init__" else code.with_suffix("")
    names = tuple(location.split("."))
    return module.parts[-len(names) :] == names
