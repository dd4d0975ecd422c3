"""A reducer takes the key's value and a merged one, and returns the new value."""

from collections.abc import Callable, Mapping
from typing import Any

from stepscope.errors import StepscopeError

Reducer = Callable[[Any, Any], Any]


def append(items: list[Any], item: Any) -> list[Any]:
    """Add one item to a list."""
    return [*items, item]


def merge(mapping: Mapping[Any, Any], update: Mapping[Any, Any]) -> dict[Any, Any]:
    """Add entries to a dict. Of two with one key, the later in graph order wins."""
    return {**mapping, **update}


def keep_last(count: int) -> Reducer:
    """Add one item to a list, and keep only the last `count`."""
    if count < 1:
        raise StepscopeError(f"keep_last needs a count of at least 1, not {count}.")

    def keep_last(items: list[Any], item: Any) -> list[Any]:
        return [*items, item][-count:]

    return keep_last
