"""Turns a snapshot of a framework into an ordinary checkpoint."""

import time
from typing import Literal

from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedMessage
from stepscope.graph.topology import parent_of
from stepscope.history.deliveries import MessageDelivery
from stepscope.history.document import CheckpointDocument, values_in
from stepscope.history.effects import entries_for
from stepscope.history.records import HandlerCall, Message, MessageRef, Route, StepRecord
from stepscope.runtime.branch import Branch
from stepscope.values.changes import Change, RawPath, diff
from stepscope.values.tree import MISSING, Tree, same

StepCause = Literal["step", "start", "edit"]


def add_snapshot(
    branch: Branch, snapshot: FrameworkSnapshot, cause: StepCause, label: str = "", outputs: list[Tree] | None = None
) -> None:
    """Queue the snapshot as the branch's next checkpoint. An edit may replace the run's `outputs`."""
    position = branch.position
    is_next_step = cause != "edit" and bool(position.head)
    step = position.step + 1 if is_next_step else position.step
    in_flight = [] if cause == "start" else position.in_flight
    branch.add_topology(snapshot.topology)
    builder = RecordBuilder(branch.writer.next_id, step, snapshot, branch.document, in_flight)
    record = builder.record(position.head or None, branch.number, cause, label)
    if outputs is not None and not same(outputs, branch.document["outputs"]):
        record.changes.append(Change("set", ("outputs",), outputs))
    branch.add_checkpoint(record)
    branch.requests.keep_only(branch.document["requests"])
    snapshot.node_calls = []
    snapshot.answers = {}


