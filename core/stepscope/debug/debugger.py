"""The Debugger: the one object that the window, the command line and tests drive.

It is built in three layers: a Browser reads history, a Host holds the code and the live run, and this drives it.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, Self

from stepscope.debug.breakpoints.hits import answered_at, has_been_decided, reason_to_stop
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.control.matching import newest_run
from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import LeaseRefused, StepscopeError, ValueRefused
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.history.requests import answer_without_code, read_request
from stepscope.history.runs import DEFAULT_LIMIT
from stepscope.runners.protocol import RunnerLost, UserInput
from stepscope.values.schemas import parse_json


class Debugger(WorkflowSession):
    def __init__(self, store: str, *, create: bool = True, isolated: bool = False, watchful: bool = False) -> None:
        super().__init__(store, create=create, isolated=isolated, watchful=watchful)
        self.pace = 0.0
        self._stepped: tuple[str, int] | None = None
        """The run and branch that were last driven, if that was by Step. An answer then leads to one step more."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_due_to_go_on = False
        self._followed = ""
        """While a script is driven, that run of it which the selection stays with."""

    async def go(self, steps: int | None = None) -> None:
        """Step, or with None continue. In the past, that moves through history and runs nothing."""
        view = self.view
        if view is not None and not view.is_present:
            if steps is None:
                await self.seek(backward=False)
            else:
                self.move(steps)
        elif view is not None and self._can_advance(view.segment.run):
            if not self.is_running:
                self.notice = None
            await self.drive(steps)
        elif view is None or view.run.status is Status.FINISHED:
            await self.start(self.input)
            await self.set_off(steps)
        else:
            more = view.run.limit + DEFAULT_LIMIT if view.run.status is Status.LIMIT_REACHED else None
            await self.resume(view.segment.run, more)
            await self.drive(steps)

    async def fix_and_go_on(self) -> None:
        """Reload, rehydrate at the selected checkpoint, and continue."""
        await self.rehydrate(self.current_view().checkpoint)
        await self.drive(None)

    async def set_off(self, steps: int | None) -> None:
        """Drive a run that has not been stopped where it stands yet, so a breakpoint there counts."""
        await self._drive(steps, self.stops_here)

    async def drive(self, steps: int | None) -> None:
        """Run the live run, whatever is selected."""
        await self._drive(steps, lambda: False)

    async def _drive(self, steps: int | None, stops_at_once: Callable[[], bool]) -> None:
        controller = self._controller()
        if controller.is_driving or self.busy or self.is_closed or not controller.can_advance:
            return
        self._stepped = None if steps is None else self._live_branch()
        self._followed = controller.live.run if controller.live and controller.live.script == "going" else ""
        asyncio.get_running_loop().call_soon(self.changed)
        try:
            await controller.drive(steps, self, stops_at_once)
        except RunnerLost as error:
            self.say("problem", f"{error} The run can be resumed from its last checkpoint.")
        finally:
            if controller.live is not None:  # after a crash or a kill, these are the step's last words
                self.said.clear()
            self.refresh()
            self._followed = ""
            self.prompt = None
            self.changed()

    def _live_branch(self) -> tuple[str, int] | None:
        segment = self._live_segment()
        return (segment.run, segment.branch) if segment else None

    @property
    def judges_each_step(self) -> bool:
        return bool(self.breakpoints)

    def stops_here(self) -> bool:
        """Whether a breakpoint holds at the live run's head. If so, that is selected."""
        return self._stops(for_answers=False)

    def stops_for_answers(self) -> bool:
        """The same, but only for the breakpoints that hold because of an answer."""
        return self._stops(for_answers=True)

    def _stops(self, *, for_answers: bool) -> bool:
        live = self.live
        if live is None or not self.breakpoints:
            return False
        if self.catalog.reader.checkpoint_data(live.head).document["requests"]:
            self.refresh()
        reason = reason_to_stop(self.catalog, self.breakpoints, live.run, live.head, for_answers=for_answers)
        if reason:
            self.refresh()
            self.select_run(live.run)
            self.say("breakpoint", f"Stopped {reason}")
        return bool(reason)

    def set_pace(self, seconds: float) -> None:
        self.pace = seconds
        self._reconsider()

    def set_breakpoint(self, breakpoint: Breakpoint, enabled: bool | None = True) -> None:
        self._reconsider()
        super().set_breakpoint(breakpoint, enabled)

    def _reconsider(self) -> None:
        if self.is_running:
            self._in_background(self._controller().reconsider())

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        async def reporting() -> None:
            try:
                await work
            except StepscopeError as error:
                self.say("problem", str(error))

        task = asyncio.ensure_future(reporting())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def pause(self) -> None:
        self.stop_seeking()
        if self.controller is not None:
            await self.controller.pause()

    async def stop(self) -> None:
        """Cancel the live run. It can be resumed or restored."""
        await self._controller().cancel()
        self.refresh()
        self.changed()

    async def kill(self) -> None:
        await self._controller().kill()
        self.refresh()
        self.say("info", "The workflow's process was killed. Resume the run, or rehydrate any checkpoint.")

    async def respond(self, request: str, answer: UserInput) -> bool:
        """Check and store an answer. True if the live run took it; otherwise it waits in the store for its run."""
        self._check_free()
        stored = read_request(self.catalog.record_store, request)
        stored.refuse_if_settled()
        super().refresh()
        is_idle = not (self._can_advance(stored.run) or self.catalog.run(stored.run).owned or self.is_running)
        if is_idle and self.has_code_of(stored.run):
            with contextlib.suppress(LeaseRefused):  # it has found an owner meanwhile, who will take the answer
                await self.resume(stored.run)
        if is_live := self._can_advance(stored.run):
            await self._controller().command(self._controller().runner.respond(request, answer))
        else:
            _answer_without_code(self.catalog.record_store, request, answer)
        self.refresh()
        return is_live

    async def answer(self, request: str, answer: UserInput) -> None:
        """Respond, and let a run that was waiting for this go on."""
        if await self.respond(request, answer):
            self._go_on_if_answered()
        elif not (run := self.catalog.run(self.catalog.requests[request].run)).owned:
            self.say("info", f"The answer is stored. It is delivered when {self.catalog.run_name(run.id)} is resumed.")

    def _go_on_if_answered(self) -> None:
        """A run that has messages in flight was paused on purpose, and stays so."""
        live = self.live
        if live is None or self.is_running or self.busy or self.is_closed or self._is_due_to_go_on:
            return
        head = self.catalog.reader.checkpoint_data(live.head)
        is_answered = not head.in_flight and answered_at(self.catalog, live.run, head)
        if is_answered or has_been_decided(self.catalog, live.run, head):
            self._is_due_to_go_on = True
            self._in_background(self._go_on())

    async def _go_on(self) -> None:
        self._is_due_to_go_on = False
        await self._drive(1 if self._stepped == self._live_branch() else None, self.stops_for_answers)

    def refresh(self) -> None:
        super().refresh()
        self._follow_script()
        if self.live is not None and self.live.status is Status.WAITING:
            self._go_on_if_answered()  # by another process

    def _follow_script(self) -> None:
        view = self.view
        live = self.live
        if view is None or live is None or view.segment.run != self._followed or not view.is_present:
            return
        run = newest_run(self.catalog, self._controller().target, None) if self.is_running else live.run
        if run is not None and run != self._followed:
            self.view = Selection.at_head_of(self.catalog, run)
            self._followed = run
            self.changed()

    async def settle(self) -> None:
        """Wait for what was set off in the background."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        self.listeners.clear()
        self.is_closed = True
        try:
            if self.controller is not None:
                await self.controller.close()
        finally:
            await self.settle()
            await super().close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _answer_without_code(record_store: RecordStore, request: str, answer: UserInput) -> None:
    """As with the code, typed text is JSON if that fits, and otherwise stands for itself."""
    try:
        answer_without_code(record_store, request, parse_json(answer.text))
    except ValueRefused:
        if answer.is_json:
            raise
        answer_without_code(record_store, request, answer.text)
