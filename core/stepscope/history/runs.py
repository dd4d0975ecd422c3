"""Runs and their branches, as history knows them."""

from dataclasses import dataclass

from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.ids import checkpoint_id, split_checkpoint_id
from stepscope.history.record_store import RecordStore
from stepscope.history.records import (
    BranchRecord,
    DeletedRecord,
    Failure,
    RunRecord,
    Status,
    StatusRecord,
    StepHeader,
    StepRecord,
)

DEFAULT_LIMIT = 10_000


@dataclass(frozen=True)
class RunInfo:
    """A run as its records describe it now: its branches, its head and its status."""

    id: str
    record: RunRecord
    branches: list[BranchRecord]
    """The branch numbered 1 is first."""
    head: str
    step: int
    next_number: int
    status: Status
    last_status: StatusRecord | None
    statuses: int
    """How many status records it has."""
    owned: bool
    interrupted: bool
    """Its owner ended without storing a final status."""
    head_damage: str = ""
    """Why its newest checkpoint cannot be read, if it cannot. Then `step` is only an estimate."""
    is_deleted: bool = False
    """Then it is not listed and cannot go on. What is left of it is there for other runs."""
    killed: bool = False
    """Its process was killed where it stands. That leaves no record, so only whoever did it knows."""

    @property
    def branch(self) -> int:
        return len(self.branches)

    @property
    def is_trial_fork(self) -> bool:
        """Then nobody is waiting for it, and it is no command's default."""
        return self.branches[-1].redo.is_trial

    @property
    def failures(self) -> list[Failure]:
        if self.last_status and self.status is Status.FAILED:
            return self.last_status.failures
        return []

    @property
    def reason(self) -> str:
        if self.last_status and self.last_status.status is self.status:
            return self.last_status.reason
        return ""

    @property
    def limit(self) -> int:
        return self.last_status.limit if self.last_status else DEFAULT_LIMIT

    def branch_of(self, number: int) -> int:
        return max((n for n, branch in enumerate(self.branches, 1) if branch.first <= number), default=1)


@dataclass(frozen=True)
class RunSummary:
    """One line in the list of a store's runs."""

    id: str
    workflow: str
    status: Status | None
    """None if the run is damaged."""
    step: int
    head: str
    """The id of the checkpoint that it would resume from."""
    damage: str = ""
    """Why the run cannot be read, if it cannot."""


def run_summaries(record_store: RecordStore) -> list[RunSummary]:
    summaries = []
    for run, record in run_records(record_store).items():
        try:
            info = read_run(record_store, run)
        except DamagedError as error:
            summaries.append(RunSummary(run, record.workflow, None, 0, "", str(error)))
        except NotFoundError as error:
            if run in run_records(record_store):  # else another process has just pruned it
                summaries.append(RunSummary(run, record.workflow, None, 0, "", f"{error} Its index is damaged."))
        else:
            if info.is_deleted:
                continue
            status = None if info.head_damage else info.status
            summaries.append(RunSummary(run, record.workflow, status, info.step, info.head, info.head_damage))
    return summaries


def run_records(record_store: RecordStore) -> dict[str, RunRecord]:
    """Oldest first, by the store's order rather than by any clock. A damaged record hides no other run."""
    records = sorted(record_store.raw(RunRecord), key=lambda record: record.position)
    runs = {}
    for record, body in zip(records, record_store.open_each(RunRecord, records), strict=True):
        if isinstance(body, DamagedError):
            body = RunRecord("(damaged)", record.run, 0)
        runs[record.run] = body
    return runs


def script_of(target: str) -> str:
    """A run's target without a script's arguments."""
    return target.partition(" -- ")[0]


def find_run(record_store: RecordStore, text: str) -> str:
    """The id of the one run that begins with `text`."""
    matching = [record.run for record in record_store.raw(RunRecord) if text and record.run.startswith(text)]
    if len(matching) > 1:
        raise NotFoundError(f"{text!r} could be any of the runs {', '.join(matching)}.")
    if not matching:
        raise NotFoundError(f"There is no run {text!r} in {record_store.name}.")
    return matching[0]


def read_run(record_store: RecordStore, run: str) -> RunInfo:
    record = None
    if isinstance(run, str) and run.isascii():
        record = record_store.get(RunRecord, run, "run")
    if record is None:
        raise NotFoundError(f"There is no run {run!r} in {record_store.name}.")
    # An owner writes its last status before it releases its lease, so this order never mistakes an end for a crash.
    owned = record_store.call(record_store.store.is_leased, run)
    status_records = record_store.read(StatusRecord, run, limit=1, reverse=True)
    newest = record_store.raw(StepRecord, run, limit=1, reverse=True)
    branch_records = record_store.read(BranchRecord, run)
    if not branch_records or record_store.number(branch_records[-1][0]) != len(branch_records):
        raise DamagedError(f"Run {run} in {record_store.name} is damaged: a branch record is missing.")
    branches = [branch for _, branch in branch_records]
    branch = branches[-1]
    last_status = status_records[0][1] if status_records else None

    next_number = branch.first
    if newest:
        next_number = max(next_number, record_store.number(newest[0]) + 1)
    if last_status is not None:
        head_run, head_number = split_checkpoint_id(last_status.head)
        if head_run == run:
            next_number = max(next_number, head_number + 1)
    head = branch.origin or ""
    step = branch.step
    head_damage = ""
    if next_number > branch.first:
        head = checkpoint_id(run, next_number - 1)
        step = branch.step + next_number - branch.first
        if branch.origin is None:  # its first checkpoint is step 0
            step -= 1
        if newest and record_store.number(newest[0]) == next_number - 1:
            header = record_store.open_each(StepHeader, newest, unpack=False)[0]
            if isinstance(header, StepHeader):
                step = header.step
            else:
                head_damage = str(header)

    # A stored status counts only if the run has not moved since.
    status = Status.RUNNING
    if last_status is not None and (last_status.head, last_status.branch) == (head, len(branches)):
        status = last_status.status
    interrupted = status is Status.RUNNING and not owned
    if interrupted:
        status = Status.PAUSED
    statuses = 0
    if status_records:
        statuses = record_store.number(status_records[0][0]) + 1
    is_deleted = last_status is None and bool(record_store.raw(DeletedRecord, run))
    return RunInfo(
        run,
        record,
        branches,
        head,
        step,
        next_number,
        status,
        last_status,
        statuses,
        owned,
        interrupted,
        head_damage,
        is_deleted,
    )
