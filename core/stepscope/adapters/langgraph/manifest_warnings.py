"""What a `langgraph.json` asks for that Stepscope does not do."""

import os
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from stepscope.values.schemas import did_you_mean

_HONOURED: dict[str, tuple[str, ...]] = {
    "": ("$schema", "dependencies", "env", "graphs", "store"),
    "store.": ("index",),
    "store.index.": ("dims", "embed", "fields"),
}
_OF_A_GRAPH = ("path", "description")
_TYPES: dict[str, tuple[Any, str]] = {
    "dependencies": (list, "a list"),
    "env": ((str, dict), "a file's name or an object"),
    "store": (dict, "an object"),
    "store.index": (dict, "an object"),
}
_FOR_IMAGES = (
    *("api_version", "base_image", "dockerfile_lines", "image_distro", "keep_pkg_tools"),
    *("node_version", "pip_config_file", "pip_installer", "python_version", "source"),
)
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:[\[<>=!~@].*)?")


def manifest_warnings(manifest: dict[str, Any], file: Path) -> list[str]:
    problems = [*_of_keys(manifest, "", _HONOURED[""])]
    for name, graph in manifest["graphs"].items():
        if isinstance(graph, dict):
            problems += _of_keys(graph, f"graphs.{name}.", _OF_A_GRAPH)
    if isinstance(manifest.get("dependencies"), list):
        problems += filter(None, (_of_dependency(each, file.parent) for each in manifest["dependencies"]))
    return [f"{file.name}: {problem}" for problem in problems]


def _of_keys(settings: dict[str, Any], prefix: str, honoured: tuple[str, ...]) -> Iterator[str]:
    for key, value in settings.items():
        path = prefix + key
        if value is None:
            continue
        if path in _FOR_IMAGES:
            yield f'Stepscope ignores "{path}", which is for building a server\'s image.'
        elif key not in honoured:
            yield f'Stepscope ignores "{path}".{did_you_mean(key, honoured)}'
        elif path in _TYPES and not isinstance(value, _TYPES[path][0]):
            yield f'Stepscope ignores "{path}", since it is not {_TYPES[path][1]}.'
        elif f"{path}." in _HONOURED:
            yield from _of_keys(value, f"{path}.", _HONOURED[f"{path}."])


def _of_dependency(dependency: Any, folder: Path) -> str:
    """Empty if it is there, and for a URL or an archive, whose package cannot be told."""
    if not isinstance(dependency, str):
        return "Stepscope ignores a dependency that is not text."
    if os.path.exists(folder / dependency):
        return ""
    if dependency.startswith("."):
        return f"there is no folder {dependency}, which is among its dependencies."
    if requirement := _REQUIREMENT.fullmatch(dependency):
        try:
            metadata.distribution(requirement[1])
        except metadata.PackageNotFoundError:
            return f"the dependency {requirement[1]} is not installed. Stepscope installs nothing."
    return ""
