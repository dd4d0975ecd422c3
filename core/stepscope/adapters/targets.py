"""What to run: `file.py[:name]`, `package.module:name`, `file.yaml`, `langgraph.json[:name]` or `example:NAME`.

A script may be followed by ` -- ` and its arguments. Naming a target runs nothing.
"""

import ast
import os
import re
import shlex
import sys
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Literal

from stepscope.adapters.framework import FRAMEWORKS
from stepscope.adapters.langgraph.manifest import MANIFEST, Listing, listing_of
from stepscope.errors import StepscopeError
from stepscope.history.locations import DEFAULT_STORE, examples_store
from stepscope.values.schemas import did_you_mean

EXAMPLES_PACKAGE = "stepscope_resources.examples"
DESIGN_SUFFIXES = (".yaml", ".yml")
VIEWED = "viewed:"
"""Begins the recorded target of a run that was read from another framework's store. That store's path follows."""

_ARGUMENTS = re.compile(r"(.*?\.py) -- (.*)", re.DOTALL | re.IGNORECASE)
_MANIFEST = re.compile(r"((?:.*[/\\])?[^/\\]*langgraph[^/\\]*\.json)(?::([^/\\]+))?", re.IGNORECASE)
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


def module_file(name: str, folders: list[Path]) -> Path | None:
    paths = (folder.joinpath(*name.split(".")) for folder in folders)
    options = (each for path in paths for each in (path.parent / f"{path.name}.py", path / "__init__.py"))
    return next((each for each in options if each.is_file()), None)


@dataclass(frozen=True)
class Target:
    kind: Literal["file", "module", "design", "manifest", "example"]
    location: str
    """An absolute path, a module's name, or an example's."""
    name: str = ""
    arguments: tuple[str, ...] = ()
    """A script's."""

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
        return str(self) if self.kind in ("example", "module") else str(self).removeprefix(self._folder + os.sep)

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
    def listing(self) -> Listing | None:
        """Where a LangGraph project lists this file or module."""
        source = self.source if self.kind in ("file", "module") else None
        return listing_of(source, self.name) if source else None

    @property
    def in_project(self) -> "Target":
        """The same graph, named through its project's manifest if it has one."""
        listing = self.listing
        return Target("manifest", str(listing.manifest.resolve()), listing.name) if listing else self

    @property
    def default_store(self) -> Path:
        if self.kind == "example":
            return examples_store()
        home = self.in_project
        return (Path.cwd() if home.kind == "module" else Path(home.location).parent) / DEFAULT_STORE


def names_code(text: str) -> bool:
    """Whether an existing path is a target rather than a store."""
    is_manifest = bool(_MANIFEST.fullmatch(text) and os.path.isfile(text))
    return text.lower().endswith((".py", *DESIGN_SUFFIXES)) or is_manifest or _is_project(text)


def _is_project(text: str) -> bool:
    return bool(text) and os.path.isfile(os.path.join(text, MANIFEST))


def _with_manifest(text: str) -> str:
    """A project's folder, which may be followed by a graph's name, stands for its manifest."""
    folder, colon, name = (text, "", "") if _is_project(text) else text.rpartition(":")
    is_module = colon and _DOTTED.fullmatch(folder) and module_file(folder, [Path.cwd()])
    return os.path.join(folder, MANIFEST) + colon + name if _is_project(folder) and not is_module else text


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
    if manifest := _MANIFEST.fullmatch(_with_manifest(text)):
        return Target("manifest", _existing(manifest[1]), manifest[2] or "")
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
    raise StepscopeError(
        f"{text!r} is not a target. Give file.py, file.py:name, package.module:name, file.yaml, langgraph.json or "
        f"example:NAME.{hint}"
    )
