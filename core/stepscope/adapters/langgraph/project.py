"""Enters a LangGraph project, as its server would: its import path and its environment."""

import os
import re
from pathlib import Path

from stepscope.adapters.langgraph.manifest import MANIFEST, entry_of, environment_of, listing_of, read_manifest
from stepscope.errors import StepscopeError
from stepscope.graph.importing import search_in
from stepscope.values.schemas import did_you_mean

_MANIFEST_NAME = re.compile(r".*langgraph.*\.json", re.IGNORECASE)


class LangGraphProjects:
    """The ProjectFormat of `langgraph.json`."""

    file_name = MANIFEST

    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        """Those that were set here, as against those that the user's shell set."""

    def is_manifest_name(self, name: str) -> bool:
        return bool(_MANIFEST_NAME.fullmatch(name))

    def listing_of(self, code: Path, attribute: str) -> tuple[Path, str] | None:
        return listing_of(code, attribute)

    def entry_of(self, manifest: Path, name: str) -> tuple[str, str]:
        graphs = read_manifest(manifest)["graphs"]
        if not name and len(graphs) > 1:
            example = f"{manifest.name}:{min(graphs)}"
            raise StepscopeError(f"it has several graphs: {', '.join(graphs)}. Name one, as in {example}")
        name = name or next(iter(graphs))
        if name not in graphs:
            raise StepscopeError(f"it has no graph {name}.{did_you_mean(name, graphs)} It has: {', '.join(graphs)}.")
        entry = entry_of(graphs[name])
        if ":" not in entry:
            raise StepscopeError(f'the graph {name} must be given as "file.py:name" or "package.module:name".')
        if entry.rpartition(":")[0].endswith(".py"):
            return str(manifest.parent / entry), name
        return entry, name

    def enter(self, manifest: Path, files: set[str]) -> None:
        settings = read_manifest(manifest)
        dependencies = settings.get("dependencies")
        if not isinstance(dependencies, list):
            dependencies = []
        for each in (".", *dependencies):
            if isinstance(each, str) and each.startswith("."):
                for folder in filter(Path.is_dir, (manifest.parent / each, manifest.parent / each / "src")):
                    search_in(folder.resolve())
        for variable, value in environment_of(settings.get("env"), manifest.parent, files).items():
            if variable not in os.environ:
                self._variables[variable] = str(value)
                os.environ[variable] = str(value)

    def leave(self) -> None:
        for variable, value in self._variables.items():
            if os.environ.get(variable) == value:
                del os.environ[variable]
        self._variables.clear()
