"""Keeps the calls that are made while there is no run to record them in."""

import sys
from collections.abc import Iterator

from stepscope.history.call_records import OutcomeRecord
from stepscope.history.effects import Attempt, read_attempt
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo
from stepscope.history.stores.memory import MemoryStore
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.lines.variables.failure_frames import frames_of


class ScratchJournal:
    """A journal in memory, whose calls a run's journal adopts later."""

    def __init__(self, redo: Redo) -> None:
        run = RunLifecycle(RecordStore(MemoryStore()), sys.maxsize)
        run.create("", "")
        branch = run.start_branch(redo)
        self.position = branch.position
        self.journal = branch.journal
        self.journal.begin_intercepting(frames_of)
        self._cursor = 0

    def take_ended(self) -> Iterator[tuple[Attempt, bool]]:
        """The attempts that have ended since the last time, each with whether it may be repeated."""
        record_store = self.journal.record_store
        for record in record_store.until_now(self._cursor):
            self._cursor = record.position
            if record.kind == OutcomeRecord.kind:
                yield read_attempt(record_store, self.journal.root, record.key), self.journal.may_repeat(record.key)
