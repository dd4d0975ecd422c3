"""The part of the Debugger that runs the live run, and stops it at a breakpoint or on command."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from stepscope.debug.breakpoints.hits import reason_to_stop
from stepscope.debug.breakpoints.model import Breakpoints
from stepscope.debug.breakpoints.stopped_calls import (
    NOT_ON_A_FLEET,
    NOT_WITHOUT_RECORDING,
    arguments_of,
    notes_on,
    title_of,
)
from stepscope.debug.breakpoints.stopped_lines import NO_LINES_ON_A_FLEET, WILL_MOVE
from stepscope.debug.control.console import LiveConsole
from stepscope.debug.control.live_breakpoints import LOST_BY_MOVING
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.navigation.stored_answers import answered_at, has_been_decided
from stepscope.debug.notices import Notices
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.history.records import Status
from stepscope.runners.protocol import RunnerLost
from stepscope.runtime.calls.journal import is_recording_on
from stepscope.runtime.calls.stops import StoppedCall
from stepscope.runtime.lines.live.tracing import LineStep


class ExecutionControl:
    """The commands that run, pause and stop the live run. It is also the StopPolicy that applies the breakpoints."""

    def __init__(
        self,
        workflow: WorkflowSession,
        history: HistoryNavigator,
        breakpoints: Breakpoints,
        console: LiveConsole,
        notices: Notices,
    ) -> None:
        self._workflow = workflow
        self._history = history
        self._breakpoints = breakpoints
        self._console = console
        self._notices = notices
        self.changed = ChangeSignal()
        self.pace = 0.0
        """Seconds between steps."""
        self._stepped: tuple[str, int] | None = None
        """The run and branch that were last driven, if that was by Step. An answer then leads to one step more."""
        self._followed = ""
        """While a script is driven, that run of it which the selection stays with."""
        self._is_continue_scheduled = False
        self._tasks: set[asyncio.Task[None]] = set()
        breakpoints.changed.connect(self._apply_stop_policy)
        console.call_stopped.connect(self._show_stopped_call)
        history.refreshed.connect(self._follow_script)

    async def drive(self, steps: int | None) -> None:
        """Run the live run for so many steps, or with None until it stops, whatever is selected."""
        await self._drive(steps, lambda: False)

    async def run_from_here(self, steps: int | None) -> None:
        """Drive a run that has not been stopped where it stands yet, so a breakpoint there counts."""
        await self._drive(steps, self.stops_here)

    async def _drive(self, steps: int | None, stops_at_once: Callable[[], bool]) -> None:
        controller = self._workflow.current_controller()
        if not (self._is_idle and controller.can_advance):
            return
        self._stepped = None if steps is None else self._live_branch()
        self._followed = ""
        self._warn_if_it_cannot_stop()
        if controller.live is not None and controller.live.script == "going":
            self._followed = controller.live.run
        asyncio.get_running_loop().call_soon(self.changed.emit)  # by then, the controller says that it is driving
        reported = controller.live.unused_replacements if controller.live else []
        try:
            await controller.drive(steps, self, stops_at_once)
            self._report_unused_replacements(reported)
        except RunnerLost as error:
            self._notices.post("problem", f"{error} The run can be resumed from its last checkpoint.")
        finally:
            if controller.live is not None:  # after a crash or a kill, no checkpoint has the step's output
                self._console.chunks.clear()
            else:
                self._console.forget_stops()
            self._history.refresh()
            self._followed = ""
            self._console.prompt = None
            self.changed.emit()
        if controller.is_cut_short and controller.live is not None and self._is_idle:
            await self._workflow.resume(controller.live.run)
            await self.drive(controller.steps_left)
        self.continue_if_answered()  # an answer may have come during the last step

    async def release_lines(self, ids: list[str], how: LineStep | None, level: int) -> None:
        """Let lines that wait go on, or step from the frame at `level`."""
        controller = self._workflow.current_controller()
        self._stepped = None if how is None else self._live_branch()
        was_idle = self._is_idle
        await controller.release_lines(ids, how, level)
        self._console.forget_lines(ids)
        if was_idle:  # a parallel graph has ended the step that was asked for, or a thread has outlived its handler
            await self.drive(controller.steps_left)

    async def release_call(self, steps: int | None, *, every: bool = False) -> None:
        """Let the oldest call that waits at a breakpoint go on, or `every` one. `steps` counts the step in progress."""
        ids = list(self._console.stopped_calls)
        if not every:
            del ids[1:]
        for id in ids:
            del self._console.stopped_calls[id]
        self._stepped = None if steps is None else self._live_branch()
        self.changed.emit()
        was_running = self._workflow.is_running
        await self._workflow.current_controller().release_calls(ids, steps)
        if not was_running:  # a parallel graph has ended the step that was asked for
            await self.drive(steps)

    def _show_stopped_call(self) -> None:
        *earlier, stopped = self._console.stopped_calls.values()
        if stopped.could_not_wait or not earlier:
            self.in_background(self._select_run_of(stopped))  # so that none of this runs within the user's code

    async def _select_run_of(self, stopped: StoppedCall) -> None:
        if (live := self._workflow.live) is not None:
            self._history.refresh()
            self._history.select_run(live.run)
        if stopped.could_not_wait:
            self._notices.post("breakpoint", title_of(stopped), *notes_on(stopped), *arguments_of(stopped))

    def _warn_if_it_cannot_stop(self) -> None:
        live = self._workflow.live
        if self._workflow.fleet and self._breakpoints.on_lines():
            self._notices.post("problem", NO_LINES_ON_A_FLEET)
        if not self._breakpoints.on_calls():
            return
        if self._workflow.fleet:
            self._notices.post("problem", NOT_ON_A_FLEET)
        elif live is not None and not self._records_calls(live.run):
            self._notices.post("problem", NOT_WITHOUT_RECORDING)

    def _records_calls(self, run: str) -> bool:
        self._history.refresh()
        return is_recording_on() and not self._history.catalog.run(run).branches[-1].redo.unrecorded

    def _report_unused_replacements(self, reported: list[str]) -> None:
        live = self._workflow.live
        if live is not None and (new := [each for each in live.unused_replacements if each not in reported]):
            self._notices.post("problem", *new)

    @property
    def _is_idle(self) -> bool:
        workflow = self._workflow
        return not (workflow.is_running or workflow.busy or workflow.is_closed)

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing runs or is opened, nor is about to."""
        return self._is_idle and not self._is_continue_scheduled

    def _live_branch(self) -> tuple[str, int] | None:
        segment = self._history.live_segment()
        return (segment.run, segment.branch) if segment else None

    def _follow_script(self) -> None:
        """A script may start one run after another. The selection moves on to each, unless the user has moved it."""
        selection = self._history.selection
        live = self._workflow.live
        if selection is None or live is None or selection.segment.run != self._followed or not selection.is_present:
            return
        if live.run != self._followed and live.run in self._history.catalog.runs:
            self._followed = live.run
            self._history.keep_up_with(live.run)

    @property
    def checks_each_step(self) -> bool:
        return bool(self._breakpoints)

    def stops_here(self) -> bool:
        """Whether a breakpoint holds at the live run's head. If so, that is selected."""
        return self._stop_at_breakpoint(for_answers=False)

    def stops_for_answers(self) -> bool:
        """The same, but only for the breakpoints that hold because of an answer."""
        return self._stop_at_breakpoint(for_answers=True)

    def _stop_at_breakpoint(self, *, for_answers: bool) -> bool:
        live = self._workflow.live
        catalog = self._history.catalog
        if live is None or not self._breakpoints:
            return False
        if catalog.reader.checkpoint_data(live.head).document["requests"]:
            self._history.refresh()  # for the answers that have been stored
        reason = reason_to_stop(catalog, self._breakpoints, live.run, live.head, for_answers=for_answers)
        if reason:
            self._history.refresh()
            self._history.select_run(live.run)
            self._notices.post("breakpoint", f"Stopped {reason}")
        return bool(reason)

    def set_pace(self, seconds: float) -> None:
        self.pace = seconds
        self._apply_stop_policy()

    def _apply_stop_policy(self) -> None:
        controller = self._workflow.controller
        if controller is None:
            return
        if self._workflow.is_running:
            self._warn_if_it_cannot_stop()
            self.in_background(controller.recheck_policy())
        elif controller.must_move:
            self._notices.post("info", WILL_MOVE, LOST_BY_MOVING)
        elif not controller.runner.cannot_kill:  # a script that is starting runs, and so may a handler's thread
            self.in_background(controller.breakpoints.send_lines(controller.runner))

    async def pause(self) -> None:
        """Stop after the step in progress. A seek through history stops too."""
        self._history.stop_seeking()
        if self._workflow.controller is not None and not self._console.stopped_lines:  # which is paused already
            await self._workflow.controller.pause()

    async def stop(self) -> None:
        """Cancel the live run. It can be resumed or restored."""
        controller = self._workflow.current_controller()
        if not self._console.stopped_lines:
            await controller.cancel()
        elif self._workflow.busy:  # there is no run to cancel yet
            await controller.kill()
        else:  # the console may be in a call that nothing can interrupt
            await controller.cancel_or_kill()
        self._console.forget_stops()  # their threads may tell of it a moment later
        self._history.refresh()
        self.changed.emit()

    async def kill(self) -> None:
        live = self._workflow.live
        await self._workflow.current_controller().kill()
        self._console.forget_stops()
        self._history.refresh()
        if live is not None:
            self._history.catalog.note_killed(live.run)
        self._notices.post("info", "The workflow's process was killed. Resume the run, or rehydrate any checkpoint.")

    def continue_if_answered(self) -> None:
        """Let a waiting run go on in the background, if a refresh has found an answer from another process."""
        live = self._workflow.live
        if live is not None and live.status is Status.WAITING:
            self.continue_after_answer()

    def continue_after_answer(self, *, is_newly_opened: bool = False) -> None:
        """Let the live run go on in the background, if it needed nothing but an answer that is now stored.

        A run that has messages in flight was paused on purpose, and stays so, unless it was opened for the answer.
        """
        live = self._workflow.live
        if live is None or not self.is_at_rest:
            return
        if is_newly_opened:
            self._stepped = None
        catalog = self._history.catalog
        head = catalog.reader.checkpoint_data(live.head)
        is_answered = (is_newly_opened or not head.in_flight) and answered_at(catalog, live.run, head)
        if is_answered or has_been_decided(catalog, live.run, head):
            self._is_continue_scheduled = True  # until the task begins, the run still looks idle
            self.in_background(self._continue())

    async def _continue(self) -> None:
        self._is_continue_scheduled = False
        steps = 1 if self._stepped == self._live_branch() else None
        await self._drive(steps, self.stops_for_answers)

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Its refusal becomes a notice."""

        async def reporting() -> None:
            try:
                await work
            except StepscopeError as error:
                self._notices.post("problem", str(error))

        task = asyncio.ensure_future(reporting())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def wait_until_idle(self) -> None:
        """Wait for all that was started in the background."""
        while self._tasks:
            await asyncio.wait(self._tasks)
