from typing import Any, NamedTuple


class Parcel(NamedTuple):
    a: Any
    b: Any
