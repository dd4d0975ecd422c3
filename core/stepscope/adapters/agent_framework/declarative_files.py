"""A workflow or an agent in Agent Framework's declarative YAML."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stepscope.adapters.projects import Entry, ProjectFormat, text_of
from stepscope.errors import StepscopeError
from stepscope.runtime.options import Options

AGENT_KINDS = ("Prompt", "Agent")

_MAX_DEPTH = 50
"""The parser slows down with each level, and no file has that many before its first telling key."""


class DeclarativeFiles(ProjectFormat):
    """The ProjectFormat of one declarative file."""

    needed_modules = ("agent_framework_declarative",)

    def project_at(self, path: Path) -> Path | None:
        is_yaml = path.suffix.lower() in (".yaml", ".yml") and os.path.isfile(path)
        return path if is_yaml and kind_of(path) else None

    def entries(self, project: Path) -> dict[str, Entry]:
        return {project.stem: Entry(project.stem, project)}

    def environment(self, project: Path, entry: Entry) -> Path | Mapping[str, Any]:
        file = project.parent / ".env"
        return file if os.path.isfile(file) else {}

    def load(self, project: Path, entry: Entry, options: Options) -> Any:
        from stepscope.adapters.agent_framework.project_loading import load_declarative

        return load_declarative(project, is_agent=kind_of(project) in AGENT_KINDS)

    def warnings(self, project: Path) -> list[str]:
        from stepscope.adapters.agent_framework.project_loading import power_fx_warnings

        return power_fx_warnings(project)


def kind_of(file: Path) -> str:
    """`Workflow`, one of AGENT_KINDS, or empty for any other file.

    It reads only as far as the first key that tells, so a file with a mistake further down is still recognised.
    """
    from ruamel.yaml.error import YAMLError

    with contextlib.suppress(YAMLError, StepscopeError, OSError):  # the designer says what is wrong with such a file
        for key, value in _top_level_items(text_of(file)):
            if key in ("stepscope", "executors"):
                return ""
            if key in ("trigger", "actions"):
                return "Workflow"
            if key == "kind" and value in ("Workflow", *AGENT_KINDS):
                return value
    return ""


def _top_level_items(text: str) -> Iterator[tuple[str, str]]:
    """Each key of a YAML mapping, with its value if that is a scalar."""
    from ruamel.yaml import YAML, events

    depth = 0
    key = None
    for event in YAML(typ="safe", pure=True).parse(text):
        if depth == 1 and isinstance(event, events.NodeEvent):
            scalar = getattr(event, "value", "")
            if key is None:
                key = scalar
            else:
                yield key, scalar
                key = None
        if isinstance(event, events.CollectionStartEvent):
            depth += 1
        elif isinstance(event, events.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_DEPTH:
            return
