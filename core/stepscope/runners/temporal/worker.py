"""Serves one workflow to a fleet.

The user's code has an event loop and a thread to itself, so that a handler that blocks stops no heartbeat.
"""

import asyncio
import contextlib
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import activity
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from stepscope.adapters.native.loading import build_again, load_program
from stepscope.adapters.targets import Target
from stepscope.errors import LeaseRefused, StepscopeError, StoreError
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import AnswerRecord
from stepscope.history.stores.postgres_timeouts import set_default_reconnect_timeout, set_reconnect_timeout
from stepscope.runners.temporal import live_output, messages
from stepscope.runners.temporal.commit import Committer
from stepscope.runners.temporal.execute import execute
from stepscope.runners.temporal.executor_pool import ExecutorPool
from stepscope.runners.temporal.fleet import Fleet
from stepscope.runners.temporal.leases import check_native, shared_store
from stepscope.runners.temporal.messages import CommitRequest, CommitResult, ExecutorTask, RunOrder
from stepscope.runners.temporal.workflow import RunWorkflow
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.notes import capturing

T = TypeVar("T")

_ANSWER_POLL_SECONDS = 0.25
_PUBLISH_SECONDS = 0.1
_PUBLISHES_PER_LEASE_CHECK = 10
_HEARTBEAT_SEND_SECONDS = 0.5  # for a heartbeat to leave before a handler can crash the process
_STORE_TIMEOUT_SECONDS = 3600  # a handler that has done its work waits for the store, rather than do it again
_GRACE = timedelta(seconds=30)


class _Activities:
    """The Temporal activities. They run on the worker's event loop, and hand the user's code to `loop`."""

    def __init__(
        self, record_store: RecordStore, pool: ExecutorPool, loop: asyncio.AbstractEventLoop, failover: float
    ) -> None:
        self._reader = Reader(record_store)
        self._store = shared_store(record_store)
        self._pool = pool
        self._committer = Committer(self._reader, pool, failover)
        self._loop = loop

    @activity.defn(name=messages.COMMIT)
    async def commit(self, request: CommitRequest) -> CommitResult:
        return await _on_loop(self._loop, self._committer.commit(request))

    @activity.defn(name=messages.CANCEL)
    async def cancel(self, order: RunOrder) -> None:
        with contextlib.suppress(LeaseRefused):
            await _in_thread(self._committer.cancel, order, "It was cancelled in Temporal.")

    @activity.defn(name=messages.EXECUTE)
    async def execute(self, task: ExecutorTask) -> str:
        info = activity.info()
        # If nobody listens, a length of 0 drops the output.
        chunks = deque[OutputChunk](maxlen=None if task.order.is_heard else 0)
        # Each heartbeat leaves with Temporal how many workers will have been lost if it is this one's last.
        is_repeated = info.attempt > 1
        if info.heartbeat_details:
            lost = int(info.heartbeat_details[0])
        else:
            lost = int(is_repeated)
        if lost:
            activity.heartbeat(lost + 1)
            await asyncio.sleep(_HEARTBEAT_SEND_SECONDS)
        coroutine = execute(task, self._reader, self._pool, chunks.append, is_repeated=is_repeated, workers_lost=lost)
        work = _on_loop(self._loop, coroutine)
        supervising = asyncio.ensure_future(self._supervise(task.order, chunks, work))
        interval = (info.heartbeat_timeout or _GRACE).total_seconds() / 5
        try:
            while not (await asyncio.wait([supervising], timeout=interval))[0]:
                activity.heartbeat(lost + 1)
            return supervising.result()
        except BaseException:
            activity.heartbeat(0)
            raise
        finally:
            work.cancel()
            supervising.cancel()

    async def _supervise(self, order: RunOrder, chunks: deque[OutputChunk], work: "asyncio.Future[str]") -> str:
        """Publish the handler's output, until it ends or its run is stopped."""
        while True:
            for _ in range(_PUBLISHES_PER_LEASE_CHECK):
                is_done, _ = await asyncio.wait([work], timeout=_PUBLISH_SECONDS)
                if chunks:
                    batch = live_output.take_batch(chunks, is_last=bool(is_done))
                    await _in_thread(live_output.publish, self._store, order.run, batch)
                if is_done:
                    return work.result()
            with contextlib.suppress(StoreError):  # the handler's own next write reports it
                if await _in_thread(self._store.fleet_lease, order.run) != order.lease:
                    return ""


