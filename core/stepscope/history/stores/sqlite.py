"""The default store: one SQLite file."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from stepscope.errors import DamagedError, StoreError
from stepscope.history.store import (
    RUN,
    Lease,
    Record,
    begins_run,
    conflict_error,
    run_gone_error,
    stale_lease_error,
    store_gone_error,
)
from stepscope.history.stores import sqlite_schema as schema
from stepscope.history.stores.compression import Compression
from stepscope.history.stores.files import RunLocks, absolute_path, file_name, folder_mode_like
from stepscope.history.stores.pending_call_log import PendingCallLog
from stepscope.history.stores.sqlite_files import SqliteFiles, SyncedPosition, has_log
from stepscope.history.stores.sqlite_opening import BUSY_SECONDS, error_code, is_empty, open_database

_BATCH = 500
_SINCE = (
    "SELECT kind, run, key, body, checksum, position FROM records"
    " WHERE position > ? AND (+kind IS NOT '' OR +run IS NOT '') ORDER BY position LIMIT ?"
)
_HAS_RUN = f"SELECT 1 FROM records WHERE kind = '{RUN}' AND run = {{}} AND key = '{RUN}'"
# Without the lease or the run, the kind is null and the row is ignored. INSERT ... SELECT would need a temporary table.
_APPEND_IF_OWNED = (
    "INSERT OR IGNORE INTO records (run, key, checksum, body, kind) VALUES (?, ?, ?, ?,"
    f" (SELECT ? FROM leases WHERE run = ? AND token = ? AND EXISTS ({_HAS_RUN.format('leases.run')})))"
)
_PUT_BLOB = (
    "INSERT INTO blobs VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body WHERE body != excluded.body"
)


def _cause(error: Exception) -> str:
    """SQLite does not pass the system's reason on."""
    if error_code(error) == sqlite3.SQLITE_IOERR:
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
        self._synced_position = SyncedPosition(self._path, self._locks.folder)
        self._compression = Compression(str(self))
        self._stored_runs: set[Lease] = set()
        """The leases whose runs have their first record here."""
        self._writable = False
        self._synced: bool | None = None
        try:
            with contextlib.ExitStack() as on_failure:
                self._db = open_database(self._path, self._synced_position, create=create)
                on_failure.callback(self._db.close)
                self._prepare()
                on_failure.pop_all()
        except (OSError, sqlite3.Error, UnicodeError, MemoryError) as error:
            raise StoreError(f"The store {self} cannot be opened: {_cause(error)}.") from error

    def __str__(self) -> str:
        return str(self._path)

    def _prepare(self) -> None:
        self._write_cursor = self._db.cursor()
        self._files = SqliteFiles(self._path)
        self._data_version = self._scalar("PRAGMA data_version")
        if is_empty(self._db, self._path):
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with self._transaction():
                if is_empty(self._db, self._path):
                    self._synced_position.delete()  # an earlier store of this name may have left it
                    for statement in schema.CREATE:
                        self._db.execute(statement)

    def _check_files(self) -> None:
        """Refuses to go on with files that no other process would find."""
        try:
            is_changed = self._files.check()
        except StoreError:
            # What is only in the log is saved in the file that we have open, wherever that is now.
            with contextlib.suppress(sqlite3.Error):
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            raise
        if is_changed:
            self._check_not_overwritten()

    def _check_not_overwritten(self) -> None:
        """If the file changed although no other connection has committed, another may have been copied over it."""
        try:
            version = self._scalar("PRAGMA data_version")
            if version == self._data_version and not is_empty(self._db, self._path):
                self._db.execute("PRAGMA shrink_memory")  # so that it reads the pages again
                schema.check_tables(self._db, self, all_pages=True)
        except (StoreError, sqlite3.DatabaseError) as error:
            if error_code(error) == sqlite3.SQLITE_BUSY:
                raise
            raise store_gone_error(self, self._path) from error
        self._data_version = version
        self._files.note_contents()

    def _scalar(self, query: str, *parameters: Any) -> Any:
        rows = self._db.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def _prepare_for_writing(self) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while not self._writable:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                is_empty(self._db, self._path)  # the first read opens the log
                self._files.note_log()
                self._writable = True
            except sqlite3.OperationalError as error:
                # Changing the journal mode does not wait for other connections by itself.
                if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    @contextlib.contextmanager
    def _transaction(self, *, synced: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock:
            self._check_files()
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
                self._files.note_contents()

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        if len(records) == 1 and lease is not None and self._append_step(records[0], blobs, lease):
            return
        # A step that a power cut takes can run again. What comes without a lease, such as an answer, cannot.
        with self._transaction(synced=lease is None) as db:
            if lease is not None:
                self._check_owner(lease)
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
            newest = self.cursor()
        if lease is None:
            self._synced_position.write(newest)
        elif begins_run(records, lease):
            self._stored_runs.add(lease)

    def _has_run(self, run: str) -> bool:
        return bool(self._scalar(_HAS_RUN.format("?"), run))

    def _check_owner(self, lease: Lease) -> None:
        if lease in self._stored_runs and not self._has_run(lease.run):
            raise run_gone_error(self, lease.run)
        token = self._scalar("SELECT token FROM leases WHERE run = ?", lease.run)
        if not self._locks.holds(lease) or token != lease.token:
            raise stale_lease_error(lease)

    def _put_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for id, body in blobs.items():
            self._write_cursor.execute(_PUT_BLOB, (bytearray.fromhex(id), bytearray(self._compression.pack_blob(body))))

    def _append_step(self, record: Record, blobs: Mapping[str, bytes], lease: Lease) -> bool:
        """Most steps are one record, and without blobs one statement. If that stores nothing, `append` tells why."""
        kind, run, key, body, checksum, _ = record
        with self._lock:
            if self._synced is not False or not (self._writable and self._locks.holds(lease)):
                return False
            self._check_files()
            # sqlite3 looks for an adapter for bytes, but not for a bytearray.
            row = run, key, checksum, bytearray(self._compression.pack_record(body)), kind, lease.run, lease.token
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
                self._files.note_contents()

    def _unwritable(self, error: Exception) -> StoreError:
        return StoreError(f"Cannot write to {self}: {_cause(error)}.")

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
        with self._lock:
            rows = schema.read_range(self._db, kind, run, first, last, limit, reverse)
            if rows is None:
                what = f"the {kind} records of run {run}" if run else f"the {kind} records"
                raise DamagedError(f"The store {self} is damaged: its index and its table disagree at {what}.")
            return self._compression.records(rows)

    def count_up_to(self, kind: str, run: str, last: str) -> int:
        with self._lock:
            return int(
                self._scalar("SELECT count(*) FROM records WHERE kind = ? AND run = ? AND key <= ?", kind, run, last)
            )

    def since(self, cursor: int, limit: int) -> list[Record]:
        with self._lock:
            self._check_files()  # a follower would wait for ever
            return self._compression.records(self._db.execute(_SINCE, (cursor, limit)).fetchall())

    def cursor(self) -> int:
        with self._lock:
            return int(self._scalar(schema.NEWEST))

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        keys = [bytes.fromhex(id) for id in ids]
        rows: list[Any] = []
        with self._lock:
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                placeholders = ",".join(["?"] * len(batch))
                query = f"SELECT id, body FROM blobs WHERE id IN ({placeholders})"
                rows += self._db.execute(query, batch)
            return self._compression.blobs(rows)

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
            self._files.note_contents()
        return True

    def acquire(self, run: str) -> Lease:
        with self._lock:
            self._check_files()
        lock = self._locks.acquire(run, folder_mode_like(self._path))
        try:
            with self._transaction() as db:
                token = (self._scalar("SELECT token FROM leases WHERE run = ?", run) or 0) + 1
                db.execute("INSERT OR REPLACE INTO leases VALUES (?, ?)", (run, token))
                if self._has_run(run):
                    self._stored_runs.add(Lease(run, token))
        except BaseException:
            lock.release()
            raise
        return self._locks.register(Lease(run, token), lock)

    def call_log(self, lease: Lease) -> PendingCallLog:
        return PendingCallLog(self._locks.folder / f"{file_name(lease.run)}.calls", lease.run, str(self))

    def release(self, lease: Lease) -> None:
        self._stored_runs.discard(lease)
        self._locks.release(lease)

    def is_leased(self, run: str) -> bool:
        return self._locks.is_locked(run)

    def seal(self) -> None:
        """Make the store one self-contained file, to be moved or sent."""
        with self._lock:
            self._db.execute("PRAGMA journal_mode = DELETE")
            self._files.note_log()
            self._writable = False

    def close(self) -> None:
        with self._lock:
            self._locks.release_all()
            self._db.close()
            if not has_log(self._path):
                self._synced_position.delete()
