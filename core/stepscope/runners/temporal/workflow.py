"""The Temporal workflow of a run. It is replayed from its history, so it must stay deterministic and compatible."""

import asyncio
import contextlib
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import is_cancelled_exception

from stepscope.runners.temporal import messages
from stepscope.runners.temporal.messages import CommitRequest, CommitResult, ExecutorTask, RunOrder

# A handler that raises fails the run. Only a lost worker or a store that is away comes to this.
_FOR_EVER = RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))
_LONGEST_COMMIT = timedelta(minutes=10)
_LONGEST_HANDLER = timedelta(days=365)
_LOOK_UNASKED_AFTER = timedelta(hours=1)
_MOST_AT_ONCE = 1000  # Temporal allows a workflow 2,000 pending activities


@workflow.defn(name=messages.WORKFLOW, sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._is_woken = self._is_pausing = False
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)

    @workflow.signal(name=messages.WAKE)
    def wake(self) -> None:
        self._is_woken = True

    @workflow.signal(name=messages.PAUSE)
    def pause(self) -> None:
        self._is_woken = self._is_pausing = True

    def _heeding_pause(self, order: RunOrder) -> RunOrder:
        return replace(order, until=0) if self._is_pausing else order

    @workflow.run
    async def run(self, order: RunOrder) -> None:
        try:
            await self._commit(order)
        except (asyncio.CancelledError, Exception) as error:
            if is_cancelled_exception(error):
                await _locally(messages.CANCEL, order, None)
            raise

    async def _commit(self, order: RunOrder) -> None:
        progress = CommitRequest(order)
        while True:
            self._is_woken = False
            result = await _locally(messages.COMMIT, replace(progress, order=self._heeding_pause(order)), CommitResult)
            if result.is_over:
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(self._heeding_pause(order))
            if result.step is None:
                progress = CommitRequest(order)
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=_LOOK_UNASKED_AFTER)
            else:
                tasks = (ExecutorTask(order, result.step, executor) for executor in result.executors)
                failures = await asyncio.gather(*(self._execute(task, result.failover) for task in tasks))
                progress = CommitRequest(order, result.step, [each for each in failures if each])

    async def _execute(self, task: ExecutorTask, failover: float) -> str:
        async with self._room:
            failure: str = await workflow.execute_activity(
                messages.EXECUTE,
                task,
                result_type=str,
                start_to_close_timeout=_LONGEST_HANDLER,
                heartbeat_timeout=timedelta(seconds=failover),
                retry_policy=_FOR_EVER,
                summary=task.executor[:100],
            )
        return failure


async def _locally(activity: str, argument: object, result: type | None) -> Any:
    """On the worker that has the workflow, which spares a trip through the server and finds the run still loaded."""
    return await workflow.execute_local_activity(
        activity, argument, result_type=result, start_to_close_timeout=_LONGEST_COMMIT, retry_policy=_FOR_EVER
    )
