"""Why: who changed a value, what caused a message, and which edges a step took."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import walk_checkpoints
from stepscope.errors import NotFoundError
from stepscope.history.deliveries import MessageDelivery, inbox
from stepscope.history.document import CheckpointData, changes_of
from stepscope.history.reader import Reader
from stepscope.history.records import HandlerCall, Message, MessageRef, Route, StepRecord
from stepscope.history.value_paths import ValuePath
from stepscope.values.changes import applied
from stepscope.values.parts import follow
from stepscope.values.paths import Steps, format_steps
from stepscope.values.summaries import summary
from stepscope.values.tree import MISSING, Tree, same

_WITHOUT_EXECUTOR = {
    "start": "at the start",
    "edit": "by an edit",
    "migration": "by a migration",
    "step": "in this step, or in the pruned ones before it",
}


class ValueWrite(NamedTuple):
    """One change to a value, and who made it.

    `executor` is empty for the start, an edit or a migration, which `cause` then describes.
    """

    checkpoint: str
    step: int
    old: Tree
    new: Tree
    executor: str
    cause: str
    message: MessageRef | None = None
    call: int = 0
    """Its index among the step's calls."""


class MessageCause(NamedTuple):
    """One link in the chain that led to a message."""

    ref: MessageRef
    step: int
    message: Message
    is_aside: bool = False
    """A fan-in's other part, whose own causes the chain does not follow."""


class WrittenValue(NamedTuple):
    """A value that an executor wrote, sent or output in the step that made a checkpoint."""

    checkpoint: str
    executor: str
    call: int
    """How many calls of that executor came before in the step."""
    path: ValuePath
    name: str
    value: Tree
    """MISSING if it was deleted."""
    within: Tree
    """That from which the path's steps lead to it."""


def written_by(reader: Reader, line: HistoryLine, write: ValueWrite, path: ValuePath) -> WrittenValue:
    """Where a nested graph handed its state on to its parent, this is the write within that graph."""
    position = line.position_of(write.checkpoint)
    if position and path.section == "shared" and write.executor != path.owner:
        inner = path._replace(owner=write.executor)
        if write.new is not MISSING and same(inner.value_in(reader.checkpoint_data(line[position - 1])), write.new):
            earlier = next(filter(None, writes_to(reader, line, position - 1, inner)), None)
            if earlier is not None and earlier.executor:
                return written_by(reader, line, earlier, inner)
    within = path._replace(steps=()).value_in(reader.checkpoint_data(write.checkpoint))
    call = _earlier_calls(reader.record(write.checkpoint), write.call)
    return WrittenValue(write.checkpoint, write.executor, call, path, str(path), write.new, within)


def sent_in(reader: Reader, cause: MessageCause, part: Steps = ()) -> WrittenValue:
    """The message, or a part of it. It must have a sender's call."""
    value = cause.message.value
    name = format_steps(("message", *part)) if part else "this message"
    path = ValuePath("messages", "", (0, *part))
    record = reader.record(cause.ref.checkpoint)
    index = cause.message.call or 0
    sender = record.calls[index].executor
    call = _earlier_calls(record, index)
    return WrittenValue(cause.ref.checkpoint, sender, call, path, name, follow(value, part), [value])


def _earlier_calls(record: StepRecord, index: int) -> int:
    return sum(each.executor == record.calls[index].executor for each in record.calls[:index])


def sender_of(message: Message) -> str:
    if message.source:
        return message.source
    if message.joined:
        return f"the fan-in of {', '.join(message.joined)}"
    return "the input"


def received(reader: Reader, id: str, record: StepRecord) -> list[tuple[HandlerCall, MessageDelivery | None]]:
    """Each call of a step with what it was given; None if the checkpoint before was pruned."""
    delivered = []
    if record.calls and record.parent:
        with contextlib.suppress(NotFoundError):
            delivered = inbox(id, record, reader.record(record.parent))
    return [(call, delivered[call.delivery] if call.delivery < len(delivered) else None) for call in record.calls]


def writes_to(reader: Reader, line: HistoryLine, position: int, value_path: ValuePath) -> Iterator[ValueWrite | None]:
    """Newest first, from `position` back. None marks progress."""
    root: tuple[str | int, ...] = ("outputs",)
    if value_path.section != "outputs":
        root = (value_path.section, value_path.owner, *value_path.steps[:1])

    def touches(record: StepRecord) -> bool:
        follows_gap = record.parent is not None and line.position_of(record.parent) is None
        return follows_gap or any(each.path[: len(root)] == root[: len(each.path)] for each in changes_of(record))

    for transition in walk_checkpoints(reader, line, 0, position + 1, backward=True, wanted=touches):
        yield None
        if transition is None:
            continue
        before = transition.before
        after = transition.after
        if before is not None and after.record.cause == "step":
            yield from reversed(list(_writes_in(before, after, value_path)))
            continue
        kept_before = before
        if kept_before is None and transition.position:
            kept_before = reader.checkpoint_data(line[transition.position - 1])
        old = value_path.value_in(kept_before) if kept_before else MISSING
        new = value_path.value_in(after)
        if not same(old, new):
            cause = after.record.cause
            if before is None and cause != "start":  # the checkpoints before it were pruned
                cause = "step"
            yield ValueWrite(after.id, after.step, old, new, "", _WITHOUT_EXECUTOR[cause])


def _writes_in(before: CheckpointData, after: CheckpointData, value_path: ValuePath) -> Iterator[ValueWrite]:
    record = after.record
    old = value_path.value_in(before)
    document = applied(before.document, record.changes)
    new = value_path.value_in(CheckpointData(after.id, record, document))
    if not same(old, new):
        yield ValueWrite(after.id, after.step, old, new, "", "as the code changed")
    delivered = inbox(after.id, record, before.record)
    for index, call in enumerate(record.calls):
        document = applied(document, changes_of(StepRecord(None, 0, 0, calls=[call])))
        old = new
        new = value_path.value_in(CheckpointData(after.id, record, document))
        if not same(old, new):
            ref, message, _ = delivered[call.delivery]
            cause = f"on {summary(message.value, 40)} from {sender_of(message)}"
            yield ValueWrite(after.id, after.step, old, new, call.executor, cause, ref, index)


def _is_stored(reader: Reader, checkpoint: str) -> bool:
    try:
        reader.record(checkpoint)
    except NotFoundError:
        return False
    return True


def causes_of(reader: Reader, ref: MessageRef) -> Iterator[MessageCause]:
    """The message itself, then what caused it, and so on back to the input or to where history was pruned."""
    refs = [ref]
    while refs:
        refs = [each for each in refs if _is_stored(reader, each.checkpoint)]
        if not refs:
            return
        records = [reader.record(each.checkpoint) for each in refs]
        # Of a fan-in's parts, the one that came last triggered it.
        main = max(range(len(refs)), key=lambda index: (records[index].step, refs[index].number))
        for index in sorted(range(len(refs)), key=lambda index: index == main):
            yield MessageCause(
                refs[index], records[index].step, records[index].messages[refs[index].number], index != main
            )
        ref = refs[main]
        record = records[main]
        message = record.messages[ref.number]
        if message.call is None:
            refs = message.causes
        else:
            delivery = received(reader, ref.checkpoint, record)[message.call][1]
            refs = [delivery.ref] if delivery else []


def routes_of(id: str, record: StepRecord) -> Iterator[tuple[MessageRef, Message, Route]]:
    """Every edge that a step's messages came to, taken or not."""
    for number, message in enumerate(record.messages):
        for route in message.routes:
            yield MessageRef(id, number), message, route
