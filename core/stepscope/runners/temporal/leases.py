"""Who has a run's lease on a fleet, as the store alone shows it. Nothing here needs Temporal."""

from typing import TYPE_CHECKING, cast

from stepscope.adapters.detection import detect
from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.history.effects import doubt_slots
from stepscope.history.ids import request_id
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import RequestRecord, Status
from stepscope.history.requests import read_request
from stepscope.history.runs import RunInfo, read_run
from stepscope.history.store import Lease
from stepscope.history.stores.postgres_address import SCHEMES, URL_FORM
from stepscope.runtime.lifecycle import RunLifecycle

if TYPE_CHECKING:
    from stepscope.history.stores.postgres import PostgresStore

UNENDED = (Status.RUNNING, Status.PAUSED, Status.WAITING)


def check_shared(location: str) -> None:
    if not location.lower().startswith(SCHEMES):
        raise StepscopeError(f"A fleet needs a store that all its machines reach: give --store {URL_FORM}.")


def check_native(target: Target) -> None:
    for framework in detect(target).frameworks:
        raise StepscopeError(
            f"{target.title} is written for {framework.name}. Only Stepscope's own workflows run on a fleet."
        )


def shared_store(record_store: RecordStore) -> "PostgresStore":
    check_shared(record_store.name)
    return cast("PostgresStore", record_store.store)


def fleet_lease(record_store: RecordStore, run: str) -> Lease | None:
    if not record_store.name.startswith(SCHEMES):
        return None
    return shared_store(record_store).fleet_lease(run)


def is_waiting(reader: Reader, info: RunInfo) -> bool:
    """Whether the run can do nothing until somebody answers."""
    record_store = reader.record_store
    head = reader.checkpoint_data(info.head)
    prefix = request_id(info.id, info.branch, doubt_slots(head.step))
    doubts = record_store.raw(RequestRecord, info.id, first=prefix, last=prefix + "~")
    if any(read_request(record_store, record.key).is_open for record in doubts):
        return True
    asked = [request_id(info.id, info.branch, slot) for slot in head.document["requests"]]
    return bool(asked) and not head.in_flight and all(read_request(record_store, id).is_open for id in asked)


def stop_run(record_store: RecordStore, run: str, reason: str = "") -> None:
    """Cancel a run that a fleet has, or that nobody has. Its workers can write no more, and end its handlers."""
    if record_store.name.startswith(SCHEMES):
        shared_store(record_store).take_from_fleet(run)
    lifecycle = RunLifecycle(record_store, read_run(record_store, run).limit, run)
    try:
        if lifecycle.take_over().status in UNENDED:
            lifecycle.end(Status.CANCELLED, reason)
    finally:
        lifecycle.release()
