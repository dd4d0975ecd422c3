"""What an engine must offer, so that the runtime and the runners can do the rest."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.effects import ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo, Status
from stepscope.history.runs import RunInfo
from stepscope.runtime.answers import AnswerTypes
from stepscope.runtime.audit.audit import HistoryReplayer
from stepscope.runtime.branch import Branch
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import GivenOptions, Options
from stepscope.runtime.run_state import RunState
from stepscope.values.tree import storable_text


@dataclass
class MigratedCheckpoint:
    """A checkpoint's document, fitted to the code as it is now and edited as the user asked."""

    document: CheckpointDocument
    changes: list[str]
    """How the code differs from the checkpoint's, in sentences."""
    edits: list[str]
    """What each edit did."""


M = TypeVar("M", bound=MigratedCheckpoint)


class LiveRun(ABC, Generic[M]):
    """A run together with the objects of the user's code that carry it out.

    An engine takes the steps, and puts its objects back at a checkpoint. All else it leaves to `lifecycle`.
    """

    is_closed = False

    @property
    @abstractmethod
    def workflow_name(self) -> str: ...

    @property
    @abstractmethod
    def target(self) -> str:
        """As the user named the workflow, if they did."""

    @property
    @abstractmethod
    def lifecycle(self) -> RunLifecycle: ...

    @property
    @abstractmethod
    def answer_types(self) -> AnswerTypes: ...

    @abstractmethod
    async def advance(self, steps: int | None) -> None:
        """Take steps until so many are done, `pause_after_step` is called, or the run can go no further."""

    @abstractmethod
    def pause_after_step(self) -> None: ...

    @abstractmethod
    def rest(self) -> None:
        """Between steps: record that nobody is driving the run."""

    @abstractmethod
    async def cancel(self) -> None: ...

    @abstractmethod
    def cancel_now(self) -> None:
        """In the middle of a step, cancel the run without waiting for its handlers to end."""

    def end_stopped_code(self) -> None:
        """On a thread that was stopped at a line when the run was cancelled. The line must not run."""
        raise asyncio.CancelledError

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def migrate(self, checkpoint: CheckpointData, topology: Topology, edits: Mapping[str, Any]) -> M:
        """Fit a checkpoint to the code, or raise, without touching the objects. `topology` is the checkpoint's."""

    async def act_on_edits(self, checkpoint: CheckpointData, migrated: M) -> None:
        """Bring up to date what the engine had already derived from the edited values. It changes only `migrated`."""

    @abstractmethod
    async def go_back(self, branch: Branch, checkpoint: CheckpointData, migrated: M) -> None:
        """Put the objects at a checkpoint. If it was edited or migrated, add that to `branch` as a checkpoint."""

    @abstractmethod
    def without_due_work(self, checkpoint: CheckpointData) -> CheckpointDocument:
        """Its document without what a next turn leaves behind, which need not fit today's code."""

    @abstractmethod
    async def begin_turn(self, checkpoint: CheckpointData, migrated: M, input: Any, redo: Redo) -> None:
        """Put the objects at the checkpoint where the last turn ended, and store the run's first, with `input`."""

    @abstractmethod
    async def stop_for_restore(self) -> None:
        """Give up the step in progress."""

    def obstacle_to_restoring(self) -> str:
        """Why the objects cannot be restored in place; empty if they can."""
        if self.is_closed:
            return f"Run {self.lifecycle.id} is closed, so its objects are gone."
        return ""

    def discard(self) -> None:
        """Let go of the objects, because the run could not be opened."""

    def has_lease_on(self, run: str) -> bool:
        return self.lifecycle.id == run and self.lifecycle.has_lease

    def respond(self, request: str, given: Any, by: str) -> None:
        self.lifecycle.branch.requests.respond(request, given, by, self.answer_types)

    def state(self) -> RunState:
        run = self.lifecycle
        changes = [storable_text(change) for change in run.changes]
        state = RunState(run.id, run.head, run.step, run.resting_status, run.reason, changes, os.getpid())
        if not (run.has_branch and run.branch.record.redo.replaced):
            return state
        has_ended = run.ending not in (None, Status.CANCELLED)
        unused = run.branch.journal.unused_replacements(run.branch.position, has_ended=has_ended)
        return replace(state, unused_replacements=unused)


class WorkflowAdapter(ABC):
    """A loaded workflow, as its engine presents it to a runner. Its objects serve one run."""

    description: LoadResult
    built_with: Options | None = None
    """What its factory was given, if that takes the run's options. A run with others needs another load."""
    built_for: str | None = None
    """As `GivenOptions.thread`, if its factory was told the thread's id. A run on another needs another load."""

    def use_options(self, options: GivenOptions) -> None:
        """Give them to the run that `start` or `new_live_run` makes."""
        if options.new:
            raise StepscopeError(
                f"{self.description.topology.name} runs on Stepscope's own engine, which takes no "
                f"{' or '.join(options.new)}. Put its settings in its input."
            )

    @abstractmethod
    async def start(self, record_store: RecordStore, input: Any, limit: int, reuse: ReuseOptions) -> LiveRun[Any]:
        """A new run at step 0. `input` is what a person gave, or MISSING."""

    @abstractmethod
    async def new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> LiveRun[Any]:
        """Unused objects for `run`, which the runtime then takes back to `checkpoint` of the run `origin`."""

    @abstractmethod
    def new_replayer(self) -> HistoryReplayer:
        """What the audit replays steps with."""

    def type_line(self, line: str | None) -> None:  # noqa: B027
        """Give a script the line of input that it waits for."""

    async def close(self) -> None:  # noqa: B027
        """Close what loading opened, because no run has taken the objects. A run that has, closes it itself."""
