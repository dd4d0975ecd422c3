"""The embedded backend: Stepscope's engine, on the event loop of whoever calls it."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Awaitable
from functools import partial

from msgspec import UNSET

from stepscope.backends.auditing import Auditor
from stepscope.backends.loading import load_program
from stepscope.backends.protocol import STILL_RUNNING, Given, Listener, Live, Loaded, Said
from stepscope.backends.targets import parse_target
from stepscope.engine import undeclared
from stepscope.engine.driver import Driver
from stepscope.engine.events import CustomEvent, TextStreamed
from stepscope.engine.launch import rehydrate_driver, resume_driver, start_driver
from stepscope.engine.notes import capturing, overhearer
from stepscope.errors import StepscopeError
from stepscope.graph.program import Program
from stepscope.history.effects import REUSE, Choices
from stepscope.history.findings import Report, Scope
from stepscope.history.locations import open_or_defer_store
from stepscope.history.manager import CheckpointManager, ledger_of
from stepscope.history.records import Note
from stepscope.values.tree import MISSING, storable_text


class NativeBackend:
    name = "embedded"
    cannot_kill = "The workflow runs inside this process. Choose Run in a separate process to be able to kill it."

    def __init__(self, store: str, listener: Listener, *, watchful: bool = False) -> None:
        self._store, self._listener, self._watchful = store, listener, watchful
        self._auditor: Auditor | None = None
        self._manager: CheckpointManager | None = None
        self._target = ""
        self._program: Program | None = None
        self._driver: Driver | None = None
        self._advancing = self._pausing = False

    async def load(self, target: str) -> Loaded:
        program, files = load_program(parse_target(target))
        default = program.root.default_input
        default = UNSET if default is MISSING else program.codec.encode(default, "The default input")
        self._target, self._program = target, program
        return Loaded(program.topology, files, default)

    def _check_at_rest(self) -> None:
        if self._advancing:
            raise StepscopeError(STILL_RUNNING)

    def _ingredients(self) -> tuple[Program, CheckpointManager]:
        self._check_at_rest()
        if self._program is None:
            raise StepscopeError("No workflow is loaded.")
        self._manager = self._manager or CheckpointManager(open_or_defer_store(self._store))
        return self._program, self._manager

    async def _replace_run(self, opening: Awaitable[Driver]) -> Live:
        self._program = None
        new = await opening
        old, self._driver = self._driver, new
        if old is not None:
            try:
                await old.close()
            except StepscopeError as error:
                new.changes.append(f"while the run before was closed, {error}")
        return self._live()

    async def start(self, input: Given | None, limit: int, effects: Choices = REUSE) -> Live:
        program, manager = self._ingredients()
        message = MISSING if input is None else input.value
        return await self._replace_run(start_driver(program, message, manager, limit, self._target, effects))

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, Given], limit: int | None, effects: Choices = REUSE
    ) -> Live:
        program, manager = self._ingredients()
        values = {path: given.value for path, given in edits.items()}
        return await self._replace_run(
            rehydrate_driver(program, checkpoint, manager, values, limit, self._target, effects)
        )

    async def resume(self, run: str, limit: int | None) -> Live:
        program, manager = self._ingredients()
        if self._driver is not None and self._driver.id == run and self._driver.is_live:
            await self._driver.close()
        return await self._replace_run(resume_driver(program, run, manager, limit))

    def _run(self) -> Driver:
        if self._driver is None:
            raise StepscopeError("No run is open.")
        self._driver.check_open()
        return self._driver

    def _live(self) -> Live:
        driver = self._run()
        position, reason = driver.branch.position, storable_text(str(driver.error or ""))
        changes = [storable_text(change) for change in driver.changes]
        return Live(driver.id, position.head, position.step, driver.idle_status, reason, changes, os.getpid())

    async def restore(self, checkpoint: str, edits: dict[str, Given], effects: Choices = REUSE) -> Live:
        self._check_at_rest()
        await self._run().restore(checkpoint, {path: given.value for path, given in edits.items()}, effects)
        return self._live()

    async def advance(self, steps: int | None) -> Live:
        self._check_at_rest()
        driver = self._run()
        self._advancing, self._pausing = True, False
        try:
            with capturing():
                await self._take_steps(driver, steps)
        finally:
            self._advancing = False
        return self._live()

    async def _take_steps(self, driver: Driver, steps: int | None) -> None:
        loop, thread, launcher = asyncio.get_running_loop(), threading.get_ident(), driver.cast.launcher
        ended = asyncio.Event()
        step = 0

        def overhear(step: int, executor: str, note: Note) -> None:
            if threading.get_ident() == thread:
                self._listener(Said(step, executor, note))
            elif driver.task is not None and driver.branch.position.step < step:
                loop.call_soon_threadsafe(self._listener, Said(step, executor, note))

        def wake() -> None:
            while (event := driver.next_event()) is not None:
                if isinstance(event, TextStreamed):
                    self._listener(Said(step, event.executor, Note("stream", storable_text(event.text))))
                elif isinstance(event, CustomEvent):
                    note = Note("event", storable_text(event.name), driver.program.codec.encode(event.data))
                    self._listener(Said(step, event.executor, note))
            if driver.task is None:
                ended.set()

        driver.wake = wake
        hearing, watching = overhearer.set(None), undeclared.watching.set(self._watchful)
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

    async def pause(self) -> Live:
        self._pausing = True
        if not self._advancing:
            self._run().pause()
        return self._live()

    async def respond(self, request: str, answer: Given) -> Live:
        self._run().branch.desk.respond(request, answer.value)
        return self._live()

    async def cancel(self) -> Live:
        await self._run().cancel()
        return self._live()

    async def type_line(self, line: str | None) -> None:
        """It runs no scripts."""

    async def audit(self, scope: Scope) -> Report:
        if self._auditor is None:
            program, manager = self._ingredients()
            self._auditor = Auditor(self._target, program, ledger_of(manager), scope)
        return await self._auditor.go_on()

    async def kill(self) -> None:
        raise StepscopeError(self.cannot_kill)

    async def close(self) -> None:
        if self._auditor is not None:
            await self._auditor.close()
        manager, self._manager, self._program = self._manager, None, None
        async with manager or contextlib.AsyncExitStack():
            self._driver = None
