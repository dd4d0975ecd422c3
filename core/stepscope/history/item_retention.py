"""Which writes to a long-term store are still needed: for export to copy, and for pruning to keep."""

import contextlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.ids import checkpoint_id
from stepscope.history.item_log import (
    END,
    ItemRecord,
    ItemWrite,
    SharedLogRecord,
    fork_log,
    log_of,
    read_writes,
    run_of_log,
)
from stepscope.history.items import LogPart, store_section
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import STORE, StepRecord
from stepscope.history.runs import RunInfo, run_records
from stepscope.history.store import Record

_SeenLengths = defaultdict[str, set[int]]
"""For each log, the lengths at which something sees it."""


def items_of_run(record_store: RecordStore, run: RunInfo) -> Iterator[Record]:
    """The writes that a run's checkpoints see, or that it sees when it is resumed."""
    if not _has_items(record_store):
        return
    reader = Reader(record_store)
    seen: _SeenLengths = defaultdict(set)
    seen[fork_log(run.id, run.branch)].add(END)
    for checkpoint in reader.checkpoints(run.id):
        with contextlib.suppress(DamagedError):  # then it shows nothing in the copy either
            for log, length in _parts_at(reader, checkpoint.id):
                seen[log].add(length)
    for log, lengths in seen.items():
        yield from (write.record for write in _visible(read_writes(record_store, log), lengths))


def sweep_items(record_store: RecordStore) -> None:
    """Delete the writes that nothing can see any more. While a run is owned or damaged, they stay until next time."""
    if not _has_items(record_store):
        return
    cursor = record_store.call(record_store.store.cursor)
    runs = run_records(record_store)
    if any(record_store.call(record_store.store.is_leased, run) for run in runs):
        return
    with contextlib.suppress(DamagedError, NotFoundError):
        if unseen := _unseen(record_store, runs):
            record_store.call(record_store.store.delete, unseen, (), cursor)


def _unseen(record_store: RecordStore, runs: Collection[str]) -> list[Record]:
    reader = Reader(record_store)
    seen: _SeenLengths = defaultdict(set)
    for _, shared in record_store.read(SharedLogRecord, STORE):
        seen[shared.log].add(END)
    for run in runs:
        for record in record_store.raw(StepRecord, run):
            for log, length in _parts_at(reader, checkpoint_id(run, record_store.number(record))):
                seen[log].add(length)
    unseen = []
    for log in set(map(log_of, record_store.raw(ItemRecord, STORE))):
        if run_of_log(log) in runs:
            seen[log].add(END)
        writes = read_writes(record_store, log)
        kept = {write.number for write in _visible(writes, seen[log])}
        unseen += [write.record for write in writes if write.number not in kept]
    return unseen


def _has_items(record_store: RecordStore) -> bool:
    return bool(record_store.raw(ItemRecord, STORE, limit=1))


def _parts_at(reader: Reader, checkpoint: str) -> list[LogPart]:
    section = store_section(reader.checkpoint_data(checkpoint).document)
    return section.parts if section else []


def _visible(writes: list[ItemWrite], lengths: Iterable[int]) -> list[ItemWrite]:
    """Of one log's writes, those that are an item's last at one of these lengths."""
    ordered = sorted(lengths)
    last: dict[tuple[int, bytes], ItemWrite] = {}
    for write in writes:
        first_to_see = bisect_left(ordered, write.number)
        if first_to_see < len(ordered):
            last[first_to_see, write.name] = write
    return sorted(last.values(), key=lambda write: write.number)
