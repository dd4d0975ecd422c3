"""A store of readable files: one JSON file for each record and blob.

A record exists once `journal.jsonl` names it. That one line, written after the files, makes an append
of many files atomic and gives every record its position. Files are synced before the line that names them.
"""

import contextlib
import os
import threading
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from filelock import FileLock

from stepscope.errors import DamagedError, StoreError
from stepscope.history.store import FORMAT_VERSION, Lease, Record, check_version, stale_lease_error, store_gone_error
from stepscope.history.stores.files import (
    RunLocks,
    absolute_path,
    file_name,
    folder_mode_like,
    is_same_file,
    write_atomically,
)
from stepscope.history.stores.index import RecordIndex
from stepscope.values.text import encoding_of
from stepscope.values.tree import dumps
from stepscope_resources.home import PRIVATE_FOLDER

MARKER = "stepscope-store.json"

_LOCK_SECONDS = 30
_END_BYTES = 64


class _JournalEntry(msgspec.Struct, omit_defaults=True):
    """One line of the journal: an append, a deletion or a new lease."""

    after: int
    """The greatest position before this line, which reveals a line that was lost or repeated."""
    added: list[tuple[str, str, str, int]] = []
    deleted: list[tuple[str, str, str]] = []
    lease: tuple[str, int] | None = None
    checksum: int = 0

    def expected_checksum(self) -> int:
        return zlib.crc32(dumps([self.after, self.added, self.deleted, self.lease]))


def _readable(body: bytes) -> bytes:
    return msgspec.json.format(body, indent=2) + b"\n"


def _compact(path: Path) -> bytes:
    """The body that a file stands for, however an editor or git saved it. Empty if it cannot be one."""
    if not path.is_file():  # a link to a device or a pipe would never end
        return b""
    try:
        data = path.read_bytes()
        return msgspec.json.format(data.decode(encoding_of(data)).encode(), indent=-1)
    except (FileNotFoundError, UnicodeError, RecursionError, msgspec.DecodeError):
        return b""


