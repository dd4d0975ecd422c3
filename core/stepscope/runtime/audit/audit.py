"""One audit, from its scope to its report."""

import asyncio
from collections import Counter
from collections.abc import Collection

from msgspec import UNSET

from stepscope.engine.replay.diagnosis import Inquiry
from stepscope.engine.replay.instances import Instance, Instances, Source
from stepscope.engine.replay.restoring import Obstacle, hook_failed, obstacle_to_resuming, refused
from stepscope.engine.replay.step_replayer import Bench, Replayed, RestoreFailed
from stepscope.errors import ChangedCodeError, StepscopeError
from stepscope.graph.program import Program
from stepscope.history.findings import AuditReport, AuditScope, Finding
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import split_checkpoint_id
from stepscope.history.runs import RunInfo, read_run
from stepscope.runtime.audit.recorded_steps import Step, Stretch, is_stored, steps_in, stretches_of
from stepscope.runtime.audit.results import Divergence, Spot, first_difference
from stepscope.runtime.calls.replay import Unrecorded
from stepscope.values.display import counted
from stepscope.values.secrets import masked
from stepscope.values.tree import MISSING, storable_text


class Audit:
    """`report` is kept up to date while `carry_out` runs, which gives the event loop a turn at each step."""

    def __init__(self, source: Source, first: Program, record_store: RecordStore, scope: AuditScope) -> None:
        self.report = AuditReport()
        self._reader = Reader(record_store)
        self._scope = scope
        self._instances = Instances(source, first)
        self._acted: Collection[str] = ()
        self._survived: Counter[str] = Counter()

    async def carry_out(self) -> None:
        try:
            if self._scope.heads_only:
                self.report.total = len(self._scope.runs)
            for run in self._scope.runs:
                info = read_run(self._reader.record_store, run)
                bench = Bench(self._reader, info.record.root)
                if self._scope.heads_only:
                    await self._check_head(bench, info)
                    self.report.done += 1
                elif await self._replay_run(bench, info) and not self._scope.checkpoint:
                    await self._check_head(bench, info)
        finally:
            await self._instances.close()
        changes = [
            f"{counted(runs, 'run')} would go on with a change: {each}." for each, runs in self._survived.items()
        ]
        self.report.remarks += map(storable_text, (*changes, *self._instances.problems))
        self.report.is_complete = True

    async def _fresh(self) -> Instance:
        await asyncio.sleep(0)
        acted = self._acted
        self._acted = ()
        return await self._instances.after(acted)

    async def _check_head(self, bench: Bench, info: RunInfo) -> None:
        cast = (await self._fresh()).cast
        if obstacle := await obstacle_to_resuming(bench, cast, info):
            self._add(info, info.head, info.step, f"Run {info.id} cannot be resumed at step {info.step}", obstacle)
        elif self._scope.heads_only:
            self._survived.update(bench.changes)

    def _stretches(self, info: RunInfo) -> list[Stretch]:
        if checkpoint := self._scope.checkpoint:
            record = self._reader.record(checkpoint)
            if record.cause != "step" or not is_stored(self._reader, record.parent or ""):
                raise StepscopeError(
                    f"Checkpoint {checkpoint} cannot be replayed: it follows no stored checkpoint by a step."
                )
            run, number = split_checkpoint_id(checkpoint)
            return [Stretch(run, number, number)]
        stretches, is_all = stretches_of(self._reader, info)
        if not is_all:
            self.report.remarks.append("The steps that the run inherited from older code were left out.")
        return stretches

    async def _replay_run(self, bench: Bench, info: RunInfo) -> bool:
        """Whether all its steps did as recorded."""
        report = self.report
        stretches = self._stretches(info)
        report.total = report.done + sum(each.last - each.first + (each.first > 0) for each in stretches)
        last = ""
        orphans = 0
        for step in (step for stretch in stretches for step in steps_in(self._reader, stretch)):
            if step.record.parent != last and not is_stored(self._reader, step.record.parent or ""):
                orphans += 1
            elif not await self._replay_step(bench, info, step):
                return False
            else:
                report.done += 1
                report.total = max(report.total, report.done)
            last = step.id
        report.total = report.done
        if orphans:
            report.remarks.append("Part of the run was pruned. Only steps whose checkpoint is left were replayed.")
        return True

    async def _replay_step(self, bench: Bench, info: RunInfo, step: Step) -> bool:
        instance = await self._fresh()
        record = step.record
        cast = instance.cast
        try:
            bench.come_to(cast, step)
            await bench.restore(cast)
        except (ChangedCodeError, RestoreFailed) as error:
            obstacle = (
                refused(error) if isinstance(error, ChangedCodeError) else hook_failed(error.failure, bench.changes)
            )
            before = record.step - 1
            self._add(
                info, record.parent or "", before, f"The checkpoint of step {before} cannot be restored", obstacle
            )
            return False
        replayed = await bench.replay(cast, step)
        self._acted = {call.executor for call in replayed.record.calls} if replayed.record else cast.states.keys()
        if bench.move_on(step, replayed):
            return True
        recorded, changes = bench.recorded(cast, step)
        found = bench.divergence(instance, recorded, bench.results(cast, replayed))
        if found is None:
            return True
        executor = found.spot.executor
        self.report.diverged_at = record.step
        verdict = await Inquiry(bench, self._instances, step, recorded, found, changes).verdict()
        if not verdict.file and replayed.failed is not None:
            verdict = verdict._replace(file=replayed.failed.failure.file, line=replayed.failed.failure.line)
        if not verdict.file and (node := cast.program.topology.node(executor)) is not None:
            handler = next((call.handler for call in record.calls if call.executor == executor), "")
            verdict = verdict._replace(
                file=node.file, line=node.lines.get(handler) or min(node.lines.values(), default=0)
            )
        obstacle = Obstacle(executor, verdict, _as_shown(bench, found, replayed))
        self._add(info, step.id, record.step, f"Step {record.step} diverges", obstacle)
        return False

    def _add(self, info: RunInfo, checkpoint: str, step: int, summary: str, obstacle: Obstacle) -> None:
        executor, (cause, evidence, fix, file, line), found = obstacle
        sides = (found.recorded, found.replayed) if found else (MISSING, MISSING)
        recorded, replayed = (UNSET if each is MISSING else masked(each) for each in sides)
        summary += f", in {executor}." if executor else "."
        path, evidence, file = map(storable_text, (found.path if found else "", masked(evidence), file))
        where = info.id, checkpoint, step, executor
        self.report.findings.append(
            Finding(*where, summary, path, cause, evidence, fix, file, line, recorded, replayed)
        )


def _as_shown(bench: Bench, found: Divergence, replayed: Replayed) -> Divergence:
    """A call that was not recorded ends the replay. It is shown beside the call that was."""
    cause = replayed.failed.cause if replayed.failed else None
    if not isinstance(cause, Unrecorded):
        return found
    spot = Spot(found.spot.executor, "calls")
    made = bench.nearest_call(cause)
    steps, old, new = (made and first_difference(made, found.replayed)) or ((), MISSING, found.replayed)
    return Divergence(spot, (cause.wanted.name, *steps), old, new)
