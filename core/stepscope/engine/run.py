"""Run: a program's handle on a live run."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

from stepscope.engine.native_run import Driver
from stepscope.errors import StepscopeError
from stepscope.history.checkpoint import Request
from stepscope.history.effects import choices_named
from stepscope.history.records import Status
from stepscope.runtime.events import Event, RunError


class _Watch(AsyncIterator[Event]):
    """Not a generator: leaving the loop needs no clean-up, and events that were not taken stay for the next."""

    def __init__(self, run: "Run") -> None:
        self._run = run
        self._driver = run._driver
        self.active = False

    async def __anext__(self) -> Event:
        driver = self._driver
        if self._run._awaited:
            raise StepscopeError(f"Run {driver.id} is already being watched by another task.")
        self.active = True
        while (event := driver.next_event()) is None:
            if driver.task is not None or driver.cast.launcher.needs_breath:
                await self._wait()
            elif driver.can_step():
                driver.begin_step()
            elif (event := driver.next_event()) is None:
                self.active = False
                raise StopAsyncIteration
            else:
                break
        return event

    async def _wait(self) -> None:
        """For the step in progress to say something; between steps, for other tasks to have a turn."""
        driver = self._driver
        woken = asyncio.get_running_loop().create_future()
        driver.wake = lambda: None if woken.done() else woken.set_result(None)
        self._run._awaited = True
        try:
            await (asyncio.sleep(0) if driver.task is None else woken)
        except asyncio.CancelledError:
            self.active = False
            await self._driver.cancel()
            raise
        finally:
            self._run._awaited = False
            driver.wake = None
            driver.cast.launcher.note_breath()

    async def aclose(self) -> None:
        self.active = False


class Run:
    """Made by `start`, `resume` and `rehydrate`. Nothing runs until it is watched."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._watch: weakref.ref[_Watch] | None = None
        self._awaited = False

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status} at step {self.step}>"

    @property
    def id(self) -> str:
        return self._driver.id

    @property
    def status(self) -> Status:
        driver = self._driver
        watch = self._watch() if self._watch else None
        is_driven = driver.task is not None or (watch is not None and watch.active and driver.is_live)
        status = driver.idle_status
        return Status.RUNNING if is_driven and status is Status.PAUSED else status

    @property
    def step(self) -> int:
        return self._driver.branch.position.step

    @property
    def head(self) -> str:
        """The id of the checkpoint that the run stands at."""
        return self._driver.branch.position.head

    @property
    def outputs(self) -> list[Any]:
        """The outputs of this branch, from step 0."""
        return list(self._driver.program.codec.decode(self._driver.branch.position.document["outputs"], lenient=True))

    @property
    def requests(self) -> list[Request]:
        """Those that still need an answer."""
        return self._driver.branch.desk.unanswered()

    @property
    def error(self) -> RunError | None:
        """Why the run failed or is stuck."""
        return self._driver.error

    @property
    def changes(self) -> list[str]:
        """How the code differs from that of the checkpoint that this run went back to."""
        return list(self._driver.changes)

    def watch(self) -> AsyncIterator[Event]:
        """Drive the run until it can go no further. Leave the loop to pause it."""
        self._driver.check_open()
        watch = _Watch(self)
        self._watch = weakref.ref(watch)
        return watch

    async def respond(self, request_id: str, answer: Any) -> None:
        """Check and store an answer. The next step delivers it."""
        self._driver.check_open()
        self._driver.branch.desk.respond(request_id, answer)

    async def restore(
        self, checkpoint_id: str, *, edits: Mapping[str, Any] | None = None, effects: str = "reuse"
    ) -> None:
        """Go back to a checkpoint with the same objects, on a new branch. `edits` are values by path."""
        await self._driver.restore(checkpoint_id, edits or {}, choices_named(effects))

    async def cancel(self) -> None:
        """Stop the step in progress. The run can be resumed or restored."""
        await self._driver.cancel()

    async def close(self) -> None:
        """Give the run up and call each executor's `on_close`. It can be resumed later."""
        await self._driver.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
