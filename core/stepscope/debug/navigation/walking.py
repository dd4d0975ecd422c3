"""Reads a line of history a block at a time, in either direction, without holding up the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from stepscope.debug.navigation.tree import HistoryLine
from stepscope.errors import DamagedError
from stepscope.history.document import CheckpointData
from stepscope.history.reader import SNAPSHOT_EVERY, Reader
from stepscope.history.records import StepRecord

T = TypeVar("T")

_SLICE_SECONDS = 0.004


class Transition(NamedTuple):
    """One checkpoint, with its parent if that is stored."""

    position: int
    before: CheckpointData | None
    after: CheckpointData


def records_of(reader: Reader, line: HistoryLine, start: int, stop: int) -> list[tuple[str, StepRecord]]:
    found = []
    for segment, first, last in line.spans(start, stop):
        for id, record in reader.records(segment.run, segment.numbers[first], segment.numbers[last - 1]):
            if isinstance(record, DamagedError):
                raise record
            found.append((id, record))
    return found


def walk_checkpoints(
    reader: Reader,
    line: HistoryLine,
    start: int,
    stop: int,
    *,
    backward: bool = False,
    wanted: Callable[[StepRecord], bool] | None = None,
) -> Iterator[Transition | None]:
    """The positions from `start` up to `stop`. A block without a `wanted` record is skipped, giving one None."""
    blocks = range(start, stop, SNAPSHOT_EVERY)
    last: CheckpointData | None = None
    for first in reversed(blocks) if backward else blocks:
        records = records_of(reader, line, first, min(first + SNAPSHOT_EVERY, stop))
        if wanted is not None and not any(wanted(record) for _, record in records):
            yield None
            continue
        block = []
        for position, (id, record) in enumerate(records, first):
            before = last if last is not None and last.id == record.parent else None
            if before is None and position > 0 and line[position - 1] == record.parent:
                before = reader.checkpoint_data(line[position - 1])
            last = reader.after(before, id, record) if before else reader.checkpoint_data(id)
            if wanted is None or wanted(record):
                block.append(Transition(position, before, last))
        yield from reversed(block) if backward else block


async def iterate_cooperatively(
    items: Iterable[T | None], pause: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
) -> AsyncIterator[T]:
    """The items that are not None. Every few milliseconds it awaits `pause`, so that other tasks can run."""
    since = time.monotonic()
    for item in items:
        if item is not None:
            yield item
        if time.monotonic() - since > _SLICE_SECONDS:
            await pause()
            since = time.monotonic()


def position_at_step(reader: Reader, line: HistoryLine, step: int) -> int:
    """The last position whose step is at most `step`, or the first."""
    low = 0
    high = len(line) - 1
    while low < high:
        middle = (low + high + 1) // 2
        if reader.record(line[middle]).step <= step:
            low = middle
        else:
            high = middle - 1
    return low
