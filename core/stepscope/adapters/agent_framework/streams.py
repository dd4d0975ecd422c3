"""Records the last step of a run whose events a script has stopped reading."""

from collections.abc import Awaitable, Callable

from stepscope.adapters.agent_framework.tracker import WorkflowTracker
from stepscope.history.records import Status


class ScriptStream:
    """The events of one call that a script makes to run a workflow.

    The framework ends a step only when its next event is asked for. So if the script leaves its loop, or is cancelled,
    the step is recorded here. That never waits at the gate, since the script's event loop may be shutting down.
    """

    def __init__(self, root: WorkflowTracker) -> None:
        self.root = root
        self._is_stepping = False
        self._is_left = False
        self._is_settled = False
        self._error: Exception | None = None

    async def take_step(self, step: Callable[[], Awaitable[None]]) -> None:
        self._is_stepping = True
        try:
            await step()
        except Exception as error:
            self._error = error
            raise
        finally:
            self._is_stepping = False
            if self._is_left:
                await self.settle()

    async def ended(self, error: BaseException | None) -> None:
        """The framework has given its last event, or has raised `error`, or was closed or cancelled with it."""
        if self._is_settled:
            return
        if error is None or isinstance(error, (Exception, SystemExit)):
            self._is_settled = True
            # An answer or a checkpoint that the framework refuses leaves an idle run as it was.
            if error is not None and not self.root.execution.snapshot.is_idle:
                self.root.execution.stopped_by(error)
        elif self._is_stepping:
            self._is_left = True  # the step is a task of its own, which ends later
        else:
            await self.settle()

    async def settle(self) -> None:
        """Store what has happened since the last checkpoint. If the run cannot go on, end it."""
        root = self.root
        execution = root.execution
        if self._is_settled or execution.is_abandoned or not execution.run.has_lease:
            return
        self._is_settled = True
        if self._error is not None:
            execution.stopped_by(self._error)
            return
        unfinished = ", ".join(each.executor for each in root.node_calls if each not in root.finished_calls)
        has_result = any(each.outputs for each in root.node_calls) or bool(root.handle.requests)
        if not root.node_calls or (unfinished and not has_result):
            self._end_run()
            return
        if unfinished:
            execution.warn(f"The script stopped reading the run's events before {unfinished} had finished.")
        recorded = await root.record_step()
        recorded.add_done_callback(lambda _: self._end_run())

    def _end_run(self) -> None:
        """Only an answer would let the script go on without a checkpoint."""
        execution = self.root.execution
        with execution.storing():
            if not execution.snapshot.pending_requests and not execution.is_abandoned:
                execution.run.end(Status.CANCELLED, "The script stopped reading the run's events.")
        execution.context.wake()
