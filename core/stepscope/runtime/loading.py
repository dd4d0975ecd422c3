"""What comes of loading a workflow's code."""

import os
import platform
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.records import Failure
from stepscope.values.tree import Tree

Stamps = dict[str, tuple[int, int]]


def stamps_of(files: Iterable[str]) -> Stamps:
    """Something for each file that changes when it is saved."""

    def stamp(file: str) -> tuple[int, int]:
        try:
            status = os.stat(file)
        except OSError:
            return 0, 0
        return status.st_mtime_ns, status.st_size

    return {file: stamp(file) for file in files}


def saved_at(file: str | Path) -> float:
    """When a file was last saved, or zero if it is not there."""
    try:
        return os.path.getmtime(file)
    except (OSError, ValueError):
        return 0


class LoadError(StepscopeError):
    """The error that a target cannot be loaded. Saving one of `files` may fix it."""

    def __init__(
        self,
        message: str,
        failure: Failure | None = None,
        files: Stamps | None = None,
        choices: Iterable[str] = (),
        problems: Iterable[Failure] = (),
    ) -> None:
        super().__init__(message)
        self.failure = failure or Failure("", "", message)
        self.files = files or {}
        self.choices = list(choices)
        """The names of the target's workflows, if the trouble is that it has several."""
        self.problems = list(problems)
        """All of a design's, of which `failure` has only the first place."""


class LoadResult(msgspec.Struct, frozen=True):
    """The description of a workflow that was loaded."""

    topology: Topology
    files: Stamps
    """The user's files that it was made from."""
    default_input: Tree | UnsetType = UNSET
    cannot: dict[str, str] = {}
    """Why `audit`, `fleet` or `embed` is not offered for it."""
    warnings: list[str] = []
    is_script: bool = False
    """Then it has no graph until it runs, and new objects for one of its runs come only from running it again."""
    option_schemas: dict[str, dict[str, Any]] = {}
    """The form of each option that its runs take, `config` or `context`."""
    choices: list[str] = []
    """The names of the workflows in its file, any of which could be loaded in its place."""
    framework: str = ""
    """Its framework's name and version. Empty for our own engine."""
    enums: dict[str, list[str]] = {}
    """The members of its enums, by their stored names, for an editor to offer."""
    python: str = msgspec.field(default_factory=lambda: sys.executable)
    """The interpreter that loaded it."""
    python_version: str = msgspec.field(default_factory=platform.python_version)
