"""What a checkpoint holds of the step that is next or under way, and how to make some of its tasks begin again."""

from collections.abc import Collection

from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph.channels import SENDS
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.values.tree import PAYLOAD, Tree

PAUSE = "pause:"
"""Begins the id of the request that stands for `interrupt_before` or `interrupt_after`, which have none."""


def keep_other_messages(checkpoint: CheckpointData, document: CheckpointDocument) -> None:
    """A node that reads the state runs once for all its messages, and its task has the first. Give it the others."""
    frames = list(document["resume"]["frames"].values())
    for frame in frames:
        if sum(each["path"] == frame["path"] for each in frames) > 1:
            continue  # history does not say which of them a message belongs to
        for task in frame["tasks"]:
            if task["send"] is None and sum(each["node"] == task["node"] for each in frame["tasks"]) == 1:
                target = child_of(frame["path"], segment(task["node"]))
                messages = [each.message for each in checkpoint.in_flight if each.route.target == target]
                others = [[message.source, message.value] for message in messages]
                if (first := [task["source"], task["value"]]) in others and len(others) > 1:
                    others.remove(first)
                    task["others"] = others


def frames_within(document: CheckpointDocument, task: str) -> dict[str, Tree]:
    """Those of the graphs that a task has invoked, by namespace."""
    return {namespace: frame for namespace, frame in document["resume"]["frames"].items() if f":{task}" in namespace}


def begin_again(document: CheckpointDocument, frame: Tree, tasks: Collection[str]) -> None:
    """Forget what these tasks of a frame have written, asked and invoked."""
    requests = [id for id, task in frame["asks"].items() if task in tasks]
    for task in tasks:
        for namespace, child in frames_within(document, task).items():
            requests.append(PAUSE + child["checkpoint"]["id"])
            _forget_frame(document, namespace)
    withdraw_requests(document, requests)
    frame["writes"] = [write for write in frame["writes"] if write[0] not in tasks]
    for key in frame.keys() & {"notes", "uses"}:
        frame[key] = {task: kept for task, kept in frame[key].items() if task not in tasks}
    has_children = any(frames_within(document, task["id"]) for task in frame["tasks"])
    frame["begun"] = bool(frame["writes"]) or has_children or "pause" in frame


def abandon_step(document: CheckpointDocument) -> None:
    """Forget all of the step that is next, as a new input does. A subgraph that remembers its calls keeps its state."""
    frames = document["resume"]["frames"]
    for namespace in [each for each in frames if ":" in each]:
        _forget_frame(document, namespace)
    for frame in frames.values():
        frame.update(tasks=[], writes=[], asks={}, answers={})
        frame.pop("pause", None)
        for send in frame["channels"].get(SENDS, ()):  # LangGraph discards the Send itself
            send[PAYLOAD]["arg"] = None
    document["requests"] = {}


def forget_keys_but(document: CheckpointDocument, frame: Tree, kept: Collection[str]) -> None:
    """LangGraph passes over a stored key that the graph no longer has."""
    state = document["shared"][frame["owner"]]
    document["shared"][frame["owner"]] = {key: tree for key, tree in state.items() if key in kept}
    frame["deltas"] = {key: delta for key, delta in frame.get("deltas", {}).items() if key in kept}
    frame["lacks"] = [key for key in frame.get("lacks", ()) if key in kept]


def withdraw_requests(document: CheckpointDocument, ids: Collection[str]) -> None:
    resume = document["resume"]
    for frame in resume["frames"].values():
        frame["asks"] = {id: task for id, task in frame["asks"].items() if id not in ids}
        frame["answers"] = {id: answer for id, answer in frame["answers"].items() if id not in ids}
    for slot, request in list(resume["requests"].items()):
        if request["id"] in ids:
            del resume["requests"][slot]
            del document["requests"][slot]


def _forget_frame(document: CheckpointDocument, namespace: str) -> None:
    frame = document["resume"]["frames"].pop(namespace)
    document["shared"].pop(frame["owner"], None)
    joins = document["joins"]
    document["joins"] = {name: join for name, join in joins.items() if parent_of(join["target"]) != frame["path"]}
