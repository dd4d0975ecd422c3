"""Copies a long list of dicts, and later tells whether the copy was changed, with no Python code for each item.

A conversation is such a list, and a handler that appends to it in place needs both in every step.
"""

import threading
from collections.abc import Callable
from itertools import chain
from operator import is_
from typing import Any

from stepscope.values.codec import is_plain_copy
from stepscope.values.tree import CONTAINER_TYPES, TAG, Tree

SHORTEST = 16


class RowIndex:
    """An index of the keys and values of one stored list of dicts. It holds while the list is only appended to."""

    def __init__(self, items: list[Tree]) -> None:
        self.items = items
        self._sizes: list[int] = []
        self._keys: list[str] = []
        self._values: list[Tree] = []
        self._nested: list[tuple[int, str, int]] = []
        """The row, the key and the place among `_values` of each value that is a list or a dict."""
        self._is_regular = True
        self._lock = threading.Lock()

    def catch_up(self) -> bool:
        """False unless the list has only plain dicts."""
        with self._lock:  # plain handlers read a shared list from several threads
            return self._catch_up()

    def _catch_up(self) -> bool:
        items = self.items
        for row in range(len(self._sizes), len(items) if self._is_regular else 0):
            item = items[row]
            if type(item) is not dict or TAG in item:
                self._is_regular = False
                break
            for key, value in item.items():
                if type(value) in CONTAINER_TYPES:
                    self._nested.append((row, key, len(self._values)))
                self._values.append(value)
            self._keys += item
            self._sizes.append(len(item))
        return self._is_regular

    def copy(self, decode: Callable[[Tree], Any]) -> list[Any]:
        rows = list(map(dict.copy, self.items))
        for row, key, place in self._nested:
            rows[row][key] = decode(self._values[place])
        return rows

    def are_unchanged(self, rows: list[Any]) -> bool:
        """True only if `rows` would encode to the stored list. It asks for the very same texts and numbers."""
        if set(map(type, rows)) != {dict} or list(map(len, rows)) != self._sizes:
            return False
        values = list(chain.from_iterable(map(dict.values, rows)))
        for _, _, place in self._nested:
            if not is_plain_copy(values[place], self._values[place]):
                return False
            values[place] = self._values[place]
        return all(map(is_, values, self._values)) and all(map(is_, chain.from_iterable(rows), self._keys))
