"""What to run: `file.py[:name]`, `package.module:name`, `file.yaml`, a project's `manifest[:name]` or `example:NAME`.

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
from typing import Literal, NamedTuple

from stepscope.adapters.framework import Framework
from stepscope.adapters.registry import FRAMEWORKS, MANIFEST_NAMES, PROJECT_FORMATS
from stepscope.errors import StepscopeError
from stepscope.graph.source_imports import module_file
from stepscope.history.locations import DEFAULT_STORE, examples_store
from stepscope.values.schemas import did_you_mean

EXAMPLES_PACKAGE = "stepscope_resources.examples"
DESIGN_SUFFIXES = (".yaml", ".yml")
VIEWED = "viewed:"
"""Begins the recorded target of a run that was read from another framework's store. That store's path follows."""

_ARGUMENTS = re.compile(r"(.*?\.py) -- (.*)", re.DOTALL | re.IGNORECASE)
_FILE_AND_NAME = re.compile(r"((?:.*[/\\])?([^/\\]*\.\w+))(?::([^/\\]+))?")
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


class ProjectListing(NamedTuple):
    """A workflow's entry in the manifest of another framework's project."""

    framework: Framework
    manifest: Path
    name: str


@dataclass(frozen=True)
class Target:
    """The code that the user named to be run."""

    kind: Literal["file", "module", "design", "manifest", "example"]
    location: str
    """An absolute path, a module's name, or an example's."""
    name: str = ""
    arguments: tuple[str, ...] = ()
    """A script's."""
    framework: Framework | None = field(default=None, compare=False, repr=False)
    """A manifest's."""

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
        return None if self.kind == "module" else Path(self.location)

    @property
    def is_design(self) -> bool:
        return self.file is not None and self.file.suffix.lower() in DESIGN_SUFFIXES

    @property
    def source(self) -> Path | None:
        """Its file, or the one that its module would be imported from."""
        return self.file or module_file(self.location, [Path.cwd(), *map(Path, sys.path), Path.cwd() / "src"])

    @property
    def listing(self) -> ProjectListing | None:
        """Where a project's manifest lists this file or module."""
        source = self.source if self.kind in ("file", "module") else None
        for framework, projects in PROJECT_FORMATS.items():
            if source and (found := projects.listing_of(source, self.name)):
                return ProjectListing(framework, *found)
        return None

    @property
    def in_project(self) -> "Target":
        """The same graph, named through its project's manifest if it has one."""
        listing = self.listing
        if listing is None:
            return self
        return Target("manifest", str(listing.manifest.resolve()), listing.name, framework=listing.framework)

    @property
    def default_store(self) -> Path:
        if self.kind == "example":
            return examples_store()
        target = self.in_project
        if target.kind == "module":
            folder = Path.cwd()
        else:
            folder = Path(target.location).parent
        return folder / DEFAULT_STORE


def names_code(text: str) -> bool:
    """Whether an existing path is a target rather than a store."""
    is_manifest = _listing_named(text) is not None and os.path.isfile(text)
    return text.lower().endswith((".py", *DESIGN_SUFFIXES)) or is_manifest or bool(_manifest_in(text))


def _listing_named(text: str) -> ProjectListing | None:
    """If the text is the path of a manifest, which may be followed by a workflow's name."""
    match = _FILE_AND_NAME.fullmatch(text)
    for framework, projects in PROJECT_FORMATS.items():
        if match and projects.is_manifest_name(match[2]):
            return ProjectListing(framework, Path(match[1]), match[3] or "")
    return None


def _manifest_in(folder: str) -> str:
    """Empty if the folder is no project."""
    if not folder:
        return ""
    files = (os.path.join(folder, name) for name in MANIFEST_NAMES)
    return next(filter(os.path.isfile, files), "")


def _with_manifest(text: str) -> str:
    """A project's folder, which may be followed by a workflow's name, stands for its manifest."""
    if manifest := _manifest_in(text):
        return manifest
    folder, _, name = text.rpartition(":")
    is_module = _DOTTED.fullmatch(folder) and module_file(folder, [Path.cwd()])
    manifest = _manifest_in(folder)
    return f"{manifest}:{name}" if manifest and not is_module else text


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
    if listing := _listing_named(_with_manifest(text)):
        return Target("manifest", _existing(str(listing.manifest)), listing.name, framework=listing.framework)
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
        f"{text!r} is not a target. Give file.py, file.py:name, package.module:name, file.yaml, {manifests} or "
        f"example:NAME.{hint}"
    )
