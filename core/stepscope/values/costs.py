"""Estimates of how large a value is, and of the work that it takes to go through it."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

from stepscope.values.budget import CHARACTERS_COMPARED_PER_UNIT, MAX_WORK, current_budget, spend
from stepscope.values.tree import dumps
from stepscope.values.views import Fields, Items, Lazy

ITEM_BYTES = 16
OBJECT_BYTES = 64
TEXTS = (str, bytes, bytearray)
FIXED_SIZE_TYPES = frozenset((type(None), bool, float, complex))

_BYTES_PER_ITEM: dict[type, int] = {list: ITEM_BYTES, tuple: ITEM_BYTES, set: OBJECT_BYTES, dict: OBJECT_BYTES}
_FEW_ITEMS = 100
_LEVEL_WORK = 8
_OBJECT_WORK = 20
_SMALL_INT = 2**64
_SQUARED_BITS_PER_UNIT = 100_000


class Measure(NamedTuple):
    """The totals of a value and all that is in it. A part that it holds many times counts each time."""

    items: int
    containers: int
    characters: int
    slowest_number: int

    @property
    def size(self) -> int:
        return self.items * ITEM_BYTES + self.containers * OBJECT_BYTES + self.characters

    @property
    def work(self) -> int:
        """Of measuring, comparing or hashing it. Any item may be compared with the slowest number."""
        of_items = self.items * (1 + self.slowest_number)
        return of_items + 6 * self.containers + self.characters // CHARACTERS_COMPARED_PER_UNIT


def measure(value: Any, *, into_views: bool = False, limit: int | None = None) -> Measure:
    """It stops early when the size is over `limit`, or without a limit when the work is more than the budget has left.

    It goes down level by level, and looks once at a part that a level holds many times. Views charge for their own
    work, so they usually count as empty.
    """
    if limit is None:
        limit = ITEM_BYTES * (MAX_WORK - current_budget().work)
    items = 1
    containers = characters = slowest_number = 0
    level: Iterable[list[Any]] = [[(value,), 1]]
    while level:
        below: dict[int, list[Any]] = {}  # by id: a part, and how many times the value holds it
        for part, times in level:
            if items * ITEM_BYTES + containers * OBJECT_BYTES > limit:
                return Measure(items, containers, characters, slowest_number)
            for item in chain(part, part.values()) if type(part) is dict else part:
                cls = type(item)
                if cls is str:
                    characters += times * len(item)
                elif (cls is int and item.bit_length() <= 64) or cls in FIXED_SIZE_TYPES:
                    pass
                elif cls in _BYTES_PER_ITEM:
                    containers += times
                    items += times * len(item)
                    below.setdefault(id(item), [item, 0])[1] += times
                elif cls is Fields or cls is Items:
                    containers += times
                    if into_views:
                        # Counting the signs in its JSON is many times quicker than a walk, and near enough.
                        text = dumps(item.tree)
                        items += times * text.count(b",")
                        containers += times * (text.count(b"[") + text.count(b"{"))
                        characters += times * len(text)
                        if items * ITEM_BYTES + containers * OBJECT_BYTES + characters > limit:
                            return Measure(items, containers, characters, slowest_number)
                elif cls is Lazy:
                    if into_views:
                        below.setdefault(id(item), [item.values(), 0])[1] += times
                elif cls is slice:
                    below.setdefault(id(item), [(item.start, item.stop, item.step), 0])[1] += times
                else:
                    spend(_OBJECT_WORK)
                    containers += times  # which stands for the memory of any object
                    characters += times * own_size(item)
                    slowest_number = max(slowest_number, number_work(item))
        spend(_LEVEL_WORK + len(below))
        level = below.values()
    return Measure(items, containers, characters, slowest_number)


def work_of(value: Any) -> int:
    """The work of comparing or hashing a value, or of computing with it."""
    cls = type(value)
    if (cls is int and -_SMALL_INT < value < _SMALL_INT) or cls in FIXED_SIZE_TYPES:
        return 0
    if cls is str:
        return len(value) // CHARACTERS_COMPARED_PER_UNIT
    if cls in (list, tuple, set) and len(value) <= _FEW_ITEMS:
        types = set(map(type, value))
        if types == {str}:
            return len(value) + sum(map(len, value)) // CHARACTERS_COMPARED_PER_UNIT
        if types == {int} and -_SMALL_INT < min(value) <= max(value) < _SMALL_INT:
            return len(value)
    if cls in _BYTES_PER_ITEM or cls is slice:
        return measure(value).work
    return number_work(value) + own_size(value) // CHARACTERS_COMPARED_PER_UNIT


def bits_of(number: Any) -> int:
    """The length of an exact number when it is written out in full, and 0 for anything else."""
    if isinstance(number, int):
        return number.bit_length()
    if type(number) is Fraction:
        return number.numerator.bit_length() + number.denominator.bit_length()
    if type(number) is Decimal:
        return 4 * (len(str(number)) + abs(number.adjusted()))
    return 0


def number_work(number: Any) -> int:
    """Multiplying, dividing and converting a number take time by the square of its length."""
    overhead = 35 if type(number) is Fraction else 2
    return overhead + bits_of(number) ** 2 // _SQUARED_BITS_PER_UNIT


def own_size(value: Any) -> int:
    """The bytes of a value, without those of its items."""
    cls = type(value)
    if cls is int:
        return 0 if -_SMALL_INT < value < _SMALL_INT else int(value.bit_length()) // 8
    if cls in FIXED_SIZE_TYPES:
        return 0
    if isinstance(value, str):
        return len(value) if value.isascii() else 4 * len(value)
    if cls in _BYTES_PER_ITEM:
        return OBJECT_BYTES + _BYTES_PER_ITEM[cls] * (len(value) + 2)
    if isinstance(value, TEXTS):
        return len(value)
    return int(getattr(value, "nbytes", 0)) + bits_of(value) // 8


def flat_size(value: Any) -> int | None:
    """All the memory that a value keeps in use, if that is quick to tell."""
    if type(value) in (str, int) or type(value) in FIXED_SIZE_TYPES:
        return own_size(value)
    if type(value) is list and len(value) <= _FEW_ITEMS and set(map(type, value)) <= {str}:
        return own_size(value) + OBJECT_BYTES * len(value) + sum(map(own_size, value))
    return None
