"""Numbers along a branch, for plots: who ran and for how long, values in state, and sizes."""

import bisect
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from stepscope.debug.navigation.tree import Line
from stepscope.debug.queries.summaries import log_of
from stepscope.debug.queries.walking import records_of, strides
from stepscope.history.document import CheckpointData, changes_of
from stepscope.history.reader import Reader
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import number_in
from stepscope.values.parts import is_sequence, parts_of, size_of
from stepscope.values.tree import MISSING, Tree, dumps

_PAGE = 64
_DEEPEST_NUMBER = 3


def _numbers() -> "array[float]":
    return array("d")


@dataclass
class Series:
    """The points of one curve. `indexes` say which of the segment's checkpoints each point belongs to."""

    indexes: "array[float]" = field(default_factory=_numbers)
    steps: "array[float]" = field(default_factory=_numbers)
    values: "array[float]" = field(default_factory=_numbers)

    def add(self, index: int, step: int, value: float) -> None:
        self.indexes.append(index)
        self.steps.append(step)
        self.values.append(value)

    def count_before(self, index: int) -> int:
        return bisect.bisect_left(self.indexes, index)


class Trace:
    """Data that is collected from one segment's own checkpoints, such as series by name.

    `extend` goes on from where it last stopped, so a long history can be read a little at a time.
    """

    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self.done = 0

    def extend(self, reader: Reader, line: Line) -> Iterator[None]:
        """`line` ends with the segment. Yields after each checkpoint."""
        raise NotImplementedError

    def _add(self, name: str, step: int, value: float) -> None:
        if name not in self.series:
            self.series[name] = Series()
        self.series[name].add(self.done, step, value)

    def _start(self, line: Line) -> int:
        return len(line) - line.stretches[-1][1] + self.done


class Activity(Trace):
    """A trace of the milliseconds that each executor's calls took in each step in which it ran."""

    def __init__(self) -> None:
        super().__init__()
        self.log_ends = array("q")
        """For each checkpoint, how many lines of log there are up to and including its own."""

    def extend(self, reader: Reader, line: Line) -> Iterator[None]:
        for first in range(self._start(line), len(line), _PAGE):
            for _, record in records_of(reader, line, first, first + _PAGE):
                took: dict[str, int] = {}
                for call in record.calls:
                    took[call.executor] = took.get(call.executor, 0) + call.took
                for executor, microseconds in took.items():
                    self._add(executor, record.step, microseconds / 1000)
                lines_before = self.log_ends[-1] if self.log_ends else 0
                self.log_ends.append(lines_before + len(log_of(record)))
                self.done += 1
                yield None


class Values(Trace):
    """A trace of the numbers at some paths, or for a list its length. Where there is none, it has NaN."""

    def __init__(self, places: Sequence[ValuePath]) -> None:
        super().__init__()
        self._places = {str(place): place for place in places}

    def extend(self, reader: Reader, line: Line) -> Iterator[None]:
        for stride in filter(None, strides(reader, line, self._start(line), len(line))):
            for name, place in self._places.items():
                value = measure(place.value_in(stride.after))
                self._add(name, stride.after.step, math.nan if value is None else value)
            self.done += 1
            yield None


class Sizes(Trace):
    """A trace of the bytes of each whole checkpoint as JSON, under the name `total`."""

    def __init__(self) -> None:
        super().__init__()
        self._weights: dict[ValuePath, int] | None = None

    def extend(self, reader: Reader, line: Line) -> Iterator[None]:
        for stride in filter(None, strides(reader, line, self._start(line), len(line))):
            self._weights = weights(stride.after, self._weights if stride.before else None)
            self._add("total", stride.after.step, sum(self._weights.values()))
            self.done += 1
            yield None


def measure(tree: Tree) -> float | None:
    if tree is MISSING:
        return None
    return size_of(tree) if is_sequence(tree) else number_in(tree)


def plottable(checkpoint: CheckpointData, most: int = 200) -> list[ValuePath]:
    """The paths in state that hold numbers, then those that hold lists."""
    numbers: list[ValuePath] = []
    lists: list[ValuePath] = []
    keys = (
        (ValuePath(section, owner, (key,)), tree)
        for section in ("state", "shared")
        for owner, values in checkpoint.document[section].items()
        for key, tree in islice(values.items(), most)
    )
    deeper: list[tuple[ValuePath, Tree]] = []
    for place, tree in chain(keys, deeper):
        if is_sequence(tree):
            lists.append(place)
        elif size_of(tree) is None:
            if number_in(tree) is not None:
                numbers.append(place)
            if len(numbers) == most:
                break
        elif len(place.steps) < _DEEPEST_NUMBER and len(deeper) < 20 * most:
            deeper += [(place.child(part.step), part.tree) for part in islice(parts_of(tree), most)]
    return (numbers + lists)[:most]


def weights(checkpoint: CheckpointData, of_parent: dict[ValuePath, int] | None = None) -> dict[ValuePath, int]:
    """The bytes of each key of state, and of each other section. With the parent's, only changes are measured."""
    trees = {
        ValuePath(section, owner, (key,)): tree
        for section in ("state", "shared")
        for owner, values in checkpoint.document[section].items()
        for key, tree in values.items()
    }
    trees |= {ValuePath(section): checkpoint.document[section] for section in ("outputs", "joins", "requests")}
    known = dict(of_parent or {})
    for change in changes_of(checkpoint.record) if known else ():
        depth = 3 if change.path[0] in ("state", "shared") else 1
        owner = str(change.path[1]) if len(change.path) > 1 and depth == 3 else ""
        place = ValuePath(str(change.path[0]), owner, change.path[2:depth])
        if len(change.path) < depth:
            known.clear()
        elif change.op == "append" and len(change.path) == depth and known.get(place, 0) > len("[]"):
            known[place] += len(dumps(change.value)) - (2 if type(change.value) is str else 1)
        else:
            known.pop(place, None)
    found = {place: known[place] if place in known else len(dumps(tree)) for place, tree in trees.items()}
    found[ValuePath("messages")] = len(dumps([each.message.value for each in checkpoint.in_flight]))
    return found
