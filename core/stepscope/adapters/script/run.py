"""A live run that a script started, or whose objects come from running a script again."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution, current_call, driven_execution
from stepscope.adapters.common.run import FrameworkRun
from stepscope.adapters.script.script import Script
from stepscope.history.records import Status
from stepscope.runtime.run_state import RunState

_LOOP_ANSWER_SECONDS = 1.0


class ScriptRun(FrameworkRun):
    """A FrameworkRun with a script behind it. The script drives its first branch, and Stepscope all others."""

    def __init__(
        self, context: ExecutionContext[FrameworkExecution], script: Script, remarks: Sequence[str] = ()
    ) -> None:
        """`remarks` are about running the script again."""
        super().__init__(context)
        self._remarks = remarks
        self._script = script

    def _is_running(self) -> bool:
        return self._script.is_running or super()._is_running()

    async def _loop_for(self, execution: FrameworkExecution) -> asyncio.AbstractEventLoop:
        """The script's own while that still turns, since the clients that it made belong there."""
        loop = execution.workflow.script_loop
        if loop is not None and loop.is_running():
            answer = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop))
            done, _ = await asyncio.wait([answer], timeout=_LOOP_ANSWER_SECONDS)
            if done:
                return loop
        return self.context.loop

    def _abandon_now(self, status: Status | None) -> None:
        self._script.is_stopped = True
        super()._abandon_now(status)

    def end_stopped_code(self) -> None:
        """A script stays where it is. An async node must end first, and its script is held after that."""
        inside = current_call.get()
        if driven_execution.get() is None and not (inside and inside[0].is_awaiting(inside[1])):
            self.context.gate.wait_forever().result()
        super().end_stopped_code()

    def state(self) -> RunState:
        script = self._script
        with self.context.gate.lock:
            state = super().state()
            state = replace(state, changes=[*state.changes, *self._remarks])
            if script.is_replay or not self.execution.was_scripted:
                return state
            if script.is_running:
                return replace(state, status=Status.PAUSED, script="going")
            if script.problem and state.status is not Status.FAILED:
                return replace(state, status=Status.FAILED, reason=script.problem, script="ended")
            return replace(state, script="ended")
