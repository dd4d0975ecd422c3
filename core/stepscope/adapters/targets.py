"""What to run: `file.py[:name]`, `package.module:name`, `file.yaml`, `project[:name]` or `example:NAME`.

A script may be followed by ` -- ` and its arguments. Naming a target runs nothing.
"""

import ast
import os
import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Literal

from stepscope.adapters.framework import Framework
from stepscope.adapters.project_environment import users_folder
from stepscope.adapters.projects import Entry, ProjectFormat
from stepscope.adapters.registry import FRAMEWORKS, MANIFEST_NAMES, PROJECT_FORMATS
from stepscope.errors import StepscopeError
from stepscope.graph.source_imports import global_names, module_file
from stepscope.history.locations import DEFAULT_STORE, examples_store
from stepscope.history.stores.postgres_address import is_address
from stepscope.values.schemas import did_you_mean

EXAMPLES_PACKAGE = "stepscope_resources.examples"
DESIGN_SUFFIXES = (".yaml", ".yml")
VIEWED = "viewed:"
"""Begins the recorded target of a run that was read from another framework's store. That store's path follows."""

_ARGUMENTS = re.compile(r"(.*?\.py) -- (.*)", re.DOTALL | re.IGNORECASE)
_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def example_files() -> dict[str, Path]:
    folder = Path(str(resources.files(EXAMPLES_PACKAGE)))
    files = [file for file in folder.iterdir() if file.suffix in (".py", *DESIGN_SUFFIXES) and file.stem[0] != "_"]
    modules = tuple(each.module for each in FRAMEWORKS)  # their examples come last
    files.sort(key=lambda file: (file.stem.startswith(modules), file.stem))
    return {file.stem.replace("_", "-"): file for file in files}


def example_summary(file: Path) -> str:
    """An example's docstring, or the comment that it begins with."""
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".py":
        return ast.get_docstring(ast.parse(text)) or ""
    heading = re.match(r"(#.*\n)*", text)
    lines = heading[0].splitlines() if heading else []
    return "\n".join(line.lstrip("# ") for line in lines if "$schema" not in line).strip()


@dataclass(frozen=True)
class Target:
    """The code that the user named to be run."""

    kind: Literal["file", "module", "design", "project", "example"]
    location: str
    """An absolute path, a module's name, or an example's."""
    name: str = ""
    arguments: tuple[str, ...] = ()
    """A script's."""
    format: ProjectFormat | None = field(default=None, compare=False, repr=False)
    """A project's."""

    def __str__(self) -> str:
        if self.kind == "example":
            return f"example:{self.location}"
        if self.arguments:
            return f"{self.location} -- {shlex.join(self.arguments)}"
        return f"{self.location}:{self.name}" if self.name else self.location

    def with_arguments_of(self, recorded: str) -> "Target":
        """`recorded` is a target as text, whose file may have moved since."""
        match = _ARGUMENTS.fullmatch(recorded)
        return replace(self, arguments=tuple(shlex.split(match[2])) if match else ())

    @property
    def title(self) -> str:
        if self.kind in ("example", "module"):
            return str(self)
        return str(self).removeprefix(self._folder + os.sep)

    @property
    def _folder(self) -> str:
        return os.path.dirname(self.location).rstrip(os.sep)

    @property
    def file(self) -> Path | None:
        if self.kind == "example":
            return example_files()[self.location]
        if self.kind == "module" or (self.kind == "project" and os.path.isdir(self.location)):
            return None
        return Path(self.location)

    @property
    def framework(self) -> Framework | None:
        """A project's."""
        return PROJECT_FORMATS[self.format] if self.format else None

    @property
    def is_design(self) -> bool:
        return self.kind != "project" and self.file is not None and self.file.suffix.lower() in DESIGN_SUFFIXES

    @property
    def source(self) -> Path | None:
        """Its file, or the one that its module would be imported from."""
        if self.kind != "module":
            return self.file
        return module_file(self.location, [users_folder(), *map(Path, sys.path), users_folder() / "src"])

    @property
    def in_project(self) -> "Target":
        """The same workflow, named through the project that lists its file or module, if one does."""
        source = self.source if self.kind in ("file", "module") else None
        for format in PROJECT_FORMATS:
            if source and (listing := format.listing_of(source, self.name)):
                project, name = listing
                return Target("project", str(project.resolve()), name, format=format)
        return self

    @property
    def entries(self) -> list[Entry]:
        """The workflows of a project that it may mean. Empty if the project cannot be read; loading says why."""
        if self.format is None:
            return []
        try:
            entries = self.format.entries(Path(self.location))
        except (StepscopeError, OSError):
            return []
        return [entry for name, entry in entries.items() if self.name in ("", name)]

    @property
    def folder(self) -> Path:
        """The folder that it belongs to: its project's, its file's, or for a module the current one."""
        target = self.in_project
        if target.format is not None:
            return target.format.folder_of(Path(target.location), target.name)
        return target.file.parent if target.file else users_folder()

    @property
    def default_store(self) -> Path:
        return examples_store() if self.kind == "example" else self.folder / DEFAULT_STORE


