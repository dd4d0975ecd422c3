"""A folder of agents and workflows, as Agent Framework's DevUI finds them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepscope.adapters.framework import beginning_of
from stepscope.adapters.projects import Entry, ProjectFormat
from stepscope.errors import StepscopeError
from stepscope.graph.source_imports import follow_imports, global_names
from stepscope.runtime.options import Options

_MODULE = "agent_framework"
VARIABLES = ("agent", "workflow")
"""The names under which DevUI looks for an entity, in its order. They are also those of an entity folder's modules."""


class DevUIFolders(ProjectFormat):
    """The ProjectFormat of a folder of DevUI's entities, and of one entity's own folder.

    An entity is a file, or a folder with `__init__.py`, `agent.py` or `workflow.py`, that has one of VARIABLES.
    """

    def project_at(self, path: Path) -> Path | None:
        if not os.path.isdir(path):
            return None
        folder = path.resolve()
        files = [entry.file for entry in _entries(folder).values() if entry.file]
        if any(_MODULE.encode() in beginning_of(file) for file in files):  # the usual case, told quickly
            return path
        imports = (name for file in files for name in follow_imports(file, self.import_path(folder))[1])
        return path if any(name.startswith(_MODULE) for name in imports) else None

    def entries(self, project: Path) -> dict[str, Entry]:
        if entries := _entries(project):
            return entries
        raise StepscopeError("none of its files and folders has a variable named agent or workflow.")

    def folder_of(self, project: Path, name: str) -> Path:
        """The entity's own, so that its runs are found however it is named."""
        files = [entry.file for entry in _entries(project).values() if entry.file and name in ("", entry.name)]
        return files[0].parent if len(files) == 1 else project

    def import_path(self, project: Path) -> list[Path]:
        return [project.parent if _is_one_entity(project) else project]

    def environment(self, project: Path, entry: Entry) -> Path | Mapping[str, Any]:
        """As in DevUI, an entity that has a file of its own does not get the common one."""
        files = (folder / ".env" for folder in (self.folder_of(project, entry.name), *self.import_path(project)))
        return next(filter(os.path.isfile, files), {})

    def load(self, project: Path, entry: Entry, options: Options) -> Any:
        from stepscope.adapters.agent_framework.project_loading import load_entity

        return load_entity(entry)


def _entries(folder: Path) -> dict[str, Entry]:
    if _is_one_entity(folder):
        return {folder.name: Entry(folder.name, _file_in(folder), folder.name)}
    return _entities_in(folder)


def _entities_in(folder: Path) -> dict[str, Entry]:
    entries = {}
    for path in sorted(folder.glob("[!.]*")):
        if os.path.isdir(path) and (file := _file_in(path)):
            entries[path.name] = Entry(path.name, file, path.name)
        elif path.suffix == ".py" and not path.name.startswith("_") and _has_entity(path, only_assigned=True):
            entries[path.stem] = Entry(path.stem, path)
    return entries


def _is_one_entity(folder: Path) -> bool:
    """Whether a folder is an entity itself, as against one that holds entities."""
    if _has_entity(folder / "__init__.py"):
        return True
    return _file_in(folder) is not None and len(_entities_in(folder)) == 1


def _file_in(folder: Path) -> Path | None:
    """The file that defines the entity of a folder. `__init__.py` is last, since it mostly imports it."""
    files = [folder / f"{name}.py" for name in (*VARIABLES, "__init__")]
    if os.path.isfile(files[-1]) and "*" in global_names(files[-1]):
        files += [file for file in follow_imports(files[-1])[0] if file.parent == folder]
    return next(filter(_has_entity, files), None)


def _has_entity(file: Path, *, only_assigned: bool = False) -> bool:
    return os.path.isfile(file) and not global_names(file, only_assigned=only_assigned).isdisjoint(VARIABLES)
