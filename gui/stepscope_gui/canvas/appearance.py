"""How a node or an edge is drawn right now, as plain data that can be compared before anything is repainted."""

from collections.abc import Sequence
from typing import NamedTuple

FAILED = "failed"
STOPPED = "stopped"
IN_DOUBT = "in doubt"
WAITING = "waiting"
RUNNING = "running"
BADGES_BY_URGENCY = (FAILED, STOPPED, IN_DOUBT, WAITING, RUNNING)
"""Those of a node that holds the run up."""


class StateRow(NamedTuple):
    """One line on a node: the name and the value of a piece of its state, or of a setting.

    A row without a name is what an agent last said.
    """

    name: str
    value: str
    changed: bool = False


class NodeWarning(NamedTuple):
    """A warning at the foot of a node: what is wrong, what to write, and the full text for its tooltip."""

    what: str
    fix: str
    hint: str


class NodeAppearance(NamedTuple):
    """The parts of a node's picture that change from one checkpoint to the next."""

    badge: str = ""
    role: str = ""
    rows: Sequence[StateRow] = ()
    has_breakpoint: bool = False
    warning: NodeWarning | None = None
    outcome: str = ""
    """What came of a plain function's last run. It stands on the second line."""


class EdgeAppearance(NamedTuple):
    """The parts of an edge's picture that change from one checkpoint to the next."""

    message: str = ""
    """What sits on the edge."""
    role: str = ""
    carried: int = 0
    """How many messages, if more than one."""
    is_refused: bool = False
    """This step's message came to the edge, and did not take it."""
    has_breakpoint: bool = False
    hint: str = ""
    is_reversed: bool = False
    """On a two-way edge, what its role marks goes from its target to its source."""
