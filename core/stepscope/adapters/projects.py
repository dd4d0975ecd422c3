"""How another framework's own tools find and load a project's workflows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stepscope.errors import StepscopeError
from stepscope.runtime.options import Options
from stepscope.values.schemas import did_you_mean
from stepscope.values.text import encoding_of

_MAX_FILE_BYTES = 2**20


class SeveralWorkflows(StepscopeError):
    """The error that a target has several workflows, and none was named."""

    def __init__(self, message: str, names: list[str]) -> None:
        super().__init__(message)
        self.names = names


class Entry(NamedTuple):
    """One workflow of a project, and where its code is."""

    name: str
    file: Path | None
    """None for a module that is not among the project's files."""
    module: str = ""
    """Empty if it is loaded by its path."""
    attribute: str = ""
    """Empty if only loading tells."""


class ProjectFormat(ABC):
    """A kind of file or folder from which a framework's own tools load workflows.

    A project is the path of such a file or folder. Only `load`, `store_index` and `warnings` may import code.
    """

    file_name = ""
    """The usual name of its manifest, if it has one."""
    noun = "workflow"
    """What its tools call an entry."""
    runs_in_its_folder = False
    """Whether its tools run with the project's folder as the current one."""
    needed_modules: tuple[str, ...] = ()
    """What `load` imports, besides the framework and the user's code."""

    @abstractmethod
    def project_at(self, path: Path) -> Path | None:
        """The project that a path is or stands for."""

    @abstractmethod
    def entries(self, project: Path) -> dict[str, Entry]:
        """Its workflows by name. Raises StepscopeError if there is none."""

    @abstractmethod
    def environment(self, project: Path, entry: Entry) -> Path | Mapping[str, Any]:
        """The environment variables for a workflow, or the dotenv file that has them."""

    @abstractmethod
    def load(self, project: Path, entry: Entry, options: Options) -> Any:
        """A workflow, a builder, or a factory of one, for a run with these options."""

    def store_index(self, project: Path) -> dict[str, Any] | None:
        """How its long-term store embeds items, as the framework's own store takes that."""
        return None

    def listing_of(self, code: Path, attribute: str) -> tuple[Path, str] | None:
        """The nearest project that lists `attribute` of a Python file, and its name there.

        An empty `attribute` stands for any. The name is empty if several fit.
        """
        return None

    def folder_of(self, project: Path, name: str) -> Path:
        """The folder in which a workflow's runs are stored."""
        return project.parent

    def import_path(self, project: Path) -> list[Path]:
        """The folders in which its code is looked for, in order."""
        return []

    def warnings(self, project: Path) -> list[str]:
        """What the project asks for and does not get."""
        return []

    def entry(self, project: Path, name: str, title: str) -> Entry:
        """The named workflow, or the only one. `title` is how the user names the project."""
        entries = self.entries(project)
        names = ", ".join(entries)
        if not name and len(entries) > 1:
            message = f"it has several {self.noun}s: {names}. Name one, as in {title}:{min(entries)}"
            raise SeveralWorkflows(message, list(entries))
        if name and name not in entries:
            raise StepscopeError(f"it has no {self.noun} {name}.{did_you_mean(name, entries)} It has: {names}.")
        return entries[name or next(iter(entries))]


def text_of(file: Path) -> str:
    """The text of a project's manifest, dotenv file or declarative workflow."""
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise StepscopeError(f"{file} is larger than the limit of 1 MB.")
    data = file.read_bytes()
    try:
        text = data.decode(encoding_of(data))
    except UnicodeError:
        raise StepscopeError(f"{file} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
