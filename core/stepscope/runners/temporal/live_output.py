"""Carries what handlers print and stream to whoever follows the run, past Temporal, as PostgreSQL notifications.

One that is lost does no harm: all of it is stored with its step.
"""

import contextlib
from collections.abc import Iterator

import msgspec
import psycopg

from stepscope.errors import StoreError
from stepscope.history.records import STREAMED_NOTE_KINDS, Note
from stepscope.history.stores.postgres import PostgresStore
from stepscope.history.stores.postgres_connection import Connection
from stepscope.runtime.live_output import OutputChunk
from stepscope.values.secrets import masked

_MAX_BYTES = 7900  # of one notification
_PIECE_CHARACTERS = 1000


def _channel(store: PostgresStore, run: str) -> str:
    return f"stepscope_{store.id}_{run}"


def _payloads(chunks: list[OutputChunk]) -> Iterator[bytes]:
    joined: list[tuple[OutputChunk, list[str]]] = []
    for each in chunks:
        if joined and joined[-1][0].note.kind == each.note.kind in STREAMED_NOTE_KINDS:
            joined[-1][1].append(each.note.text)
        else:
            joined.append((each, [each.note.text]))
    for first, texts in joined:
        kind = first.note.kind
        text, data = masked(["".join(texts), first.note.data])
        for at in range(0, len(text) if kind in STREAMED_NOTE_KINDS else 1, _PIECE_CHARACTERS):
            note = Note(kind, text[at : at + _PIECE_CHARACTERS], data)
            yield msgspec.json.encode(OutputChunk(first.step, first.executor, note))


def publish(store: PostgresStore, run: str, chunks: list[OutputChunk]) -> None:
    with contextlib.suppress(StoreError, psycopg.Error):
        for payload in _payloads(chunks):
            if len(payload) <= _MAX_BYTES:
                store.connection.query("SELECT pg_notify(%s, %s)", [_channel(store, run), payload.decode()], seconds=0)


class OutputSubscriber:
    """A receiver of one run's live output. It has a connection of its own, and opens another if that is lost."""

    def __init__(self, store: PostgresStore, run: str) -> None:
        self._store = store
        self._channel = _channel(store, run)
        self._connection: Connection | None = None

    def poll(self) -> list[OutputChunk]:
        """What has come since the last time. The first time, nothing has."""
        chunks = []
        try:
            if self._connection is None:
                self._connection = self._store.connection.connect()
                self._connection.execute(psycopg.sql.SQL("LISTEN {}").format(psycopg.sql.Identifier(self._channel)))
            for notice in self._connection.notifies(timeout=0):
                with contextlib.suppress(msgspec.DecodeError):
                    chunks.append(msgspec.json.decode(notice.payload, type=OutputChunk))
        except psycopg.Error:
            self.close()
        return chunks

    def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection is not None:
            connection.close()
