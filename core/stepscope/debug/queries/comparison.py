"""Two branches or runs side by side, aligned by step."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.debug.navigation.tree import Line
from stepscope.debug.queries.differences import differences
from stepscope.debug.queries.summaries import time_taken
from stepscope.debug.queries.walking import strides
from stepscope.history.document import CheckpointData
from stepscope.history.reader import Reader


class Side(NamedTuple):
    checkpoint: str
    took: int


class Pair(NamedTuple):
    """A side is None where its line has no such step."""

    step: int
    left: Side | None
    right: Side | None
    differs: bool


def _by_step(reader: Reader, line: Line) -> Iterator[tuple[CheckpointData, int]]:
    """The last checkpoint of each step, which after an edit is the edited one, with the step's duration."""
    held: tuple[CheckpointData, int] | None = None
    for stride in filter(None, strides(reader, line, 0, len(line))):
        took = time_taken(stride.after.record)
        if held is not None and held[0].step != stride.after.step:
            yield held
        elif held is not None:
            took += held[1]
        held = stride.after, took
    if held is not None:
        yield held


def compare(reader: Reader, left: Line, right: Line) -> Iterator[Pair]:
    sources = _by_step(reader, left), _by_step(reader, right)
    fronts = [next(source, None) for source in sources]
    while any(fronts):
        step = min(front[0].step for front in fronts if front)
        a, b = (front if front and front[0].step == step else None for front in fronts)
        # A step that one side lacks is a difference if that side has ended, and not if it was pruned.
        differs = any(differences(a[0], b[0])) if a and b else not all(fronts)
        yield Pair(step, a and Side(a[0].id, a[1]), b and Side(b[0].id, b[1]), differs)
        fronts = [
            next(source, None) if used else front for source, front, used in zip(sources, fronts, (a, b), strict=True)
        ]
