"""A LangGraph project, as `langgraph dev` reads it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepscope.adapters.langgraph.manifest import MANIFEST, entry_of, listing_of, read_manifest
from stepscope.adapters.langgraph.manifest_warnings import manifest_warnings
from stepscope.adapters.projects import Entry, ProjectFormat
from stepscope.errors import StepscopeError
from stepscope.graph.source_imports import module_file
from stepscope.runtime.options import Options

_MANIFEST_NAME = re.compile(r".*langgraph.*\.json", re.IGNORECASE)


class LangGraphProjects(ProjectFormat):
    """The ProjectFormat of `langgraph.json`."""

    file_name = MANIFEST
    noun = "graph"
    runs_in_its_folder = True

    def project_at(self, path: Path) -> Path | None:
        if os.path.isfile(path / MANIFEST):
            return path / MANIFEST
        return path if _MANIFEST_NAME.fullmatch(path.name) else None

    def listing_of(self, code: Path, attribute: str) -> tuple[Path, str] | None:
        return listing_of(code, attribute)

    def entries(self, project: Path) -> dict[str, Entry]:
        graphs = read_manifest(project)["graphs"]
        folders = self.import_path(project)
        return {name: locate(name, entry_of(graph), project, folders) for name, graph in graphs.items()}

    def import_path(self, project: Path) -> list[Path]:
        """A dependency that is no folder names a package, which must be installed.

        The server expects a folder to be installed too, which is what makes its `src` importable.
        """
        dependencies = read_manifest(project).get("dependencies")
        if not isinstance(dependencies, list):
            dependencies = []
        roots = [project.parent / each for each in (".", *dependencies) if isinstance(each, str)]
        folders = [folder for root in roots for folder in (root, root / "src") if os.path.isdir(folder)]
        return list(dict.fromkeys(folder.resolve() for folder in folders))

    def environment(self, project: Path, entry: Entry) -> Path | Mapping[str, Any]:
        given = read_manifest(project).get("env")
        if given and isinstance(given, str):
            return project.parent / given
        return given if isinstance(given, dict) else {}

    def load(self, project: Path, entry: Entry, options: Options) -> Any:
        from stepscope.adapters.langgraph.project_loading import bound_factory, load_entry

        if not entry.attribute:
            raise StepscopeError(f'the graph {entry.name} must be given as "file.py:name" or "package.module:name".')
        return bound_factory(load_entry(entry, self.import_path(project)), entry.name, options)

    def store_index(self, project: Path) -> dict[str, Any] | None:
        from stepscope.adapters.langgraph.project_loading import embeddings_of

        store = read_manifest(project).get("store")
        index = store.get("index") if isinstance(store, dict) else None
        if not index or not isinstance(index, dict):
            return None
        embed = index.get("embed")
        if not isinstance(embed, str):
            raise StepscopeError('its store.index needs an "embed", as "file.py:name" or "provider:model".')
        fields = index.get("fields")
        if fields is not None and not (isinstance(fields, list) and all(isinstance(each, str) for each in fields)):
            raise StepscopeError('its store.index.fields must be a list of paths, such as ["text"].')
        folders = self.import_path(project)
        entry = locate("embed", embed, project, folders)
        is_code = entry.attribute and (entry.file or "." in entry.module)
        embeddings = embeddings_of(entry if is_code else embed, folders)
        return {key: index[key] for key in ("dims", "fields") if key in index} | {"embed": embeddings}

    def warnings(self, project: Path) -> list[str]:
        return manifest_warnings(read_manifest(project), project)


def locate(name: str, reference: str, manifest: Path, import_path: list[Path]) -> Entry:
    """Where `file.py:name` or `package.module:name` in a manifest leads."""
    location, _, attribute = reference.rpartition(":")
    if not location or "\0" in location:
        return Entry(name, None)
    if location.endswith(".py") or "/" in location:
        return Entry(name, Path(os.path.realpath(manifest.parent / location)), attribute=attribute)
    return Entry(name, module_file(location, import_path), location, attribute)
