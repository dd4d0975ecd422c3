"""Puts checkpoints together from their records. It needs none of the workflow's code."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Generic, TypeVar

import msgspec

from stepscope.errors import DamagedError, NotFoundError
from stepscope.graph.topology import Topology
from stepscope.history.ledger import Ledger
from stepscope.history.moment import Document, Moment, advanced
from stepscope.history.records import (
    SnapshotRecord,
    StepHeader,
    StepRecord,
    TopologyRecord,
    checkpoint_id,
    number_key,
    split_checkpoint_id,
)
from stepscope.history.runs import RunInfo, read_run

T = TypeVar("T")

SNAPSHOT_EVERY = 64

_CACHED_BYTES = 64 * 2**20


class CheckpointInfo(msgspec.Struct, frozen=True, gc=False):
    """A checkpoint's place in history, without its contents."""

    id: str
    parent: str | None
    step: int
    executors: tuple[str, ...]
    """Who ran in its step."""
    damaged: bool = False


def info_of(id: str, step: StepHeader | StepRecord) -> CheckpointInfo:
    calls = step.calls
    executors = (calls[0].executor,) if len(calls) == 1 else tuple(dict.fromkeys([call.executor for call in calls]))
    return CheckpointInfo(id, step.parent, step.step, executors)


def _damaged_info(run: RunInfo, number: int) -> CheckpointInfo:
    branch = run.branches[run.branch_of(number) - 1]
    parent = branch.origin if number == branch.first else checkpoint_id(run.id, number - 1)
    step = branch.step + number - branch.first + (branch.origin is not None)
    return CheckpointInfo(checkpoint_id(run.id, number), parent, step, (), damaged=True)


class _Recent(Generic[T]):
    """Keeps the items last used, up to a total weight."""

    def __init__(self, capacity: int) -> None:
        self._items: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._room = capacity
        self._lock = threading.Lock()

    def get(self, key: str) -> T | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: str, item: T, weight: int = 1) -> None:
        with self._lock:
            self._room += self._items.pop(key, (item, 0))[1] - weight
            self._items[key] = item, weight
            while self._room < 0 and len(self._items) > 1:
                self._room += self._items.popitem(last=False)[1][1]


