"""Imports what a `langgraph.json` refers to. This runs the user's code."""

from pathlib import Path
from typing import Any

from stepscope.adapters.importing import find_named, import_target
from stepscope.adapters.projects import Entry
from stepscope.adapters.targets import Target, parse_target
from stepscope.errors import StepscopeError


def load_entry(entry: Entry, import_path: list[Path]) -> Any:
    if not entry.attribute:
        raise StepscopeError(f'the graph {entry.name} must be given as "file.py:name" or "package.module:name".')
    code = Target("module", entry.module) if entry.module else parse_target(str(entry.file))
    return find_named(import_target(code), entry.attribute)
