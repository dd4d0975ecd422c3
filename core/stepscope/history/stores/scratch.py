"""A store for work that must leave no trace: it reads another store, and keeps its own writes in memory."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stepscope.errors import StoreError
from stepscope.history.store import Lease, Record, Store, conflict_error
from stepscope.history.stores.memory import MemoryStore


class ScratchStore:
    """A store that lies over another, to which it never writes. All that it is given ends with its process."""

    def __init__(self, base: Store) -> None:
        self._base = base
        self._own = MemoryStore()
        self._start = base.cursor()
        """Own records are numbered from here on, so what others add to the base later is left out."""

    def __str__(self) -> str:
        return str(self._base)

    def _from_base(self, records: list[Record]) -> list[Record]:
        return [record for record in records if record.position <= self._start]

    def _renumbered(self, records: list[Record]) -> list[Record]:
        return [record._replace(position=record.position + self._start) for record in records]

    def append(self, records: Sequence[Record], blobs: Mapping[str, bytes], lease: Lease | None) -> None:
        new = []
        for record in records:
            stored = self._from_base(self._base.read(record.kind, record.run, first=record.key, last=record.key))
            if not stored:
                new.append(record)
            elif stored[0].body != record.body:
                raise conflict_error(record)
        self._own.append(new, blobs, lease)

    def read(self, kind: str, run: str | None = None, **bounds: Any) -> list[Record]:
        found = self._from_base(self._base.read(kind, run, **bounds))
        found += self._renumbered(self._own.read(kind, run, **bounds))
        found.sort(key=lambda record: (record.run, record.key), reverse=bounds.get("reverse", False))
        return found[: bounds.get("limit")]

    def since(self, cursor: int, limit: int) -> list[Record]:
        if cursor < self._start and (older := self._from_base(self._base.since(cursor, limit))):
            return older
        return self._renumbered(self._own.since(max(cursor - self._start, 0), limit))

    def cursor(self) -> int:
        return self._start + self._own.cursor()

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        return self._base.blobs(ids) | self._own.blobs(ids)

    def blob_ids(self) -> list[str]:
        return list({*self._base.blob_ids(), *self._own.blob_ids()})

    def delete(self, records: Sequence[Record], blobs: Collection[str], cursor: int | None) -> bool:
        raise StoreError(f"Nothing can be deleted from a scratch copy of {self}.")

    def acquire(self, run: str) -> Lease:
        return self._own.acquire(run)

    def release(self, lease: Lease) -> None:
        self._own.release(lease)

    def is_leased(self, run: str) -> bool:
        return self._own.is_leased(run)

    def close(self) -> None:
        self._own.close()
        self._base.close()
