"""What the tables of LangGraph's savers have in common, whichever database they are in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stepscope.adapters.common.stored_runs import StoredThread
from stepscope.adapters.langgraph.serialized import KnownObjects
from stepscope.history.records import Status
from stepscope.values.tree import Tree, is_storable_text

_STATUSES = {-3: Status.WAITING, -1: Status.FAILED}
"""By the index that savers give to the write of an interrupt and of an error."""
_TIME_IN_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})-")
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


class SaverTables(ABC):
    """The open tables of a saver. As text, it is their location, without a password.

    The queries here need only the tables' primary keys, which makes them quick however large the checkpoints are.
    """

    writes_table: str
    checkpoint_id = "checkpoint_id"
    """The expression that gives a checkpoint's id."""
    parameter: str
    """What stands for one in a query."""

    @abstractmethod
    def select(self, query: str, *parameters: str) -> list[Any]: ...

    @abstractmethod
    def checkpoints(self, thread: str) -> Iterator[CheckpointRow]:
        """Oldest first."""

    @abstractmethod
    def writes(self, thread: str) -> Iterator[WriteRow]:
        """Those of one task are in their order."""

    def newest(self) -> str | None:
        order = f"{self.checkpoint_id} DESC, thread_id DESC"
        rows = self.select(f"SELECT thread_id FROM checkpoints WHERE checkpoint_ns = '' ORDER BY {order} LIMIT 1")
        return str(rows[0][0]) if rows else None

    def has(self, thread: str) -> bool:
        query = f"SELECT 1 FROM checkpoints WHERE thread_id = {self.parameter} AND checkpoint_ns = '' LIMIT 1"
        return is_storable_text(thread) and bool(self.select(query, thread))

    def threads(self) -> list[StoredThread]:
        query = (
            f"SELECT max({self.checkpoint_id}), thread_id FROM checkpoints WHERE checkpoint_ns = '' GROUP BY thread_id"
        )
        heads = sorted(((str(id), str(thread)) for id, thread in self.select(query)), reverse=True)
        query = f"""
            SELECT checkpoint_id, thread_id, idx FROM {self.writes_table}
            WHERE checkpoint_ns = '' AND idx IN {tuple(_STATUSES)} ORDER BY idx
        """
        statuses = {(str(id), thread): _STATUSES[index] for id, thread, index in self.select(query)}
        return [StoredThread(thread, _time_of(id), statuses.get((id, thread))) for id, thread in heads]


def _time_of(checkpoint: str) -> float | None:
    """LangGraph's ids are UUIDs of version 6, which begin with the time in tenths of a microsecond."""
    if parts := _TIME_IN_ID.match(checkpoint):
        return int("".join(parts.groups()), 16) / 10**7 - _SECONDS_FROM_1582_TO_1970
    return None
