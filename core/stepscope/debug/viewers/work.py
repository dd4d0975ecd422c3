"""Reading that may take long, done a little at a time."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Work: TypeAlias = Generator[None, None, T]
"""A generator that yields wherever it may be paused, and returns its result."""

MOST_MATCHES = 10_000
"""A search stops when it has found this many."""

_AT_ONCE = 500


def mapped(function: Callable[[T], R], items: Sequence[T]) -> Work[list[R]]:
    results: list[R] = []
    for start in range(0, len(items), _AT_ONCE):
        results += map(function, items[start : start + _AT_ONCE])
        yield
    return results
