"""Finds or makes the run that a script's call of a workflow belongs to."""

import asyncio
import os
from typing import Any

from agent_framework import FileCheckpointStorage

from stepscope.adapters.agent_framework import config, internals
from stepscope.adapters.agent_framework.execution import AgentFrameworkExecution, trackers
from stepscope.adapters.agent_framework.saved_checkpoints import find_saved, same_moment_as
from stepscope.adapters.agent_framework.streams import ScriptStream
from stepscope.adapters.agent_framework.workflow import AgentFrameworkWorkflow
from stepscope.adapters.common import script_threads
from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.migration import link_observed_messages
from stepscope.adapters.common.own_folder import OWN_FOLDER
from stepscope.adapters.common.scripts import running_scripts

_LAST_EXECUTION = "_stepscope_execution"
"""An attribute of a workflow's context. It keeps the script's last run of the workflow for as long as that lives."""


def _last_execution(context: Any) -> AgentFrameworkExecution | None:
    execution: AgentFrameworkExecution | None = getattr(context, _LAST_EXECUTION, None)
    return execution


async def begin(workflow: Any, is_continuation: bool, arguments: dict[str, Any]) -> internals.OnEnd:
    """A run goes on if the script answers it. A new message to the same workflow is its next turn."""
    context = internals.WorkflowHandle(workflow).context
    given = {name: item for name, item in arguments.items() if item is not None}
    given["stream"] = given.pop("streaming", False)
    last = _last_execution(context)
    if last is not None and last.stream is not None:
        await last.stream.settle()  # one that the script has left may not be closed yet
    is_attached = last is not None and trackers.get(id(context)) is last.root
    if last is not None and is_attached and is_continuation and last.run.has_lease:
        execution = last
        if config.options_in(given):
            execution.workflow.script_arguments.update(given)
            with execution.storing():
                execution.show_options(config.options_in(given))
    else:
        execution = await _capture(workflow, given)
        if last is not None and last.run.head and not is_continuation:
            with execution.storing():
                script_threads.join_as_turn(execution, script_threads.head_of(last))
    stream = ScriptStream(execution.root)
    execution.stream = stream
    return stream.ended


async def _capture(workflow: Any, arguments: dict[str, Any]) -> AgentFrameworkExecution:
    script = running_scripts[0]
    loaded = AgentFrameworkWorkflow(workflow, script.name)
    loaded.script_loop = asyncio.get_running_loop()
    loaded.script_arguments = arguments
    execution = script.capture(RunnableWorkflow(loaded, AgentFrameworkExecution))
    assert isinstance(execution, AgentFrameworkExecution)
    if execution.is_abandoned:  # Stepscope now has the objects, so the script must not touch them
        execution.context.wake()
        await asyncio.wrap_future(execution.wait_for_next_step())
    context = execution.root.handle.context
    if last := _last_execution(context):  # a child keeps the keywords of its last run
        stand_ins = {tracker.path: tracker.stand_ins for tracker in last.root.with_descendants()}
        for tracker in execution.root.with_descendants():
            tracker.stand_ins |= stand_ins.get(tracker.path, {})
    setattr(context, _LAST_EXECUTION, execution)
    execution.attach()
    with execution.storing():
        execution.show_options(config.options_in(arguments))
        if isinstance(storage := internals.storage_of(context), FileCheckpointStorage):
            execution.snapshot.about[OWN_FOLDER] = os.path.abspath(storage.storage_path)
    return execution


async def restored(context: Any, checkpoint_id: str, storage: Any) -> None:
    """The script has put a workflow at one of its own checkpoints. Join the run that saved it."""
    execution = _last_execution(context)
    if execution is None:
        return
    if execution.run.head:  # the workflow was in a run of its own, which stays where it is
        stream = execution.stream
        execution = await _capture(execution.workflow.root, dict(execution.workflow.script_arguments))
        if stream is not None:
            stream.root = execution.root
            execution.stream = stream
    theirs = await same_moment_as(checkpoint_id, storage)
    earlier = None
    with execution.storing():
        if earlier := find_saved(execution.run.record_store, theirs):
            script_threads.join_at(execution, earlier, even_if_finished=True)
    if earlier is None or execution.is_abandoned:
        return
    execution.attach()
    await execution.read_messages()
    with execution.storing():
        link_observed_messages(execution.snapshot, earlier.data)
        execution.run.end_if_done()
