"""Finds values of a certain shape anywhere in a checkpoint, whatever class or library they come from."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from stepscope.debug.queries.differences import messages_of, requests_of
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope.values.parts import is_sequence, items_of, parts_of, size_of
from stepscope.values.paths import Steps, format_steps
from stepscope.values.tree import Tree

DEEPEST = 5
MOST_VISITED = 5000

_MOST_PARTS = 100
_MOST_PASSING = 500


class ShapeMatch(NamedTuple):
    """A value that has the wanted shape, with a name that says where in the checkpoint it is."""

    name: str
    tree: Tree
    is_state: bool
    """False for what is only passing: a message, a request or an output."""


def find_matches(checkpoint: CheckpointData, fits: Callable[[Tree], bool]) -> Iterator[ShapeMatch]:
    """The shallowest first. The search is bounded, so that it can be made for every frame."""
    document = checkpoint.document
    pending: deque[tuple[ValuePath | str, Steps, Tree]] = deque(
        (ValuePath(section, owner), (key,), tree)
        for section in ("shared", "state")
        for owner, values in document[section].items()
        for key, tree in values.items()
        if type(tree) in (dict, list)
    )
    pending += ((name, (), tree) for name, tree in islice(messages_of(checkpoint).items(), _MOST_PASSING))
    requests = islice(requests_of(checkpoint).items(), _MOST_PASSING)
    pending += ((f"request of {name}", (), tree) for name, tree in requests)
    pending += ((ValuePath("outputs"), (index,), tree) for index, tree in _last(document["outputs"]))
    room = MOST_VISITED
    while pending:
        root, steps, tree = pending.popleft()
        if fits(tree):
            if isinstance(root, ValuePath):
                yield ShapeMatch(str(root.child(*steps)), tree, root.section != "outputs")
            else:
                name = f"{root}: {format_steps(steps)}" if steps else root
                yield ShapeMatch(name, tree, False)
        elif len(steps) < DEEPEST and room > 0:
            room -= min(size_of(tree) or 0, _MOST_PARTS)
            parts: Iterator[tuple[str | int, Tree]]
            if is_sequence(tree):
                parts = _last(items_of(tree))
            else:
                parts = (part[:2] for part in islice(parts_of(tree), _MOST_PARTS))
            pending += ((root, (*steps, step), part) for step, part in parts if type(part) in (dict, list))


def _last(items: list[Tree]) -> Iterator[tuple[int, Tree]]:
    return enumerate(items[-_MOST_PARTS:], max(len(items) - _MOST_PARTS, 0))
