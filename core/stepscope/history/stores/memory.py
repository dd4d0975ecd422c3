"""A store that lasts as long as its process."""

import threading
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from stepscope.history.store import Lease, Record, owned_elsewhere_error, stale_lease_error
from stepscope.history.stores.index import RecordIndex


class MemoryStore:
    """A store in memory, for tests and for runs that need not outlast their process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # makes each append and delete atomic for other threads
        self._index = RecordIndex()
        self._blobs: dict[str, bytes] = {}
        self._leases: dict[str, Lease] = {}
        self._tokens = count(1)

    def __str__(self) -> str:
        return "the in-memory store"

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        with self._lock:
            if lease is not None and self._leases.get(lease.run) != lease:
                raise stale_lease_error(lease)
            # Most appends are one new record, which needs no check for conflicts first.
            if len(records) != 1 or not self._index.add(records[0]):
                for record in self._index.unstored(records, lambda known: known.body):
                    self._index.add(record)
            if blobs:
                self._blobs.update(blobs)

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
            return self._index.read(kind, run, first, last, limit, reverse)

    def since(self, cursor: int, limit: int) -> list[Record]:
        with self._lock:
            return self._index.since(cursor, limit)

    def cursor(self) -> int:
        return self._index.cursor

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        with self._lock:
            return {id: self._blobs[id] for id in ids if id in self._blobs}

    def blob_ids(self) -> list[str]:
        with self._lock:
            return list(self._blobs)

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        with self._lock:
            if cursor not in (None, self._index.cursor):
                return False
            self._index.remove(record[:3] for record in records)
            for id in blobs:
                self._blobs.pop(id, None)
            return True

    def acquire(self, run: str) -> Lease:
        with self._lock:
            if run in self._leases:
                raise owned_elsewhere_error(run)
            lease = Lease(run, next(self._tokens))
            self._leases[run] = lease
            return lease

    def release(self, lease: Lease) -> None:
        with self._lock:
            if self._leases.get(lease.run) == lease:
                del self._leases[lease.run]

    def is_leased(self, run: str) -> bool:
        return run in self._leases

    def close(self) -> None:
        self._leases.clear()
