"""Reads a PostgresSaver's tables, and a ShallowPostgresSaver's. It sends nothing but SELECT."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from stepscope.adapters.common.pickles import FinishedTree, tree_of
from stepscope.adapters.langgraph.saver_tables import CheckpointRow, SaverTables, WriteRow
from stepscope.adapters.langgraph.serialized import KnownObjects, read_serialized
from stepscope.history.stores.postgres_connection import ReadingConnection
from stepscope.values.tree import Tree

_COLUMNS = """
SELECT relname::text, attname::text FROM pg_catalog.pg_class JOIN pg_catalog.pg_attribute ON attrelid = pg_class.oid
WHERE relname IN ('checkpoints', 'checkpoint_blobs', 'checkpoint_writes')
AND pg_catalog.pg_table_is_visible(pg_class.oid)
"""
_NEEDED_COLUMNS = {("checkpoints", "checkpoint_ns"), ("checkpoint_blobs", "channel"), ("checkpoint_writes", "task_id")}


class PostgresTables(SaverTables):
    """The tables of a PostgresSaver that a connection's search path leads to."""

    writes_table = "checkpoint_writes"
    parameter = "%s"

    def __init__(self, connection: ReadingConnection) -> None:
        self._connection = connection
        columns = set(connection.select(_COLUMNS))
        self.exist = columns >= _NEEDED_COLUMNS
        self._task_path = "task_path" if ("checkpoint_writes", "task_path") in columns else "''"
        # A shallow saver keeps one checkpoint of a thread, and one value of each channel.
        self._is_shallow = ("checkpoints", "checkpoint_id") not in columns
        id = "checkpoint ->> 'id'" if self._is_shallow else "checkpoint_id"
        self.checkpoint_id = f'({id})::text COLLATE "C"'  # in the order of time, whatever the database's language

    def __str__(self) -> str:
        return self._connection.url

    def select(self, query: str, *parameters: str) -> list[Any]:
        return self._connection.select(query, *parameters)

    def checkpoints(self, thread: str) -> Iterator[CheckpointRow]:
        parent = "NULL" if self._is_shallow else "parent_checkpoint_id"
        query = f"""
            SELECT checkpoint_ns, {self.checkpoint_id}, {parent}::text, checkpoint, metadata
            FROM checkpoints WHERE thread_id = %s
        """
        rows = self._connection.select(query, thread)
        # Only now, since the thread may be running, and a checkpoint's blobs are stored no later than it is.
        version = "NULL" if self._is_shallow else "version"
        query = f"SELECT checkpoint_ns, channel, {version}::text, type, blob FROM checkpoint_blobs WHERE thread_id = %s"
        blobs = _Blobs(self._connection.select(query, thread))
        for namespace, id, parent_id, checkpoint, metadata in sorted(rows, key=lambda row: row[1]):
            yield CheckpointRow(namespace, id, parent_id, partial(self._read, blobs, namespace, checkpoint, metadata))

    def _read(
        self, blobs: "_Blobs", namespace: str, checkpoint: dict[str, Any], metadata: dict[str, Any], known: KnownObjects
    ) -> tuple[Tree, dict[str, Any]]:
        """Newer savers keep a text or a number in the checkpoint itself, and only other values as blobs."""
        values = dict(checkpoint.get("channel_values") or {})
        for channel, version in checkpoint["channel_versions"].items():
            key = (namespace, channel, None if self._is_shallow else str(version))
            if key in blobs:
                values[channel] = FinishedTree(blobs.read(key, known))
        return tree_of(checkpoint | {"channel_values": values}), metadata

    def writes(self, thread: str) -> Iterator[WriteRow]:
        query = f"""
            SELECT checkpoint_id::text, task_id::text, {self._task_path}, channel, type, blob
            FROM checkpoint_writes WHERE thread_id = %s ORDER BY task_id, idx
        """
        return map(WriteRow._make, self._connection.select(query, thread))


_BlobKey = tuple[str, str, str | None]
"""A namespace, a channel and its version."""


class _Blobs:
    """The values of a thread's channels. Each is decoded once, however many checkpoints have it."""

    def __init__(self, rows: list[Any]) -> None:
        self._stored = {
            (namespace, channel, version): (kind, data)
            for namespace, channel, version, kind, data in rows
            if kind != "empty"
        }
        self._trees: dict[_BlobKey, Tree] = {}

    def __contains__(self, key: _BlobKey) -> bool:
        return key in self._stored

    def read(self, key: _BlobKey, known: KnownObjects) -> Tree:
        if key not in self._trees:
            kind, data = self._stored[key]
            self._trees[key] = read_serialized(kind, data, known)
        return self._trees[key]


@contextlib.contextmanager
def open_database(url: str) -> Iterator[PostgresTables]:
    with contextlib.closing(ReadingConnection(url)) as connection:
        yield PostgresTables(connection)
