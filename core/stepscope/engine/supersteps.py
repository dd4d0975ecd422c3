"""Takes the supersteps of one branch: plan, execute, commit."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Literal

from stepscope.engine.answer_types import PortAnswerTypes
from stepscope.engine.commit import step_record
from stepscope.engine.execute import execute_step
from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.handler_calls import CallResult, StepState
from stepscope.engine.migration import NativeMigration
from stepscope.engine.plan import StepPlan, plan_step
from stepscope.engine.routing import MessageRouter
from stepscope.errors import ValueRefused
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.reader import info_of
from stepscope.history.records import CallRecord, Message, StepRecord
from stepscope.runtime.branch import Branch
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.events import Event, SuperstepCompleted, WorkflowOutput
from stepscope.runtime.failures import StepFailed
from stepscope.runtime.position import Position
from stepscope.values.changes import applied, diff


class Supersteps:
    """Our own engine at work on one branch. It begins with `start`, `begin_turn` or `go_back`, which only queue."""

    def __init__(self, executor_set: ExecutorSet, branch: Branch, emit: Callable[[Event], None]) -> None:
        self.branch = branch
        self.answer_types = PortAnswerTypes(executor_set.program)
        self.in_progress: StepState | None = None
        self._executor_set = executor_set
        self._program = executor_set.program
        self._emit = emit
        self._calls = LiveCalls(branch.journal)
        self._finished: dict[int, CallResult] = {}
        """The calls of the next step that an earlier try at it finished."""

    async def start(self, message: Any) -> None:
        """Add step 0, in which the input is on its way to the first node."""
        program = self._program
        executor_set = self._executor_set
        branch = self.branch
        messages = [self._first_message(message)]
        await executor_set.load(executor_set.initial_states, executor_set.initial_shared, 0, starting=True)
        branch.add_topology(program.topology)
        branch.document["topology"] = program.topology.digest()
        initial = dict(branch.document, state=executor_set.initial_states, shared=executor_set.initial_shared)
        changes = diff(branch.document, initial, ())
        branch.add_checkpoint(StepRecord(None, 0, time.time(), 1, "start", changes=changes, messages=messages))

    async def begin_turn(self, message: Any, document: CheckpointDocument) -> None:
        """Add a step in which the input is on its way to the first node, and the state is as in `document`."""
        branch = self.branch
        last = branch.position
        messages = [self._first_message(message)]
        await self._executor_set.load(document["state"], document["shared"], last.step)
        branch.add_topology(self._program.topology)
        changes = diff(branch.document, dict(document, outputs=[]), ())
        record = StepRecord(last.head, last.step + 1, time.time(), 1, "start", changes=changes, messages=messages)
        branch.add_checkpoint(record)

    def _first_message(self, message: Any) -> Message:
        program = self._program
        value = program.codec.encode(message, "The input")
        router = MessageRouter(program, self.branch.writer.next_id, {})
        route = router.route(program.root.start, value, message, "the run's input")
        if route.status != "delivered":
            raise ValueRefused(f"The input does not fit: {route.reason}.")
        return Message("", value, [route])

    async def go_back(self, checkpoint: CheckpointData, migrated: NativeMigration) -> None:
        document = migrated.document
        if self.branch.is_resumed:
            self._take_over_step(checkpoint, migrated)
            changes = [change for each in self._finished.values() for change in each.record.call.changes]
            document = applied(document, changes)
        await self._executor_set.load(document["state"], document["shared"], checkpoint.step)
        self._stand_at(checkpoint, migrated)

    def _take_over_step(self, checkpoint: CheckpointData, migrated: NativeMigration) -> None:
        """Keep the calls that an interrupted step finished, unless they would now get other messages."""
        requests = self.branch.requests
        requests.open(migrated.document["requests"], self.answer_types)
        requests.take_over_doubts(checkpoint.step, self.answer_types)
        finished = self.stored_results()
        if not finished:
            return
        taken = next(iter(finished.values())).record.answers
        answers_differ = taken and not (migrated.same_edges and len(requests.answers(taken)) == len(taken))
        if migrated.migrations or answers_differ:
            migrated.changes.append(
                "the handlers that finished in the interrupted step run again, as their input changed"
            )
            self.branch.writer.forget_calls(set(finished))
        else:
            self._finished = finished

    def _stand_at(self, checkpoint: CheckpointData, migrated: NativeMigration) -> None:
        branch = self.branch
        branch.add_topology(self._program.topology)
        changes = diff(checkpoint.document, migrated.document, ())
        if not (migrated.edits or migrated.migrations):
            branch.position = Position(checkpoint.id, checkpoint.step, migrated.document, checkpoint.in_flight, changes)
            return
        cause: Literal["edit", "migration"] = "edit" if migrated.edits else "migration"
        label = "; ".join(migrated.edits or migrated.migrations)
        now = time.time()
        branch.add_checkpoint(
            StepRecord(checkpoint.id, checkpoint.step, now, branch.number, cause, label, changes, [], migrated.messages)
        )

    def stored_results(self) -> dict[int, CallResult]:
        """The calls of the next step that are in the store."""
        return {each.call.delivery: CallResult(each, []) for each in self.branch.writer.finished_calls()}

    def plan(self, answers: list[str] | None) -> StepPlan:
        """The next step, which delivers these answers, or with None all that there are. Raises StepFailed."""
        branch = self.branch
        try:
            return plan_step(self._program, branch.position, branch.writer.next_id, branch.requests.answers(answers))
        except StepFailed as failed:
            self._executor_set.for_storing(failed)
            raise

    def plan_next(self, finished: dict[int, CallResult]) -> StepPlan:
        """A step that is tried again must deliver the same answers as before, or its calls would be renumbered."""
        requests = self.branch.requests
        if not requests:
            return self.plan(None)
        requests.forget_doubts()
        if finished:
            return self.plan(next(iter(finished.values())).record.answers)
        return self.plan(requests.taken_in_doubt.get(self.branch.position.step))

    async def take_step(self) -> list[StepFailed]:
        """Plan, execute and commit one step, or say why not. A store that fails raises StoreError.

        With a call in doubt, the step stays where it is, and the branch has a request about the call.
        """
        branch = self.branch
        results = self._finished
        self._finished = {}
        try:
            plan = self.plan_next(results)
        except StepFailed as failed:
            return [failed]
        step = StepState(self._executor_set, plan, results, self._emit, branch.writer.store_call, self._calls)
        self.in_progress = step
        try:
            failures = await execute_step(step)
        except asyncio.CancelledError:
            if step.unstored is not None:  # it has ended, and must not run again
                branch.writer.store_call(step.unstored)
            raise
        if failures:
            return failures
        if step.doubts:
            self._finished = results
            branch.requests.taken_in_doubt = {branch.position.step: [answer.request for answer in plan.answers]}
            branch.requests.open_doubts(step.doubts, self.answer_types)
            branch.flush()
            return []
        try:
            record = self.commit(plan, results, step.unstored)
        except StepFailed as failed:
            return [failed]
        self._announce(record)
        return []

    def commit(self, plan: StepPlan, results: dict[int, CallResult], unstored: CallRecord | None = None) -> StepRecord:
        """Store a step whose calls have all ended. Raises StepFailed, and then keeps the calls that were sound."""
        branch = self.branch
        try:
            record = step_record(self._executor_set, plan, results, branch.number)
        except StepFailed as failed:
            self._executor_set.for_storing(failed)
            if unstored is not None:
                branch.writer.store_call(unstored)
            branch.writer.forget_calls(set(failed.calls_to_repeat))
            raise
        branch.add_checkpoint(record)
        if len(results) < len(record.calls):  # the others are ports, each of which has opened a request
            branch.requests.open(branch.document["requests"], self.answer_types)
        branch.flush()
        if plan.answers:
            branch.requests.keep_only(branch.document["requests"])
        return record

    def _announce(self, record: StepRecord) -> None:
        for call in record.calls:
            for value in call.outputs:
                self._emit(WorkflowOutput(self._program.codec.decode(value, lenient=True), call.executor))
        self._emit(SuperstepCompleted(record.step, info_of(self.branch.position.head, record)))
