"""Notices when the files of a SQLite store are lost. SQLite itself goes on writing to a file that was deleted."""

import contextlib
import os
from pathlib import Path

from stepscope.errors import DamagedError
from stepscope.history.store import store_gone_error
from stepscope.history.stores.files import is_same_file, status_of


def has_log(path: Path) -> bool:
    return os.path.exists(f"{path}-wal")


class SqliteFiles:
    """The files that an open SQLite store is made of: the database and, while it has one, its log."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._opened = os.stat(path)
        self._noted = self._opened
        self._log: dict[str, os.stat_result] = {}
        self.note_log()

    def note_log(self) -> None:
        """Call it when the log has been opened or closed. SQLite keeps it for as long as any connection is open."""
        self._log = {}
        for file in (f"{self._path}-wal", f"{self._path}-shm"):
            with contextlib.suppress(FileNotFoundError):
                self._log[file] = os.stat(file)

    def note_contents(self) -> None:
        """Call it after each write, so that `check` tells only of what others wrote."""
        self._noted = status_of(self._path) or self._noted

    def check(self) -> bool:
        """Raises StoreError if a file is gone. True if the database file has changed since `note_contents`."""
        now = status_of(self._path)
        if now is None or not os.path.samestat(now, self._opened):
            raise store_gone_error(self._path, self._path)
        if self._noted.st_size and not now.st_size:
            raise store_gone_error(self._path, self._path)
        for file, opened in self._log.items():
            if not is_same_file(file, opened):
                raise store_gone_error(self._path, file)
        return (now.st_mtime_ns, now.st_size) != (self._noted.st_mtime_ns, self._noted.st_size)


class SyncedPosition:
    """A file that holds the position of the last record that was synced, for as long as the store has a log.

    After a crash, SQLite takes a log that was deleted or damaged for one that is shorter. This tells them apart.
    """

    def __init__(self, store: Path, folder: Path) -> None:
        self._store = store
        self._file = folder / "synced.position"

    def read(self) -> int:
        try:
            return int(self._file.read_bytes())
        except (OSError, ValueError):
            return 0

    def write(self, position: int) -> None:
        """It may lag, so it needs no sync, and a store that never had an owner has no folder for it."""
        with contextlib.suppress(OSError), open(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(b"%20d" % position)

    def delete(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()

    def lost_records_error(self, found: int, synced: int) -> DamagedError:
        return DamagedError(
            f"The store {self._store} is damaged: it has {found:,} of at least {synced:,} records, so "
            f"{self._store.name}-wal was lost or damaged after a crash, or the store is an older copy. To go on "
            f"without the rest, which may repeat effects, delete {self._file}."
        )
