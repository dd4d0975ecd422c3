"""Numbers along a branch, for plots: who ran and for how long, values in state, and sizes."""

import bisect
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from stepscope.debug.navigation.tree import HistoryLine
from stepscope.debug.navigation.walking import records_of, walk_checkpoints
from stepscope.debug.queries.step_log import log_of, plain_log_of
from stepscope.debug.queries.step_story import StepStory
from stepscope.graph.node_names import NodeNames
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

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        """`line` ends with the segment. Yields after each checkpoint."""
        raise NotImplementedError

    def _add(self, name: str, step: int, value: float) -> None:
        if name not in self.series:
            self.series[name] = Series()
        self.series[name].add(self.done, step, value)

    def _start(self, line: HistoryLine) -> int:
        return len(line) - line.segment_counts[-1][1] + self.done


class ActivityTrace(Trace):
    """A trace of the milliseconds that each executor's calls took in each step in which it ran.

    Unless it is `as_stored`, an agent that only took a broadcast in did not run.
    """

    def __init__(self, *, as_stored: bool = False) -> None:
        super().__init__()
        self._as_stored = as_stored
        self.log_ends = array("q")
        """For each checkpoint, how many lines of log there are up to and including its own."""

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for first in range(self._start(line), len(line), _PAGE):
            for id, record in records_of(reader, line, first, first + _PAGE):
                story = StepStory(reader, id, record, NodeNames())
                took: dict[str, int] = {}
                for call in record.calls if self._as_stored else story.acting:
                    took[call.executor] = took.get(call.executor, 0) + call.took
                for executor, microseconds in took.items():
                    self._add(executor, record.step, microseconds / 1000)
                lines_before = self.log_ends[-1] if self.log_ends else 0
                lines = log_of(record) if self._as_stored else plain_log_of(story)
                self.log_ends.append(lines_before + len(lines))
                self.done += 1
                yield None


class ValueTrace(Trace):
    """A trace of the numbers at some paths, or for a list its length. Where there is none, it has NaN."""

    def __init__(self, value_paths: Sequence[ValuePath]) -> None:
        super().__init__()
        self._paths = {str(value_path): value_path for value_path in value_paths}

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for transition in filter(None, walk_checkpoints(reader, line, self._start(line), len(line))):
            for name, value_path in self._paths.items():
                value = measure(value_path.value_in(transition.after))
                self._add(name, transition.after.step, math.nan if value is None else value)
            self.done += 1
            yield None


class SizeTrace(Trace):
    """A trace of the bytes of each whole checkpoint as JSON, under the name `total`."""

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[ValuePath, int] | None = None

    def extend(self, reader: Reader, line: HistoryLine) -> Iterator[None]:
        for transition in filter(None, walk_checkpoints(reader, line, self._start(line), len(line))):
            self._sizes = sizes_by_path(transition.after, self._sizes if transition.before else None)
            self._add("total", transition.after.step, sum(self._sizes.values()))
            self.done += 1
            yield None


def measure(tree: Tree) -> float | None:
    if tree is MISSING:
        return None
    return size_of(tree) if is_sequence(tree) else number_in(tree)


def plottable(checkpoint: CheckpointData, most: int = 200, names: NodeNames | None = None) -> list[ValuePath]:
    """The paths in state that hold numbers, then those that hold lists. With `names`, none is a framework's own."""
    numbers: list[ValuePath] = []
    lists: list[ValuePath] = []
    keys = (
        (ValuePath(section, owner, (key,)), tree)
        for section in ("state", "shared")
        for owner, values in checkpoint.document[section].items()
        for key, tree in islice(values.items(), most)
        if not (names and names.is_internal(section, owner, key, values))
    )
    deeper: list[tuple[ValuePath, Tree]] = []
    for value_path, tree in chain(keys, deeper):
        if is_sequence(tree):
            lists.append(value_path)
        elif size_of(tree) is None:
            if number_in(tree) is not None:
                numbers.append(value_path)
            if len(numbers) == most:
                break
        elif len(value_path.steps) < _DEEPEST_NUMBER and len(deeper) < 20 * most:
            deeper += [(value_path.child(part.step), part.tree) for part in islice(parts_of(tree), most)]
    return (numbers + lists)[:most]


def sizes_by_path(checkpoint: CheckpointData, of_parent: dict[ValuePath, int] | None = None) -> dict[ValuePath, int]:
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
        value_path = ValuePath(str(change.path[0]), owner, change.path[2:depth])
        if len(change.path) < depth:
            known.clear()
        elif change.op == "append" and len(change.path) == depth and known.get(value_path, 0) > len("[]"):
            known[value_path] += len(dumps(change.value)) - (2 if type(change.value) is str else 1)
        else:
            known.pop(value_path, None)
    found = {
        value_path: known[value_path] if value_path in known else len(dumps(tree)) for value_path, tree in trees.items()
    }
    found[ValuePath("messages")] = len(dumps([each.message.value for each in checkpoint.in_flight]))
    return found
