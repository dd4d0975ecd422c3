"""Compares two lists of objects by identity, which runs none of their code."""

from collections.abc import Iterable
from itertools import compress, count, islice
from operator import is_, is_not
from typing import Any

Edit = tuple[int, int, list[Any]]
"""A range of the old list, and what takes its place."""

_FEW = 4
_SLOTS_PER_EDIT = 4
"""An edit takes about as much memory as so many slots."""


def differing_places(old: Iterable[Any], new: Iterable[Any]) -> list[int]:
    """As far as the shorter goes."""
    return list(compress(count(), map(is_not, old, new)))


def edits_between(old: list[Any], new: list[Any], places: list[int], width: int) -> list[Edit]:
    """To be made in turn. `places` are their `differing_places`, and `width` is 2 to keep keys with their values."""
    if len(places) <= _FEW and (len(old) == len(new) or not places):
        return _edits_in_place(old, new, places, width)
    shorter = min(len(old), len(new))
    start = places[0] - places[0] % width
    kept_at_end = next(compress(count(), map(is_not, reversed(old), reversed(new))), shorter)
    kept_at_end = min(kept_at_end, shorter - start)
    kept_at_end -= kept_at_end % width
    replacing = new[start : len(new) - kept_at_end]
    if len(places) * _SLOTS_PER_EDIT < len(replacing):  # as in a heap
        return _edits_in_place(old, new, places, width)
    if len(old) == len(new) and len(replacing) > _FEW and (shift := _edits_of_shift(old, new, start, width)):
        return shift
    return [(start, len(old) - kept_at_end, replacing)]


def _edits_in_place(old: list[Any], new: list[Any], places: list[int], width: int) -> list[Edit]:
    edits: list[Edit] = []
    for place in places:
        start = place - place % width
        if not edits or edits[-1][0] != start:
            edits.append((start, start + width, new[start : start + width]))
    if len(old) != len(new) or not edits:  # without any, only the number of the items that are left out has changed
        shorter = min(len(old), len(new))
        edits.append((shorter, len(old), new[shorter:]))
    return edits


def _edits_of_shift(old: list[Any], new: list[Any], start: int, width: int) -> list[Edit]:
    """For a queue of a fixed length, or one of which only the beginning is kept."""
    end = len(old)
    if all(map(is_, islice(old, start + width, None), islice(new, start, None))):
        return [(end, end, new[-width:]), (start, start + width, [])]
    if all(map(is_, islice(old, start, None), islice(new, start + width, None))):
        return [(end - width, end, []), (start, start, new[start : start + width])]
    return []
