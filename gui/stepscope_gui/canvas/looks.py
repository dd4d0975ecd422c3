"""How a node or an edge looks at one moment, as plain data that can be compared before anything is repainted."""

from collections.abc import Sequence
from typing import NamedTuple


class StateRow(NamedTuple):
    name: str
    value: str
    changed: bool = False


class Caution(NamedTuple):
    """A warning at the foot of a node: what is wrong, what to write, and the whole story for its tooltip."""

    what: str
    fix: str
    hint: str


class NodeLook(NamedTuple):
    badge: str = ""
    role: str = ""
    rows: Sequence[StateRow] = ()
    has_breakpoint: bool = False
    caution: Caution | None = None


class EdgeLook(NamedTuple):
    message: str = ""
    """What sits on the edge."""
    role: str = ""
    carried: int = 0
    """How many messages, if more than one."""
    is_refused: bool = False
    """This step's message came to the edge, and did not take it."""
    has_breakpoint: bool = False
    hint: str = ""
