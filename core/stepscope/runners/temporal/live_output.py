"""Carries what handlers print and stream to whoever follows the run, past Temporal, as PostgreSQL notifications.

One that is lost does no harm: all of it is stored with its step.
"""

import contextlib
from collections import deque
from collections.abc import Iterator

import msgspec
import psycopg
from msgspec.structs import replace

from stepscope.errors import StoreError
from stepscope.history.records import STREAMED_NOTE_KINDS
from stepscope.history.stores.postgres import PostgresStore
from stepscope.history.stores.postgres_connection import Connection
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.notes import masked_notes
from stepscope.values.secrets import unfinished_length

_MAX_BYTES = 7900  # of one notification
_PIECE_CHARACTERS = 1000


def _channel(store: PostgresStore, run: str) -> str:
    return f"stepscope_{store.id}_{run}"


def take_batch(waiting: deque[OutputChunk], *, is_last: bool) -> list[OutputChunk]:
    """The output that can be published now, masked. What may be the first part of a secret waits for the rest."""
    # The handlers' thread may append meanwhile, so take only those that are there now.
    chunks = _joined([waiting.popleft() for _ in range(len(waiting))])
    for kind in () if is_last else STREAMED_NOTE_KINDS:
        own = [index for index, each in enumerate(chunks) if each.note.kind == kind]
        length = unfinished_length("".join(chunks[index].note.text for index in own))
        while length:
            index = own.pop()
            text = chunks[index].note.text
            held = text[-length:]
            waiting.appendleft(_with_text(chunks[index], held))
            chunks[index] = _with_text(chunks[index], text.removesuffix(held))
            length -= len(held)
    notes = masked_notes([each.note for each in chunks])
    return [replace(each, note=note) for each, note in zip(chunks, notes, strict=True)]


def _with_text(chunk: OutputChunk, text: str) -> OutputChunk:
    return replace(chunk, note=replace(chunk.note, text=text))


def _joined(chunks: list[OutputChunk]) -> list[OutputChunk]:
    joined: list[tuple[OutputChunk, list[str]]] = []
    for each in chunks:
        if joined and joined[-1][0].note.kind == each.note.kind in STREAMED_NOTE_KINDS:
            joined[-1][1].append(each.note.text)
        else:
            joined.append((each, [each.note.text]))
    return [_with_text(first, "".join(texts)) for first, texts in joined]


def _payloads(chunks: list[OutputChunk]) -> Iterator[bytes]:
    for chunk in chunks:
        kind = chunk.note.kind
        text = chunk.note.text
        for at in range(0, len(text) if kind in STREAMED_NOTE_KINDS else 1, _PIECE_CHARACTERS):
            yield msgspec.json.encode(_with_text(chunk, text[at : at + _PIECE_CHARACTERS]))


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
