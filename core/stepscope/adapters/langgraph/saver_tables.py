"""What the tables of LangGraph's savers have in common, whichever database they are in."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from stepscope.adapters.common.stored_runs import StoredThread
from stepscope.adapters.langgraph.channels import ERROR, INTERRUPT
from stepscope.adapters.langgraph.serialized import KnownObjects
from stepscope.history.records import Status
from stepscope.values.tree import Tree

_STATUSES = {ERROR: Status.FAILED, INTERRUPT: Status.WAITING}
_SECONDS_FROM_1582_TO_1970 = 12_219_292_800


class WriteRow(NamedTuple):
    """What a task wrote to one channel in the step after a checkpoint, still serialized."""

    checkpoint: str
    task: str
    task_path: str
    """Empty in the tables of older savers."""
    channel: str
    kind: str
    data: bytes


class CheckpointRow(NamedTuple):
    """One checkpoint of a thread."""

    namespace: str
    id: str
    parent: str | None
    read: Callable[[KnownObjects], tuple[Tree, dict[str, Any]]]
    """Gives the checkpoint with its channels' values, and its metadata. Raises one of SHAPE_ERRORS."""


class SaverTables(Protocol):
    """The open tables of a saver. As text, it is their location, without a password."""

    def threads(self) -> list[StoredThread]:
        """Newest first."""

    def checkpoints(self, thread: str) -> Iterator[CheckpointRow]:
        """Oldest first."""

    def writes(self, thread: str) -> Iterator[WriteRow]:
        """Those of one task are in their order."""


def threads_query(newest: str, writes_table: str) -> str:
    """The query for `threads_from`. `newest` selects each `thread_id` with its newest `checkpoint_id`."""
    return f"""
        SELECT newest.thread_id, newest.checkpoint_id, (
            SELECT min(channel) FROM {writes_table} AS writes
            WHERE writes.thread_id = newest.thread_id AND writes.checkpoint_ns = ''
            AND writes.checkpoint_id = newest.checkpoint_id AND channel IN ('{ERROR}', '{INTERRUPT}')
        ) FROM ({newest}) AS newest
    """


def threads_from(rows: Iterable[Any]) -> list[StoredThread]:
    newest_first = sorted(rows, key=lambda row: str(row[1]), reverse=True)
    return [StoredThread(thread, _time_of(str(id)), _STATUSES.get(channel)) for thread, id, channel in newest_first]


def _time_of(checkpoint: str) -> float | None:
    """LangGraph's ids are UUIDs of version 6, which begin with the time in tenths of a microsecond."""
    try:
        id = uuid.UUID(checkpoint)
    except ValueError:
        return None
    if id.version != 6:
        return None
    ticks = int(id.hex[:12] + id.hex[13:16], 16)
    return ticks / 10**7 - _SECONDS_FROM_1582_TO_1970
