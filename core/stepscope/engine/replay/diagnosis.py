"""The experiments by which our own engine finds the cause of a divergence."""

import contextlib
from collections.abc import Sequence

from stepscope.engine.replay.instances import InstanceFactory, WorkflowInstance
from stepscope.engine.replay.restoring import ADVICE, hook_mismatch
from stepscope.engine.replay.step_replayer import RestoreFailed, StepReplayer
from stepscope.engine.undeclared import RESTORE, SAVE, fix_for, hook_handles
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.runs import read_run
from stepscope.runtime.audit.causes import AuditProblem
from stepscope.runtime.audit.diagnosis import DivergedStep, DivergenceDiagnosis
from stepscope.runtime.audit.recorded_steps import RecordedStep, steps_leading_to
from stepscope.runtime.audit.results import Results


class NativeDiagnosis(DivergenceDiagnosis[WorkflowInstance]):
    """The DivergenceDiagnosis of our own engine."""

    def __init__(self, replayer: StepReplayer, instances: InstanceFactory, diverged: DivergedStep) -> None:
        super().__init__(diverged, ADVICE)
        self._replayer = replayer
        self._instances = instances

    async def restored_instance(self, before: RecordedStep | None = None) -> WorkflowInstance:
        instance = await self._instances.reloaded()
        self._replayer.move_to(instance.executor_set, (before or self.step).record.parent or "")
        await self._replayer.restore(instance.executor_set)
        return instance

    async def warm_instance(self) -> WorkflowInstance:
        replayer = self._replayer
        reader = self._replayer.reader
        info = read_run(reader.record_store, split_checkpoint_id(self.step.id)[0])
        earlier = steps_leading_to(reader, info, self.step)
        if earlier:
            first = RecordedStep(earlier[0], reader.record(earlier[0]))
        else:
            first = self.step
        instance = await self._instance_before(first)
        for step in (RecordedStep(id, reader.record(id)) for id in earlier):
            if not await replayer.replays_as_recorded(instance, step):
                # New objects did as recorded here, so the run must have been resumed.
                instance = await self._instance_before(step)
                await replayer.replays_as_recorded(instance, step)
        if not earlier and self.step.record.step > 1:  # with nothing before it, the step itself must warm them
            await replayer.replay(instance.executor_set, self.step)
            replayer.move_before(instance.executor_set, self.step)
            with contextlib.suppress(RestoreFailed):
                await replayer.restore(instance.executor_set)
        replayer.move_before(instance.executor_set, self.step)
        return instance

    async def _instance_before(self, step: RecordedStep) -> WorkflowInstance:
        """An instance as the recording had it before `step`. A run's first objects are not restored."""
        is_first = self._replayer.reader.record(step.record.parent or "").parent is None
        if is_first:
            return await self._instances.reloaded()
        return await self.restored_instance(step)

    async def replay_on(self, instance: WorkflowInstance) -> Results:
        replayed = await self._replayer.replay(instance.executor_set, self.step)
        return self._replayer.results(instance.executor_set, replayed)

    async def hook_mismatch(self, instance: WorkflowInstance) -> AuditProblem | None:
        return await hook_mismatch(self._replayer, instance.executor_set, self.executor)

    def hooks_handle(self, instance: WorkflowInstance, owner: str, name: str) -> bool:
        node = instance.executor_set.program.executors[owner]
        return all(hook_handles(node, hook, name, instance.executor_set.states[owner]) for hook in (SAVE, RESTORE))

    def fix_for_attributes(self, instance: WorkflowInstance, owner: str, names: Sequence[str], *, is_data: bool) -> str:
        return fix_for(instance.executor_set.program.executors[owner], names, is_data=is_data)
