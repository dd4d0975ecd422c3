"""Opens runs in this process, and has a fleet take their steps."""

import asyncio
import contextlib
import sys
import time
from typing import Any

from msgspec.structs import replace

from stepscope.adapters.targets import parse_target
from stepscope.engine.native_run import NativeRun
from stepscope.errors import StepscopeError
from stepscope.graph.ports import RequestPort
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.records import RequestRecord, Status
from stepscope.history.requests import StoredRequest
from stepscope.history.runs import read_run
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.protocol import UserInput
from stepscope.runners.temporal import messages
from stepscope.runners.temporal.fleet import Fleet
from stepscope.runners.temporal.leases import UNENDED, check_native, is_waiting, shared_store, stop_run
from stepscope.runners.temporal.live_output import OutputSubscriber
from stepscope.runners.temporal.messages import RunOrder
from stepscope.runtime.adapter import LiveRun
from stepscope.runtime.answers import accept_answer
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import NO_OPTIONS, GivenOptions
from stepscope.runtime.run_state import RunState

_LOOK_SECONDS = 0.03
_LONGEST_LOOK_SECONDS = 0.25
_ASK_TEMPORAL_SECONDS = 3


class TemporalRunner(InProcessRunner):
    """The Runner for a fleet. A run that waits stays there, and goes on as soon as anybody answers."""

    name = "fleet"
    cannot_kill = "Each worker is a separate process, which only its own machine can kill. Stop ends the handlers."

    def __init__(self, store: str, listener: Listener, address: str) -> None:
        super().__init__(store, listener)
        self._address = address
        self._connected: Fleet | None = None
        self._is_pausing = False

    async def _connect(self) -> None:
        """Before a run is opened, so that a wrong address leaves none behind."""
        record_store = self._loaded()[1]
        if self._connected is None or self._connected.record_store is not record_store:
            self._connected = await Fleet.connect(self._address, record_store)

    @property
    def _fleet(self) -> Fleet:
        assert self._connected is not None
        return self._connected

    def _is_waiting(self, run: str) -> bool:
        info = read_run(self._fleet.record_store, run)
        return info.status is Status.WAITING and is_waiting(self._fleet.reader, info)

    def _is_with_fleet(self, run: str) -> bool:
        return shared_store(self._fleet.record_store).fleet_lease(run) is not None

    def _recall(self, run: str) -> bool:
        return shared_store(self._fleet.record_store).take_from_fleet(run)

    def _state(self, live: LiveRun[Any]) -> RunState:
        """From the store, since the steps are taken elsewhere."""
        info = read_run(self._fleet.record_store, live.lifecycle.id)
        status = info.status
        if status in UNENDED:
            status = Status.WAITING if is_waiting(self._fleet.reader, info) else Status.PAUSED
        return replace(live.state(), head=info.head, step=info.step, status=status, reason=info.reason)

    async def load(self, target: str, options: GivenOptions = NO_OPTIONS) -> LoadResult:
        check_native(parse_target(target))
        return await super().load(target, options)

    async def start(
        self,
        input: UserInput | None,
        limit: int,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
        after: str = "",
    ) -> RunState:
        await self._connect()
        return await super().start(input, limit, effects, options, after)

    async def rehydrate(
        self,
        checkpoint: str,
        edits: dict[str, UserInput],
        limit: int | None,
        effects: ReuseOptions = REUSE,
        options: GivenOptions = NO_OPTIONS,
    ) -> RunState:
        await self._connect()
        return await super().rehydrate(checkpoint, edits, limit, effects, options)

    async def resume(self, run: str, limit: int | None, options: GivenOptions = NO_OPTIONS) -> RunState:
        """A run that the fleet is working on has an owner, and is refused like any such."""
        await self._connect()
        is_idle = self._is_with_fleet(run) and (self._is_waiting(run) or not await self._fleet.has(run))
        was_recalled = is_idle and self._recall(run)
        try:
            return await super().resume(run, limit, options)
        except StepscopeError:
            if was_recalled:
                await self._fleet.submit(run)
            raise

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        self._check_at_rest()
        self._recall(self._live_run().lifecycle.id)
        return await super().restore(checkpoint, edits, effects)

    async def _send(self, run: RunLifecycle, until: int | None, *, has_listener: bool) -> None:
        if run.has_lease:
            await self._fleet.send(RunOrder(run.id, run.writer.lease.token, until, has_listener))
            run.hand_over()
        elif not self._is_with_fleet(run.id):
            await self._fleet.submit(run.id, until, has_listener=has_listener)
        elif until is not None:  # an answer has made it go on already
            await self._fleet.signal(run.id, messages.PAUSE)

    async def advance(self, steps: int | None) -> RunState:
        self._check_at_rest()
        live = self._live_run()
        state = self._state(live)
        if steps == 0 or state.status is not Status.PAUSED:
            return state
        self._is_advancing = True
        self._is_pausing = False
        try:
            with contextlib.closing(OutputSubscriber(shared_store(self._fleet.record_store), state.run)) as subscriber:
                subscriber.poll()  # before the run is sent, so that its first output is not missed
                await self._send(live.lifecycle, None if steps is None else state.step + steps, has_listener=True)
                await self._follow(state.run, subscriber, to_the_end=steps is not None)
        finally:
            self._is_advancing = False
        return self._state(live)

    async def _follow(self, run: str, subscriber: OutputSubscriber, *, to_the_end: bool) -> None:
        """Until the fleet gives the run up or, unless `to_the_end`, lets it wait."""
        began = time.monotonic()
        asked = began
        is_pause_sent = False
        while True:
            is_over = not self._is_with_fleet(run)
            if not (is_over or to_the_end or is_pause_sent):
                is_over = self._is_waiting(run)
            self._pass_on(subscriber)
            if is_over:
                return
            with contextlib.suppress(StepscopeError):  # Temporal is away, and the run will go on when it is back
                if self._is_pausing and not is_pause_sent:
                    await self._fleet.signal(run, messages.PAUSE)
                    is_pause_sent = True
                if time.monotonic() - asked > _ASK_TEMPORAL_SECONDS:
                    asked = time.monotonic()
                    if not await self._fleet.has(run) and self._is_with_fleet(run):
                        stop_run(self._fleet.record_store, run, "Its workflow was ended in Temporal.")
            await asyncio.sleep(min(_LOOK_SECONDS + (time.monotonic() - began) / 100, _LONGEST_LOOK_SECONDS))

    def _pass_on(self, subscriber: OutputSubscriber) -> None:
        for chunk in subscriber.poll():
            if chunk.note.kind in ("stdout", "stderr"):
                print(chunk.note.text, end="", file=getattr(sys, chunk.note.kind), flush=True)
            self._listener(chunk)

    async def pause(self) -> RunState:
        live = self._live_run()
        self._is_pausing = True
        if self._is_advancing:
            with contextlib.suppress(StepscopeError):  # `advance` goes on trying
                await self._fleet.signal(live.lifecycle.id, messages.PAUSE)
        return self._state(live)

    async def respond(self, request: str, answer: UserInput, by: str = "") -> RunState:
        live = self._live_run()
        assert isinstance(live, NativeRun)

        def find_open(stored: StoredRequest) -> RequestRecord | None:
            """The workers asked it, so this process can only tell whether its code knows the port."""
            is_port = isinstance(live.program.nodes.get(stored.record.port), RequestPort)
            return stored.record if stored.record.call or is_port else None

        before = self._state(live)
        accept_answer(self._fleet.record_store, live.id, request, answer.value, by, live.answer_types, find_open)
        after = self._state(live)
        # The fleet may have gone on at once, and the next `advance` catches up with it.
        return after if after.head == before.head else replace(before, status=Status.PAUSED)

    async def cancel(self) -> RunState:
        live = self._live_run()
        live.lifecycle.release()
        stop_run(self._fleet.record_store, live.lifecycle.id)
        return self._state(live)

    async def close(self) -> None:
        try:
            if self._live is not None and self._state(self._live).status is Status.WAITING:
                await self._send(self._live.lifecycle, None, has_listener=False)
        finally:
            await super().close()
