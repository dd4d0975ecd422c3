"""The adapter for a named workflow of another framework."""

import asyncio
from typing import Any, NamedTuple

from msgspec import UNSET

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import ExecutionType, FrameworkExecution
from stepscope.adapters.common.run import FrameworkRun
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.errors import StoreError, ValueRefused
from stepscope.history.document import CheckpointData
from stepscope.history.effects import ReuseOptions
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import RunInfo
from stepscope.runtime.adapter import WorkflowAdapter
from stepscope.runtime.failures import located
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadResult, Stamps
from stepscope.values.tree import MISSING


class RunnableWorkflow(NamedTuple):
    """A framework's workflow, with the class that runs it."""

    workflow: FrameworkWorkflow
    execution_type: ExecutionType

    def add_execution(self, context: ExecutionContext[FrameworkExecution], run: RunLifecycle) -> FrameworkExecution:
        execution = self.execution_type(self.workflow, context, run)
        context.executions.append(execution)
        return execution


class FrameworkAdapter(WorkflowAdapter):
    """The WorkflowAdapter of a workflow that Stepscope itself starts on another framework."""

    def __init__(self, runnable: RunnableWorkflow, target: str, files: Stamps, listener: Listener) -> None:
        self._runnable = runnable
        self._target = target
        self._listener = listener
        workflow = runnable.workflow
        try:
            default = workflow.codec.encode(workflow.input_of(MISSING))
        except ValueRefused:
            default = UNSET
        framework = workflow.framework
        self.description = LoadResult(workflow.topology, files, default, framework.cannot(), framework.warnings())

    async def start(self, record_store: RecordStore, input: Any, limit: int, reuse: ReuseOptions) -> FrameworkRun:
        """Step 0 is the framework's own first checkpoint, so it runs until it has stored that."""
        workflow = self._runnable.workflow
        message = workflow.input_of(input)
        context = ExecutionContext[FrameworkExecution](self._target, self._listener)
        execution = self._runnable.add_execution(context, RunLifecycle(record_store, limit))
        live = FrameworkRun(context)
        context.gate.open(1)
        execution.drive(lambda: execution.begin(message), context.loop)
        try:
            await context.until(lambda: not execution.is_driven or context.gate.is_holding)
        except asyncio.CancelledError:
            await live.close()  # the framework runs in a task of its own, which would wait at the gate for good
            raise
        error = execution.run.error
        if error is not None and isinstance(error.__cause__, StoreError) and not execution.run.head:
            raise error.__cause__
        if execution.refusal is not None or context.current is None:
            cause = located(execution.refusal) if execution.refusal else "it was cancelled"
            raise ValueRefused(f"{workflow.topology.name} cannot start with that input: {cause}")
        live.rest()
        return live

    async def new_live_run(self, run: RunLifecycle, checkpoint: CheckpointData, origin: RunInfo) -> FrameworkRun:
        context = ExecutionContext[FrameworkExecution](self._target, self._listener)
        context.current = self._runnable.add_execution(context, run)
        return FrameworkRun(context)

    async def close(self) -> None:
        await self._runnable.workflow.close()
