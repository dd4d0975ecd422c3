"""Run: a program's handle on a live run."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

from stepscope.engine.native_run import NativeRun
from stepscope.errors import StepscopeError
from stepscope.history.checkpoint import Request
from stepscope.history.effects import parse_reuse_options
from stepscope.history.records import Status
from stepscope.runtime.events import Event, RunError
from stepscope.runtime.going_back import restore


class _EventIterator(AsyncIterator[Event]):
    """What `watch` returns. Not a generator: leaving the loop needs no clean-up, and events stay for the next."""

    def __init__(self, run: "Run") -> None:
        self._run = run
        self._live = run._live
        self.active = False

    async def __anext__(self) -> Event:
        live = self._live
        if self._run._awaited:
            raise StepscopeError(f"Run {live.id} is already being watched by another task.")
        self.active = True
        while (event := live.next_event()) is None:
            if live.is_stepping:
                await self._wait()
            elif live.can_step():
                live.begin_step()
            elif (event := live.next_event()) is None:  # finding that there is no step may have queued one
                self.active = False
                raise StopAsyncIteration
            else:
                break
        return event

    async def _wait(self) -> None:
        """For the step in progress to queue an event or to end."""
        woken = asyncio.get_running_loop().create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        self._live.wake = wake
        self._run._awaited = True
        try:
            await woken
        except asyncio.CancelledError:
            self.active = False
            await self._live.cancel()
            raise
        finally:
            self._run._awaited = False
            self._live.wake = None

    async def aclose(self) -> None:
        self.active = False


class Run:
    """A live run of a workflow, from `start`, `resume` or `rehydrate`. Nothing runs until it is watched."""

    def __init__(self, live: NativeRun) -> None:
        self._live = live
        self._watch: weakref.ref[_EventIterator] | None = None
        self._awaited = False

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status} at step {self.step}>"

    @property
    def id(self) -> str:
        return self._live.id

    @property
    def status(self) -> Status:
        live = self._live
        watch = self._watch() if self._watch else None
        is_driven = live.is_stepping or (watch is not None and watch.active and live.is_live)
        status = live.lifecycle.resting_status
        return Status.RUNNING if is_driven and status is Status.PAUSED else status

    @property
    def step(self) -> int:
        return self._live.lifecycle.branch.position.step

    @property
    def head(self) -> str:
        """The id of the checkpoint that the run stands at."""
        return self._live.lifecycle.branch.position.head

    @property
    def outputs(self) -> list[Any]:
        """The outputs of this branch, from step 0."""
        return list(
            self._live.program.codec.decode(self._live.lifecycle.branch.position.document["outputs"], lenient=True)
        )

    @property
    def requests(self) -> list[Request]:
        """Those that still need an answer."""
        return self._live.unanswered_requests()

    @property
    def error(self) -> RunError | None:
        """Why the run failed or is stuck."""
        return self._live.lifecycle.error

    @property
    def changes(self) -> list[str]:
        """How the code differs from that of the checkpoint that this run went back to."""
        return list(self._live.lifecycle.changes)

    def watch(self) -> AsyncIterator[Event]:
        """Drive the run until it can go no further. Leave the loop to pause it."""
        self._live.check_open()
        watch = _EventIterator(self)
        self._watch = weakref.ref(watch)
        return watch

    async def respond(self, request_id: str, answer: Any, *, by: str = "") -> None:
        """Check and store an answer. The next step delivers it. `by` names the person who gave it."""
        self._live.check_open()
        self._live.respond(request_id, answer, by)

    async def restore(
        self, checkpoint_id: str, *, edits: Mapping[str, Any] | None = None, effects: str = "reuse"
    ) -> None:
        """Go back to a checkpoint with the same objects, on a new branch. `edits` are values by path."""
        await restore(self._live, checkpoint_id, edits or {}, parse_reuse_options(effects))

    async def cancel(self) -> None:
        """Stop the step in progress. The run can be resumed or restored."""
        await self._live.cancel()

    async def close(self) -> None:
        """Give the run up and call each executor's `on_close`. It can be resumed later."""
        await self._live.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
