"""Puts an instance at a checkpoint, and runs the next step there with the engine's own plan, execute and commit."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stepscope.engine.commit import step_record
from stepscope.engine.execute import execute_step
from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.handler_calls import CallResult, StepState
from stepscope.engine.migration import migrate
from stepscope.engine.plan import plan_step
from stepscope.engine.renames import Renames
from stepscope.engine.replay.instances import WorkflowInstance
from stepscope.engine.undeclared import attributes_of
from stepscope.errors import ChangedCodeError, ValueRefused
from stepscope.graph.executors import FunctionExecutor, overrides
from stepscope.history.deliveries import MessageDelivery, in_flight
from stepscope.history.document import advance, changes_of
from stepscope.history.effects import read_attempt
from stepscope.history.reader import Reader
from stepscope.history.records import Failure, StepRecord
from stepscope.runtime.audit.recorded_steps import RecordedStep, ReplayTimeout, answers_in
from stepscope.runtime.audit.results import (
    Divergence,
    ResultKey,
    Results,
    divergences,
    ending_of,
    results_of,
    step_summary,
)
from stepscope.runtime.audit.unfinished import UnfinishedCalls, UnfinishedStep
from stepscope.runtime.calls.replay import ReplayedCalls, UnrecordedCall, shown_call
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.position import Position
from stepscope.values.changes import applied
from stepscope.values.tree import Tree, clone, dumps


class RestoreFailed(Exception):
    """The error that an executor raised while its state was restored."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class ReplayResult(NamedTuple):
    """The result of replaying a step: either a record, or why there is none."""

    record: StepRecord | None
    failed: StepFailed | None = None
    also_failed: Sequence[StepFailed] = ()


@contextlib.contextmanager
def _without_delays(executor_set: ExecutorSet) -> Iterator[None]:
    """A retry's delay is for outside services, which a replay does not call."""
    retries = [(node._stepscope, node._stepscope.retry) for node in executor_set.program.executors.values()]
    for runtime_data, retry in retries:
        runtime_data.retry = retry and dataclasses.replace(retry, delay=0)
    try:
        yield
    finally:
        for runtime_data, retry in retries:
            runtime_data.retry = retry


def _ignore(_: object) -> None:
    pass


