"""Counts the requests that wait in a store that is not open. It runs no user code, and makes no store."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from stepscope.adapters.targets import names_store, parse_target
from stepscope.debug.control.matching import is_record_of
from stepscope.errors import StepscopeError
from stepscope.history.locations import open_store
from stepscope.history.record_store import RecordStore
from stepscope.history.records import BranchRecord, DeletedRecord, RunRecord
from stepscope.history.requests import open_request_records
from stepscope.history.runs import read_run, run_records
from stepscope.history.stores.postgres_timeouts import set_reconnect_timeout

_RECONNECT_SECONDS = 1


class WaitingCount(NamedTuple):
    """The requests of one workflow, or of all, that wait in one store."""

    store: str
    number: int
    first: str
    """The id of the one that was stored first."""
    in_whole_store: int


def count_waiting(names: Sequence[str], store: str = "") -> dict[str, WaitingCount]:
    """For those of the `names` that have waiting requests. It may block for long, so give it a thread of its own.

    The names are one store's, or those of targets that share a store: `store`, or else their default one.
    A store that cannot be read has no count. Opening it tells the user why.
    """
    set_reconnect_timeout(_RECONNECT_SECONDS)
    try:
        if not store:
            store = names[0] if names_store(names[0]) else str(parse_target(names[0]).default_store)
        with contextlib.closing(open_store(store, create=False)) as opened:
            waiting = _waiting_requests(RecordStore(opened))
        own = {name: _requests_of(name, waiting) for name in names}
    except (StepscopeError, OSError):
        return {}
    return {name: WaitingCount(store, len(ids), ids[0], len(waiting)) for name, ids in own.items() if ids}


def _waiting_requests(record_store: RecordStore) -> dict[str, RunRecord]:
    """Their ids, each with the record of its run."""
    requests = open_request_records(record_store)
    if not requests:
        return {}
    runs = run_records(record_store)
    last_branches = list({each.run: each for each in record_store.raw(BranchRecord)}.values())
    for record, branch in zip(last_branches, record_store.open_each(BranchRecord, last_branches), strict=True):
        if isinstance(branch, BranchRecord) and branch.redo.is_trial:
            runs.pop(record.run, None)
    for record in record_store.raw(DeletedRecord):
        if record.run in runs and read_run(record_store, record.run).is_deleted:
            del runs[record.run]
    return {each.key: runs[each.run] for each in requests if each.run in runs}


def _requests_of(name: str, waiting: dict[str, RunRecord]) -> list[str]:
    if names_store(name):
        return list(waiting)
    target = parse_target(name)
    origins = {(run.target, run.workflow): run for run in waiting.values()}  # comparing targets reads files
    if target.kind == "example":
        own = {origin for origin, run in origins.items() if run.target == name}
    else:
        # Without its code, the workflow's name is not known. So a run that does not say where its code is counts.
        own = {origin for origin, run in origins.items() if is_record_of(run, target, run.workflow)}
    return [id for id, run in waiting.items() if (run.target, run.workflow) in own]
