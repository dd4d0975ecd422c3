"""Puts checkpoints together from their records. It needs none of the workflow's code."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Generic, TypeVar, cast

import msgspec

from stepscope.errors import DamagedError, NotFoundError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, CheckpointDocument, advanced
from stepscope.history.ids import checkpoint_id, number_key, split_checkpoint_id
from stepscope.history.packing import needs_more_blobs
from stepscope.history.record_store import RecordStore
from stepscope.history.records import SnapshotRecord, StepHeader, StepRecord, TopologyRecord
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import Record

T = TypeVar("T")

SNAPSHOT_EVERY = 64

_CACHED_BYTES = 64 * 2**20
# A search reads many steps at once, and each may have passed on the same large value.
_LARGEST_AT_ONCE = 4
_FEW_BLOBS = 64


class CheckpointInfo(msgspec.Struct, frozen=True, gc=False):
    """A checkpoint's place in history, without its contents."""

    id: str
    parent: str | None
    step: int
    executors: tuple[str, ...]
    """The executors that ran in its step."""
    damaged: bool = False


def info_of(id: str, step: StepHeader | StepRecord) -> CheckpointInfo:
    calls = step.calls
    if len(calls) == 1:  # most steps, and quicker
        return CheckpointInfo(id, step.parent, step.step, (calls[0].executor,))
    executors = tuple(dict.fromkeys([call.executor for call in calls]))
    return CheckpointInfo(id, step.parent, step.step, executors)


def _damaged_info(run: RunInfo, number: int) -> CheckpointInfo:
    branch = run.branches[run.branch_of(number) - 1]
    parent = branch.origin if number == branch.first else checkpoint_id(run.id, number - 1)
    step = branch.step + number - branch.first
    if branch.origin is not None:
        step += 1
    return CheckpointInfo(checkpoint_id(run.id, number), parent, step, (), damaged=True)


class _LruCache(Generic[T]):
    """A cache that keeps the items last used, up to a total weight."""

    def __init__(self, capacity: int) -> None:
        self._items: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._room = capacity
        self._lock = threading.Lock()  # one Reader may serve several threads

    def get(self, key: str) -> T | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: str, item: T, weight: int = 1) -> None:
        with self._lock:
            _, replaced_weight = self._items.pop(key, (item, 0))
            self._items[key] = item, weight
            self._room += replaced_weight - weight
            while self._room < 0 and len(self._items) > 1:
                _, (_, evicted_weight) = self._items.popitem(last=False)
                self._room += evicted_weight


