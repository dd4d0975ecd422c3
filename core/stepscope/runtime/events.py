"""What `run.watch()` yields."""

from dataclasses import dataclass
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.history.checkpoint import Request
from stepscope.history.reader import CheckpointInfo


class RunError(StepscopeError):
    """The error that says why a run failed or is stuck. If a user's code raised, `__cause__` is its exception."""

    def __init__(self, message: str, executor: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.executor = executor
        self.traceback = traceback


@dataclass(frozen=True, slots=True)
class SuperstepCompleted:
    """The event that a step has ended, with the checkpoint that it made."""

    step: int
    checkpoint: CheckpointInfo


@dataclass(frozen=True, slots=True)
class RequestInfo:
    """The event that the run has opened a request, for a person to answer."""

    request: Request


@dataclass(frozen=True, slots=True)
class WorkflowOutput:
    """The event that an executor has given an output of the workflow."""

    data: Any
    executor: str


@dataclass(frozen=True, slots=True)
class ExecutorFailed:
    """The event that an executor has failed."""

    executor: str
    error: RunError


@dataclass(frozen=True, slots=True)
class CustomEvent:
    """An event from `ctx.emit`, which comes while its step is still running."""

    executor: str
    name: str
    data: Any


@dataclass(frozen=True, slots=True)
class TextStreamed:
    """A piece of text from `ctx.stream`, which comes while its step is still running."""

    executor: str
    text: str


Event = SuperstepCompleted | RequestInfo | WorkflowOutput | ExecutorFailed | CustomEvent | TextStreamed
