"""A run's history as a flat list of events, in the order in which they were stored. docs/effects.md describes it."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.deliveries import inbox
from stepscope.history.export import export_run, new_file, records_of_run
from stepscope.history.ids import checkpoint_id
from stepscope.history.marks import branch_subject
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import (
    AnswerRecord,
    Body,
    BranchRecord,
    RefusalRecord,
    RequestRecord,
    RunRecord,
    StatusRecord,
    StepRecord,
)
from stepscope.history.store import FORMAT_VERSION, Record
from stepscope.values.changes import Change
from stepscope.values.tree import dumps

SUFFIX = ".jsonl"

Event = dict[str, Any]

_AS_STORED: dict[str, type[Body]] = {
    cls.kind: cls
    for cls in (
        RunRecord,
        BranchRecord,
        StatusRecord,
        RequestRecord,
        AnswerRecord,
        RefusalRecord,
        AttemptRecord,
        OutcomeRecord,
    )
}


def export_by_suffix(record_store: RecordStore, run: str, file: str) -> str:
    """Export an event log or a store, as the file's suffix says. Returns a sentence about the file for the user."""
    if file.lower().endswith(SUFFIX):
        export_log(record_store, run, file)
        return "It has one event on each line."
    export_run(record_store, run, file)
    return "It opens in Stepscope without the code."


def export_log(record_store: RecordStore, run: str, file: str | os.PathLike[str]) -> None:
    records = records_of_run(record_store, run)
    with new_file(file) as temporary, temporary.open("wb") as lines:
        lines.write(dumps({"event": "log", "format": FORMAT_VERSION, "run": run}) + b"\n")
        for event in _events(record_store, records):
            lines.write(dumps(event) + b"\n")


def _events(record_store: RecordStore, records: Iterable[Record]) -> Iterator[Event]:
    reader = Reader(record_store)
    logged = set[str]()
    for record in records:
        if record.kind == StepRecord.kind:
            id = checkpoint_id(record.run, record_store.number(record))
            step = reader.record(id)
            for kind, fields in _step_events(reader, id, step, has_past=step.parent is None or step.parent in logged):
                yield {"event": kind, "checkpoint": id, "step": step.step, **fields}
            logged.add(id)
        elif record.kind in _AS_STORED:
            fields = msgspec.structs.asdict(record_store.open(_AS_STORED[record.kind], [record])[0])
            fields.pop("nonce", None)
            yield {"event": record.kind, "id": _id_of(record_store, record), **fields}


def _id_of(record_store: RecordStore, record: Record) -> str:
    if record.kind == BranchRecord.kind:
        return branch_subject(record.run, record_store.number(record))
    if record.kind in (RunRecord.kind, StatusRecord.kind):
        return record.run
    return record.key.partition("_")[0]


def _write_events(changes: Iterable[Change], by: str) -> Iterator[tuple[str, Event]]:
    for change in changes:
        event: Event = {"by": by, "op": change.op, "path": change.path}
        if change.op != "delete":
            event["value"] = change.value
        if change.span:
            event["span"] = change.span
        yield "write", event


def _step_events(reader: Reader, id: str, step: StepRecord, *, has_past: bool) -> Iterator[tuple[str, Event]]:
    """If the parent was pruned, the log has the whole document, as the writes have nothing to apply to."""
    yield "checkpoint", {"parent": step.parent, "cause": step.cause, "label": step.label, "at": step.at}
    if step.cause == "start":
        yield from (("input", {"value": message.value}) for message in step.messages)
    delivered = []
    if has_past:
        if step.parent:
            delivered = inbox(id, step, reader.record(step.parent))
        yield from _write_events(step.changes, "")
    for call in step.calls:
        if call.delivery < len(delivered):
            message = delivered[call.delivery].message
            event = {"from": message.source, "to": call.executor, "value": message.value}
            if message.answers:
                event["answers"] = message.answers
            yield "delivery", event
        for use in call.effects:
            yield "call", {"by": call.executor, **msgspec.structs.asdict(use)}
        for note in call.notes:
            yield "note", {"by": call.executor, **msgspec.structs.asdict(note)}
        if has_past:
            yield from _write_events(call.changes, call.executor)
        yield from (("output", {"by": call.executor, "value": value}) for value in call.outputs)
    if step.cause != "start":
        for message in step.messages:
            routes = [{"to": route.target, "status": route.status, "reason": route.reason} for route in message.routes]
            yield "send", {"from": message.source, "value": message.value, "routes": routes}
    if not has_past:
        yield "document", {"value": reader.checkpoint_data(id).document}
