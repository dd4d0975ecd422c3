"""The one owner of a run writes its history through a Writer."""

import time
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from stepscope.errors import StoreError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointDocument, advance, changes_of
from stepscope.history.ids import checkpoint_id, number_key, request_id
from stepscope.history.packing import INLINE_BYTES, MAX_UNFOLDED_BYTES, Packer
from stepscope.history.reader import SNAPSHOT_EVERY
from stepscope.history.record_store import RecordStore, is_intact, record_of
from stepscope.history.records import (
    BranchRecord,
    CallRecord,
    Failure,
    HandlerCall,
    RequestRecord,
    RunRecord,
    SnapshotRecord,
    Status,
    StatusRecord,
    StepRecord,
    TopologyRecord,
)
from stepscope.history.runs import RunInfo
from stepscope.history.store import RUN, Lease, Record, run_gone_error
from stepscope.history.stores.pending_call_log import call_log_of
from stepscope.values.changes import Change
from stepscope.values.tree import dumps

# A step that rewrites a large value brings the next snapshot forward, so that loading stays cheap.
_SNAPSHOT_AFTER_BYTES = 4 * 2**20
_LARGEST_NOTE = 2**16


def _refuse_if_too_large(what: str, size: int) -> None:
    if size > MAX_UNFOLDED_BYTES:
        raise StoreError(
            f"{what} is {size // 2**20:,} MB of JSON, which is more than the limit of "
            f"{MAX_UNFOLDED_BYTES // 2**20:,} MB for a checkpoint."
        )


