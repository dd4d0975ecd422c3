"""A model or tool call of unmodified code, as the hook that caught it and the journal see it."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from stepscope.errors import StepscopeError
from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.request_edit import RequestEdit
from stepscope.values.tree import Tree


class SourceLine(NamedTuple):
    """A line of the user's code."""

    file: str = ""
    line: int = 0


class RecordedResult(NamedTuple):
    """What a hook gives back in place of making its call."""

    value: Tree = None
    details: Tree = None
    """As the hook gave them to `finish` or `fail`. None if a person gave the result."""
    typed: str | None = None
    """The text that a person typed, which `value` has parsed if it is JSON."""
    error: Exception | None = None
    """What the call raised. Only a replay serves a failure."""
    replaced: Tree = None
    """For a tool's typed result, the details of the result whose place it takes."""


class Objection(NamedTuple):
    """A reason not to reuse a recorded result."""

    reason: str = ""
    """Completes "The call was already made, but ...", for a person. Without it, the tool just runs again."""


@dataclass
class CallDescription:
    """What a hook knows of a call before it is made."""

    role: Literal["model", "tool"]
    name: str
    """Of the model or the tool."""
    arguments: dict[str, Tree]
    """A tool's arguments, or a model's `request` and `url`."""
    identity: Tree = UNSET
    """What makes two calls the same, if that is not all of `arguments`."""
    api: str = ""
    """The ModelApi that reads a model's request and response."""
    source: SourceLine | None = None
    """By default, the user's line that makes the call."""
    code: str = ""
    """A fingerprint of a tool's code. A result of other code is not reused unasked."""
    object_to: Callable[[RecordedResult], Objection | None] | None = None
    """Judges each result that the tree has for the call, newest first. The first with no objection is reused."""
    result_type: Any = Any
    """What a result that a person gives for a tool in doubt must convert to."""
    always_runs: bool = False
    """Whether the tool is known to do nothing but steer the workflow or run an agent, so that it is never reused."""
    is_provisional: bool = False
    """Whether to forget the call if a model call is made within it, as a framework's model may use an HTTP client."""
    strand: str = ""
    """The name of the Strand that makes a model call. The CallScope sets it."""


running_call: ContextVar["InterceptedCall | None"] = ContextVar("running_call", default=None)
"""The innermost intercepted call whose code runs in this context."""


class InterceptedCall:
    """One intercepted call. This base class records nothing, and lets the call be made.

    If `recorded` is set, the hook gives that back. Otherwise it makes the call within `running`, and then calls
    `finish` or `fail`, from any thread. Only the first of these counts.
    """

    def __init__(self, description: CallDescription) -> None:
        self.description = description
        self.recorded: RecordedResult | None = None
        self.edit: RequestEdit | None = None
        """If a person resends this model call, what the hook must change in its request."""
        self.outer = running_call.get()
        self.is_forgotten = False
        """Whether it was provisional, and a call within it has taken its place."""
        self.has_stopped = False
        """Whether it has waited at a breakpoint, or a provisional call around it has done so in its place."""

    def with_outer_calls(self) -> Iterator["InterceptedCall"]:
        call: InterceptedCall | None = self
        while call is not None:
            yield call
            call = call.outer

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Around the call's code, or around each piece of it. An exception that leaves the block fails the call."""
        token = running_call.set(self)
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        finally:
            running_call.reset(token)

    def note_first_token(self) -> None:
        """A streamed answer has begun."""

    def note_last_token(self) -> None:
        """A streamed answer is read no further, though `finish` may come later."""

    def finish(self, result: Tree, details: Tree = None, usage: TokenUsage | None = None, model: str = "") -> None:
        """`result` is what people are shown, and `details` all else that the hook needs to give it back."""

    def fail(self, error: BaseException, details: Tree = None, *, is_interrupt: bool = False) -> None:
        """A tool that was cancelled or timed out is in doubt. With `is_interrupt`, it only stopped to ask a person."""

    def allow_repeat(self) -> None:
        """Record that this tool steers the workflow or runs an agent. Going back then runs it again, unasked."""

    def forget(self) -> None:
        self.is_forgotten = True


def note_agent_run() -> None:
    """An agent or a graph starts here. The tools that it runs within must run again for it to be seen, or changed."""
    if (innermost := running_call.get()) is not None:
        for call in innermost.with_outer_calls():
            if call.description.role == "tool":
                call.allow_repeat()


def read_too_far(model: str) -> StepscopeError:
    """For code that reads on where a recorded stream was left."""
    return StepscopeError(
        f"The recorded answer of {model} ends here, because the code that made the call read no further. "
        "Go back with refresh to make the call anew."
    )
