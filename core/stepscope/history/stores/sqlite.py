"""The default store: one SQLite file."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from stepscope.errors import StoreError
from stepscope.history.store import FORMAT_VERSION, Lease, Record, check_version, conflict_error, stale_lease_error
from stepscope.history.stores.compression import Compression
from stepscope.history.stores.files import RunLocks, absolute_path, file_name
from stepscope.history.stores.pending_call_log import PendingCallLog

_APPLICATION_ID = 0x53_74_53_63
_HEADER = b"SQLite format 3\0"
_BUSY_SECONDS = 30
_BATCH = 500
_COLUMNS = "kind, run, key, body, checksum, position"
_SCHEMA = (
    "CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, run TEXT NOT NULL,"
    " key TEXT NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (kind, run, key))",
    "CREATE TABLE blobs (id BLOB NOT NULL UNIQUE, body BLOB NOT NULL)",
    "CREATE TABLE leases (run TEXT PRIMARY KEY, token INTEGER NOT NULL) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_APPEND_IF_OWNED = (
    "INSERT OR IGNORE INTO records (kind, run, key, checksum, body)"
    " SELECT ?, ?, ?, ?, ? FROM leases WHERE run = ? AND token = ?"
)
_PUT_BLOB = (
    "INSERT INTO blobs VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body WHERE body != excluded.body"
)
# One statement, so that all three are consistent while another process is making the store.
_IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _cause(error: Exception) -> str:
    """SQLite does not pass the system's reason on."""
    if _code(error) == sqlite3.SQLITE_IOERR:
        return f"{error}; the disk may be full or failing, or a quota or file size limit may have been reached"
    return str(error) or type(error).__name__