class Reader:
    """Remembers what it read last, as stored records never change. A new Reader sees the store afresh."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._records: _Recent[StepRecord] = _Recent(_CACHED_BYTES)
        self._snapshots: _Recent[Document] = _Recent(3)
        self._moments: _Recent[Moment] = _Recent(6)
        self._topologies: dict[str, Topology] = {}

    def _absent(self, id: str) -> NotFoundError:
        return NotFoundError(f"There is no checkpoint {id} in {self.ledger.name}; it may have been pruned.")

    def record(self, id: str) -> StepRecord:
        record = self._records.get(id)
        if record is None:
            run, number = split_checkpoint_id(id)
            record = self.ledger.get(StepRecord, run, number_key(number))
            if record is None:
                raise self._absent(id)
            # Parsed records take several times the memory of their JSON.
            self._records.put(id, record, 2048 + 4 * len(msgspec.json.encode(record)))
        return record

    def records(self, run: str, first: int, last: int) -> list[tuple[str, StepRecord | DamagedError]]:
        """Those of a run's checkpoints `first` to `last` that are stored."""
        raw = self.ledger.raw(StepRecord, run, first=number_key(first), last=number_key(last))
        ids = [checkpoint_id(run, self.ledger.number(record)) for record in raw]
        return list(zip(ids, self.ledger.open_each(StepRecord, raw), strict=True))

    def moment(self, id: str) -> Moment:
        """Reads one snapshot and at most SNAPSHOT_EVERY checkpoint records, and the blobs that they name."""
        moment = self._moments.get(id)
        if moment is None:
            moment = self._assemble(id)
            self._moments.put(id, moment)
        return moment

    def _assemble(self, id: str) -> Moment:
        run, number = split_checkpoint_id(id)
        before = self._moments.get(checkpoint_id(run, number - 1))
        if before is not None and (record := self.record(id)).parent == before.id:
            return self.after(before, id, record)
        nearest = self.ledger.raw(SnapshotRecord, run, last=number_key(number), limit=1, reverse=True)
        base = max(self.ledger.number(nearest[0]) if nearest else -1, number - SNAPSHOT_EVERY, 0)
        stretch = dict(self.records(run, base, number))
        if id not in stretch:
            raise self._absent(id)
        if isinstance(last := stretch[id], DamagedError):
            raise last
        parent = checkpoint_id(run, base)
        if not nearest or self.ledger.number(nearest[0]) != base:
            raise self._broken(id, "the snapshot that it builds on is missing")
        deltas = []
        for each in (checkpoint_id(run, n) for n in range(base + 1, number + 1)):
            delta = stretch.get(each)
            if isinstance(delta, DamagedError):
                raise DamagedError(f"{delta} Checkpoint {id} builds on it.")
            if delta is None or delta.parent != parent:
                raise self._broken(id, f"a record that it builds on, at {each}, is missing")
            deltas.append(delta)
            parent = each
        snapshot = self._snapshots.get(checkpoint_id(run, base))
        if snapshot is None:
            snapshot = self.ledger.open(SnapshotRecord, nearest)[0].document
            self._snapshots.put(checkpoint_id(run, base), snapshot)
        if len(deltas) < 2:
            return Moment(id, last, self._advanced(id, snapshot, deltas))
        # Whoever looks at a checkpoint soon asks for its parent, to see what changed.
        before = Moment(parent := last.parent or "", deltas[-2], self._advanced(id, snapshot, deltas[:-1]))
        self._moments.put(parent, before)
        return self.after(before, id, last)

    def after(self, parent: Moment, id: str, record: StepRecord) -> Moment:
        return Moment(id, record, self._advanced(id, parent.document, [record]))

    def _advanced(self, id: str, document: Document, records: list[StepRecord]) -> Document:
        try:
            return advanced(document, records)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self._broken(id, f"its changes do not fit the state before it ({error!r})") from error

    def _broken(self, id: str, why: str) -> DamagedError:
        return DamagedError(f"Checkpoint {id} in {self.ledger.name} is damaged: {why}.")

    def topology(self, moment: Moment) -> Topology:
        key = moment.document["topology"]
        if key not in self._topologies:
            body = self.ledger.get(TopologyRecord, split_checkpoint_id(moment.id)[0], key)
            if body is None:
                raise self._broken(moment.id, "its topology is missing")
            self._topologies[key] = body.topology
        return self._topologies[key]

    def lineage(self, info: RunInfo) -> Iterator[tuple[RunInfo, int, int]]:
        """The stretches of other runs' checkpoints that a rehydrated run inherits, newest first."""
        origin = info.branches[0].origin
        seen = set()
        while origin is not None and origin not in seen:
            seen.add(origin)
            run, number = split_checkpoint_id(origin)
            try:
                info = info if info.id == run else read_run(self.ledger, run)
            except NotFoundError:
                return
            branch = info.branches[info.branch_of(number) - 1]
            yield info, branch.first, number
            origin = branch.origin

    def checkpoints(self, run: str) -> list[CheckpointInfo]:
        """What a run inherited, then its own of all branches. A parent always comes before its children."""
        info = read_run(self.ledger, run)
        stretches = [*reversed(list(self.lineage(info))), (info, 0, max(info.next_number - 1, 0))]
        return list(chain.from_iterable(starmap(self._headers, stretches)))

    def _headers(self, info: RunInfo, first: int, last: int) -> list[CheckpointInfo]:
        raw = self.ledger.raw(StepRecord, info.id, first=number_key(first), last=number_key(last))
        prefix = checkpoint_id(info.id, 0)[:-1]
        return [
            info_of(prefix + (record.key.lstrip("0") or "0"), header)  # its checksum vouches for its key
            if type(header) is StepHeader
            else _damaged_info(info, self.ledger.number(record))
            for record, header in zip(raw, self.ledger.open_each(StepHeader, raw, unpack=False), strict=True)
        ]
