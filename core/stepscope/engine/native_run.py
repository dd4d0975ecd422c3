"""Drives one run: its ownership, its status, and the step in progress. Run is its public face."""

import asyncio
import contextlib
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stepscope.engine.executor_set import Cast
from stepscope.engine.migration import adopt
from stepscope.engine.supersteps import Branch
from stepscope.errors import StepscopeError, StoreError
from stepscope.graph.program import Program
from stepscope.history.effects import REUSE, ReuseOptions
from stepscope.history.manager import CheckpointManager, open_runs_of, record_store_of
from stepscope.history.reader import Reader
from stepscope.history.records import Failure, Status, split_checkpoint_id
from stepscope.history.requests import closing, read_requests
from stepscope.history.runs import read_run
from stepscope.history.writer import Writer
from stepscope.runtime.events import Event, ExecutorFailed, RequestInfo, RunError
from stepscope.runtime.failures import StepFailed, failure_of

_CANCEL_GRACE_SECONDS = 2.0


class Driver:
    """It holds the run's lease until the run ends or closes; `writer` is None after that."""

    branch: Branch

    def __init__(self, id: str, program: Program, manager: CheckpointManager, limit: int) -> None:
        if type(limit) is not int or limit < 0:
            raise StepscopeError(f"max_supersteps must be a whole number that is not negative, not {limit!r}.")
        self.id = id
        self.program = program
        self.limit = limit
        self.record_store = record_store_of(manager)
        self.cast = Cast(program, self)
        self.writer: Writer | None = None
        self.changes: list[str] = []
        self.error: RunError | None = None
        self.ending: Status | None = None
        self.rested = False
        """It was driven until it had to wait, so a resume through the same manager may take it over."""
        self.closed = False
        self.task: asyncio.Task[None] | None = None
        self.wake: Callable[[], None] | None = None
        """Called when an event is queued and when a step ends."""
        self._events: deque[Event] = deque()
        self._manager = manager
        self._stored_status: Status | None = None
        self._abandoned: asyncio.Task[None] | None = None
        self._restoring = False
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    @property
    def is_live(self) -> bool:
        return not self.closed and self.ending is None

    def still_running(self) -> str:
        """Says so if a handler that was cancelled or timed out can still reach the executors."""
        if busy := self.cast.threads.busy():
            return f"A thread of {', '.join(busy)} is still running."
        lingers = self._abandoned is not None and not self._abandoned.done()
        return "A handler that was cancelled is still running." if lingers else ""

    @property
    def idle_status(self) -> Status:
        waits = self.branch.desk.has_requests and not self.branch.has_work
        return self.ending or (Status.WAITING if waits else Status.PAUSED)

    def emit(self, event: Event) -> None:
        if threading.get_ident() != self._thread:
            self._loop.call_soon_threadsafe(self.emit, event)
            return
        self._events.append(event)
        if self.wake is not None:
            self.wake()

    def next_event(self) -> Event | None:
        while self._events:
            event = self._events.popleft()
            if not isinstance(event, RequestInfo) or self.branch.desk.is_unanswered(event.request.id):
                return event
        return None

    def check_open(self) -> None:
        if self.closed:
            raise StepscopeError(f"Run {self.id} is closed. Resume it, or rehydrate one of its checkpoints.")

    def enter(self, branch: Branch, changes: list[str]) -> None:
        """Store what `branch` queued, and stand at its head."""
        assert self.writer is not None
        waits = branch.desk.has_requests and not branch.has_work
        self._store_status(Status.WAITING if waits else Status.PAUSED, branch.position.head)
        self.branch = branch
        self.changes = changes
        self.ending = None
        self.error = None
        self.rested = False
        self._events.clear()
        branch.desk.announce()
        if self not in open_runs_of(self._manager):
            open_runs_of(self._manager).append(self)

    def _store_status(self, status: Status, head: str, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        assert self.writer is not None
        self.writer.add_status(status, head, self.limit, reason, failures)
        self.writer.flush()
        self._stored_status = status

    def _note_status(self, status: Status) -> None:
        if status is not self._stored_status:
            self._store_status(status, self.branch.position.head)

    def can_step(self) -> bool:
        """Whether there is a next step. If not, the run takes the status that says why."""
        if self.writer is None or self._restoring:
            return False
        position = self.branch.position
        try:
            if not (desk := self.branch.desk).has_requests:
                if position.in_flight and position.step < self.limit:
                    return True
            else:
                desk.collect(self.writer, idle=not position.in_flight or desk.is_in_doubt)
            if self.branch.has_work:
                if position.step < self.limit:
                    return True
                self._end(Status.LIMIT_REACHED, f"The run reached its limit of {self.limit:,} supersteps.")
            elif self.branch.desk.has_requests:
                self._note_status(Status.WAITING)
                self.rested = True
            elif position.document["joins"]:
                self.error = RunError(why_stuck(position.document["joins"]))
                self._end(Status.STUCK, str(self.error))
            else:
                self._end(Status.FINISHED)
        except StoreError as error:
            self._fail_to_store(error)
        return False

    def begin_step(self) -> None:
        """Only after `can_step`. If no handler has to wait, the step is over when this returns, and `task` is None."""
        self.rested = False
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self.cast.launcher.launch(self._step())

    async def _step(self) -> None:
        task = self.task = asyncio.current_task()
        try:
            if self._stored_status is not Status.RUNNING:
                self._note_status(Status.RUNNING)
            if failures := await self.branch.superstep():
                self._fail(failures)
            if self.branch.desk.has_requests:
                self.rested = self.idle_status is Status.WAITING
            elif not self.branch.position.in_flight:
                self.can_step()  # so that the run has ended even if its watcher leaves at the last event
        except (asyncio.CancelledError, KeyboardInterrupt):
            # The executors may be ahead of the last checkpoint, so the step cannot simply be tried again.
            if self.task is task:
                self._end_as_cancelled()
            raise
        except BaseException as error:
            if self.task is not task:
                raise
            self._fail_to_store(error if isinstance(error, StoreError) else _unexpected(error))
        finally:
            if self.task is task:
                self.task = None
                if self.wake is not None:
                    self.wake()

    def _fail(self, failures: list[StepFailed]) -> None:
        errors = [failed.as_error() for failed in failures]
        self.error = errors[0]
        for error in errors:
            self.emit(ExecutorFailed(error.executor, error))
        self._end(Status.FAILED, str(self.error), [failed.failure for failed in failures])

    def _fail_to_store(self, cause: StepscopeError) -> None:
        earlier = f"{self.error}\n" if self.error else ""
        self.error = RunError(f"{earlier}{cause}", self.error.executor if self.error else "")
        self.error.traceback = cause.traceback if isinstance(cause, RunError) else ""
        self.error.__cause__ = cause
        self.ending = Status.FAILED
        # The store may still be failing; then the run looks interrupted, and resumes all the same.
        with contextlib.suppress(StepscopeError):
            if self.writer is not None:
                info = read_run(self.record_store, self.id)
                self.writer.continue_from(info)
                self._store_status(Status.FAILED, info.head, str(self.error), [failure_of("", cause)])
        with contextlib.suppress(StoreError):
            self.release()

    def _end(self, status: Status, reason: str = "", failures: Sequence[Failure] = ()) -> None:
        self._store_status(status, self.branch.position.head, reason, failures)
        self.ending = status
        self.release()

    def release(self) -> None:
        writer = self.writer
        self.writer = None
        if writer is not None:
            writer.release()

    def pause(self) -> None:
        """Let other processes know that nobody is driving the run."""
        try:
            if self.writer is not None and self.task is None and not self._restoring:
                self._note_status(self.idle_status)
        except StoreError as error:
            self._fail_to_store(error)

    def _abandon_step(self) -> asyncio.Task[None] | None:
        task = self.task
        self.task = None
        if task is not None:
            if self.branch.execution is not None:
                self.branch.execution.abandon()
            task.cancel()
            self._abandoned = task
            if self.wake is not None:
                self.wake()
        return task

    def _end_as_cancelled(self) -> None:
        try:
            if self.writer is not None:
                self._end(Status.CANCELLED)
        except StoreError as error:
            self._fail_to_store(error)

    async def cancel(self) -> None:
        if self._restoring:
            return  # no step is in progress, and the restore leaves the run paused
        task = self._abandon_step()
        self._end_as_cancelled()
        if task is not None and task is not asyncio.current_task():
            await asyncio.wait([task], timeout=_CANCEL_GRACE_SECONDS)

    def obstacle_to_restoring(self) -> str:
        if self.closed:
            return f"Run {self.id} is closed, so its objects are gone."
        if self.cast.displaced:
            return f"The objects of run {self.id} now serve another run."
        return "Another restore is in progress." if self._restoring else self.still_running()

    async def restore(self, checkpoint: str, edits: Mapping[str, Any], choices: ReuseOptions = REUSE) -> None:
        if obstacle := self.obstacle_to_restoring():
            raise StepscopeError(f"Cannot restore in place. {obstacle} Rehydrate the checkpoint instead.")
        reader = Reader(self.record_store)
        checkpoint_data = reader.checkpoint_data(checkpoint)
        run, number = split_checkpoint_id(checkpoint)
        inherited = reader.lineage(read_run(self.record_store, self.id))
        if run != self.id and not any(info.id == run and first <= number <= last for info, first, last in inherited):
            raise StepscopeError(
                f"Checkpoint {checkpoint} is not in the history of run {self.id}. Rehydrate it instead."
            )
        adopted = adopt(self.cast, checkpoint_data, reader.topology(checkpoint_data), edits)
        if self.task is not None:
            await self.cancel()
            await self.restore(checkpoint, edits, choices)
            return
        writer = self.writer = self.writer or Writer(self.record_store, self.id)
        self._restoring = True
        try:
            writer.continue_from(info := read_run(self.record_store, self.id))
            branch = Branch(self.cast, writer, info.record.root, self.emit)
            await branch.fork("restore", checkpoint_data, adopted, choices)
            self.check_open()
            for request in read_requests(self.record_store, self.id):
                if request.is_open:
                    writer.add(closing(request))
            self.enter(branch, adopted.changes)
        except BaseException as error:
            # The objects may be half restored, so the old branch cannot go on with them.
            self.error = None
            self._fail_to_store(error if isinstance(error, StepscopeError) else _unexpected(error))
            raise
        finally:
            self._restoring = False

    async def close(self) -> None:
        if self.closed:
            return
        if self.task is not None:
            await self.cancel()
        if self.closed:
            return
        self.pause()
        self.closed = True
        with contextlib.suppress(ValueError):
            open_runs_of(self._manager).remove(self)
        try:
            self.release()
        finally:
            await self.cast.close()


def _unexpected(cause: BaseException) -> RunError:
    error = RunError(f"The run was stopped by an unexpected {cause!r}.", "", "".join(traceback.format_exception(cause)))
    error.__cause__ = cause
    return error


def why_stuck(joins: Mapping[str, Any]) -> str:
    return " ".join(
        f"The fan-in into {join['target']} holds messages from {', '.join(join['held'])}, but nothing is left to "
        f"come from {', '.join(source for source in join['sources'] if source not in join['held'])}."
        for join in joins.values()
    )
