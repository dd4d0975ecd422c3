"""The adapter for a named workflow of another framework."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from msgspec import UNSET

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import ExecutionType, FrameworkExecution
from stepscope.adapters.common.replay.instances import LoadedWorkflow
from stepscope.adapters.common.replay.made_up import MadeUpValues
from stepscope.adapters.common.replay.replayer import FrameworkReplayer
from stepscope.adapters.common.run import FrameworkRun
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.adapters.common.workflow_thread import JobRunner
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointData
from stepscope.history.effects import ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import RunInfo
from stepscope.runtime.adapter import WorkflowAdapter
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadError, LoadResult, Stamps
from stepscope.runtime.options import NO_OPTIONS, GivenOptions, options_for
from stepscope.values.tree import MISSING


class RunnableWorkflow(NamedTuple):
    """A framework's workflow, with the class that runs it."""

    workflow: FrameworkWorkflow
    execution_type: ExecutionType
    warnings: Sequence[str] = ()
    """About its project."""
    context_variables: Sequence[tuple[ContextVar[Any], Any]] = ()
    """Those that its module and its factory set, with their values."""
    thread: JobRunner | None = None
    """Where its module was imported, if that has nothing async. A framework that can, runs it there."""

    def add_execution(self, context: ExecutionContext[FrameworkExecution], run: RunLifecycle) -> FrameworkExecution:
        execution = self.execution_type(self.workflow, context, run)
        execution.context_variables = self.context_variables
        execution.thread = self.thread
        for warning in self.warnings:
            execution.warn(warning)
        context.executions.append(execution)
        return execution

    def for_audit(self, files: Iterable[str] = (), options: GivenOptions = NO_OPTIONS) -> LoadedWorkflow:
        def new_live_run(run: RunLifecycle, checkpoint: CheckpointData) -> FrameworkRun:
            context = ExecutionContext[FrameworkExecution]("", lambda chunk: None)
            context.current = self.add_execution(context, run)
            return FrameworkRun(context, options)

        return LoadedWorkflow(self.workflow, new_live_run, files)


class FrameworkAdapter(WorkflowAdapter):
    """The WorkflowAdapter of a workflow that Stepscope itself starts on another framework."""

    def __init__(
        self, runnable: RunnableWorkflow, target: str, files: Stamps, listener: Listener, run_id: str, load: "Loader"
    ) -> None:
        """`run_id` is for the run that `start` makes. `load` loads the target again."""
        self._load = load
        self._run_id = run_id
        self._runnable = runnable
        self._target = target
        self._listener = listener
        self._options = NO_OPTIONS
        workflow = runnable.workflow
        try:
            default = workflow.codec.encode(workflow.input_of(MISSING))
        except ValueRefused:
            default = UNSET
        framework = workflow.framework
        self.description = LoadResult(
            workflow.topology,
            files,
            default,
            framework.cannot(),
            framework.warnings(),
            option_schemas=workflow.option_schemas(),
            framework=f"{framework.name} {framework.version}",
            enums=workflow.codec.names.enums(),
        )

    def use_options(self, options: GivenOptions) -> None:
        self._options = options

    async def start(self, record_store: RecordStore, input: Any, limit: int, reuse: ReuseOptions) -> FrameworkRun:
        context = ExecutionContext[FrameworkExecution](self._target, self._listener)
        context.redo = reuse.redo
        live = FrameworkRun(context, self._options)
        run = RunLifecycle(record_store, limit, self._run_id)
        await live.start(self._runnable.add_execution(context, run), input)
        return live

    async def new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> FrameworkRun:
        context = ExecutionContext[FrameworkExecution](self._target, self._listener)
        context.current = self._runnable.add_execution(context, run)
        return FrameworkRun(context, self._options)

    def new_replayer(self) -> FrameworkReplayer:
        return FrameworkReplayer(self)

    async def load_for_audit(self, checkpoint: CheckpointData, root: str) -> LoadedWorkflow:
        """New objects, even the first time: the audit must see who makes the ids that they are built with.

        A process for one replay has seen that already, so its first objects do if they were built for this run.
        """
        given = GivenOptions(options_for(self._options, checkpoint.document), thread=root)
        if MadeUpValues.since_start and self.built_with in (None, given.new) and self.built_for in (None, root):
            return self.for_audit()
        await self.close()
        try:
            adapter = await self._load(given)
        except LoadError as error:
            raise StepscopeError(f"{error}\nTo get fresh objects, an audit imports it more than once.") from error
        adapter.use_options(self._options)
        return adapter.for_audit()

    def for_audit(self) -> LoadedWorkflow:
        return self._runnable.for_audit(self.description.files, self._options)

    async def close(self) -> None:
        await self._runnable.workflow.close()


Loader = Callable[[GivenOptions], Awaitable[FrameworkAdapter]]
