"""Carries sent values along the edges, and notes on each edge what became of them and why."""

from functools import partial
from typing import Any

from msgspec import Struct

from stepscope.graph.edges import UNCONDITIONAL
from stepscope.graph.program import Join, Program
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.records import Message, MessageRef, Route
from stepscope.values.annotations import label, matches
from stepscope.values.changes import Change, diff
from stepscope.values.parts import type_name
from stepscope.values.tree import CONTAINER_TYPES, Tree


class MessageRouter(Struct, eq=False):
    """The router that collects the messages of the step that will become checkpoint `_id`."""

    _program: Program
    _id: str
    _joins: dict[str, Tree]
    messages: list[Message] = []
    held: dict[str, dict[str, list[Tree]]] = {}
    """What each fan-in that got a message in this step now holds."""

    def send(self, message: Message) -> None:
        """Fills in its routes. Raises what a user's condition or selector raises."""
        source = message.source
        value = message.value
        routes = message.routes
        number = len(self.messages)
        self.messages.append(message)
        if type(value) in CONTAINER_TYPES:
            decoded = self._program.codec.decode(value)
        else:
            decoded = value
        for edge in self._program.outgoing[source]:
            if isinstance(edge, str):
                routes.append(self.route(edge, value, decoded, UNCONDITIONAL))
            elif isinstance(edge, Join):
                routes.append(Route(edge.target, "buffered", "held for the fan-in"))
                self._hold(edge, source, value, number)
            else:
                for id, taken, reason in edge.decide(partial(self._program.codec.decode, value)):
                    to = child_of(parent_of(source), id)
                    if taken:
                        routes.append(self.route(to, value, decoded, reason))
                    else:
                        routes.append(Route(to, "dropped", reason))
        if not routes:
            routes.append(Route("", "dropped", f"{source} has no outgoing edge"))

    def route(self, target: str, value: Tree, decoded: Any, reason: str) -> Route:
        accepted = self._program.accepts[target]
        if accepted is not type(decoded) and not matches(decoded, accepted):
            return Route(target, "dropped", f"{target} accepts {label(accepted)}, not this {type_name(value)}")
        entry = ""
        if target in self._program.graphs:
            entry = self._program.entry(target)
        return Route(target, "delivered", reason, entry)

    def _hold(self, join: Join, source: str, value: Tree, number: int) -> None:
        held = self.held.get(join.key)
        if held is None:
            before = self._joins.get(join.key, {}).get("held", {})
            held = {name: list(parts) for name, parts in before.items()}
            self.held[join.key] = held
        held.setdefault(source, []).append({"value": value, "from": [self._id, number]})
        if len(held) < len(join.sources):
            return
        parts = [held[name].pop(0) for name in join.sources]
        for name in join.sources:
            if not held[name]:
                del held[name]
        values = [part["value"] for part in parts]
        route = self.route(join.target, values, self._program.codec.decode(values), "the fan-in is complete")
        causes = [MessageRef(*part["from"]) for part in parts]
        self.messages.append(Message("", values, [route], causes=causes, joined=list(join.sources)))

    def join_changes(self) -> list[Change]:
        after = dict(self._joins)
        for key, held in self.held.items():
            join = self._program.joins[key]
            after[key] = {"target": join.target, "sources": list(join.sources), "held": held}
        return diff(self._joins, {key: join for key, join in after.items() if join["held"]}, ("joins",))