class SqliteStore:
    """A store in one SQLite file, which several processes can share.

    Reading changes nothing in the file, so an export stays one file and may be read-only.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._path = absolute_path(path)
        self._lock = threading.RLock()  # all threads share one connection and one compressor
        self._locks = RunLocks(self._path.parent / f"{self._path.name}.locks")
        self._compression = Compression()
        self._writable = False
        self._synced: bool | None = None
        try:
            self._check_file(create)
            self._open(create)
        except (OSError, sqlite3.Error, UnicodeError, MemoryError) as error:
            raise StoreError(f"The store {self} cannot be opened: {_cause(error)}.") from error

    def __str__(self) -> str:
        return str(self._path)

    def _not_a_store(self, why: str) -> StoreError:
        return StoreError(f"{self} is not a Stepscope store: {why}. It was left untouched.")

    def _not_found(self) -> StoreError:
        return StoreError(f"There is no store at {self}.")

    def _check_file(self, create: bool) -> None:
        if self._path.is_dir():
            raise self._not_a_store("it is a folder")
        if not self._path.exists() or self._path.stat().st_size == 0:
            if not create:
                raise self._not_found()
            self._path.parent.mkdir(parents=True, exist_ok=True)
        elif self._path.stat().st_size < len(_HEADER):  # SQLite would take a one-byte file for an empty one
            raise self._not_a_store("it is not a SQLite database")

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self._path.as_uri()}?{options}"
        return sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)

    def _open(self, create: bool) -> None:
        options = "mode=rwc"
        if os.path.exists(f"{self._path}-wal"):
            # Closing a connection that may write would fold the log into a file that may not be ours.
            with contextlib.closing(self._connect("mode=ro")) as probe:
                self._is_empty(probe)
        elif self._path.exists() and not os.access(self._path.parent, os.W_OK):
            options = "immutable=1"  # otherwise SQLite must make its log beside the file, even to read
        self._db = self._connect(options)
        self._write_cursor = self._db.cursor()
        try:
            if self._is_empty(self._db):
                if not create:
                    raise self._not_found()
                self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                with self._transaction():
                    if self._is_empty(self._db):
                        for statement in _SCHEMA:
                            self._db.execute(statement)
        except BaseException:
            self._db.close()
            raise

    def _is_empty(self, db: sqlite3.Connection) -> bool:
        """Refuses a database that is neither empty nor a store that this version can read."""
        try:
            ((application, version, tables),) = db.execute(_IDENTITY).fetchall()
        except sqlite3.DatabaseError as error:
            if _code(error) == sqlite3.SQLITE_NOTADB:
                raise self._not_a_store("it is not a SQLite database") from None
            raise
        if not (application or version or tables):
            return True
        if application != _APPLICATION_ID:
            raise self._not_a_store("it is another program's SQLite database")
        check_version(self, version)
        return False

    def _scalar(self, query: str, *parameters: Any) -> Any:
        rows = self._db.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def _prepare_for_writing(self) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while not self._writable:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._writable = True
            except sqlite3.OperationalError as error:
                # Changing the journal mode does not wait for other connections by itself.
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    @contextlib.contextmanager
    def _transaction(self, *, synced: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._prepare_for_writing()
                if synced != self._synced:
                    level = "FULL" if synced else "NORMAL"
                    self._db.execute(f"PRAGMA synchronous = {level}")
                    self._synced = synced
                self._db.execute("BEGIN IMMEDIATE")
                yield self._db
                self._db.execute("COMMIT")
            except sqlite3.OperationalError as error:
                raise self._unwritable(error) from error
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        if len(records) == 1 and lease is not None and self._append_step(records[0], blobs, lease):
            return
        # A step that a power cut takes can run again. What comes without a lease, such as an answer, cannot.
        with self._transaction(synced=lease is None) as db:
            if lease is not None and not (
                self._locks.holds(lease)
                and self._scalar("SELECT token FROM leases WHERE run = ?", lease.run) == lease.token
            ):
                raise stale_lease_error(lease)
            for record in records:
                inserted = db.execute(
                    "INSERT OR IGNORE INTO records (kind, run, key, checksum, body) VALUES (?, ?, ?, ?, ?)",
                    (*record[:3], record.checksum, self._compression.pack_record(record.body)),
                ).rowcount
                if not inserted:
                    (known,) = self.read(record.kind, record.run, first=record.key, last=record.key)
                    if known.body != record.body:
                        raise conflict_error(record)
            self._put_blobs(blobs)

    def _put_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for id, body in blobs.items():
            self._write_cursor.execute(_PUT_BLOB, (bytearray.fromhex(id), bytearray(self._compression.pack_blob(body))))

    def _append_step(self, record: Record, blobs: Mapping[str, bytes], lease: Lease) -> bool:
        """Most steps are one record, and without blobs one statement. If that stores nothing, `append` tells why."""
        kind, run, key, body, checksum, _ = record
        with self._lock:
            if self._synced is not False or not (self._writable and self._locks.holds(lease)):
                return False
            # sqlite3 looks for an adapter for bytes, but not for a bytearray.
            row = kind, run, key, checksum, bytearray(self._compression.pack_record(body)), lease.run, lease.token
            execute = self._write_cursor.execute
            try:
                if not blobs:
                    return execute(_APPEND_IF_OWNED, row).rowcount == 1
                execute("BEGIN IMMEDIATE")
                is_stored = execute(_APPEND_IF_OWNED, row).rowcount == 1
                if is_stored:
                    self._put_blobs(blobs)
                    execute("COMMIT")
                return is_stored
            except sqlite3.OperationalError as error:
                raise self._unwritable(error) from error
            finally:
                if self._db.in_transaction:
                    execute("ROLLBACK")

    def _unwritable(self, error: Exception) -> StoreError:
        return StoreError(f"Cannot write to {self}: {_cause(error)}.")

    def _select(self, rest: str, parameters: Sequence[Any]) -> list[Record]:
        with self._lock:
            rows = self._db.execute(f"SELECT {_COLUMNS} FROM records {rest}", parameters).fetchall()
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
        conditions = {"kind = ?": kind, "run = ?": run, "key >= ?": first, "key <= ?": last}
        given = {condition: value for condition, value in conditions.items() if value is not None}
        order = "run DESC, key DESC" if reverse else "run, key"
        rest = f"WHERE {' AND '.join(given)} ORDER BY {order} LIMIT ?"
        return self._select(rest, [*given.values(), -1 if limit is None else limit])

    def count_up_to(self, kind: str, run: str, last: str) -> int:
        with self._lock:
            return int(
                self._scalar("SELECT count(*) FROM records WHERE kind = ? AND run = ? AND key <= ?", kind, run, last)
            )

    def since(self, cursor: int, limit: int) -> list[Record]:
        return self._select("WHERE position > ? AND +kind != '' ORDER BY position LIMIT ?", (cursor, limit))

    def cursor(self) -> int:
        with self._lock:
            return int(self._scalar("SELECT max(position) FROM records") or 0)

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        keys = [bytes.fromhex(id) for id in ids]
        found = {}
        with self._lock:
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                placeholders = ",".join(["?"] * len(batch))
                query = f"SELECT id, body FROM blobs WHERE id IN ({placeholders})"
                for id, body in self._db.execute(query, batch):
                    found[id.hex()] = self._compression.unpack_blob(body)
        return found

    def blob_ids(self) -> list[str]:
        with self._lock:
            return [id.hex() for (id,) in self._db.execute("SELECT id FROM blobs")]

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        with self._transaction() as db:
            newest = self.cursor()
            if cursor not in (None, newest):
                return False
            db.executemany("DELETE FROM records WHERE kind = ? AND run = ? AND key = ?", (r[:3] for r in records))
            db.executemany("DELETE FROM blobs WHERE id = ?", ((bytes.fromhex(id),) for id in blobs))
            if self.cursor() < newest:
                # A row without a kind keeps the newest position from being given out again.
                db.execute("INSERT OR REPLACE INTO records VALUES (?, '', '', '', 0, '')", (newest,))
        with self._lock:
            self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")
        return True

    def acquire(self, run: str) -> Lease:
        lock = self._locks.acquire(run)
        try:
            with self._transaction() as db:
                token = (self._scalar("SELECT token FROM leases WHERE run = ?", run) or 0) + 1
                db.execute("INSERT OR REPLACE INTO leases VALUES (?, ?)", (run, token))
        except BaseException:
            lock.release()
            raise
        return self._locks.register(Lease(run, token), lock)

    def call_log(self, lease: Lease) -> PendingCallLog:
        return PendingCallLog(self._locks.folder / f"{file_name(lease.run)}.calls", lease.run)

    def release(self, lease: Lease) -> None:
        self._locks.release(lease)

    def is_leased(self, run: str) -> bool:
        return self._locks.is_locked(run)

    def seal(self) -> None:
        """Make the store one self-contained file, to be moved or sent."""
        with self._lock:
            self._db.execute("PRAGMA journal_mode = DELETE")
            self._writable = False

    def close(self) -> None:
        with self._lock:
            self._locks.release_all()
            self._db.close()
