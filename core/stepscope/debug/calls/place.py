"""Finds the checkpoint from which a recorded call is made again, and what its line of history used on the way."""

from collections.abc import Iterator

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.navigation.walking import records_of
from stepscope.graph.topology import parent_of
from stepscope.history.effects import Attempt, call_of
from stepscope.history.reader import SNAPSHOT_EVERY
from stepscope.history.records import AnswerRecord, StepRecord
from stepscope.history.requests import read_requests
from stepscope.history.resends import CallPlace


def place_of(selection: Selection, attempt: Attempt) -> CallPlace:
    """`selection` is at the checkpoint before the step that lists the call, on a line that has that step."""
    start = _before_nested_steps(selection, attempt)
    step = selection.catalog.reader.record(selection.line[start]).step
    used: list[str] = []
    answers = _answers_after(selection, start)
    delivered: set[str] = set()
    for record in _records_after(selection, start):
        step = record.step
        used += [use.attempt for call in record.calls for use in call.effects if use.returned]
        delivered.update(message.answers for message in record.messages)
        if any(call.executor == attempt.record.executor for call in record.calls):
            answers = {slot: answers[slot] for slot in _slots_of(selection, delivered) & answers.keys()}
            break
    else:
        step += 1
        used += _used_in_unfinished_step(selection, step)
    kept = {call_of(key): key for key in used if call_of(key) != attempt.call}
    return CallPlace(attempt.key, selection.line[start], step, tuple(kept.values()), answers)


def _before_nested_steps(selection: Selection, attempt: Attempt) -> int:
    """A node that runs a nested graph lists its calls where it ends, but may have made them before that graph began."""
    reader = selection.catalog.reader
    executor = attempt.record.executor
    nodes = selection.topology.nodes if selection.topology else ()
    position = selection.position
    while position > 0 and any(parent_of(node.path) == executor for node in nodes):
        record = reader.record(selection.line[position])
        has_ended_there = any(call.executor == executor for call in record.calls)
        if record.cause != "step" or record.step < attempt.record.step or has_ended_there:
            break
        position -= 1
    return position


def _records_after(selection: Selection, position: int) -> Iterator[StepRecord]:
    for first in range(position + 1, len(selection.line), SNAPSHOT_EVERY):
        for _, record in records_of(selection.catalog.reader, selection.line, first, first + SNAPSHOT_EVERY):
            yield record


def _used_in_unfinished_step(selection: Selection, step: int) -> list[str]:
    """No checkpoint lists them, so they are those that the branch would use."""
    index = selection.catalog.calls(selection.tree.root)
    segment = selection.segment
    own = [key for key, begun in index.begun.items() if (begun.branch, begun.step) == (segment.subject, step)]
    return [*segment.record.redo.kept, *filter(index.is_done, own)]


def _slots_of(selection: Selection, requests: set[str]) -> set[str]:
    known = selection.catalog.requests
    return {known[id].record.slot for id in requests if id in known}


def _answers_after(selection: Selection, position: int) -> dict[str, AnswerRecord]:
    segments: list[Segment] = [segment for segment, _, _ in selection.line.spans(position, len(selection.line))]
    answers = {}
    for segment in dict.fromkeys([*segments, selection.segment]):
        for request in read_requests(selection.catalog.record_store, segment.run):
            is_of_branch = request.id.startswith(f"{segment.subject}-")
            if is_of_branch and not request.record.call and (answer := request.copy_of_answer()):
                answers[request.record.slot] = answer
    return answers
