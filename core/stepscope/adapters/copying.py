"""Writes the checkpoints that were read from another framework's store as runs of ours."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from stepscope.adapters.common.migration import set_snapshot
from stepscope.adapters.common.recording import add_snapshot
from stepscope.adapters.common.snapshot import FrameworkSnapshot
from stepscope.adapters.common.stored_runs import SHAPE_ERRORS, StoredCheckpoint, StoredRun
from stepscope.adapters.targets import VIEWED
from stepscope.errors import StoreError
from stepscope.history.locations import open_store
from stepscope.history.marks import read_marks
from stepscope.history.pruning import prune
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo
from stepscope.history.runs import DEFAULT_LIMIT, read_run, run_records
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.tree import clone
from stepscope_resources.home import make_private_folder


def copy_runs(runs: Iterable[StoredRun], source: Path, copy: Path) -> None:
    """A run that has grown is copied anew, and its older copy goes unless the user has built on that."""
    try:
        make_private_folder(copy.parent)
    except OSError as error:
        raise StoreError(f"{source} cannot be viewed, as {copy.parent} cannot be made: {error.strerror}.") from error
    record_store = RecordStore(open_store(str(copy)))
    try:
        known = run_records(record_store)
        current = set()
        for run in runs:
            names = "\n".join([*(each.id for each in run.checkpoints), *run.warnings])
            id = hashlib.sha256(names.encode(errors="replace")).hexdigest()[:10]
            current.add(id)
            if id not in known:
                _write(RunLifecycle(record_store, DEFAULT_LIMIT + len(run.checkpoints), id), run, source)
        roots = {record.root for id, record in known.items() if record.root != id}
        stale = {
            id
            for id, record in known.items()
            if record.target.startswith(VIEWED) and id not in current | roots
            if read_run(record_store, id).statuses == 1 and not read_marks(record_store, id)
        }
        if stale:
            prune(record_store, [id for id in run_records(record_store) if id not in stale], 0, None, False)
    except SHAPE_ERRORS as error:
        raise StoreError(
            f"{source} cannot be read: a checkpoint in it is not as its framework writes them ({error!r})."
        ) from error
    finally:
        record_store.store.close()


def _branch_by_branch(checkpoints: list[StoredCheckpoint]) -> Iterator[StoredCheckpoint]:
    children: dict[str | None, list[StoredCheckpoint]] = {}
    for each in checkpoints[1:]:
        children.setdefault(each.parent, []).append(each)
    pending = [checkpoints[0]]
    while pending:
        stored = pending.pop()
        yield stored
        pending += reversed(children.get(stored.id, ()))


def _write(lifecycle: RunLifecycle, run: StoredRun, source: Path) -> None:
    """All of it is stored with one status, by which `copy_runs` knows a copy that nobody has built on."""
    snapshot = FrameworkSnapshot(run.topology, about={"framework": run.framework}, warnings=run.warnings)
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
            add_snapshot(branch, snapshot, "step" if our_ids else "start")
            our_ids[stored.id] = branch.position.head
        lifecycle.enter(branch, at_rest=False)
        if not lifecycle.end_if_done():
            lifecycle.rest()
    finally:
        lifecycle.release()
