"""Another framework's part in an audit."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator

from stepscope.adapters.common.replay.diagnosis import FrameworkDiagnosis
from stepscope.adapters.common.replay.instances import InstanceFactory, WorkflowSource
from stepscope.adapters.common.replay.made_up import MadeUpValues
from stepscope.adapters.common.replay.replayed_run import Recording
from stepscope.adapters.common.replay.step_replayer import ReplayResult, StepReplayer
from stepscope.errors import ValueRefused
from stepscope.graph.topology import differences, parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.findings import Cause
from stepscope.history.ids import request_id, split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.requests import read_requests
from stepscope.history.runs import RunInfo
from stepscope.runtime.answers import usable_answer
from stepscope.runtime.audit.audit import AroundStep, CannotRestore, LeftOut
from stepscope.runtime.audit.causes import AuditProblem, LikelyCause, at_executor, listed
from stepscope.runtime.audit.diagnosis import KEEP_IN_ONE_PLACE, DivergedStep
from stepscope.runtime.audit.recorded_steps import CheckpointRange, RecordedStep, steps_in
from stepscope.runtime.audit.restoring import cannot_resume
from stepscope.runtime.audit.results import Divergence, ReplayOutcome, beside_recorded_call
from stepscope.runtime.audit.unfinished import UnfinishedStep

_ONLY_VIEWED = "The steps that were copied from the framework's own store were left out: it records too little of them."
_NOT_COMPARED = "The step was copied from the framework's own store, which has too little of it to compare with."
_FROM_THE_TOP = "The workflow's function goes on by running from its top, so its lines before this step are shown too."
_SIDE_BY_SIDE = "Nested graphs run side by side here, so lines of their other steps may be shown too."


@contextlib.contextmanager
def _without_default_logging() -> Iterator[None]:
    """A framework would repeat its warnings for each new instance."""
    default = logging.lastResort
    logging.lastResort = logging.NullHandler()
    try:
        yield
    finally:
        logging.lastResort = default


class FrameworkReplayer:
    """The HistoryReplayer of every other framework."""

    _steps: StepReplayer
    _info: RunInfo

    def __init__(self, source: WorkflowSource) -> None:
        self._instances = InstanceFactory(source)
        self._made_up = MadeUpValues.since_start or MadeUpValues()
        self._remarks: dict[str, None] = {}
        self._open = contextlib.AsyncExitStack()
        self._is_watching = False
        self._using_unsaved_keys: set[str] = set()

    def begin_run(self, reader: Reader, info: RunInfo) -> None:
        if not self._is_watching:
            self._is_watching = True
            self._open.enter_context(self._made_up.watching())
            self._open.enter_context(_without_default_logging())
            self._open.push_async_callback(self._close_objects)
        self._info = info
        self._steps = StepReplayer(Recording(reader, info.record.root, self._remarks), self._made_up)

    async def _restore(self, checkpoint: str) -> None:
        """On fresh objects. Raises CannotRestore."""
        await asyncio.sleep(0)
        recording = self._steps.recording
        await self._steps.close()
        instance = await self._instances.next(recording.reader.checkpoint_data(checkpoint), recording.root)
        await self._steps.restore(instance, checkpoint)

    async def check_head(self, info: RunInfo) -> AuditProblem | list[str]:
        try:
            await self._restore(info.head)
            return await self._problem_with_resuming(info) or self._steps.run.changes
        except CannotRestore as error:
            return error.problem
        finally:
            await self._steps.close()

    async def _problem_with_resuming(self, info: RunInfo) -> AuditProblem | None:
        run = self._steps.run
        support = run.instance.support
        if problems := [*support.problems_with_going_on(run.checkpoint.document), *self._refused_answers(info)]:
            return cannot_resume(problems, support.advice)
        for path in support.objects:
            if problem := await run.hook_mismatch(path):
                return problem
        return None

    def _refused_answers(self, info: RunInfo) -> list[str]:
        run = self._steps.run
        record_store = self._steps.recording.reader.record_store
        problems = []
        for slot, asked in run.checkpoint.document["requests"].items():
            for stored in read_requests(record_store, info.id, request_id(info.id, info.branch, slot)):
                try:
                    if stored.answer is not None and not stored.answer.closed:
                        usable_answer(stored.record, stored.answer, run.execution.requests)
                except ValueRefused as error:
                    problems.append(f"the answer that is stored for {asked['port']} would be refused. {error}")
        return problems

    async def replay(self, step: RecordedStep) -> AuditProblem | None:
        reader = self._steps.recording.reader
        if not reader.topology(reader.checkpoint_data(step.id)).python:
            raise LeftOut(_ONLY_VIEWED)
        if not step.record.calls:
            return None
        found, replayed = await self._divergences_of(step)
        if found and replayed.failure and (objections := self._steps.run.nodes.objections):
            raise LeftOut(f"Step {step.record.step} was left out: {objections[0].rstrip('.')}.")
        return await self._diagnose(step, found[0], replayed) if found else None

    async def replay_once(
        self, before: CheckpointData, step: RecordedStep | UnfinishedStep, around: AroundStep
    ) -> ReplayOutcome:
        await self._restore(before.id)
        run = self._steps.run
        reader = self._steps.recording.reader
        old = reader.topology(before if isinstance(step, UnfinishedStep) else reader.checkpoint_data(step.id))
        run.instance.workflow.learn_from(old)
        watching = around(run.instance.workflow.topology_like(old))
        if isinstance(step, UnfinishedStep):
            recorded = step.as_recorded(before, reader.record_store, run.execution.requests)
            outcome = await self._take_uncompared(recorded, step, watching)
        elif not old.python:
            outcome = await self._take_uncompared(step, None, watching)
            outcome = outcome._replace(uncompared=_NOT_COMPARED)
        else:
            outcome = await self._take_compared(step, watching)
        remarks = [_FROM_THE_TOP] if run.function and before.record.cause != "start" else []
        if run.nodes.has_fan_out and any(parent_of(each.executor) for each in run.nodes.begun):
            remarks.append(_SIDE_BY_SIDE)
        return outcome._replace(served=list(run.nodes.served), remarks=[*remarks, *run.nodes.served_errors])

    async def _take_uncompared(
        self, step: RecordedStep, unfinished: UnfinishedStep | None, watching: contextlib.AbstractContextManager[None]
    ) -> ReplayOutcome:
        with watching:
            replayed = await self._steps.take_uncompared(step, unfinished)
        return ReplayOutcome([replayed.failure] if replayed.failure else [], replayed.unrecorded)

    async def _take_compared(
        self, step: RecordedStep, watching: contextlib.AbstractContextManager[None]
    ) -> ReplayOutcome:
        steps = self._steps
        head = steps.run.execution.run.head
        try:
            with watching:
                replayed = await steps.replay_within(step, None)
                if steps.run.execution.run.head == head and not (replayed.failure or replayed.unrecorded):
                    # A function's step that only begins calls has nothing to compare, so it was not taken.
                    replayed = (await steps.take_uncompared(step))._replace(results=replayed.results)
        except LeftOut as why:
            return ReplayOutcome(uncompared=str(why))
        if (unrecorded := replayed.unrecorded) is not None:
            unrecorded.call = self._made_up.aligned(unrecorded.replaced, unrecorded.call)
            return ReplayOutcome(unrecorded=unrecorded)
        if replayed.failure is not None:
            return ReplayOutcome([replayed.failure])
        return ReplayOutcome(divergence=next(steps.divergences(steps.recorded(step), replayed.results), None))

    async def _divergences_of(self, step: RecordedStep) -> tuple[list[Divergence], ReplayResult]:
        await self._restore(step.record.parent or "")
        replayed = await self._steps.replay(step)
        return list(self._steps.divergences(self._steps.recorded(step), replayed.results)), replayed

    def _diagnosis(self, step: RecordedStep, found: Divergence) -> FrameworkDiagnosis:
        reader = self._steps.recording.reader
        old = reader.topology(reader.checkpoint_data(step.id))
        workflow = self._steps.run.instance.workflow
        workflow.learn_from(old)
        changes = differences(old, workflow.topology_like(old))
        diverged = DivergedStep(step, self._steps.recorded(step), found.where, changes)
        return FrameworkDiagnosis(self._steps, self._instances, diverged)

    async def _diagnose(self, step: RecordedStep, found: Divergence, replayed: ReplayResult) -> AuditProblem:
        executor = found.where.executor
        topology = self._steps.run.instance.workflow.topology
        unsaved = self._steps.run.instance.support.unsaved_keys()
        if executor not in self._using_unsaved_keys:
            cause = await self._diagnosis(step, found).cause()
            if unsaved and cause.fix == KEEP_IN_ONE_PLACE:
                self._using_unsaved_keys.add(executor)
        if executor in self._using_unsaved_keys:
            raise LeftOut(
                f"Steps of {executor} were left out. They come out differently after going back, "
                f"as the framework is told not to save {listed(list(dict.fromkeys(unsaved)))}."
            )
        if found.where.section == "state" and cause.cause in (Cause.RESTORE_HOOK, Cause.UNDECLARED_STATE):
            cause = await self._with_later_losses(step, cause)
        if not cause.file and replayed.failure is not None:
            cause = cause._replace(file=replayed.failure.file, line=replayed.failure.line)
        if (unrecorded := replayed.unrecorded) is not None:
            unrecorded.call = self._made_up.aligned(unrecorded.replaced, unrecorded.call)
            found = beside_recorded_call(unrecorded)
        return AuditProblem(executor, at_executor(cause, topology, executor, step.record), found)

    async def _with_later_losses(self, step: RecordedStep, cause: LikelyCause) -> LikelyCause:
        """So far only saved state differs. More may be lost by the step at which that first shows in a result."""
        run, number = split_checkpoint_id(step.id)
        last = self._info.next_number - 1 if run == self._info.id else number
        with contextlib.suppress(CannotRestore, LeftOut):
            for later in steps_in(self._steps.recording.reader, CheckpointRange(run, number, last)):
                found, _ = await self._divergences_of(later)
                if shown := next((each for each in found if each.where.section != "state"), None):
                    lost = await self._diagnosis(later, shown).lost_state()
                    if lost is None or lost.cause is not Cause.UNDECLARED_STATE or lost.fix == cause.fix:
                        return cause
                    evidence = (
                        f"{cause.evidence}\nIn step {later.record.step}, {shown.path} differs too. {lost.evidence}"
                    )
                    return cause._replace(evidence=evidence, fix=f"{cause.fix}\n{lost.fix}")
        return cause

    async def _close_objects(self) -> None:
        await self._steps.close()
        await self._instances.close()

    async def close(self) -> list[str]:
        await self._open.aclose()
        return [*self._remarks, *self._instances.problems]
