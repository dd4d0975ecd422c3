"""A design as plain data, and what can be wrong with one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.graph.names import refused_character
from stepscope.values.tree import MISSING

VERSION = 1


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a design, and where it is."""

    file: Path
    line: int
    message: str
    executor: str | None = None
    edge: int | None = None
    """An index into the design's edges."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class DesignError(StepscopeError):
    """The error for a design that cannot be read or built. `file` and `line` are those of its first problem."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)
        self.file = problems[0].file
        self.line = problems[0].line


def error_at(file: Path, line: int, message: str) -> DesignError:
    """An error with one problem."""
    return DesignError([Problem(file, line, message)])


@dataclass
class ExecutorSpec:
    """One entry under `executors`: what it uses, and its arguments and options."""

    use: str
    arguments: dict[str, Any] = field(default_factory=dict)
    retry: dict[str, Any] | None = None
    timeout: float | None = None
    was: tuple[str, ...] = ()
    """Its earlier ids."""
    line: int = field(default=1, compare=False)


@dataclass
class EdgeSpec:
    """One item under `edges`. Either end may list several executors."""

    sources: tuple[str, ...]
    targets: tuple[str, ...]
    when: str | None = None
    joins: bool = False
    """Whether `from` is a list, which makes a fan-in even of one source."""
    line: int = field(default=1, compare=False)

    @property
    def has_two_lists(self) -> bool:
        return self.joins and len(self.targets) > 1


@dataclass
class SharedSpec:
    """One entry under `shared`: how a shared key starts, is merged and is stored."""

    initial: Any = None
    reducer: str | None = None
    checkpointed: bool = True


@dataclass
class Design:
    """A design file's content as plain data. Parts with mistakes in them are left out or empty."""

    file: Path = field(compare=False)
    name: str | None = None
    start: str | None = None
    input: Any = MISSING
    shared: dict[str, SharedSpec] = field(default_factory=dict)
    executors: dict[str, ExecutorSpec] = field(default_factory=dict)
    edges: list[EdgeSpec] = field(default_factory=list)
    layout: dict[str, tuple[float, float]] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict, compare=False)
    """Where each top-level key is."""

    @property
    def title(self) -> str:
        return self.name or self.default_name

    @property
    def default_name(self) -> str:
        return "workflow" if refused_character(self.file.stem) else self.file.stem