_store_threads = ThreadPoolExecutor(4, initializer=set_reconnect_timeout, initargs=(1,))


def _in_thread(function: Callable[..., T], *args: Any) -> "asyncio.Future[T]":
    """For a call of the store that is soon made again, and so need not wait for a server that is away."""
    return asyncio.wrap_future(_store_threads.submit(function, *args))


def _on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def _wake_answered_runs(fleet: Fleet, record_store: RecordStore, report: Callable[[str], None]) -> None:
    """Whoever answers needs only the store. From position 0, this also finds what came while no worker ran."""
    store = shared_store(record_store)
    cursor = 0
    problem = ""
    while True:
        try:
            now = await _in_thread(store.cursor)
            if now != cursor:
                answered = await _in_thread(store.new_positions_for_fleet, AnswerRecord.kind, cursor)
                for run, position in answered.items():
                    await fleet.signal(run, messages.WAKE, once=f"{run}-{position}")
            cursor = now
            problem = ""
        except StepscopeError as error:
            if not problem:
                problem = str(error)
                report(problem)
        await asyncio.sleep(_ANSWER_POLL_SECONDS)


def _report_retries_briefly(report: Callable[[str], None]) -> None:
    """The SDK logs a traceback for each attempt that fails, also when that is how a fleet is meant to work."""

    def is_unexpected(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, StepscopeError):
            report(f"{error} Temporal will try again.")
        return not isinstance(error, (StepscopeError, asyncio.CancelledError))

    activity.logger.base_logger.addFilter(is_unexpected)


@contextlib.asynccontextmanager
async def _open_pool(target: Target) -> AsyncIterator[tuple[ExecutorPool, asyncio.AbstractEventLoop]]:
    check_native(target)
    pool = ExecutorPool(load_program(target)[0], lambda: build_again(target))
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="stepscope handlers", daemon=True).start()
    try:
        await _on_loop(loop, pool.open())
        with capturing():
            yield pool, loop
    finally:
        await _on_loop(loop, pool.close())
        loop.call_soon_threadsafe(loop.stop)


async def serve(
    target: Target, fleet: Fleet, slots: int, failover: float, report: Callable[[str], None], stop: asyncio.Event
) -> None:
    """Until `stop` is set, and the handlers that are running have had time to end."""
    record_store = fleet.record_store
    set_default_reconnect_timeout(_STORE_TIMEOUT_SECONDS)
    _report_retries_briefly(report)
    async with _open_pool(target) as (pool, loop):
        activities = _Activities(record_store, pool, loop, failover)
        name = pool.program.root.name
        worker = Worker(
            fleet.client,
            task_queue=fleet.queue(name),
            workflows=[RunWorkflow],
            activities=[activities.commit, activities.execute, activities.cancel],
            max_concurrent_activities=slots,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(min(slots, 2)),
            disable_eager_activity_execution=True,  # or the worker that plans a step would keep it for itself
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(failover, 5)),
            graceful_shutdown_timeout=_GRACE,
        )
        waking = asyncio.ensure_future(_wake_answered_runs(fleet, record_store, report))
        working = asyncio.ensure_future(worker.run())
        stopping = asyncio.ensure_future(stop.wait())
        report(f"Serving {name} on Temporal at {fleet.address}, with the store {record_store.name}.")
        try:
            await asyncio.wait([waking, working, stopping], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                await worker.shutdown()
            await working
        except RuntimeError as error:
            raise StepscopeError(f"The worker has stopped: {error.__cause__ or error}") from error
        finally:
            stopping.cancel()
            if not waking.cancel():
                waking.result()
