"""Finds or makes the run that a script's invocation of a graph belongs to."""

import asyncio

from langgraph.types import Command

from stepscope.adapters.common import script_threads
from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.migration import link_observed_messages
from stepscope.adapters.common.scripts import CapturingScript
from stepscope.adapters.langgraph.execution import LangGraphExecution
from stepscope.adapters.langgraph.internals import LoopHandle
from stepscope.adapters.langgraph.model_streaming import STREAMS, streaming_for
from stepscope.adapters.langgraph.options import options_in
from stepscope.adapters.langgraph.workflow import LangGraphWorkflow
from stepscope.values.tree import Tree


def execution_for_script(script: CapturingScript, loop: LoopHandle) -> LangGraphExecution:
    """A run goes on if the script resumes it. A new input on its thread is its next turn."""
    is_new_input = loop.input is not None and not isinstance(loop.input, Command)
    if not is_new_input and (waiting := _waiting_execution(script, loop)):
        with waiting.storing():
            _note_streaming(waiting, loop)
        return waiting
    execution = _capture(script, loop)
    with execution.storing():
        execution.show_options(options_in(execution.workflow.arguments))
        _note_streaming(execution, loop)
        if loop.has_past and not execution.is_abandoned:
            _join(execution, loop, is_new_input=is_new_input)
    return execution


def _note_streaming(execution: LangGraphExecution, loop: LoopHandle) -> None:
    execution.snapshot.about = execution.snapshot.about | {STREAMS: streaming_for(loop.callback_handlers)}


def _thread_of(loop: LoopHandle) -> str:
    return str(loop.arguments()["config"]["configurable"].get("thread_id", ""))


def _checkpoint_id_in(frames: dict[str, Tree]) -> str:
    """LangGraph's ids grow with time, so one that `update_state` made since is greater."""
    return str(frames[""]["checkpoint"]["id"])


def _waiting_execution(script: CapturingScript, loop: LoopHandle) -> LangGraphExecution | None:
    """The one that stopped at the very checkpoint that the script resumes."""
    for execution in list(script.executions):
        is_waiting = execution.is_scripted and execution.snapshot.is_idle and not execution.run.ending
        is_here = is_waiting and isinstance(execution, LangGraphExecution)
        if is_here and _checkpoint_id_in(execution.snapshot.frames) == loop.checkpoint["id"]:
            assert isinstance(execution, LangGraphExecution)
            return execution
    return None


def _capture(script: CapturingScript, loop: LoopHandle) -> LangGraphExecution:
    workflow = LangGraphWorkflow(loop.graph, script.name)
    workflow.arguments = loop.arguments()
    workflow.is_sync = not loop.is_async
    workflow.script_loop = asyncio.get_running_loop() if loop.is_async else None
    execution = script.capture(RunnableWorkflow(workflow, LangGraphExecution))
    assert isinstance(execution, LangGraphExecution)
    execution.run.thread = _thread_of(loop)
    return execution


def _join(execution: LangGraphExecution, loop: LoopHandle, *, is_new_input: bool) -> None:
    if not execution.run.thread:
        return
    earlier = script_threads.find_in_thread(
        execution, lambda document: _checkpoint_id_in(document["resume"]["frames"]) <= loop.loaded_id
    )
    if earlier is None:
        return
    execution.workflow.learn_from(earlier.topology)
    if is_new_input:
        script_threads.join_as_turn(execution, earlier)
    else:
        script_threads.join_at(execution, earlier)
        execution.observe_due_messages()
        link_observed_messages(execution.snapshot, earlier.data)
