"""What a table shows, as plain data."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """The text of one cell, and its style. `role` and `tint` name colours of the theme."""

    text: str = ""
    role: str = "text"
    mono: bool = False
    bold: bool = False
    tint: str = ""
    names: Sequence[str] = ()
    """The nested names within `text`, which keep their ends when it is cut."""


class Row(NamedTuple):
    """One row of cells. A heading shows its first cell across all columns."""

    cells: Sequence[Cell]
    subject: Any = None
    """What the row stands for."""
    tint: str = ""
    hint: str = ""
    is_heading: bool = False


class LazyRows(Sequence[Any]):
    """A sequence of rows, each of which is made only when it is asked for."""

    def __init__(self, count: int, make: Callable[[int], Any]) -> None:
        self._count = count
        self._make = make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < self._count:
            raise IndexError(index)
        return self._make(index)


class JoinedRows(Sequence[Any]):
    """Several sequences of rows as one. Those that are lazy stay so."""

    def __init__(self, parts: Iterable[Sequence[Any]]) -> None:
        self._parts = list(filter(None, parts))
        self._starts = list(accumulate(map(len, self._parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < len(self):
            raise IndexError(index)
        number = bisect_right(self._starts, index) - 1
        return self._parts[number][index - self._starts[number]]
