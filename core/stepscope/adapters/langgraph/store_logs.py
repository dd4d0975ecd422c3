"""Decides which logs make up the long-term store of a branch: the project's shared one, or a fork's copy."""

from pathlib import Path

from stepscope.history.item_log import create_shared_log, find_shared_log, fork_log, log_length
from stepscope.history.items import LogPart, StoreSection, is_fork
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import read_run
from stepscope.runtime.lifecycle import RunLifecycle


class StoreLogs:
    """The logs of one branch's long-term store. It begins as the shared store, and `go_on_from` may make it a copy."""

    def __init__(self, record_store: RecordStore, project_folder: Path) -> None:
        self.record_store = record_store
        self.inherited: list[LogPart] = []
        """What a copy began with."""
        self.is_copy = False
        self._project = _project_name(record_store, project_folder)
        self._current = ""

    def current(self) -> str:
        """The log that the branch writes to. Empty while that is a shared one which nobody has written to."""
        self._current = self._current or find_shared_log(self.record_store, self._project)
        return self._current

    def current_for_writing(self) -> str:
        self._current = self.current() or create_shared_log(self.record_store, self._project)
        return self._current

    def section(self) -> StoreSection:
        """The store as it is now, with what other runs have written so far."""
        return StoreSection([*self.inherited, *self._whole(self.current())], self.is_copy, is_provided=True)

    def _whole(self, log: str) -> list[LogPart]:
        """No part for an empty log."""
        length = log_length(self.record_store, log) if log else 0
        return [LogPart(log, length)] if length else []

    def go_on_from(self, stored: StoreSection, run: RunLifecycle) -> None:
        """Go on from a checkpoint that saw the store as `stored` says."""
        previous = None
        if run.after and not run.has_branch:  # a next turn that is about to begin
            previous = read_run(self.record_store, run.after)
        follows_fork = previous is not None and is_fork(previous.branches[-1])
        is_imported = bool(stored.parts) and stored.parts[0].log != self.current()
        if not (has_gone_back(run) or stored.is_copy or follows_fork or is_imported):
            return
        self.is_copy = True
        self._current = fork_log(run.id, run.branch.number if run.has_branch else 1)
        parts = stored.parts
        if previous is not None:
            # A next turn also gets what a failed step wrote after the last checkpoint.
            log = fork_log(previous.id, previous.branch)
            parts = [*(part for part in parts if part.log != log), *self._whole(log)]
        self.inherited = [part for part in parts if part.log != self._current]


def has_gone_back(run: RunLifecycle) -> bool:
    return run.has_branch and is_fork(run.branch.record)


def _project_name(record_store: RecordStore, folder: Path) -> str:
    """Tells apart the projects that use one store. A store within the project moves with it, and needs no name."""
    folder = folder.resolve()
    location = Path(record_store.name)
    if location.is_absolute() and location.resolve().is_relative_to(folder):
        return ""
    return folder.name
