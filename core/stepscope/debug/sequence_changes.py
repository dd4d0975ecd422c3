"""Finds what two sequences have in common, in a bounded time.

It is Myers's algorithm, which takes time by the number of differences. difflib takes it by the square of the length,
and loses its place in a text that repeats itself.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_MOST_STEPS = 400_000
"""More would hold up the window."""
_MOST_EDITS_AT_ONCE = 300


class Stretch(NamedTuple):
    """Some neighbouring items of an old and a new sequence, which are either equal or not."""

    is_same: bool
    old: range
    new: range


class _Path(NamedTuple):
    """A way through both sequences. It ends in `equal` equal items, just before the positions `old` and `new`."""

    old: int
    new: int
    equal: int
    before: "_Path | None"


class Matcher:
    """Compares sequences. Once its steps are used up, it takes all between an equal start and end for different."""

    def __init__(self) -> None:
        self._steps_left = _MOST_STEPS

    def stretches(self, old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Stretch]:
        start = _equal_at_start(old, new)
        tail = _equal_at_start(old[start:][::-1], new[start:][::-1])
        old_end = len(old) - tail
        new_end = len(new) - tail
        # An item that only one side has cannot match, and so need not cost a step.
        shared = set(old[start:old_end]) & set(new[start:new_end])
        old_places = [place for place in range(start, old_end) if old[place] in shared]
        new_places = [place for place in range(start, new_end) if new[place] in shared]
        pairs = self._equal_pairs([old[place] for place in old_places], [new[place] for place in new_places])
        runs = [[0, 0, start]]
        for left, right in pairs:
            _add_run(runs, old_places[left], new_places[right], 1)
        _add_run(runs, old_end, new_end, tail)
        return [each for each in _stretches_of(runs) if each.old or each.new]

    def _equal_pairs(self, old: list[Hashable], new: list[Hashable]) -> list[tuple[int, int]]:
        self._steps_left += len(old)
        path: _Path | None = _Path(0, 0, 0, None)
        while path and path.old < len(old) and path.new < len(new) and self._steps_left > 0:
            path = self._extended(path, old, new)
        pairs = []
        while path:
            pairs += [(path.old - back, path.new - back) for back in range(1, path.equal + 1)]
            path = path.before
        return pairs[::-1]

    def _extended(self, start: _Path, old: list[Hashable], new: list[Hashable]) -> _Path:
        """The path to the end with the fewest edits. If that needs too many, the one that gets furthest."""

        def slid(left: int, right: int, before: _Path) -> _Path:
            equal = 0
            while left + equal < len(old) and right + equal < len(new) and old[left + equal] == new[right + equal]:
                equal += 1
            self._steps_left -= equal + 1
            return _Path(left + equal, right + equal, equal, before)

        paths = [slid(start.old, start.new, start)]
        for _ in range(_MOST_EDITS_AT_ONCE):
            if self._steps_left <= 0 or any(path.old >= len(old) and path.new >= len(new) for path in paths):
                break
            # Each diagonal is reached by adding an item to one neighbour, or by removing one from the other.
            longer = []
            for removing, adding in zip([None, *paths], [*paths, None], strict=True):
                if adding and (not removing or adding.old > removing.old):
                    longer.append(slid(adding.old, adding.new + 1, adding))
                elif removing:
                    longer.append(slid(removing.old + 1, removing.new, removing))
            paths = longer
        return max(paths, key=lambda path: min(path.old, len(old)) + min(path.new, len(new)))


def _equal_at_start(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _add_run(runs: list[list[int]], old: int, new: int, length: int) -> None:
    """A run is where equal items begin on each side, and how many they are."""
    last_old, last_new, last_length = runs[-1]
    if (last_old + last_length, last_new + last_length) == (old, new):
        runs[-1][2] += length
    else:
        runs.append([old, new, length])


def _stretches_of(runs: list[list[int]]) -> Iterator[Stretch]:
    old_done = new_done = 0
    for old, new, length in runs:
        yield Stretch(False, range(old_done, old), range(new_done, new))
        old_done = old + length
        new_done = new + length
        yield Stretch(True, range(old, old_done), range(new, new_done))
