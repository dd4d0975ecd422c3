"""One run's history, as a framework backend writes it: its branches, checkpoints and status."""

import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Literal

from stepscope.adapters.common.desk import Desk
from stepscope.adapters.common.snapshot import Cause, Draft, Scene
from stepscope.errors import StepscopeError
from stepscope.history.deliveries import MessageDelivery, in_flight
from stepscope.history.document import CheckpointData, empty_document
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import BranchRecord, Failure, RunRecord, Status
from stepscope.history.runs import read_run
from stepscope.history.writer import Writer
from stepscope.values.tree import clone, storable_text


class Recording:
    """It holds the run's lease from `begin`, `fork` or `resume` until the run ends. Those only queue records."""

    desk: Desk

    def __init__(self, record_store: RecordStore, limit: int, id: str = "") -> None:
        self.record_store = record_store
        self.limit = limit
        self.id = id or secrets.token_hex(5)
        self.writer: Writer | None = None
        self.document = empty_document("")
        self.head = ""
        self.step = 0
        self.flight: list[MessageDelivery] = []
        self.ending: Status | None = None
        self.reason = ""
        self.changes: list[str] = []
        self._status: Status | None = None
        self._topology = ""

    def create(self, workflow: str, target: str, root: str = "") -> Writer:
        writer = self.writer = Writer(self.record_store, self.id)
        record = RunRecord(storable_text(workflow), root or self.id, time.time(), storable_text(target))
        writer.add(record_of(self.id, "run", record))
        return writer

    def take_over(self) -> Writer:
        writer = self.writer = self.writer or Writer(self.record_store, self.id)
        writer.continue_from(read_run(self.record_store, self.id))
        return writer

    def begin(self, workflow: str, target: str) -> None:
        writer = self.create(workflow, target)
        writer.add_branch(BranchRecord("start", None, 0, 0, time.time()))
        self.desk = Desk(self.record_store, self.id, writer.branch)

    def fork(self, how: Literal["restore", "rehydrate"], checkpoint: CheckpointData, changes: list[str]) -> None:
        assert self.writer is not None
        self.writer.add_branch(
            BranchRecord(how, checkpoint.id, checkpoint.step, self.writer.next_number, time.time(), changes)
        )
        self.stand_at(checkpoint, changes)

    def stand_at(self, checkpoint: CheckpointData, changes: list[str]) -> None:
        assert self.writer is not None
        self.document = clone(checkpoint.document)
        self.head = checkpoint.id
        self.step = checkpoint.step
        self.flight = checkpoint.in_flight
        self.changes = changes
        self.ending = None
        self.reason = ""
        self._status = None
        self._topology = ""
        self.desk = Desk(self.record_store, self.id, self.writer.branch)

    def add(self, scene: Scene, cause: Cause, label: str = "") -> None:
        writer = self.writer
        assert writer is not None
        if (digest := scene.topology.digest()) != self._topology:
            writer.add_topology(scene.topology)
            self._topology = digest
        draft = Draft(writer.next_id, self.step + (cause == "step"), scene, self.document, self.flight)
        record = draft.record(self.head or None, writer.branch, cause, label)
        self.head = writer.add_checkpoint(record, self.document)
        self.step = record.step
        self.flight = in_flight(self.head, record)
        self.desk.keep_only(writer, self.document)
        scene.works = []
        scene.answers = {}

    @property
    def is_idle(self) -> bool:
        return bool(self.document["resume"]["idle"])

    @property
    def has_work(self) -> bool:
        return not self.is_idle or bool(self.desk.answers)

    @property
    def resting_status(self) -> Status:
        return self.ending or (Status.WAITING if self.document["requests"] and not self.has_work else Status.PAUSED)

    def note(self, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        """Store what is queued, and the status if that is news."""
        if self.writer is not None:
            if status is not self._status:
                self.writer.add_status(status, self.head, self.limit, reason, failures)
            self.writer.flush()
            self._status = status

    def end(self, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        if self.writer is not None:
            self.note(status, storable_text(reason), failures)
            self.ending = status
            self.reason = storable_text(reason)
            self.release()

    def fail_to_store(self, failure: Failure) -> None:
        """The store may still be failing; then the run looks interrupted, and resumes all the same."""
        with contextlib.suppress(StepscopeError):
            if self.writer is not None:
                info = read_run(self.record_store, self.id)
                self.writer.continue_from(info)
                self.head = info.head
                self.step = info.step
                self.end(Status.FAILED, str(failure), [failure])
        self.ending = Status.FAILED
        self.reason = str(failure)
        with contextlib.suppress(StepscopeError):
            self.release()

    def release(self) -> None:
        writer = self.writer
        self.writer = None
        if writer is not None:
            writer.release()
