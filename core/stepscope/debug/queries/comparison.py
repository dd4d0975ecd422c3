"""Two branches or runs side by side, aligned by step."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import walk_checkpoints
from stepscope.debug.queries.differences import differences
from stepscope.debug.queries.summaries import time_taken
from stepscope.history.document import CheckpointData
from stepscope.history.reader import Reader


class ComparedSide(NamedTuple):
    """One of the two branches at a step: its checkpoint, and the microseconds that the step took."""

    checkpoint: str
    took: int


class ComparedStep(NamedTuple):
    """One step of two branches that are compared. A side is None where its line has no such step."""

    step: int
    left: ComparedSide | None
    right: ComparedSide | None
    differs: bool


def _by_step(reader: Reader, line: HistoryLine) -> Iterator[tuple[CheckpointData, int]]:
    """The last checkpoint of each step, which after an edit is the edited one, with the step's duration."""
    held: tuple[CheckpointData, int] | None = None
    for transition in filter(None, walk_checkpoints(reader, line, 0, len(line))):
        took = time_taken(transition.after.record)
        if held is not None and held[0].step != transition.after.step:
            yield held
        elif held is not None:
            took += held[1]
        held = transition.after, took
    if held is not None:
        yield held


def compare(
    reader: Reader, left: HistoryLine, right: HistoryLine, may_go_on: tuple[bool, bool] = (False, False)
) -> Iterator[ComparedStep]:
    """`may_go_on` tells for each side whether more steps may come."""
    left_steps = _by_step(reader, left)
    right_steps = _by_step(reader, right)
    next_left = next(left_steps, None)
    next_right = next(right_steps, None)
    while next_left or next_right:
        step = min(each[0].step for each in (next_left, next_right) if each)
        a = next_left if next_left and next_left[0].step == step else None
        b = next_right if next_right and next_right[0].step == step else None
        # A step that one side lacks is a difference if that side has ended, and not if it was pruned or is to come.
        differs = (next_left is None and not may_go_on[0]) or (next_right is None and not may_go_on[1])
        if a and b:
            differs = any(differences(a[0], b[0]))
        yield ComparedStep(step, a and ComparedSide(a[0].id, a[1]), b and ComparedSide(b[0].id, b[1]), differs)
        if a:
            next_left = next(left_steps, None)
        if b:
            next_right = next(right_steps, None)
