"""Follows each list of messages from step to step, so that only what is new in it has to be read."""

import operator
from collections import Counter
from typing import NamedTuple

from stepscope.debug.conversation.parts import Part, PartKey, parts_of_message
from stepscope.values.changes import common_start
from stepscope.values.paths import Steps
from stepscope.values.tree import Tree


class ListLocation(NamedTuple):
    """Where a list of messages lies."""

    section: str
    """`state`, `shared`, or for what only passes: `sent`, `output`, `request`, `prompt` or `answer`."""
    owner: str
    steps: Steps = ()

    @property
    def is_kept(self) -> bool:
        return self.section in ("state", "shared")


class ListChange(NamedTuple):
    """What one step did to one list."""

    place: ListLocation
    executor: str
    added: list[tuple[Part, int]]
    """Each with how many parts like it the list has up to there."""
    dropped: list[Part]
    counts: Counter[PartKey]
    """Of the whole list."""
    is_lone: bool = False


class TrackedList:
    """A list of messages as it was last seen."""

    def __init__(self, place: ListLocation) -> None:
        self.place = place
        self.counts: Counter[PartKey] = Counter()
        self._items: list[Tree] = []
        self._parts: list[list[Part]] = []

    def update(self, items: list[Tree], executor: str, *, is_lone: bool = False) -> ListChange:
        same = common_start(self._items, items, operator.eq)
        gone = [part for parts in self._parts[same:] for part in parts]
        self.counts.subtract(part.key for part in gone)
        self._items = items
        self._parts[same:] = map(parts_of_message, items[same:])
        added = []
        for part in (part for parts in self._parts[same:] for part in parts):
            self.counts[part.key] += 1
            added.append((part, self.counts[part.key]))
        added, dropped = _without_moved(added, gone)
        return ListChange(self.place, executor, added, dropped, self.counts, is_lone)


def _without_moved(added: list[tuple[Part, int]], gone: list[Part]) -> tuple[list[tuple[Part, int]], list[Part]]:
    """Trimming a list, or changing an early message, moves the others. They keep their order."""
    places: dict[tuple[PartKey, str], list[int]] = {}
    for index in reversed(range(len(gone))):
        places.setdefault((gone[index].key, gone[index].message_id), []).append(index)
    moved = set()
    new = []
    last = -1
    for part, count in added:
        indexes = places.get((part.key, part.message_id), [])
        while indexes and indexes[-1] <= last:
            indexes.pop()
        if indexes:
            last = indexes.pop()
            moved.add(last)
        else:
            new.append((part, count))
    return new, [part for index, part in enumerate(gone) if index not in moved]
