"""Deletes the history that the user no longer wants, and keeps the rest restorable."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, RecordConflict, StepscopeError
from stepscope.history.call_records import CacheRecord
from stepscope.history.effects import has_calls, is_of_tree
from stepscope.history.ids import checkpoint_id, number_key, run_of
from stepscope.history.item_retention import sweep_items
from stepscope.history.packing import Packer, referenced_blobs
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore, is_intact, record_of
from stepscope.history.records import (
    STORE,
    BranchRecord,
    DeletedRecord,
    PruneRecord,
    RunRecord,
    SnapshotRecord,
    StepRecord,
)
from stepscope.history.requests import StoredRequest, read_requests
from stepscope.history.retention import RetentionPlan, WhySpared
from stepscope.history.run_numbers import PRUNE_KEY, read_run_numbers
from stepscope.history.runs import read_run
from stepscope.history.store import Record
from stepscope.history.stores.pending_call_log import call_log_of

_SWEEP_TRIES = 5


@dataclass(frozen=True)
class Pruned:
    """The result of pruning: how much was deleted, or with `dry_run` would be, and how many checkpoints are left."""

    runs: int
    checkpoints: int
    kept: int


@dataclass(frozen=True)
class Deletion:
    """The result of deleting runs: what went and what stayed, or with `dry_run`, what would."""

    runs: list[str]
    checkpoints: int
    requests: int
    """Those that were open."""
    bookmarks: int
    inherited: int
    """How many checkpoints of these runs stay, as the past of the `heirs`."""
    heirs: list[str]
    keeps_calls: bool
    """Whether recorded calls of these runs stay, because other runs may reuse them."""
    drops_calls: bool
    spared: dict[str, WhySpared]
    """The runs that were to go, but stay."""


def prune(
    record_store: RecordStore,
    keep: Collection[str],
    keep_runs: int | None,
    keep_last: int | None,
    dry_run: bool,
    *,
    renumber: bool = False,
) -> Pruned:
    """With `renumber`, the runs that stay are numbered from 1 again."""
    _check_options(keep, keep_runs, keep_last)
    concurrent_use = _ConcurrentUse(record_store)
    plan = RetentionPlan(record_store)
    plan.keep_named(keep)
    plan.keep_newest(keep_runs or 0)
    plan.keep_ends(keep_last or 0)
    plan.keep_heads()
    plan.keep_calls_of_scripts()
    to_delete, totals = plan.to_delete()
    if not dry_run:
        to_delete = _carry_out(record_store, plan, to_delete, concurrent_use, renumber=renumber)
    runs = sum(run not in plan.kept_runs and not plan.was_deleted(run) for run in to_delete)
    checkpoints = sum(map(_count_checkpoints, to_delete.values()))
    return Pruned(runs, checkpoints, totals.total() - checkpoints)


def delete_runs(
    record_store: RecordStore,
    runs: Collection[str],
    *,
    with_bookmarks: bool = False,
    dry_run: bool = False,
    to_be_closed: Collection[str] = (),
) -> Deletion:
    """Prune all of `runs` that no other run needs. A dry run counts those `to_be_closed` as having no owner."""
    concurrent_use = _ConcurrentUse(record_store)
    plan = RetentionPlan(record_store)
    spared = plan.keep_all_but(runs, with_bookmarks=with_bookmarks, to_be_closed=to_be_closed)
    to_delete, totals = plan.to_delete()
    going = [run for run in runs if run not in spared]
    requests = Counter(each.run for run in going if run in plan.readable for each in _open_requests(record_store, run))
    bookmarks = Counter(map(run_of, plan.lost_bookmarks()))
    roots = {run: plan.readable[run].record.root for run in going if run in plan.readable}
    with_calls = {root for root in roots.values() if has_calls(record_store, root)}
    if not dry_run:
        planned = set(to_delete)
        to_delete = _carry_out(record_store, plan, to_delete, concurrent_use)
        spared |= {run: "in use" for run in going if run in planned and run not in to_delete}
        going = [run for run in going if run not in spared]
    kept_roots = plan.kept_roots()
    return Deletion(
        runs=going,
        checkpoints=sum(map(_count_checkpoints, to_delete.values())),
        requests=sum(requests[run] for run in going),
        bookmarks=sum(bookmarks[run] for run in to_delete),
        inherited=sum(totals[run] - _count_checkpoints(to_delete.get(run, ())) for run in going),
        heirs=plan.heirs_of(going),
        keeps_calls=bool(with_calls & kept_roots),
        drops_calls=bool(with_calls - kept_roots),
        spared=spared,
    )


def _open_requests(record_store: RecordStore, run: str) -> list[StoredRequest]:
    try:
        return [request for request in read_requests(record_store, run) if request.is_open]
    except DamagedError:  # which is no reason to keep the run
        return []


def _count_checkpoints(records: Iterable[Record]) -> int:
    return sum(record.kind == StepRecord.kind for record in records)


def _carry_out(
    record_store: RecordStore,
    plan: RetentionPlan,
    to_delete: Mapping[str, list[Record]],
    concurrent_use: "_ConcurrentUse",
    *,
    renumber: bool = False,
) -> dict[str, list[Record]]:
    """Returns the records that were deleted, which leaves out those of runs that have come into use."""
    numbers = read_run_numbers(record_store, plan.ids)
    deleted = {}
    try:
        # Newest first, so that a crash leaves no run without the checkpoint of an older one that it stands at.
        for run in reversed(plan.ids):
            if run not in to_delete:
                continue
            if _delete(record_store, run, to_delete[run], plan, concurrent_use):
                deleted[run] = to_delete[run]
            else:
                concurrent_use.protect_ancestors(run)
        if deleted.keys() - plan.kept_runs:
            _sweep_trees(record_store)
        sweep_items(record_store)
    finally:
        if deleted:
            gone = deleted.keys() - plan.kept_runs - plan.remnants.keys()
            _notify_followers(record_store, PruneRecord({} if renumber else numbers.skipped_without(gone)))
    _sweep_blobs(record_store)
    return deleted


def _check_options(keep: Collection[str], keep_runs: int | None, keep_last: int | None) -> None:
    if not keep and keep_runs is None and keep_last is None:
        raise StepscopeError("Say what to keep: some runs or checkpoints, the newest runs, or each run's last steps.")
    for name in keep:
        if not isinstance(name, str):
            raise StepscopeError(f"keep takes the ids of runs and checkpoints, not {name!r}.")
    for option, number in (("keep_runs", keep_runs), ("keep_last", keep_last)):
        if number is not None and (type(number) is not int or number < 0):
            raise StepscopeError(f"{option} must be a whole number that is not negative, not {number!r}.")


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
    plan: RetentionPlan,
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
        steps = [record for record in records if record.kind == StepRecord.kind]
        _snapshot_orphans(record_store, steps, plan.kept_checkpoints)
        if run in plan.remnants:
            # It counts only once the statuses are gone, so a crash leaves the run either whole or deleted.
            record_store.call(record_store.store.append, [record_of(run, "deleted", DeletedRecord())], {}, None)
        if run not in plan.kept_runs and (log := call_log_of(record_store.store, lease)) and log.read():
            with contextlib.closing(log):
                log.clear()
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


def _notify_followers(record_store: RecordStore, body: PruneRecord) -> None:
    notice = record_of(STORE, PRUNE_KEY, body)
    record_store.call(record_store.store.delete, [notice], (), None)
    with contextlib.suppress(RecordConflict):  # another pruning has just told them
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
