"""A connection to PostgreSQL that reconnects by itself. Whatever is sent through it must be safe to send twice."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from stepscope.errors import StoreError
from stepscope.history.stores import postgres_schema as schema
from stepscope.history.stores.postgres_address import PasswordRefused, split, without_view_option
from stepscope.history.stores.postgres_pooling import has_own_session
from stepscope.history.stores.postgres_timeouts import in_thread, reconnect_timeout

Connection = psycopg.Connection[tuple[Any, ...]]

_DEFAULTS = {
    "fallback_application_name": "stepscope",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_CONNECT_SECONDS = "10"
_SLOW_SECONDS = 0.3
_NO_REPLY_SECONDS = 1.5
_MAX_PAUSE_SECONDS = 1.0


class ReconnectingConnection:
    """A connection that all threads share, and that sends a query again if the connection is lost."""

    def __init__(self, url: str) -> None:
        self.url, self._secrets = split(url)
        self.holder = secrets.randbits(62) + 1
        """Stands for this process in the leases that it holds."""
        self.closed = threading.Event()
        self._lock = threading.Lock()  # one query at a time, so that only one thread reconnects
        self._connection: Connection | None = None
        self._unanswered: Future[Any] | None = None

    def cause(self, error: Exception) -> str:
        text = (isinstance(error, psycopg.Error) and error.diag.message_primary) or str(error) or type(error).__name__
        line = " ".join(text.partition("\n")[0].split()).removeprefix("connection failed: ")
        return line.rpartition(" failed: ")[2].removeprefix("FATAL: ").rstrip(".")

    def connect(self) -> Connection:
        """One more connection, for the caller to close."""
        timeout = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": _CONNECT_SECONDS}
        given = conninfo_to_dict(without_view_option(self.url))
        options: dict[str, Any] = {**_DEFAULTS, **timeout, **given, **self._secrets}
        options.pop("client_encoding", None)
        return psycopg.connect(autocommit=True, **options, client_encoding="utf8")

    def _prepare(self, connection: Connection) -> None:
        """Make a new connection fit to hold leases."""
        if not has_own_session(connection, self.connect):
            raise StoreError(
                f"The store {self.url} is behind a pooler in transaction or statement mode, where a process "
                "that has died would keep its runs. Connect to the server itself, or use session mode."
            )
        connection.execute(schema.SESSION)
        connection.execute("SELECT pg_advisory_lock_shared(%s::bigint)", [self.holder])

    def _connected(self) -> Connection:
        if self.closed.is_set():
            raise StoreError(f"The store {self.url} is closed.")
        if self._connection is None:
            with contextlib.ExitStack() as unless_ready:
                connection = unless_ready.enter_context(self.connect())
                self._prepare(connection)
                unless_ready.pop_all()
            self._connection = connection
        return self._connection

    def _query_with_retries(
        self, query: str, parameters: Sequence[Any] | None, seconds: float
    ) -> list[tuple[Any, ...]]:
        deadline = None
        pause = 0.0
        while True:
            with self._lock:
                was_connected = self._connection is not None
                try:
                    cursor = self._connected().execute(query, parameters, binary=parameters is not None)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.Error as error:
                    if self._connection:
                        is_lost = self._connection.closed
                    else:
                        is_lost = isinstance(error, psycopg.OperationalError)
                    if not (is_lost or isinstance(error, psycopg.errors.DeadlockDetected)):
                        raise
                    if is_lost:
                        self._connection = None
                    cause = self.cause(error)
            deadline = deadline or time.monotonic() + seconds
            # A connection may have been lost long ago, so the first loss always gets a second try.
            if time.monotonic() >= deadline and (pause or not was_connected):
                raise self._unreachable(cause, seconds)
            self.closed.wait(pause)
            pause = min(pause * 2 or 0.05, _MAX_PAUSE_SECONDS)

    def _unreachable(self, cause: str, seconds: float) -> StoreError:
        message = f"The store {self.url} cannot be reached: {cause}."
        if seconds:
            message += f" It was tried for {seconds:g} s."
        if "no password supplied" in cause:
            message = f"The store {self.url} needs a password: put it in the URL, PGPASSWORD or ~/.pgpass."
        if "password" in cause:
            return PasswordRefused(message, self.url, was_given="password" in self._secrets)
        return StoreError(message)

    def query(self, query: str, parameters: Sequence[Any] | None = (), *, seconds: float | None = None) -> list[Any]:
        """The rows of a query. It retries an unreachable server for `seconds`, by default the thread's timeout."""
        if seconds is None:
            seconds = reconnect_timeout()
        if reconnect_timeout():
            return self._query_with_retries(query, parameters, seconds)
        # This thread must not block, so the query runs in another, which is left behind if the server is silent.
        no_reply = StoreError(f"The store {self.url} cannot be reached: its server does not reply.")
        if self._unanswered is not None and not self._unanswered.done():
            raise no_reply
        result = in_thread(lambda: self._query_with_retries(query, parameters, seconds))
        wait([result], seconds or _SLOW_SECONDS)
        while not result.done():
            # A large read is slow too, but then the server still accepts a new connection.
            probe = in_thread(lambda: self.connect().close())
            wait([result], _NO_REPLY_SECONDS)
            if not (result.done() or probe.done()):
                self._unanswered = result
                raise no_reply
        return result.result()

    def close(self) -> None:
        def disconnect() -> None:
            with self._lock:
                if self._connection is not None:
                    self._connection.close()
                self._connection = None

        self.closed.set()
        # In a thread, because a query to a silent server may hold the lock.
        wait([in_thread(disconnect)], _SLOW_SECONDS)


class ReadingConnection(ReconnectingConnection):
    """A connection that only reads. It leaves nothing in its session, so it also works through a pooler."""

    def _prepare(self, connection: Connection) -> None:
        connection.prepare_threshold = None

    def select(self, query: str, *parameters: Any) -> list[Any]:
        """The rows of a query, which is not tried again if the server cannot be reached."""
        try:
            return self.query(query, parameters, seconds=0)
        except (psycopg.Error, UnicodeError) as error:
            raise StoreError(f"The store {self.url} cannot be opened: {self.cause(error)}.") from None
