"""A live run of our own engine: the step in progress, and the events that it gives."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

from stepscope.engine import undeclared
from stepscope.engine.answer_types import PortAnswerTypes
from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.inputs import input_for
from stepscope.engine.migration import NativeMigration, migrate
from stepscope.engine.supersteps import Supersteps
from stepscope.errors import StepscopeError, StoreError
from stepscope.graph.program import Program
from stepscope.graph.topology import Topology
from stepscope.history.checkpoint import Request
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.records import Note, Redo, RequestRecord, Status
from stepscope.runtime.adapter import LiveRun
from stepscope.runtime.branch import Branch
from stepscope.runtime.events import Event, ExecutorFailed, RequestInfo
from stepscope.runtime.failures import StepFailed, as_stepscope_error
from stepscope.runtime.going_back import opening
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.lines.variables.failure_frames import frames_of
from stepscope.runtime.live_output import Listener, OutputChunk, chunk_of
from stepscope.runtime.notes import output_listener

_CANCEL_GRACE_SECONDS = 2.0


class NativeRun(LiveRun[NativeMigration]):
    """The LiveRun of our own engine. A runner drives it with `advance`, and a program through `Run.watch`."""

    _supersteps: Supersteps

    def __init__(self, run: RunLifecycle, program: Program, target: str = "") -> None:
        self.id = run.id
        self.program = program
        self._target = target
        self.is_waiting = False
        """It was driven until it had to wait, so a resume through the same manager may take it over."""
        self.on_close: Callable[[], None] | None = None
        self.wake: Callable[[], None] | None = None
        """Called when an event is queued and when a step ends."""
        self.listener: Listener = lambda chunk: None
        """Gets what handlers print and stream during `advance`."""
        self.watches_attributes = False
        """Whether `advance` looks out for attributes that change but are in no checkpoint."""
        self._run = run
        self._is_pausing = False
        self._is_cancelling = False
        self._executor_set = ExecutorSet(program, self)
        self._answer_types = PortAnswerTypes(program)
        self._events: deque[Event] = deque()
        self._task: asyncio.Task[None] | None = None
        self._abandoned_task: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    @classmethod
    async def claim(cls, run: RunLifecycle, program: Program, target: str = "") -> Self:
        """Take the workflow's objects for `run`. It is refused while another live run has them."""
        live = cls(run, program, target)
        with opening(run, live):
            await live._executor_set.claim()
        return live

    async def start(self, message: Any, redo: Redo) -> None:
        with opening(self._run, self):
            self._run.create(self.workflow_name, self.target)
            branch = self._run.start_branch(redo)
            self._supersteps = Supersteps(self._executor_set, branch, self._emit)
            await self._supersteps.start(message)
            self._run.enter(branch)

    def keep_locals(self) -> None:
        """From now on, a failure is stored with the variables of its frames."""
        self._executor_set.keeps_locals = True

    @property
    def workflow_name(self) -> str:
        return self.program.root.name

    @property
    def target(self) -> str:
        return self._target

    @property
    def lifecycle(self) -> RunLifecycle:
        return self._run

    @property
    def answer_types(self) -> PortAnswerTypes:
        return self._answer_types

    @property
    def is_live(self) -> bool:
        return not self.is_closed and self._run.ending is None

    @property
    def is_stepping(self) -> bool:
        return self._task is not None

    def check_open(self) -> None:
        if self.is_closed:
            raise StepscopeError(f"Run {self.id} is closed. Resume it, or rehydrate one of its checkpoints.")

    def still_running(self) -> str:
        """Says so if a handler that was cancelled or timed out can still reach the executors."""
        if busy := self._executor_set.threads.busy():
            return f"A thread of {', '.join(busy)} is still running."
        if self._abandoned_task is not None and not self._abandoned_task.done():
            return "A handler that was cancelled is still running."
        return ""

    # Events

    def _emit(self, event: Event) -> None:
        if threading.get_ident() != self._thread:  # from a plain handler's thread
            self._loop.call_soon_threadsafe(self._emit, event)
            return
        self._events.append(event)
        self._wake()

    def _wake(self) -> None:
        if self.wake is not None:
            self.wake()

    def next_event(self) -> Event | None:
        """A step's requests come after its other events, and only while they still need an answer."""
        requests = self._run.branch.requests
        if not self._events:
            self._events += (RequestInfo(self._request(*each)) for each in requests.take_unannounced().items())
        while self._events:
            event = self._events.popleft()
            if not isinstance(event, RequestInfo) or requests.is_unanswered(event.request.id):
                return event
        return None

    def unanswered_requests(self) -> list[Request]:
        return [self._request(*each) for each in self._run.branch.requests.unanswered().items()]

    def _request(self, id: str, request: RequestRecord) -> Request:
        data = self.program.codec.decode(request.data, lenient=bool(request.call))
        return Request(id, request.port, data, refusal=self._run.branch.requests.last_refusal(id))

    # Steps

    def can_step(self) -> bool:
        """Whether there is a next step, given the answers that other processes have stored by now."""
        run = self._run
        if not run.has_lease or run.is_restoring:
            return False
        branch = run.branch
        try:
            if branch.requests:
                is_idle = not branch.position.in_flight or branch.requests.is_in_doubt
                branch.requests.collect(self._answer_types, is_idle=is_idle)
            if run.can_step():
                return True
        except StoreError as error:
            run.fail_to_store(error)
        self.is_waiting = run.resting_status is Status.WAITING
        return False

    def begin_step(self) -> None:
        """Only after `can_step`."""
        self.is_waiting = False
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._supersteps.in_progress = None
        self._is_cancelling = False
        # Not create_task: a loop that starts tasks eagerly would run the step before `_task` is set.
        self._task = asyncio.Task(self._step(), loop=self._loop)
        self._task.add_done_callback(self._notice_cancellation)

    async def _step(self) -> None:
        run = self._run
        task = self._task
        try:
            run.set_status(Status.RUNNING)
            if failures := await self._supersteps.take_step():
                self._fail(failures)
            if run.branch.requests:
                self.is_waiting = run.resting_status is Status.WAITING
            elif not run.branch.position.in_flight:
                self.can_step()  # so that the run has ended even if its watcher leaves at the last event
            if self._is_cancelling:
                self._end_as_cancelled()
        except (asyncio.CancelledError, KeyboardInterrupt):
            # The executors may be ahead of the last checkpoint, so the step cannot simply be tried again.
            if self._task is task:
                self._end_as_cancelled()
            raise
        except BaseException as error:
            if self._task is not task:
                raise
            run.fail_to_store(as_stepscope_error(error))
        finally:
            if self._task is task:  # otherwise the step was abandoned, and the run has gone on without it
                self._task = None
                self._wake()

    def _notice_cancellation(self, task: "asyncio.Task[None]") -> None:
        """A task that is cancelled from outside before it begins runs none of `_step`."""
        if self._task is task:
            self.cancel_now()

    def _fail(self, failures: list[StepFailed]) -> None:
        errors = [failed.as_error() for failed in failures]
        for error in errors:
            self._emit(ExecutorFailed(error.executor, error))
        self._run.fail([failed.failure for failed in failures], errors[0])

    async def advance(self, steps: int | None) -> None:
        step_ended = asyncio.Event()
        step = 0

        def pass_on_events() -> None:
            while (event := self.next_event()) is not None:
                if chunk := chunk_of(event, step, self.program.codec):
                    self.listener(chunk)
            if self._task is None:
                step_ended.set()

        self._is_pausing = False
        self.wake = pass_on_events
        self._run.branch.journal.begin_intercepting(frames_of)
        # Each step's task copies these from the context in which it is made.
        listening = output_listener.set(None)
        watching = undeclared.watching.set(self.watches_attributes)
        try:
            while self.can_step() and steps != 0 and not self._is_pausing:
                step = self._run.step + 1
                output_listener.set(partial(self._on_output, step))
                step_ended.clear()
                self.begin_step()
                await step_ended.wait()
                if steps is not None:
                    steps -= 1
        except asyncio.CancelledError:
            await self.cancel()
            raise
        finally:
            output_listener.reset(listening)
            undeclared.watching.reset(watching)

    def _on_output(self, step: int, executor: str, note: Note) -> None:
        if threading.get_ident() == self._thread:
            self.listener(OutputChunk(step, executor, note))
        elif self._task is not None and self._run.step < step:  # a thread may outlive its step
            self._loop.call_soon_threadsafe(self.listener, OutputChunk(step, executor, note))

    def pause_after_step(self) -> None:
        self._is_pausing = True

    # Stopping

    def _abandon_step(self) -> "asyncio.Task[None] | None":
        task = self._task
        self._task = None
        if task is not None:
            if self._supersteps.in_progress is not None:
                self._supersteps.in_progress.abandon()
            task.cancel()
            self._abandoned_task = task
            self._wake()
        return task

    def _end_as_cancelled(self) -> None:
        try:
            self._run.end(Status.CANCELLED)
        except StoreError as error:
            self._run.fail_to_store(error)

    def cancel_now(self) -> None:
        self._abandon_step()
        self._end_as_cancelled()

    async def cancel(self) -> None:
        if self._run.is_restoring:
            return  # no step is in progress, and the restore leaves the run paused
        self._is_cancelling = True  # so that no other step follows one that is being committed
        if await self._wait_for_commit():
            return
        task = self._abandon_step()
        self._end_as_cancelled()
        if task is not None and not self._is_called_by_a_handler():
            await asyncio.wait([task], timeout=_CANCEL_GRACE_SECONDS)

    async def _wait_for_commit(self) -> bool:
        """A step whose handlers have all ended is not thrown away. Returns whether there was one."""
        step = self._supersteps.in_progress
        if self._task is None or step is None or not step.awaits_commit:
            return False
        await asyncio.wait([self._task])
        return True

    def _is_called_by_a_handler(self) -> bool:
        step = self._supersteps.in_progress
        return step is not None and asyncio.current_task() in step.tasks.values()

    def rest(self) -> None:
        try:
            if self._task is None:
                self._run.rest()
        except StoreError as error:
            self._run.fail_to_store(error)

    async def close(self) -> None:
        await self._wait_for_commit()
        if self._task is not None and not self.is_closed:
            await self.cancel()
        if self.is_closed:  # perhaps by another task meanwhile
            return
        self.rest()
        self.is_closed = True
        if self.on_close is not None:
            self.on_close()
        try:
            self._run.release()
        finally:
            await self._executor_set.close()

    def discard(self) -> None:
        self.is_closed = True
        self._executor_set.release()

    # Going back

    def migrate(self, checkpoint: CheckpointData, topology: Topology, edits: Mapping[str, Any]) -> NativeMigration:
        return migrate(self._executor_set, checkpoint, topology, edits)

    def obstacle_to_restoring(self) -> str:
        if obstacle := super().obstacle_to_restoring():
            return obstacle
        if self._executor_set.is_taken_over:
            return f"The objects of run {self.id} now serve another run."
        return self.still_running()

    async def stop_for_restore(self) -> None:
        while self._task is not None:
            await self.cancel()

    def without_due_work(self, checkpoint: CheckpointData) -> CheckpointDocument:
        document = checkpoint.document
        if not checkpoint.in_flight and not document["requests"]:
            return document
        # A fan-in would pair what it holds with the next turn's messages, since its other half is left behind.
        return {**document, "requests": {}, "joins": {}}

    async def begin_turn(self, checkpoint: CheckpointData, migrated: NativeMigration, input: Any, redo: Redo) -> None:
        message = input_for(self.program, input)
        self._run.create(self.workflow_name, self.target)
        branch = self._run.start_branch(redo)
        self._supersteps = Supersteps(self._executor_set, branch, self._emit)
        await self._supersteps.begin_turn(message, migrated.document)
        self._run.enter(branch, self._run.changes)

    async def go_back(self, branch: Branch, checkpoint: CheckpointData, migrated: NativeMigration) -> None:
        self._supersteps = Supersteps(self._executor_set, branch, self._emit)
        await self._supersteps.go_back(checkpoint, migrated)
        self.check_open()  # a restore hook may have waited, and another task closed the run meanwhile
        self.is_waiting = False
        self._events.clear()
