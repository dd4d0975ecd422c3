"""Finds or makes the run that a script's call of a `@workflow` function belongs to."""

import asyncio
from typing import Any

from stepscope.adapters.agent_framework import config
from stepscope.adapters.agent_framework.functional.execution import FunctionExecution
from stepscope.adapters.agent_framework.functional.workflow import FunctionWorkflow
from stepscope.adapters.common import script_threads
from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.common.own_folder import OWN_FOLDER
from stepscope.adapters.common.scripts import CapturingScript
from stepscope.history.document import CheckpointDocument
from stepscope.history.reader import Reader

_GIVEN_EACH_TIME = ("message", "responses", "checkpoint_id", "checkpoint_storage", "streaming")


def execution_for_script(script: CapturingScript, root: Any, keywords: dict[str, Any]) -> FunctionExecution:
    """A run goes on if the script answers it, or gives one of its checkpoints. A new message is a new run."""
    checkpoint = keywords.get("checkpoint_id")
    if checkpoint is None and keywords.get("responses") and (waiting := _waiting_execution(script, root)):
        return waiting
    workflow = FunctionWorkflow(root)
    workflow.script_loop = asyncio.get_running_loop()
    workflow.script_arguments = {name: value for name, value in keywords.items() if name not in _GIVEN_EACH_TIME}
    workflow.script_arguments["stream"] = keywords.get("streaming", False)
    execution = script.capture(RunnableWorkflow(workflow, FunctionExecution))
    assert isinstance(execution, FunctionExecution)
    execution.run.thread = f"@workflow {root.name}"
    with execution.storing():
        execution.show_options(config.options_in(workflow.script_arguments))
        if (storage := keywords.get("checkpoint_storage")) and storage.folder:
            execution.snapshot.about[OWN_FOLDER] = storage.folder
        if checkpoint is not None and not execution.is_abandoned:
            _join(execution, checkpoint)
    return execution


def _waiting_execution(script: CapturingScript, root: Any) -> FunctionExecution | None:
    for each in reversed(list(script.executions)):
        if isinstance(each, FunctionExecution) and each.workflow.root is root:
            return each if each.snapshot.is_idle and not each.run.ending else None
    return None


def _saved_in(document: CheckpointDocument) -> list[str]:
    saved: list[str] = document["resume"]["frames"][""].get("saved", [])
    return saved


def _join(execution: FunctionExecution, checkpoint: str) -> None:
    earlier = script_threads.find_in_thread(execution, lambda document: checkpoint in _saved_in(document))
    if earlier is None:
        return
    document = earlier.data.document
    is_at_requests = bool(document["requests"]) and checkpoint == _saved_in(document)[-1]
    if document["resume"]["idle"] and not is_at_requests:  # ours has the function's end too, which comes again
        parent = earlier.data.record.parent or ""
        earlier = script_threads.read_earlier(Reader(execution.run.record_store), earlier.run, parent)
    execution.workflow.learn_from(earlier.topology)
    script_threads.join_at(execution, earlier)
    execution.observe_messages_in_flight()
