"""The rows of the checkpoint list: each branch's checkpoints under its heading, and the lanes beside them."""

import bisect
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from stepscope.debug.navigation.call_placer import CallRow
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.call_rows import SegmentCalls
from stepscope.debug.queries.step_story import in_few
from stepscope.debug.queries.summaries import StepSummary
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Failure
from stepscope_gui.panes.checkpoints.call_rows import CallListRow, UnfinishedRow
from stepscope_gui.panes.checkpoints.wording import RowWording
from stepscope_gui.widgets.table import Cell

_MOST_NAMED = 50


class Lane(NamedTuple):
    """A branch's line: it leaves `from_lane` at row `fork`, and ends at row `last`."""

    segment: Segment
    lane: int
    from_lane: int
    fork: int
    first: int
    last: int


class CheckpointRow:
    """A checkpoint or, if `id` is None, a branch's heading."""

    tint = ""

    def __init__(self, rows: "CheckpointRows", segment: Segment, id: str | None) -> None:
        self.rows = rows
        self.segment = segment
        self.id = id
        self.subject = self
        self.mark = rows.catalog.marks.get(id or segment.subject)

    @cached_property
    def summary(self) -> StepSummary:
        assert self.id is not None
        return self.rows.wording.summary(self.id)

    @property
    def turn(self) -> int:
        """The number of the turn that this checkpoint begins, if its thread has several. It is that turn's heading."""
        is_start = self.id is not None and self.summary.kind == "start"
        return self.segment.turn if is_start and self.rows.has_turns else 0

    @property
    def heading(self) -> str:
        catalog = self.rows.catalog
        if self.segment.previous_turn:
            return f"{self.short_heading} · {catalog.run_name(self.segment.run)}"
        heading = f"{catalog.branch_name(self.segment)} · {self.segment.origin_text}"
        if self.segment.record.how == "rehydrate":
            heading += f" as {catalog.run_name(self.segment.run)}"
        return heading

    @property
    def short_heading(self) -> str:
        record = self.segment.record
        name = self.rows.catalog.branch_name(self.segment)
        if self.segment.previous_turn:
            return name if self.mark or self.rows.tree.branch_count > 1 else f"Turn {self.segment.turn}"
        if record.is_turn:
            return f"{name} · turn {self.segment.turn}"
        how = {"restore": "restored", "rehydrate": "rehydrated"}.get(record.how)
        if how is None:
            return self.heading
        if record.redo.is_trial:
            how = "a trial's fork"
        return f"{name} · {how} at {record.step}"

    @property
    def cells(self) -> list[Cell]:
        if self.id is None:
            return [Cell(self.heading)]
        if self.turn:
            return [Cell(f"Turn {self.turn}"), Cell(self.summary.what)]
        answers = self.summary.answers and f"on {self.summary.answers}"
        return [Cell(str(self.summary.step)), Cell(self.summary.who), Cell(answers), Cell(self.summary.what)]

    @property
    def hint(self) -> str:
        if self.id is None:
            return "\n".join([self.heading, *self.segment.record.changes])
        whole = self.rows.wording.whole_summary(self.id)
        lines = [
            whole.answers and f"Answered: {whole.answers}",
            in_few(whole.actors, _MOST_NAMED) or whole.who,
            whole.what,
        ]
        if self.turn:
            lines = [f"Turn {self.turn} · {self.rows.catalog.run_name(self.segment.run)}", whole.what]
            lines += self.segment.record.changes
        lines += [f"Step {whole.step}, checkpoint {self.id}", self.mark.text if self.mark else ""]
        return "\n".join(filter(None, lines))


ListRow = CheckpointRow | CallListRow | UnfinishedRow


class _Block(NamedTuple):
    """One segment's rows: a heading, its checkpoints with the calls under each, and a step without a checkpoint."""

    segment: Segment
    has_heading: bool
    indexes: Sequence[int]
    calls: SegmentCalls
    placed: int
    """How many of the calls had a checkpoint when the block was made. Their lists grow."""
    unplaced: list[CallRow]
    failures: list[Failure]

    @property
    def has_unfinished(self) -> bool:
        return bool(self.unplaced or self.failures)

    def calls_before(self, index: int) -> int:
        return min(self.calls.count_before(index), self.placed)

    def offset_of(self, number: int) -> int:
        """The row within the block of the checkpoint at `number` in `indexes`."""
        return self.has_heading + number + self.calls_before(number)

    @property
    def unfinished_offset(self) -> int:
        return self.has_heading + len(self.indexes) + self.placed

    @property
    def size(self) -> int:
        return self.unfinished_offset + self.has_unfinished + len(self.unplaced)


