"""The backend for a named workflow of another framework, on the event loop of whoever calls it."""

import asyncio
import os
from typing import Any

from msgspec import UNSET

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.driving import end_if_done, leave, note_running, rest, set_off
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.migration import Adopted, adopt
from stepscope.adapters.common.recording import Recording
from stepscope.adapters.common.seeding import seeded, standing
from stepscope.adapters.common.workflow import Subject
from stepscope.adapters.framework_loading import load_subject
from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointData
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status, split_checkpoint_id
from stepscope.history.requests import closing, read_requests
from stepscope.history.runs import DEFAULT_LIMIT, RunInfo, read_run
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.protocol import STILL_RUNNING, UserInput
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.notes import capturing
from stepscope.runtime.run_state import RunState
from stepscope.values.tree import MISSING, storable_text


class FrameworkRunner:
    name = InProcessRunner.name
    cannot_kill = InProcessRunner.cannot_kill

    def __init__(self, store: str, listener: Listener) -> None:
        self._store = store
        self._listener = listener
        self._record_store: RecordStore | None = None
        self._target = ""
        self._subject: Subject | None = None
        self._stage: Stage | None = None
        self._advancing = False
        self._cannot: dict[str, str] = {}

    async def load(self, target: str) -> LoadResult:
        subject, files = await load_subject(parse_target(target))
        self._target = target
        self._subject = subject
        framework = subject.framework
        self._cannot = framework.cannot()
        try:
            default = subject.codec.encode(subject.input_of(MISSING))
        except ValueRefused:
            default = UNSET
        return LoadResult(subject.topology, files, default, framework.cannot(), framework.warnings())

    def _check_at_rest(self) -> None:
        if self._advancing:
            raise StepscopeError(STILL_RUNNING)

    def _open_record_store(self) -> RecordStore:
        self._check_at_rest()
        if not self._target:
            raise StepscopeError("No workflow is loaded.")
        self._record_store = self._record_store or RecordStore(open_or_defer_store(self._store))
        return self._record_store

    def _new_stage(self, limit: int, target: str = "") -> Stage:
        return Stage(self._open_record_store(), target or self._target, limit, self._listener)

    async def _fresh_subject(self, checkpoint: CheckpointData | None = None, origin: RunInfo | None = None) -> Subject:
        """Objects that no run has used."""
        subject = self._subject
        self._subject = None
        if subject is None:
            raise StepscopeError("No workflow is loaded.")
        return subject

    async def _enter(self, stage: Stage) -> RunState:
        old = self._stage
        self._stage = stage
        if old is not None:
            await self._close_stage(old)
        return self._live()

    async def _close_stage(self, stage: Stage) -> None:
        await self._leave(stage)
        for resources in filter(None, (take.subject.resources for take in stage.takes)):
            await resources.aclose()

    async def _leave(self, stage: Stage, status: Status | None = None) -> None:
        await leave(stage, status)

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        stage = self._new_stage(limit)
        subject = await self._fresh_subject()
        message = subject.input_of(MISSING if input is None else input.value)
        take = subject.new_take(stage)
        stage.takes.append(take)
        stage.gate.open(1)
        take.drive(lambda: take.begin(message), stage.loop)
        await stage.until(lambda: not take.is_driven or (not stage.gate.is_open and stage.gate.holds_someone))
        if take.refusal is not None or stage.current is None:
            cause = located(take.refusal) if take.refusal else "it was cancelled"
            raise ValueRefused(f"{subject.topology.name} cannot start with that input: {cause}")
        rest(stage)
        return await self._enter(stage)

    async def _loop_for(self, subject: Subject, stage: Stage) -> asyncio.AbstractEventLoop:
        return stage.loop

    async def _seeded(self, subject: Subject, stage: Stage, checkpoint: CheckpointData, adopted: Adopted) -> Take:
        return await seeded(subject, stage, checkpoint, adopted, await self._loop_for(subject, stage))

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, UserInput], limit: int | None, effects: ReuseOptions = REUSE
    ) -> RunState:
        reader = Reader(self._open_record_store())
        checkpoint_data = reader.checkpoint_data(checkpoint)
        origin = read_run(reader.record_store, split_checkpoint_id(checkpoint)[0])
        subject = await self._fresh_subject(checkpoint_data, origin)
        stage = self._new_stage(max(origin.limit, DEFAULT_LIMIT) if limit is None else limit)
        adopted = adopt(subject, checkpoint_data, reader.topology(checkpoint_data), _values(edits))
        take = await self._seeded(subject, stage, checkpoint_data, adopted)
        with standing(take, adopted) as run:
            run.create(subject.topology.name, stage.target, origin.record.root)
            run.fork("rehydrate", checkpoint_data, adopted.changes)
        return await self._enter(stage)

    async def resume(self, run: str, limit: int | None) -> RunState:
        reader = Reader(self._open_record_store())
        info = read_run(reader.record_store, run)
        if self._stage is not None and any(take.run.id == run for take in self._stage.takes):
            old = self._stage
            self._stage = None
            await self._close_stage(old)
        recording = Recording(reader.record_store, info.limit if limit is None else limit, run)
        recording.take_over()
        try:
            info = read_run(reader.record_store, run)
            checkpoint = reader.checkpoint_data(info.head)
            subject = await self._fresh_subject(checkpoint, info)
            adopted = adopt(subject, checkpoint, reader.topology(checkpoint), {})
            take = await self._seeded(subject, self._new_stage(recording.limit), checkpoint, adopted)
        except BaseException:
            recording.release()
            raise
        take.run = recording
        take.is_original = [each.how for each in info.branches] == ["start"] and "script" not in take.scene.about
        with standing(take, adopted):
            recording.stand_at(checkpoint, adopted.changes)
            recording.desk.take_over()
        end_if_done(take)
        return await self._enter(take.stage)

    def _take(self) -> Take:
        if self._stage is None or self._stage.current is None:
            raise StepscopeError("No run is open.")
        return self._stage.current

    def _live(self, take: Take | None = None) -> RunState:
        take = take or self._take()
        with take.stage.gate.lock:
            run = take.run
            changes = [storable_text(change) for change in run.changes]
            return RunState(run.id, run.head, run.step, run.resting_status, run.reason, changes, os.getpid())

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        self._check_at_rest()
        old = self._take()
        stage = old.stage
        run = old.run
        reader = Reader(old.stage.record_store)
        checkpoint_data = reader.checkpoint_data(checkpoint)
        owner, number = split_checkpoint_id(checkpoint)
        inherited = reader.lineage(read_run(stage.record_store, run.id))
        if owner != run.id and not any(info.id == owner and a <= number <= b for info, a, b in inherited):
            raise StepscopeError(
                f"Checkpoint {checkpoint} is not in the history of run {run.id}. Rehydrate it instead."
            )
        adopted = adopt(old.subject, checkpoint_data, reader.topology(checkpoint_data), _values(edits))
        await self._leave(stage)
        writer = run.take_over()
        try:
            if any(take.lingers for take in stage.takes):
                raise StepscopeError(
                    "Cannot restore in place. A handler that was cancelled is still running. "
                    "Rehydrate the checkpoint instead."
                )
            take = await self._seeded(old.subject, stage, checkpoint_data, adopted)
        except StepscopeError as error:  # the objects may be half restored, so the old branch cannot go on with them
            run.fail_to_store(failure_of("", error))
            raise
        take.run = run
        stage.takes = []
        with standing(take, adopted):
            for request in read_requests(stage.record_store, run.id):
                if request.is_open:
                    writer.add(closing(request))
            run.fork("restore", checkpoint_data, adopted.changes)
        return self._live()

    def _is_going(self, stage: Stage) -> bool:
        """Whether the framework is in the middle of a run, held or not."""
        return any(take.is_driven and not take.is_abandoned for take in stage.takes)

    def _has_come_to_rest(self, stage: Stage) -> bool:
        return not self._is_going(stage) or (not stage.gate.is_open and stage.gate.holds_someone)

    async def advance(self, steps: int | None) -> RunState:
        self._check_at_rest()
        stage = self._take().stage
        self._advancing = True
        try:
            with capturing():
                note_running(self._take(), steps)
                stage.gate.open(steps)
                await stage.until(lambda: self._has_come_to_rest(stage))
                while not self._is_going(stage) and await self._set_off(self._take()):
                    await stage.until(lambda: self._has_come_to_rest(stage))
        except asyncio.CancelledError:
            await self._leave(stage, Status.CANCELLED)
            raise
        finally:
            stage.gate.open(0)
            self._advancing = False
        return self._live()

    async def _set_off(self, take: Take) -> bool:
        return set_off(take, await self._loop_for(take.subject, take.stage))

    async def pause(self) -> RunState:
        stage = self._take().stage
        stage.gate.shut_after_this_step() if self._advancing else rest(stage)
        return self._live()

    async def respond(self, request: str, answer: UserInput) -> RunState:
        take = self._take()
        with take.stage.gate.lock:
            take.run.desk.respond(request, answer.value, take.convert)
        return self._live()

    async def cancel(self) -> RunState:
        take = self._take()  # the backend may be closed, or given another run, before this one has stopped
        await self._leave(take.stage, Status.CANCELLED)
        return self._live(take)

    async def type_line(self, line: str | None) -> None:
        """Only a script asks for one."""

    async def audit(self, scope: AuditScope) -> AuditReport:
        raise StepscopeError(self._cannot.get("audit", "No workflow is loaded."))

    async def kill(self) -> None:
        raise StepscopeError(self.cannot_kill)

    async def close(self) -> None:
        stage = self._stage
        self._stage = None
        self._subject = None
        try:
            if stage is not None:
                await self._close_stage(stage)
        finally:
            record_store = self._record_store
            self._record_store = None
            if record_store is not None:
                record_store.call(record_store.store.close)


def _values(edits: dict[str, UserInput]) -> dict[str, Any]:
    return {path: given.value for path, given in edits.items()}