class Reader:
    """A reader of checkpoints, which rebuilds each from a snapshot and the step records after it.

    It caches what it read last, as stored records never change. A new Reader sees the store afresh.
    """

    def __init__(self, record_store: RecordStore) -> None:
        self.record_store = record_store
        self._records: _LruCache[StepRecord] = _LruCache(_CACHED_BYTES)
        self._snapshots: _LruCache[CheckpointDocument] = _LruCache(3)
        self._checkpoints: _LruCache[CheckpointData] = _LruCache(6)
        self._topologies: dict[str, Topology] = {}

    def _not_found(self, id: str) -> NotFoundError:
        return NotFoundError(f"There is no checkpoint {id} in {self.record_store.name}; it may have been pruned.")

    def record(self, id: str) -> StepRecord:
        record = self._records.get(id)
        if record is None and (checkpoint := self._checkpoints.get(id)):
            return checkpoint.record  # one that is too large to stay in the cache of records
        if record is None:
            run, number = split_checkpoint_id(id)
            record = self.record_store.get(StepRecord, run, number_key(number))
            if record is None:
                raise self._not_found(id)
            # Parsed records take several times the memory of their JSON.
            self._records.put(id, record, 2048 + 4 * len(msgspec.json.encode(record)))
        return record

    def info(self, id: str) -> CheckpointInfo:
        """It reads none of the step's values."""
        raw = self._raw_step(id)
        if not raw:
            raise self._not_found(id)
        [header] = self.record_store.open_each(StepHeader, raw, unpack=False)
        if isinstance(header, DamagedError):
            raise header
        return info_of(id, header)

    def is_large(self, id: str) -> bool:
        """Whether its step's record would take long to read."""
        return any(needs_more_blobs(each.body, self.record_store.blobs, _FEW_BLOBS) for each in self._raw_step(id))

    def _raw_step(self, id: str) -> list[Record]:
        run, number = split_checkpoint_id(id)
        return self.record_store.raw(StepRecord, run, first=number_key(number), last=number_key(number))

    def records(self, run: str, first: int, last: int) -> list[tuple[str, StepRecord | DamagedError]]:
        """Those of a run's checkpoints `first` to `last` that are stored."""
        return self._read_records(run, first, last, _LARGEST_AT_ONCE)

    def _read_records(
        self, run: str, first: int, last: int, largest: int
    ) -> list[tuple[str, StepRecord | DamagedError]]:
        raw = self.record_store.raw(StepRecord, run, first=number_key(first), last=number_key(last))
        ids = [checkpoint_id(run, self.record_store.number(record)) for record in raw]
        return list(zip(ids, self.record_store.open_each(StepRecord, raw, checkpoints=largest), strict=True))

    def checkpoint_data(self, id: str) -> CheckpointData:
        """Reads one snapshot and at most SNAPSHOT_EVERY checkpoint records, and the blobs that they name."""
        checkpoint = self._checkpoints.get(id)
        if checkpoint is None:
            checkpoint = self._assemble(id)
            self._checkpoints.put(id, checkpoint)
        return checkpoint

    def _assemble(self, id: str) -> CheckpointData:
        run, number = split_checkpoint_id(id)
        before = self._checkpoints.get(checkpoint_id(run, number - 1))
        if before is not None and (record := self.record(id)).parent == before.id:
            return self.after(before, id, record)
        nearest = self.record_store.raw(SnapshotRecord, run, last=number_key(number), limit=1, reverse=True)
        snapshot_number = self.record_store.number(nearest[0]) if nearest else -1
        base = max(snapshot_number, number - SNAPSHOT_EVERY, 0)
        # A snapshot follows each large step, so these are within the limit together.
        records = dict(self._read_records(run, base, number, 1))
        if id not in records:
            raise self._not_found(id)
        last = records[id]
        if isinstance(last, DamagedError):
            raise last
        parent = checkpoint_id(run, base)
        if snapshot_number != base:
            raise self._damaged(id, "the snapshot that it builds on is missing")
        deltas = []
        for each in (checkpoint_id(run, n) for n in range(base + 1, number + 1)):
            delta = records.get(each)
            if isinstance(delta, DamagedError):
                raise DamagedError(f"{delta} Checkpoint {id} builds on it.")
            if delta is None or delta.parent != parent:
                raise self._damaged(id, f"a record that it builds on, at {each}, is missing")
            deltas.append(delta)
            parent = each
        snapshot = self._snapshots.get(checkpoint_id(run, base))
        if snapshot is None:
            snapshot = cast(CheckpointDocument, self.record_store.open(SnapshotRecord, nearest)[0].document)
            self._snapshots.put(checkpoint_id(run, base), snapshot)
        if len(deltas) < 2:
            return CheckpointData(id, last, self._advanced(id, snapshot, deltas))
        # Whoever looks at a checkpoint soon asks for its parent, to see what changed.
        parent = last.parent or ""
        before = CheckpointData(parent, deltas[-2], self._advanced(id, snapshot, deltas[:-1]))
        self._checkpoints.put(parent, before)
        return self.after(before, id, last)

    def after(self, parent: CheckpointData, id: str, record: StepRecord) -> CheckpointData:
        return CheckpointData(id, record, self._advanced(id, parent.document, [record]))

    def _advanced(self, id: str, document: CheckpointDocument, records: list[StepRecord]) -> CheckpointDocument:
        try:
            return advanced(document, records)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self._damaged(id, f"its changes do not fit the state before it ({error!r})") from error

    def _damaged(self, id: str, why: str) -> DamagedError:
        return DamagedError(f"Checkpoint {id} in {self.record_store.name} is damaged: {why}.")

    def topology(self, checkpoint: CheckpointData) -> Topology:
        key = checkpoint.document["topology"]
        if key not in self._topologies:
            body = self.record_store.get(TopologyRecord, split_checkpoint_id(checkpoint.id)[0], key)
            if body is None:
                raise self._damaged(checkpoint.id, "its topology is missing")
            self._topologies[key] = body.topology
        return self._topologies[key]

    def lineage(self, info: RunInfo) -> Iterator[tuple[RunInfo, int, int]]:
        """The ranges of other runs' checkpoints that a rehydrated run inherits, newest first."""
        return self.ranges_up_to(info.branches[0].origin, info)

    def ranges_up_to(self, origin: str | None, info: RunInfo) -> Iterator[tuple[RunInfo, int, int]]:
        """The ranges of checkpoints that lead to `origin`, newest first. `info` is a run that need not be read."""
        seen = set()
        while origin is not None and origin not in seen:
            seen.add(origin)
            run, number = split_checkpoint_id(origin)
            try:
                if info.id != run:
                    info = read_run(self.record_store, run)
            except NotFoundError:
                return
            branch = info.branches[info.branch_of(number) - 1]
            yield info, branch.first, number
            origin = branch.origin

    def checkpoints(self, run: str) -> list[CheckpointInfo]:
        """What a run inherited, then its own of all branches. A parent always comes before its children."""
        info = read_run(self.record_store, run)
        ranges = [*reversed(list(self.lineage(info))), (info, 0, max(info.next_number - 1, 0))]
        return list(chain.from_iterable(starmap(self._headers, ranges)))

    def _headers(self, info: RunInfo, first: int, last: int) -> list[CheckpointInfo]:
        raw = self.record_store.raw(StepRecord, info.id, first=number_key(first), last=number_key(last))
        prefix = checkpoint_id(info.id, 0)[:-1]
        infos = []
        for record, header in zip(raw, self.record_store.open_each(StepHeader, raw, unpack=False), strict=True):
            if type(header) is StepHeader:
                number = record.key.lstrip("0") or "0"  # its checksum covers its key, so that is a number
                infos.append(info_of(prefix + number, header))
            else:
                infos.append(_damaged_info(info, self.record_store.number(record)))
        return infos
