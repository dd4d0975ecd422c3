"""Gives a graph its long-term store, and notes in each checkpoint how far that store had come."""

from pathlib import Path

from langgraph.store.base import BaseStore

from stepscope.adapters.common.execution import FrameworkExecution, current_call
from stepscope.adapters.langgraph import store_calls  # noqa: F401 (importing it applies its patches)
from stepscope.adapters.langgraph.logged_store import LoggedStore
from stepscope.adapters.langgraph.project_store import ProjectStore
from stepscope.adapters.langgraph.store_logs import StoreLogs, has_gone_back
from stepscope.history.ids import checkpoint_id
from stepscope.history.items import SECTION, StoreSection, own_store_warning, section_from

_NOT_RECORDED = (
    "The long-term store was not recorded with the checkpoint that this run goes on from, "
    "so the run has a copy of the store as it is now."
)


class LongTermMemory:
    """The long-term store of one execution: the user's own, ours if the graph is a project's, or else none."""

    def __init__(self, execution: FrameworkExecution, compiled_store: BaseStore | None) -> None:
        """`compiled_store` is the one that the graph was compiled with."""
        self.codec = execution.codec
        self._execution = execution
        self._own = None if isinstance(compiled_store, ProjectStore) else compiled_store
        self._logs: StoreLogs | None = None
        self._provided: LoggedStore | None = None

    def store(self) -> BaseStore | None:
        """The store to invoke the graph with, on the branch that the execution has by now."""
        if (own := self._own_class()) and has_gone_back(self._execution.run):
            self.warn(own_store_warning(own))
        server = self._execution.workflow.server
        if self._own is not None or server is None:
            return self._own
        if self._provided is None:
            self._logs = self._new_logs(server.folder)
            self._provided = LoggedStore(self._logs, server.store_index, self)
        ProjectStore.stand_for(self._provided)
        return self._provided

    def _stored(self) -> StoreSection:
        return section_from(self._execution.snapshot.about.get(SECTION)) or StoreSection()

    def _own_class(self) -> str:
        return self._stored().own if self._own is None else type(self._own).__name__

    def _new_logs(self, project_folder: Path) -> StoreLogs:
        run = self._execution.run
        logs = StoreLogs(run.record_store, project_folder)
        stored = self._stored()
        seen = stored if stored.is_provided else logs.section()
        logs.go_on_from(seen, run)
        if logs.is_copy and seen.parts and not stored.is_provided:
            self.warn(_NOT_RECORDED)
        return logs

    def update_snapshot(self) -> None:
        """Before each checkpoint."""
        section = self._logs.section() if self._logs else StoreSection()
        section.own = self._own_class()
        snapshot = self._execution.snapshot
        about = {key: item for key, item in snapshot.about.items() if key != SECTION}
        if tree := section.as_tree():
            about[SECTION] = tree
        snapshot.about = about

    # For the LoggedStore

    def writer(self) -> tuple[str, str]:
        run = self._execution.run
        checkpoint = run.branch.writer.next_id if run.has_branch else checkpoint_id(run.id, 0)
        inside = current_call.get()
        return checkpoint, inside[1].executor if inside else ""

    def warn(self, text: str) -> None:
        with self._execution.context.gate.lock:
            self._execution.warn(text)
