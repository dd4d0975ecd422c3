"""CheckpointManager: a program's door to a store."""

import builtins
import os
from collections.abc import Iterable
from typing import Any, Protocol, Self

from stepscope.errors import StepscopeError
from stepscope.history.checkpoint import Checkpoint, Request
from stepscope.history.contents import read_content
from stepscope.history.copying import copy_run
from stepscope.history.event_log import export_log
from stepscope.history.export import export_run
from stepscope.history.pruning import Pruned, prune
from stepscope.history.reader import CheckpointInfo, Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.requests import answer_without_code, read_requests
from stepscope.history.runs import RunSummary, read_run, run_summaries
from stepscope.history.store import Store
from stepscope.history.stores.json_directory import JsonDirectoryStore
from stepscope.history.stores.memory import MemoryStore
from stepscope.history.stores.sqlite import SqliteStore
from stepscope.values.codec import Codec


class OpenRun(Protocol):
    """A run that is open on a manager, and is closed with it."""

    id: str
    is_waiting: bool

    @property
    def is_live(self) -> bool: ...

    async def close(self) -> None: ...


class CheckpointManager:
    """The public handle on one store, which keeps the history of any number of runs."""

    def __init__(self, store: Store) -> None:
        missing = [name for name in vars(Store) if not name.startswith("_") and not hasattr(store, name)]
        if missing:
            raise StepscopeError(
                f"A {type(store).__name__} is not a store: it lacks {', '.join(missing)}. "
                "For a file, use CheckpointManager.sqlite(path)."
            )
        self._record_store: RecordStore | None = RecordStore(store)
        self._open_runs: builtins.list[OpenRun] = []

    @classmethod
    def in_memory(cls) -> Self:
        return cls(MemoryStore())

    @classmethod
    def sqlite(cls, path: str | os.PathLike[str]) -> Self:
        return cls(SqliteStore(path))

    @classmethod
    def json_directory(cls, path: str | os.PathLike[str]) -> Self:
        return cls(JsonDirectoryStore(path))

    @classmethod
    def postgres(cls, url: str) -> Self:
        from stepscope.history.stores.postgres import PostgresStore

        return cls(PostgresStore(url))

    async def runs(self) -> builtins.list[RunSummary]:
        """Oldest first. One that cannot be read is listed too, with the cause in `damage`."""
        return run_summaries(record_store_of(self))

    async def list(self, run_id: str) -> builtins.list[CheckpointInfo]:
        """The past that the run inherited, then its checkpoints on all its branches, parents first."""
        return Reader(record_store_of(self)).checkpoints(run_id)

    async def load(self, checkpoint_id: str) -> Checkpoint:
        return Checkpoint(Reader(record_store_of(self)).checkpoint_data(checkpoint_id))

    async def requests(self, run_id: str | None = None) -> builtins.list[Request]:
        """The open requests of one run, or of all."""
        if run_id is not None:
            read_run(record_store_of(self), run_id)
        decode = Codec().decode
        return [
            Request(each.id, each.record.port, decode(each.record.data, lenient=True), refusal=each.last_refusal)
            for each in read_requests(record_store_of(self), run_id)
            if each.is_open
        ]

    async def respond(self, request_id: str, data: Any, *, by: str = "") -> None:
        """Answer with JSON data, from any process and without the workflow's code. `by` names the person."""
        answer_without_code(record_store_of(self), request_id, data, by)

    async def content(self, run_id: str, content_id: str) -> bytes | str:
        """What `ctx.put_content` stored in a run's history."""
        return read_content(record_store_of(self), read_run(record_store_of(self), run_id).record.root, content_id)

    async def prune(
        self,
        *,
        keep: Iterable[str] = (),
        keep_runs: int | None = None,
        keep_last: int | None = None,
        dry_run: bool = False,
    ) -> Pruned:
        """Delete all but the runs and checkpoints in `keep`, the newest `keep_runs` runs, and the last
        `keep_last` checkpoints of each run. Owned runs, bookmarks and waiting runs' heads always stay.
        """
        names = [*keep] if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
        return prune(record_store_of(self), names, keep_runs, keep_last, dry_run)

    async def export(self, run_id: str, file: str | os.PathLike[str]) -> None:
        """Write a run, with the past that it inherited, as one new file that opens like any SQLite store."""
        export_run(record_store_of(self), run_id, file)

    async def copy(self, run_id: str, to: "CheckpointManager") -> None:
        """Copy a run, with the past that it inherited, into another store. Again, it adds what is new."""
        copy_run(record_store_of(self), run_id, record_store_of(to))

    async def export_log(self, run_id: str, file: str | os.PathLike[str]) -> None:
        """Write every event of a run, and of the past that it inherited, to a new file as JSON Lines."""
        export_log(record_store_of(self), run_id, file)

    async def close(self) -> None:
        """Close the runs that are still open on this manager, then the store."""
        if self._record_store is None:
            return
        try:
            for run in [*self._open_runs]:
                await run.close()
        finally:
            record_store = self._record_store
            self._record_store = None
            record_store.call(record_store.store.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def record_store_of(manager: CheckpointManager) -> RecordStore:
    if not isinstance(manager, CheckpointManager):
        raise StepscopeError(f"checkpoints must be a CheckpointManager, not a {type(manager).__name__}.")
    if manager._record_store is None:
        raise StepscopeError("This CheckpointManager is closed.")
    return manager._record_store


def open_runs_of(manager: CheckpointManager) -> list[OpenRun]:
    return manager._open_runs