class RecordBuilder:
    """The builder of checkpoint `id`'s record, from a snapshot and the parent's document and messages in flight."""

    def __init__(
        self,
        id: str,
        step: int,
        snapshot: FrameworkSnapshot,
        document: CheckpointDocument,
        in_flight: list[MessageDelivery],
    ) -> None:
        self._id = id
        self._step = step
        self._snapshot = snapshot
        self._old = document
        self._inbox = list(in_flight)
        self._used_deliveries: set[int] = set()
        self._messages: list[Message] = []
        self._changes: list[Change] = []
        self._calls: dict[NodeCall, HandlerCall] = {}

    def record(self, parent: str | None, branch: int, cause: StepCause, label: str = "") -> StepRecord:
        snapshot = self._snapshot
        if cause == "start" and self._old["outputs"]:  # they were the last turn's
            self._changes.append(Change("set", ("outputs",), []))
        if cause == "start":  # a call needs a step before it that delivered to it
            self._changes += [
                Change("append", ("outputs",), node_call.outputs)
                for node_call in snapshot.node_calls
                if node_call.outputs
            ]
            snapshot.node_calls = []
        for slot, (request_id, answer) in snapshot.answers.items():
            asked = self._old["requests"][slot]
            causes = [MessageRef(*asked["from"])]
            message = Message(answer.source, answer.value, answer.routes, None, causes, [], request_id)
            message.request = asked["data"]
            self._deliver(answer, message)
        first = min((node_call.began for node_call in snapshot.node_calls), default=0)
        for node_call in snapshot.node_calls:
            delivery = self._delivery_for(node_call)
            self._calls[node_call] = HandlerCall(
                node_call.executor,
                node_call.handler,
                delivery,
                node_call.began - first,
                node_call.took,
                [],
                node_call.outputs,
                node_call.notes,
                node_call.uses,
            )
        early = len(self._messages)
        for sent in snapshot.observed_messages.values():
            for observed in sent:
                self._send(observed)
        if not self._messages and not self._calls and cause != "edit":
            self._messages.append(Message("", None, [Route(snapshot.topology.start, "buffered", "nothing was sent")]))
        slots = self._change_requests()
        self._change_values("state", snapshot.state)
        self._change_values("shared", snapshot.shared)
        resume = {**snapshot.about, "idle": snapshot.is_idle, "requests": slots, "frames": snapshot.frames}
        rest = {"topology": snapshot.topology.digest(), "joins": self._joins(), "warnings": snapshot.warnings}
        for section, tree in (rest | {"resume": resume}).items():
            self._changes += _difference(self._old.get(section, MISSING), tree, (section,))
        calls = list(self._calls.values())
        if made := entries_for(calls):
            self._changes.append(Change("append", ("made",), made))
        now = round(snapshot.at or time.time(), 3)
        return StepRecord(parent, self._step, now, branch, cause, label, self._changes, calls, self._messages, early)

    def _add(self, observed: ObservedMessage, message: Message) -> MessageRef:
        ref = MessageRef(self._id, len(self._messages))
        observed.ref = observed.ref or ref
        self._messages.append(message)
        return ref

    def _deliver(self, observed: ObservedMessage, message: Message) -> None:
        self._inbox.append(MessageDelivery(self._add(observed, message), message, message.routes[0]))

    def _carries(self, delivery: MessageDelivery, observed: ObservedMessage) -> bool:
        return delivery.ref == observed.ref or (
            not delivery.message.joined and delivery.message.causes == [observed.ref]
        )

    def _delivery_for(self, node_call: NodeCall) -> int:
        """The index in the inbox of the message that a call handled.

        A message that is no longer in flight, such as one to a graph that has stepped since, is delivered again.
        """
        observed = node_call.observed_message
        candidates = [
            index
            for index, (ref, message, route) in enumerate(self._inbox)
            if node_call.executor in (route.target, route.receiver)
            and (ref == observed.ref or (message.source == observed.source and same(message.value, observed.value)))
        ]
        if candidates:
            index = min(
                candidates,
                key=lambda each: (not self._carries(self._inbox[each], observed), each in self._used_deliveries),
            )
        else:
            index = len(self._inbox)
            causes = [observed.ref] if observed.ref else []
            route = Route(node_call.executor, reason="it was waiting to be handled")
            self._deliver(observed, Message(observed.source, observed.value, [route], None, causes, observed.joined))
        self._used_deliveries.add(index)
        return index

    def _send(self, observed: ObservedMessage) -> None:
        if observed.ref is None:
            call = next((index for index, node_call in enumerate(self._calls) if node_call is observed.sender), None)
            causes = [part.ref for part in observed.parts if part.ref]
            self._add(
                observed, Message(observed.source, observed.value, observed.routes, call, causes, observed.joined)
            )
        elif routes := [route for route in observed.routes if route.status == "delivered"]:
            # History has it already, and it is still in flight.
            self._add(observed, Message(observed.source, observed.value, routes, None, [observed.ref], observed.joined))

    def _joins(self) -> Tree:
        def held(observed: ObservedMessage) -> Tree:
            return {"value": observed.value, "from": list(observed.ref or (self._id, 0))}

        return {
            name: {
                "target": join.target,
                "sources": join.sources,
                "held": {source: list(map(held, parts)) for source, parts in join.held.items()},
            }
            for name, join in self._snapshot.joins.items()
        }

    def _change_requests(self) -> Tree:
        """Returns the framework's id and the schema of each open request, by slot."""
        snapshot = self._snapshot
        before = self._old.get("resume", {}).get("requests", {})
        kept = {
            slot: each
            for slot, each in before.items()
            if slot not in snapshot.answers and each["id"] in snapshot.pending_requests
        }
        self._changes += [Change("delete", ("requests", slot)) for slot in before if slot not in kept]
        known = {each["id"] for each in kept.values()}
        new = [(id, request) for id, request in snapshot.pending_requests.items() if id not in known]
        for number, (id, request) in enumerate(new, 1):
            slot = f"{self._step}.{number}"
            call = self._calls.get(request.asker) if request.asker else None
            origin = MessageRef(self._id, 0)
            if self._inbox:
                origin = self._inbox[call.delivery if call else 0].ref
            asked = {"port": request.port, "data": request.data, "from": list(origin)}
            changes = call.changes if call else self._changes
            changes.append(Change("set", ("requests", slot), asked))
            kept[slot] = {"id": id, "schema": request.schema}
        return kept

    def _change_values(self, section: str, owners: dict[str, dict[str, Tree]]) -> None:
        old = values_in(self._old, section)
        self._changes += [Change("delete", (section, owner)) for owner in old if owner not in owners]
        for owner, values in owners.items():
            if owner not in old:
                self._changes.append(Change("set", (section, owner), {}))
            before = old.get(owner, {})
            for key in before | values:
                if changes := _difference(before.get(key, MISSING), values.get(key, MISSING), (section, owner, key)):
                    self._assign_to_writers(changes, section, owner, key)

    def _assign_to_writers(self, changes: list[Change], section: str, owner: str, key: str) -> None:
        """Give the changes of one key to the calls that made them, or failing that, to the step."""
        node_calls = list(self._calls)
        if section == "state":
            writers = [node_call for node_call in node_calls if node_call.executor == owner]
        else:
            writers = [node_call for node_call in node_calls if (owner, key) in node_call.writes]
            parts = [node_call.writes[owner, key] for node_call in writers]
            if len(parts) > 1 and (shares := _shares(changes, parts)):
                for node_call, share in zip(writers, shares, strict=True):
                    self._calls[node_call].changes.append(share)
                return
        if not writers:
            writers = [node_call for node_call in node_calls if parent_of(node_call.executor) == owner] or node_calls
        if writers:
            self._calls[writers[-1]].changes.extend(changes)
        else:
            self._changes.extend(changes)


def _difference(old: Tree, new: Tree, path: RawPath) -> list[Change]:
    if old is MISSING:
        return [Change("set", path, new)]
    if new is MISSING:
        return [Change("delete", path)]
    return diff(old, new, path)


def _shares(changes: list[Change], parts: list[Tree]) -> list[Change]:
    """Each writer's part of a list that grew by what they all wrote, if it did."""
    whole = changes[0]
    counts = [len(part) if type(part) is list else 1 for part in parts]
    if len(changes) > 1 or whole.op != "append" or type(whole.value) is not list or len(whole.value) != sum(counts):
        return []
    items = iter(whole.value)
    return [Change("append", whole.path, [next(items) for _ in range(count)]) for count in counts]
