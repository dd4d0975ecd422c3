"""Runs each run in a process of its own, where a handler that blocks, spins or crashes harms nothing else."""

import asyncio
from typing import Any

from stepscope.adapters.detection import detect
from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.resends import EditedRequest, ResentAnswer
from stepscope.runners.editor.server import EditorServer
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import NO_RUN, NOT_LOADED, STILL_RUNNING, UserInput, close_fully, close_replaced
from stepscope.runners.subprocess.child_process import ChildProcess
from stepscope.runners.subprocess.exiting import exiting_scripts
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.line_replay.messages import TraceReport, TraceRequest
from stepscope.runtime.lines.live.breakpoints import LineBreakpoint
from stepscope.runtime.lines.live.evaluation import Evaluation
from stepscope.runtime.lines.live.tracing import LineStep
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult, Stamps
from stepscope.runtime.options import NO_OPTIONS, GivenOptions
from stepscope.runtime.run_state import RunState


class SubprocessRunner:
    """The Runner that gives each run a child process. The next run's code is loaded in a child of its own."""

    cannot_kill = ""

    def __init__(
        self,
        store: str,
        listener: Listener,
        *,
        watch_attributes: bool = False,
        launch: Launch | None = None,
        is_quiet: bool = False,
        editor: EditorServer | None = None,
    ) -> None:
        self._is_quiet = is_quiet
        self._store = store
        self._launch = launch
        self._editor = editor
        self._listener = listener
        self._watch_attributes = watch_attributes
        self._next: ChildProcess | None = None
        """Has loaded the code, and waits for a run."""
        self._current: ChildProcess | None = None
        self._live: RunState | None = None
        self._advances = 0
        self._line_breakpoints: list[LineBreakpoint] | None = None
        self._told: tuple[ChildProcess, list[LineBreakpoint]] | None = None
        self._opening: ChildProcess | None = None

    @property
    def name(self) -> str:
        child = self._current or self._next
        return "script" if child is not None and child.is_for_script else "separate process"

    async def load(self, target: str, options: GivenOptions = NO_OPTIONS) -> LoadResult:
        for_script = detect(parse_target(target)).is_script
        loaded = await self._load(target, options, for_script=for_script)
        if loaded.is_script and not for_script:  # only the project's interpreter finds the modules that show it
            loaded = await self._load(target, options, for_script=True)
        return loaded

    async def _load(self, target: str, options: GivenOptions, *, for_script: bool) -> LoadResult:
        child = await self._next_child(for_script=for_script)
        loaded: LoadResult = await child.call("load", target=target, options=options)
        return loaded

    async def _next_child(self, *, for_script: bool) -> ChildProcess:
        if self._next is not None and self._next.is_for_script != for_script:
            await self._next.kill()
        if self._next is None or self._next.exit_reason:
            self._next = await self._start_child(for_script=for_script)
        return self._next

    async def _start_child(self, *, for_script: bool) -> ChildProcess:
        debuggee = None
        if self._editor is not None:
            debuggee = await self._editor.add_debuggee(self._launch.folders if self._launch else ())
        try:
            return ChildProcess(
                self._store,
                self._listener,
                for_script=for_script,
                watch_attributes=self._watch_attributes,
                launch=self._launch,
                is_quiet=self._is_quiet,
                debuggee=debuggee,
            )
        except StepscopeError:
            if debuggee is not None:
                debuggee.end()
            raise

    def _ready_child(self) -> ChildProcess:
        if self._advances:
            raise StepscopeError(STILL_RUNNING)
        if self._next is None:
            raise StepscopeError(NOT_LOADED)
        return self._next

    async def _open(self, method: str, **arguments: Any) -> RunState:
        child = self._ready_child()
        if self._editor is None or child.debuggee is None:
            return await self._open_in(child, method, arguments)
        async with self._editor.moving_to(child.debuggee):
            return await self._open_in(child, method, arguments)

    async def _open_in(self, child: ChildProcess, method: str, arguments: dict[str, Any]) -> RunState:
        exiting_scripts.last_status = None
        self._opening = child
        try:
            remark = await self._send_line_breakpoints()
            live: RunState = await child.call(method, **arguments)
        except BaseException as error:
            if child.is_for_script:  # a process runs its script only once
                self._next = None
                await (child.close() if isinstance(error, StepscopeError) else child.kill())
            raise
        finally:
            self._opening = None
        if remark:
            live.changes.append(remark)
        old = self._current
        self._current = self._next
        self._next = None
        self._live = live
        if old is not None:
            await close_replaced(old.close(), live.changes)
        return live

    async def _call(self, method: str, **arguments: Any) -> RunState:
        if self._current is None:
            raise StepscopeError(NO_RUN)
        live: RunState = await self._current.call(method, **arguments)
        self._live = live
        return live

    async def _end_step(self, method: str, **arguments: Any) -> RunState:
        """A call that must get through even if the process is stopped in an editor."""
        if self._editor is None:
            return await self._call(method, **arguments)
        async with self._editor.letting_go():
            return await self._call(method, **arguments)

    async def start(
        self,
        input: UserInput | None,
        limit: int,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
        after: str = "",
    ) -> RunState:
        return await self._open("start", input=input, limit=limit, effects=effects, options=options, after=after)

    async def rehydrate(
        self,
        checkpoint: str,
        edits: dict[str, UserInput],
        limit: int | None,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
    ) -> RunState:
        return await self._open(
            "rehydrate", checkpoint=checkpoint, edits=edits, limit=limit, effects=effects, options=options
        )

    async def resume(self, run: str, limit: int | None, options: GivenOptions = NO_OPTIONS) -> RunState:
        self._ready_child()
        live = self._live
        if self._current is not None and live is not None and live.run == run and live.status in ("paused", "waiting"):
            await close_fully(self._current.close())
        return await self._open("resume", run=run, limit=limit, options=options)

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        return await self._end_step("restore", checkpoint=checkpoint, edits=edits, effects=effects)

    async def advance(self, steps: int | None) -> RunState:
        self._advances += 1
        try:
            return await self._call("advance", steps=steps)
        finally:
            self._advances -= 1

    async def pause(self) -> RunState:
        return await self._call("pause")

    async def respond(self, request: str, answer: UserInput, by: str = "") -> RunState:
        return await self._call("respond", request=request, answer=answer, by=by)

    async def cancel(self) -> RunState:
        return await self._end_step("cancel")

    async def type_line(self, line: str | None) -> None:
        for child in (self._next, self._current):
            if child is not None and child.waits_for_a_line and not child.exit_reason:
                child.waits_for_a_line = False
                await child.call("type_line", line=line)
                return

    async def set_call_breakpoints(self, breakpoints: list[CallBreakpoint]) -> None:
        if self._current is not None:
            await self._current.call("set_call_breakpoints", breakpoints=breakpoints)

    async def release_calls(self, ids: list[str]) -> None:
        if self._current is not None:
            await self._current.call("release_calls", ids=ids)

    async def set_line_breakpoints(self, breakpoints: list[LineBreakpoint]) -> str:
        self._line_breakpoints = breakpoints
        return await self._send_line_breakpoints()

    async def _send_line_breakpoints(self) -> str:
        child = self._opening or self._current
        if child is None or self._line_breakpoints is None or self._told == (child, self._line_breakpoints):
            return ""
        self._told = child, self._line_breakpoints
        remark: str = await child.call("set_line_breakpoints", breakpoints=self._line_breakpoints)
        return remark

    def _stopped_child(self) -> ChildProcess:
        child = self._opening or self._current
        if child is None:
            raise StepscopeError(NO_RUN)
        return child

    async def release_line(self, id: str, how: LineStep | None, level: int) -> None:
        await self._stopped_child().call("release_line", id=id, how=how, level=level)

    async def evaluate_in_frame(self, id: str, text: str, level: int) -> Evaluation:
        evaluation: Evaluation = await self._stopped_child().call("evaluate_in_frame", id=id, text=text, level=level)
        return evaluation

    async def complete_in_frame(self, id: str, text: str, level: int) -> list[str]:
        names: list[str] = await self._stopped_child().call("complete_in_frame", id=id, text=text, level=level)
        return names

    async def audit(self, scope: AuditScope) -> AuditReport:
        report: AuditReport = await self._ready_child().call("audit", scope=scope)
        return report

    async def resend(self, edited: EditedRequest, options: GivenOptions = NO_OPTIONS) -> ResentAnswer:
        answer: ResentAnswer = await self._ready_child().call("resend", edited=edited, options=options)
        return answer

    async def prepare_trace(self, target: str) -> Stamps:
        child = await self._next_child(for_script=detect(parse_target(target)).is_script)
        files: Stamps = await child.call("prepare_trace", target=target)
        return files

    async def trace(self, request: TraceRequest, options: GivenOptions = NO_OPTIONS) -> TraceReport:
        report: TraceReport = await self._ready_child().call("trace", request=request, options=options)
        return report

    async def kill(self) -> None:
        await asyncio.gather(*(child.kill() for child in (self._current, self._next) if child is not None))
        await exiting_scripts.kill()

    async def close(self) -> None:
        current = self._current
        unused = self._next
        self._current = None
        self._next = None
        if unused is not None:
            await unused.kill()
        if current is not None:
            await current.close()
