"""Writes a run as one file: a small SQLite store that opens like any other."""

import contextlib
import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from stepscope.errors import DamagedError, StoreError
from stepscope.history.effects import is_of_tree
from stepscope.history.item_retention import items_of_run
from stepscope.history.marks import branch_subject
from stepscope.history.packing import fetch_blobs, referenced_blobs
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore, is_intact
from stepscope.history.records import (
    BranchRecord,
    DeletedRecord,
    MarkRecord,
    RunRecord,
    SnapshotRecord,
    StepRecord,
    TopologyRecord,
)
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import Record
from stepscope.history.stores.files import absolute_path, replacing
from stepscope.history.stores.sqlite import SqliteStore
from stepscope_resources.home import make_private_file

_BATCH = 200


def export_run(record_store: RecordStore, run: str, file: str | os.PathLike[str]) -> None:
    records = records_of_run(record_store, run)
    with new_file(file) as temporary:
        try:
            _copy(record_store, records, temporary)
        except StoreError as error:
            reason = str(error).replace(str(temporary), str(absolute_path(file)))
            raise type(error)(f"Run {run} cannot be exported. {reason}") from error


@contextlib.contextmanager
def new_file(file: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, which becomes `file` if all goes well."""
    path = absolute_path(file)
    try:
        if path.exists():
            raise StoreError(f"{path} already exists. Export to a new file.")
        if not path.parent.is_dir():
            raise StoreError(f"Cannot export to {path}: there is no folder {path.parent}.")
        with replacing(path) as temporary:
            make_private_file(temporary)
            yield temporary
    except OSError as error:
        raise StoreError(f"Cannot export to {path}: {error.strerror}.") from error


def _copy(record_store: RecordStore, records: Iterator[Record], path: Path) -> None:
    with contextlib.closing(SqliteStore(path)) as store:
        copy = RecordStore(store)
        while batch := list(islice(records, _BATCH)):
            blobs = fetch_blobs([record.body for record in batch], record_store.blobs)
            for record in batch:
                if not is_intact(record):
                    raise record_store.damaged(record, "its checksum does not match")
            for body in (*(record.body for record in batch), *blobs.values()):
                for id in set(referenced_blobs(body)) - blobs.keys():
                    raise DamagedError(f"The blob {id} in {record_store.name} is missing or damaged.")
            copy.call(store.append, batch, blobs, None)
        copy.call(store.seal)


def records_of_run(record_store: RecordStore, run: str) -> Iterator[Record]:
    """All of the run, its tree's calls and the items that it sees; of its ancestors, only the past it inherited."""
    own = read_run(record_store, run)
    inherited = list(Reader(record_store).lineage(own))

    def belongs(record: Record) -> bool:
        if is_of_tree(record):
            return record.run == own.record.root
        return record.run == run or any(
            is_inherited(record_store, record, info, first, last)
            for info, first, last in inherited
            if info.id == record.run
        )

    return chain(filter(belongs, record_store.until_now()), items_of_run(record_store, own))


def is_inherited(record_store: RecordStore, record: Record, run: RunInfo, first: int, last: int) -> bool:
    """Whether a record is needed to show the checkpoints `first` to `last` of its run."""
    if record.kind in (StepRecord.kind, SnapshotRecord.kind):
        return first <= record_store.number(record) <= last
    if record.kind == BranchRecord.kind:
        return record_store.number(record) <= run.branch_of(last)
    if record.kind == MarkRecord.kind:
        subject = record_store.open(MarkRecord, [record])[0].subject
        number = subject.partition("-")[2]
        if number.isdecimal():
            return first <= int(number) <= last
        return subject in (run.id, branch_subject(run.id, run.branch_of(last)))
    return record.kind in (RunRecord.kind, TopologyRecord.kind, DeletedRecord.kind)
