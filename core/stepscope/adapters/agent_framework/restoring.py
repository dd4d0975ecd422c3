"""Rebuilds the framework's own objects from a snapshot."""

from typing import Any

from agent_framework import WorkflowEvent

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.agent_framework.checkpoint_format import CHILD, frame_of
from stepscope.adapters.agent_framework.tracker import WorkflowTracker
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.values.tree import Tree


def _request(tracker: WorkflowTracker, entry: Tree) -> Any:
    if entry is None:
        return None
    decode = tracker.execution.codec.decode
    return WorkflowEvent.request_info(entry["id"], entry["source"], decode(entry["data"]), decode(entry["type"]))


def _messages(tracker: WorkflowTracker, entries: Tree) -> list[Any]:
    decode = tracker.execution.codec.decode
    return [
        internals.new_message(decode(each["data"]), each["source"], each["target"], _request(tracker, each["request"]))
        for each in entries
    ]


def _frame(tracker: WorkflowTracker) -> Tree:
    return tracker.execution.snapshot.frames.get(tracker.path) or frame_of(0, None, [], {}, [], {})


async def restore(root: WorkflowTracker, arguments: dict[str, Tree]) -> None:
    """Put a workflow and its children where the snapshot has them. `arguments` has the keywords of each one's run."""
    for tracker in root.with_descendants():
        tracker.handle.release()
    await root.handle.restore(_checkpoint_of(root, arguments))
    for tracker in root.with_descendants():
        held = {
            key: {source: _messages(tracker, some) for source, some in by_source.items()}
            for key, by_source in _frame(tracker)["held"].items()
        }
        tracker.handle.hold(held)


def _checkpoint_of(tracker: WorkflowTracker, arguments: dict[str, Tree]) -> Any:
    """The framework's checkpoint of a workflow, which contains those of its children."""
    snapshot = tracker.execution.snapshot
    decode = tracker.execution.codec.decode
    frame = _frame(tracker)
    states: dict[str, dict[str, Any]] = {}
    for at, executor in tracker.executors.items():
        if at in snapshot.state and at not in frame["unsaved"]:
            states[executor.id] = {key: decode(tree) for key, tree in snapshot.state[at].items() if key != NOT_RESTORED}
        if at in tracker.children:
            states.setdefault(executor.id, {})[CHILD] = _checkpoint_of(tracker.children[at], arguments)
    objects = frame | {
        "messages": _messages(tracker, frame["messages"]),
        "requests": {entry["id"]: _request(tracker, entry) for entry in frame["requests"]},
    }
    trees = snapshot.shared.get(tracker.path, {}) | arguments.get(tracker.path, {})
    values = {key: decode(tree) for key, tree in trees.items()}
    tracker.to_replay = frame["runs"]
    tracker.resumed_runs = len(frame["runs"])
    return tracker.handle.checkpoint(objects, values, states)


async def replay(child: WorkflowTracker) -> list[Any]:
    """The events of a child's run that had begun at the checkpoint. The last such run goes on from there."""
    events, *child.to_replay = child.to_replay
    events = list(events)
    child.runs.append(events)
    if not child.to_replay and child.handle.messages:
        await child.handle.continue_run({}, False, {})
    requests = child.handle.requests
    decode = child.execution.codec.decode
    replayed = []
    for kind, data in events:
        if kind != "request_info":
            replayed.append(WorkflowEvent(kind, decode(data)))
        elif request := requests.get(data):
            replayed.append(request)
    return [*replayed, WorkflowEvent.status(child.handle.workflow.status)]
