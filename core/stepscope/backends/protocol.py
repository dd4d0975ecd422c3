"""What every backend can be asked. Only plain data crosses it, so it works over a pipe too."""

import os
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import msgspec
from msgspec import UNSET, UnsetType

from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.effects import REUSE, Choices
from stepscope.history.findings import Report, Scope
from stepscope.history.records import Failure, Note, Status
from stepscope.values.conversion import Typed
from stepscope.values.schemas import parse_json
from stepscope.values.tree import Tree

Stamps = dict[str, tuple[int, int]]

STILL_RUNNING = "The run is still running. Pause or stop it first."

PROMPT = "prompt"
"""The kind of note by which a script says that it waits for a line of input. Its text is what it last printed."""


def stamps_of(files: Iterable[str]) -> Stamps:
    """Something for each file that changes when it is saved."""

    def stamp(file: str) -> tuple[int, int]:
        try:
            status = os.stat(file)
        except OSError:
            return 0, 0
        return status.st_mtime_ns, status.st_size

    return {file: stamp(file) for file in files}


class LoadError(StepscopeError):
    """A target cannot be loaded. Saving one of `files` may mend it."""

    def __init__(self, message: str, failure: Failure | None = None, files: Stamps | None = None) -> None:
        super().__init__(message)
        self.failure = failure or Failure("", "", message)
        self.files = files or {}


class Given(msgspec.Struct, frozen=True):
    """A value from a person: JSON text or, unless `is_json`, text that may also stand for itself."""

    text: str
    is_json: bool = False

    @property
    def value(self) -> Any:
        return parse_json(self.text) if self.is_json else Typed(self.text)


class Loaded(msgspec.Struct, frozen=True):
    topology: Topology
    files: Stamps
    """The user's files that it was made from."""
    default_input: Tree | UnsetType = UNSET
    cannot: dict[str, str] = {}
    """Why `audit`, `effects`, `fleet` or `embed` is not offered for it."""
    warnings: list[str] = []
    is_script: bool = False
    """Then it has no graph until it runs, and new objects for one of its runs come only from running it again."""


class Live(msgspec.Struct, frozen=True):
    """The run whose objects a backend holds. History tells all else about it."""

    run: str
    head: str
    step: int
    status: Status
    reason: str
    changes: list[str]
    process: int
    script: str = ""
    """If a script drove the run, `going` or `ended`. While one is going, the status is paused: it may start more."""


class Said(msgspec.Struct, frozen=True):
    """Streamed text, a custom event, a print or a log record, from a step that is not stored yet."""

    step: int
    executor: str
    note: Note


Listener = Callable[[Said], Any]


class Backend(Protocol):
    """Holds at most one run. If `start`, `rehydrate` or `resume` is refused, the old one is kept where it can be."""

    name: str
    cannot_kill: str
    """Why `kill` is not offered; empty if it is."""

    async def load(self, target: str) -> Loaded:
        """Load the code as it is now. The next run that is opened is made of it."""

    async def start(self, input: Given | None, limit: int, effects: Choices = REUSE) -> Live: ...

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, Given], limit: int | None, effects: Choices = REUSE
    ) -> Live: ...

    async def resume(self, run: str, limit: int | None) -> Live: ...

    async def restore(self, checkpoint: str, edits: dict[str, Given], effects: Choices = REUSE) -> Live:
        """Like opening another run, it is refused during `advance`: pause or cancel first."""

    async def advance(self, steps: int | None) -> Live:
        """Run until so many steps are done, `pause` is called, or the run can go no further.

        With 0 it only takes in the answers that other processes have stored.
        """

    async def pause(self) -> Live:
        """End `advance` after the step in progress or, between steps, record that the run is at rest."""

    async def respond(self, request: str, answer: Given) -> Live: ...

    async def cancel(self) -> Live: ...

    async def type_line(self, line: str | None) -> None:
        """Give a script the line of input that it waits for; None ends its input."""

    async def audit(self, scope: Scope) -> Report:
        """After `load`, on a backend that does nothing else. It works for a moment: ask again until it is complete."""

    async def kill(self) -> None:
        """End the user's code at once, whatever it is doing."""

    async def close(self) -> None: ...


class BackendLost(StepscopeError):
    """The run's objects are gone, because their process ended."""