class Writer:
    """The holder of a run's lease, which queues its records and stores them at `flush`, all or none.

    After a failed flush, call `continue_from`.
    """

    def __init__(self, record_store: RecordStore, run: str, shared_lease: Lease | None = None) -> None:
        """It takes the run's lease, unless it is given one that several processes share."""
        self.is_released = False
        self.record_store = record_store
        self.run = run
        self.branch = 0
        self._statuses = 0
        self._count_from(0)
        self.lease = shared_lease or record_store.call(record_store.store.acquire, run)
        self._packer = Packer()
        self._queued: list[Record] = []
        # Those who share a lease must see each other's calls, so theirs go straight to the store.
        self._call_log = None if shared_lease else call_log_of(record_store.store, self.lease)
        self._noted: list[Record] = []
        """The calls that are in the pending call log, and not yet in the store."""
        self._is_call_log_used = False
        self._since_snapshot = SNAPSHOT_EVERY
        self._bytes_since_snapshot = 0
        self._document_bytes: int | None = None
        """At least the size of the document, if that has been measured on this branch."""

    def continue_from(self, info: RunInfo) -> None:
        """`info` must have been read while holding the lease."""
        self.branch = info.branch
        self.continue_statuses_from(info)
        self._count_from(info.next_number)
        self._queued.clear()
        if self._call_log is not None and (notes := self._call_log.read()):
            prefix = self._call_keys()["first"]
            self._is_call_log_used = True
            self._noted = [note for note in notes if note.key.startswith(prefix) and is_intact(note)]
        self._start_afresh()

    def continue_statuses_from(self, info: RunInfo) -> None:
        self._statuses = info.statuses

    @property
    def has_queued(self) -> bool:
        return bool(self._queued)

    def _start_afresh(self) -> None:
        self._packer = Packer()
        self._since_snapshot = SNAPSHOT_EVERY
        self._document_bytes = None

    def _count_from(self, number: int) -> None:
        self.next_number = number
        self.next_id = checkpoint_id(self.run, number)

    def add(self, record: Record) -> None:
        self._queued.append(record)

    def add_topology(self, topology: Topology) -> None:
        self.add(record_of(self.run, topology.digest(), TopologyRecord(topology)))

    def add_branch(self, branch: BranchRecord) -> None:
        self.branch += 1
        self.add(record_of(self.run, number_key(self.branch), branch))
        self._start_afresh()

    def add_request(self, slot: str, request: RequestRecord) -> None:
        pack = self._packer.pack
        packed = replace(request, data=pack(request.data), prefill=pack(request.prefill))
        self.add(record_of(self.run, request_id(self.run, self.branch, slot), packed))

    def add_status(
        self, status: Status, head: str, limit: int, reason: str = "", failures: Sequence[Failure] = ()
    ) -> None:
        packed = [self._packed_failure(each) for each in failures]
        body = StatusRecord(status, head, self.branch, limit, time.time(), reason, packed)
        self.add(record_of(self.run, number_key(self._statuses), body))
        self._statuses += 1

    def _packed_failure(self, failure: Failure) -> Failure:
        pack = self._packer.pack
        frames = [replace(frame, locals=pack(frame.locals)) for frame in failure.frames]
        return replace(failure, input=UNSET if failure.input is UNSET else pack(failure.input), frames=frames)

    def add_checkpoint(self, step: StepRecord, document: CheckpointDocument) -> str:
        """Also turns `document` from the parent's into this checkpoint's."""
        id = self.next_id
        key = number_key(self.next_number)
        changes = changes_of(step)
        advance(document, step, changes)
        if changes:
            self._packer.track_changes(changes)
        record = record_of(self.run, key, step)
        self._check_size(record, document)
        self._bytes_since_snapshot += len(record.body)
        self._queued.append(
            record if len(record.body) <= INLINE_BYTES else record_of(self.run, key, self._pack_step(step))
        )
        self._since_snapshot += 1
        if self._since_snapshot >= SNAPSHOT_EVERY or self._bytes_since_snapshot > _SNAPSHOT_AFTER_BYTES:
            self.add(record_of(self.run, key, SnapshotRecord(self._packer.pack_document(document))))
            self._since_snapshot = 0
            self._bytes_since_snapshot = 0
        self._count_from(self.next_number + 1)
        self._noted = []
        return id

    def _check_size(self, record: Record, document: CheckpointDocument) -> None:
        """A reader refuses more. A document grows by no more than its records, so it is seldom measured."""
        _refuse_if_too_large("What the step sent and changed", len(record.body))
        if self._document_bytes is not None:
            self._document_bytes += len(record.body)
        if self._document_bytes is None or self._document_bytes > MAX_UNFOLDED_BYTES:
            self._document_bytes = len(dumps(document))
            _refuse_if_too_large("The state of the run", self._document_bytes)

    def _call_keys(self) -> dict[str, str]:
        prefix = f"{number_key(self.next_number)}-{self.branch}-"
        return {"first": prefix, "last": prefix + "~"}

    def store_call(self, finished: CallRecord) -> None:
        """It is safe from a killed process when this returns."""
        key = self._call_keys()["first"] + number_key(finished.call.delivery)
        record = record_of(self.run, key, finished)
        if self._call_log is not None and len(record.body) <= _LARGEST_NOTE:
            self._is_call_log_used = True
            self._call_log.append(record)
            self._noted.append(record)
            return
        _refuse_if_too_large(f"What {finished.call.executor} sent and changed", len(record.body))
        if len(record.body) > INLINE_BYTES:
            sends = [self._packer.pack(value) for value in finished.sends]
            call = self._pack_call(finished.call)
            shared = self._pack_changes(finished.shared)
            record = record_of(self.run, key, replace(finished, call=call, sends=sends, shared=shared))
        self._queued.append(record)
        self.flush()

    def _stored_calls(self) -> list[Record]:
        if self._noted:
            self._append([], {})
        return self.record_store.raw(CallRecord, self.run, **self._call_keys())

    def finished_calls(self) -> list[CallRecord]:
        """The calls stored for the step that has not been committed."""
        return self.record_store.open(CallRecord, self._stored_calls())

    def forget_calls(self, deliveries: set[int]) -> None:
        doomed = [record for record in self._stored_calls() if int(record.key.rpartition("-")[2]) in deliveries]
        if doomed:
            self.record_store.call(self.record_store.store.delete, doomed, (), None)

    def flush(self) -> None:
        records = self._queued
        self._queued = []
        self._append(records, self._packer.take_blobs())

    def _append(self, records: list[Record], blobs: dict[str, bytes]) -> None:
        """Noted calls go with it, unless their step's checkpoint has made them needless."""
        self.record_store.call(
            self.record_store.store.append, self._noted + records if self._noted else records, blobs, self.lease
        )
        if self._is_call_log_used and self._call_log is not None:
            self._noted = []
            self._is_call_log_used = False
            self._call_log.clear()

    def check_run_is_stored(self) -> None:
        """For a run that waits. It writes nothing, so no write would show that it has been deleted."""
        found = self.record_store.raw(RunRecord, self.run, first=RUN, last=RUN)
        if not (found and found[0].body):
            raise run_gone_error(self.record_store.name, self.run)

    def release(self) -> None:
        self.is_released = True
        if self._call_log is not None:
            self._call_log.close()
        self.record_store.call(self.record_store.store.release, self.lease)

    def _pack_changes(self, changes: list[Change]) -> list[Change]:
        return changes and [Change(each.op, each.path, self._packer.pack(each.value), each.span) for each in changes]

    def _pack_call(self, call: HandlerCall) -> HandlerCall:
        if not (call.changes or call.outputs or call.notes):
            return call
        pack = self._packer.pack
        notes = call.notes and [replace(note, text=pack(note.text), data=pack(note.data)) for note in call.notes]
        return replace(call, changes=self._pack_changes(call.changes), outputs=[*map(pack, call.outputs)], notes=notes)

    def _pack_step(self, step: StepRecord) -> StepRecord:
        pack = self._packer.pack
        return replace(
            step,
            changes=self._pack_changes(step.changes),
            calls=[self._pack_call(call) for call in step.calls],
            messages=[replace(each, value=pack(each.value), request=pack(each.request)) for each in step.messages],
        )
