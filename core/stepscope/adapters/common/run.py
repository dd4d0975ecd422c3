"""A live run of another framework: lets the framework through its gate, and takes it back to a checkpoint."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.migration import is_of_same_framework, link_observed_messages, migrate, set_snapshot
from stepscope.adapters.common.recording import add_snapshot
from stepscope.adapters.common.requests import FrameworkRequests
from stepscope.errors import StepscopeError, StoreError, ValueRefused
from stepscope.graph.topology import Topology
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.records import Redo, Status
from stepscope.runtime.adapter import LiveRun, MigratedCheckpoint
from stepscope.runtime.branch import Branch
from stepscope.runtime.calls.stops import active_stops
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.going_back import cannot_restore
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.options import GivenOptions, Options, options_for
from stepscope.runtime.run_state import RunState
from stepscope.values.tree import clone, same, storable_text

_CANCEL_GRACE_SECONDS = 2.0


@dataclass
class FrameworkMigration(MigratedCheckpoint):
    """A checkpoint of another framework, with the options that the run goes on with."""

    options: Options | None = None
    """None if a script gives its own."""


class FrameworkRun(LiveRun[FrameworkMigration]):
    """The LiveRun of any other framework. Each branch of it is a FrameworkExecution."""

    def __init__(self, context: ExecutionContext[FrameworkExecution], options: GivenOptions | None = None) -> None:
        """`options` is None if a script gives its own."""
        self.context = context
        self._options = options

    @property
    def execution(self) -> FrameworkExecution:
        assert self.context.current is not None
        return self.context.current

    @property
    def lifecycle(self) -> RunLifecycle:
        return self.execution.run

    @property
    def answer_types(self) -> FrameworkRequests:
        return self.execution.requests

    @property
    def workflow_name(self) -> str:
        return self.execution.workflow.topology.name

    @property
    def target(self) -> str:
        return self.context.target

    def has_lease_on(self, run: str) -> bool:
        return any(each.run.id == run and each.run.has_lease for each in self.context.executions)

    def state(self) -> RunState:
        with self.context.gate.lock:
            return super().state()

    def respond(self, request: str, given: Any, by: str) -> None:
        with self.context.gate.lock:
            super().respond(request, given, by)

    # Starting

    async def start(self, execution: FrameworkExecution, input: Any) -> None:
        message = execution.workflow.input_of(input)
        if self._options is not None:
            self._use_options(execution, options_for(self._options))
        await self._store_input(execution, lambda: execution.begin(message))

    def without_due_work(self, checkpoint: CheckpointData) -> CheckpointDocument:
        document = checkpoint.document
        workflow = self.execution.workflow
        if not is_of_same_framework(workflow, document):
            return document  # `migrate` refuses it
        at_rest: CheckpointDocument = clone(document)
        workflow.drop_due_work(at_rest)
        return at_rest

    async def begin_turn(
        self, checkpoint: CheckpointData, migrated: FrameworkMigration, input: Any, redo: Redo
    ) -> None:
        execution = self.execution
        self.context.redo = redo
        message = execution.workflow.next_input_of(input, migrated.document)
        set_snapshot(execution.snapshot, migrated.document)
        execution.is_original = False
        if migrated.options is not None:
            self._use_options(execution, migrated.options)
        await self._store_input(execution, lambda: execution.begin_turn(migrated.document, message))

    def _use_options(self, execution: FrameworkExecution, options: Options) -> None:
        execution.run_arguments = execution.workflow.run_arguments(options)
        execution.show_options(options)
        self._options = GivenOptions(earlier=options)  # a restore takes those of its checkpoint

    async def _store_input(self, execution: FrameworkExecution, begin: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """The run's first checkpoint is the framework's own, so that runs until it has stored it."""
        context = self.context
        context.gate.open(1)
        execution.drive(begin, await self._loop_for(execution))
        try:
            await context.until(lambda: not execution.is_driven or context.gate.is_holding)
        except asyncio.CancelledError:
            await self.close()  # the framework runs in a task of its own, which would wait at the gate for good
            raise
        error = execution.run.error
        if error is not None and isinstance(error.__cause__, StoreError) and not execution.run.head:
            raise error.__cause__
        if execution.refusal is not None or not execution.run.head:
            cause = located(execution.refusal) if execution.refusal else "it was cancelled"
            raise ValueRefused(f"{execution.workflow.topology.name} cannot start with that input: {cause}")
        self.rest()

    # Steps

    def _is_running(self) -> bool:
        """Whether the framework is in the middle of a run, held at the gate or not."""
        return any(each.is_driven and not each.is_abandoned for each in self.context.executions)

    async def until_held_or_stopped(self) -> None:
        await self.context.until(lambda: not self._is_running() or self._is_held())

    def _is_held(self) -> bool:
        return self.context.gate.is_holding or any(each.calls.is_holding for each in self.context.executions)

    def _go_on_after_doubts(self, steps: int | None) -> None:
        for execution in self.context.executions:
            with execution.storing():
                if execution.calls.is_holding:
                    requests = execution.branch.requests
                    requests.collect(execution.requests)
                    if steps != 0 and not requests.is_in_doubt:
                        requests.forget_doubts()
                        execution.run.set_status(Status.RUNNING)
                        execution.calls.release()

    async def _loop_for(self, execution: FrameworkExecution) -> asyncio.AbstractEventLoop:
        return self.context.loop

    async def advance(self, steps: int | None) -> None:
        execution = self.execution
        self.context.call_stops = active_stops.get()
        if self.context.call_stops is not None and not self.context.gate.is_open:
            self.context.gate.seconds = self.context.call_stops.clock
        try:
            with execution.storing():
                if steps != 0 and execution.run.resting_status is Status.PAUSED:
                    execution.run.set_status(Status.RUNNING)
            self._go_on_after_doubts(steps)
            self.context.gate.open(steps)
            await self.until_held_or_stopped()
            while not self._is_running() and self._continue(await self._loop_for(self.execution)):
                await self.until_held_or_stopped()
        except asyncio.CancelledError:
            await self.cancel()
            raise
        finally:
            self.context.gate.open(0)

    def _continue(self, loop: asyncio.AbstractEventLoop) -> bool:
        """Run a framework that has stopped again, if it has something to do and the gate is open."""
        execution = self.execution
        run = execution.run
        with execution.storing():
            if not run.has_lease or execution.is_abandoned:
                return False
            requests = execution.branch.requests
            requests.collect(execution.requests)
            if (execution.branch.has_work and not self.context.gate.is_open) or not run.can_step():
                return False
            requests.forget_doubts()
            answers = {}
            if not execution.branch.position.has_step_due:  # a framework takes answers only when all else is done
                id_at = execution.requests.id_at
                answers = {id_at(each.slot): execution.codec.decode(each.value) for each in requests.answers()}
            run.set_status(Status.RUNNING)
            execution.drive(lambda: execution.continue_run(answers), loop)
            return True
        return False

    def pause_after_step(self) -> None:
        self.context.gate.shut_after_this_step()

    def rest(self) -> None:
        for execution in self.context.executions:
            with execution.storing():
                execution.run.rest()

    # Stopping

    def _abandon_now(self, status: Status | None) -> None:
        """Give up all that runs. Each run takes `status`, or else rests where it is."""
        with self.context.gate.lock:
            for execution in self.context.executions:
                execution.abandon()
                with execution.storing():
                    if status is None:
                        execution.run.rest()
                        execution.run.release()
                    else:
                        execution.run.end(status)

    async def _abandon(self, status: Status | None) -> None:
        self._abandon_now(status)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CANCEL_GRACE_SECONDS):
                await self.context.until(lambda: not self._is_any_still_running())

    def _is_any_still_running(self) -> bool:
        return any(each.is_still_running for each in self.context.executions)

    def cancel_now(self) -> None:
        self._abandon_now(Status.CANCELLED)

    async def cancel(self) -> None:
        if not self.lifecycle.is_restoring:
            await self._abandon(Status.CANCELLED)

    async def close(self) -> None:
        self.is_closed = True
        try:
            await self._abandon(None)
        finally:
            for execution in self.context.executions:
                await execution.workflow.close()

    # Going back

    def migrate(self, checkpoint: CheckpointData, topology: Topology, edits: Mapping[str, Any]) -> FrameworkMigration:
        workflow = self.execution.workflow
        migrated = migrate(workflow, checkpoint, topology, edits)
        options = None
        if self._options is not None:
            options = options_for(self._options, checkpoint.document)
            workflow.run_arguments(options)  # so that they are refused before the run is disturbed
        return FrameworkMigration(**vars(migrated), options=options)

    async def act_on_edits(self, checkpoint: CheckpointData, migrated: FrameworkMigration) -> None:
        if not migrated.edits:
            return
        workflow = self.execution.workflow
        arguments = {} if migrated.options is None else workflow.run_arguments(migrated.options)
        loop = await self._loop_for(self.execution)
        acting = workflow.act_on_edits(checkpoint, migrated, arguments)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(acting, loop))

    async def stop_for_restore(self) -> None:
        await self._abandon(None)

    async def go_back(self, branch: Branch, checkpoint: CheckpointData, migrated: FrameworkMigration) -> None:
        execution = self.execution
        if self._is_any_still_running():
            raise cannot_restore("A handler that was cancelled is still running.")
        if execution.is_abandoned:
            execution = execution.successor()
        execution.branch = branch
        set_snapshot(execution.snapshot, migrated.document)
        execution.is_original = branch.is_resumed and branch.is_start and "script" not in execution.snapshot.about
        edits = list(migrated.edits)
        if self._options is not None and migrated.options is not None:
            given = self._options.new
            before = execution.snapshot.about
            self._use_options(execution, migrated.options)
            after = execution.snapshot.about
            edits += [f"the {name} was replaced" for name in given if not same(before.get(name), after[name])]
        await _load_checkpoint(execution, checkpoint.id, migrated, await self._loop_for(execution))
        link_observed_messages(execution.snapshot, checkpoint)
        if branch.is_resumed:
            branch.requests.open(branch.document["requests"], execution.requests)
            branch.requests.take_over_doubts(checkpoint.step, execution.requests)
        if edits:
            add_snapshot(
                branch, execution.snapshot, "edit", storable_text("; ".join(edits)), migrated.document["outputs"]
            )
        self.context.executions = [execution]
        self.context.current = execution


async def _load_checkpoint(
    execution: FrameworkExecution, checkpoint: str, migrated: MigratedCheckpoint, loop: asyncio.AbstractEventLoop
) -> None:
    """On the loop that the framework will run on, since restore hooks may make clients that belong to one."""
    try:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(execution.load_checkpoint(migrated.document), loop))
    except Exception as error:
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = located(failure_of("", error))
        framework = execution.workflow.framework.name
        raise StepscopeError(f"{framework} cannot restore checkpoint {checkpoint}: {cause}") from error
