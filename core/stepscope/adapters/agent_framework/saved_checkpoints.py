"""Finds our checkpoint for one that the framework saved to a script's own store, even in an earlier process."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from stepscope.adapters.common.script_threads import EarlierCheckpoint, read_earlier
from stepscope.errors import DamagedError, NotFoundError
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status, StepRecord
from stepscope.history.runs import RunInfo, read_run, run_records

_SAVED = ("resume", "frames", "", "saved")
_CLOCK_SKEW_SECONDS = 60


async def same_moment_as(checkpoint_id: str, storage: Any) -> Any:
    """The framework's checkpoint, or the first of those before it since which no executor has run.

    It also saves when answers have come in, and after a step with nothing to do. We store neither.
    """
    checkpoint = await storage.load(checkpoint_id)
    while checkpoint.previous_checkpoint_id and all(map(_is_answer, _messages_in(checkpoint))):
        try:
            previous = await storage.load(checkpoint.previous_checkpoint_id)
        except Exception:
            break  # the script may have deleted it, and each store has its own error for that
        if previous is None or _messages_in(previous):
            break
        checkpoint = previous
    return checkpoint


def _messages_in(checkpoint: Any) -> list[Any]:
    return [message for some in checkpoint.messages.values() for message in some]


def _is_answer(message: Any) -> bool:
    return message.original_request_info_event is not None


def find_saved(record_store: RecordStore, theirs: Any) -> EarlierCheckpoint | None:
    reader = Reader(record_store)
    for run in _runs_since(record_store, datetime.fromisoformat(theirs.timestamp).timestamp()):
        for id, record in reader.records(run.id, 0, run.next_number - 1):
            if isinstance(record, StepRecord) and theirs.checkpoint_id in _ids_set_by(record):
                return read_earlier(reader, run, id)
    return None


def _runs_since(record_store: RecordStore, moment: float) -> Iterator[RunInfo]:
    """Newest first, the runs that had not come to rest before `moment`."""
    for id in reversed(run_records(record_store)):
        try:
            run = read_run(record_store, id)
        except (DamagedError, NotFoundError):
            continue  # nothing can go on from it
        last = run.last_status
        if last is None or last.status is Status.RUNNING or last.at >= moment - _CLOCK_SKEW_SECONDS:
            yield run


def _ids_set_by(record: StepRecord) -> Iterator[Any]:
    for change in record.changes:
        if change.op == "set" and change.path == _SAVED[: len(change.path)]:
            value = change.value
            for key in _SAVED[len(change.path) :]:
                value = value.get(key) if isinstance(value, dict) else None
            yield value
