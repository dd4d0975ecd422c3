"""A checkpoint put together: its record, and the document that all records up to it add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from stepscope.history.deliveries import MessageDelivery, in_flight
from stepscope.history.records import StepRecord
from stepscope.values.changes import Change, applied, apply
from stepscope.values.tree import Tree

ValuesByOwner = dict[str, dict[str, Tree]]
"""For each executor or group, by its path, its values by key."""

# `from` is a keyword, so these two cannot be written as classes. It is a MessageRef, as a list.
HeldMessage = TypedDict("HeldMessage", {"value": Tree, "from": list[Any]})
OpenRequest = TypedDict("OpenRequest", {"port": str, "data": Tree, "from": list[Any]})


class OpenJoin(TypedDict):
    """A fan-in that holds messages from some of its sources, and waits for the others."""

    target: str
    sources: list[str]
    held: dict[str, list[HeldMessage]]


class FrameworkRequest(TypedDict):
    """An open request as another framework knows it: its id there, and the schema of its answer."""

    id: str
    schema: dict[str, Any]


class FrameworkSection(TypedDict):
    """The part of a document that another framework needs in order to go on."""

    framework: str
    idle: bool
    """Whether nothing more runs unless a request is answered."""
    requests: dict[str, FrameworkRequest]
    """By slot."""
    frames: dict[str, Tree]
    """For each graph, in a shape that only its adapter knows."""
    store: NotRequired[Tree]
    """A StoreSection, if the graph has a long-term store."""
    script: NotRequired[int]
    """If a script started the run, which of its runs this is, from 1."""
    script_began: NotRequired[float]
    """When that process of the script began, as its recorded calls say too. It is 0 if none were recorded."""
    config: NotRequired[Tree]
    context: NotRequired[Tree]
    secrets: NotRequired[list[str]]
    """The environment variables whose values are masked in `config` and `context`."""


class CheckpointDocument(TypedDict):
    """All that a checkpoint holds besides its messages. It is one tree, and is stored under these keys."""

    topology: str
    """The key of the run's topology record."""
    state: ValuesByOwner
    shared: ValuesByOwner
    joins: dict[str, OpenJoin]
    requests: dict[str, OpenRequest]
    """By slot."""
    outputs: list[Tree]
    made: list[Tree]
    """The recorded calls on the way here: a read's id, or an effect's [id, name, key]."""
    traffic: dict[str, dict[str, int]]
    """By source and target, how many messages each edge has carried."""
    renamed: NotRequired[dict[str, str]]
    """The first path of each executor that was renamed."""
    resume: NotRequired[FrameworkSection]
    warnings: NotRequired[list[str]]


def values_in(document: CheckpointDocument, section: str) -> ValuesByOwner:
    """The `state` or the `shared` section, where the choice is only known at run time."""
    return document["state"] if section == "state" else document["shared"]


def script_run_number(document: CheckpointDocument) -> int:
    """Which of a script's runs the checkpoint belongs to, or 0 if no script started its run."""
    return document["resume"].get("script", 0) if "resume" in document else 0


def empty_document(topology: str) -> CheckpointDocument:
    return {
        "topology": topology,
        "state": {},
        "shared": {},
        "joins": {},
        "requests": {},
        "outputs": [],
        "made": [],
        "traffic": {},
    }


def changes_of(record: StepRecord) -> list[Change]:
    changes = list(record.changes)
    for call in record.calls:
        changes += call.changes
        if call.outputs:
            changes.append(Change("append", ("outputs",), call.outputs))
    return changes


def _count_traffic(traffic: dict[str, dict[str, int]], record: StepRecord) -> None:
    if record.cause == "step":
        for number, message in enumerate(record.messages):
            # Another framework repeats a message while a nested graph steps, and for the call that handled it.
            is_repeated = not message.answers and (message.causes or number < record.early)
            for route in message.routes:
                if message.source and route.status != "dropped" and not is_repeated:
                    counts = traffic.setdefault(message.source, {})
                    counts[route.target] = counts.get(route.target, 0) + 1


def advance(document: CheckpointDocument, record: StepRecord, changes: list[Change]) -> None:
    """Turn the parent's document into the record's, in place. `changes` are the record's."""
    if changes:
        apply(document, changes)
    _count_traffic(document["traffic"], record)


def advanced(document: CheckpointDocument, records: Iterable[StepRecord]) -> CheckpointDocument:
    """The document after `records`. It shares what did not change with `document`, which stays as it is."""
    records = list(records)
    result: CheckpointDocument = applied(document, (change for record in records for change in changes_of(record)))
    result["traffic"] = {source: dict(counts) for source, counts in result["traffic"].items()}
    for record in records:
        _count_traffic(result["traffic"], record)
    return result


@dataclass(frozen=True)
class CheckpointData:
    """A checkpoint's record and document, with values still encoded. Checkpoints share parts, so never change one."""

    id: str
    record: StepRecord
    document: CheckpointDocument

    @property
    def step(self) -> int:
        return self.record.step

    @cached_property
    def in_flight(self) -> list[MessageDelivery]:
        return in_flight(self.id, self.record)
