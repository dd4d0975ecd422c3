"""The life of a run: its lease, its branches, its status and its limit. No other code writes any of these."""

import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Literal, Self

from stepscope.diagnostics import log, log_error
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import BranchRecord, Failure, Redo, RunRecord, Status
from stepscope.history.requests import closing, read_requests
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import RUN, Lease
from stepscope.history.writer import Writer
from stepscope.runtime.branch import Branch
from stepscope.runtime.events import RunError
from stepscope.runtime.failures import failure_of
from stepscope.values.tree import storable_text


def check_limit(limit: int) -> None:
    if type(limit) is not int or limit < 0:
        raise StepscopeError(f"max_supersteps must be a whole number that is not negative, not {limit!r}.")


def new_run_id() -> str:
    return secrets.token_hex(5)


class RunLifecycle:
    """The owner of one run in the store, on every engine and every runner.

    It holds the run's lease from `create` or `take_over` until the run ends or is released. A branch from
    `start_branch`, `fork` or `resume_branch` is only queued, and becomes the run's with `enter`.
    It has no lock: whoever uses it from several threads must bring one.
    """

    branch: Branch
    """Set by `enter`."""
    _newest_branch: BranchRecord
    """Of a run that was taken over."""

    def __init__(self, record_store: RecordStore, limit: int, id: str = "") -> None:
        check_limit(limit)
        self.record_store = record_store
        self.limit = limit
        self.id = id or new_run_id()
        self.has_branch = False
        self.is_restoring = False
        """While it is, a fork is queued that must not be stored yet, so no status is either."""
        self.changes: list[str] = []
        """How the code differs from that of the checkpoint that the run went back to."""
        self.ending: Status | None = None
        self.reason = ""
        self.error: RunError | None = None
        self._writer: Writer | None = None
        self.root = self.id
        """The run whose start began its history."""
        self.thread = ""
        """As in RunRecord."""
        self.after = ""
        """As in BranchRecord."""
        self._origin: CheckpointData | None = None
        self._head_taken_over = ""
        self._last_status: tuple[Status, str, int] | None = None
        """With its head and its branch."""

    @classmethod
    def under_lease(cls, record_store: RecordStore, lease: Lease, info: RunInfo) -> Self:
        """For a run whose lease several processes share, as a fleet's workers do. `info` was read under it."""
        run = cls(record_store, info.limit, info.id)
        run._writer = Writer(record_store, info.id, lease)
        run._continue_from(info)
        return run

    @property
    def has_lease(self) -> bool:
        return self._writer is not None

    @property
    def writer(self) -> Writer:
        if self._writer is None:
            raise StepscopeError(f"Run {self.id} was closed meanwhile.")
        return self._writer

    @property
    def head(self) -> str:
        """Empty until a new run has its first checkpoint."""
        return self.branch.position.head if self.has_branch else self._head_taken_over

    @property
    def step(self) -> int:
        return self.branch.position.step if self.has_branch else 0

    @property
    def resting_status(self) -> Status:
        """The status that the run has while nobody drives it."""
        return self.ending or self.branch.resting_status

    # The lease

    def follow(self, previous: RunInfo, origin: CheckpointData, changes: Sequence[str] = ()) -> None:
        """Before `create`: make the run the next turn after `previous`, which has come as far as `origin`."""
        self.after = previous.id
        self.root = previous.record.root
        self._origin = origin
        self.changes = list(changes)

    def create(self, workflow: str, target: str, root: str = "") -> None:
        """Become the owner of a new run. `root` is the first run of the history that it branches from."""
        self.root = root or self.root
        self._writer = Writer(self.record_store, self.id)
        thread = storable_text(self.thread)
        record = RunRecord(storable_text(workflow), self.root, time.time(), storable_text(target), thread)
        self._writer.add(record_of(self.id, RUN, record))
        log.info("run %s is created", self.id)

    def take_over(self) -> RunInfo:
        """Become the owner of a stored run, or stay it, and drop whatever was queued."""
        with contextlib.ExitStack() as on_failure:
            if self._writer is None:
                self._writer = Writer(self.record_store, self.id)
                on_failure.callback(self.release)
            info = read_run(self.record_store, self.id)  # only under the lease, when nobody else can add to it
            if info.is_deleted:
                raise NotFoundError(f"Run {self.id} was deleted. What is left of it is the past of other runs.")
            self._continue_from(info)
            on_failure.pop_all()
        log.info("run %s is taken over at %s", self.id, info.head)
        return info

    def _continue_from(self, info: RunInfo) -> None:
        self.writer.continue_from(info)
        self.root = info.record.root
        self._newest_branch = info.branches[-1]
        self._head_taken_over = info.head
        self.catch_up(info)

    def catch_up(self, info: RunInfo) -> None:
        """Take note of the statuses that others who share the lease have stored."""
        self.writer.continue_statuses_from(info)
        last = info.last_status
        self._last_status = (last.status, last.head, last.branch) if last else None

    def release(self) -> None:
        writer = self._writer
        self._writer = None
        if writer is not None:
            log.info("run %s is released", self.id)
            writer.release()

    def hand_over(self) -> None:
        """Write no more, since the lease has passed to others."""
        self._writer = None

    # Branches

    def start_branch(self, redo: Redo) -> Branch:
        """The first branch of a run that is given an input. The engine adds the checkpoint that has it."""
        origin = self._origin
        if origin is None:
            record = BranchRecord("start", None, 0, 0, time.time(), redo=redo)
        else:
            record = BranchRecord("rehydrate", origin.id, origin.step, 0, time.time(), self.changes, redo, self.after)
        self.writer.add_branch(record)
        return Branch(self.writer, self.root, record, origin)

    def fork(
        self, how: Literal["restore", "rehydrate"], origin: CheckpointData, changes: list[str], redo: Redo
    ) -> Branch:
        """A new branch from a checkpoint. The requests that are open on the branch before are closed."""
        writer = self.writer
        if how == "restore":
            for request in read_requests(self.record_store, self.id):
                if request.is_open:
                    writer.add(closing(request))
        record = BranchRecord(how, origin.id, origin.step, writer.next_number, time.time(), changes, redo)
        writer.add_branch(record)
        log.info("run %s forks branch %d from %s (%s)", self.id, writer.branch, origin.id, how)
        return Branch(writer, self.root, record, origin)

    def resume_branch(self, head: CheckpointData) -> Branch:
        """The newest branch of a run that was taken over."""
        return Branch(self.writer, self.root, self._newest_branch, head, is_resumed=True)

    def enter(self, branch: Branch, changes: Sequence[str] = (), *, at_rest: bool = True) -> None:
        """Make `branch` the run's. With `at_rest` it is stored now, with a status; else with the next status."""
        if at_rest:
            self._store_status(branch.resting_status, branch.position.head, branch)
        self.branch = branch
        self.has_branch = True
        self.changes = list(changes)
        self.ending = None
        self.reason = ""
        self.error = None

    # The status

    def set_status(self, status: Status, *, even_if_same: bool = False) -> None:
        """Store what is queued, and the status if it is news. `running` holds from step to step, others for one."""
        if self._writer is None or self.is_restoring:
            return
        last = self._last_status
        if status is Status.RUNNING:
            is_same = last is not None and last[0] is Status.RUNNING
        else:
            is_same = last == (status, self.head, self._writer.branch)
        if even_if_same or not is_same:
            self._store_status(status, self.head, self._entered_branch())
        elif self.has_branch and self._writer.has_queued:
            self.branch.flush()

    def _entered_branch(self) -> Branch | None:
        return self.branch if self.has_branch else None

    def _store_status(
        self, status: Status, head: str, branch: Branch | None, reason: str = "", failures: Sequence[Failure] = ()
    ) -> None:
        self.writer.add_status(status, head, self.limit, reason, failures)
        (branch or self.writer).flush()
        self._last_status = status, head, self.writer.branch
        log.info("run %s is %s at %s", self.id, status, head)

    def rest(self) -> None:
        """Let other processes know that nobody is driving the run."""
        if self.has_lease and self.has_branch:
            self.set_status(self.branch.resting_status)

    def can_step(self) -> bool:
        """Whether there is a next step. If not, the run takes the status that says why."""
        if self._writer is None or self.is_restoring:
            return False
        if self.branch.has_work:
            return not self.end_if_at_limit()
        if not self.end_if_done():
            self.set_status(Status.WAITING)
            self.writer.check_run_is_stored()
        return False

    def end_if_at_limit(self) -> bool:
        if self.step < self.limit:
            return False
        self.end(Status.LIMIT_REACHED, f"The run reached its limit of {self.limit:,} supersteps.")
        return True

    def end_if_done(self) -> bool:
        """End the run if it has neither work nor a request."""
        if self.branch.has_work or self.branch.has_requests:
            return False
        if reason := self.branch.position.why_stuck():
            self.error = RunError(reason)
            self.end(Status.STUCK, reason)
        else:
            self.end(Status.FINISHED)
        return True

    def end(self, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        """Store the run's last status and release it. Without the lease, this does nothing."""
        if self._writer is None:
            return
        reason = storable_text(reason)
        self._store_status(status, self.head, self._entered_branch(), reason, failures)
        self.ending = status
        self.reason = reason
        self.release()

    def fail(self, failures: Sequence[Failure], error: RunError | None = None) -> None:
        """End the run because a step failed."""
        self.error = error or RunError(str(failures[0]), failures[0].executor, failures[0].traceback)
        self.end(Status.FAILED, str(self.error), failures)

    def fail_to_store(self, cause: StepscopeError, failure: Failure | None = None) -> None:
        """End the run because it could not be saved. It never raises, and keeps the error that came before."""
        log_error(f"saving run {self.id}", cause.__cause__ or cause)
        earlier = self.error
        self.error = RunError(f"{earlier}\n{cause}", earlier.executor) if earlier else RunError(str(cause))
        self.error.traceback = cause.traceback if isinstance(cause, RunError) else ""
        self.error.__cause__ = cause
        self.ending = Status.FAILED
        self.reason = storable_text(str(self.error))
        if self.has_branch:
            self.branch.roll_back()
        # The store may still be failing. Then the run looks interrupted, and resumes all the same.
        with contextlib.suppress(StepscopeError):
            if self.has_lease:
                head = self.take_over().head
                self._store_status(Status.FAILED, head, None, self.reason, [failure or failure_of("", cause)])
        with contextlib.suppress(StepscopeError):
            self.release()
