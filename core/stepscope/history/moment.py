"""A checkpoint put together: its record, and the document that all records up to it add up to.

The document is one tree:

    topology  the key of the run's topology record
    state     {executor path: {key: value}}
    shared    {group path: {key: value}}
    joins     {join: {target, sources, held: {source: [{value, from}]}}}
    requests  {slot: {port, data, from}}
    outputs   [value]
    made      [a read's id, or an effect's [id, name, key]]
    renamed   {executor path: its first path}, if any was renamed
    traffic   {source: {target: messages carried so far}}
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stepscope.history.deliveries import Delivery, in_flight
from stepscope.history.records import StepRecord
from stepscope.values.changes import Change, applied, apply

Document = dict[str, Any]


def empty_document(topology: str) -> Document:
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
        for message in record.messages:
            for route in message.routes:
                # Another framework repeats a message in later records while a nested graph steps.
                if message.source and route.status != "dropped" and (message.answers or not message.causes):
                    counts = traffic.setdefault(message.source, {})
                    counts[route.target] = counts.get(route.target, 0) + 1


def advance(document: Document, record: StepRecord, changes: list[Change]) -> None:
    """Turn the parent's document into the record's, in place. `changes` are the record's."""
    if changes:
        apply(document, changes)
    _count_traffic(document["traffic"], record)


def advanced(document: Document, records: Iterable[StepRecord]) -> Document:
    """The document after `records`. It shares what did not change with `document`, which stays as it is."""
    records = list(records)
    result: Document = applied(document, (change for record in records for change in changes_of(record)))
    result["traffic"] = {source: dict(counts) for source, counts in result["traffic"].items()}
    for record in records:
        _count_traffic(result["traffic"], record)
    return result


@dataclass(frozen=True)
class Moment:
    """Read-only: moments share their parts with each other."""

    id: str
    record: StepRecord
    document: Document

    @property
    def step(self) -> int:
        return self.record.step

    @cached_property
    def in_flight(self) -> list[Delivery]:
        return in_flight(self.id, self.record)
