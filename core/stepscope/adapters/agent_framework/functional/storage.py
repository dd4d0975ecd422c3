"""Stands between a `@workflow` function and the checkpoint storage that the user gave it."""

import os
import uuid
from contextvars import ContextVar
from typing import Any

from agent_framework import FileCheckpointStorage

from stepscope.adapters.agent_framework.own_store import keep_changes_in_memory
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.scripts import running_scripts

saved_by_call: ContextVar[list[str] | None] = ContextVar("saved_by_call", default=None)
"""Takes the id of the checkpoint that the framework saves for the call in progress."""
is_replayed_call: ContextVar[bool] = ContextVar("is_replayed_call", default=False)
"""Set while the framework handles a call that a finished one stands in for."""


class UsersStorage:
    """The user's storage during one pass. It gets the first branch of a run, and each step of that only once."""

    def __init__(self, storage: Any) -> None:
        self._storage = storage
        self.execution: FrameworkExecution | None = None
        self._last_id: str | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._storage, name)

    @property
    def folder(self) -> str:
        """Empty unless it is a folder of files."""
        return os.path.abspath(self._storage.storage_path) if isinstance(self._storage, FileCheckpointStorage) else ""

    def name_last_checkpoint(self) -> list[str]:
        """The framework saves it after ours is stored, so its random id is drawn here. Empty if there is no storage."""
        if self._storage is None:
            return []
        self._last_id = str(uuid.uuid4())
        return [self._last_id]

    async def save(self, checkpoint: Any) -> Any:
        execution = self.execution
        if running_scripts and running_scripts[0].is_replay:
            keep_changes_in_memory(self._storage)
        if execution is not None and (execution.is_abandoned or not execution.is_original or is_replayed_call.get()):
            return checkpoint.previous_checkpoint_id
        ids = saved_by_call.get()
        if ids is None and self._last_id is not None:
            checkpoint.checkpoint_id = self._last_id
        id = await self._storage.save(checkpoint)
        if ids is not None:
            ids.append(id)
        return id
