"""Imports what a `langgraph.json` refers to. This runs the user's code."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from stepscope.adapters.projects import Entry
from stepscope.errors import StepscopeError
from stepscope.graph.importing import find_named, import_file, import_in_folder
from stepscope.graph.source_imports import outermost_package
from stepscope.values.schemas import did_you_mean


def load_entry(entry: Entry, import_path: list[Path]) -> Any:
    if not entry.attribute:
        raise StepscopeError(f'the graph {entry.name} must be given as "file.py:name" or "package.module:name".')
    if entry.module:
        sys.modules.pop(entry.module, None)  # an installed module, too, must give new objects
        return find_named(importlib.import_module(entry.module), entry.attribute)
    assert entry.file is not None
    return find_named(_import_path(entry.file, import_path), entry.attribute)


def _import_path(file: Path, import_path: list[Path]) -> ModuleType:
    if not os.path.isfile(file):
        siblings = os.listdir(file.parent) if os.path.isdir(file.parent) else []
        raise StepscopeError(f"There is no file {file}.{did_you_mean(file.name, siblings)}")
    if file.suffix.lower() != ".py":
        raise StepscopeError(f"{file.name} is not a Python file. Stepscope runs only Python graphs.")
    package = outermost_package(file)
    if package is None:
        return import_file(file)
    folders = [folder for folder in import_path if folder in package.parents]
    return import_in_folder(file, max(folders, key=lambda folder: len(folder.parts), default=package.parent))
