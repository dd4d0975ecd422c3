"""What every runner can be asked. Only plain data crosses it, so it works over a pipe too."""

import asyncio
from collections.abc import Awaitable
from typing import Any, Protocol

import msgspec

from stepscope.diagnostics import log_error
from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.resends import EditedRequest, ResentAnswer
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.line_replay.messages import TraceReport, TraceRequest
from stepscope.runtime.lines.live.breakpoints import LineBreakpoint
from stepscope.runtime.lines.live.evaluation import Evaluation
from stepscope.runtime.lines.live.tracing import LineStep
from stepscope.runtime.loading import LoadResult, Stamps
from stepscope.runtime.options import NO_OPTIONS, GivenOptions
from stepscope.runtime.run_state import RunState
from stepscope.values.conversion import TypedText
from stepscope.values.schemas import parse_json

STILL_RUNNING = "The run is still running. Pause or stop it first."
NOT_LOADED = "No workflow is loaded."
NO_RUN = "No run is open."


class UserInput(msgspec.Struct, frozen=True):
    """A value from a person: JSON text or, unless `is_json`, text that may also stand for itself."""

    text: str
    is_json: bool = False

    @property
    def value(self) -> Any:
        return parse_json(self.text) if self.is_json else TypedText(self.text)


class Runner(Protocol):
    """The place where a workflow runs: in this process, in a child process, or on a fleet.

    It holds at most one run. If `start`, `rehydrate` or `resume` is refused, the old one is kept where it can be.
    """

    cannot_kill: str
    """Why `kill` is not offered; empty if it is."""

    @property
    def name(self) -> str: ...

    async def load(self, target: str, options: GivenOptions = NO_OPTIONS) -> LoadResult:
        """Load the code as it is now. The next run that is opened is made of it. `options` are for its factory."""

    async def start(
        self,
        input: UserInput | None,
        limit: int,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
        after: str = "",
    ) -> RunState:
        """With `after`, the new run is the next turn after that run."""

    async def rehydrate(
        self,
        checkpoint: str,
        edits: dict[str, UserInput],
        limit: int | None,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
    ) -> RunState: ...

    async def resume(self, run: str, limit: int | None, options: GivenOptions = NO_OPTIONS) -> RunState: ...

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        """Like opening another run, it is refused during `advance`: pause or cancel first."""

    async def advance(self, steps: int | None) -> RunState:
        """Run until so many steps are done, `pause` is called, or the run can go no further.

        With 0 it only takes in the answers that other processes have stored.
        """

    async def pause(self) -> RunState:
        """End `advance` after the step in progress or, between steps, record that the run is at rest."""

    async def respond(self, request: str, answer: UserInput, by: str = "") -> RunState:
        """`by` is the name of the person who answers."""

    async def cancel(self) -> RunState: ...

    async def type_line(self, line: str | None) -> None:
        """Give a script the line of input that it waits for; None ends its input."""

    async def set_call_breakpoints(self, breakpoints: list[CallBreakpoint]) -> None:
        """From now on, the open run's calls wait at these, within `advance`. The listener is told of each."""

    async def release_calls(self, ids: list[str]) -> None:
        """Let calls that wait at a breakpoint go on."""

    async def set_line_breakpoints(self, breakpoints: list[LineBreakpoint]) -> str:
        """From now on, a process of its own waits at these and at `breakpoint()`, within `start` and `advance`.

        The listener is told of each stop. Returns what a person should know about where they do not stop.
        """

    async def release_line(self, id: str, how: LineStep | None, level: int) -> None:
        """Let a line that waits go on, or step from the frame at `level` of its stack."""

    async def evaluate_in_frame(self, id: str, text: str, level: int) -> Evaluation:
        """Run Python in a frame of a line that waits."""

    async def complete_in_frame(self, id: str, text: str, level: int) -> list[str]: ...

    async def audit(self, scope: AuditScope) -> AuditReport:
        """After `load`, on a runner that does nothing else. It works for a moment: ask again until it is complete."""

    async def resend(self, edited: EditedRequest, options: GivenOptions = NO_OPTIONS) -> ResentAnswer:
        """After `load`, on a runner that does nothing else. It stores nothing, and leaves the user's code cut off."""

    async def prepare_trace(self, target: str) -> Stamps:
        """Before `load`: start a process, and import the framework, but none of the user's code.

        It is of no use once one of the files that it gives is saved.
        """

    async def trace(self, request: TraceRequest, options: GivenOptions = NO_OPTIONS) -> TraceReport:
        """After `load`, in a process that does nothing else. It stores nothing. Ask again until it has a result."""

    async def kill(self) -> None:
        """End the user's code at once, whatever it is doing."""

    async def close(self) -> None:
        """The caller first cancels a `load`, `start`, `rehydrate` or `resume` in progress, and waits for it."""


class RunnerLost(StepscopeError):
    """The error that a run's objects are gone, because their process ended."""


async def close_fully(closing: Awaitable[None]) -> None:
    """A cancellation takes effect only afterwards, since nothing else would finish the user's clean-up."""
    task = asyncio.ensure_future(closing)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()) is not None:
            log_error("Closing", error)
        raise


async def close_replaced(closing: Awaitable[None], remarks: list[str]) -> None:
    """Close the run that a new one has replaced. If that fails, the new run goes on, and says so in `remarks`."""
    try:
        await close_fully(closing)
    except StepscopeError as error:
        remarks.append(f"while the run before was closed, {error}")
