"""Decides which records stay when a store is pruned, or runs are deleted from it."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.document import script_run_number
from stepscope.history.effects import has_calls, is_of_tree
from stepscope.history.export import is_inherited
from stepscope.history.ids import checkpoint_id, number_key, run_of, split_checkpoint_id
from stepscope.history.marks import read_marks
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore, is_intact
from stepscope.history.records import CallRecord, MarkRecord, SnapshotRecord, Status, StepRecord
from stepscope.history.runs import RunInfo, read_run, run_records, script_of
from stepscope.history.store import Record

WhySpared = Literal["in use", "bookmarked", "damaged"]
"""A damaged run is spared only if another run's past may lead through it."""

_Span = tuple[int, int]
"""The first and the last number of some checkpoints of one branch."""


class RetentionPlan:
    """The checkpoints and runs that pruning keeps."""

    def __init__(self, record_store: RecordStore) -> None:
        self._record_store = record_store
        self._reader = Reader(record_store)
        self.ids = dict.fromkeys(run_records(record_store))
        """Of all runs, oldest first."""
        self.readable: dict[str, RunInfo] = {}
        for run in self.ids:
            with contextlib.suppress(DamagedError, NotFoundError):
                self.readable[run] = read_run(record_store, run)
        self._keep_nothing()

    def _keep_nothing(self) -> None:
        self.kept_checkpoints: set[str] = set()
        self.kept_runs: set[str] = set()
        self.remnants: dict[str, set[_Span]] = {}
        """The runs that are deleted, but for these checkpoints, which other runs need."""
        self._kept_whole: set[str] = set()

    def was_deleted(self, run: str) -> bool:
        return run in self.readable and self.readable[run].is_deleted

    def kept_roots(self) -> set[str]:
        return {self.readable[run].record.root for run in (*self.kept_runs, *self.remnants) if run in self.readable}

    def _is_owned(self, run: str) -> bool:
        return self._record_store.call(self._record_store.store.is_leased, run)

    # What prune's options keep

    def keep_named(self, names: Iterable[str]) -> None:
        """A mistyped name is refused, or what it was meant to keep would be deleted."""
        for name in names:
            if "-" in name:
                self._reader.record(name)
                self._keep_checkpoint(name)
            else:
                self._check_is_stored(name)
                self.keep_run(name)

    def _check_is_stored(self, run: str) -> None:
        if run not in self.ids:
            raise NotFoundError(f"There is no run {run!r} in {self._record_store.name}.")

    def _keep_checkpoint(self, id: str) -> None:
        """That of a deleted run can be seen only through a run that inherited it."""
        self.kept_checkpoints.add(id)
        if self.was_deleted(run_of(id)):
            self.kept_runs.update(self._heirs_of_checkpoint(id)[-1:])

    def keep_run(self, run: str) -> None:
        self._kept_whole.add(run)
        self.kept_runs.add(run)
        if run in self.readable:
            self.kept_checkpoints.update(each.id for each in self._reader.checkpoints(run))

    def keep_newest(self, count: int) -> None:
        """The forks of trials do not count. Those that are newer than a kept run stay with it."""
        for run in reversed(self.ids):
            if not count:
                return
            if self.was_deleted(run):
                continue
            self.keep_run(run)
            if not (run in self.readable and self.readable[run].is_trial_fork):
                count -= 1

    def keep_ends(self, count: int) -> None:
        """The last `count` checkpoints of each run, and what always stays."""
        for run in self.ids:
            info = self.readable.get(run)
            for bookmark in self._bookmarks(run):
                self._keep_checkpoint(bookmark)
            if self._is_owned(run) or (info is None and count):
                self.keep_run(run)
            elif info is None or info.is_deleted:
                continue
            elif count:
                self._keep_last(info, count)
            elif info.status is Status.WAITING and not info.is_trial_fork:
                self._keep_last(info, 1)

    def _bookmarks(self, run: str) -> list[str]:
        return [subject for subject, mark in read_marks(self._record_store, run).items() if mark.bookmarked]

    def _keep_last(self, run: RunInfo, count: int) -> None:
        self.kept_runs.add(run.id)
        parents = {each.id: each.parent for each in self._reader.checkpoints(run.id)}
        id: str | None = run.head
        while id in parents and count:
            self.kept_checkpoints.add(id)
            id = parents[id]
            count -= 1

    def keep_heads(self) -> None:
        """A run that is kept must stay resumable."""
        self.kept_runs.update(map(run_of, self.kept_checkpoints))
        pending = list(self.kept_runs)
        for run in pending:
            if run not in self.readable:
                self._kept_whole.add(run)
                continue
            head = self.readable[run].head
            self.kept_checkpoints.add(head)
            if (owner := split_checkpoint_id(head)[0]) not in self.kept_runs:
                self.kept_runs.add(owner)
                pending.append(owner)

    # What deleting keeps

    def keep_all_but(
        self, runs: Collection[str], *, with_bookmarks: bool, to_be_closed: Collection[str]
    ) -> dict[str, WhySpared]:
        """Keep every other run, with the past that it inherited. Returns those of `runs` that stay all the same."""
        for run in runs:
            self._check_is_stored(run)
        spared: dict[str, WhySpared] = {
            run: "in use" for run in runs if run not in to_be_closed and self._is_owned(run)
        }
        self._keep_others(set(runs) - spared.keys())
        if not with_bookmarks and (bookmarks := self.lost_bookmarks()):
            for id in bookmarks:
                holders = self._heirs_of_checkpoint(id) if self.was_deleted(run_of(id)) else [run_of(id)]
                spared |= dict.fromkeys(holders[-1:], "bookmarked")
            self._keep_others(set(runs) - spared.keys())
        return {run: spared.get(run, "damaged") for run in runs if run in self.kept_runs}

    def _keep_others(self, going: set[str]) -> None:
        self._keep_nothing()
        self.kept_runs = {run for run in self.ids if run not in going and not self.was_deleted(run)}
        followed: set[tuple[str, int]] = set()
        for run in self.kept_runs & self.readable.keys():
            try:
                for ancestor, first, last in self._reader.lineage(self.readable[run]):
                    if (ancestor.id, last) in followed:
                        break
                    followed.add((ancestor.id, last))
                    self._keep_remnant(ancestor.id, first, last)
            except DamagedError:
                self.kept_runs |= self.ids.keys() - self.readable.keys()
        self._kept_whole = set(self.kept_runs)
        self.keep_calls_of_scripts()

    def _keep_remnant(self, run: str, first: int, last: int) -> None:
        if run not in self.kept_runs and run in self.readable:
            self.remnants.setdefault(run, set()).add((first, last))

    def lost_bookmarks(self) -> list[str]:
        """Those on checkpoints that go with deleted runs."""
        found: list[str] = []
        for run in self.ids.keys() - self.kept_runs:
            with contextlib.suppress(DamagedError):  # then nobody can see them either
                found += [id for id in self._bookmarks(run) if not _is_among(id, self.remnants.get(run, ()))]
        return found

    def _pasts(self, runs: Collection[str]) -> Iterator[tuple[str, str, _Span]]:
        """For each listed run of the same trees as `runs`, what it inherits: its id, an ancestor's id, and a span."""
        roots = {self.readable[run].record.root for run in runs if run in self.readable}
        for run, info in self.readable.items():
            if info.record.root in roots and not info.is_deleted:
                with contextlib.suppress(DamagedError):  # what is behind that cannot be reached
                    for ancestor, first, last in self._reader.lineage(info):
                        yield run, ancestor.id, (first, last)

    def _heirs_of_checkpoint(self, id: str) -> list[str]:
        owner = run_of(id)
        return [run for run, ancestor, span in self._pasts([owner]) if ancestor == owner and _is_among(id, [span])]

    def heirs_of(self, runs: Collection[str]) -> list[str]:
        """The kept runs that descend from any of `runs`, oldest first."""
        ancestors = set(runs)
        heirs = []
        for run, info in self.readable.items():  # a run is stored after the one that it comes from
            if run_of(info.branches[0].origin or "") in ancestors:
                ancestors.add(run)
                if run in self.kept_runs:
                    heirs.append(run)
        return heirs

    # What always stays

    def keep_calls_of_scripts(self) -> None:
        """To go on with a script's run, the script runs again, and its earlier runs must then find their calls."""
        staying = self.kept_runs | self.remnants.keys()
        earlier: dict[tuple[float, int], str] = {}
        for run, info in self.readable.items():
            if run not in staying and has_calls(self._record_store, info.record.root) and (place := self._place(info)):
                earlier.setdefault(place, run)
        scripts = {script_of(self.readable[run].record.target) for run in earlier.values()}
        last_needed: dict[float, int] = {}
        for run in staying & self.readable.keys():
            info = self.readable[run]
            if script_of(info.record.target) in scripts and (place := self._place(info)):
                last_needed[place[0]] = max(place[1], last_needed.get(place[0], 0))
        for (began, number), run in earlier.items():
            if number < last_needed.get(began, 0):
                for record in self._record_store.raw(StepRecord, run, limit=1):  # a run cannot be read without any
                    first = self._record_store.number(record)
                    self._keep_remnant(run, first, first)

    def _place(self, run: RunInfo) -> tuple[float, int] | None:
        """When the script began that started a run, and which of its runs that is."""
        try:
            document = self._reader.checkpoint_data(run.head).document
        except (DamagedError, NotFoundError):
            return None
        number = script_run_number(document)
        return (document["resume"].get("script_began", 0), number) if number else None

    def _keeps(self, record: Record) -> bool:
        if is_of_tree(record):
            return True
        if record.run in self._kept_whole or record.run not in self.ids:
            return True
        if record.run in self.remnants:
            return self._is_of_remnant(record)
        if record.run not in self.kept_runs:
            return False
        if record.kind in (StepRecord.kind, SnapshotRecord.kind):
            return checkpoint_id(record.run, self._record_store.number(record)) in self.kept_checkpoints
        return record.kind != CallRecord.kind or record.key > number_key(self.readable[record.run].next_number)

    def _is_of_remnant(self, record: Record) -> bool:
        """What an export would have of it, but for its name."""
        if record.kind == MarkRecord.kind and (
            not is_intact(record) or self._record_store.open(MarkRecord, [record])[0].subject == record.run
        ):
            return False
        info = self.readable[record.run]
        return any(is_inherited(self._record_store, record, info, *span) for span in self.remnants[record.run])

    def to_delete(self) -> tuple[dict[str, list[Record]], Counter[str]]:
        """By run, the records to delete, and how many checkpoints the store has."""
        # An export's ancestor may have nothing to lose, and must still be marked as deleted.
        to_delete: dict[str, list[Record]] = {run: [] for run in self.remnants if not self.was_deleted(run)}
        checkpoints: Counter[str] = Counter()
        for record in self._record_store.until_now():
            if record.kind == StepRecord.kind:
                checkpoints[record.run] += 1
            if not self._keeps(record):
                to_delete.setdefault(record.run, []).append(record._replace(body=b""))
        return to_delete, checkpoints


def _is_among(checkpoint: str, spans: Iterable[_Span]) -> bool:
    number = split_checkpoint_id(checkpoint)[1]
    return any(first <= number <= last for first, last in spans)
