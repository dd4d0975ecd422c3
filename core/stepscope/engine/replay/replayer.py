"""Our own engine's part in an audit."""

import asyncio
from collections.abc import Collection

from stepscope.engine.answer_types import PortAnswerTypes
from stepscope.engine.replay.diagnosis import NativeDiagnosis
from stepscope.engine.replay.instances import InstanceFactory, ProgramSource, WorkflowInstance
from stepscope.engine.replay.restoring import ADVICE, problem_with_resuming
from stepscope.engine.replay.step_replayer import ReplayResult, RestoreFailed, StepReplayer
from stepscope.errors import ChangedCodeError
from stepscope.graph.program import Program
from stepscope.history.document import CheckpointData
from stepscope.history.reader import Reader
from stepscope.history.runs import RunInfo
from stepscope.runtime.audit.audit import AroundStep, CannotRestore
from stepscope.runtime.audit.causes import AuditProblem, at_executor
from stepscope.runtime.audit.diagnosis import DivergedStep
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.restoring import changed_code_problem, hook_failed
from stepscope.runtime.audit.results import ReplayOutcome, beside_recorded_call
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.calls.replay import UnrecordedCall
from stepscope.runtime.lines.variables.failure_frames import with_frames


class NativeReplayer:
    """The HistoryReplayer of our own engine. It gives the event loop a turn at each step."""

    _steps: StepReplayer

    def __init__(self, source: ProgramSource, first: Program) -> None:
        self._instances = InstanceFactory(source, first)
        self._remarks: dict[str, None] = {}
        self._called: Collection[str] = ()
        """The executors that ran on the last instance."""

    def begin_run(self, reader: Reader, info: RunInfo) -> None:
        self._steps = StepReplayer(reader, info.record.root, self._remarks)

    async def _fresh_instance(self) -> WorkflowInstance:
        await asyncio.sleep(0)
        called = self._called
        self._called = ()
        return await self._instances.after(called)

    async def check_head(self, info: RunInfo) -> AuditProblem | list[str]:
        instance = await self._fresh_instance()
        return await problem_with_resuming(self._steps, instance.executor_set, info) or self._steps.changes

    async def _restored(self, checkpoint: str) -> WorkflowInstance:
        """Raises CannotRestore."""
        steps = self._steps
        instance = await self._fresh_instance()
        executor_set = instance.executor_set
        try:
            steps.move_unless_at(executor_set, checkpoint)
            await steps.restore(executor_set)
        except ChangedCodeError as error:
            raise CannotRestore(changed_code_problem(error, ADVICE)) from error
        except RestoreFailed as error:
            raise CannotRestore(hook_failed(error.failure, steps.changes, ADVICE.restore_hook, ADVICE)) from error
        return instance

    async def replay_once(
        self, before: CheckpointData, step: RecordedStep | UnfinishedStep, around: AroundStep
    ) -> ReplayOutcome:
        steps = self._steps
        instance = await self._restored(before.id)
        executor_set = instance.executor_set
        unfinished = None
        if isinstance(step, UnfinishedStep):
            unfinished = step
            step = step.as_recorded(before, steps.reader.record_store, PortAnswerTypes(executor_set.program))
        calls = steps.calls_of(step, unfinished)
        with around(executor_set.program.topology):
            replayed = await steps.replay_with(executor_set, step, calls, None)
        outcome = ReplayOutcome(served=list(calls.served), remarks=list(calls.served_errors))
        if replayed.failed is not None:
            failed = [replayed.failed, *replayed.also_failed]
            if unrecorded := next((each.cause for each in failed if isinstance(each.cause, UnrecordedCall)), None):
                return outcome._replace(unrecorded=unrecorded)
            return outcome._replace(failures=[with_frames(each.failure, each.cause) for each in failed])
        if unfinished is not None or steps.advance_if_same(step, replayed):
            return outcome
        recorded, _ = steps.recorded(executor_set, step)
        return outcome._replace(divergence=steps.divergence(instance, recorded, steps.results(executor_set, replayed)))

    async def replay(self, step: RecordedStep) -> AuditProblem | None:
        steps = self._steps
        instance = await self._restored(step.record.parent or "")
        executor_set = instance.executor_set
        replayed = await steps.replay(executor_set, step)
        if replayed.record is None:
            self._called = executor_set.states.keys()
        else:
            self._called = {call.executor for call in replayed.record.calls}
        if steps.advance_if_same(step, replayed):
            return None
        return await self._diagnose(instance, step, replayed)

    async def _diagnose(
        self, instance: WorkflowInstance, step: RecordedStep, replayed: ReplayResult
    ) -> AuditProblem | None:
        """None if the records differ only in ways that do not count."""
        steps = self._steps
        executor_set = instance.executor_set
        recorded, changes = steps.recorded(executor_set, step)
        found = steps.divergence(instance, recorded, steps.results(executor_set, replayed))
        if found is None:
            return None
        executor = found.where.executor
        cause = await NativeDiagnosis(
            steps, self._instances, DivergedStep(step, recorded, found.where, changes)
        ).cause()
        if not cause.file and replayed.failed is not None:
            cause = cause._replace(file=replayed.failed.failure.file, line=replayed.failed.failure.line)
        cause = at_executor(cause, executor_set.program.topology, executor, step.record)
        if replayed.failed is not None and isinstance(replayed.failed.cause, UnrecordedCall):
            found = beside_recorded_call(replayed.failed.cause)
        return AuditProblem(executor, cause, found)

    async def close(self) -> list[str]:
        await self._instances.close()
        return [*self._remarks, *self._instances.problems]