class JsonDirectoryStore:
    """A store in a folder of JSON files, which several processes can share."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._folder = absolute_path(path)
        self._journal = self._folder / "journal.jsonl"
        self._end = self._folder / "journal.end"
        self._known_end: int | None = None
        # `_lock` guards the index against threads. Writers then take `_write_lock`, against other processes.
        self._lock = threading.RLock()
        self._write_lock = FileLock(self._folder / "locks" / "journal.lock", _LOCK_SECONDS, thread_local=False)
        self._locks = RunLocks(self._folder / "locks")
        self._index = RecordIndex()
        self._tokens: dict[str, int] = {}
        self._with_blobs: set[Lease] = set()
        """The leases under which blobs were stored."""
        self._opened_journal: os.stat_result | None = None
        self._offset = 0
        self._lines = 0
        try:
            self._check_folder(create)
            self._mode = folder_mode_like(self._folder / MARKER)
        except OSError as error:
            raise StoreError(f"The store {self} cannot be opened: {error}.") from error

    def __str__(self) -> str:
        return str(self._folder)

    def _check_folder(self, create: bool) -> None:
        marker = self._folder / MARKER
        if self._folder.is_file():
            raise StoreError(f"{self} is not a Stepscope store folder: it is a file. It was left untouched.")
        # Listed before the marker is looked for, as another process may be making the store right now.
        has_files = self._folder.exists() and any(not each.name.startswith(".") for each in self._folder.iterdir())
        if not marker.exists():
            if has_files:
                raise StoreError(
                    f"{self} is not a Stepscope store: the folder has other files and no {MARKER}. "
                    "It was left untouched."
                )
            if not create:
                raise StoreError(f"There is no store at {self}.")
            write_atomically(marker, _readable(dumps({"format": FORMAT_VERSION})), PRIVATE_FOLDER)
        try:
            check_version(self, msgspec.json.decode(_compact(marker), type=dict).get("format"))
        except (msgspec.DecodeError, UnicodeError):
            raise DamagedError(f"{marker} is damaged: it is not a JSON object. It was left untouched.") from None

    def _check_in_place(self) -> None:
        """Writing makes any folder that is missing, so a store that was deleted would come back in part."""
        if not os.path.exists(self._folder / MARKER):
            raise store_gone_error(self, self._folder / MARKER)
        if self._opened_journal is not None and not is_same_file(self._journal, self._opened_journal):
            raise store_gone_error(self, self._journal)

    def _check_folders(self, records: Sequence[Record], lease: Lease | None) -> None:
        """Refuses to add to a run of which a folder was deleted."""
        runs = {record.run for record in records}
        if lease is not None:
            runs.add(lease.run)
        folders = [self._kind_folder(run, kind) for run in runs for kind in self._index.kinds_of(run)]
        if lease in self._with_blobs:
            folders.append(os.path.join(self._folder, "blobs"))
        for folder in folders:
            if not os.path.isdir(folder):
                raise DamagedError(f"The store {self} is damaged: {folder} was deleted or moved.")

    def _kind_folder(self, run: str, kind: str) -> str:
        return os.path.join(self._folder, "runs", file_name(run), file_name(kind))

    def _record_path(self, record: Record) -> Path:
        return Path(self._kind_folder(record.run, record.kind), f"{file_name(record.key)}.json")

    def _blob_path(self, id: str) -> Path:
        return self._folder / "blobs" / file_name(id[:2]) / f"{file_name(id)}.json"

    def _body(self, record: Record) -> bytes:
        return _compact(self._record_path(record))

    def _journal_size(self) -> int:
        # The journal is made before any record's file, so this order cannot mistake a new store for a damaged one.
        has_records = self._offset > 0 or (self._folder / "runs").exists()
        try:
            return self._journal.stat().st_size
        except FileNotFoundError:
            if has_records:
                raise DamagedError(f"The store {self} is damaged: its {self._journal.name} is missing.") from None
            return 0

    def _catch_up(self) -> None:
        """Bring the index up to date with what any process has added to the journal."""
        self._check_in_place()
        if self._known_end is None:
            end = self._parse(_compact(self._end))
            self._known_end = end.after if end else 0
        self._read_journal()
        if self._index.cursor < self._known_end:
            raise DamagedError(
                f"{self._journal} is damaged: it names {self._index.cursor:,} of {self._known_end:,} records, so it "
                f"was cut short or its line ends were changed. To go on without the rest, delete {self._end.name}."
            )

    def _write_end_marker(self) -> None:
        """The marker tells a truncated journal from one that a crash ended. It may lag, so it needs no sync."""
        end = _JournalEntry(self._index.cursor)
        end.checksum = end.expected_checksum()
        with contextlib.suppress(OSError):
            self._end.touch(self._mode & 0o666)
            with self._end.open("r+b") as file:  # never truncated, as another process may be reading it
                file.write(dumps(end).ljust(_END_BYTES))

    def _read_journal(self) -> None:
        size = self._journal_size()
        if size < self._offset:
            raise DamagedError(f"{self._journal} was cut short or replaced while the store was open.")
        if size == self._offset:
            return
        with self._journal.open("rb") as journal:
            self._opened_journal = os.fstat(journal.fileno())
            journal.seek(self._offset)
            for line in journal:
                # A last line without its end is a write in progress, or one that a crash cut short. If it is
                # whole but for a wrong last byte, it is damaged.
                if not (line.endswith(b"\n") or self._parse(line) or self._parse(line[:-1])):
                    break
                if line.strip():
                    self._apply_line(line)
                self._offset += len(line)
                if line.endswith(b"\n"):
                    self._lines += 1

    def _parse(self, line: bytes) -> _JournalEntry | None:
        try:
            entry = msgspec.json.decode(line.decode("utf-8-sig"), type=_JournalEntry)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        if entry.checksum != entry.expected_checksum():
            return None
        return entry

    def _apply_line(self, line: bytes) -> None:
        entry = self._parse(line)
        if entry is None:
            raise DamagedError(f"Line {self._lines + 1} of {self._journal} is damaged, or is not UTF-8.")
        if entry.after != self._index.cursor:
            raise DamagedError(f"{self._journal} is damaged: a line is lost or repeated at line {self._lines + 1}.")
        self._index.remove(entry.deleted)
        for kind, run, key, checksum in entry.added:
            self._index.add(Record(kind, run, key, b"", checksum))
        if entry.lease is not None:
            self._tokens[entry.lease[0]] = entry.lease[1]

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        self._check_in_place()  # before the lock, which would make its folder
        with self._lock, self._write_lock:
            self._catch_up()
            if not self._offset and not self._journal.exists():
                write_atomically(self._journal, b"", self._mode)
            yield

    def _commit(self, entry: _JournalEntry) -> None:
        entry.checksum = entry.expected_checksum()
        with self._journal.open("a+b") as journal:
            journal.truncate(self._offset)
            journal.seek(max(self._offset - 1, 0))
            start = b"" if journal.read(1) in (b"", b"\n") else b"\n"
            journal.write(start + dumps(entry))
            journal.flush()
            # Readers count a whole line that lacks its end, so the write has succeeded. The next one adds the end.
            with contextlib.suppress(OSError):
                os.write(journal.fileno(), b"\n")
            os.fsync(journal.fileno())
        self._catch_up()
        self._write_end_marker()

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        with self._writing():
            if lease is not None and not (self._locks.holds(lease) and self._tokens.get(lease.run) == lease.token):
                raise stale_lease_error(lease)
            self._check_folders(records, lease)
            fresh = self._index.unstored(records, self._body)
            for id, body in blobs.items():
                if _compact(self._blob_path(id)) != body:
                    write_atomically(self._blob_path(id), _readable(body), self._mode)
            if blobs and lease is not None:
                self._with_blobs.add(lease)
            for record in fresh:
                write_atomically(self._record_path(record), _readable(record.body), self._mode)
            if fresh:
                self._commit(
                    _JournalEntry(self._index.cursor, added=[(*record[:3], record.checksum) for record in fresh])
                )

    def _with_bodies(self, look_up: Callable[[], list[Record]]) -> list[Record]:
        with self._lock:
            self._catch_up()
            while True:
                records = [record._replace(body=self._body(record)) for record in look_up()]
                if all(record.body for record in records):
                    return records
                # A file that is gone is damage only if no other process has just deleted its record.
                self._catch_up()
                if set(look_up()) >= {record._replace(body=b"") for record in records}:
                    return records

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
        return self._with_bodies(lambda: self._index.read(kind, run, first, last, limit, reverse))

    def since(self, cursor: int, limit: int) -> list[Record]:
        return self._with_bodies(lambda: self._index.since(cursor, limit))

    def cursor(self) -> int:
        with self._lock:
            self._catch_up()
            return self._index.cursor

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        return {id: _compact(path) for id in ids if (path := self._blob_path(id)).exists()}

    def blob_ids(self) -> list[str]:
        return [path.stem for path in self._folder.glob("blobs/*/*.json")]

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        with self._writing():
            if cursor not in (None, self._index.cursor):
                return False
            if records:
                self._commit(_JournalEntry(self._index.cursor, deleted=[record[:3] for record in records]))
            paths = [*map(self._record_path, records), *map(self._blob_path, blobs)]
            for path in paths:
                path.unlink(missing_ok=True)
            folders = {folder for path in paths for folder in path.parents[:2]}
            for folder in sorted(folders, reverse=True):
                if folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()
            return True

    def acquire(self, run: str) -> Lease:
        self._check_in_place()
        lock = self._locks.acquire(run, self._mode)
        try:
            with self._writing():
                lease = Lease(run, self._tokens.get(run, 0) + 1)
                self._commit(_JournalEntry(self._index.cursor, lease=lease))
        except BaseException:
            lock.release()
            raise
        return self._locks.register(lease, lock)

    def release(self, lease: Lease) -> None:
        self._with_blobs.discard(lease)
        self._locks.release(lease)

    def is_leased(self, run: str) -> bool:
        return self._locks.is_locked(run)

    def close(self) -> None:
        self._locks.release_all()
