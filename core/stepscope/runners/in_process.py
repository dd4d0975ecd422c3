"""The embedded backend: Stepscope's engine, on the event loop of whoever calls it."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Awaitable
from functools import partial

from msgspec import UNSET

from stepscope.adapters.importing import load_program
from stepscope.adapters.native.auditing import Auditor
from stepscope.adapters.targets import parse_target
from stepscope.engine import undeclared
from stepscope.engine.launch import rehydrate_driver, resume_driver, start_driver
from stepscope.engine.native_run import Driver
from stepscope.errors import StepscopeError
from stepscope.graph.program import Program
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.locations import open_or_defer_store
from stepscope.history.manager import CheckpointManager, record_store_of
from stepscope.history.records import Note
from stepscope.runners.protocol import STILL_RUNNING, UserInput
from stepscope.runtime.events import CustomEvent, TextStreamed
from stepscope.runtime.live_output import Listener, OutputChunk
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.notes import capturing, overhearer
from stepscope.runtime.run_state import RunState
from stepscope.values.tree import MISSING, storable_text


class InProcessRunner:
    name = "embedded"
    cannot_kill = "The workflow runs inside this process. Choose Run in a separate process to be able to kill it."

    def __init__(self, store: str, listener: Listener, *, watchful: bool = False) -> None:
        self._store = store
        self._listener = listener
        self._watchful = watchful
        self._auditor: Auditor | None = None
        self._manager: CheckpointManager | None = None
        self._target = ""
        self._program: Program | None = None
        self._driver: Driver | None = None
        self._advancing = self._pausing = False

    async def load(self, target: str) -> LoadResult:
        program, files = load_program(parse_target(target))
        default = program.root.default_input
        default = UNSET if default is MISSING else program.codec.encode(default, "The default input")
        self._target = target
        self._program = program
        return LoadResult(program.topology, files, default)

    def _check_at_rest(self) -> None:
        if self._advancing:
            raise StepscopeError(STILL_RUNNING)

    def _ingredients(self) -> tuple[Program, CheckpointManager]:
        self._check_at_rest()
        if self._program is None:
            raise StepscopeError("No workflow is loaded.")
        self._manager = self._manager or CheckpointManager(open_or_defer_store(self._store))
        return self._program, self._manager

    async def _replace_run(self, opening: Awaitable[Driver]) -> RunState:
        self._program = None
        new = await opening
        old = self._driver
        self._driver = new
        if old is not None:
            try:
                await old.close()
            except StepscopeError as error:
                new.changes.append(f"while the run before was closed, {error}")
        return self._live()

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        program, manager = self._ingredients()
        message = MISSING if input is None else input.value
        return await self._replace_run(start_driver(program, message, manager, limit, self._target, effects))

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, UserInput], limit: int | None, effects: ReuseOptions = REUSE
    ) -> RunState:
        program, manager = self._ingredients()
        values = {path: given.value for path, given in edits.items()}
        return await self._replace_run(
            rehydrate_driver(program, checkpoint, manager, values, limit, self._target, effects)
        )

    async def resume(self, run: str, limit: int | None) -> RunState:
        program, manager = self._ingredients()
        if self._driver is not None and self._driver.id == run and self._driver.is_live:
            await self._driver.close()
        return await self._replace_run(resume_driver(program, run, manager, limit))

    def _run(self) -> Driver:
        if self._driver is None:
            raise StepscopeError("No run is open.")
        self._driver.check_open()
        return self._driver

    def _live(self) -> RunState:
        driver = self._run()
        position = driver.branch.position
        reason = storable_text(str(driver.error or ""))
        changes = [storable_text(change) for change in driver.changes]
        return RunState(driver.id, position.head, position.step, driver.idle_status, reason, changes, os.getpid())

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        self._check_at_rest()
        await self._run().restore(checkpoint, {path: given.value for path, given in edits.items()}, effects)
        return self._live()

    async def advance(self, steps: int | None) -> RunState:
        self._check_at_rest()
        driver = self._run()
        self._advancing = True
        self._pausing = False
        try:
            with capturing():
                await self._take_steps(driver, steps)
        finally:
            self._advancing = False
        return self._live()

    async def _take_steps(self, driver: Driver, steps: int | None) -> None:
        loop = asyncio.get_running_loop()
        thread = threading.get_ident()
        launcher = driver.cast.launcher
        ended = asyncio.Event()
        step = 0

        def overhear(step: int, executor: str, note: Note) -> None:
            if threading.get_ident() == thread:
                self._listener(OutputChunk(step, executor, note))
            elif driver.task is not None and driver.branch.position.step < step:
                loop.call_soon_threadsafe(self._listener, OutputChunk(step, executor, note))

        def wake() -> None:
            while (event := driver.next_event()) is not None:
                if isinstance(event, TextStreamed):
                    self._listener(OutputChunk(step, event.executor, Note("stream", storable_text(event.text))))
                elif isinstance(event, CustomEvent):
                    note = Note("event", storable_text(event.name), driver.program.codec.encode(event.data))
                    self._listener(OutputChunk(step, event.executor, note))
            if driver.task is None:
                ended.set()

        driver.wake = wake
        hearing = overhearer.set(None)
        watching = undeclared.watching.set(self._watchful)
        try:
            while driver.can_step() and steps != 0 and not self._pausing:
                step = driver.branch.position.step + 1
                overhearer.set(partial(overhear, step))
                ended.clear()
                driver.begin_step()
                if driver.task is not None or launcher.needs_breath:
                    await (asyncio.sleep(0) if driver.task is None else ended.wait())
                    launcher.note_breath()
                steps = None if steps is None else steps - 1
        except asyncio.CancelledError:
            await driver.cancel()
            raise
        finally:
            overhearer.reset(hearing)
            undeclared.watching.reset(watching)

    async def pause(self) -> RunState:
        self._pausing = True
        if not self._advancing:
            self._run().pause()
        return self._live()

    async def respond(self, request: str, answer: UserInput) -> RunState:
        self._run().branch.desk.respond(request, answer.value)
        return self._live()

    async def cancel(self) -> RunState:
        await self._run().cancel()
        return self._live()

    async def type_line(self, line: str | None) -> None:
        """It runs no scripts."""

    async def audit(self, scope: AuditScope) -> AuditReport:
        if self._auditor is None:
            program, manager = self._ingredients()
            self._auditor = Auditor(self._target, program, record_store_of(manager), scope)
        return await self._auditor.go_on()

    async def kill(self) -> None:
        raise StepscopeError(self.cannot_kill)

    async def close(self) -> None:
        if self._auditor is not None:
            await self._auditor.close()
        manager = self._manager
        self._manager = None
        self._program = None
        async with manager or contextlib.AsyncExitStack():
            self._driver = None
