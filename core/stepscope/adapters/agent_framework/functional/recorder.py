"""Makes checkpoints of a function's calls, and holds each new call until the debugger lets it begin."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from stepscope.adapters.agent_framework.functional.calls import StepCall
from stepscope.adapters.agent_framework.functional.frame import change_frame
from stepscope.adapters.common.execution import FrameworkExecution

Update = Callable[[], None]

_QUIET_TURNS = 8
"""Of the event loop. A result takes a few to get through `gather` or `wait_for`, and a new task one more to begin."""


async def wait_for(future: Future[None]) -> None:
    """Without giving other tasks a turn, unless it must."""
    if future.cancelled() or not future.done():
        await asyncio.wrap_future(future)


class CallRecorder:
    """The task that records one pass through a function.

    Each call that ends gives a checkpoint. That waits until the function has made its next calls or waits for something
    else, so that their arguments are in flight there, and a breakpoint can stop before them. Calls that no result comes
    before get a checkpoint of their own.

    It must be made outside the function, as the framework counts the tasks that are made within.
    """

    def __init__(self, execution: FrameworkExecution, announce: Callable[[list[StepCall], bool], Update]) -> None:
        """`announce` is given the new calls, and whether they share a checkpoint with a result."""
        self._execution = execution
        self._announce = announce
        self._ended: deque[tuple[Update, BaseException | None]] = deque()
        self._new: dict[StepCall, asyncio.Future[None]] = {}
        self._held: dict[StepCall, asyncio.Future[None]] = {}
        """Those whose arguments are in flight."""
        self._changed = asyncio.Event()
        self._is_finishing = False
        self._last: Update | None = None
        self._is_recording = False
        self._after_results: list[Future[None]] = []
        self._task = asyncio.create_task(self._run())

    async def hold(self, call: StepCall) -> None:
        """Until a checkpoint has its arguments in flight, and the next step may begin."""
        released = asyncio.get_running_loop().create_future()
        self._new[call] = released
        self._changed.set()
        try:
            await released
        finally:
            self._new.pop(call, None)

    async def until_calls_have_begun(self) -> None:
        """Those that would have begun by now, had they not been held."""
        if held := [each for each in (*self._held.values(), *self._new.values()) if not each.done()]:
            await asyncio.wait(held)

    def after_results(self) -> Future[None]:
        """Done when the calls that have ended have their checkpoints, and the next step may begin. For any thread.

        The function's own model and tool calls wait for this, so that their speed does not change the steps.
        """
        future: Future[None] = Future()

        def add() -> None:
            self._after_results.append(future)
            if self._task.done() or not (self._ended or self._is_recording):
                self._release_after_results()

        self._task.get_loop().call_soon_threadsafe(add)
        return future

    def _release_after_results(self) -> None:
        while self._after_results:
            future = self._after_results.pop(0)
            if future.set_running_or_notify_cancel():
                future.set_result(None)

    def add_ended(self, update: Update, error: BaseException | None) -> None:
        self._ended.append((update, error))
        self._changed.set()

    async def finish(self, last: Update | None, error: BaseException | None = None) -> None:
        """Record what is left, with `last` in the last checkpoint. The call that raised `error` gives none."""
        self._is_finishing = True
        self._last = last
        if error is not None:
            self._ended = deque(each for each in self._ended if each[1] not in (error, error.__cause__ or error))
        self._changed.set()
        await self._task

    def close(self) -> None:
        """Calls that are still held belong to tasks that the function has left behind."""
        self._task.cancel()
        self._is_recording = False
        self._release_after_results()
        for released in (*self._held.values(), *self._new.values()):
            if self._execution.is_abandoned:
                released.cancel()
            elif not released.done():
                released.set_result(None)

    async def _run(self) -> None:
        while not self._is_finishing:
            await self._changed.wait()
            await self._until_quiet()
            self._is_recording = True
            while not self._is_finishing and (self._ended or self._new):
                await self._record_next()
            self._is_recording = False
            self._release_after_results()
        while self._ended or self._last:
            updates = [self._ended.popleft()[0]] if self._ended else []
            if self._last and not self._ended:
                updates.append(self._last)
                self._last = None
            await self._record(updates)

    async def _until_quiet(self) -> None:
        for _ in range(_QUIET_TURNS):
            if self._is_finishing:
                break
            await asyncio.sleep(0)
        self._changed.clear()

    async def _record_next(self) -> None:
        updates = [self._ended.popleft()[0]] if self._ended else []
        if not self._ended:
            self._held = self._new
            self._new = {}
            updates.append(self._announce(list(self._held), bool(updates)))
        await self._record(updates)
        await wait_for(self._execution.wait_for_next_step())
        for released in self._held.values():
            if not released.done():
                released.set_result(None)
        self._held = {}

    async def _record(self, updates: list[Update]) -> None:
        await wait_for(self._execution.record(partial(self._apply, updates)))

    def _apply(self, updates: list[Update]) -> None:
        snapshot = self._execution.snapshot
        snapshot.observed_messages = {"": []}
        change_frame(snapshot, next=[], saved=[])
        snapshot.is_idle = False
        for update in updates:
            update()
