"""The Temporal backend. It opens runs here as the embedded one does, and has a fleet take their steps."""

import asyncio
import contextlib
import os
import sys
import time

from msgspec.structs import replace

from stepscope.adapters.targets import parse_target
from stepscope.errors import NotFoundError, StepscopeError, ValueRefused
from stepscope.graph.ports import RequestPort, answer_type
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.manager import record_store_of
from stepscope.history.records import Status
from stepscope.history.requests import read_request, store_answer
from stepscope.history.runs import read_run
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.protocol import UserInput
from stepscope.runners.temporal import messages
from stepscope.runners.temporal.fleet import Fleet
from stepscope.runners.temporal.leases import UNENDED, check_native, is_waiting, shared_store, stop_run
from stepscope.runners.temporal.live_output import Ear
from stepscope.runners.temporal.messages import Order
from stepscope.runtime.calls.doubts import checked_decision
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.run_state import RunState
from stepscope.values.tree import storable_text

_LOOK_SECONDS = 0.03
_LONGEST_LOOK_SECONDS = 0.25
_ASK_TEMPORAL_SECONDS = 3


class TemporalRunner(InProcessRunner):
    """A run that waits stays with the fleet, and goes on there as soon as anybody answers."""

    name = "fleet"
    cannot_kill = "Each worker is a separate process, which only its own machine can kill. Stop ends the handlers."

    def __init__(self, store: str, listener: Listener, address: str) -> None:
        super().__init__(store, listener)
        self._address = address
        self._connected: Fleet | None = None

    async def _connect(self) -> None:
        """Before a run is opened, so that a wrong address leaves none behind."""
        record_store = record_store_of(self._ingredients()[1])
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
        store = shared_store(self._fleet.record_store)
        if lease := store.fleet_lease(run):
            store.release(lease)
        return lease is not None

    def _live(self) -> RunState:
        driver = self._run()
        info = read_run(driver.record_store, driver.id)
        status = info.status
        if status in UNENDED:
            status = Status.WAITING if is_waiting(self._fleet.reader, info) else Status.PAUSED
        changes = [storable_text(change) for change in driver.changes]
        return RunState(info.id, info.head, info.step, status, info.reason, changes, os.getpid())

    async def load(self, target: str) -> LoadResult:
        check_native(parse_target(target))
        return await super().load(target)

    async def start(self, input: UserInput | None, limit: int, effects: ReuseOptions = REUSE) -> RunState:
        await self._connect()
        return await super().start(input, limit, effects)

    async def rehydrate(
        self, checkpoint: str, edits: dict[str, UserInput], limit: int | None, effects: ReuseOptions = REUSE
    ) -> RunState:
        await self._connect()
        return await super().rehydrate(checkpoint, edits, limit, effects)

    async def resume(self, run: str, limit: int | None) -> RunState:
        """A run that the fleet is working on has an owner, and is refused like any such."""
        await self._connect()
        is_idle = self._is_with_fleet(run) and (self._is_waiting(run) or not await self._fleet.has(run))
        was_recalled = is_idle and self._recall(run)
        try:
            return await super().resume(run, limit)
        except StepscopeError:
            if was_recalled:
                await self._fleet.take_on(run)
            raise

    async def restore(self, checkpoint: str, edits: dict[str, UserInput], effects: ReuseOptions = REUSE) -> RunState:
        self._check_at_rest()
        self._recall(self._run().id)
        return await super().restore(checkpoint, edits, effects)

    async def _send(self, until: int | None, *, is_heard: bool) -> None:
        driver = self._run()
        if driver.writer is not None:
            await self._fleet.send(Order(driver.id, driver.writer.lease.token, until, is_heard))
            driver.writer = None
        elif not self._is_with_fleet(driver.id):
            await self._fleet.take_on(driver.id, until, is_heard=is_heard)
        elif until is not None:  # an answer has set it off already
            await self._fleet.signal(driver.id, messages.PAUSE)

    async def advance(self, steps: int | None) -> RunState:
        self._check_at_rest()
        live = self._live()
        if steps == 0 or live.status is not Status.PAUSED:
            return live
        self._advancing = True
        self._pausing = False
        try:
            with contextlib.closing(Ear(shared_store(self._fleet.record_store), live.run)) as ear:
                ear.listen()
                await self._send(None if steps is None else live.step + steps, is_heard=True)
                await self._follow(live.run, ear, to_the_end=steps is not None)
        finally:
            self._advancing = False
        return self._live()

    async def _follow(self, run: str, ear: Ear, *, to_the_end: bool) -> None:
        """Until the fleet gives the run up or, unless `to_the_end`, lets it wait."""
        began = asked = time.monotonic()
        is_told = False
        while True:
            is_over = not self._is_with_fleet(run)
            if not (is_over or to_the_end or is_told):
                is_over = self._is_waiting(run)
            self._pass_on(ear)
            if is_over:
                return
            with contextlib.suppress(StepscopeError):  # Temporal is away, and the run will go on when it is back
                if self._pausing and not is_told:
                    await self._fleet.signal(run, messages.PAUSE)
                    is_told = True
                if time.monotonic() - asked > _ASK_TEMPORAL_SECONDS:
                    asked = time.monotonic()
                    if not await self._fleet.has(run) and self._is_with_fleet(run):
                        stop_run(self._fleet.record_store, run, "Its workflow was ended in Temporal.")
            await asyncio.sleep(min(_LOOK_SECONDS + (time.monotonic() - began) / 100, _LONGEST_LOOK_SECONDS))

    def _pass_on(self, ear: Ear) -> None:
        for said in ear.listen():
            if said.note.kind in ("stdout", "stderr"):
                print(said.note.text, end="", file=getattr(sys, said.note.kind), flush=True)
            self._listener(said)

    async def pause(self) -> RunState:
        self._pausing = True
        if self._advancing:
            with contextlib.suppress(StepscopeError):  # `advance` goes on trying
                await self._fleet.signal(self._run().id, messages.PAUSE)
        return self._live()

    async def respond(self, request: str, answer: UserInput) -> RunState:
        driver = self._run()
        stored = read_request(driver.record_store, request)
        stored.refuse_if_settled()
        asked = stored.record
        codec = driver.program.codec
        port = driver.program.nodes.get(asked.port)
        if stored.run == driver.id and asked.call:
            tree = checked_decision(codec, answer.value, asked.schema)
        elif stored.run == driver.id and isinstance(port, RequestPort):
            try:
                tree = codec.encode(answer_type(port).convert(answer.value), f"The answer to {asked.port}")
            except ValueRefused as error:
                raise ValueRefused(f"The answer to {asked.port} does not fit. {error}") from None
        else:
            raise NotFoundError(f"Request {request} is not open in run {driver.id}.")
        before = self._live()
        store_answer(driver.record_store, stored, tree, checked=True)
        # The fleet may have gone on at once, and the next `advance` catches up with it.
        return now if (now := self._live()).head == before.head else replace(before, status=Status.PAUSED)

    async def cancel(self) -> RunState:
        driver = self._run()
        driver.release()
        stop_run(driver.record_store, driver.id)
        return self._live()

    async def close(self) -> None:
        try:
            if self._driver is not None and not self._driver.closed and self._live().status is Status.WAITING:
                await self._send(None, is_heard=False)
        finally:
            await super().close()
