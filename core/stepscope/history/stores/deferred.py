"""A store that is made by its first write, so that merely looking, or failing early, leaves nothing on disk."""

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from stepscope.history.store import Lease, Record, Store, quick_count
from stepscope.history.stores.memory import MemoryStore
from stepscope.history.stores.pending_call_log import PendingCallLog, call_log_of


class DeferredStore:
    """A store that is created by its first write. It reads as empty until some process has made it at `path`."""

    def __init__(self, path: Path, make: Callable[[], Store]) -> None:
        self._path = path
        self._make = make
        self._empty: Store = MemoryStore()
        self._store: Store | None = None
        self._lock = threading.Lock()  # so that two threads do not each open a store

    def __str__(self) -> str:
        return str(self._path)

    def _created(self) -> Store:
        with self._lock:
            self._store = self._store or self._make()
            return self._store

    def _current(self) -> Store:
        if self._store:
            return self._store
        if os.path.exists(self._path):
            return self._created()
        return self._empty

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        self._created().append(records, blobs, lease)

    def read(self, kind: str, run: str | None = None, **bounds: Any) -> list[Record]:
        return self._current().read(kind, run, **bounds)

    def count_up_to(self, kind: str, run: str, last: str) -> int | None:
        return quick_count(self._current(), kind, run, last)

    def since(self, cursor: int, limit: int) -> list[Record]:
        return self._current().since(cursor, limit)

    def cursor(self) -> int:
        return self._current().cursor()

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        return self._current().blobs(ids)

    def blob_ids(self) -> list[str]:
        return self._current().blob_ids()

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        return self._current().delete(records, blobs, cursor)

    def acquire(self, run: str) -> Lease:
        return self._created().acquire(run)

    def call_log(self, lease: Lease) -> PendingCallLog | None:
        return call_log_of(self._current(), lease)

    def release(self, lease: Lease) -> None:
        self._current().release(lease)

    def is_leased(self, run: str) -> bool:
        return self._current().is_leased(run)

    def close(self) -> None:
        with self._lock:
            self._store = self._store or self._empty  # so that a late write creates nothing
        self._store.close()
