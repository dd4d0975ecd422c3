"""One run's history, as a framework backend writes it: its branches, checkpoints and status."""

import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Literal

from stepscope.backends.foreign.desk import Desk
from stepscope.backends.foreign.scenes import Cause, Draft, Scene
from stepscope.errors import StepscopeError
from stepscope.history.deliveries import Delivery, in_flight
from stepscope.history.ledger import Ledger, record_of
from stepscope.history.moment import Moment, empty_document
from stepscope.history.records import BranchRecord, Failure, RunRecord, Status
from stepscope.history.runs import read_run
from stepscope.history.writer import Writer
from stepscope.values.tree import clone, storable_text


class Recording:
    """It holds the run's lease from `begin`, `fork` or `resume` until the run ends. Those only queue records."""

    desk: Desk

    def __init__(self, ledger: Ledger, limit: int, id: str = "") -> None:
        self.ledger, self.limit = ledger, limit
        self.id = id or secrets.token_hex(5)
        self.writer: Writer | None = None
        self.document = empty_document("")
        self.head, self.step = "", 0
        self.flight: list[Delivery] = []
        self.ending: Status | None = None
        self.reason = ""
        self.changes: list[str] = []
        self._status: Status | None = None
        self._topology = ""

    def create(self, workflow: str, target: str, root: str = "") -> Writer:
        writer = self.writer = Writer(self.ledger, self.id)
        record = RunRecord(storable_text(workflow), root or self.id, time.time(), storable_text(target))
        writer.add(record_of(self.id, "run", record))
        return writer

    def take_over(self) -> Writer:
        writer = self.writer = self.writer or Writer(self.ledger, self.id)
        writer.continue_from(read_run(self.ledger, self.id))
        return writer

    def begin(self, workflow: str, target: str) -> None:
        writer = self.create(workflow, target)
        writer.add_branch(BranchRecord("start", None, 0, 0, time.time()))
        self.desk = Desk(self.ledger, self.id, writer.branch)

    def fork(self, how: Literal["restore", "rehydrate"], moment: Moment, changes: list[str]) -> None:
        assert self.writer is not None
        self.writer.add_branch(BranchRecord(how, moment.id, moment.step, self.writer.next_number, time.time(), changes))
        self.stand_at(moment, changes)

    def stand_at(self, moment: Moment, changes: list[str]) -> None:
        assert self.writer is not None
        self.document, self.head, self.step = clone(moment.document), moment.id, moment.step
        self.flight, self.changes = moment.in_flight, changes
        self.ending, self.reason, self._status, self._topology = None, "", None, ""
        self.desk = Desk(self.ledger, self.id, self.writer.branch)

    def add(self, scene: Scene, cause: Cause, label: str = "") -> None:
        writer = self.writer
        assert writer is not None
        if (digest := scene.topology.digest()) != self._topology:
            writer.add_topology(scene.topology)
            self._topology = digest
        draft = Draft(writer.next_id, self.step + (cause == "step"), scene, self.document, self.flight)
        record = draft.record(self.head or None, writer.branch, cause, label)
        self.head, self.step = writer.add_checkpoint(record, self.document), record.step
        self.flight = in_flight(self.head, record)
        self.desk.keep_only(writer, self.document)
        scene.works, scene.answers = [], {}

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
            self.ending, self.reason = status, storable_text(reason)
            self.release()

    def fail_to_store(self, failure: Failure) -> None:
        """The store may still be failing; then the run looks interrupted, and resumes all the same."""
        with contextlib.suppress(StepscopeError):
            if self.writer is not None:
                info = read_run(self.ledger, self.id)
                self.writer.continue_from(info)
                self.head, self.step = info.head, info.step
                self.end(Status.FAILED, str(failure), [failure])
        self.ending, self.reason = Status.FAILED, str(failure)
        with contextlib.suppress(StepscopeError):
            self.release()

    def release(self) -> None:
        writer, self.writer = self.writer, None
        if writer is not None:
            writer.release()
