"""The store that a replayed step is written to."""

from collections.abc import Collection
from typing import Any

from stepscope.history.item_log import ItemRecord
from stepscope.history.store import Record, Store
from stepscope.history.stores.memory import MemoryStore


class ReplayStore(MemoryStore):
    """A store in memory that also shows the items which the audited store has of a graph's long-term store."""

    def __init__(self, audited: Store) -> None:
        super().__init__()
        self._audited = audited

    def read(self, kind: str, run: str | None = None, **bounds: Any) -> list[Record]:
        """A replay is a fork, so it writes to a log of its own, and no log is in both stores."""
        found = super().read(kind, run, **bounds)
        if found or kind != ItemRecord.kind:
            return found
        return self._audited.read(kind, run, **bounds)

    def blobs(self, ids: Collection[str]) -> dict[str, bytes]:
        found = super().blobs(ids)
        if missing := [id for id in ids if id not in found]:
            found |= self._audited.blobs(missing)
        return found
