"""Finds breakpoint hits: at the head of the live run, and along recorded history."""

from collections.abc import Iterator

from stepscope.debug.breakpoints.model import BreakpointContext, Breakpoints
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.stored_answers import answered_at
from stepscope.debug.navigation.walking import walk_checkpoints
from stepscope.debug.queries.conditions import PendingDelivery, answer_deliveries, pending_deliveries
from stepscope.errors import NotFoundError
from stepscope.history.call_records import AttemptRecord
from stepscope.history.document import CheckpointData


def _sent(checkpoint: CheckpointData) -> list[PendingDelivery]:
    return pending_deliveries(checkpoint.record.messages[checkpoint.record.early :])


def stored_answers(catalog: Catalog, run: str, checkpoint: CheckpointData) -> list[PendingDelivery]:
    answers = answered_at(catalog, run, checkpoint)
    return [each for answer in answers for each in answer_deliveries(catalog.reader.topology(checkpoint), *answer)]


def reason_to_stop(catalog: Catalog, breakpoints: Breakpoints, run: str, head: str, *, for_answers: bool) -> str:
    """Why a live run should stop at its head; with `for_answers`, only if it would not without its answers."""
    reader = catalog.reader
    parent = reader.record(head).parent
    try:
        before = reader.checkpoint_data(parent) if parent else None
    except NotFoundError:
        before = None
    checkpoint = reader.checkpoint_data(head)
    unanswered = BreakpointContext(before, checkpoint, _sent(checkpoint))
    context = unanswered._replace(deliveries=[*unanswered.deliveries, *stored_answers(catalog, run, checkpoint)])
    return breakpoints.hit(context, unless=unanswered if for_answers else None)


def answers_taken_after(selection: Selection, position: int, checkpoint: CheckpointData) -> list[PendingDelivery]:
    """The answers that the step after a checkpoint of the viewed line delivered, or will."""
    if not checkpoint.document["requests"]:
        return []
    if position + 1 < len(selection.line):
        following = selection.catalog.reader.record(selection.line[position + 1])
        return pending_deliveries(following.messages[: following.early])
    is_current = selection.segment is selection.tree.current_segment(selection.segment.run)
    if not is_current:
        return []
    return stored_answers(selection.catalog, selection.segment.run, checkpoint)


def _calls_after(selection: Selection, position: int) -> Iterator[AttemptRecord]:
    """Those that the step after a checkpoint of the viewed line made or reused."""
    if position + 1 == len(selection.line):
        return
    catalog = selection.catalog
    for call in catalog.reader.record(selection.line[position + 1]).calls:
        for use in call.effects:
            if use.kind == "value":
                continue
            # A call that was cut off may have no attempt.
            if record := catalog.record_store.get(AttemptRecord, selection.run.record.root, use.attempt):
                yield record


def hits(selection: Selection, breakpoints: Breakpoints, *, backward: bool) -> Iterator[tuple[int, str] | None]:
    """The positions after, or before, the selected one at which a breakpoint holds. None marks progress."""
    if not breakpoints:
        return
    if backward:
        start = 0
        stop = selection.position
    else:
        start = selection.position + 1
        stop = len(selection.line)
    for transition in filter(
        None, walk_checkpoints(selection.catalog.reader, selection.line, start, stop, backward=backward)
    ):
        position, before, checkpoint = transition
        deliveries = _sent(checkpoint) + answers_taken_after(selection, position, checkpoint)
        failures = selection.catalog.failures.get(checkpoint.id, ())
        calls = list(_calls_after(selection, position)) if breakpoints.on_calls() else []
        reason = breakpoints.hit(BreakpointContext(before, checkpoint, deliveries, failures, calls))
        yield (position, reason) if reason else None
