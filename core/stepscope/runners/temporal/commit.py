"""What a worker does between two steps: commit the one whose calls are stored, and plan the next.

It begins from what the store holds, so to do it again changes nothing.
"""

from collections import OrderedDict
from typing import NamedTuple

import msgspec

from stepscope.engine.handler_calls import CallResult
from stepscope.engine.migration import migrate
from stepscope.engine.plan import StepPlan
from stepscope.engine.supersteps import Supersteps
from stepscope.errors import DamagedError, LeaseRefused, StoreError
from stepscope.history.contents import read_content
from stepscope.history.reader import Reader
from stepscope.history.records import Failure, Status
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import Lease
from stepscope.runners.temporal.executor_pool import ExecutorPool
from stepscope.runners.temporal.leases import shared_store
from stepscope.runners.temporal.messages import CommitRequest, CommitResult, PlannedStep, RunOrder
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.lifecycle import RunLifecycle

_MOST_KEPT = 64
_OVER = CommitResult(is_over=True)


def is_temporary(error: BaseException | None) -> bool:
    """Whether it is for Temporal to try again, rather than a reason to fail the run."""
    return isinstance(error, StoreError) and not isinstance(error, DamagedError)


class _LoadedRun(NamedTuple):
    """A run that stands at its head on this worker. Its handlers run elsewhere, and store their calls."""

    lifecycle: RunLifecycle
    supersteps: Supersteps


class Committer:
    """The part of a worker that commits and plans the steps of runs."""

    def __init__(self, reader: Reader, pool: ExecutorPool, failover: float) -> None:
        self._reader = reader
        self._record_store = reader.record_store
        self._pool = pool
        self._failover = failover
        self._kept: OrderedDict[Lease, _LoadedRun] = OrderedDict()
        """To go on with one of these needs neither a read of the whole state nor a snapshot of it."""

    async def commit(self, request: CommitRequest) -> CommitResult:
        try:
            try:
                return await self._commit(request)
            except StepFailed as failed:
                self._lifecycle(request.order).fail([failed.failure])
            except Exception as error:
                if is_temporary(error):
                    raise
                self._lifecycle(request.order).fail([failure_of("", error)])
        except LeaseRefused:
            pass  # the run was stopped or taken over meanwhile
        return _OVER

    def cancel(self, order: RunOrder, reason: str) -> None:
        self._lifecycle(order).end(Status.CANCELLED, reason)

    def _lifecycle(self, order: RunOrder) -> RunLifecycle:
        return RunLifecycle.under_lease(self._record_store, order.lease, read_run(self._record_store, order.run))

    async def _commit(self, request: CommitRequest) -> CommitResult:
        order = request.order
        run = self._kept.pop(order.lease, None)  # it is kept again only if all goes well
        store = shared_store(self._record_store)
        # Whoever sent the run may have died before it could hand the lease over.
        if not (store.fleet_lease(order.run) == order.lease or store.transfer_to_fleet(order.lease)):
            return _OVER
        info = read_run(self._record_store, order.run)
        if request.failures:
            stored = (read_content(self._record_store, info.record.root, id) for id in request.failures)
            self._lifecycle(order).fail([msgspec.json.decode(each, type=Failure) for each in stored])
            return _OVER
        if run is None or run.lifecycle.head != info.head:
            run = await self._load(order, info)
        else:
            run.lifecycle.catch_up(info)
        if request.executed is not None and request.executed.head == run.lifecycle.head:
            self._commit_step(run.supersteps, request.executed)
        run.supersteps.branch.reload_requests(run.supersteps.answer_types)
        result = self._what_next(order, run)
        if not result.is_over:
            self._kept[order.lease] = run
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return result

    async def _load(self, order: RunOrder, info: RunInfo) -> _LoadedRun:
        executor_set = self._pool.detached_set()
        head = self._reader.checkpoint_data(info.head)
        migrated = migrate(executor_set, head, self._reader.topology(head), {})
        lifecycle = RunLifecycle.under_lease(self._record_store, order.lease, info)
        supersteps = Supersteps(executor_set, lifecycle.resume_branch(head), lambda event: None)
        await supersteps.go_back(head, migrated)
        lifecycle.enter(supersteps.branch, at_rest=False)
        supersteps.branch.flush()
        return _LoadedRun(lifecycle, supersteps)

    def _commit_step(self, supersteps: Supersteps, step: PlannedStep) -> None:
        """Unless a call or an answer is missing. Then the step is planned again."""
        plan = supersteps.plan(step.answers)
        results = supersteps.stored_results()
        if len(plan.answers) == len(step.answers) and not self._executors_due(plan, results):
            supersteps.commit(plan, results)

    def _executors_due(self, plan: StepPlan, results: dict[int, CallResult]) -> list[str]:
        executors = self._pool.program.executors
        return [path for path, own in plan.receivers.items() if path in executors and not results.keys() >= set(own)]

    def _what_next(self, order: RunOrder, run: _LoadedRun) -> CommitResult:
        lifecycle = run.lifecycle
        if lifecycle.can_step():
            if order.until is None or lifecycle.step < order.until:
                lifecycle.set_status(Status.RUNNING)
                return self._plan_next(run.supersteps)
        elif lifecycle.ending is None and order.until is None:
            return CommitResult()  # it waits for an answer, and stays with the fleet
        lifecycle.rest()
        lifecycle.release()
        return _OVER

    def _plan_next(self, supersteps: Supersteps) -> CommitResult:
        results = supersteps.stored_results()
        plan = supersteps.plan_next(results)
        answers = [answer.request for answer in plan.answers]
        step = PlannedStep(plan.position.head, answers, self._pool.program.topology.digest(), bool(results))
        return CommitResult(False, step, self._executors_due(plan, results), self._failover)
