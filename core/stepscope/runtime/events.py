"""What `run.watch()` yields."""

from dataclasses import dataclass
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.history.checkpoint import Request
from stepscope.history.reader import CheckpointInfo


class RunError(StepscopeError):
    """Why a run failed or is stuck. If a user's code raised, `__cause__` is its exception."""

    def __init__(self, message: str, executor: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.executor = executor
        self.traceback = traceback


@dataclass(frozen=True, slots=True)
class SuperstepCompleted:
    step: int
    checkpoint: CheckpointInfo


@dataclass(frozen=True, slots=True)
class RequestInfo:
    request: Request


@dataclass(frozen=True, slots=True)
class WorkflowOutput:
    data: Any
    executor: str


@dataclass(frozen=True, slots=True)
class ExecutorFailed:
    executor: str
    error: RunError


@dataclass(frozen=True, slots=True)
class CustomEvent:
    """From `ctx.emit`, while its step is still running."""

    executor: str
    name: str
    data: Any


@dataclass(frozen=True, slots=True)
class TextStreamed:
    """From `ctx.stream`, while its step is still running."""

    executor: str
    text: str


Event = SuperstepCompleted | RequestInfo | WorkflowOutput | ExecutorFailed | CustomEvent | TextStreamed
