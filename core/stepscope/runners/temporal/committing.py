"""What a worker does between two steps: commit the one whose calls are stored, and plan the next.

It begins from what the store holds, so to do it again changes nothing.
"""

from collections import OrderedDict
from collections.abc import Sequence

import msgspec

from stepscope.engine.commit import step_record
from stepscope.engine.execute import Outcome
from stepscope.engine.migration import adopt
from stepscope.engine.native_run import why_stuck
from stepscope.engine.plan import Plan, plan_step
from stepscope.engine.supersteps import Branch
from stepscope.errors import DamagedError, LeaseRefused, StoreError
from stepscope.history.contents import read_content
from stepscope.history.reader import Reader
from stepscope.history.records import Failure, Status
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import Lease
from stepscope.runners.temporal.executor_pool import Troupe
from stepscope.runners.temporal.leases import shared_store, writer_under
from stepscope.runners.temporal.messages import Order, Progress, Step, Verdict
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.requests import Desk

_MOST_KEPT = 64
_OVER = Verdict(is_over=True)


def will_pass(error: BaseException | None) -> bool:
    """Whether it is for Temporal to try again, rather than a reason to fail the run."""
    return isinstance(error, StoreError) and not isinstance(error, DamagedError)


class _StoredBranch(Branch):
    """Its handlers run elsewhere, and it finds their calls in the store."""

    def _plan(self, answers: list[str] | None) -> Plan:
        return plan_step(self._program, self.position, self._writer.next_id, self.desk.answers(answers))

    def _outcomes(self) -> dict[int, Outcome]:
        return {each.call.delivery: Outcome(each, []) for each in self._writer.finished_calls()}

    def _due(self, plan: Plan, outcomes: dict[int, Outcome]) -> list[str]:
        executors = self._program.executors
        return [path for path, own in plan.turns.items() if path in executors and not outcomes.keys() >= set(own)]

    def store(self) -> None:
        self._writer.flush()

    def commit(self, step: Step) -> None:
        plan = self._plan(step.answers)
        outcomes = self._outcomes()
        if len(plan.answers) == len(step.answers) and not self._due(plan, outcomes):
            try:
                self._commit(step_record(self._cast, plan, outcomes, self._writer.branch))
            except StepFailed as failed:
                self._writer.forget_calls(set(failed.culprits))
                raise

    def take_in_answers(self) -> None:
        writer = self._writer
        self.desk = Desk(self._program, writer.record_store, writer.run, self._emit)
        for slot, asked in self.position.document["requests"].items():
            self.desk.take_over(writer, slot, asked)
        self.desk.take_over_doubts(writer, self.position.step)

    def next_step(self, failover: float) -> Verdict:
        self.desk.forget_doubts()
        outcomes = self._outcomes()
        taken = self.desk.taken_in_doubt.get(self.position.step)
        plan = self._plan(next(iter(outcomes.values())).record.answers if outcomes else taken)
        answers = [answer.request for answer in plan.answers]
        step = Step(self.position.head, answers, self._program.topology.digest(), bool(outcomes))
        return Verdict(False, step, self._due(plan, outcomes), failover)


class Committer:
    def __init__(self, reader: Reader, troupe: Troupe, failover: float) -> None:
        self._reader = reader
        self._record_store = reader.record_store
        self._troupe = troupe
        self._failover = failover
        self._kept: OrderedDict[Lease, _StoredBranch] = OrderedDict()
        """To go on with one of these needs neither a read of the whole state nor a snapshot of it."""

    async def go_on(self, progress: Progress) -> Verdict:
        try:
            try:
                return await self._go_on(progress)
            except StepFailed as failed:
                return self._fail(progress.order, [failed.failure])
            except Exception as error:
                if will_pass(error):
                    raise
                return self._fail(progress.order, [failure_of("", error)])
        except LeaseRefused:
            return _OVER

    async def _go_on(self, progress: Progress) -> Verdict:
        order = progress.order
        executed = progress.executed
        branch = self._kept.pop(order.lease, None)
        store = shared_store(self._record_store)
        # Whoever sent the run may have died before it could hand the lease over.
        if not (store.fleet_lease(order.run) == order.lease or store.hand_over(order.lease)):
            return _OVER
        info = read_run(self._record_store, order.run)
        if progress.failures:
            stored = (read_content(self._record_store, info.record.root, id) for id in progress.failures)
            return self._fail(order, [msgspec.json.decode(each, type=Failure) for each in stored])
        if branch is None or branch.position.head != info.head:
            branch = await self._open(order, info)
        if executed is not None and executed.head == branch.position.head:
            branch.commit(executed)
        branch.take_in_answers()
        verdict = self._judge(order, branch, info)
        if not verdict.is_over:
            self._kept[order.lease] = branch
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return verdict

    async def _open(self, order: Order, info: RunInfo) -> _StoredBranch:
        cast = self._troupe.understudy()
        checkpoint = self._reader.checkpoint_data(info.head)
        adopted = adopt(cast, checkpoint, self._reader.topology(checkpoint), {})
        branch = _StoredBranch(
            cast, writer_under(order.lease, self._record_store, info), info.record.root, lambda _: None
        )
        await branch.resume(checkpoint, adopted, info.branches[-1].redo)
        branch.store()
        return branch

    def _judge(self, order: Order, branch: _StoredBranch, info: RunInfo) -> Verdict:
        position = branch.position
        if branch.has_work:
            if position.step >= info.limit:
                reason = f"The run reached its limit of {info.limit:,} supersteps."
                return self.end(order, Status.LIMIT_REACHED, reason)
            if order.until is not None and position.step >= order.until:
                return self.end(order, Status.PAUSED)
            if info.last_status is None or info.last_status.status is not Status.RUNNING:
                self._say(order, Status.RUNNING)
            return branch.next_step(self._failover)
        if branch.desk.has_requests:
            if order.until is not None:
                return self.end(order, Status.WAITING)
            self._say(order, Status.WAITING)
            return Verdict()
        joins = position.document["joins"]
        return self.end(order, Status.STUCK, why_stuck(joins)) if joins else self.end(order, Status.FINISHED)

    def _say(self, order: Order, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        info = read_run(self._record_store, order.run)
        last = info.last_status
        if last is None or (last.status, last.head, last.branch) != (status, info.head, info.branch):
            writer = writer_under(order.lease, self._record_store, info)
            writer.add_status(status, info.head, info.limit, reason, failures)
            writer.flush()

    def _fail(self, order: Order, failures: list[Failure]) -> Verdict:
        return self.end(order, Status.FAILED, str(failures[0]), failures)

    def end(self, order: Order, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> Verdict:
        self._say(order, status, reason, failures)
        self._record_store.store.release(order.lease)
        return _OVER
