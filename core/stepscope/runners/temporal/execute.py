"""What a worker does within a step: one executor's calls, each stored as it ends."""

import asyncio
import contextlib
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from stepscope.engine import undeclared
from stepscope.engine.answer_types import PortAnswerTypes
from stepscope.engine.execute import execute_step
from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.handler_calls import CallResult, StepState
from stepscope.engine.migration import migrate
from stepscope.engine.plan import StepPlan, plan_step
from stepscope.errors import LeaseRefused, StepscopeError, ValueRefused
from stepscope.graph.topology import parent_of
from stepscope.history.contents import store_content
from stepscope.history.document import CheckpointData
from stepscope.history.findings import UNDECLARED
from stepscope.history.reader import Reader
from stepscope.history.records import CallRecord, Failure, Note
from stepscope.history.runs import read_run
from stepscope.runners.temporal.commit import is_temporary
from stepscope.runners.temporal.executor_pool import DetachedExecutorSet, ExecutorPool
from stepscope.runners.temporal.messages import ExecutorTask
from stepscope.runtime.branch import Branch
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.events import Event
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import Listener, OutputChunk, chunk_of
from stepscope.runtime.notes import output_listener
from stepscope.runtime.position import Position
from stepscope.values.changes import applied
from stepscope.values.tree import clone, same

_MOST_WORKERS_LOST = 5
_WHY = "The workflow cannot move between workers, as the next step may run on one that has only the checkpoint."


class _UndeclaredState(StepFailed):
    """A handler left state behind that no checkpoint holds."""


def _changed_in_place(executor_set: ExecutorSet, path: str) -> Iterator[str]:
    """Of the shared keys that are not checkpointed. One that holds a client is not a copy, and may change."""
    group = parent_of(path)
    encode = executor_set.program.codec.encode
    for key, value in executor_set.unsaved[group].items():
        initial = executor_set.program.graphs[group].shared[key].initial
        with contextlib.suppress(ValueRefused):
            if value is initial or same(encode(value), encode(initial)):
                continue
        yield key


class _WorkerStepState(StepState):
    """A step whose other executors run elsewhere, so that every call is stored on its own."""

    def finish(self, result: CallResult) -> None:
        call = result.record.call
        written = [*(write.path[0] for write in result.unsaved), *_changed_in_place(self.executor_set, call.executor)]
        reasons = [note.text for note in call.notes if note.kind == UNDECLARED] + [
            f"The shared key {key!r} is written, but has checkpointed=False. Let it be checkpointed, or only read it."
            for key in dict.fromkeys(written)
        ]
        if reasons:
            input = self.plan.inbox[call.delivery].message.value
            message = " ".join([_WHY, *reasons])
            raise _UndeclaredState(Failure(call.executor, "", message, input=input, notes=call.notes), None)
        self.results[call.delivery] = result
        self.save(result.record)


async def execute(
    task: ExecutorTask,
    reader: Reader,
    pool: ExecutorPool,
    listener: Listener,
    *,
    is_repeated: bool,
    workers_lost: int = 0,
) -> str:
    """The id of its failure, if it has one. Whatever else came of it, the commit finds in the store."""
    info = read_run(reader.record_store, task.order.run)
    if info.head != task.step.head:
        return ""
    run = RunLifecycle.under_lease(reader.record_store, task.order.lease, info)
    try:
        try:
            if workers_lost >= _MOST_WORKERS_LOST:
                raise StepscopeError(
                    f"{workers_lost} workers in a row died or fell silent while they ran it, so no more are given it. "
                    "It may crash its process, run out of memory, or hold the interpreter for longer than --failover."
                )
            head = reader.checkpoint_data(task.step.head)
            branch = run.resume_branch(head)
            async with pool.acquired(task.executor) as executor_set:
                if plan := _plan(task, reader, head, executor_set, branch):
                    finished = branch.writer.finished_calls() if is_repeated or task.step.is_begun else []
                    await _run_calls(task.executor, executor_set, plan, finished, branch, listener)
            return ""
        except StepFailed as failed:
            if failed.cause is not None and is_temporary(failed.cause):
                raise failed.cause from None
            failure = failed.failure
        except Exception as error:
            if is_temporary(error):
                raise
            failure = failure_of(task.executor, error)
        return store_content(
            reader.record_store, info.record.root, msgspec.json.encode(failure).decode(), task.order.lease
        )
    except LeaseRefused:
        return ""


def _plan(
    task: ExecutorTask, reader: Reader, checkpoint: CheckpointData, executor_set: DetachedExecutorSet, branch: Branch
) -> StepPlan | None:
    """None if this worker's code is so unlike the planner's that the step must be planned again."""
    step = task.step
    program = executor_set.program
    document = checkpoint.document
    digest = program.topology.digest()
    if digest != step.topology and step.answers:
        return None
    node = program.executors.get(task.executor)
    state = document["state"].get(task.executor, {})
    if digest != document["topology"] or node is None or not state.keys() >= set(node.checkpointed):
        migrated = migrate(executor_set, checkpoint, reader.topology(checkpoint), {})
        if migrated.migrations:
            return None
        document = migrated.document
    requests = branch.requests
    answered = {slot: asked for slot, asked in document["requests"].items() if requests.id_of(slot) in step.answers}
    requests.open(answered, PortAnswerTypes(program))
    position = Position(checkpoint.id, checkpoint.step, document, checkpoint.in_flight)
    plan = plan_step(program, position, branch.writer.next_id, requests.answers(step.answers))
    if len(plan.answers) != len(step.answers) or task.executor not in plan.receivers:
        return None
    return replace(plan, receivers={task.executor: plan.receivers[task.executor]})


async def _run_calls(
    path: str,
    executor_set: DetachedExecutorSet,
    plan: StepPlan,
    stored: list[CallRecord],
    branch: Branch,
    listener: Listener,
) -> None:
    position = plan.position
    own = [each for each in stored if each.call.executor == path]
    states = applied(position.document, (change for each in own for change in each.call.changes))["state"]
    executor_set.states[path] = clone(states[path])
    await executor_set.restore_attributes(path, position.step, position.document["shared"])

    def on_output(executor: str, note: Note) -> None:
        listener(OutputChunk(position.step + 1, executor, note))

    def on_event(event: Event) -> None:
        if chunk := chunk_of(event, position.step + 1, executor_set.program.codec):
            listener(chunk)

    calls = LiveCalls(branch.journal)
    results = {each.call.delivery: CallResult(each, []) for each in own}
    state = _WorkerStepState(executor_set, plan, results, on_event, branch.writer.store_call, calls)
    output_listener.set(on_output)
    undeclared.watching.set(True)
    # Shielded, so that the step is abandoned before its handler learns of a cancellation.
    running = asyncio.ensure_future(execute_step(state))
    try:
        failures = await asyncio.shield(running)
    except asyncio.CancelledError:
        state.abandon()
        running.cancel()
        await asyncio.wait([running])
        raise
    except _UndeclaredState:
        await executor_set.reset(path)  # or the next run would find what this one left
        raise
    if failures:
        raise failures[0]
    if state.doubts:
        branch.requests.open_doubts(state.doubts, PortAnswerTypes(executor_set.program))
        branch.flush()
