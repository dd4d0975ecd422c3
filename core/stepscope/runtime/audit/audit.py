"""One audit, from its scope to its report."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import UNSET

from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData
from stepscope.history.effects import find_attempt
from stepscope.history.findings import AuditReport, AuditScope, Cause, Finding
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import StepRecord
from stepscope.history.runs import RunInfo, read_run
from stepscope.runtime.audit.causes import AuditProblem, LikelyCause, with_lost_secret
from stepscope.runtime.audit.console_use import console_use
from stepscope.runtime.audit.recorded_steps import CheckpointRange, RecordedStep, is_stored, ranges_of, steps_in
from stepscope.runtime.audit.results import ReplayOutcome
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.calls.journal import RECORDING_VARIABLE, is_recording_on
from stepscope.runtime.calls.masking import why_lost
from stepscope.values.display import counted
from stepscope.values.secrets import masked, masked_message
from stepscope.values.tree import MISSING, Tree, storable_text

_WITHOUT_CONSOLE = "Audit a run that the console has not changed."

AroundStep = Callable[[Topology], AbstractContextManager[None]]
"""Is entered just for the step itself, with the topology of the code that takes it."""


class HistoryReplayer(Protocol):
    """The part of an audit that an engine provides: it replays steps on fresh objects, and writes nothing."""

    def begin_run(self, reader: Reader, info: RunInfo) -> None:
        """The calls that follow are about this run."""

    async def replay(self, step: RecordedStep) -> AuditProblem | None:
        """How the step diverges from its record. Raises CannotRestore if its parent cannot be restored."""

    async def replay_once(
        self, before: CheckpointData, step: RecordedStep | UnfinishedStep, around: AroundStep
    ) -> ReplayOutcome:
        """With no time limit, and no search for a cause. Raises CannotRestore."""

    async def check_head(self, info: RunInfo) -> AuditProblem | list[str]:
        """Why the run cannot be resumed, or else the changes to the code that it would go on with."""

    async def close(self) -> list[str]:
        """Returns remarks, such as the errors of closing the user's objects."""


class CannotRestore(Exception):
    """The error that the checkpoint before a step cannot be restored, so the step cannot be replayed."""

    def __init__(self, problem: AuditProblem) -> None:
        self.problem = problem


class LeftOut(Exception):
    """The signal that a step or a run cannot be checked. Its text is the remark that says why."""


