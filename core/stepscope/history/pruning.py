"""Deletes the history that the user no longer wants, and keeps the rest restorable."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, StepscopeError
from stepscope.history.call_records import CacheRecord
from stepscope.history.effects import is_of_tree
from stepscope.history.ids import checkpoint_id, number_key, split_checkpoint_id
from stepscope.history.item_retention import sweep_items
from stepscope.history.marks import read_marks
from stepscope.history.packing import Packer, referenced_blobs
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore, is_intact, record_of
from stepscope.history.records import (
    STORE,
    BranchRecord,
    CallRecord,
    PruneRecord,
    RunRecord,
    SnapshotRecord,
    Status,
    StepRecord,
)
from stepscope.history.runs import RunInfo, read_run, run_records
from stepscope.history.store import Record

_SWEEP_TRIES = 5


@dataclass(frozen=True)
class Pruned:
    """The result of pruning: how much was deleted, or with `dry_run` would be, and how many checkpoints are left."""

    runs: int
    checkpoints: int
    kept: int


def prune(
    record_store: RecordStore, keep: Collection[str], keep_runs: int | None, keep_last: int | None, dry_run: bool
) -> Pruned:
    _check_options(keep, keep_runs, keep_last)
    concurrent_use = _ConcurrentUse(record_store)
    ids = list(run_records(record_store))
    plan = _RetentionPlan(record_store, ids)
    plan.keep_named(keep)
    plan.keep_newest(ids, keep_runs or 0)
    plan.keep_ends(keep_last or 0)
    plan.keep_heads()
    to_delete, total = plan.to_delete()
    runs = 0
    checkpoints = 0
    # Newest first, so that a crash leaves no run without the checkpoint of an older one that it stands at.
    for run in reversed(ids):
        if run not in to_delete:
            continue
        if dry_run or _delete(record_store, run, to_delete[run], plan.kept_checkpoints, concurrent_use):
            if run not in plan.kept_runs:
                runs += 1
            checkpoints += sum(record.kind == StepRecord.kind for record in to_delete[run])
        else:
            concurrent_use.protect_ancestors(run)
    if not dry_run:
        if runs:
            _sweep_trees(record_store)
        sweep_items(record_store)
        if runs or checkpoints:
            _notify_followers(record_store)
        _sweep_blobs(record_store)
    return Pruned(runs, checkpoints, total - checkpoints)


def _check_options(keep: Collection[str], keep_runs: int | None, keep_last: int | None) -> None:
    if not keep and keep_runs is None and keep_last is None:
        raise StepscopeError("Say what to keep: some runs or checkpoints, the newest runs, or each run's last steps.")
    for name in keep:
        if not isinstance(name, str):
            raise StepscopeError(f"keep takes the ids of runs and checkpoints, not {name!r}.")
    for option, number in (("keep_runs", keep_runs), ("keep_last", keep_last)):
        if number is not None and (type(number) is not int or number < 0):
            raise StepscopeError(f"{option} must be a whole number that is not negative, not {number!r}.")


class _RetentionPlan:
    """The checkpoints and runs that pruning keeps."""

    def __init__(self, record_store: RecordStore, ids: list[str]) -> None:
        self._record_store = record_store
        self._reader = Reader(record_store)
        self._ids = set(ids)
        self.kept_checkpoints: set[str] = set()
        self.kept_runs: set[str] = set()
        self._kept_whole: set[str] = set()
        self._readable: dict[str, RunInfo] = {}
        for run in ids:
            with contextlib.suppress(DamagedError, NotFoundError):
                self._readable[run] = read_run(record_store, run)

    def keep_named(self, names: Iterable[str]) -> None:
        """A mistyped name is refused, or what it was meant to keep would be deleted."""
        for name in names:
            if "-" in name:
                self._reader.record(name)
                self.kept_checkpoints.add(name)
            elif name in self._ids:
                self.keep_run(name)
            else:
                raise NotFoundError(f"There is no run {name!r} in {self._record_store.name}.")

    def keep_run(self, run: str) -> None:
        self._kept_whole.add(run)
        self.kept_runs.add(run)
        if run in self._readable:
            self.kept_checkpoints.update(each.id for each in self._reader.checkpoints(run))

    def keep_newest(self, ids: list[str], count: int) -> None:
        """The forks of trials do not count. Those that are newer than a kept run stay with it."""
        for run in reversed(ids):
            if not count:
                return
            self.keep_run(run)
            if not (run in self._readable and self._readable[run].is_trial_fork):
                count -= 1

    def keep_ends(self, count: int) -> None:
        """The last `count` checkpoints of each run, and what always stays."""
        for run in self._ids:
            info = self._readable.get(run)
            self.kept_checkpoints.update(
                subject for subject, mark in read_marks(self._record_store, run).items() if mark.bookmarked
            )
            if self._record_store.call(self._record_store.store.is_leased, run) or (info is None and count):
                self.keep_run(run)
            elif info is not None and count:
                self._keep_last(info, count)
            elif info is not None and info.status is Status.WAITING and not info.is_trial_fork:
                self._keep_last(info, 1)

    def _keep_last(self, run: RunInfo, count: int) -> None:
        self.kept_runs.add(run.id)
        parents = {each.id: each.parent for each in self._reader.checkpoints(run.id)}
        id: str | None = run.head
        while id in parents and count:
            self.kept_checkpoints.add(id)
            id = parents[id]
            count -= 1

    def keep_heads(self) -> None:
        """A run that is kept must stay resumable."""
        self.kept_runs.update(id.partition("-")[0] for id in self.kept_checkpoints)
        pending = list(self.kept_runs)
        for run in pending:
            if run not in self._readable:
                self._kept_whole.add(run)
                continue
            head = self._readable[run].head
            self.kept_checkpoints.add(head)
            if (owner := split_checkpoint_id(head)[0]) not in self.kept_runs:
                self.kept_runs.add(owner)
                pending.append(owner)

    def _keeps(self, record: Record) -> bool:
        if is_of_tree(record):
            return True
        if record.run in self._kept_whole or record.run not in self._ids:
            return True
        if record.run not in self.kept_runs:
            return False
        if record.kind in (StepRecord.kind, SnapshotRecord.kind):
            return checkpoint_id(record.run, self._record_store.number(record)) in self.kept_checkpoints
        return record.kind != CallRecord.kind or record.key > number_key(self._readable[record.run].next_number)

    def to_delete(self) -> tuple[dict[str, list[Record]], int]:
        """The records to delete, by run, and how many checkpoints the store has."""
        to_delete: dict[str, list[Record]] = {}
        checkpoints = 0
        for record in self._record_store.until_now():
            if record.kind == StepRecord.kind:
                checkpoints += 1
            if not self._keeps(record):
                to_delete.setdefault(record.run, []).append(record._replace(body=b""))
        return to_delete, checkpoints


class _ConcurrentUse:
    """The runs that others have written to, or branched from, since pruning began."""

    def __init__(self, record_store: RecordStore) -> None:
        self._record_store = record_store
        self._cursor = record_store.call(record_store.store.cursor)
        self._in_use: set[str] = set()

    def is_in_use(self, run: str) -> bool:
        for record in self._record_store.until_now(self._cursor):
            self._cursor = record.position
            self._in_use.add(record.run)
            if record.kind == BranchRecord.kind:
                self.protect_ancestors(record.run)
        return run in self._in_use

    def protect_ancestors(self, run: str) -> None:
        with contextlib.suppress(DamagedError, NotFoundError):
            self._in_use.update(
                info.id for info, _, _ in Reader(self._record_store).lineage(read_run(self._record_store, run))
            )


def _delete(
    record_store: RecordStore,
    run: str,
    records: list[Record],
    kept_checkpoints: set[str],
    concurrent_use: _ConcurrentUse,
) -> bool:
    """False if the run has come into use. One lease is held at a time, as each may cost an open file."""
    try:
        lease = record_store.call(record_store.store.acquire, run)
    except LeaseRefused:
        return False
    try:
        if concurrent_use.is_in_use(run):
            return False
        _snapshot_orphans(
            record_store, [record for record in records if record.kind == StepRecord.kind], kept_checkpoints
        )
        return record_store.call(record_store.store.delete, records, (), None)
    finally:
        record_store.call(record_store.store.release, lease)


def _snapshot_orphans(record_store: RecordStore, deleted: Iterable[Record], kept_checkpoints: set[str]) -> None:
    """Give each kept checkpoint whose parent goes a snapshot of its own. This comes first, so a crash loses nothing."""
    reader = Reader(record_store)
    for record in deleted:
        run = record.run
        number = record_store.number(record) + 1
        key = number_key(number)
        if checkpoint_id(run, number) in kept_checkpoints and not record_store.raw(
            SnapshotRecord, run, first=key, last=key
        ):
            packer = Packer()
            document = packer.pack_document(reader.checkpoint_data(checkpoint_id(run, number)).document)
            snapshot = record_of(run, key, SnapshotRecord(document))
            record_store.call(record_store.store.append, [snapshot], packer.take_blobs(), None)


def _sweep_trees(record_store: RecordStore) -> None:
    """Calls and contents go with the last run of their tree. A damaged run may be of any tree."""
    # The records are listed before the runs, so those of a run that starts meanwhile are never taken for orphans.
    records = []
    for record in record_store.until_now():
        if is_of_tree(record):
            records.append(record._replace(body=b""))
        elif record.kind == CacheRecord.kind:
            records.append(record)
    runs = record_store.open_each(RunRecord, record_store.raw(RunRecord))
    if any(isinstance(run, DamagedError) for run in runs):
        return
    roots = {run.root for run in runs if isinstance(run, RunRecord)}

    def root_of(record: Record) -> str:
        if is_of_tree(record):
            return record.run
        return record_store.open(CacheRecord, [record])[0].root

    if to_delete := [record for record in records if root_of(record) not in roots]:
        record_store.call(record_store.store.delete, to_delete, (), None)


def _notify_followers(record_store: RecordStore) -> None:
    notice = record_of(STORE, "last", PruneRecord())
    record_store.call(record_store.store.delete, [notice], (), None)
    record_store.call(record_store.store.append, [notice], {}, None)


def _sweep_blobs(record_store: RecordStore) -> None:
    """Delete the blobs that no record needs. If other writers never pause, they stay until the next time."""
    unused = set(record_store.call(record_store.store.blob_ids))
    if not unused:
        return
    needed: set[str] = set()
    cursor = 0
    for _ in range(_SWEEP_TRIES):
        since = cursor
        cursor = record_store.call(record_store.store.cursor)
        fresh: set[str] = set()
        for record in record_store.until_now(since):
            if not is_intact(record):
                damage = record_store.damaged(record, "its checksum does not match")
                raise DamagedError(f"{damage} Records were pruned, but no blob, as that record may need any of them.")
            fresh.update(referenced_blobs(record.body))
        pending = list(fresh - needed)
        needed |= fresh
        while pending:
            batch = pending[-256:]
            pending[-256:] = []
            inner = {id for body in record_store.blobs(batch).values() for id in referenced_blobs(body)} - needed
            needed |= inner
            pending += inner
        if record_store.call(record_store.store.delete, (), unused - needed, cursor):
            return
