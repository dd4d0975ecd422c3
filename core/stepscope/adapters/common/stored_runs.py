"""Runs as they are read from another framework's own store."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from stepscope.adapters.common.snapshot import FrameworkSnapshot
from stepscope.graph.topology import Topology
from stepscope.history.records import Failure, Status
from stepscope.values.tree import storable_text

SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading raises if stored data does not have the shape that the framework gives it."""

_THREAD = "thread "


class StoredCheckpoint(NamedTuple):
    """One checkpoint of another framework's store."""

    id: str
    parent: str | None
    enter: Callable[[FrameworkSnapshot], None]
    """Turns its parent's snapshot into its own."""
    is_input: bool = False
    """Whether a turn of its thread begins with it."""


class StoredRun(NamedTuple):
    """One history tree of another framework's store."""

    framework: str
    topology: Topology
    checkpoints: list[StoredCheckpoint]
    """Oldest first, and all descended from the first."""
    warnings: list[str]
    failures: Sequence[Failure] = ()
    """Those of the step after the newest checkpoint."""
    revision: int = 0
    """Raised when its reader learns to show more, so that earlier copies are made again."""


class StoredThread(NamedTuple):
    """What can be said of a thread without reading it."""

    id: str
    at: float | None
    """When its newest checkpoint was made."""
    status: Status | None
    """Only whether it has failed or waits for an answer can be told."""


class ThreadIndex(Protocol):
    """What an open store says of its threads without reading any."""

    def newest(self) -> str | None:
        """The thread that has the newest checkpoint."""

    def has(self, thread: str) -> bool: ...

    def threads(self) -> list[StoredThread]:
        """Newest first."""


class ThreadReader(Protocol):
    """An open store whose threads are read one at a time."""

    index: ThreadIndex

    def runs_of(self, thread: str) -> Iterator[StoredRun]:
        """More than one if checkpoints are missing from it. Then the run with its newest checkpoint is last."""


def name_of_thread(thread: str) -> str:
    """What its runs have in place of a workflow's name."""
    return storable_text(f"{_THREAD}{thread}")


def thread_named(name: str) -> str:
    return name.removeprefix(_THREAD)


def trees_of(parents: dict[str, str | None]) -> list[list[str]]:
    """The ids that descend from each root, in the order given. One whose parent is gone is a root."""
    children: dict[str | None, list[str]] = {}
    for id, parent in parents.items():
        children.setdefault(parent if parent in parents else None, []).append(id)
    order = {id: index for index, id in enumerate(parents)}
    trees = [[root] for root in children.get(None, ())]
    for tree in trees:
        for id in tree:
            tree += children.get(id, ())
        tree[1:] = sorted(tree[1:], key=order.__getitem__)
    return trees
