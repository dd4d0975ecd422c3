"""Finds the run that a LangGraph loop or task belongs to. Those that belong to none are left alone."""

import copy
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from stepscope.adapters.common.calls import note_retry
from stepscope.adapters.common.execution import current_call
from stepscope.adapters.common.scripts import running_scripts
from stepscope.adapters.common.snapshot import NodeCall
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.execution import LangGraphExecution
from stepscope.adapters.langgraph.internals import LoopHandle, Waits
from stepscope.adapters.langgraph.invocation import GraphInvocation, is_task_call
from stepscope.adapters.langgraph.saver import SnapshotSaver
from stepscope.adapters.langgraph.script_threads import execution_for_script


class LangGraphObserver:
    """The receiver of LangGraph's hooks, which passes each on to the run that it belongs to.

    LangGraphHooks says on which thread and in which order they are called.
    """

    def __init__(self) -> None:
        self._invocations: dict[int, GraphInvocation] = {}
        """Those that are running, by their loop."""
        self._parents: dict[NodeCall, GraphInvocation] = {}
        self._memory_saver = InMemorySaver()

    def before_tasks(self, loop: LoopHandle) -> Waits:
        invocation = self._invocations.get(loop.key)
        if invocation is None:
            yield from self._end_unread_streams(loop)
            invocation = self._invocation_for(loop)
        if invocation is not None:
            self._invocations[loop.key] = invocation
            yield from invocation.before_tasks(loop)

    def at_exit(self, loop: LoopHandle, error: BaseException | None) -> Waits:
        if (invocation := self._invocations.pop(loop.key, None)) is not None:
            yield from invocation.at_exit(loop, error)

    def _end_unread_streams(self, loop: LoopHandle) -> Waits:
        """A script may stop reading a stream at an interrupt, and answer before that stream is closed."""
        is_answer = isinstance(loop.input, Command) and not isinstance(loop.checkpointer, SnapshotSaver)
        if not is_answer:
            return
        for invocation in list(self._invocations.values()):
            if invocation.parent is None and invocation.loop.checkpoint["id"] == loop.checkpoint["id"]:
                yield from self.at_exit(invocation.loop, GraphInterrupt())

    def _invocation_for(self, loop: LoopHandle) -> GraphInvocation | None:
        """A graph is invoked by a node, by Stepscope, by a script, or by other code, which is not tracked."""
        if (inside := current_call.get()) is not None:
            _, node_call = inside
            parent = self._parents.get(node_call)
            if parent is None or not loop.is_nested:
                return None
            with parent.execution.storing():
                parent.execution.workflow.learn_graph(node_call.executor, loop.graph)
            return GraphInvocation(parent.execution, loop, parent, node_call)
        if loop.is_nested:
            return None
        if isinstance(loop.checkpointer, SnapshotSaver) and isinstance(loop.checkpointer.execution, LangGraphExecution):
            return GraphInvocation(loop.checkpointer.execution, loop)
        if running_scripts:
            return GraphInvocation(execution_for_script(running_scripts[0], loop), loop)
        return None

    def _invocation_with(self, task: Any) -> GraphInvocation | None:
        # A copy, since other threads add and remove invocations meanwhile.
        return next((each for each in list(self._invocations.values()) if each.tasks.get(task.id) is task), None)

    def _node_call_for(self, task: Any) -> tuple[GraphInvocation, NodeCall] | None:
        invocation = self._invocation_with(task)
        if invocation is None:
            return None
        execution = invocation.execution
        if is_task_call(task):
            execution.report_output("event", f"task {task.name}")
            return None

        def on_chunk(chunk: Any) -> None:
            if isinstance(chunk, str):
                execution.report_output("stream", chunk)
            else:
                execution.report_output("event", "custom", execution.codec.encode(chunk))

        internals.listen_to_stream(task, on_chunk)
        node_call = invocation.node_call_for(task)
        self._parents[node_call] = invocation
        return invocation, node_call

    def run_task(self, task: Any, run: Any) -> Any:
        found = self._node_call_for(task)
        if found is None:
            return run()
        invocation, node_call = found
        try:
            with invocation.execution.tracking(node_call):
                return run()
        finally:
            del self._parents[node_call]

    async def await_task(self, task: Any, running: Any) -> Any:
        found = self._node_call_for(task)
        if found is None:
            return await running
        invocation, node_call = found
        try:
            return await invocation.execution.run_node(node_call, running)
        finally:
            del self._parents[node_call]

    def before_retry(self, task: Any) -> None:
        if self._invocation_with(task) is not None and not is_task_call(task):
            note_retry()

    def checkpointer_for(self, checkpointer: Any) -> Any:
        """While a script is run again, what it writes stays in memory."""
        is_in_memory = type(checkpointer) in (InMemorySaver, SnapshotSaver)
        is_persistent = isinstance(checkpointer, BaseCheckpointSaver) and not is_in_memory
        if is_persistent and running_scripts and running_scripts[0].is_replay:
            saver = copy.copy(self._memory_saver)  # it shares the checkpoints
            saver.serde = checkpointer.serde
            return saver
        return checkpointer
