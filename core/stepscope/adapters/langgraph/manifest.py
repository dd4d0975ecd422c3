"""Reads a `langgraph.json`: which graphs a project has, where its code is, and its environment. Nothing is run."""

import json
import os
import re
from pathlib import Path
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.values.text import encoding_of

MANIFEST = "langgraph.json"

_MAX_FILE_BYTES = 2**20
_SETTING = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?[ \t]*$)""", re.M
)


def _text_of(file: Path) -> str:
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise StepscopeError(f"{file} is larger than the limit of 1 MB.")
    data = file.read_bytes()
    try:
        return "\n".join(data.decode(encoding_of(data)).splitlines())
    except UnicodeError:
        raise StepscopeError(f"{file} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None


def read_manifest(file: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(_text_of(file))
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
    """Where the nearest manifest lists this attribute of a Python file or, if it is empty, any graph of the file."""
    for folder in code.parents:
        for name, graph in _graphs_in(folder).items():
            location, _, listed = entry_of(graph).rpartition(":")
            if attribute in ("", listed) and _is_location_of(code, location, folder):
                return folder / MANIFEST, name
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


def environment_of(given: Any, folder: Path, files: set[str]) -> dict[str, Any]:
    if isinstance(given, str) and (folder / given).is_file():
        files.add(str(folder / given))
        return {name: "".join(forms) for name, *forms in _SETTING.findall(_text_of(folder / given))}
    return given if isinstance(given, dict) else {}