class CheckpointRows(Sequence[ListRow]):
    """The rows of the checkpoint list, each made when it is asked for.

    `matches` narrows each branch down to some of its checkpoints, by index. Without it, `calls` are listed too.
    """

    def __init__(
        self,
        selection: Selection,
        matches: Mapping[Segment, Sequence[int]] | None,
        wording: RowWording,
        calls: Mapping[Segment, SegmentCalls],
    ) -> None:
        catalog = selection.catalog
        self.catalog = catalog
        self.tree = selection.tree
        self.is_filtered = matches is not None
        self.wording = wording
        self.has_turns = any(each.record.is_turn for each in selection.tree.segments)
        self._blocks: list[_Block] = []
        self._starts = [0]
        for segment in selection.shown_segments:
            indexes = range(len(segment.numbers)) if matches is None else matches.get(segment, ())
            if indexes or matches is None:
                own = calls[segment] if matches is None and segment in calls else SegmentCalls()
                failures = selection.failures_after(segment) if matches is None else []
                has_heading = self._has_heading(segment)
                self._blocks.append(_Block(segment, has_heading, indexes, own, len(own.rows), own.unplaced, failures))
                self._starts.append(self._starts[-1] + self._blocks[-1].size)
        self._block_of = {block.segment: number for number, block in enumerate(self._blocks)}

    def _has_heading(self, segment: Segment) -> bool:
        """On a thread's only branch, a turn's first checkpoint is heading enough."""
        if segment.subject in self.catalog.marks:
            return True
        if segment.previous_turn and self.tree.branch_count == 1 and not self.is_filtered:
            return segment.index_of(segment.record.first) is None
        return segment.ordinal > 1 or segment.record.how != "start"

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: Any) -> Any:
        if not 0 <= row < len(self):
            raise IndexError(row)
        which = bisect.bisect_right(self._starts, row) - 1
        block = self._blocks[which]
        segment = block.segment
        offset = row - self._starts[which]
        if offset == block.unfinished_offset:
            return UnfinishedRow(self.catalog, self.tree, segment, block.unplaced, block.failures, self.wording)
        if offset > block.unfinished_offset:
            return CallListRow(self.catalog, self.tree, segment, block.unplaced[offset - block.unfinished_offset - 1])
        if offset < block.has_heading:
            return CheckpointRow(self, segment, None)
        number = offset - block.has_heading - block.placed
        if block.placed and number <= block.calls.indexes[block.placed - 1]:  # some calls come after this row
            number = bisect.bisect_right(range(len(block.indexes)), offset, key=block.offset_of) - 1
        if below := offset - block.offset_of(number):
            call = block.calls.rows[block.calls_before(number) + below - 1]
            return CallListRow(self.catalog, self.tree, segment, call)
        return CheckpointRow(self, segment, segment.id_at(block.indexes[number]))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self._starts)

    def row_of(self, id: str) -> int | None:
        segment = self.tree.segment_of(id)
        index = segment.index_of(split_checkpoint_id(id)[1]) if segment else None
        if segment not in self._block_of or index is None:
            return None
        which = self._block_of[segment]
        block = self._blocks[which]
        number = bisect.bisect_left(block.indexes, index)
        if number == len(block.indexes) or block.indexes[number] != index:
            return None
        return self._starts[which] + block.offset_of(number)

    def row_of_call(self, call: CallRow, checkpoint: str) -> int | None:
        """`checkpoint` is the one that is selected with it."""
        for start, block in zip(self._starts, self._blocks, strict=False):
            if call in block.unplaced:
                return start + block.unfinished_offset + 1 + block.unplaced.index(call)
        row = self.row_of(checkpoint)
        if row is None:
            return None
        block = self._blocks[bisect.bisect_right(self._starts, row) - 1]
        index = block.segment.index_of(split_checkpoint_id(checkpoint)[1]) or 0
        under = block.calls.rows[block.calls_before(index) : block.calls_before(index + 1)]
        return row + 1 + under.index(call) if call in under else None

    def last_row_of(self, segment: Segment) -> int | None:
        """That of its last checkpoint, or else of its heading."""
        if segment not in self._block_of:
            return None
        which = self._block_of[segment]
        block = self._blocks[which]
        if not block.indexes:
            return self._starts[which] + block.has_heading - 1
        return self._starts[which] + block.offset_of(len(block.indexes) - 1)

    def failure_row_of(self, segment: Segment) -> int | None:
        which = self._block_of.get(segment)
        if which is None or not self._blocks[which].failures:
            return None
        return self._starts[which] + self._blocks[which].unfinished_offset

    @cached_property
    def lane_count(self) -> int:
        return 1 + max(each.lane for each in self.lanes.values())

    @cached_property
    def lanes(self) -> dict[Segment, Lane]:
        """Each branch takes the leftmost lane that is free from its fork on. A next turn stays in its thread's."""
        lanes: dict[Segment, Lane] = {}
        busy_until: list[int] = []
        for first, block in zip(self._starts, self._blocks, strict=False):
            segment = block.segment
            last = self.failure_row_of(segment) or self.last_row_of(segment) or 0
            fork = first
            parent = None
            origin = segment.record.origin
            if origin and not self.is_filtered and (origin_row := self.row_of(origin)) is not None:
                fork = origin_row
                parent = lanes.get(self.tree.segment_of(origin) or segment)
            lane = next((index for index, row in enumerate(busy_until) if row < fork), len(busy_until))
            if segment.previous_turn and parent and busy_until[parent.lane] == fork:
                lane = parent.lane
            busy_until[lane : lane + 1] = [last]
            lanes[segment] = Lane(segment, lane, parent.lane if parent else lane, fork, first, last)
        return lanes
