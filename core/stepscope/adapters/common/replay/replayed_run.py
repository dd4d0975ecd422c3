"""A run that is restored at a checkpoint of the recording, and is thrown away afterwards."""

import asyncio
import sys
import traceback
from collections.abc import Mapping
from typing import NamedTuple

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.replay.instances import FrameworkInstance
from stepscope.adapters.common.replay.recorded_calls import RecordedNodes
from stepscope.adapters.common.replay.replay_store import ReplayStore
from stepscope.adapters.common.replay.step_results import TakenStep
from stepscope.errors import ChangedCodeError, StepscopeError
from stepscope.history.document import CheckpointData
from stepscope.history.effects import REUSE
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Failure
from stepscope.history.runs import read_run
from stepscope.runtime.audit.audit import CannotRestore
from stepscope.runtime.audit.causes import AuditProblem, code_of_hook
from stepscope.runtime.audit.recorded_steps import RecordedStep, answers_in
from stepscope.runtime.audit.restoring import (
    SavedTwice,
    cannot_resume,
    changed_code_problem,
    hook_failed,
    lost_in_restoring,
)
from stepscope.runtime.calls.replacing import Replacements
from stepscope.runtime.failures import failure_of
from stepscope.runtime.going_back import fork
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.tree import Tree


class Recording(NamedTuple):
    """The history tree that is audited."""

    reader: Reader
    root: str
    remarks: dict[str, None]


class ReplayedRun:
    """A fork that is written to a scratch store, and whose calls are served from the recording."""

    nodes: RecordedNodes
    """Set by `restore`."""

    def __init__(self, recording: Recording, instance: FrameworkInstance, checkpoint: CheckpointData) -> None:
        self.instance = instance
        self.checkpoint = checkpoint
        self.changes: list[str] = []
        """How today's code differs from the checkpoint's."""
        self._recording = recording
        self._store = RecordStore(ReplayStore(recording.reader.record_store.store))
        self._run = RunLifecycle(self._store, sys.maxsize)
        self._live = instance.loaded.new_live_run(self._run, checkpoint)
        self._last_record = checkpoint.record

    @property
    def execution(self) -> FrameworkExecution:
        return self._live.execution

    @property
    def function(self) -> str:
        """As in RecordedNodes."""
        return self.instance.workflow.topology.start if self.instance.support.is_function else ""

    async def restore(self) -> None:
        """Raises CannotRestore."""
        live = self._live
        advice = self.instance.support.advice
        # These only grow, and copying them at each step would take quadratic time.
        document = self.checkpoint.document.copy()
        document["made"] = []
        document["outputs"] = []
        checkpoint = CheckpointData(self.checkpoint.id, self.checkpoint.record, document)
        try:
            migrated = live.migrate(checkpoint, self._recording.reader.topology(checkpoint), {})
        except ChangedCodeError as error:
            raise CannotRestore(changed_code_problem(error, advice)) from error
        self.changes = migrated.changes
        self._run.create(live.workflow_name, live.target, self._recording.root)
        step = RecordedStep(checkpoint.id, checkpoint.record)
        self.nodes = RecordedNodes(self._recording.reader, step, self.execution, self.function, self._recording.remarks)
        self.execution.calls.source = self.nodes
        self.execution.around_node = self.nodes.around_node
        try:
            await fork(
                live, "rehydrate", checkpoint, migrated, Replacements(self._store, self._run.root, checkpoint, REUSE)
            )
        except asyncio.CancelledError:
            if (unrecorded := self.nodes.unrecorded) is None:
                raise
            problem = f"a condition after {unrecorded.executor} has changed. {unrecorded}"
            raise CannotRestore(cannot_resume([problem], advice)) from None
        except StepscopeError as error:
            if failure := _hook_failure(error.__cause__, self.instance.support.objects):
                raise CannotRestore(hook_failed(failure, self.changes, advice.restore_hook, advice)) from error
            raise CannotRestore(cannot_resume([str(error)], advice)) from error

    async def hook_mismatch(self, path: str) -> AuditProblem | None:
        """Right after `restore`."""
        support = self.instance.support
        codec = self.instance.workflow.codec
        if path not in support.objects:
            return None
        saves: list[dict[str, Tree]] = []
        try:
            while len(saves) < 2 and (saved := await support.saved_state(path)) is not None:
                saves.append({key: codec.encode(value) for key, value in saved.items()})
        except Exception as error:
            return hook_failed(failure_of(path, error), self.changes, support.advice.save_hook, support.advice)
        if not saves:
            return None
        state = self.checkpoint.document["state"].get(path, {})
        stored = {key: tree for key, tree in state.items() if key != NOT_RESTORED}
        place = code_of_hook(support.objects[path], support.advice)
        return lost_in_restoring(path, SavedTwice(stored, *saves), codec, support.advice, place)

    def prepare(self, step: RecordedStep) -> None:
        """Give the run the calls and the answers that a recorded step had."""
        execution = self.execution
        self.nodes.move_to(step)
        asked = self._recording.reader.checkpoint_data(step.record.parent or "").document["requests"]
        with execution.storing():
            branch = execution.branch
            for answer in answers_in(step.record):
                if answer.slot in branch.document["requests"]:
                    value = execution.codec.decode(answer.value)
                    branch.requests.add_scripts_answer(answer.slot, asked[answer.slot], value, execution.requests)

    async def take_step(self) -> TakenStep | None:
        """None if the run stops without one. What it gives is only good until the next."""
        run = self._run
        head = run.head
        await self._live.advance(1)
        if run.head == head:
            return None
        parent = self._last_record
        self._last_record = Reader(self._store).record(run.head)
        return TakenStep(CheckpointData(run.head, self._last_record, run.branch.document), parent)

    def failure(self) -> Failure | None:
        """Why it has failed, if it has."""
        if self._run.error is None:
            return None
        status = read_run(self._store, self._run.id).last_status
        return status.failures[0] if status and status.failures else Failure("", "", str(self._run.error))

    async def close(self) -> None:
        """The objects stay open."""
        await asyncio.shield(self._live.stop_for_restore())


def _hook_failure(error: BaseException | None, objects: Mapping[str, object]) -> Failure | None:
    """None unless it was raised in a method of one of the objects."""
    if error is None:
        return None
    owners = {id(frame.f_locals.get("self")) for frame, _ in traceback.walk_tb(error.__traceback__)}
    return next((failure_of(path, error) for path, each in objects.items() if id(each) in owners), None)
