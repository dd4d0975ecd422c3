"""The recorded steps of a run, in an order in which each comes after its parent."""

from collections.abc import Iterator
from typing import NamedTuple

from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import SNAPSHOT_EVERY, Reader
from stepscope.history.records import StepRecord
from stepscope.history.runs import RunInfo
from stepscope.runtime.answers import Answer

TIMEOUT_SECONDS = 30
_TIMES_SLOWER = 10


class RecordedStep(NamedTuple):
    """A step's record, with the id of the checkpoint that it made. That is empty for an UnfinishedStep."""

    id: str
    record: StepRecord


class ReplayTimeout:
    """The time that a replayed step may take, which grows with the longest step so far."""

    def __init__(self) -> None:
        self._longest_seconds = 0.0

    def seconds_for(self, record: StepRecord) -> float:
        return self.seconds_after(sum(call.took for call in record.calls) / 1e6)

    def seconds_after(self, recorded_seconds: float) -> float:
        self._longest_seconds = max(self._longest_seconds, recorded_seconds)
        return TIMEOUT_SECONDS + _TIMES_SLOWER * self._longest_seconds


class CheckpointRange(NamedTuple):
    """The checkpoints of one run that are numbered `first` to `last`."""

    run: str
    first: int
    last: int


def ranges_of(reader: Reader, info: RunInfo) -> tuple[list[CheckpointRange], bool]:
    """The past that a run inherited, back to where the code was changed, then its own. True if that is all."""
    found = [CheckpointRange(info.id, 0, max(info.next_number - 1, 0))]
    branch = info.branches[0]
    for earlier, first, last in reader.lineage(info):
        if branch.changes:
            return found[::-1], False
        found.append(CheckpointRange(earlier.id, first, last))
        branch = earlier.branches[earlier.branch_of(last) - 1]
    return found[::-1], True


def steps_in(reader: Reader, checkpoint_range: CheckpointRange) -> Iterator[RecordedStep]:
    """Edits and the start are checkpoints too, but no handler made them."""
    for first in range(checkpoint_range.first, checkpoint_range.last + 1, SNAPSHOT_EVERY):
        last = min(first + SNAPSHOT_EVERY - 1, checkpoint_range.last)
        for id, record in reader.records(checkpoint_range.run, first, last):
            if isinstance(record, DamagedError):
                raise record
            if record.cause == "step":
                yield RecordedStep(id, record)


def answers_in(record: StepRecord) -> list[Answer]:
    """Those that the step took."""
    early = record.messages[: record.early]
    return [Answer(each.answers, each.answers.split("-", 2)[2], each.value) for each in early if each.answers]


def is_stored(reader: Reader, checkpoint: str) -> bool:
    try:
        reader.record(checkpoint)
    except NotFoundError:
        return False
    return True


def steps_leading_to(reader: Reader, info: RunInfo, step: RecordedStep) -> list[str]:
    """Those before it on its own branch of `info`, as far back as none is missing."""
    number = split_checkpoint_id(step.id)[1]
    first = info.branches[info.branch_of(number) - 1].first
    found: list[str] = []
    last = ""
    for id, record in steps_in(reader, CheckpointRange(info.id, first, number)):
        if record.parent != last:
            found.clear()
        if record.parent == last or is_stored(reader, record.parent or ""):
            found.append(id)
        last = id
    return found[:-1]
