"""Drives the live run through a runner: opening it, pace, and stopping at breakpoints."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from stepscope.adapters.targets import Target
from stepscope.debug.control.closable import ClosableScope
from stepscope.debug.control.code_loader import CodeLoader, saved_since
from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.debug.control.live_breakpoints import LiveBreakpoints
from stepscope.errors import StepscopeError
from stepscope.history.effects import ReuseOptions
from stepscope.history.records import Status
from stepscope.runners.protocol import Runner, RunnerLost, UserInput, close_replaced
from stepscope.runtime.lines.live.tracing import LineStep
from stepscope.runtime.loading import Stamps
from stepscope.runtime.run_state import RunState

_PAUSE_SECONDS = 0.3
_CANCEL_SECONDS = 2.5
_UNTIL_ENDED = sys.maxsize
"""A number of steps, which are taken one at a time until `end_drive`."""


class StopPolicy(Protocol):
    """The rules that tell a RunController how fast to step and where to stop."""

    pace: float
    """Seconds between steps."""

    @property
    def checks_each_step(self) -> bool: ...

    def stops_here(self) -> bool: ...

    def stops_for_answers(self) -> bool: ...


class RunController:
    """The owner of one target's runner, and the only part of the Debugger that gives it steps to run.

    It knows how the live run stands, and its `code` what is loaded. It reads no history.
    """

    def __init__(
        self,
        make_runner: Callable[..., Runner],
        target: Target,
        interpreter: InterpreterSetting | None,
        breakpoints: LiveBreakpoints,
    ) -> None:
        self.target = target
        self.code = CodeLoader(make_runner, target, interpreter, lambda: self.live is not None)
        self.live: RunState | None = None
        self.lost = ""
        """Why the last run's objects are gone, if their process ended."""
        self.is_driving = False
        self._scope = ClosableScope()
        self._live_files: Stamps = {}
        self.breakpoints = breakpoints
        self.steps_left: int | None = None
        self.is_cut_short = False
        """Whether the last drive ended early, because its run must move to a process of its own."""
        self._halted = False
        self._woken = asyncio.Event()
        """Ends the wait between two steps early."""
        self._idle = asyncio.Event()
        """Set while `drive` is not in progress, so that a pause or a stop can wait for it to return."""
        self._idle.set()

    @property
    def runner(self) -> Runner:
        return self.code.runner

    def outdated_files(self) -> list[str]:
        """The user's files that differ from what the live run is made of."""
        return saved_since(self._live_files if self.live else self.code.files)

    async def load(self) -> None:
        """Make sure that unused objects of the code as it is now are ready."""
        async with self._scope.command():
            await self._load()

    async def _load(self) -> None:
        self._scope.check_open()
        await self.code.load()

    async def open(self, opening: Callable[[Runner], Awaitable[RunState]]) -> RunState:
        """Start, rehydrate or resume, with new objects."""
        async with self._scope.command():
            return await self._open(opening)

    async def _open(self, opening: Callable[[Runner], Awaitable[RunState]]) -> RunState:
        await self._load_where_it_can_stop()
        await self.halt()
        await self._load()  # again, as halting may have taken a kill
        self.code.is_fresh = False
        old = self.runner
        self.code.runner = self.code.next_runner  # already, since a script may ask for input as it opens its run
        try:
            await self.breakpoints.send_lines(self.runner)
            live = await opening(self.runner)
        except StepscopeError:
            self.code.runner = old
            await self._check_on_run()
            raise
        except asyncio.CancelledError:
            self.code.runner = old  # so that `close` finds both
            raise
        self.live = live
        self.lost = ""
        self._live_files = self.code.files
        if old is not self.runner:
            await close_replaced(old.close(), live.changes)
        return live

    async def _load_where_it_can_stop(self) -> None:
        files = None
        while files != self.code.files.keys():  # loading may find other files, which may call breakpoint()
            files = self.code.files.keys()
            self.code.need_own_process(self.breakpoints.has_calls or self.breakpoints.may_stop_at_line(files))
            await self._load()

    def has_process_for_lines(self) -> bool:
        """Whether the run would be embedded, but for a stop at a line."""
        if not (self.code.needs_own_process and self.breakpoints.may_stop_at_line(self.code.files)):
            return False
        return self.code.could_be_embedded()

    @property
    def must_move(self) -> bool:
        """Whether the live run has to be resumed in a process of its own before its next step."""
        return self.runner.name == "embedded" and self.can_advance and self.breakpoints.may_stop_at_line()

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions) -> RunState:
        await self.halt()
        try:
            return await self.command(self.runner.restore(checkpoint, edits, effects))
        except StepscopeError as error:
            self._scope.check_open()  # closing is then the cause
            if isinstance(error, RunnerLost):
                raise RunnerLost(f"Cannot restore in place. {error} Rehydrate the checkpoint instead.") from None
            await self._check_on_run()
            raise

    async def _check_on_run(self) -> None:
        """A command that was refused half-way may have failed the live run, or closed it."""
        try:
            if self.live is not None:
                self.live = await self.runner.pause()
        except StepscopeError:
            self.live = None

    async def command(self, call: Awaitable[RunState]) -> RunState:
        try:
            self.live = await call
        except RunnerLost as error:
            self.live = None
            self.lost = str(error)
            self.code.is_fresh = False
            raise
        return self.live

    @property
    def can_advance(self) -> bool:
        return self.live is not None and self.live.status in (Status.PAUSED, Status.WAITING)

    @property
    def _has_work(self) -> bool:
        return self.live is not None and self.live.status is Status.PAUSED

    async def drive(self, steps: int | None, policy: StopPolicy, stops_at_once: Callable[[], bool]) -> None:
        """Run so many steps, or with None until the run stops.

        With no pace and no breakpoints, the runner goes on without returning after each step.
        """
        self.is_driving = True
        self.code.is_fresh = False  # handlers may import modules that no stamp watches
        self._halted = False
        self.steps_left = steps
        self.is_cut_short = False
        self._idle.clear()
        try:
            await self.breakpoints.send(self.runner)
            if not self._has_work:
                await self.command(self.runner.advance(0))
            if self._has_work and not (steps is None and stops_at_once()):
                await self._advance(policy)
            # A run that waits is not asked again, so that an answer finds it either running or idle.
            if self._has_work:
                await self.command(self.runner.pause())
        finally:
            self.is_driving = False
            self._idle.set()

    async def release_calls(self, ids: list[str], steps: int | None) -> None:
        """The drive then takes so many steps more, counting the one in progress."""
        self.steps_left = steps
        self._halted = False
        await self.breakpoints.send(self.runner)
        with contextlib.suppress(RunnerLost):  # the drive reports it
            await self.runner.release_calls(ids)

    async def release_lines(self, ids: list[str], how: LineStep | None, level: int) -> None:
        self.steps_left = None if how is None else _UNTIL_ENDED
        self._halted = False
        await self.breakpoints.send(self.runner)
        with contextlib.suppress(RunnerLost):  # the drive reports it
            await asyncio.gather(*(self.runner.release_line(id, how, level) for id in ids))

    def end_drive(self) -> None:
        """Ask for no further step."""
        self._halted = True

    async def _advance(self, policy: StopPolicy) -> None:
        while self.live is not None and self.steps_left != 0 and not self._halted:
            if self.must_move:
                self.is_cut_short = True
                return
            head = self.live.head
            is_held = self.steps_left or policy.pace or policy.checks_each_step
            live = await self.command(self.runner.advance(1 if is_held else None))
            if self.steps_left is not None:
                self.steps_left -= 1
            if (live.head != head and policy.stops_here()) or not self._has_work:
                return
            if self.steps_left != 0 and policy.pace:
                await self._wait_for_pace(policy)
                if not self._halted and policy.stops_for_answers():
                    return

    async def _wait_for_pace(self, policy: StopPolicy) -> None:
        """Wait as long as the pace asks, which may change meanwhile."""
        began = time.monotonic()
        while not self._halted and (left := began + policy.pace - time.monotonic()) > 0:
            self._woken.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._woken.wait()

    async def recheck_policy(self) -> None:
        """Make a run at full speed return from the runner, because the pace or the breakpoints changed."""
        self._woken.set()
        await self.breakpoints.send(self.runner)
        if self.is_driving:
            with contextlib.suppress(RunnerLost):  # the drive reports it
                await self.runner.pause()

    async def pause(self) -> None:
        """Stop after the step in progress."""
        self._halted = True
        await self.recheck_policy()
        await self._idle.wait()

    async def cancel(self) -> None:
        self._halted = True
        self._woken.set()
        with contextlib.suppress(RunnerLost):  # that has stopped it too, and `lost` says how
            await self.command(self.runner.cancel())
        await self._idle.wait()

    async def halt(self) -> None:
        """Stop now: between steps if the step ends soon, else by cancelling it."""
        if self.is_driving:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PAUSE_SECONDS):
                    await self.pause()
        if self.is_driving:
            await self.cancel_or_kill()

    async def cancel_or_kill(self) -> None:
        try:
            async with asyncio.timeout(_CANCEL_SECONDS):
                await self.cancel()
        except TimeoutError:
            if not self.runner.cannot_kill:
                await self.kill()
                self.lost = "A handler did not stop when it was asked to, so its process was ended."

    async def kill(self) -> None:
        await self.code.kill()
        self._halted = True
        self._woken.set()
        await self._idle.wait()
        self.live = None
        self.lost = "The workflow's process was killed."
        self.code.is_fresh = False

    async def close(self) -> None:
        await self._scope.close()
        await self.halt()
        self.live = None
        await self.code.close()
