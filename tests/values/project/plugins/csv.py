from typing import Any, NamedTuple


class Table(NamedTuple):
    a: Any
    b: Any
