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
_RETRY_FOREVER = RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))
_COMMIT_TIMEOUT = timedelta(minutes=10)
_HANDLER_TIMEOUT = timedelta(days=365)
_POLL_INTERVAL = timedelta(hours=1)
_MAX_PENDING_ACTIVITIES = 1000  # Temporal allows a workflow 2,000 pending activities


@workflow.defn(name=messages.WORKFLOW, sandboxed=False)
class RunWorkflow:
    """The Temporal workflow of one run.

    It alternates between one commit activity, which also plans the next step, and an execute activity for each executor
    of that step. With no step to run, it waits for a signal.
    """

    def __init__(self) -> None:
        self._is_woken = False
        self._is_pausing = False
        self._activity_slots = asyncio.Semaphore(_MAX_PENDING_ACTIVITIES)

    @workflow.signal(name=messages.WAKE)
    def wake(self) -> None:
        self._is_woken = True

    @workflow.signal(name=messages.PAUSE)
    def pause(self) -> None:
        self._is_woken = True
        self._is_pausing = True

    def _with_pause(self, order: RunOrder) -> RunOrder:
        return replace(order, until=0) if self._is_pausing else order

    @workflow.run
    async def run(self, order: RunOrder) -> None:
        try:
            await self._commit(order)
        except (asyncio.CancelledError, Exception) as error:
            if is_cancelled_exception(error):
                await _local_activity(messages.CANCEL, order, None)
            raise

    async def _commit(self, order: RunOrder) -> None:
        request = CommitRequest(order)
        while True:
            self._is_woken = False
            # The flag is cleared before the commit, so that a signal which comes during it is not lost.
            result = await _local_activity(
                messages.COMMIT, replace(request, order=self._with_pause(order)), CommitResult
            )
            if result.is_over:
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(self._with_pause(order))
            if result.step is None:
                request = CommitRequest(order)
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=_POLL_INTERVAL)
            else:
                tasks = (ExecutorTask(order, result.step, executor) for executor in result.executors)
                failures = await asyncio.gather(*(self._execute(task, result.failover) for task in tasks))
                request = CommitRequest(order, result.step, [each for each in failures if each])

    async def _execute(self, task: ExecutorTask, failover: float) -> str:
        async with self._activity_slots:
            failure: str = await workflow.execute_activity(
                messages.EXECUTE,
                task,
                result_type=str,
                start_to_close_timeout=_HANDLER_TIMEOUT,
                heartbeat_timeout=timedelta(seconds=failover),
                retry_policy=_RETRY_FOREVER,
                summary=task.executor[:100],
            )
        return failure


async def _local_activity(activity: str, argument: object, result: type | None) -> Any:
    """On the worker that has the workflow, which spares a trip through the server and finds the run still loaded."""
    return await workflow.execute_local_activity(
        activity, argument, result_type=result, start_to_close_timeout=_COMMIT_TIMEOUT, retry_policy=_RETRY_FOREVER
    )
