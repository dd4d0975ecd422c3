"""Compares two lists of objects by identity, which runs none of their code."""

from collections.abc import Iterable
from itertools import chain, islice
from operator import indexOf, is_, is_not
from typing import Any

Edit = tuple[int, int, list[Any]]
"""A range of the old list, and what takes its place."""

_FEW = 4
_SLOTS_PER_EDIT = 4
"""An edit takes about as much memory as so many slots."""


def is_plain_key(key: Any) -> bool:
    """Whether hashing and comparing it runs no code of the user's."""
    cls = type(key)
    if cls is tuple:
        return all(map(is_plain_key, key))
    return cls is str or cls is int or cls is bool or cls is float or cls is bytes or key is None


def differences(old: Iterable[Any], new: Iterable[Any]) -> bytes:
    """As far as the shorter goes: 1 for each place where they differ, and 0 for the others."""
    return bytes(map(is_not, old, new))


def edits_between(old: list[Any], new: list[Any], flags: bytes, width: int) -> list[Edit]:
    """To be made in turn. `flags` are their `differences`, and `width` is 2 to keep keys with their values."""
    count = flags.count(1)
    if count <= _FEW and (len(old) == len(new) or not count):
        return _edits_in_place(old, new, flags, width)
    shorter = min(len(old), len(new))
    start = flags.find(1) // width * width
    if len(old) == len(new):
        kept_at_end = len(old) - 1 - flags.rfind(1)
    else:
        kept_at_end = indexOf(chain(map(is_, reversed(old), reversed(new)), [False]), False)
    kept_at_end = min(kept_at_end, shorter - start)
    kept_at_end -= kept_at_end % width
    replacing = new[start : len(new) - kept_at_end]
    if count * _SLOTS_PER_EDIT < len(replacing):  # as in a heap
        return _edits_in_place(old, new, flags, width)
    if len(old) == len(new) and len(replacing) > _FEW and (shift := _edits_of_shift(old, new, start, width)):
        return shift
    return [(start, len(old) - kept_at_end, replacing)]


def _edits_in_place(old: list[Any], new: list[Any], flags: bytes, width: int) -> list[Edit]:
    edits: list[Edit] = []
    place = flags.find(1)
    while place >= 0:
        start = place // width * width
        edits.append((start, start + width, new[start : start + width]))
        place = flags.find(1, start + width)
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
