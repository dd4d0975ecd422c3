"""Keeps the tasks that finished in a step which failed. When a thread goes on, LangGraph does not run them again."""

from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.langgraph.channels import HANDLED, RESUME, is_result
from stepscope.errors import ValueRefused
from stepscope.history.records import CallRecord, HandlerCall
from stepscope.values.tree import Tree


def store_finished_tasks(execution: FrameworkExecution) -> None:
    """A step that failed has no checkpoint, so each graph's finished tasks get a record of their own."""
    writer = execution.run.writer
    first_number = len(writer.finished_calls())
    for number, (namespace, frame) in enumerate(execution.snapshot.frames.items(), first_number):
        if writes := _finished_writes(frame):
            kept = {
                "namespace": namespace,
                "checkpoint": frame["checkpoint"]["id"],
                "writes": writes,
                "notes": frame.get("notes", {}),
                "uses": frame.get("uses", {}),
            }
            writer.store_call(CallRecord(HandlerCall(frame["path"], delivery=number), [kept]))


def _finished_writes(frame: Tree) -> list[Tree]:
    finished = {task for task, channel, _ in frame["writes"] if is_result(channel) or channel == HANDLED}
    nodes = {task["id"] for task in frame["tasks"]}
    # A @task that took an answer runs again, since that answer may be corrected.
    finished -= {task for task, channel, _ in frame["writes"] if channel == RESUME and task not in nodes}
    return [each for each in frame["writes"] if each[0] in finished]


def reuse_finished_tasks(execution: FrameworkExecution) -> None:
    """Put them among the snapshot's writes. A fork has none, so it takes the whole step again."""
    if not execution.branch.is_resumed:
        return
    with execution.storing():
        frames = execution.snapshot.frames
        for record in execution.run.writer.finished_calls():
            (kept,) = record.sends
            frame = frames.get(kept["namespace"])
            if frame is None or frame["checkpoint"]["id"] != kept["checkpoint"]:
                continue
            try:
                execution.codec.decode(kept["writes"])
            except ValueRefused:  # only running the tasks again can make their results
                continue
            finished = {task for task, _, _ in kept["writes"]}
            writes = [each for each in frame["writes"] if each[0] not in finished] + kept["writes"]
            frames[kept["namespace"]] = frame | {"writes": writes, "notes": kept["notes"], "uses": kept.get("uses", {})}
