"""Runs and their branches, as history knows them."""

from dataclasses import dataclass

from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.record_store import RecordStore
from stepscope.history.records import (
    BranchRecord,
    Failure,
    RunRecord,
    Status,
    StatusRecord,
    StepHeader,
    StepRecord,
    checkpoint_id,
    split_checkpoint_id,
)

DEFAULT_LIMIT = 10_000


@dataclass(frozen=True)
class RunInfo:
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
    owned: bool
    interrupted: bool
    """Its owner vanished without saying how it stopped."""

    @property
    def branch(self) -> int:
        return len(self.branches)

    @property
    def failures(self) -> list[Failure]:
        return self.last_status.failures if self.last_status and self.status is Status.FAILED else []

    @property
    def reason(self) -> str:
        return self.last_status.reason if self.last_status and self.last_status.status is self.status else ""

    @property
    def limit(self) -> int:
        return self.last_status.limit if self.last_status else DEFAULT_LIMIT

    def branch_of(self, number: int) -> int:
        return max((n for n, branch in enumerate(self.branches, 1) if branch.first <= number), default=1)


@dataclass(frozen=True)
class RunSummary:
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
            summaries.append(RunSummary(run, record.workflow, info.status, info.step, info.head))
    return summaries


def run_records(record_store: RecordStore) -> dict[str, RunRecord]:
    """Oldest first, by the store's order rather than by any clock. A damaged record hides no other run."""
    records = sorted(record_store.raw(RunRecord), key=lambda record: record.position)
    return {
        record.run: RunRecord("(damaged)", record.run, 0) if isinstance(body, DamagedError) else body
        for record, body in zip(records, record_store.open_each(RunRecord, records), strict=True)
    }


def find_run(record_store: RecordStore, text: str) -> str:
    """The id of the one run that begins with `text`."""
    fitting = [record.run for record in record_store.raw(RunRecord) if text and record.run.startswith(text)]
    if len(fitting) > 1:
        raise NotFoundError(f"{text!r} could be any of the runs {', '.join(fitting)}.")
    if not fitting:
        raise NotFoundError(f"There is no run {text!r} in {record_store.name}.")
    return fitting[0]


def read_run(record_store: RecordStore, run: str) -> RunInfo:
    record = record_store.get(RunRecord, run, "run") if isinstance(run, str) and run.isascii() else None
    if record is None:
        raise NotFoundError(f"There is no run {run!r} in {record_store.name}.")
    # An owner writes its last status before it lets go, so this order never mistakes an end for a crash.
    owned = record_store.call(record_store.store.is_leased, run)
    said = record_store.read(StatusRecord, run, limit=1, reverse=True)
    newest = record_store.raw(StepRecord, run, limit=1, reverse=True)
    numbered = record_store.read(BranchRecord, run)
    if not numbered or record_store.number(numbered[-1][0]) != len(numbered):
        raise DamagedError(f"Run {run} in {record_store.name} is damaged: a branch record is missing.")
    branches = [branch for _, branch in numbered]
    branch = branches[-1]
    last = said[0][1] if said else None

    next_number = max(record_store.number(newest[0]) + 1 if newest else 0, branch.first)
    if last is not None and (head_of := split_checkpoint_id(last.head))[0] == run:
        next_number = max(next_number, head_of[1] + 1)
    head = branch.origin or ""
    step = branch.step
    if next_number > branch.first:
        head = checkpoint_id(run, next_number - 1)
        step = branch.step + next_number - branch.first
        body = record_store.open_each(StepHeader, newest, unpack=False)[0] if newest else None
        if isinstance(body, StepHeader) and record_store.number(newest[0]) == next_number - 1:
            step = body.step

    current = last is not None and (last.head, last.branch) == (head, len(branches))
    settled = last is not None and current and last.status is not Status.RUNNING
    status = last.status if last is not None and settled else Status.RUNNING if owned else Status.PAUSED
    statuses = record_store.number(said[0][0]) + 1 if said else 0
    return RunInfo(
        run, record, branches, head, step, next_number, status, last, statuses, owned, not (settled or owned)
    )
