"""What a framework was seen to do and to hold, and the checkpoint record that says so."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from stepscope.graph.topology import Topology, parent_of
from stepscope.history.deliveries import MessageDelivery
from stepscope.history.document import CheckpointDocument, values_in
from stepscope.history.records import HandlerCall, Message, MessageRef, Note, Route, StepRecord
from stepscope.values.changes import Change, RawPath, diff
from stepscope.values.tree import MISSING, Tree, same


@dataclass(eq=False)
class Parcel:
    """A message. Once it is in history, `ref` says where."""

    source: str
    value: Tree
    routes: list[Route]
    sender: "Work | None" = None
    parts: list["Parcel"] = field(default_factory=list)
    """What a fan-in made it of."""
    joined: list[str] = field(default_factory=list)
    ref: MessageRef | None = None

    @property
    def is_in_flight(self) -> bool:
        return any(route.status == "delivered" for route in self.routes)


@dataclass(eq=False)
class Work:
    """One node's run on one message. Times are in microseconds."""

    executor: str
    parcel: Parcel
    handler: str = ""
    began: int = 0
    took: int = 0
    outputs: list[Tree] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    writes: dict[tuple[str, str], Tree] = field(default_factory=dict)
    """What it wrote to shared state, by group and key."""


@dataclass
class Question:
    port: str
    data: Tree
    schema: dict[str, Any]
    asker: Work | None = None


@dataclass
class Join:
    target: str
    sources: list[str]
    held: dict[str, list[Parcel]]


@dataclass
class Scene:
    """The document's sections as they are now, and what happened since the last checkpoint."""

    topology: Topology
    state: dict[str, dict[str, Tree]] = field(default_factory=dict)
    shared: dict[str, dict[str, Tree]] = field(default_factory=dict)
    joins: dict[str, Join] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    """By the framework's own ids."""
    frames: dict[str, Tree] = field(default_factory=dict)
    """For each graph, all else that the framework needs in order to go on."""
    about: dict[str, Tree] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    at: float = 0
    """When it was, if not now."""
    is_idle: bool = False
    """Whether nothing more runs unless a request is answered."""
    parcels: dict[str, list[Parcel]] = field(default_factory=dict)
    """For each graph, the messages of its last step, until its next one begins."""
    works: list[Work] = field(default_factory=list)
    answers: dict[str, tuple[str, Parcel]] = field(default_factory=dict)
    """By slot, the id of each request that was answered, and its answer."""


Cause = Literal["step", "start", "edit"]


