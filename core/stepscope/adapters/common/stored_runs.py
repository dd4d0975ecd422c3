"""Runs as they are read from another framework's own store."""

from collections.abc import Callable
from typing import NamedTuple

from stepscope.adapters.common.snapshot import FrameworkSnapshot
from stepscope.graph.topology import Topology

SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading raises if stored data does not have the shape that the framework gives it."""


class StoredCheckpoint(NamedTuple):
    """One checkpoint of another framework's store."""

    id: str
    parent: str | None
    enter: Callable[[FrameworkSnapshot], None]
    """Turns its parent's snapshot into its own."""


class StoredRun(NamedTuple):
    """One history tree of another framework's store."""

    framework: str
    topology: Topology
    checkpoints: list[StoredCheckpoint]
    """Oldest first, and all descended from the first."""
    warnings: list[str]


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
