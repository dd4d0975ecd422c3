"""What a worker does within a step: one executor's calls, each stored as it ends."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from stepscope.engine import undeclared
from stepscope.engine.execute import Execution, Outcome
from stepscope.engine.executor_set import Cast
from stepscope.engine.migration import adopt
from stepscope.engine.plan import Plan, Position, plan_step
from stepscope.errors import LeaseRefused, StepscopeError, ValueRefused
from stepscope.graph.topology import parent_of
from stepscope.history.contents import store_content
from stepscope.history.findings import UNDECLARED
from stepscope.history.reader import Reader
from stepscope.history.records import CallRecord, Failure, Note, request_id
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.writer import Writer
from stepscope.runners.temporal.committing import will_pass
from stepscope.runners.temporal.executor_pool import Troupe, Understudy
from stepscope.runners.temporal.leases import writer_under
from stepscope.runners.temporal.messages import Share
from stepscope.runtime.calls.journal import Journal
from stepscope.runtime.calls.live import LiveCalls
from stepscope.runtime.events import CustomEvent, Event, TextStreamed
from stepscope.runtime.failures import StepFailed, failure_of
from stepscope.runtime.live_output import Listener, OutputChunk
from stepscope.runtime.notes import overhearer
from stepscope.runtime.requests import Desk
from stepscope.values.changes import applied
from stepscope.values.tree import clone, same, storable_text

_MOST_WORKERS_LOST = 5
_WHY = "The workflow cannot move between workers, as the next step may run on one that has only the checkpoint."


class _Immovable(StepFailed):
    """A handler left state behind that no checkpoint holds."""


def _changed_in_place(cast: Cast, path: str) -> Iterator[str]:
    """Of the shared keys that are not checkpointed. One that holds a client is not a copy, and may change."""
    group = parent_of(path)
    encode = cast.program.codec.encode
    for key, value in cast.unsaved[group].items():
        initial = cast.program.graphs[group].shared[key].initial
        with contextlib.suppress(ValueRefused):
            if value is initial or same(encode(value), encode(initial)):
                continue
        yield key


class _Execution(Execution):
    def finish(self, outcome: Outcome) -> None:
        call = outcome.record.call
        written = [*(write.path[0] for write in outcome.unsaved), *_changed_in_place(self.cast, call.executor)]
        reasons = [note.text for note in call.notes if note.kind == UNDECLARED] + [
            f"The shared key {key!r} is written, but has checkpointed=False. Let it be checkpointed, or only read it."
            for key in dict.fromkeys(written)
        ]
        if reasons:
            input = self.plan.inbox[call.delivery].message.value
            message = " ".join([_WHY, *reasons])
            raise _Immovable(Failure(call.executor, "", message, input=input, notes=call.notes), None)
        self.outcomes[call.delivery] = outcome
        self._save(outcome.record)


async def execute(
    share: Share, reader: Reader, troupe: Troupe, listener: Listener, *, is_repeated: bool, workers_lost: int = 0
) -> str:
    """The id of its failure, if it has one. Whatever else came of it, the commit finds in the store."""
    info = read_run(reader.record_store, share.order.run)
    if info.head != share.step.head:
        return ""
    writer = writer_under(share.order.lease, reader.record_store, info)
    try:
        try:
            if workers_lost >= _MOST_WORKERS_LOST:
                raise StepscopeError(
                    f"{workers_lost} workers in a row died or fell silent while they ran it, so no more are given it. "
                    "It may crash its process, run out of memory, or hold the interpreter for longer than --failover."
                )
            async with troupe.engaged(share.executor) as cast:
                if plan := _plan(share, reader, cast, writer):
                    finished = writer.finished_calls() if is_repeated or share.step.is_begun else []
                    await _take_turn(share.executor, cast, plan, finished, writer, info, listener)
            return ""
        except StepFailed as failed:
            if failed.cause is not None and will_pass(failed.cause):
                raise failed.cause from None
            failure = failed.failure
        except Exception as error:
            if will_pass(error):
                raise
            failure = failure_of(share.executor, error)
        return store_content(reader.record_store, info.record.root, msgspec.json.encode(failure).decode(), writer.lease)
    except LeaseRefused:
        return ""


def _plan(share: Share, reader: Reader, cast: Understudy, writer: Writer) -> Plan | None:
    """None if this worker's code is so unlike the planner's that the step must be planned again."""
    step = share.step
    program = cast.program
    checkpoint = reader.checkpoint_data(share.step.head)
    document = checkpoint.document
    digest = program.topology.digest()
    if digest != step.topology and step.answers:
        return None
    node = program.executors.get(share.executor)
    state = document["state"].get(share.executor, {})
    if digest != document["topology"] or node is None or not state.keys() >= set(node.checkpointed):
        adopted = adopt(cast, checkpoint, reader.topology(checkpoint), {})
        if adopted.migrations:
            return None
        document = adopted.document
    desk = Desk(program, writer.record_store, writer.run, lambda _: None)
    for slot, asked in document["requests"].items():
        if request_id(writer.run, writer.branch, slot) in step.answers:
            desk.take_over(writer, slot, asked)
    position = Position(checkpoint.id, checkpoint.step, document, checkpoint.in_flight)
    plan = plan_step(program, position, writer.next_id, desk.answers(step.answers))
    if len(plan.answers) != len(step.answers) or share.executor not in plan.turns:
        return None
    return replace(plan, turns={share.executor: plan.turns[share.executor]})


async def _take_turn(
    path: str, cast: Understudy, plan: Plan, stored: list[CallRecord], writer: Writer, info: RunInfo, listener: Listener
) -> None:
    position = plan.position
    own = [each for each in stored if each.call.executor == path]
    states = applied(position.document, (change for each in own for change in each.call.changes))["state"]
    cast.states[path] = clone(states[path])
    await cast.restore_attributes(path, position.step, position.document["shared"])

    def save(finished: CallRecord) -> None:
        writer.store_call(finished)

    def tell(executor: str, note: Note) -> None:
        listener(OutputChunk(position.step + 1, executor, note))

    calls = LiveCalls(Journal(writer, info.record.root, info.branches[-1].redo))
    outcomes = {each.call.delivery: Outcome(each, []) for each in own}
    execution = _Execution(cast, plan, outcomes, _telling(tell, cast), save, calls)
    overhearer.set(tell)
    undeclared.watching.set(True)
    running = asyncio.ensure_future(execution.run())
    try:
        failures = await asyncio.shield(running)
    except asyncio.CancelledError:
        execution.abandon()
        running.cancel()
        await asyncio.wait([running])
        raise
    except _Immovable:
        await cast.reset(path)  # or the next run would find what this one left
        raise
    if failures:
        raise failures[0]
    if execution.doubts:
        Desk(cast.program, writer.record_store, writer.run, lambda _: None).ask_about(writer, execution.doubts)


def _telling(tell: Callable[[str, Note], None], cast: Understudy) -> Callable[[Event], None]:
    def emit(event: Event) -> None:
        if isinstance(event, TextStreamed):
            tell(event.executor, Note("stream", storable_text(event.text)))
        elif isinstance(event, CustomEvent):
            tell(event.executor, Note("event", storable_text(event.name), cast.program.codec.encode(event.data)))

    return emit
