"""Writes the checkpoints that were read from another framework's store as runs of ours."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

from stepscope.adapters.common.migration import set_snapshot
from stepscope.adapters.common.recording import add_snapshot
from stepscope.adapters.common.snapshot import FrameworkSnapshot
from stepscope.adapters.common.stored_runs import SHAPE_ERRORS, StoredCheckpoint, StoredRun
from stepscope.adapters.targets import VIEWED
from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, StoreError
from stepscope.history.ids import checkpoint_id
from stepscope.history.locations import open_store
from stepscope.history.marks import read_marks
from stepscope.history.pruning import prune
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo, Status, StatusRecord
from stepscope.history.runs import DEFAULT_LIMIT, RunInfo, read_run, run_records
from stepscope.history.stores.memory import MemoryStore
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.tree import Tree, clone
from stepscope_resources.home import make_private_folder

_REVISION = "reader_revision"


@contextlib.contextmanager
def open_copy(source: str, copy: Path) -> Iterator["StoreCopy"]:
    try:
        make_private_folder(copy.parent)
    except OSError as error:
        raise StoreError(f"{source} cannot be viewed, as {copy.parent} cannot be made: {error.strerror}.") from error
    with contextlib.closing(open_store(str(copy))) as store:
        try:
            yield StoreCopy(RecordStore(store), source)
        except SHAPE_ERRORS as error:
            raise StoreError(
                f"{source} cannot be read: a checkpoint in it is not as its framework writes them ({error!r})."
            ) from error


class StoreCopy:
    """The open store that has the copies of another framework's runs, and what the user has built on them."""

    def __init__(self, record_store: RecordStore, source: str) -> None:
        self._record_store = record_store
        self._source = source
        self._known = run_records(record_store)
        self._roots = {record.root for id, record in self._known.items() if record.root != id}
        self._current: set[str] = set()

    def names(self) -> list[str]:
        """The workflow's name of each run that had been copied when the store was opened."""
        copies = (record for record in self._known.values() if record.target.startswith(VIEWED))
        return list(dict.fromkeys(record.workflow for record in copies))

    def is_from_first_release(self) -> bool:
        """Whether nothing has been copied since release 0.1 did."""
        copies = [id for id, record in self._known.items() if record.target.startswith(VIEWED)]
        return bool(copies) and self._revision_of(copies[-1]) is None

    def add(self, run: StoredRun) -> str:
        """Copy a run unless that has been done, and return its id. One that has grown gets a new id."""
        id = self._id_for(run)
        if id in self._known and not self._is_up_to_date(id, run):
            self._remove({id})
        if id not in self._known:
            _write(self._record_store, id, run, self._source)
        self._current.add(id)
        return id

    def read(self, id: str) -> RunInfo:
        return read_run(self._record_store, id)

    def describe(self, run: StoredRun) -> RunInfo:
        """The run as `add` would make it. Nothing is written to the copy."""
        id = self._id_for(run)
        in_memory = RecordStore(MemoryStore())
        _write(in_memory, id, run, self._source)
        return read_run(in_memory, id)

    def remove_outdated(self, is_replaced: Callable[[str], bool]) -> None:
        """Remove the earlier copies whose workflow's name `is_replaced`, unless the user has built on them."""
        outdated = {
            id
            for id, record in self._known.items()
            if record.target.startswith(VIEWED) and id not in self._current and is_replaced(record.workflow)
            if not self._is_built_on(id)
        }
        if outdated:
            self._remove(outdated)

    def _id_for(self, run: StoredRun) -> str:
        id = _digest([*(each.id for each in run.checkpoints), *run.warnings])
        while id in self._known and not self._is_up_to_date(id, run) and self._is_built_on(id):
            id = _digest([id])
        return id

    def _is_up_to_date(self, id: str, run: StoredRun) -> bool:
        """A step can fail without a new checkpoint, and an earlier Stepscope copied less."""
        statuses = self._record_store.read(StatusRecord, id, limit=1)
        if not statuses:  # another process is writing it, or ended before it had finished
            return bool(self._record_store.call(self._record_store.store.is_leased, id))
        return statuses[0][1].failures == list(run.failures) and (self._revision_of(id) or 0) == run.revision

    def _revision_of(self, id: str) -> int | None:
        """None if release 0.1 copied it, or if it can no longer be read from its start."""
        try:
            about = Reader(self._record_store).checkpoint_data(checkpoint_id(id, 0)).document["resume"]
        except (DamagedError, NotFoundError):
            return None
        revision = about.get(_REVISION)
        return revision if isinstance(revision, int) else None

    def _is_built_on(self, id: str) -> bool:
        if id in self._roots:
            return True
        return self.read(id).statuses > 1 or bool(read_marks(self._record_store, id))

    def _remove(self, ids: set[str]) -> None:
        for id in (id for id in ids if self.read(id).status is Status.WAITING):  # pruning would keep its head
            with contextlib.suppress(LeaseRefused):
                lifecycle = RunLifecycle(self._record_store, DEFAULT_LIMIT, id)
                lifecycle.take_over()
                lifecycle.end(Status.CANCELLED)
        kept = [id for id in run_records(self._record_store) if id not in ids]
        prune(self._record_store, kept, 0, None, False, renumber=True)
        self._known = run_records(self._record_store)


def _digest(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:10]


def _branch_by_branch(checkpoints: list[StoredCheckpoint]) -> Iterator[StoredCheckpoint]:
    """The branch with the newest checkpoint comes last, which makes that the run's head."""
    newest: dict[str | None, int] = {}
    for index, each in reversed(list(enumerate(checkpoints))):
        newest.setdefault(each.id, index)
        newest[each.parent] = max(newest.get(each.parent, 0), newest[each.id])
    children: dict[str | None, list[StoredCheckpoint]] = {}
    for each in sorted(checkpoints[1:], key=lambda each: newest[each.id]):
        children.setdefault(each.parent, []).append(each)
    pending = [checkpoints[0]]
    while pending:
        stored = pending.pop()
        yield stored
        pending += reversed(children.get(stored.id, ()))


def _write(record_store: RecordStore, id: str, run: StoredRun, source: str) -> None:
    """All of it is stored with one status, by which `StoreCopy` knows a copy that nobody has built on."""
    lifecycle = RunLifecycle(record_store, DEFAULT_LIMIT + len(run.checkpoints), id)
    about: dict[str, Tree] = {"framework": run.framework, _REVISION: run.revision}
    snapshot = FrameworkSnapshot(run.topology, about=about, warnings=run.warnings)
    our_ids: dict[str | None, str] = {}
    lifecycle.create(run.topology.name, f"{VIEWED}{source}")
    try:
        branch = lifecycle.start_branch(Redo())
        for stored in _branch_by_branch(run.checkpoints):
            if our_ids and our_ids[stored.parent] != branch.position.head:
                branch.flush()
                parent = Reader(lifecycle.record_store).checkpoint_data(our_ids[stored.parent])
                branch = lifecycle.fork("restore", parent, [], Redo())
                snapshot = FrameworkSnapshot(run.topology)
                set_snapshot(snapshot, clone(parent.document))
            stored.enter(snapshot)
            add_snapshot(branch, snapshot, "start" if stored.is_input or not our_ids else "step")
            our_ids[stored.id] = branch.position.head
        lifecycle.enter(branch, at_rest=False)
        if run.failures:
            lifecycle.fail(run.failures)
        elif not lifecycle.end_if_done():
            lifecycle.rest()
    finally:
        lifecycle.release()
