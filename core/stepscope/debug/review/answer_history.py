"""Where an answer stands in history: the checkpoint at which its request was open, and what has become of it."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.review.origin import find_origin
from stepscope.errors import NotFoundError
from stepscope.history.document import CheckpointData
from stepscope.history.effects import doubt_slots
from stepscope.history.requests import StoredRequest

_PRUNED = "The checkpoint at which this was asked has been pruned from the store."


class AnswerPlace(NamedTuple):
    """The last checkpoint before a request's answer was delivered, on the branch that asked."""

    segment: Segment
    checkpoint: CheckpointData
    is_taken: bool
    """Whether a step has delivered the answer."""
    is_current: bool
    """Whether the run is still on that branch."""


def place_of_answer(catalog: Catalog, request: StoredRequest) -> AnswerPlace:
    """Raises StepscopeError if the store no longer has that checkpoint."""
    try:
        segment, asked_at = find_origin(catalog, request)
    except NotFoundError:
        raise NotFoundError(_PRUNED) from None
    tree = catalog.tree(request.run)
    line = tree.line(segment)
    slot = request.record.slot

    def is_settled_at(id: str) -> bool:
        checkpoint = catalog.reader.checkpoint_data(id)
        if request.record.call:  # it is asked within a step, so no checkpoint lists it
            return not slot.startswith(doubt_slots(checkpoint.step))
        return slot not in checkpoint.document["requests"]

    if is_settled_at(asked_at):
        raise NotFoundError(_PRUNED)
    end = bisect.bisect_left(line, True, lo=line.position_of(asked_at) or 0, key=is_settled_at)
    checkpoint = catalog.reader.checkpoint_data(line[end - 1])
    return AnswerPlace(segment, checkpoint, end < len(line), segment is tree.current_segment(request.run))


def delivery_text(catalog: Catalog, request: StoredRequest) -> str:
    """Whether its run has taken the answer, in a sentence. Empty if history no longer tells."""
    try:
        place = place_of_answer(catalog, request)
    except NotFoundError:
        return ""
    if request.answer is None or request.answer.closed:
        return "The run went on without it." if place.is_current else "The run went back before anyone answered."
    if not place.is_taken:
        text = "It has not taken the answer yet." if place.is_current else "It went back before it took the answer."
    elif place.is_current:
        text = f"It took the answer in step {place.checkpoint.step + 1:,}."
    else:
        text = f"It took the answer in step {place.checkpoint.step + 1:,}, on a branch that it has left."
    return f"The answer was carried over to a new branch. {text}" if request.answer.copy_of else text


def same_questions(catalog: Catalog, request: StoredRequest) -> Iterator[StoredRequest]:
    """The request as each branch of its history has asked it, newest first. A trial's forks are left out."""
    root = catalog.run(request.run).record.root
    for other in catalog.request_index.asked_at_same_place(request):
        run = catalog.runs.get(other.run)
        if run and run.record.root == root and not run.is_trial_fork and other.record.data == request.record.data:
            yield other


def newest_copy(catalog: Catalog, request: StoredRequest) -> StoredRequest:
    """The last request that this one's answer was carried over to, or else itself."""
    copies = (each for each in same_questions(catalog, request) if each.answer and each.answer.copy_of == request.id)
    return next(copies, request)
