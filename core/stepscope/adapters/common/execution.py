"""One pass of a framework through a run: from its start, or from a checkpoint, until it ends or is given up."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Self

from msgspec.structs import replace

from stepscope.adapters.common.calls import FrameworkCalls
from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.node_failures import NodeFailures
from stepscope.adapters.common.recording import add_snapshot
from stepscope.adapters.common.requests import FrameworkRequests
from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall
from stepscope.adapters.common.undeclared import VariableWatch
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.adapters.common.workflow_thread import JobRunner
from stepscope.errors import StoreError, ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Failure, Note, Status
from stepscope.runtime.branch import Branch
from stepscope.runtime.events import RunError
from stepscope.runtime.failures import failure_of
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.lines.tracing import trace_this_thread
from stepscope.runtime.lines.variables.failure_frames import with_frames
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.notes import NoteCollector, current_collector, output_listener
from stepscope.runtime.options import Options, stored_form, without_options
from stepscope.values.display import plain
from stepscope.values.tree import Tree, storable_text

driven_execution: ContextVar["FrameworkExecution | None"] = ContextVar("driven_execution", default=None)
"""The execution that Stepscope itself has started in this context."""
current_call: ContextVar["tuple[FrameworkExecution, NodeCall] | None"] = ContextVar("current_call", default=None)
"""The node whose code runs in this context. By it a hook, deep within a framework, knows whose run it is in."""


@contextlib.contextmanager
def containing_exit() -> Iterator[None]:
    """A node's SystemExit would end the event loop, which only a script's own may suffer."""
    try:
        yield
    except SystemExit as exit:
        if (inside := current_call.get()) is None or inside[0].is_scripted:
            raise
        raise RuntimeError(f"it called sys.exit({exit.code!r})").with_traceback(exit.__traceback__) from None


class FrameworkExecution(ABC):
    """One pass of a framework through a run: from its start or from a checkpoint, until it ends or is abandoned.

    The framework runs for real. Its hooks keep `snapshot` up to date, and call `record` when a step ends.
    They run on the framework's threads, so all that touches the run holds the gate's lock, through `storing`.
    """

    branch: Branch
    """From its first checkpoint on, or from the one that it goes back to."""
    variable_watch: VariableWatch

    def __init__(
        self, workflow: FrameworkWorkflow, context: "ExecutionContext[FrameworkExecution]", run: RunLifecycle
    ) -> None:
        self.workflow = workflow
        self.context = context
        self.codec = workflow.codec
        self.run = run
        self.snapshot = FrameworkSnapshot(workflow.topology, about={"framework": workflow.framework.extra})
        self.run_arguments: dict[str, Any] = {}
        """The keywords that the run's options give to the framework's own method for running."""
        self.is_scripted = False
        """Whether a script drives it, and answers its requests."""
        self.was_scripted = False
        self.is_original = True
        """Whether it is the first branch of a run that was started."""
        self.is_driven = False
        """Whether Stepscope itself has the framework running."""
        self.is_abandoned = False
        self.context_variables: Sequence[tuple[ContextVar[Any], Any]] = ()
        """To set in the task that runs the framework."""
        self.thread: JobRunner | None = None
        """As in RunnableWorkflow."""
        self.refusal: Failure | None = None
        """Why it never got to step 0."""
        self.requests = FrameworkRequests(self)
        self.calls = FrameworkCalls(self)
        self.around_node: Callable[[NodeCall], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
        """Lets an audit follow each node's code."""
        self._tasks: dict[object, asyncio.Task[Any]] = {}
        """What `abandon` cancels: the drive, and each node's call."""
        self._failures = NodeFailures()
        for warning in (*workflow.framework.warnings(), *workflow.warnings()):
            self.warn(warning)

    def successor(self) -> Self:
        """A new pass through the same run, with the same objects."""
        new = type(self)(self.workflow, self.context, self.run)
        new.context_variables = self.context_variables
        new.thread = self.thread
        return new

    @abstractmethod
    async def begin(self, message: Any) -> None:
        """Run the framework from the input until it stops."""

    @abstractmethod
    async def load_checkpoint(self, document: CheckpointDocument) -> None:
        """Put the workflow's objects, and the snapshot's messages and requests, where a checkpoint has them."""

    async def begin_turn(self, document: CheckpointDocument, message: Any) -> None:
        """As `begin`, but with the state of the checkpoint at which the last turn ended. The snapshot has that."""
        await self.load_checkpoint(document)
        await self.begin(message)

    @abstractmethod
    async def continue_run(self, answers: dict[str, Any]) -> None:
        """Run the framework from where the snapshot stands until it stops. Answers are by the framework's ids."""

    @abstractmethod
    def answer_for(self, id: str, given: Any) -> Any:
        """Convert a person's answer. Raises ValueRefused."""

    def check_answer_to(self, id: str, value: Any) -> None:  # noqa: B027
        """Raise ValueRefused if a request no longer takes an answer that was accepted earlier."""

    def show_options(self, options: Options) -> None:
        """Make the next checkpoints have these."""
        about = without_options(self.snapshot.about)
        self.snapshot.about = about | stored_form(options, self.workflow.option_schemas())

    def note_scripts_edit(self) -> None:
        """Add a checkpoint, if the script has changed the state since the last one."""
        if self.is_scripted and plain(self.snapshot.shared) != plain(self.branch.document["shared"]):
            self.snapshot.topology = self.workflow.topology
            add_snapshot(self.branch, self.snapshot, "edit", "the script changed the state")

    def warn(self, text: str) -> None:
        with self.context.gate.lock:
            if text not in self.snapshot.warnings:
                self.snapshot.warnings = [*self.snapshot.warnings, text]

    def _wait_at_gate(self, record: Callable[[], None] | None) -> Future[None]:
        gate = self.context.gate
        with gate.lock:
            if self.is_scripted and (inside := current_call.get()):  # it stands still as soon as its nested graph does
                self._tasks.pop(inside[1], None)
            if self.run.head and not self.is_abandoned and not self.run.ending:
                with self.storing():
                    if self.run.end_if_at_limit():
                        self.abandon()
            if not self.is_abandoned:
                return gate.wait(self, record)
        if self.is_scripted:
            return gate.wait_forever()
        future: Future[None] = Future()
        future.cancel()
        return future

    def wait_for_next_step(self) -> Future[None]:
        """Done when the next step may begin."""
        return self._wait_at_gate(None)

    def record(self, update: Callable[[], None]) -> Future[None]:
        """Done when `update` has brought the snapshot up to date, and that is stored as a checkpoint."""
        inside = current_call.get()
        is_within_node = inside is not None and inside[0] is self

        def commit() -> None:
            with self.storing():
                update()
                self._failures.note_checkpoint(is_within_node=is_within_node)
                self._commit()

        return self._wait_at_gate(commit)

    @contextlib.contextmanager
    def storing(self) -> Iterator[None]:
        """Frameworks swallow errors, or would show them to the user's code, so a failure here ends the run."""
        with self.context.gate.lock:
            try:
                yield
            except Exception as error:
                cause = error if isinstance(error, StoreError) else _not_recorded(error)
                failure = replace(failure_of("", error), type="", message=str(cause))
                self.refusal = None if self.run.head else failure
                self.run.fail_to_store(cause, failure)
                self.abandon()

    def _commit(self) -> None:
        run = self.run
        snapshot = self.snapshot
        snapshot.topology = self.workflow.topology
        for warning in self.codec.warnings:
            self.warn(warning)
        if run.head:
            self.calls.before_commit(snapshot.node_calls)
            add_snapshot(self.branch, snapshot, "step")
        else:
            run.create(snapshot.topology.name, self.context.target)
            self.branch = run.start_branch(self.context.redo)
            add_snapshot(self.branch, snapshot, "start")
            run.enter(self.branch, run.changes, at_rest=False)
            self.calls.store_calls_before_run()
        if not self.is_scripted:
            self.requests.open()
        if not run.end_if_done():
            run.set_status(Status.WAITING if snapshot.is_idle else Status.RUNNING)
        self.context.make_current(self, run.id)

    def stopped_by(self, error: BaseException) -> None:
        """The framework gave up with this error."""
        if self.is_abandoned or self.run.ending:
            return
        if not isinstance(error, (Exception, SystemExit)):
            if not self.snapshot.is_idle:
                with self.storing():
                    self.run.end(Status.CANCELLED)
                self.context.wake()
            return
        raised, failure = self._failures.origin_of(error)
        if self.run.head:
            failure = with_frames(failure, raised)
        else:
            self.refusal = self.refusal or failure
        with self.storing():
            self.run.fail([failure])
        self.context.wake()

    def report_output(self, kind: str, text: str, data: Tree = None) -> None:
        """Streamed text or an event, from the node whose code runs."""
        if text and (collector := current_collector.get()) is not None:
            collector.add(kind, text, data)
            self._on_output(collector.executor, Note(kind, text, data))

    def show_streamed(self, text: str) -> None:
        """A piece of a model's answer. It is not stored, since the whole answer will be."""
        if text and (collector := current_collector.get()) is not None:
            self._on_output(collector.executor, Note("stream", storable_text(text)))

    def _on_output(self, executor: str, note: Note) -> None:
        if not self.is_abandoned:
            self.context.send_output(OutputChunk(self.run.step + 1, executor, note))

    @contextlib.contextmanager
    def tracking(self, node_call: NodeCall) -> Iterator[None]:
        """Around a node's code."""
        collector = NoteCollector(node_call.executor)
        clock = self.context.gate.clock
        call_token = current_call.set((self, node_call))
        collector_token = current_collector.set(collector)
        listener_token = output_listener.set(self._on_output)
        node_call.began = clock()
        trace_this_thread()
        try:
            watching = self.variable_watch.watching(node_call, collector)
            with self.around_node(node_call), watching, self.calls.recording(node_call):
                yield
        except Exception as error:
            failure = failure_of(node_call.executor, error, node_call.observed_message.value, collector.notes())
            self._failures.add(error, failure)
            raise
        finally:
            node_call.took = clock() - node_call.began
            node_call.notes = collector.notes()
            collector.end()
            current_call.reset(call_token)
            current_collector.reset(collector_token)
            output_listener.reset(listener_token)

    async def run_node(self, node_call: NodeCall, code: Coroutine[Any, Any, Any]) -> Any:
        """Await a node's code. If the execution is abandoned, it is cancelled, but a script does not get to know."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks[node_call] = task
        try:
            with self.tracking(node_call), containing_exit():
                return await code
        finally:
            self._tasks.pop(node_call, None)
            if self.is_abandoned and self.is_scripted:
                self.context.wake()
                with contextlib.suppress(asyncio.CancelledError):  # code that blocked its loop gets that only now
                    await asyncio.wrap_future(self.context.gate.wait_forever())
                await asyncio.wrap_future(self.context.gate.wait_forever())

    def is_awaiting(self, node_call: NodeCall) -> bool:
        """Whether the node's code is async, and has not ended."""
        return node_call in self._tasks

    def drive(self, code: Callable[[], Coroutine[Any, Any, None]], loop: asyncio.AbstractEventLoop) -> None:
        """Run the framework as a task on `loop`, which may belong to another thread."""

        async def running() -> None:
            for variable, value in self.context_variables:
                variable.set(value)
            driven_execution.set(self)
            head = self.run.head
            try:
                if not self.is_abandoned:
                    await code()
                if self.run.head == head and not self.run.ending:
                    raise ValueRefused(f"{self.workflow.framework.name} stopped without taking a step.")
            except (Exception, SystemExit) as error:
                self.stopped_by(error)

        def ended(task: "asyncio.Task[None]") -> None:
            if task.cancelled():
                self.stopped_by(asyncio.CancelledError())
            del self._tasks[self]
            self.is_driven = False
            self.context.wake()

        def create() -> None:
            task = loop.create_task(running())
            self._tasks[self] = task
            task.add_done_callback(ended)

        self.is_driven = True
        self.was_scripted = False
        loop.call_soon_threadsafe(create)

    @property
    def is_still_running(self) -> bool:
        return self.is_driven or bool(self._tasks)

    def abandon(self) -> None:
        """Nothing more of it is recorded. A script stays where it is, so that what it has opened stays open."""
        with self.context.gate.lock:
            if not self.is_abandoned:
                self.is_abandoned = True
                self.context.gate.remove_waiters(self, freeze=self.is_scripted)
                self.calls.release()
                for task in set(self._tasks.values()):
                    with contextlib.suppress(RuntimeError):  # its loop has closed
                        task.get_loop().call_soon_threadsafe(task.cancel)
        self.context.wake()


ExecutionType = Callable[[Any, ExecutionContext[FrameworkExecution], RunLifecycle], FrameworkExecution]
"""A framework's subclass of FrameworkExecution, which takes that framework's kind of workflow."""


def _not_recorded(error: Exception) -> RunError:
    cause = RunError(f"Stepscope could not record this step: {failure_of('', error)}")
    cause.__cause__ = error
    return cause