class StepReplayer:
    """The replayer of single steps of one history tree.

    Its position is its own copy, which handlers and `advance_if_same` change in place.
    """

    position: Position

    def __init__(self, reader: Reader, root: str, remarks: dict[str, None]) -> None:
        self.reader = reader
        self._remarks = remarks
        self._root = root
        self.changes: list[str] = []
        """How the code differs from that of the checkpoint that it last moved to."""
        self._head = ""
        self._timeout = ReplayTimeout()

    def move_to(self, executor_set: ExecutorSet, checkpoint: str) -> None:
        """Move to a checkpoint. Raises ChangedCodeError. It costs as much as the checkpoint is large."""
        data = self.reader.checkpoint_data(checkpoint)
        migrated = migrate(executor_set, data, self.reader.topology(data), {})
        messages = zip(data.in_flight, migrated.messages, strict=True)
        deliveries = [MessageDelivery(each.ref, message, message.routes[0]) for each, message in messages]
        self.position = Position(checkpoint, data.step, clone(migrated.document), deliveries)
        self.changes = migrated.changes
        self._head = checkpoint

    def move_unless_at(self, executor_set: ExecutorSet, checkpoint: str) -> None:
        if self._head != checkpoint:
            self.move_to(executor_set, checkpoint)

    def move_before(self, executor_set: ExecutorSet, step: RecordedStep) -> None:
        self.move_unless_at(executor_set, step.record.parent or "")

    async def restore(self, executor_set: ExecutorSet) -> None:
        """Raises RestoreFailed."""
        document = self.position.document
        executor_set.states = document["state"]
        for path, node in executor_set.program.executors.items():
            try:
                if not isinstance(node, FunctionExecutor):
                    await executor_set.restore_attributes(path, self.position.step, document["shared"])
            except Exception as error:
                raise RestoreFailed(failure_of(path, error)) from error

    async def replay(self, executor_set: ExecutorSet, step: RecordedStep) -> ReplayResult:
        return await self.replay_with(executor_set, step, self.calls_of(step), self._timeout.seconds_for(step.record))

    def calls_of(self, step: RecordedStep, unfinished: UnfinishedStep | None = None) -> ReplayedCalls:
        if unfinished is not None:
            return UnfinishedCalls(self.reader.record_store, self._root, step.record, self._remarks, unfinished)
        return ReplayedCalls(self.reader.record_store, self._root, step.record, self._remarks)

    async def replay_with(
        self, executor_set: ExecutorSet, step: RecordedStep, calls: ReplayedCalls, timeout_seconds: float | None
    ) -> ReplayResult:
        id, recorded = step
        executor_set.states = self.position.document["state"]
        self._head = ""
        answers = answers_in(recorded)
        if id and answers and any(graph.renamed_types for graph in executor_set.program.graphs.values()):
            answers = [each._replace(value=self._renames(executor_set, id).tree(each.value)) for each in answers]
        outcomes: dict[int, CallResult] = {}
        try:
            plan = plan_step(executor_set.program, self.position, id, answers)
            state = StepState(executor_set, plan, outcomes, _ignore, _ignore, calls)
            with _without_delays(executor_set):
                async with asyncio.timeout(timeout_seconds):
                    failures = await execute_step(state)
            if unrecorded := calls.substitute():
                return ReplayResult(None, StepFailed(failure_of(unrecorded.executor, unrecorded), unrecorded))
            if failures:
                return ReplayResult(None, failures[0], failures[1:])
            return ReplayResult(step_record(executor_set, plan, outcomes, recorded.branch))
        except StepFailed as failed:
            return ReplayResult(None, failed)
        except TimeoutError:
            late = next(
                path
                for path, receivers in plan.receivers.items()
                if path in executor_set.states and receivers[-1] not in outcomes
            )
            return ReplayResult(
                None, StepFailed(Failure(late, "", f"it did not end within {timeout_seconds:.0f} s"), None)
            )

    def advance_if_same(self, step: RecordedStep, replayed: ReplayResult) -> bool:
        """If the replay is just like the record, move past the step, at a cost that does not grow with the state."""
        id, record = step
        if replayed.record is None or step_summary(replayed.record) != step_summary(record):
            return False
        changes = changes_of(replayed.record)
        advance(self.position.document, replayed.record, [each for each in changes if each.path[0] != "state"])
        self.position = Position(id, record.step, self.position.document, in_flight(id, replayed.record))
        is_other_code = any(change.path == ("topology",) for change in record.changes)
        self._head = "" if is_other_code else id
        return True

    async def replays_as_recorded(self, instance: WorkflowInstance, step: RecordedStep) -> bool:
        """Runs the step on objects as they are, without restoring them."""
        await asyncio.sleep(0)
        executor_set = instance.executor_set
        self.move_before(executor_set, step)
        replayed = await self.replay(executor_set, step)
        if self.advance_if_same(step, replayed):
            return True
        recorded, _ = self.recorded(executor_set, step)
        return self.divergence(instance, recorded, self.results(executor_set, replayed)) is None

    def _renames(self, executor_set: ExecutorSet, checkpoint: str) -> Renames:
        return Renames(executor_set.program, self.reader.topology(self.reader.checkpoint_data(checkpoint)))

    def _call(self, attempt: str) -> Tree:
        return shown_call(read_attempt(self.reader.record_store, self._root, attempt).record)

    def recorded(self, executor_set: ExecutorSet, step: RecordedStep) -> tuple[Results, list[str]]:
        """Under today's names, and how today's code differs from that which made the step."""
        checkpoint = self.reader.checkpoint_data(step.id)
        renames = self._renames(executor_set, step.id)
        try:
            migrated = migrate(executor_set, checkpoint, self.reader.topology(checkpoint), {})
            document = migrated.document
            changes = migrated.changes
        except ChangedCodeError as error:
            document = renames.document(checkpoint.document)
            changes = error.problems + error.changes
        calls = [
            replace(call, executor=renames.path(call.executor), outputs=renames.tree(call.outputs))
            for call in step.record.calls
        ]
        record = replace(step.record, calls=calls, messages=[renames.message(each) for each in step.record.messages])
        results = results_of(record, document["state"], document["shared"], executor_set.program.codec, self._call)
        return results, changes

    def results(self, executor_set: ExecutorSet, replayed: ReplayResult) -> Results:
        """Right after `replay`."""
        if replayed.record is not None:
            shared = [each for each in changes_of(replayed.record) if each.path[0] == "shared"]
            document = applied(self.position.document, shared)
            return results_of(
                replayed.record, executor_set.states, document["shared"], executor_set.program.codec, self._call
            )
        assert replayed.failed is not None
        failure = replayed.failed.failure
        cause = replayed.failed.cause
        if not isinstance(cause, UnrecordedCall):
            return ending_of(failure)
        return {ResultKey(failure.executor, "ending"): cause.call}

    def divergence(self, instance: WorkflowInstance, recorded: Results, results: Results) -> Divergence | None:
        found = divergences(recorded, results)
        return next((each for each in found if not _is_saved_set(instance.executor_set, each, recorded, results)), None)


def _is_saved_set(executor_set: ExecutorSet, divergence: Divergence, recorded: Results, results: Results) -> bool:
    """A hook that saves a set as a list gives the same members in an order that depends on the process."""
    where = divergence.where
    codec = executor_set.program.codec
    node = executor_set.program.executors.get(where.executor)
    if where.section != "state" or node is None or not overrides(node, "on_checkpointing") or where not in results:
        return False
    sets = []
    for value in attributes_of(node).values():
        for each in (value, *(value.values() if isinstance(value, dict) else ())):
            if isinstance(each, (set, frozenset)):
                with contextlib.suppress(ValueRefused):
                    sets.append(sorted(dumps(codec.encode(item)) for item in each))

    def in_order(tree: Tree) -> Tree:
        if type(tree) is list:
            members = sorted(tree, key=dumps)
            if [*map(dumps, members)] in sets:
                return members
            return [*map(in_order, tree)]
        if type(tree) is dict:
            return {key: in_order(item) for key, item in tree.items()}
        return tree

    return where in recorded and not any(
        divergences({where: in_order(recorded[where])}, {where: in_order(results[where])})
    )
