"""From the scene back to the framework's own objects."""

from typing import Any

from agent_framework import WorkflowEvent

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.agent_framework.checkpoint_format import CHILD, frame_of
from stepscope.adapters.agent_framework.invocation import Level
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.values.tree import Tree


def checkpoint_of(level: Level) -> Any:
    """With its children's within it."""
    scene = level.take.scene
    decode = level.take.codec.decode
    frame = scene.frames.get(level.path) or frame_of(0, None, [], {}, [], {})

    def request(entry: Tree) -> Any:
        if entry is None:
            return None
        return WorkflowEvent.request_info(entry["id"], entry["source"], decode(entry["data"]), decode(entry["type"]))

    def message(entry: Tree) -> Any:
        return internals.new_message(decode(entry["data"]), entry["source"], entry["target"], request(entry["request"]))

    states: dict[str, dict[str, Any]] = {}
    for at, executor in level.executors.items():
        if at in scene.state and at not in frame["unsaved"]:
            states[executor.id] = {key: decode(tree) for key, tree in scene.state[at].items() if key != NOT_RESTORED}
        if at in level.children:
            states.setdefault(executor.id, {})[CHILD] = checkpoint_of(level.children[at])
    objects = frame | {
        "messages": list(map(message, frame["messages"])),
        "requests": {entry["id"]: request(entry) for entry in frame["requests"]},
        "held": {
            key: {source: list(map(message, some)) for source, some in held.items()}
            for key, held in frame["held"].items()
        },
    }
    values = {key: decode(tree) for key, tree in {**scene.shared.get(level.path, {}), **frame["arguments"]}.items()}
    level.to_replay = frame["runs"]
    level.cut_runs = len(frame["runs"])
    return level.machine.checkpoint(objects, values, states)


async def replay(child: Level) -> list[Any]:
    """The events of a child's run that had begun at the checkpoint. The last such run goes on from there."""
    events, *child.to_replay = child.to_replay
    child.runs.append(events := list(events))
    if not child.to_replay and child.machine.messages:
        await child.machine.go_on({})
    requests = child.machine.requests
    decode = child.take.codec.decode
    made = [
        requests.get(data) if kind == "request_info" else WorkflowEvent(kind, decode(data)) for kind, data in events
    ]
    return [*filter(None, made), WorkflowEvent.status(child.machine.workflow.status)]
