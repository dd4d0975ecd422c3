"""The locations of values in a checkpoint, and the paths that people write for them."""

from typing import NamedTuple

from stepscope.errors import StepscopeError
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointData, CheckpointDocument, values_in
from stepscope.values.parts import follow
from stepscope.values.paths import Steps, format_steps
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING, Tree

RESERVED_NAMES = ("message", "messages", "outputs", "shared", "state", "step")


class ValuePath(NamedTuple):
    """The location of a value in a checkpoint.

    In `state` and `shared`, `owner` is an executor or a group. In `messages`, the first step is a number.
    """

    section: str
    owner: str = ""
    steps: Steps = ()

    def __str__(self) -> str:
        owner = tuple(self.owner.split("/")) if self.owner else ()
        if self.section == "shared":
            return format_steps((*owner, "shared", *self.steps))
        if self.section != "state":
            return format_steps((self.section, *self.steps))
        if all(name.isidentifier() and name not in RESERVED_NAMES for name in owner):
            return format_steps((*owner, *self.steps))
        return format_steps(("state", self.owner, *self.steps))

    @property
    def is_editable(self) -> bool:
        """Whether it names a key of some state or a message in flight, or a part of one."""
        return self.section != "outputs" and bool(self.steps)

    def child(self, *steps: str | int) -> "ValuePath":
        return self._replace(steps=(*self.steps, *steps))

    def value_in(self, checkpoint: CheckpointData) -> Tree:
        """MISSING if it is not there."""
        return follow(self.root_in(checkpoint), self.steps)

    def root_in(self, checkpoint: CheckpointData) -> Tree:
        """Where its steps begin."""
        if self.section == "messages":
            return [delivery.message.value for delivery in checkpoint.in_flight]
        if self.section == "outputs":
            return checkpoint.document["outputs"]
        return values_in(checkpoint.document, self.section).get(self.owner, MISSING)


def find_value_path(steps: Steps, document: CheckpointDocument) -> ValuePath:
    """`judge.tries`, `review.critic.notes[0]`, `shared.notes`, `state["an id"].key`, `message`, `messages[1]`."""
    first = steps[0]
    rest = steps[1:]
    if first == "message":
        return ValuePath("messages", "", (0, *rest))
    if first in ("messages", "outputs"):
        return ValuePath(str(first), "", rest)
    if first == "state" and rest and rest[0] in document["state"]:
        return ValuePath("state", str(rest[0]), rest[1:])
    path = ""
    for index, step in enumerate(steps):
        if step == "shared" and path in document["shared"]:
            return ValuePath("shared", path, steps[index + 1 :])
        path = child_of(path, str(step))
        if path in document["state"]:
            return ValuePath("state", path, steps[index + 1 :])
        if path not in document["shared"]:
            break
    raise StepscopeError(f"There is no executor {path}.{did_you_mean(path, [*document['state'], 'shared', 'message'])}")
