"""A connection to PostgreSQL that comes back by itself. Whatever is sent through it must be safe to send twice."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from stepscope.errors import StoreError
from stepscope.history.stores import postgres_schema as schema
from stepscope.history.stores.postgres_address import PasswordRefused, split
from stepscope.history.stores.postgres_timeouts import patience

T = TypeVar("T")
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
_SILENT_SECONDS = 1.5
_LONGEST_PAUSE_SECONDS = 1.0


def _in_thread(work: Callable[[], T]) -> Future[T]:
    """A daemon, so that a server that never replies does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class ReconnectingConnection:
    def __init__(self, url: str) -> None:
        self.url, self._secrets = split(url)
        self.holder = secrets.randbits(62) + 1
        """Stands for this process in the leases that it holds."""
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._stuck: Future[Any] | None = None

    def cause(self, error: Exception) -> str:
        said = (isinstance(error, psycopg.Error) and error.diag.message_primary) or str(error) or type(error).__name__
        line = " ".join(said.partition("\n")[0].split()).removeprefix("connection failed: ")
        return line.rpartition(" failed: ")[2].removeprefix("FATAL: ").rstrip(".")

    def connect(self) -> Connection:
        """One more connection, for the caller to close."""
        timeout = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": _CONNECT_SECONDS}
        options: dict[str, Any] = {**_DEFAULTS, **timeout, **conninfo_to_dict(self.url), **self._secrets}
        options.pop("client_encoding", None)
        return psycopg.connect(autocommit=True, **options, client_encoding="utf8")

    def _connected(self) -> Connection:
        if self.closed.is_set():
            raise StoreError(f"The store {self.url} is closed.")
        if self._connection is None:
            with contextlib.ExitStack() as unless_ready:
                connection = unless_ready.enter_context(self.connect())
                connection.execute(schema.SESSION)
                connection.execute("SELECT pg_advisory_lock_shared(%s::bigint)", [self.holder])
                unless_ready.pop_all()
            self._connection = connection
        return self._connection

    def _persist(self, query: str, parameters: Sequence[Any] | None, seconds: float) -> list[tuple[Any, ...]]:
        deadline = None
        pause = 0.0
        while True:
            with self._lock:
                was_connected = self._connection is not None
                try:
                    cursor = self._connected().execute(query, parameters, binary=parameters is not None)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.Error as error:
                    is_lost = (
                        self._connection.closed if self._connection else isinstance(error, psycopg.OperationalError)
                    )
                    if not (is_lost or isinstance(error, psycopg.errors.DeadlockDetected)):
                        raise
                    self._connection, cause = None if is_lost else self._connection, self.cause(error)
            deadline = deadline or time.monotonic() + seconds
            # A connection may have been lost long ago, so the first loss always gets a second try.
            if time.monotonic() >= deadline and (pause or not was_connected):
                waited = f" It was tried for {seconds:g} s." if seconds else ""
                message = f"The store {self.url} cannot be reached: {cause}.{waited}"
                if "no password supplied" in cause:
                    message = f"The store {self.url} needs a password: put it in the URL, PGPASSWORD or ~/.pgpass."
                if "password" in cause:
                    raise PasswordRefused(message, self.url, was_given="password" in self._secrets)
                raise StoreError(message)
            self.closed.wait(pause)
            pause = min(pause * 2 or 0.05, _LONGEST_PAUSE_SECONDS)

    def ask(self, query: str, parameters: Sequence[Any] | None = (), *, seconds: float | None = None) -> list[Any]:
        """The rows. It waits so many `seconds` for a server that is away, by default as long as the thread may."""
        if patience():
            return self._persist(query, parameters, patience() if seconds is None else seconds)
        silent = StoreError(f"The store {self.url} cannot be reached: its server does not reply.")
        if self._stuck is not None and not self._stuck.done():
            raise silent
        asking = _in_thread(lambda: self._persist(query, parameters, seconds or 0))
        wait([asking], seconds or _SLOW_SECONDS)
        while not asking.done():
            # A large read is slow too, but then the server still greets a newcomer.
            greeting = _in_thread(lambda: self.connect().close())
            wait([asking], _SILENT_SECONDS)
            if not (asking.done() or greeting.done()):
                self._stuck = asking
                raise silent
        return asking.result()

    def close(self) -> None:
        def hang_up() -> None:
            with self._lock:
                if self._connection is not None:
                    self._connection.close()
                self._connection = None

        self.closed.set()
        wait([_in_thread(hang_up)], _SLOW_SECONDS)