class Draft:
    """Makes the record of checkpoint `id` from a scene, given its parent's document and messages in flight."""

    def __init__(
        self, id: str, step: int, scene: Scene, document: CheckpointDocument, flight: list[MessageDelivery]
    ) -> None:
        self._id = id
        self._step = step
        self._scene = scene
        self._old = document
        self._inbox = list(flight)
        self._taken: set[int] = set()
        self._messages: list[Message] = []
        self._changes: list[Change] = []
        self._calls: dict[Work, HandlerCall] = {}

    def record(self, parent: str | None, branch: int, cause: Cause, label: str = "") -> StepRecord:
        scene = self._scene
        if cause == "start":  # a call needs a step before it that delivered to it
            self._changes += [Change("append", ("outputs",), work.outputs) for work in scene.works if work.outputs]
            scene.works = []
        for slot, (request, parcel) in scene.answers.items():
            asked = self._old["requests"][slot]
            causes = [MessageRef(*asked["from"])]
            self._deliver(parcel, Message(parcel.source, parcel.value, parcel.routes, None, causes, [], request))
            self._messages[-1].request = asked["data"]
        first = min((work.began for work in scene.works), default=0)
        for work in scene.works:
            place = self._delivery_for(work)
            self._calls[work] = HandlerCall(
                work.executor, work.handler, place, work.began - first, work.took, [], work.outputs, work.notes
            )
        early = len(self._messages)
        for parcel in (parcel for some in scene.parcels.values() for parcel in some):
            self._send(parcel)
        if not self._messages and not self._calls and cause != "edit":
            self._messages.append(Message("", None, [Route(scene.topology.start, "buffered", "nothing was sent")]))
        slots = self._change_requests()
        self._change_values("state", scene.state)
        self._change_values("shared", scene.shared)
        resume = {**scene.about, "idle": scene.is_idle, "requests": slots, "frames": scene.frames}
        rest = {"topology": scene.topology.digest(), "joins": self._joins(), "warnings": scene.warnings}
        for section, tree in (rest | {"resume": resume}).items():
            self._changes += _difference(self._old.get(section, MISSING), tree, (section,))
        calls = list(self._calls.values())
        now = round(scene.at or time.time(), 3)
        return StepRecord(parent, self._step, now, branch, cause, label, self._changes, calls, self._messages, early)

    def _add(self, parcel: Parcel, message: Message) -> MessageRef:
        ref = MessageRef(self._id, len(self._messages))
        parcel.ref = parcel.ref or ref
        self._messages.append(message)
        return ref

    def _deliver(self, parcel: Parcel, message: Message) -> None:
        self._inbox.append(MessageDelivery(self._add(parcel, message), message, message.routes[0]))

    def _is(self, delivery: MessageDelivery, parcel: Parcel) -> bool:
        return delivery.ref == parcel.ref or (not delivery.message.joined and delivery.message.causes == [parcel.ref])

    def _delivery_for(self, work: Work) -> int:
        """A message that is no longer in flight, as that to a graph which has stepped since, is repeated."""
        parcel = work.parcel
        fitting = [
            index
            for index, (ref, message, route) in enumerate(self._inbox)
            if work.executor in (route.target, route.receiver)
            and (ref == parcel.ref or (message.source == parcel.source and same(message.value, parcel.value)))
        ]
        if fitting:
            index = min(fitting, key=lambda each: (not self._is(self._inbox[each], parcel), each in self._taken))
        else:
            index = len(self._inbox)
            causes = [parcel.ref] if parcel.ref else []
            route = Route(work.executor, reason="it was waiting to be handled")
            self._deliver(parcel, Message(parcel.source, parcel.value, [route], None, causes, parcel.joined))
        self._taken.add(index)
        return index

    def _send(self, parcel: Parcel) -> None:
        if parcel.ref is None:
            call = next((index for index, work in enumerate(self._calls) if work is parcel.sender), None)
            causes = [part.ref for part in parcel.parts if part.ref]
            self._add(parcel, Message(parcel.source, parcel.value, parcel.routes, call, causes, parcel.joined))
        elif routes := [route for route in parcel.routes if route.status == "delivered"]:
            self._add(parcel, Message(parcel.source, parcel.value, routes, None, [parcel.ref], parcel.joined))

    def _joins(self) -> Tree:
        def held(parcel: Parcel) -> Tree:
            return {"value": parcel.value, "from": list(parcel.ref or (self._id, 0))}

        return {
            name: {
                "target": join.target,
                "sources": join.sources,
                "held": {source: list(map(held, parcels)) for source, parcels in join.held.items()},
            }
            for name, join in self._scene.joins.items()
        }

    def _change_requests(self) -> Tree:
        """Returns the framework's id and the schema of each open request, by slot."""
        scene = self._scene
        before = self._old.get("resume", {}).get("requests", {})
        kept = {
            slot: each for slot, each in before.items() if slot not in scene.answers and each["id"] in scene.questions
        }
        self._changes += [Change("delete", ("requests", slot)) for slot in before if slot not in kept]
        known = {each["id"] for each in kept.values()}
        new = [(id, question) for id, question in scene.questions.items() if id not in known]
        for number, (id, question) in enumerate(new, 1):
            slot = f"{self._step}.{number}"
            call = self._calls.get(question.asker) if question.asker else None
            origin = self._inbox[call.delivery if call else 0].ref if self._inbox else (self._id, 0)
            asked = {"port": question.port, "data": question.data, "from": list(origin)}
            (call.changes if call else self._changes).append(Change("set", ("requests", slot), asked))
            kept[slot] = {"id": id, "schema": question.schema}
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
                    self._attribute(changes, section, owner, key)

    def _attribute(self, changes: list[Change], section: str, owner: str, key: str) -> None:
        works = list(self._calls)
        if section == "state":
            writers = [work for work in works if work.executor == owner]
        else:
            writers = [work for work in works if (owner, key) in work.writes]
            parts = [work.writes[owner, key] for work in writers]
            if len(parts) > 1 and (shares := _shares(changes, parts)):
                for work, share in zip(writers, shares, strict=True):
                    self._calls[work].changes.append(share)
                return
        writers = writers or [work for work in works if parent_of(work.executor) == owner] or works
        (self._calls[writers[-1]].changes if writers else self._changes).extend(changes)


def _difference(old: Tree, new: Tree, path: RawPath) -> list[Change]:
    if old is MISSING or new is MISSING:
        return [Change("set", path, new) if old is MISSING else Change("delete", path)]
    return diff(old, new, path)


def _shares(changes: list[Change], parts: list[Tree]) -> list[Change]:
    """Each writer's part of a list that grew by what they all wrote, if it did."""
    whole = changes[0]
    counts = [len(part) if type(part) is list else 1 for part in parts]
    if len(changes) > 1 or whole.op != "append" or type(whole.value) is not list or len(whole.value) != sum(counts):
        return []
    items = iter(whole.value)
    return [Change("append", whole.path, [next(items) for _ in range(count)]) for count in counts]
