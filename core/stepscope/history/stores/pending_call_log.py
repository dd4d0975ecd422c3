"""A file in which a run's owner logs the calls that finish before their step does.

A line survives a killed process just as a commit does, at a tenth of the cost, and a wide step has many such calls.
"""

import contextlib
import os
from pathlib import Path

from stepscope.errors import StoreError
from stepscope.history.store import Lease, Record, Store, store_gone_error
from stepscope.history.stores.files import is_same_file


class PendingCallLog:
    """An append-only file with the finished calls of a run's current step. It is cleared when the step commits."""

    def __init__(self, path: Path, run: str, store: str) -> None:
        self._path = path
        self._run = run
        self._store = store
        self._file: int | None = None

    def _opened(self) -> int:
        if self._file is None:
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o666)
        return self._file

    def _unwritable(self, error: OSError) -> StoreError:
        if isinstance(error, FileNotFoundError):
            return store_gone_error(self._store, self._path.parent)
        return StoreError(f"Cannot write to {self._path}: {error.strerror}.")

    def append(self, record: Record) -> None:
        line = b"\n%s %s %d %s" % (record.kind.encode(), record.key.encode(), record.checksum, record.body)
        try:
            if not is_same_file(self._path, os.fstat(self._opened())):
                raise store_gone_error(self._store, self._path)
            while line:
                line = line[os.write(self._opened(), line) :]
        except OSError as error:
            raise self._unwritable(error) from error

    def read(self) -> list[Record]:
        """The logged records. A line that was cut short is among them, and fails its checksum."""
        try:
            lines = [line.split(b" ", 3) for line in self._path.read_bytes().split(b"\n")]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoreError(f"Cannot read {self._path}: {error.strerror}.") from error
        return [
            Record(kind.decode("latin-1"), self._run, key.decode("latin-1"), body, int(checksum))
            for kind, key, checksum, body in (each for each in lines if len(each) == 4)
            if checksum.isdigit() and len(checksum) <= 10
        ]

    def clear(self) -> None:
        try:
            os.ftruncate(self._opened(), 0)
        except OSError as error:
            raise self._unwritable(error) from error

    def close(self) -> None:
        file = self._file
        self._file = None
        if file is not None:
            is_empty = os.fstat(file).st_size == 0
            os.close(file)
            with contextlib.suppress(OSError):  # an empty one does no harm
                if is_empty:
                    self._path.unlink()


def call_log_of(store: Store, lease: Lease) -> PendingCallLog | None:
    """The log of a run, if the store has the optional method for it. Only a store on a local disk does."""
    open_log = getattr(store, "call_log", None)
    if not callable(open_log):
        return None
    log = open_log(lease)
    return log if isinstance(log, PendingCallLog) else None
