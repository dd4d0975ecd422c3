"""The branches of one history tree, and the lines of checkpoints that lead to their heads."""

import bisect
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from stepscope.history.ids import checkpoint_id, split_checkpoint_id
from stepscope.history.marks import branch_subject
from stepscope.history.records import BranchRecord


@dataclass(eq=False)
class Segment:
    """One branch's own checkpoints. After pruning their numbers may have gaps."""

    run: str
    branch: int
    record: BranchRecord
    ordinal: int
    """Its place among all the segments of its tree, from 1."""
    number: int
    """That of the branch as the user sees it, which goes on through a thread's turns."""
    turn: int = 1
    """Which turn of its thread it is in."""
    previous_turn: "Segment | None" = None
    """The segment that it continues, if it is the first turn after that."""
    numbers: "array[int]" = field(default_factory=lambda: array("q"))

    @property
    def subject(self) -> str:
        return branch_subject(self.run, self.branch)

    @property
    def head(self) -> str | None:
        return self.id_at(-1) if self.numbers else self.record.origin

    def id_at(self, index: int) -> str:
        return checkpoint_id(self.run, self.numbers[index])

    def index_of(self, number: int) -> int | None:
        index = bisect.bisect_left(self.numbers, number)
        if index < len(self.numbers) and self.numbers[index] == number:
            return index
        return None

    @property
    def origin_text(self) -> str:
        if self.record.is_turn:
            return f"turn {self.turn}, after step {self.record.step}"
        if self.record.redo.is_trial:
            return f"a trial's fork from step {self.record.step}"
        how = {"restore": "restored in place from", "rehydrate": "rehydrated from"}.get(self.record.how)
        return f"{how} step {self.record.step}" if how else "from the start"


class HistoryLine(Sequence[str]):
    """The ids of the checkpoints from the start to a branch's head, as far as they are stored now."""

    def __init__(self, segment_counts: list[tuple[Segment, int]]) -> None:
        self.segment_counts = segment_counts
        """Each segment on the way, with how many of its checkpoints belong to the line."""
        self._starts = [0, *accumulate(count for _, count in segment_counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def locate(self, position: int) -> tuple[Segment, int]:
        if not 0 <= position < len(self):
            raise IndexError(position)
        stretch = bisect.bisect_right(self._starts, position) - 1
        return self.segment_counts[stretch][0], position - self._starts[stretch]

    def __getitem__(self, position: int) -> str:  # type: ignore[override]
        if position < 0:
            position += len(self)
        segment, index = self.locate(position)
        return segment.id_at(index)

    def position_of(self, id: str) -> int | None:
        run, number = split_checkpoint_id(id)
        for (segment, count), start in zip(self.segment_counts, self._starts, strict=False):
            if segment.run == run and (index := segment.index_of(number)) is not None and index < count:
                return start + index
        return None

    def spans(self, start: int, stop: int) -> Iterator[tuple[Segment, int, int]]:
        """The positions from `start` up to `stop`, as ranges of indexes within segments."""
        for (segment, count), offset in zip(self.segment_counts, self._starts, strict=False):
            first = max(start - offset, 0)
            last = min(stop - offset, count)
            if first < last:
                yield segment, first, last


class HistoryTree:
    """The branches of a first run, and of all the runs that were rehydrated from it or are its next turns."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.segments: list[Segment] = []
        self.branch_count = 0
        """As the user sees them."""
        self._by_run: dict[str, list[Segment]] = {}
        self._continued: set[Segment] = set()

    def __contains__(self, run: str) -> bool:
        return run in self._by_run

    def add_branch(self, run: str, branch: int, record: BranchRecord) -> None:
        """In the order in which they were made."""
        own = self._by_run.setdefault(run, [])
        if own and own[-1].branch >= branch:
            return
        parent = self.segment_of(record.origin) if record.origin else None
        turn = (parent.turn if parent else 1) + record.is_turn
        previous = self._continued_by(record)
        if previous is None:
            self.branch_count += 1
        number = previous.number if previous else self.branch_count
        own.append(Segment(run, branch, record, len(self.segments) + 1, number, turn, previous))
        self.segments.append(own[-1])

    def _continued_by(self, record: BranchRecord) -> Segment | None:
        """A second turn after the same run is a fork."""
        if record.after not in self._by_run or (previous := self.current_segment(record.after)) in self._continued:
            return None
        self._continued.add(previous)
        return previous

    def is_continued(self, segment: Segment) -> bool:
        """Whether a next turn goes on from it."""
        return segment in self._continued

    def last_turn_of(self, segment: Segment) -> Segment:
        """Where its branch ends, as the user sees it."""
        return next(each for each in reversed(self.segments) if each.number == segment.number)

    def _holder(self, run: str, number: int) -> Segment | None:
        return next((each for each in reversed(self._by_run.get(run, ())) if each.record.first <= number), None)

    def add_checkpoint(self, run: str, number: int) -> None:
        segment = self._holder(run, number)
        if segment is not None and (not segment.numbers or segment.numbers[-1] < number):
            segment.numbers.append(number)

    def add_checkpoints(self, run: str, first: int, last: int) -> None:
        """They follow all that the run has so far."""
        while first <= last and (segment := self._holder(run, last)) is not None:
            start = max(first, segment.record.first)
            segment.numbers.extend(range(start, last + 1))
            last = start - 1

    def segment_of(self, id: str) -> Segment | None:
        return self._holder(*split_checkpoint_id(id))

    def current_segment(self, run: str) -> Segment:
        return self._by_run[run][-1]

    def line(self, segment: Segment) -> HistoryLine:
        segment_counts = [(segment, len(segment.numbers))]
        while (origin := segment.record.origin) is not None:
            parent = self.segment_of(origin)
            if parent is None or parent.ordinal >= segment.ordinal:
                break
            segment_counts.append((parent, bisect.bisect_right(parent.numbers, split_checkpoint_id(origin)[1])))
            segment = parent
        return HistoryLine(segment_counts[::-1])
