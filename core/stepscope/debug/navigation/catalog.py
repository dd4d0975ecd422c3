"""What a store holds, kept up to date while this or any other process writes to it."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.request_index import RequestIndex
from stepscope.debug.navigation.tree import HistoryTree, Segment
from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.call_records import AttemptRecord
from stepscope.history.effects import has_calls, is_of_tree
from stepscope.history.ids import number_key
from stepscope.history.marks import read_marks, read_run_names
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import (
    STORE,
    AnswerRecord,
    BranchRecord,
    DeletedRecord,
    Failure,
    MarkRecord,
    PruneRecord,
    RefusalRecord,
    RequestRecord,
    SnapshotRecord,
    Status,
    StatusRecord,
    StepRecord,
)
from stepscope.history.requests import StoredRequest, read_request, read_requests
from stepscope.history.run_numbers import read_run_numbers
from stepscope.history.runs import RunInfo, read_run, run_records
from stepscope.history.store import Record, quick_count
from stepscope.history.trials import TRIAL_KINDS, Trial, read_trials

_PAGE = 200
_RETURN_SECONDS = 60  # an owner that lost its connection may be back within this
_REQUEST_KINDS = (RequestRecord.kind, AnswerRecord.kind, RefusalRecord.kind)


class Catalog:
    """An index of a store's runs, branches, requests and marks. `refresh` adds what was written since."""

    def __init__(self, record_store: RecordStore, is_old: Callable[[RunInfo], bool] | None = None) -> None:
        """A run that `is_old` comes before the others, although it was stored after them."""
        self.record_store = record_store
        self._is_old = is_old
        self.version = 0
        """Grows whenever anything here changes."""
        self._numbers: dict[str, int] = {}
        self._last_number = 0
        self._owner_lost_at: dict[str, float] = {}
        self._killed: dict[str, RunInfo] = {}
        self._read_all(record_store.call(record_store.store.cursor), {})

    def _read_all(self, cursor: int, unchanged: dict[str, RunInfo]) -> None:
        """Those of the `unchanged` runs that are still there are not read again."""
        record_store = self.record_store
        self.reader = Reader(record_store)
        self.runs: dict[str, RunInfo] = {}
        """Oldest first."""
        self.deleted: dict[str, RunInfo] = {}
        """The deleted runs of which something is left for other runs."""
        self.problems: dict[str, str] = {}
        """Why something cannot be read: by a run's id, under `requests`, or by a record's kind and run."""
        self.request_index = RequestIndex()
        self.requests = self.request_index.by_id
        self.open_requests = self.request_index.open
        self.marks: dict[str, MarkRecord] = {}
        self.failures: dict[str, list[Failure]] = {}
        """By the checkpoint whose next step failed. Like `marks`, only for the trees that were asked for."""
        self._trees: dict[str, HistoryTree] = {}
        self._calls: dict[str, CallIndex] = {}
        self._trials: dict[str, list[Trial]] = {}
        self._with_calls: set[str] = set()
        self._cursor = cursor
        self.names = read_run_names(record_store)
        """What people have called runs."""
        numbers = read_run_numbers(record_store, run_records(record_store))
        for run, number in numbers.by_run.items():
            self._give_number(run, number)
            if run in unchanged:
                self.runs[run] = unchanged[run]
                self.request_index.set_attended(run, not unchanged[run].is_trial_fork)
            else:
                self._read_run(run)
        self._last_number = max(self._last_number, numbers.last)
        self._put_old_runs_first()
        try:
            for request in read_requests(record_store):
                self.request_index.add(request)
        except DamagedError:  # then one by one, so that a bad one hides no other
            for record in sorted(record_store.raw(RequestRecord), key=lambda record: record.position):
                self._apply(record)

    def _put_old_runs_first(self) -> None:
        if is_old := self._is_old:
            self.runs = dict(sorted(self.runs.items(), key=lambda pair: not is_old(pair[1])))

    def _give_number(self, run: str, least: int = 1) -> None:
        if run not in self._numbers:
            self._last_number = max(self._last_number + 1, least)
            self._numbers[run] = self._last_number

    def is_run(self, id: str) -> bool:
        """Whether it is a listed run's id, even a damaged one's."""
        return id in self.runs or (id in self.problems and id in self._numbers)

    def run_number(self, run: str) -> str:
        """As in `run 3`, whatever it was named."""
        return f"run {self._numbers.get(run, run)}"

    def run_name(self, run: str) -> str:
        """For within a sentence."""
        if run in self.names:
            return f"“{self.names[run]}”"
        is_gone = run in self._numbers and run not in self.runs and run not in self.problems
        return f"deleted {self.run_number(run)}" if is_gone else self.run_number(run)

    def run_title(self, run: str) -> str:
        """For a heading or a list."""
        return self.names.get(run) or self.run_name(run).capitalize()

    def branch_name(self, segment: Segment) -> str:
        mark = self.marks.get(segment.subject)
        if mark:
            return mark.text
        if segment.previous_turn:
            return f"Branch {segment.number}, turn {segment.turn}"
        return f"Branch {segment.number}"

    def _read_run(self, run: str) -> bool:
        before = self.runs.get(run)
        try:
            info = read_run(self.record_store, run)
        except (DamagedError, NotFoundError) as error:
            self.problems[run] = str(error)
            return False
        self._give_number(run)
        self.request_index.set_attended(run, not (info.is_trial_fork or info.is_deleted))
        if info.is_deleted:
            self.runs.pop(run, None)
            self.deleted[run] = info
        else:
            self.deleted.pop(run, None)
            self.runs[run] = info
            self._mark_if_killed(run)
        return self.runs.get(run) != before

    def note_killed(self, run: str) -> None:
        """A kill leaves no record, so the store would go on saying that the run is paused or waiting."""
        if run in self.runs and self.runs[run].status in (Status.RUNNING, Status.PAUSED, Status.WAITING):
            self._killed[run] = self.runs[run]
            self._mark_if_killed(run)
            self.version += 1

    def _mark_if_killed(self, run: str) -> None:
        """Until the run moves, or is taken up again."""
        if (killed := self._killed.get(run)) is None:
            return
        now = self.runs[run]
        has_moved = (now.head, now.branch, now.statuses) != (killed.head, killed.branch, killed.statuses)
        if has_moved or (now.owned and not killed.owned):
            del self._killed[run]
        else:
            self._killed[run] = now
            self.runs[run] = replace(now, killed=True)

    def refresh(self) -> bool:
        """Whether anything changed."""
        records = list(self.record_store.until_now(self._cursor))
        if any(record.kind == PruneRecord.kind for record in records):
            self.version += 1
            # Pruning leaves the head and the status of each run that it keeps.
            changed_runs = {record.run for record in (*records, *self.record_store.raw(DeletedRecord))}
            self._read_all(records[-1].position, {id: run for id, run in self.runs.items() if id not in changed_runs})
            return True
        # An owner's death leaves no record, so owned runs are looked at every time.
        runs = [
            *(record.run for record in records if record.run != STORE and not is_of_tree(record)),
            *self._runs_with_changed_lease(),
        ]
        changed = [self._read_run(run) for run in dict.fromkeys(runs)]
        for record in records:
            self._apply(record)
            self._cursor = record.position  # only now, as the store may have gone away meanwhile
        if records or any(changed):
            self._put_old_runs_first()
            self.version += 1
        return bool(records) or any(changed)

    def _runs_with_changed_lease(self) -> list[str]:
        now = time.monotonic()
        is_leased = self.record_store.store.is_leased
        self._owner_lost_at = {run: at for run, at in self._owner_lost_at.items() if now - at < _RETURN_SECONDS}
        watched = ((run, info) for run, info in self.runs.items() if info.owned or run in self._owner_lost_at)
        changed = [run for run, info in watched if self.record_store.call(is_leased, run) != info.owned]
        self._owner_lost_at |= {run: now for run in changed if self.runs[run].owned}
        return changed

    def _apply(self, record: Record) -> None:
        try:
            self._apply_or_raise(record)
        except (DamagedError, NotFoundError) as error:
            if record.kind in _REQUEST_KINDS:
                self.problems["requests"] = str(error)
            else:
                self.problems[f"{record.kind} of {record.run}"] = str(error)

    def _apply_or_raise(self, record: Record) -> None:
        info = self.runs.get(record.run) or self.deleted.get(record.run)
        tree = self._trees.get(info.record.root) if info else None
        if record.kind == AttemptRecord.kind:
            self._with_calls.add(record.run)
        elif record.kind == MarkRecord.kind:
            self._note_name(record.run)
        if record.kind in _REQUEST_KINDS:
            self.request_index.add(read_request(self.record_store, record.key.partition("_")[0]))
        elif record.kind in TRIAL_KINDS:
            self._trials.pop(record.run, None)
        elif is_of_tree(record) and record.run in self._calls:
            self._calls[record.run].add_record(record)
        elif tree is None:
            return
        elif record.kind == StepRecord.kind:
            tree.add_checkpoint(record.run, self.record_store.number(record))
        elif record.kind == BranchRecord.kind:
            tree.add_branch(
                record.run, self.record_store.number(record), self.record_store.open(BranchRecord, [record])[0]
            )
        elif record.kind == StatusRecord.kind:
            self._note_failures([record])
        elif record.kind == MarkRecord.kind:
            self.marks = {subject: mark for subject, mark in self.marks.items() if not subject.startswith(record.run)}
            self.marks |= read_marks(self.record_store, record.run)

    def _note_name(self, run: str) -> None:
        self.names.pop(run, None)
        self.names |= read_run_names(self.record_store, run)

    def _note_failures(self, records: list[Record]) -> None:
        for status in self.record_store.open_each(StatusRecord, records):
            if isinstance(status, StatusRecord) and status.failures:
                self.failures[status.head] = status.failures

    def run(self, run: str) -> RunInfo:
        if run in self.deleted:
            return self.deleted[run]
        if run not in self.runs:
            raise NotFoundError(self.problems.get(run, f"There is no run {run} in {self.record_store.name}."))
        return self.runs[run]

    def is_trial_fork(self, run: str) -> bool:
        return run in self.runs and self.runs[run].is_trial_fork

    def newest_run(self) -> str | None:
        """A trial's fork only if there is no other run, as in the export of one."""
        ordinary = (id for id, run in reversed(self.runs.items()) if not run.is_trial_fork)
        return next(ordinary, None) or next(reversed(self.runs), None)

    def waiting_requests(self) -> list[StoredRequest]:
        """The open requests, without those at which a trial has left its forks. Oldest first."""
        return self.request_index.waiting()

    @property
    def waiting_count(self) -> int:
        return self.request_index.waiting_count

    def open_requests_of(self, run: str) -> list[StoredRequest]:
        return self.request_index.open_of(run)

    def tree(self, run: str) -> HistoryTree:
        """The tree that a run belongs to. It grows with `refresh`."""
        root = self.run(run).record.root
        if root not in self._trees:
            tree = HistoryTree(root)
            family = [id for id, info in (self.deleted | self.runs).items() if info.record.root == root]
            branches = [pair for id in family for pair in self.record_store.read(BranchRecord, id)]
            for record, branch in sorted(branches, key=lambda pair: pair[0].position):
                tree.add_branch(record.run, self.record_store.number(record), branch)
            for id in family:
                self._list_checkpoints(tree, id)
                self._note_failures(self.record_store.raw(StatusRecord, id))
                self.marks |= read_marks(self.record_store, id)
            if has_calls(self.record_store, root):
                self._with_calls.add(root)
            self._trees[root] = tree
        return self._trees[root]

    def calls(self, root: str) -> CallIndex:
        """Of a whole tree. It grows with `refresh`."""
        if root not in self._calls:
            self._calls[root] = CallIndex(self.record_store, root)
        return self._calls[root]

    def trials(self, root: str) -> list[Trial]:
        """Of a whole tree, oldest first."""
        if root not in self._trials:
            self._trials[root] = read_trials(self.record_store, root)
        return self._trials[root]

    def has_calls(self, root: str) -> bool:
        """Of a tree that has been asked for."""
        return root in self._with_calls

    def is_current(self, tree: HistoryTree) -> bool:
        """False once the store was pruned, after which every tree is read anew."""
        return self._trees.get(tree.root) is tree

    def known_segments(self) -> list[Segment]:
        return [segment for tree in self._trees.values() for segment in tree.segments]

    def _list_checkpoints(self, tree: HistoryTree, run: str) -> None:
        """A gap is followed by a snapshot, so only the checkpoint before each snapshot needs looking for."""
        record_store = self.record_store
        end = self.run(run).next_number  # later ones come through refresh, after their branches
        starts = [record_store.number(record) for record in record_store.raw(StepRecord, run, limit=1)]
        if starts and starts[0] < end:
            stored = record_store.call(quick_count, record_store.store, StepRecord.kind, run, number_key(end - 1))
            if stored == end - starts[0]:
                tree.add_checkpoints(run, starts[0], end - 1)
                return
        while starts and (page := record_store.raw(SnapshotRecord, run, first=number_key(starts[-1] + 1), limit=_PAGE)):
            starts += map(record_store.number, page)
        for first, stop in pairwise([*(start for start in starts if start < end), end]):
            for last in record_store.raw(
                StepRecord, run, first=number_key(first), last=number_key(stop - 1), limit=1, reverse=True
            ):
                tree.add_checkpoints(run, first, record_store.number(last))

    def earlier_answer(self, request: StoredRequest) -> StoredRequest | None:
        """The same question as another branch of its history last answered it."""
        root = self.run(request.run).record.root
        for other in self.request_index.asked_at_same_place(request):
            if other.answer is None or other.answer.closed or other.run not in self.runs:
                continue
            if self.runs[other.run].record.root == root and other.record.data == request.record.data:
                return other
        return None
