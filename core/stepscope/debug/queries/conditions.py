"""The names that expressions read at a checkpoint, and conditions such as `judge.tries > 3 and message == 40`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from stepscope.graph.topology import Topology, child_of, parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message
from stepscope.history.value_paths import RESERVED_NAMES
from stepscope.values.budget import Budget, OverLimit
from stepscope.values.expressions import ExpressionError, ParsedExpression
from stepscope.values.results import typed_view
from stepscope.values.tree import Tree
from stepscope.values.views import Fields, Items, Lazy


class PendingDelivery(NamedTuple):
    """A message on an edge. `receiver` is empty while a fan-in holds it."""

    source: str
    target: str
    receiver: str
    value: Tree


def pending_deliveries(messages: Sequence[Message]) -> list[PendingDelivery]:
    found = []
    for message in messages:
        for route in message.routes:
            if route.status != "dropped":
                receiver = route.receiver if route.status == "delivered" else ""
                found.append(PendingDelivery(message.source, route.target, receiver, message.value))
    return found


def answer_deliveries(topology: Topology, port: str, value: Tree) -> Iterator[PendingDelivery]:
    """Where an answer may go. Its edges' conditions are user's code, and have not run yet."""
    if (asker := topology.node(port)) is not None and asker.kind != "port":  # it takes its own answer
        yield PendingDelivery(port, port, port, value)
        return
    for edge in topology.edges:
        if edge.source == port:
            receiver = edge.target
            while (node := topology.node(receiver)) is not None and node.start:
                receiver = node.start
            yield PendingDelivery(port, edge.target, receiver, value)


def names_in(topology: Topology) -> list[str]:
    return [*RESERVED_NAMES, *(node.path for node in topology.nodes if "/" not in node.path and node.kind != "port")]


def _scope(checkpoint: CheckpointData, group: str) -> dict[str, Callable[[], Any]]:
    document = checkpoint.document
    makers: dict[str, Callable[[], Any]] = {}
    for path, values in document["state"].items():
        if parent_of(path) == group:
            makers[path.rpartition("/")[2]] = partial(Fields, values, typed_view)
    for path in document["shared"]:
        if path and parent_of(path) == group:
            makers[path.rpartition("/")[2]] = partial(_group, checkpoint, child_of(group, path.rpartition("/")[2]))
    makers["shared"] = partial(Fields, document["shared"].get(group, {}), typed_view)
    return makers


def _group(checkpoint: CheckpointData, group: str) -> Mapping[str, Any]:
    return Lazy(_scope(checkpoint, group))


def names_at(checkpoint: CheckpointData, messages: list[Tree]) -> dict[str, Callable[[], Any]]:
    """What gives the value of each name but `message`. `messages` are those in flight."""
    return {
        **_scope(checkpoint, ""),
        "step": lambda: checkpoint.step,
        "state": partial(Fields, checkpoint.document["state"], typed_view),
        "outputs": partial(Items, checkpoint.document["outputs"], typed_view),
        "messages": partial(Items, messages, typed_view),
    }


class CheckpointCondition:
    """An expression that is true or false at a checkpoint.

    With several messages in flight, it holds if it does for any one as `message`.
    """

    def __init__(self, text: str, topology: Topology | None, more_names: Collection[str] = ()) -> None:
        self.expression = ParsedExpression(text, [*names_in(topology), *more_names] if topology else None)
        self._reads_message = any(path[0] == "message" for path in self.expression.paths)

    def holds(
        self,
        checkpoint: CheckpointData,
        deliveries: Sequence[PendingDelivery],
        more: Mapping[str, Callable[[], Any]] | None = None,
    ) -> bool:
        """Raises ExpressionError if it has no value here for any message, unless that is for want of one.

        The messages share one budget, and OverLimit is raised as soon as that is used up.
        """
        budget = Budget()
        values = [each.value for each in deliveries if each.receiver]
        makers = {**(more or {}), **names_at(checkpoint, values)}
        errors = []
        candidates = [None]
        if self._reads_message and values:
            candidates = values
        for value in candidates:
            try:
                if self.expression.evaluate(Lazy({**makers, "message": partial(typed_view, value)}), budget):
                    return True
            except OverLimit:
                raise
            except ExpressionError as error:
                errors.append(error)
        if len(errors) == len(candidates) and (values or not self._reads_message):
            raise errors[0]
        return False
