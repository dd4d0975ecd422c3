"""A store in a PostgreSQL database, for processes on many machines."""

import contextlib
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stepscope.errors import LeaseRefused, StoreError
from stepscope.history.store import (
    Lease,
    Record,
    begins_run,
    check_version,
    conflict_error,
    owned_elsewhere_error,
    run_gone_error,
    stale_lease_error,
)
from stepscope.history.stores import postgres_schema as schema
from stepscope.history.stores.compression import Compression
from stepscope.history.stores.postgres_timeouts import reconnect_timeout

try:
    import psycopg

    from stepscope.history.stores.postgres_connection import ReadingConnection, ReconnectingConnection
except ImportError as error:
    raise StoreError("A PostgreSQL store needs psycopg. Install it with: pip install 'stepscope[postgres]'") from error

_BLOBS_PER_QUERY = 5000
_HEARTBEAT_SECONDS = 0.5
_DEAD_OWNER_SECONDS = 0.5  # the server takes a short time to notice that an owner has died
_MIN_WRITE_TIMEOUT_SECONDS = 3.0


def has_store(url: str) -> bool:
    with contextlib.closing(ReadingConnection(url)) as connection:
        return bool(connection.select(schema.EXISTS)[0][0])


class PostgresStore:
    """A store in PostgreSQL. A lease lasts as long as its owner's connection, unless it is a fleet's."""

    def __init__(self, url: str, *, create: bool = True) -> None:
        self.connection = ReconnectingConnection(url)
        self._lock = threading.Lock()  # guards `_held`; never held during a query
        self._held: dict[str, Lease | None] = {}
        """None while it is being acquired."""
        self._stored_runs: set[Lease] = set()
        """The leases whose runs have their first record here."""
        self._to_release: list[Lease] = []
        self._heartbeat_thread: threading.Thread | None = None
        self._thread_local = threading.local()  # Compression is not thread-safe
        try:
            self._open(create)
        except BaseException as error:
            self.connection.close()
            if isinstance(error, (psycopg.Error, UnicodeError)):
                raise StoreError(f"The store {self} cannot be opened: {self.connection.cause(error)}.") from None
            raise

    def __str__(self) -> str:
        return self.connection.url

    def _open(self, create: bool) -> None:
        if not self.connection.query(schema.EXISTS, seconds=0)[0][0]:
            if not create:
                raise StoreError(f"There is no store at {self}. The first run that is started on it makes one.")
            with contextlib.suppress(psycopg.errors.DuplicateTable):  # another process was first
                self.connection.query(schema.CREATE, None)
        rows = self.connection.query("SELECT version FROM stepscope_store")
        version = rows[0][0] if len(rows) == 1 else None
        check_version(self, version)
        self.id: str = self.connection.query("SELECT id FROM stepscope_store")[0][0]
        """The same by whichever URL it is reached."""

    @property
    def _compression(self) -> Compression:
        if not hasattr(self._thread_local, "compression"):
            self._thread_local.compression = Compression(str(self))
        compression: Compression = self._thread_local.compression
        return compression

    def _read(self, query: str, *parameters: Any) -> list[Any]:
        try:
            return self.connection.query(query, parameters)
        except psycopg.Error as error:
            raise StoreError(f"Cannot read {self}: {self.connection.cause(error)}.") from error

    def _write(self, query: str, *parameters: Any, seconds: float | None = None) -> list[Any]:
        try:
            return self.connection.query(query, parameters, seconds=seconds)
        except psycopg.Error as error:
            raise StoreError(f"Cannot write to {self}: {self.connection.cause(error)}.") from error

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        compression = self._compression
        rows = [(*record[:3], record.checksum, compression.pack_record(record.body)) for record in records]
        columns = [[row[n] for row in rows] for n in range(5)]
        blob_ids = [bytes.fromhex(id) for id in blobs]
        blob_bodies = [compression.pack_blob(body) for body in blobs.values()]
        seconds = None
        if lease:
            # A run in the window's own process is worth a short wait.
            seconds = max(reconnect_timeout(), _MIN_WRITE_TIMEOUT_SECONDS)
        query = schema.APPEND
        parameters = [*columns, blob_ids, blob_bodies, *(lease or (None, None))]
        if lease is not None and lease in self._stored_runs:
            query = schema.APPEND_IF_HAS_RUN
            parameters.append(lease.run)
        try:
            was_called = self._write(query, *parameters, seconds=seconds)
        except StoreError as error:
            cause = error.__cause__
            if not isinstance(cause, psycopg.Error) or cause.sqlstate not in (schema.STALE, schema.CONFLICT):
                raise
            if lease is not None and cause.sqlstate == schema.STALE:
                raise stale_lease_error(lease) from None
            number = int(cause.diag.message_detail or 0)
        else:
            if lease is not None and not was_called:
                raise run_gone_error(self, lease.run)
            if lease is not None and begins_run(records, lease):
                self._stored_runs.add(lease)
            return
        # Another version of zstd may have packed the same body differently.
        record = records[number]
        if [each.body for each in self.read(*record[:2], first=record.key, last=record.key)] != [record.body]:
            raise conflict_error(record)
        self.append([*records[:number], *records[number + 1 :]], blobs, lease)

    def _select(self, rest: str, *parameters: Any) -> list[Record]:
        rows = self._read(f"SELECT kind, run, key, body, checksum, position FROM stepscope_records {rest}", *parameters)
        return self._compression.records(rows)

    def read(
        self,
        kind: str,
        run: str | None = None,
        *,
        first: str | None = None,
        last: str | None = None,
        limit: int | None = None,
        reverse: bool = False,
    ) -> list[Record]:
        conditions = {"kind = %s": kind, "run = %s": run, "key >= %s": first, "key <= %s": last}
        given = {condition: value for condition, value in conditions.items() if value is not None}
        order = "run DESC, key DESC" if reverse else "run, key"
        return self._select(f"WHERE {' AND '.join(given)} ORDER BY {order} LIMIT %s", *given.values(), limit)

    def count_up_to(self, kind: str, run: str, last: str) -> int:
        query = "SELECT count(*) FROM stepscope_records WHERE kind = %s AND run = %s AND key <= %s"
        return int(self._read(query, kind, run, last)[0][0])

    def since(self, cursor: int, limit: int) -> list[Record]:
        return self._select("WHERE position > %s ORDER BY position LIMIT %s", cursor, limit)

    def cursor(self) -> int:
        return int(self._read("SELECT position FROM stepscope_store")[0][0])

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        keys = [bytes.fromhex(id) for id in ids]
        query = "SELECT id, body FROM stepscope_blobs WHERE id = ANY (%b)"
        batches = (keys[start : start + _BLOBS_PER_QUERY] for start in range(0, len(keys), _BLOBS_PER_QUERY))
        return self._compression.blobs([row for batch in batches for row in self._read(query, batch)])

    def blob_ids(self) -> list[str]:
        return [id.hex() for (id,) in self._read("SELECT id FROM stepscope_blobs")]

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        names = ([record[n] for record in records] for n in range(3))
        return bool(self._write(schema.DELETE, *names, [bytes.fromhex(id) for id in blobs], cursor)[0][0])

    def acquire(self, run: str) -> Lease:
        with self._lock:
            if run in self._held:
                raise owned_elsewhere_error(run)
            self._held[run] = None
        deadline = time.monotonic() + _DEAD_OWNER_SECONDS
        try:
            has_run = self._read(schema.HAS_RUN, run)
            while not (rows := self._write(schema.ACQUIRE, run, self.connection.holder)):
                if self.fleet_lease(run):
                    raise LeaseRefused(
                        f"Run {run} already has an owner: a fleet. Rehydrate one of its checkpoints, "
                        f"or first take it off the fleet with: stepscope stop {run}"
                    )
                if time.monotonic() > deadline:
                    raise owned_elsewhere_error(run)
                time.sleep(0.02)
        except BaseException:
            del self._held[run]
            raise
        lease = Lease(run, rows[0][0])
        with self._lock:
            self._held[run] = lease
            if has_run:
                self._stored_runs.add(lease)
            if self._heartbeat_thread is None:
                self._heartbeat_thread = threading.Thread(target=self._heartbeat, daemon=True)
                self._heartbeat_thread.start()
        return lease

    def _heartbeat(self) -> None:
        """After a restart of the server, an owner that has nothing to write must show that it is still alive."""
        while not self.connection.closed.wait(_HEARTBEAT_SECONDS):
            with contextlib.suppress(StoreError):  # the owner's next write reports it
                if self._held:
                    self._write("SELECT 1", seconds=0)
                while self._to_release:
                    self._write(schema.RELEASE_OWN, *self._to_release[0], seconds=0)
                    del self._to_release[0]

    def _forget(self, lease: Lease) -> bool:
        """Stop holding a lease in this process. False if it was not held here."""
        with self._lock:
            if self._held.get(lease.run) != lease:
                return False
            del self._held[lease.run]
            self._stored_runs.discard(lease)
            return True

    def release(self, lease: Lease) -> None:
        """If the server is unreachable, a lease of this process is released later, or when its connection ends.

        One that a worker has meanwhile made the fleet's stays so, although this process has not yet heard of it.
        """
        if not self._forget(lease):
            self._write(schema.SET_HOLDER, None, *lease)
            return
        try:
            self._write(schema.RELEASE_OWN, *lease, seconds=0)
        except StoreError:
            self._to_release.append(lease)

    def is_leased(self, run: str) -> bool:
        return bool(self._read("SELECT 1 FROM stepscope_leases WHERE run = %s AND stepscope_is_alive(holder)", run))

    def transfer_to_fleet(self, lease: Lease) -> bool:
        """Make a lease a fleet's: any process may write with it, and it outlasts them all. False if it is stale."""
        is_held = bool(self._write(schema.SET_HOLDER, schema.FLEET, *lease))
        self._forget(lease)
        return is_held

    def fleet_lease(self, run: str) -> Lease | None:
        rows = self._read("SELECT token FROM stepscope_leases WHERE run = %s AND holder = %s", run, schema.FLEET)
        return Lease(run, rows[0][0]) if rows else None

    def take_from_fleet(self, run: str) -> bool:
        """Release the fleet's lease of a run. False if it has none."""
        lease = self.fleet_lease(run)
        if lease is not None:
            self._forget(lease)
            self.release(lease)
        return lease is not None

    def new_positions_for_fleet(self, kind: str, cursor: int) -> dict[str, int]:
        """The runs that a fleet has and that have records of a kind past `cursor`, with the newest one's position."""
        query = (
            "SELECT run, max(position) FROM stepscope_records JOIN stepscope_leases USING (run)"
            " WHERE kind = %s AND position > %s AND holder = %s GROUP BY run"
        )
        return dict(self._read(query, kind, cursor, schema.FLEET))

    def close(self) -> None:
        for lease in filter(None, list(self._held.values())):
            self.release(lease)
        self.connection.close()
