"""Runs a workflow of any engine on the event loop of whoever calls it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterator
from typing import Any

from msgspec.structs import replace

from stepscope.adapters.loading import load_adapter, prepare_for_replay
from stepscope.adapters.targets import parse_target
from stepscope.diagnostics import log, log_error
from stepscope.errors import StepscopeError
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.locations import open_or_defer_store
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Redo
from stepscope.history.resends import EditedRequest, ResentAnswer
from stepscope.history.runs import read_run
from stepscope.history.stores.scratch import ScratchStore
from stepscope.runners.protocol import NO_RUN, NOT_LOADED, STILL_RUNNING, UserInput, close_fully, close_replaced
from stepscope.runtime import going_back
from stepscope.runtime.adapter import LiveRun, WorkflowAdapter
from stepscope.runtime.audit.audit import Audit
from stepscope.runtime.audit.task import AuditTask
from stepscope.runtime.calls.breakpoints import CallBreakpoint
from stepscope.runtime.calls.hooks.installing import hook_warnings
from stepscope.runtime.calls.stops import CallStops
from stepscope.runtime.line_replay.messages import TraceReport, TraceRequest
from stepscope.runtime.line_replay.task import LoadedCode, TraceTask
from stepscope.runtime.lines.live.breakpoints import LineBreakpoint
from stepscope.runtime.lines.live.evaluation import Evaluation
from stepscope.runtime.lines.live.stops import LineStops
from stepscope.runtime.lines.live.tracing import LineStep
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult, Stamps
from stepscope.runtime.notes import capturing
from stepscope.runtime.options import NO_OPTIONS, GivenOptions, options_for
from stepscope.runtime.resend_run import resend
from stepscope.runtime.run_state import RunState
from stepscope.runtime.stops import Stops
from stepscope.values.tree import MISSING

_UNWINDING_SECONDS = 1.0
_POLL_SECONDS = 0.005


class InProcessRunner:
    """The Runner that embeds the engine. A subprocess runner's child process uses one too."""

    name = "embedded"
    cannot_kill = "The workflow runs inside this process. Choose Run in a separate process to be able to kill it."

    def __init__(
        self, store: str, listener: Listener, *, watch_attributes: bool = False, may_block_loop: bool = False
    ) -> None:
        """`may_block_loop` is for a process in which another thread takes the commands."""
        self._stops = Stops(self._cancel_now, may_block_loop=may_block_loop)
        self._call_stops = CallStops(self._stops, listener)
        self._line_stops = LineStops(self._stops, listener, lambda: self._live)
        self._store = store
        self._listener = listener
        self._watch_attributes = watch_attributes
        self._record_store: RecordStore | None = None
        self._target = ""
        self._adapter: WorkflowAdapter | None = None
        self._has_unused_objects = False
        self._closing_problems: list[str] = []
        """What went wrong in closing objects that no run used. The next run that opens reports it."""
        self._live: LiveRun[Any] | None = None
        self._unwinding: LiveRun[Any] | None = None
        """A run that was cancelled at a breakpoint, and has not been waited for."""
        self._audit: AuditTask | None = None
        self._trace: TraceTask | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        """On which the code was loaded."""
        self._is_advancing = False

    async def load(self, target: str, options: GivenOptions = NO_OPTIONS) -> LoadResult:
        if self._adapter is not None and self._has_unused_objects:
            self._has_unused_objects = False
            await self._close_unused(self._adapter)
        self._adapter = await load_adapter(
            parse_target(target), self._listener, watch_attributes=self._watch_attributes, options=options
        )
        self._target = target
        self._loop = asyncio.get_running_loop()
        self._has_unused_objects = True
        log.info("%s loaded %d nodes", type(self._adapter).__name__, len(self._adapter.description.topology.nodes))
        description = self._adapter.description
        return replace(description, warnings=[*description.warnings, *hook_warnings])

    async def _close_unused(self, adapter: WorkflowAdapter) -> None:
        try:
            await close_fully(adapter.close())
        except StepscopeError as error:
            log_error("Closing", error)
            self._closing_problems.append(str(error))

    def _check_at_rest(self) -> None:
        if self._is_advancing:
            raise StepscopeError(STILL_RUNNING)

    def _loaded(self) -> tuple[WorkflowAdapter, RecordStore]:
        self._check_at_rest()
        if self._adapter is None or not self._has_unused_objects:
            raise StepscopeError(NOT_LOADED)
        self._record_store = self._record_store or RecordStore(open_or_defer_store(self._store))
        return self._adapter, self._record_store

    async def _loaded_for(
        self, options: GivenOptions, *, checkpoint: str = "", run: str = ""
    ) -> tuple[WorkflowAdapter, RecordStore]:
        """For a run with these options, which may go on from a checkpoint or from a run's head."""
        adapter, record_store = self._loaded()
        if adapter.built_with is not None:
            if run:
                checkpoint = read_run(record_store, run).head
            document = Reader(record_store).checkpoint_data(checkpoint).document if checkpoint else None
            wanted = options_for(options, document)
            thread = read_run(record_store, split_checkpoint_id(checkpoint)[0]).record.root if checkpoint else ""
            if wanted != adapter.built_with or adapter.built_for not in (None, thread):
                await self.load(self._target, GivenOptions(wanted, thread=thread))
                adapter, record_store = self._loaded()
        adapter.use_options(options)
        return adapter, record_store

    def _live_run(self) -> LiveRun[Any]:
        if self._live is None:
            raise StepscopeError(NO_RUN)
        return self._live

    def _state(self, live: LiveRun[Any]) -> RunState:
        return live.state()

    async def _replace_run(self, adapter: WorkflowAdapter, opening: Awaitable[LiveRun[Any]]) -> RunState:
        """The old run is closed only once the new one is open, so that a refusal leaves it as it was."""
        self._has_unused_objects = False
        try:
            new = await opening
        except BaseException:
            await self._close_unused(adapter)
            raise
        new.lifecycle.changes += self._closing_problems
        self._closing_problems = []
        if self._live is not None:
            await self._cancel_stopped_code()
        old = self._live
        self._live = new
        if old is not None:
            await close_replaced(old.close(), new.lifecycle.changes)
        return self._state(new)

    async def start(
        self,
        input: UserInput | None,
        limit: int,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
        after: str = "",
    ) -> RunState:
        adapter, record_store = await self._loaded_for(options, run=after)
        given = MISSING if input is None else input.value
        if after:
            opening = going_back.next_turn(adapter.new_live_run, record_store, after, given, limit, effects)
        else:
            opening = adapter.start(record_store, given, limit, effects)
        with self._stopping_at_lines():  # a script's first lines run here, and so does a router at the start
            return await self._replace_run(adapter, opening)

    @contextlib.contextmanager
    def _stopping_at_lines(self) -> Iterator[None]:
        self._stops.begin()
        self._line_stops.begin(takes_steps=self._is_advancing)
        try:
            yield
        finally:
            self._line_stops.end()

    async def rehydrate(
        self,
        checkpoint: str,
        edits: dict[str, UserInput],
        limit: int | None,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
    ) -> RunState:
        adapter, record_store = await self._loaded_for(options, checkpoint=checkpoint)
        opening = going_back.rehydrate(adapter.new_live_run, record_store, checkpoint, _values(edits), limit, effects)
        return await self._replace_run(adapter, opening)

    async def resume(self, run: str, limit: int | None, options: GivenOptions = NO_OPTIONS) -> RunState:
        adapter, record_store = await self._loaded_for(options, run=run)
        old = self._live
        if old is not None and old.has_lease_on(run):
            await self._cancel_stopped_code()
            self._live = None
            await close_fully(old.close())
        return await self._replace_run(adapter, going_back.resume(adapter.new_live_run, record_store, run, limit))

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        self._check_at_rest()
        live = self._live_run()
        await self._cancel_stopped_code()
        await going_back.restore(live, checkpoint, _values(edits), effects)
        return self._state(live)

    async def advance(self, steps: int | None) -> RunState:
        self._check_at_rest()
        live = self._live_run()
        self._is_advancing = True
        try:
            with capturing(), self._stopping_at_lines(), self._call_stops.active():
                await live.advance(steps)
        finally:
            self._is_advancing = False
        return self._state(live)

    async def pause(self) -> RunState:
        live = self._live_run()
        if self._is_advancing:
            live.pause_after_step()
        else:
            live.rest()
        return self._state(live)

    async def respond(self, request: str, answer: UserInput, by: str = "") -> RunState:
        live = self._live_run()
        live.respond(request, answer.value, by)
        return self._state(live)

    async def cancel(self) -> RunState:
        live = self._live_run()  # the runner may be closed, or given another run, before this one has stopped
        await self._cancel_stopped_code()
        await live.cancel()
        return self._state(live)

    def _cancel_now(self) -> None:
        if self._live is not None:
            self._live.cancel_now()
            self._unwinding = self._live

    async def _cancel_stopped_code(self) -> None:
        """Their handlers get a moment to end, since a run cannot be restored while a thread of it is running."""
        self._stops.cancel()
        live = self._unwinding
        self._unwinding = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_UNWINDING_SECONDS):
                while live is not None and not live.is_closed and live.obstacle_to_restoring():
                    await asyncio.sleep(_POLL_SECONDS)

    async def set_call_breakpoints(self, breakpoints: list[CallBreakpoint]) -> None:
        self._call_stops.breakpoints = breakpoints

    async def release_calls(self, ids: list[str]) -> None:
        self._call_stops.release(ids)

    async def set_line_breakpoints(self, breakpoints: list[LineBreakpoint]) -> str:
        return self._line_stops.set_breakpoints(breakpoints)

    async def release_line(self, id: str, how: LineStep | None, level: int) -> None:
        with contextlib.suppress(StepscopeError):  # it has gone on already
            await asyncio.wrap_future(self._line_stops.release(id, how, level))

    async def evaluate_in_frame(self, id: str, text: str, level: int) -> Evaluation:
        return await asyncio.wrap_future(self._line_stops.evaluate(id, text, level))

    async def complete_in_frame(self, id: str, text: str, level: int) -> list[str]:
        return await asyncio.wrap_future(self._line_stops.complete(id, text, level))

    def note_editor_stop(self, is_stopped: bool) -> None:
        """From any thread, so that time-outs leave out a stop in an editor."""
        self._stops.note_editor_stop(is_stopped)

    def unblock_loop(self) -> None:
        """From any thread, so that a command to cancel, restore or close gets through to a loop that a stop holds."""
        self._stops.is_cancelled = True
        self._call_stops.unblock_loop()
        self._line_stops.interrupt()

    async def type_line(self, line: str | None) -> None:
        if self._adapter is not None:
            self._adapter.type_line(line)

    async def audit(self, scope: AuditScope) -> AuditReport:
        if self._audit is None:
            adapter, record_store = self._loaded()
            self._audit = AuditTask(Audit(adapter.new_replayer(), record_store, scope))
        return await self._audit.next_report()

    async def resend(self, edited: EditedRequest, options: GivenOptions = NO_OPTIONS) -> ResentAnswer:
        self._record_store = RecordStore(ScratchStore(open_or_defer_store(self._store)))
        place = edited.place
        await self.rehydrate(place.checkpoint, {}, place.last_step + 1, ReuseOptions(Redo(kept=place.kept)), options)
        with capturing():
            return await resend(self._live_run(), edited)

    async def prepare_trace(self, target: str) -> Stamps:
        return prepare_for_replay(parse_target(target))

    async def trace(self, request: TraceRequest, options: GivenOptions = NO_OPTIONS) -> TraceReport:
        """On another thread than the event loop's, which a handler may block."""
        if self._loop is None or self._loop is asyncio.get_running_loop():
            raise StepscopeError("A step is replayed line by line only in a process of its own, with the code loaded.")

        async def prepare() -> LoadedCode:
            adapter, record_store = self._loaded()
            adapter.use_options(options)
            return LoadedCode(adapter.new_replayer(), Reader(record_store), list(adapter.description.files))

        self._trace = self._trace or TraceTask(request, prepare, self._loop)
        return self._trace.next_report()

    async def kill(self) -> None:
        raise StepscopeError(self.cannot_kill)

    async def close(self) -> None:
        if self._audit is not None:
            await self._audit.close()
        await self._cancel_stopped_code()
        self._line_stops.close()
        live = self._live
        record_store = self._record_store
        self._live = None
        self._record_store = None
        async with contextlib.AsyncExitStack() as closing:  # from the last to the first, even if one raises
            if record_store is not None:
                closing.callback(record_store.call, record_store.store.close)
            if self._adapter is not None and self._has_unused_objects:
                closing.push_async_callback(self._adapter.close)
            self._adapter = None
            if live is not None:
                await live.close()


def _values(edits: dict[str, UserInput]) -> dict[str, Any]:
    return {path: given.value for path, given in edits.items()}
