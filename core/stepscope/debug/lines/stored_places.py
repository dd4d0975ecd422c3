"""Finds where a checkpoint holds the value of a variable, so that one can ask who changed it."""

from collections.abc import Iterator
from itertools import islice

from stepscope.graph.topology import parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope.values.parts import follow, parts_of, size_of, type_name
from stepscope.values.paths import Steps
from stepscope.values.tree import MISSING, Tree, same

_MOST_CONTAINERS = 30_000


def stored_place(checkpoint: CheckpointData, executor: str, variable: Tree, steps: Steps) -> ValuePath | None:
    """Of the part of a variable that `steps` lead to, among what the executor can read.

    It goes by the content of the outermost list or record around that part, since a number alone may be equal by
    chance. None if there is no such value, or it is there twice.
    """
    roots = [ValuePath("shared", parent_of(executor)), ValuePath("state", executor)]
    for number, delivery in enumerate(checkpoint.in_flight):
        if delivery.route.receiver == executor:
            roots.append(ValuePath("messages", "", (number,)))
    for depth in range(len(steps) + 1):
        holder = follow(variable, steps[:depth])
        if holder is MISSING or not size_of(holder):
            return None
        for root in roots:
            if found := _places_of(holder, root.value_in(checkpoint), root):
                place = found[0].child(*steps[depth:])
                return place if len(found) == 1 and place.steps else None
    return None


def _places_of(wanted: Tree, tree: Tree, root: ValuePath) -> list[ValuePath]:
    """At most two."""
    containers = islice(_containers(tree, ()), _MOST_CONTAINERS)
    return list(islice((root.child(*steps) for steps, each in containers if _is_equal(wanted, each)), 2))


def _containers(tree: Tree, steps: Steps) -> Iterator[tuple[Steps, Tree]]:
    if size_of(tree):
        yield steps, tree
        for part in parts_of(tree):
            if type(part.tree) in (list, dict):
                yield from _containers(part.tree, (*steps, part.step))


def _is_equal(variable: Tree, stored: Tree) -> bool:
    """Part by part, since a variable's record is not tagged quite as a stored one is."""
    size = size_of(variable)
    if size != size_of(stored):
        return False
    if size is None:
        return same(variable, stored)
    pairs = zip(parts_of(variable), parts_of(stored), strict=True)
    are_parts_equal = all(one.step == other.step and _is_equal(one.tree, other.tree) for one, other in pairs)
    return are_parts_equal and type_name(variable) == type_name(stored)
