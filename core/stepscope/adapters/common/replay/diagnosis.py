"""The experiments by which the cause of a divergence is found on another framework."""

import contextlib
from collections.abc import Sequence

from stepscope.adapters.common.replay.instances import FrameworkInstance, InstanceFactory
from stepscope.adapters.common.replay.step_replayer import StepReplayer
from stepscope.errors import NotFoundError
from stepscope.runtime.audit.audit import LeftOut
from stepscope.runtime.audit.causes import AuditProblem
from stepscope.runtime.audit.diagnosis import DivergedStep, DivergenceDiagnosis
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.results import Results


class FrameworkDiagnosis(DivergenceDiagnosis[FrameworkInstance]):
    """The DivergenceDiagnosis of another framework."""

    def __init__(self, replayer: StepReplayer, instances: InstanceFactory, diverged: DivergedStep) -> None:
        super().__init__(diverged, replayer.run.instance.support.advice)
        self._replayer = replayer
        self._instances = instances

    async def restored_instance(self, before: RecordedStep | None = None) -> FrameworkInstance:
        recording = self._replayer.recording
        parent = (before or self.step).record.parent or ""
        await self._replayer.close()
        instance = await self._instances.reloaded(recording.reader.checkpoint_data(parent), recording.root)
        await self._replayer.restore(instance, parent)
        return instance

    async def warm_instance(self) -> FrameworkInstance:
        """Where the run cannot go straight on, as at an edit or a next turn, the same objects are restored in place."""
        earlier = self._earlier_steps()
        instance = await self.restored_instance(earlier[0] if earlier else None)
        head = (earlier or [self.step])[0].record.parent
        for step in earlier:
            if head != step.record.parent:
                await self._replayer.restore(instance, step.record.parent or "")
            is_as_recorded, head = await self._run_on(step)
            if not is_as_recorded:  # new objects did as recorded here, so the run must have been resumed
                instance = await self.restored_instance(step)
                _, head = await self._run_on(step)
        if not earlier and self.step.record.step > 1:  # with nothing before it, the step itself must warm them
            await self._run_on(self.step)
            head = None
        if head != self.step.record.parent:
            await self._replayer.restore(instance, self.step.record.parent or "")
        return instance

    async def _run_on(self, step: RecordedStep) -> tuple[bool, str | None]:
        """Whether it went as recorded, and the checkpoint that the run then stands at, if any."""
        try:
            replayed = await self._replayer.replay(step)
        except LeftOut:
            return True, None
        is_as_recorded = not self.differ(self._replayer.recorded(step), replayed.results)
        return is_as_recorded, step.id if replayed.is_in_step else None

    def _earlier_steps(self) -> list[RecordedStep]:
        """All that led to the step, in earlier turns too, as far back as none was pruned."""
        reader = self._replayer.recording.reader
        line = [self.step]
        with contextlib.suppress(NotFoundError):
            while parent := line[-1].record.parent:
                line.append(RecordedStep(parent, reader.record(parent)))
        return [step for step in reversed(line[1:-1]) if step.record.cause == "step"]

    async def replay_on(self, instance: FrameworkInstance) -> Results:
        return (await self._replayer.replay(self.step)).results

    def differ(self, one: Results, other: Results) -> bool:
        return any(self._replayer.divergences(one, other))

    async def hook_mismatch(self, instance: FrameworkInstance) -> AuditProblem | None:
        return await self._replayer.run.hook_mismatch(self.executor)

    def hooks_handle(self, instance: FrameworkInstance, owner: str, name: str) -> bool:
        return instance.support.hooks_handle(owner, name)

    def fix_for_attributes(
        self, instance: FrameworkInstance, owner: str, names: Sequence[str], *, is_data: bool
    ) -> str:
        return instance.support.fix_for_attributes(owner, names)