class Audit:
    """A check that recorded runs replay and resume on today's code. `report` is kept up to date while it runs."""

    def __init__(self, replayer: HistoryReplayer, record_store: RecordStore, scope: AuditScope) -> None:
        self.report = AuditReport()
        self._replayer = replayer
        self._reader = Reader(record_store)
        self._scope = scope
        self._runs_by_change: Counter[str] = Counter()
        self._left_out: dict[str, None] = {}

    async def run(self) -> None:
        try:
            if self._scope.heads_only:
                self.report.total = len(self._scope.runs)
            for run in self._scope.runs:
                info = read_run(self._reader.record_store, run)
                self._replayer.begin_run(self._reader, info)
                if self._scope.heads_only:
                    if await self._check_head(info):
                        self.report.done += 1
                    else:
                        self.report.total -= 1
                elif await self._replay_run(info) and not self._scope.checkpoint:
                    await self._check_head(info)
        finally:
            remarks = await self._replayer.close()
        changes = [
            f"{counted(runs, 'run')} would go on with a change: {each}." for each, runs in self._runs_by_change.items()
        ]
        remarks = [*self._left_out, *changes, *remarks]
        self.report.remarks += [storable_text(masked_message(each)) for each in remarks]
        self.report.is_complete = True

    async def _check_head(self, info: RunInfo) -> bool:
        """False if it was left out."""
        try:
            found = await self._replayer.check_head(info)
        except LeftOut as why:
            self._left_out[str(why)] = None
            return False
        if isinstance(found, AuditProblem):
            self._add(info, info.head, info.step, f"Run {info.id} cannot be resumed at step {info.step}", found)
        elif self._scope.heads_only:
            self._runs_by_change.update(found)
        return True

    def _ranges(self, info: RunInfo) -> list[CheckpointRange]:
        if checkpoint := self._scope.checkpoint:
            record = self._reader.record(checkpoint)
            if record.cause != "step" or not is_stored(self._reader, record.parent or ""):
                raise StepscopeError(
                    f"Checkpoint {checkpoint} cannot be replayed: it follows no stored checkpoint by a step."
                )
            run, number = split_checkpoint_id(checkpoint)
            return [CheckpointRange(run, number, number)]
        ranges, is_all = ranges_of(self._reader, info)
        if not is_all:
            self.report.remarks.append("The steps that the run inherited from older code were left out.")
        return ranges

    async def _replay_run(self, info: RunInfo) -> bool:
        """Whether all its steps did as recorded."""
        report = self.report
        ranges = self._ranges(info)
        report.total = report.done + sum(each.last - each.first + (each.first > 0) for each in ranges)
        last = ""
        orphans = 0
        for step in (step for checkpoint_range in ranges for step in steps_in(self._reader, checkpoint_range)):
            if step.record.parent != last and not is_stored(self._reader, step.record.parent or ""):
                orphans += 1
            elif not await self._replay_step(info, step):
                return False
            last = step.id
        report.total = report.done
        if orphans:
            report.remarks.append("Part of the run was pruned. Only steps whose checkpoint is left were replayed.")
        return True

    async def _replay_step(self, info: RunInfo, step: RecordedStep) -> bool:
        """False if there is a finding."""
        record = step.record
        _check_hooks_are_on(record)
        try:
            problem = await self._replayer.replay(step)
        except LeftOut as why:
            self._left_out[str(why)] = None
            return True
        except CannotRestore as error:
            summary = f"The checkpoint of step {record.step - 1} cannot be restored"
            self._add(info, record.parent or "", record.step - 1, summary, error.problem)
            return False
        if problem is None:
            self.report.done += 1
            self.report.total = max(self.report.total, self.report.done)
        else:
            self.report.diverged_at = record.step
            problem = self._with_lost_secrets(info, step, problem)
            problem = _with_console_use(record, problem)
            self._add(info, step.id, record.step, f"Step {record.step} diverges", problem)
        return problem is None

    def _with_lost_secrets(self, info: RunInfo, step: RecordedStep, problem: AuditProblem) -> AuditProblem:
        """Says so if the executor's replay could not be given the very result that a call had."""
        uses = [use for call in step.record.calls if call.executor == problem.executor for use in call.effects]
        for use in uses:
            attempt = find_attempt(self._reader.record_store, info.record.root, use.attempt)
            if attempt and attempt.outcome and (held := why_lost(attempt.outcome)):
                return problem._replace(cause=with_lost_secret(problem.cause, use.name, held))
        return problem

    def _add(self, info: RunInfo, checkpoint: str, step: int, summary: str, problem: AuditProblem) -> None:
        executor, (cause, evidence, fix, file, line), divergence = problem
        path = ""
        recorded: Tree = UNSET
        replayed: Tree = UNSET
        if divergence is not None:
            path = storable_text(divergence.path)
            if divergence.recorded is not MISSING:
                recorded = masked(divergence.recorded)
            if divergence.replayed is not MISSING:
                replayed = masked(divergence.replayed)
        summary += f", in {executor}." if executor else "."
        evidence = storable_text(masked_message(evidence))
        file = storable_text(file)
        where = info.id, checkpoint, step, executor
        self.report.findings.append(
            Finding(*where, summary, path, cause, evidence, fix, file, line, recorded, replayed)
        )


def _with_console_use(record: StepRecord, problem: AuditProblem) -> AuditProblem:
    evidence = console_use(note for call in record.calls for note in call.notes)
    if not evidence:
        return problem
    if problem.cause.cause is Cause.UNKNOWN:
        return problem._replace(cause=LikelyCause(Cause.OUTSIDE_INPUT, evidence, _WITHOUT_CONSOLE))
    return problem._replace(cause=problem.cause._replace(evidence=f"{problem.cause.evidence} {evidence}"))


def _check_hooks_are_on(record: StepRecord) -> None:
    if not is_recording_on() and any(use.role for call in record.calls for use in call.effects):
        raise StepscopeError(
            f"The run has recorded model or tool calls, which would be made again while {RECORDING_VARIABLE} turns "
            "recording off. Unset it for the audit."
        )
