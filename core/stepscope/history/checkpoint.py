"""A checkpoint as a program sees it, with its values rebuilt."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stepscope.errors import DamagedError
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointData
from stepscope.history.ids import request_id, split_checkpoint_id
from stepscope.values.codec import Codec
from stepscope.values.tree import MAX_DEPTH


@dataclass(frozen=True)
class Request:
    """An open request to a person: `data` is the message that reached the port."""

    id: str
    port: str
    data: Any
    refusal: str = field(default="", kw_only=True, compare=False)
    """Why the run turned the last stored answer down, if it did."""


@dataclass(frozen=True)
class Delivery:
    """The outcome of a message on one edge: `delivered`, `buffered` or `dropped`, and why."""

    source: str
    target: str
    data: Any
    status: str
    reason: str


class Checkpoint:
    """A checkpoint with its values decoded.

    The values are copies. An instance of a class that is not loaded is a StoredObject.
    """

    def __init__(self, checkpoint: CheckpointData) -> None:
        self.id = checkpoint.id
        self.parent = checkpoint.record.parent
        self.step = checkpoint.step
        self._data = checkpoint
        self._codec = Codec()

    def __repr__(self) -> str:
        return f"<Checkpoint {self.id} at step {self.step}>"

    def _decode(self, tree: Any) -> Any:
        try:
            return self._codec.decode(tree, lenient=True)
        except RecursionError:
            raise DamagedError(
                f"Checkpoint {self.id} is damaged: a value is nested far more than the limit of {MAX_DEPTH} levels."
            ) from None

    @cached_property
    def state(self) -> dict[str, dict[str, Any]]:
        """Declared state, by executor path."""
        return {path: self._decode(values) for path, values in self._data.document["state"].items()}

    @cached_property
    def shared(self) -> dict[str, Any]:
        """Shared state. A sub-workflow's keys begin with its path, as in `review/notes`."""
        groups = self._data.document["shared"].items()
        return {child_of(group, key): self._decode(tree) for group, values in groups for key, tree in values.items()}

    @cached_property
    def deliveries(self) -> list[Delivery]:
        """What became of each message that this step sent."""
        return self._deliveries(0)

    @cached_property
    def messages(self) -> list[Delivery]:
        """The messages in flight, which the next step delivers."""
        return [each for each in self._deliveries(self._data.record.early) if each.status == "delivered"]

    def _deliveries(self, start: int) -> list[Delivery]:
        return [
            Delivery(
                each.source or ", ".join(each.joined),
                route.target,
                self._decode(each.value),
                route.status,
                route.reason,
            )
            for each in self._data.record.messages[start:]
            for route in each.routes
        ]

    @cached_property
    def joins(self) -> dict[str, dict[str, list[Any]]]:
        """For each half-filled fan-in, named as in `a, b → c`, what it holds from each source."""
        return {
            name: {source: [self._decode(part["value"]) for part in parts] for source, parts in join["held"].items()}
            for name, join in self._data.document["joins"].items()
        }

    @cached_property
    def requests(self) -> list[Request]:
        """The requests that were open, under the ids of the branch that made this checkpoint."""
        run = split_checkpoint_id(self.id)[0]
        branch = self._data.record.branch
        return [
            Request(request_id(run, branch, slot), request["port"], self._decode(request["data"]))
            for slot, request in self._data.document["requests"].items()
        ]

    @cached_property
    def outputs(self) -> list[Any]:
        """The outputs of this branch, from step 0."""
        return list(self._decode(self._data.document["outputs"]))
