"""Copies a run from one store into another, where it can then be viewed, rehydrated and resumed."""

from collections.abc import Iterable, Iterator

from stepscope.errors import DamagedError, RecordConflict
from stepscope.history.export import records_of_run
from stepscope.history.packing import fetch_blobs, referenced_blobs
from stepscope.history.record_store import RecordStore, is_intact
from stepscope.history.records import AnswerRecord, CallRecord, RefusalRecord, RequestRecord, RunRecord, StatusRecord
from stepscope.history.store import Record

_BATCH = 200
_LIVE_RUN_KINDS = (RequestRecord.kind, AnswerRecord.kind, RefusalRecord.kind, StatusRecord.kind, CallRecord.kind)


def copy_run(source: RecordStore, run: str, target: RecordStore, *, as_past: bool = False) -> int:
    """Copy a run, and return how many records were new in `target`. Copying again adds what is missing there.

    With `as_past` it is only there to be rehydrated, and so puts no request into that store's inbox.
    """
    # All is compared before anything is written, so that a copy that is refused leaves nothing behind.
    records = (each for each in records_of_run(source, run) if not (as_past and each.kind in _LIVE_RUN_KINDS))
    new = [record for batch in _batches(records) for record in _missing_from_target(source, batch, target, run)]
    if not new:
        return 0
    lease = target.call(target.store.acquire, run)
    try:
        for batch in _batches(new):
            blobs = fetch_blobs([record.body for record in batch], source.blobs)
            for body in (*(record.body for record in batch), *blobs.values()):
                for id in set(referenced_blobs(body)) - blobs.keys():
                    raise DamagedError(f"The blob {id} in {source.name} is missing or damaged.")
            target.call(target.store.append, batch, blobs, lease)
    finally:
        target.call(target.store.release, lease)
    return len(new)


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    """A run's first records stay together, as it cannot be read without them."""
    batch: list[Record] = []
    for record in records:
        if len(batch) >= _BATCH and all(each.kind != RunRecord.kind for each in batch[-3:]):
            yield batch
            batch = []
        batch.append(record)
    if batch:
        yield batch


def _missing_from_target(source: RecordStore, batch: list[Record], target: RecordStore, run: str) -> Iterator[Record]:
    keys: dict[tuple[str, str], list[str]] = {}
    for record in batch:
        if not is_intact(record):
            raise source.damaged(record, "its checksum does not match")
        keys.setdefault((record.kind, record.run), []).append(record.key)
    stored = {
        each[:3]: each.body
        for (kind, owner), owned_keys in keys.items()
        for each in target.call(target.store.read, kind, owner, first=min(owned_keys), last=max(owned_keys))
    }
    for record in batch:
        if record[:3] not in stored:
            yield record
        elif stored[record[:3]] != record.body:
            raise RecordConflict(
                f"Run {run} was not copied: its history has gone on differently in {target.name}, which has another "
                f"{record.kind} record {record.key} of run {record.run}. Export it to a file instead."
            )
