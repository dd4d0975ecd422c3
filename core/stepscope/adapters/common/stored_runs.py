"""Writes the checkpoints that were read from another framework's store as runs of ours."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stepscope.adapters.common.migration import set_scene
from stepscope.adapters.common.recording import Recording
from stepscope.adapters.common.snapshot import Scene
from stepscope.adapters.targets import VIEWED
from stepscope.errors import StoreError
from stepscope.graph.topology import Topology
from stepscope.history.locations import open_store
from stepscope.history.marks import read_marks
from stepscope.history.pruning import prune
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.history.runs import DEFAULT_LIMIT, read_run, run_records
from stepscope.values.tree import clone

MISFITS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading raises if stored data does not have the shape that the framework gives it."""


class Stored(NamedTuple):
    id: str
    parent: str | None
    enter: Callable[[Scene], None]
    """Turns its parent's scene into its own."""


class StoredRun(NamedTuple):
    framework: str
    topology: Topology
    checkpoints: list[Stored]
    """Oldest first, and all descended from the first."""
    warnings: list[str]


def trees_of(parents: dict[str, str | None]) -> list[list[str]]:
    """The ids that descend from each root, in the order given. One whose parent is gone is a root."""
    children: dict[str | None, list[str]] = {}
    for id, parent in parents.items():
        children.setdefault(parent if parent in parents else None, []).append(id)
    order = {id: place for place, id in enumerate(parents)}
    trees = [[root] for root in children.get(None, ())]
    for tree in trees:
        for id in tree:
            tree += children.get(id, ())
        tree[1:] = sorted(tree[1:], key=order.__getitem__)
    return trees


def copy_runs(runs: Iterable[StoredRun], source: Path, copy: Path) -> None:
    """A run that has grown is copied anew, and its older copy goes unless the user has built on that."""
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{source} cannot be viewed, as {copy.parent} cannot be made: {error.strerror}.") from error
    record_store = RecordStore(open_store(str(copy)))
    try:
        known = run_records(record_store)
        current = set()
        for run in runs:
            names = "\n".join([*(each.id for each in run.checkpoints), *run.warnings])
            current.add(id := hashlib.sha256(names.encode(errors="replace")).hexdigest()[:10])
            if id not in known:
                _write(Recording(record_store, DEFAULT_LIMIT + len(run.checkpoints), id), run, source)
        roots = {record.root for id, record in known.items() if record.root != id}
        stale = {
            id
            for id, record in known.items()
            if record.target.startswith(VIEWED) and id not in current | roots
            if read_run(record_store, id).statuses == 1 and not read_marks(record_store, id)
        }
        if stale:
            prune(record_store, [id for id in run_records(record_store) if id not in stale], 0, None, False)
    except MISFITS as error:
        raise StoreError(
            f"{source} cannot be read: a checkpoint in it is not as its framework writes them ({error!r})."
        ) from error
    finally:
        record_store.store.close()


def _branch_by_branch(checkpoints: list[Stored]) -> Iterator[Stored]:
    children: dict[str | None, list[Stored]] = {}
    for each in checkpoints[1:]:
        children.setdefault(each.parent, []).append(each)
    pending = [checkpoints[0]]
    while pending:
        yield (stored := pending.pop())
        pending += reversed(children.get(stored.id, ()))


def _write(recording: Recording, run: StoredRun, source: Path) -> None:
    scene = Scene(run.topology, about={"framework": run.framework}, warnings=run.warnings)
    ours: dict[str | None, str] = {}
    recording.begin(run.topology.name, f"{VIEWED}{source}")
    assert recording.writer is not None
    try:
        for stored in _branch_by_branch(run.checkpoints):
            if ours and ours[stored.parent] != recording.head:
                recording.writer.flush()
                checkpoint = Reader(recording.record_store).checkpoint_data(ours[stored.parent])
                recording.fork("restore", checkpoint, [])
                set_scene(scene := Scene(run.topology), clone(checkpoint.document))
            stored.enter(scene)
            recording.add(scene, "step" if ours else "start")
            ours[stored.id] = recording.head
        recording.note(Status.FINISHED if scene.is_idle and not scene.questions else recording.resting_status)
    finally:
        recording.release()
