"""Other frameworks' stores, for viewing. They are only read; what is viewed is copied into a store of our own."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from stepscope.adapters.common.stored_runs import StoredThread, ThreadReader, name_of_thread, thread_named
from stepscope.adapters.framework import Framework
from stepscope.adapters.registry import FRAMEWORKS
from stepscope.adapters.targets import VIEWED
from stepscope.errors import StoreError
from stepscope.history.runs import RunInfo
from stepscope.history.stores.postgres_address import VIEW_THREADS, is_address, without_view_option
from stepscope_resources.home import user_folder

if TYPE_CHECKING:
    from stepscope.adapters.copying import StoreCopy

_FEW_THREADS = 25
"""Up to so many are read in order to list them."""


def open_for_viewing(location: str) -> "ViewedStore | None":
    """None if `location` is no other framework's store. A URL must have had its password concealed."""
    if is_address(location):
        found = framework_to_view(location)
        return ViewedStore(found, location) if found else None
    for framework in FRAMEWORKS:
        if path := framework.find_store(Path(location)):
            return ViewedStore(framework, path)
    return None


def framework_to_view(url: str) -> Framework | None:
    """The framework whose threads a URL stands for. A store of our own in the database comes first."""
    from stepscope.history.stores.postgres import has_store  # late, as psycopg is optional

    if without_view_option(url) == url:
        return None if has_store(url) else framework_in_database(url)
    if found := framework_in_database(url):
        return found
    raise StoreError(f"{url} has no checkpointer's tables on its search path, which {VIEW_THREADS} asks for.")


def framework_in_database(url: str) -> Framework | None:
    for framework in FRAMEWORKS:
        reader = framework.store_reader_module()
        if hasattr(reader, "is_in_database") and reader.is_in_database(url):
            return framework
    return None


class ViewedStore:
    """Another framework's store, and the store of ours that has a copy of what was viewed.

    If it has threads, only the newest is copied at first, and any other when it is chosen. Else all of it is copied.
    No connection stays open, so the methods may be called on any thread.
    """

    def __init__(self, framework: Framework, source: Path | str) -> None:
        self._module = framework.store_reader_module()
        self._source = source
        name = source.stem if isinstance(source, Path) else "postgresql"
        digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
        self.copy = user_folder() / "viewed" / f"{name[:40]}-{digest}.db"
        self.has_threads = hasattr(self._module, "open_threads")
        self._newest: str | None = None
        """The thread that was the newest when the store was opened."""
        self.unreadable: dict[str, str] = {}
        """By thread, why it could not be read."""
        if self.has_threads:
            self._copy_newest_thread()
        else:
            with self._open_copy() as copy:
                for run in self._module.read_runs(source):
                    copy.add(run)
                copy.remove_outdated(lambda name: True)

    @property
    def problem(self) -> str:
        """Why the newest thread could not be read. The others can still be chosen."""
        return "" if self._newest is None else self.unreadable.get(self._newest, "")

    def _open_copy(self) -> "AbstractContextManager[StoreCopy]":
        from stepscope.adapters.copying import open_copy  # late, as most stores are our own

        return open_copy(str(self._source), self.copy)

    def _open_threads(self) -> AbstractContextManager[ThreadReader]:
        opening: AbstractContextManager[ThreadReader] = self._module.open_threads(self._source)
        return opening

    @contextlib.contextmanager
    def _noting_if_unreadable(self, thread: str) -> Iterator[None]:
        """One thread that cannot be read hides no other."""
        try:
            yield
        except StoreError as error:
            self.unreadable[thread] = str(error)

    def _copy_newest_thread(self) -> None:
        with self._open_threads() as reader, self._open_copy() as copy:
            self._newest = reader.index.newest()
            remaining = [thread for thread in map(thread_named, copy.names()) if reader.index.has(thread)]
            to_copy = [] if self._newest is None else [self._newest]
            if copy.is_from_first_release():  # those copies lack the failure and the config
                to_copy = [*(thread for thread in remaining if thread != self._newest), *to_copy]
            for thread in to_copy:
                with self._noting_if_unreadable(thread):
                    for run in reader.runs_of(thread):
                        copy.add(run)
            if self.problem and len(reader.index.threads()) == 1:
                raise StoreError(self.problem)
            untouched = set(remaining).difference(to_copy).union(self.unreadable)
            copy.remove_outdated(lambda name: thread_named(name) not in untouched)

    def list_threads(self) -> list[StoredThread]:
        """As they are now, newest first. None of them is read."""
        with self._open_threads() as reader:
            return reader.index.threads()

    def has_thread(self, thread: str) -> bool:
        with self._open_threads() as reader:
            return reader.index.has(thread)

    def copy_thread(self, thread: str) -> str:
        """Bring a thread's copy up to date. Returns the run that has its newest checkpoint."""
        with self._open_threads() as reader, self._open_copy() as copy:
            ids = [copy.add(run) for run in reader.runs_of(thread)]
            copy.remove_outdated(lambda name: name == name_of_thread(thread))
        return ids[-1]

    def is_of_older_thread(self, run: RunInfo) -> bool:
        """Whether a run is the copy of any thread but the newest."""
        is_copy = self.has_threads and run.record.target.startswith(VIEWED)
        return is_copy and thread_named(run.record.workflow) != self._newest

    def overview(self, *, copy_a_file: bool = False) -> list[RunInfo | StoredThread]:
        """Every thread, oldest first: its runs if it is read, else what is known without that.

        Those that have a copy are read, and so are all if they are few. With `copy_a_file`, all of a file are copied.
        """
        copies_all = copy_a_file and isinstance(self._source, Path)
        listed: list[RunInfo | StoredThread] = []
        refreshed = set()
        with self._open_threads() as reader, self._open_copy() as copy:
            copied = set(copy.names())
            threads = reader.index.threads()
            for thread in reversed(threads):
                name = name_of_thread(thread.id)
                runs = []
                if copies_all or name in copied:
                    with self._noting_if_unreadable(thread.id):
                        runs = [copy.read(copy.add(run)) for run in reader.runs_of(thread.id)]
                        refreshed.add(name)
                elif len(threads) <= _FEW_THREADS:
                    with self._noting_if_unreadable(thread.id):
                        runs = [copy.describe(run) for run in reader.runs_of(thread.id)]
                listed += runs or [thread]
            copy.remove_outdated(refreshed.__contains__)
        return listed

    def thread_of_run(self, beginning: str) -> str | None:
        """The thread of a run that `overview` listed without copying it."""
        if len(self.list_threads()) <= _FEW_THREADS:
            for each in self.overview():
                if isinstance(each, RunInfo) and each.id.startswith(beginning):
                    return thread_named(each.record.workflow)
        return None
