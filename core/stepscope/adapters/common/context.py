"""What the executions of one live run share."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from stepscope.adapters.common.gate import StepGate
from stepscope.history.records import Note, Redo
from stepscope.runtime.calls.stops import CallStops
from stepscope.runtime.live_output import NEXT_RUN, Listener, OutputChunk

E = TypeVar("E")


class ExecutionContext(Generic[E]):
    """The link between a framework's threads and the runner's event loop, on which it must be made.

    It has one gate for all its executions. There are several only if a script starts several runs.
    """

    def __init__(self, target: str, listener: Listener) -> None:
        self.target = target
        self.loop = asyncio.get_running_loop()
        self.gate = StepGate(self.wake)
        self.executions: list[E] = []
        self.current: E | None = None
        """The one that stored a checkpoint last."""
        self.redo = Redo()
        """For the first branch of each run that is started."""
        self.call_stops: CallStops | None = None
        self.script_began = 0.0
        """As `AttemptRecord.script`, if a script starts the runs."""
        self.on_checkpoint: Callable[[E], None] | None = None
        """Is called, under the gate's lock, with an execution that has just stored one."""
        self.thread = threading.get_ident()
        self._listener = listener
        self._changed = asyncio.Event()

    def make_current(self, execution: E, run: str) -> None:
        """A script that goes from one run to the next does not return from `advance`, so the listener is told."""
        if self.current is not None and self.current is not execution:
            self.send_output(OutputChunk(0, "", Note(NEXT_RUN, run)))
        self.current = execution
        if self.on_checkpoint is not None:
            self.on_checkpoint(execution)

    def _post(self, *call: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(*call)

    def wake(self) -> None:
        """From any thread: make `until` look again."""
        self._post(self._changed.set)

    async def until(self, condition: Callable[[], object]) -> None:
        while True:
            self._changed.clear()  # before the look, so that a change during it is not missed
            with self.gate.lock:
                if condition():
                    return
            await self._changed.wait()

    def send_output(self, chunk: OutputChunk) -> None:
        """From any thread."""
        if threading.get_ident() == self.thread:
            self._listener(chunk)
        else:
            self._post(self._listener, chunk)