def names_code(text: str) -> bool:
    """Whether an existing path is a target rather than a store."""
    return text.lower().endswith((".py", *DESIGN_SUFFIXES)) or _project_at(text) is not None


def names_store(text: str) -> bool:
    """Whether what the user asks to open is a store rather than a target."""
    return is_address(text) or (os.path.exists(text) and not names_code(text))


def _project_at(location: str, name: str = "") -> Target | None:
    if not location:
        return None
    for format in PROJECT_FORMATS:
        if project := format.project_at(Path(os.path.expanduser(location))):
            path = os.path.realpath(project) if os.path.isdir(project) else _existing(str(project))
            return Target("project", path, name, format=format)
    return None


def _project_named(text: str) -> Target | None:
    """If the text is a project's file or folder, which may be followed by a workflow's name."""
    if project := _project_at(text):
        return project
    for colon in re.finditer(":", text):  # both a path and a name may have more
        location = text[: colon.start()]
        project = _project_at(location, text[colon.end() :])
        if project and location != "example" and not _means_module(location, project):
            return project
    return None


def _means_module(location: str, project: Target) -> bool:
    """Whether `location:name` means a module's attribute, although a project's folder has that name too."""
    module = module_file(location, [users_folder()]) if _DOTTED.fullmatch(location) else None
    return module is not None and (project.name in global_names(module) or not project.entries)


def with_arguments(text: str, arguments: list[str]) -> str:
    return f"{text} -- {shlex.join(arguments)}" if arguments else text


def _existing(location: str) -> str:
    path = Path(os.path.expanduser(location))
    if not os.path.isfile(path):
        siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        raise StepscopeError(f"There is no file {path}.{did_you_mean(path.name, siblings)}")
    return str(path.resolve())


def parse_target(text: str) -> Target:
    if (script := _ARGUMENTS.fullmatch(text)) and not os.path.isfile(text):
        try:
            return Target("file", _existing(script[1])).with_arguments_of(text)
        except ValueError as error:
            raise StepscopeError(f"The arguments of {script[1]} cannot be read: {error}.") from None
    if project := _project_named(text):
        return project
    location, _, name = text.rpartition(":")
    if location == "example":
        known = example_files()
        if name not in known:
            raise StepscopeError(
                f"There is no example {name!r}.{did_you_mean(name, known)} There are: {', '.join(known)}."
            )
        return Target("example", name)
    if not location or not _DOTTED.fullmatch(name) or os.path.isfile(text) or Path(text).suffix.lower() == ".py":
        location = text
        name = ""
    path = Path(os.path.expanduser(location))
    kind: Literal["design", "file"] = "design" if path.suffix.lower() in DESIGN_SUFFIXES else "file"
    if path.suffix.lower() == ".py" or kind == "design":
        return Target(kind, _existing(location), name)
    if name and _DOTTED.fullmatch(location):
        return Target("module", location, name)
    hint = f" Did you mean example:{text}?" if text in example_files() else ""
    manifests = ", ".join(MANIFEST_NAMES)
    raise StepscopeError(
        f"{text!r} is not a target. Give file.py, file.py:name, package.module:name, file.yaml, {manifests}, "
        f"a project's folder or example:NAME.{hint}"
    )
