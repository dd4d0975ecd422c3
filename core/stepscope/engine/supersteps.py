"""A branch of history that is being written: how it opens, and how one superstep extends it."""

import time
from collections.abc import Callable
from typing import Any, Literal

from stepscope.engine.commit import step_record
from stepscope.engine.execute import Execution, Outcome
from stepscope.engine.executor_set import Cast
from stepscope.engine.migration import Adopted
from stepscope.engine.plan import Answer, Position, plan_step
from stepscope.engine.routing import Router
from stepscope.errors import ValueRefused
from stepscope.history.deliveries import in_flight
from stepscope.history.document import CheckpointData, empty_document
from stepscope.history.effects import ReuseOptions
from stepscope.history.reader import info_of
from stepscope.history.records import BranchRecord, Message, Redo, StepRecord
from stepscope.history.writer import Writer
from stepscope.runtime.calls.journal import Journal
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.events import Event, SuperstepCompleted, WorkflowOutput
from stepscope.runtime.failures import StepFailed
from stepscope.runtime.requests import Desk
from stepscope.values.changes import applied, diff
from stepscope.values.tree import clone


class Branch:
    """`start`, `fork` and `resume` queue records with the writer; the caller flushes them."""

    position: Position

    def __init__(self, cast: Cast, writer: Writer, root: str, emit: Callable[[Event], None]) -> None:
        self._root = root
        self.desk = Desk(cast.program, writer.record_store, writer.run, emit)
        self.execution: Execution | None = None
        self._cast = cast
        self._program = cast.program
        self._writer = writer
        self._emit = emit
        self._document = empty_document(self._program.topology.digest())
        self._finished: list[Outcome] = []

    def _open_journal(self, redo: Redo) -> Journal:
        journal = Journal(self._writer, self._root, redo)
        self._calls = LiveCalls(journal)
        return journal

    async def start(self, message: Any, choices: ReuseOptions) -> None:
        program = self._program
        cast = self._cast
        writer = self._writer
        value = program.codec.encode(message, "The input")
        route = Router(program, writer.next_id, {}).route(program.root.start, value, message, "the run's input")
        if route.status != "delivered":
            raise ValueRefused(f"The input does not fit: {route.reason}.")
        await cast.load(cast.initial_states, cast.initial_shared, 0, starting=True)
        writer.add_branch(BranchRecord("start", None, 0, 0, time.time(), redo=choices.redo))
        self._open_journal(choices.redo)
        writer.add_topology(program.topology)
        initial = dict(self._document, state=cast.initial_states, shared=cast.initial_shared)
        changes = diff(self._document, initial, ())
        self._add(StepRecord(None, 0, time.time(), 1, "start", changes=changes, messages=[Message("", value, [route])]))

    async def fork(
        self, how: Literal["restore", "rehydrate"], checkpoint: CheckpointData, adopted: Adopted, choices: ReuseOptions
    ) -> None:
        await self._cast.load(adopted.document["state"], adopted.document["shared"], checkpoint.step)
        writer = self._writer
        first = writer.next_number
        now = time.time()
        writer.add_branch(BranchRecord(how, checkpoint.id, checkpoint.step, first, now, adopted.changes, choices.redo))
        journal = self._open_journal(choices.redo)
        for call, text in choices.typed.items():
            journal.add_typed(call, text)
        self._stand_at(checkpoint, adopted)
        for slot, asked in adopted.document["requests"].items():
            self.desk.ask(writer, slot, asked)

    async def resume(self, checkpoint: CheckpointData, adopted: Adopted, redo: Redo) -> None:
        self._open_journal(redo)
        for slot, asked in adopted.document["requests"].items():
            self.desk.take_over(self._writer, slot, asked)
        self.desk.take_over_doubts(self._writer, checkpoint.step)
        finished = self._writer.finished_calls()
        taken = finished[0].answers if finished else []
        if finished and (
            adopted.migrations or (taken and not (adopted.same_edges and len(self.desk.answers(taken)) == len(taken)))
        ):
            adopted.changes.append(
                "the handlers that finished in the interrupted step run again, as their input changed"
            )
            self._writer.forget_calls({each.call.delivery for each in finished})
            finished = []
        self._finished = [Outcome(each, []) for each in finished]
        document = applied(adopted.document, (change for each in finished for change in each.call.changes))
        await self._cast.load(document["state"], document["shared"], checkpoint.step)
        self._stand_at(checkpoint, adopted)

    def _stand_at(self, checkpoint: CheckpointData, adopted: Adopted) -> None:
        self._writer.add_topology(self._program.topology)
        self._document = clone(checkpoint.document)
        changes = diff(checkpoint.document, adopted.document, ())
        if adopted.edits or adopted.migrations:
            cause: Literal["edit", "migration"] = "edit" if adopted.edits else "migration"
            label = "; ".join(adopted.edits or adopted.migrations)
            branch = self._writer.branch
            self._add(
                StepRecord(
                    checkpoint.id, checkpoint.step, time.time(), branch, cause, label, changes, [], adopted.messages
                )
            )
        else:
            self.position = Position(checkpoint.id, checkpoint.step, adopted.document, checkpoint.in_flight, changes)

    def _add(self, record: StepRecord) -> None:
        id = self._writer.add_checkpoint(record, self._document)
        self.position = Position(id, record.step, self._document, in_flight(id, record))

    @property
    def has_work(self) -> bool:
        if not self.desk.has_requests:
            return bool(self.position.in_flight)
        return (bool(self.position.in_flight) or self.desk.has_answers) and not self.desk.is_in_doubt

    async def superstep(self) -> list[StepFailed]:
        """Plan, execute and commit one step, or say why not. A store that fails raises StoreError.

        With a call in doubt, the step stays where it is, and the desk has a request about the call.
        """
        finished = self._finished
        self._finished = []
        outcomes = {each.record.call.delivery: each for each in finished} if finished else {}
        answers: list[Answer] = []
        if self.desk.has_requests:
            self.desk.forget_doubts()
            taken = finished[0].record.answers if finished else self.desk.taken_in_doubt.get(self.position.step)
            answers = self.desk.answers(taken)
        try:
            plan = plan_step(self._program, self.position, self._writer.next_id, answers)
        except StepFailed as failed:
            return [failed]
        execution = self.execution = Execution(
            self._cast, plan, outcomes, self._emit, self._writer.store_call, self._calls
        )
        if failures := await execution.run():
            return failures
        if execution.doubts:
            self._finished = list(outcomes.values())
            self.desk.taken_in_doubt = {self.position.step: [answer.request for answer in answers]}
            self.desk.ask_about(self._writer, execution.doubts)
            return []
        try:
            record = step_record(self._cast, plan, outcomes, self._writer.branch)
        except StepFailed as failed:
            if execution.unstored is not None:
                self._writer.store_call(execution.unstored)
            self._writer.forget_calls(set(failed.culprits))
            return [failed]
        self._commit(record)
        for answer in answers:
            self.desk.delivered(answer)
        self._announce(record)
        return []

    def _commit(self, record: StepRecord) -> None:
        before = self.position
        outputs = len(self._document["outputs"])
        try:
            self._add(record)
            for call in record.calls:
                if call.executor not in self._program.executors:
                    self.desk.ask(self._writer, str(call.changes[0].path[1]), call.changes[0].value)
            self._writer.flush()
        except BaseException:
            # The run ends here, and must not report what was never stored.
            self.position = before
            del self._document["outputs"][outputs:]
            self.desk.withdraw_unannounced()
            raise

    def _announce(self, record: StepRecord) -> None:
        for call in record.calls:
            for value in call.outputs:
                self._emit(WorkflowOutput(self._program.codec.decode(value, lenient=True), call.executor))
        self._emit(SuperstepCompleted(record.step, info_of(self.position.head, record)))
        if self.desk.has_requests:
            self.desk.announce()
