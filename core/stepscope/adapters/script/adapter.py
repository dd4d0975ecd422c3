"""The backend for a whole script. It lives in a process of its own, which runs the script once."""

import asyncio
import sys
from pathlib import Path

from msgspec.structs import replace

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.driving import rest
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.run import FrameworkRunner
from stepscope.adapters.common.workflow import Subject
from stepscope.adapters.detection import survey
from stepscope.adapters.framework_loading import NoWorkflow
from stepscope.adapters.importing import loading
from stepscope.adapters.script.script import Script
from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Status
from stepscope.history.runs import RunInfo
from stepscope.history.stores.memory import MemoryStore
from stepscope.runners.protocol import UserInput
from stepscope.runtime.loading import LoadError, LoadResult, stamps_of
from stepscope.runtime.run_state import RunState

_ANSWER_SECONDS = 1.0


class ScriptRunner(FrameworkRunner):
    _script: Script | None = None

    async def load(self, target: str) -> LoadResult:
        parsed = parse_target(target)
        found = survey(parsed)
        file = Path(parsed.location)
        with loading(parsed):
            compile(file.read_bytes(), str(file), "exec", dont_inherit=True)
            for framework in found.frameworks:
                framework.adapter()
        self._target = target
        cannot = self._cannot = {key: reason for each in found.frameworks for key, reason in each.cannot().items()} | {
            "embed": "A script always runs in a process of its own.",
        }
        warnings = [warning for each in found.frameworks for warning in each.warnings()]
        return LoadResult(Topology(file.stem, "", [], []), stamps_of(found.files), None, cannot, warnings, True)

    async def _load_by_name(self) -> None:
        """With an input of the user's, a file that only runs under its `__main__` test is imported like any other."""
        target = parse_target(self._target)
        if survey(target).runs_on_import:
            raise StepscopeError(f"{target.title} runs its workflow as soon as it is loaded, with an input of its own.")
        try:
            await super().load(self._target)
        except LoadError as error:
            if not isinstance(error.__cause__, NoWorkflow):
                raise
            raise StepscopeError(
                f"{target.title} builds its workflow only while it runs, so it takes no input. "
                "Give it arguments after two dashes, or name a function that makes the workflow."
            ) from None

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        if input is not None and input.text != "null":
            await self._load_by_name()
            return await super().start(input, limit)
        stage = self._new_stage(limit)
        target = parse_target(self._target)
        script = self._script = Script(target, stage)
        stage.gate.open(1)
        script.begin()
        await stage.until(lambda: self._has_come_to_rest(stage))
        if stage.current is None:
            refusal = next((str(take.refusal) for take in stage.takes if take.refusal), "")
            script.tidy_up()
            raise StepscopeError(
                script.problem
                or refusal
                or f"{target.title} ran to its end without starting a graph of executors or nodes. "
                f"If it defines one, name it, as in {Path(target.location).name}:graph"
            )
        rest(stage)
        return await self._enter(stage)

    async def _fresh_subject(self, checkpoint: CheckpointData | None = None, origin: RunInfo | None = None) -> Subject:
        number = checkpoint.document.get("resume", {}).get("script") if checkpoint else None
        if checkpoint is None or origin is None or not number:
            if self._subject is None:
                await self._load_by_name()
            return await super()._fresh_subject()
        target = parse_target(self._target).with_arguments_of(origin.record.target)
        self._target = str(target)
        stage = Stage(RecordStore(MemoryStore()), self._target, sys.maxsize, self._listener)
        script = self._script = Script(target, stage, until=number)
        stage.gate.open(None)
        script.begin()
        await stage.until(lambda: not script.is_going)
        if script.reached is None:
            raise StepscopeError(
                f"{target.title} was run again, but ended before it started its run number {number}. {script.problem}"
            )
        return script.reached

    async def _loop_for(self, subject: Subject, stage: Stage) -> asyncio.AbstractEventLoop:
        """The script's own while that still turns, since the clients that it made belong there."""
        home = subject.home
        if home is not None and home.is_running():
            answer = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), home))
            if (await asyncio.wait([answer], timeout=_ANSWER_SECONDS))[0]:
                return home
        return stage.loop

    def _is_going(self, stage: Stage) -> bool:
        script = self._script
        return (script is not None and script.stage is stage and script.is_going) or super()._is_going(stage)

    async def _leave(self, stage: Stage, status: Status | None = None) -> None:
        if self._script is not None and self._script.stage is stage:
            self._script.is_stopped = True
        await super()._leave(stage, status)

    def _live(self, take: Take | None = None) -> RunState:
        take = take or self._take()
        with take.stage.gate.lock:
            live = super()._live(take)
            script = self._script
            if script is None or script.is_replay or not take.was_scripted:
                return live
            if script.is_going:
                return replace(live, status=Status.PAUSED, script="going")
            if script.problem and live.status is not Status.FAILED:
                return replace(live, status=Status.FAILED, reason=script.problem, script="ended")
            return replace(live, script="ended")

    async def type_line(self, line: str | None) -> None:
        if self._script is not None:
            self._script.lines.put(line)

    async def close(self) -> None:
        await super().close()
        if self._script is not None:
            self._script.tidy_up()
