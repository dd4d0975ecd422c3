"""The Runner protocol as lines of JSON, for a runner in another process."""

import typing
from functools import cache
from typing import Any, NamedTuple

import msgspec

from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, StepscopeError, StoreError, ValueRefused
from stepscope.history.records import Failure
from stepscope.runners.protocol import Runner
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.loading import LoadError, Stamps
from stepscope.values.tree import storable_text

_KINDS = {each.__name__: each for each in (DamagedError, LeaseRefused, NotFoundError, StoreError, ValueRefused)}

EDITOR_STOP = "editor stop"
"""In place of a method, the news of whether an editor `is_stopped` in the child. It gets no reply."""


class ChildSettings(NamedTuple):
    """What a child process is told on its command line."""

    store: str
    for_script: bool
    watch_attributes: bool
    parent_pipe: int
    """The descriptor of a pipe that closes when the parent ends."""
    stdout: int
    """The descriptor for what users' code prints."""
    debugpy_port: int
    """The parent's port for debugpy. It is 0 unless the user has asked to attach an editor."""

    def as_arguments(self) -> list[str]:
        return [self.store, *(str(int(each)) for each in self[1:])]

    @classmethod
    def from_arguments(cls, arguments: list[str]) -> "ChildSettings":
        for_script, watch_attributes, parent_pipe, stdout, debugpy_port = map(int, arguments[1:])
        return cls(arguments[0], bool(for_script), bool(watch_attributes), parent_pipe, stdout, debugpy_port)


class CallMessage(msgspec.Struct):
    """A call of one of the runner's methods, from the parent."""

    id: int
    method: str
    arguments: dict[str, Any]


class ResultMessage(msgspec.Struct, tag=True):
    """What a call returned."""

    id: int
    result: Any


class ErrorMessage(msgspec.Struct, tag=True):
    """What a call raised."""

    id: int
    kind: str
    message: str
    failure: Failure | None = None
    files: Stamps = {}
    choices: list[str] = []
    problems: list[Failure] = []

    @classmethod
    def of(cls, id: int, error: Exception) -> "ErrorMessage":
        text = str(error) if isinstance(error, StepscopeError) else f"The runner failed: {error!r}"
        kind = type(error).__name__
        if isinstance(error, LoadError):
            return cls(id, kind, storable_text(text), error.failure, error.files, error.choices, error.problems)
        return cls(id, kind, storable_text(text))

    def as_error(self) -> StepscopeError:
        if self.failure:
            return LoadError(self.message, self.failure, self.files, self.choices, self.problems)
        return _KINDS.get(self.kind, StepscopeError)(self.message)


class OutputMessage(msgspec.Struct, tag=True):
    """Live output, which answers no call."""

    chunk: OutputChunk


class ExitingMessage(msgspec.Struct, tag=True):
    """The news that a script's process now exits by itself, so that it need not be killed."""


class StartFailure(msgspec.Struct, tag=True):
    """Why our code cannot be imported in a project's interpreter. The child then ends."""

    message: str


def line_of(message: msgspec.Struct) -> bytes:
    try:
        return msgspec.json.encode(message) + b"\n"
    except UnicodeEncodeError:
        raise StepscopeError("That text is not valid Unicode.") from None


@cache
def _signature(method: str) -> dict[str, Any]:
    return typing.get_type_hints(getattr(Runner, method))


def typed(method: str, name: str, data: Any) -> Any:
    """An argument of one of Runner's methods, or its `return`, in its declared type again."""
    return msgspec.convert(data, _signature(method)[name])
