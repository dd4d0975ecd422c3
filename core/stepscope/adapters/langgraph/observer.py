"""Finds out whose run a LangGraph loop or task belongs to. Those of nobody's are left alone."""

import asyncio
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.execution import current_call
from stepscope.adapters.common.scripts import running_scripts
from stepscope.adapters.common.snapshot import NodeCall
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.execution import LangGraphExecution
from stepscope.adapters.langgraph.internals import LoopHandle, Waits
from stepscope.adapters.langgraph.invocation import GraphInvocation, is_call
from stepscope.adapters.langgraph.saver import SnapshotSaver
from stepscope.adapters.langgraph.workflow import LangGraphWorkflow


class LangGraphObserver:
    """The receiver of LangGraph's hooks, which passes each on to the run that it belongs to."""

    def __init__(self) -> None:
        self._invocations: dict[int, GraphInvocation] = {}
        """Those that are running, by their loop."""
        self._parents: dict[NodeCall, GraphInvocation] = {}
        self._stand_in = InMemorySaver()

    def before_tasks(self, loop: LoopHandle) -> Waits:
        invocation = self._invocations.get(loop.key)
        if invocation is None:
            yield from self._settle_unread(loop)
            invocation = self._invocation_for(loop)
        if invocation is not None:
            self._invocations[loop.key] = invocation
            yield from invocation.before_tasks(loop)

    def at_exit(self, loop: LoopHandle, error: BaseException | None) -> Waits:
        if (invocation := self._invocations.pop(loop.key, None)) is not None:
            yield from invocation.at_exit(loop, error)

    def _settle_unread(self, loop: LoopHandle) -> Waits:
        """A script may stop reading a stream at an interrupt, and answer before that stream is closed."""
        is_answer = isinstance(loop.input, Command) and not isinstance(loop.checkpointer, SnapshotSaver)
        for invocation in list(self._invocations.values()) if is_answer else ():
            if invocation.parent is None and invocation.loop.checkpoint["id"] == loop.checkpoint["id"]:
                yield from self.at_exit(invocation.loop, GraphInterrupt())

    def _invocation_for(self, loop: LoopHandle) -> GraphInvocation | None:
        if (inside := current_call.get()) is not None:
            parent = self._parents.get(inside[1])
            if parent is None or not loop.is_nested:
                return None
            with parent.execution.storing():
                parent.execution.workflow.learn_graph(inside[1].executor, loop.graph)
            return GraphInvocation(parent.execution, loop, parent, inside[1].executor)
        if isinstance(loop.checkpointer, SnapshotSaver) and isinstance(loop.checkpointer.execution, LangGraphExecution):
            return None if loop.is_nested else GraphInvocation(loop.checkpointer.execution, loop)
        return GraphInvocation(self._scripts_execution(loop), loop) if running_scripts and not loop.is_nested else None

    def _scripts_execution(self, loop: LoopHandle) -> LangGraphExecution:
        """A run goes on if the script resumes it just where it stopped. Anything else is a new run."""
        for execution in list(running_scripts[0].executions):
            waits = execution.is_scripted and execution.snapshot.is_idle and not execution.run.ending
            if waits and isinstance(execution, LangGraphExecution) and execution.stands_at(loop.checkpoint["id"]):
                return execution
        workflow = LangGraphWorkflow(loop.graph, running_scripts[0].name)
        workflow.arguments = loop.arguments()
        workflow.is_sync = not loop.is_async
        workflow.script_loop = asyncio.get_running_loop() if loop.is_async else None
        captured = running_scripts[0].capture(RunnableWorkflow(workflow, LangGraphExecution))
        assert isinstance(captured, LangGraphExecution)
        return captured

    def _node_call_for(self, task: Any) -> tuple[GraphInvocation, NodeCall] | None:
        invocation = next((each for each in list(self._invocations.values()) if each.tasks.get(task.id) is task), None)
        if invocation is None:
            return None
        execution = invocation.execution
        if is_call(task):
            execution.report_output("event", f"task {task.name}")
            return None

        def hear(chunk: Any) -> None:
            execution.report_output("stream", chunk) if isinstance(chunk, str) else execution.report_output(
                "event", "custom", execution.codec.encode(chunk)
            )

        internals.listen_to_stream(task, hear)
        node_call = invocation.node_call_for(task)
        self._parents[node_call] = invocation
        return invocation, node_call

    def run_task(self, task: Any, run: Any) -> Any:
        if (found := self._node_call_for(task)) is None:
            return run()
        try:
            with found[0].execution.tracking(found[1]):
                return run()
        finally:
            del self._parents[found[1]]

    async def await_task(self, task: Any, running: Any) -> Any:
        if (found := self._node_call_for(task)) is None:
            return await running
        try:
            return await found[0].execution.run_node(found[1], running)
        finally:
            del self._parents[found[1]]

    def checkpointer_for(self, checkpointer: Any) -> Any:
        """While a script is run again, what it writes stays in memory."""
        is_lasting = isinstance(checkpointer, BaseCheckpointSaver) and type(checkpointer) not in (
            InMemorySaver,
            SnapshotSaver,
        )
        return self._stand_in if is_lasting and running_scripts and running_scripts[0].is_replay else checkpointer
