"""Reads the checkpoints that a `@workflow` function saved, without Agent Framework.

Each has the results of all calls so far, but not their arguments, nor any answer or output.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Protocol

from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.adapters.agent_framework.functional.frame import (
    AUTOMATIC_REQUESTS,
    FUNCTION,
    ORIGINAL_MESSAGE,
    STEP,
    STEP_CACHE,
    cached_call,
    frame_of,
    in_pages,
    last_results,
)
from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedMessage, PendingRequest
from stepscope.adapters.common.stored_runs import StoredCheckpoint, StoredRun
from stepscope.adapters.common.workflow import segment
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology
from stepscope.history.records import Route
from stepscope.values.tree import Tree, storable_text

_UNKNOWN = "(not in the store)"


class CheckpointFile(Protocol):
    """One checkpoint of the folder, as it is read for any kind of workflow."""

    id: str
    parent: str | None
    name: str
    at: float
    shared: dict[str, dict[str, Tree]]
    frames: dict[str, Tree]


def is_of_function(file: CheckpointFile) -> bool:
    return STEP_CACHE in file.shared[""]


def _calls(file: CheckpointFile, *, since: CheckpointFile | None = None) -> list[Tree]:
    state = file.shared[""]
    earlier = since.shared[""][STEP_CACHE] if since else {}
    counts = state.get(AUTOMATIC_REQUESTS, {})
    return [
        cached_call(key, file.name, result, counts.get(key, 0))
        for key, result in state[STEP_CACHE].items()
        if key not in earlier
    ]


def _enter_start(first: CheckpointFile, snapshot: FrameworkSnapshot) -> None:
    """The framework saves nothing before the first result."""
    input = first.shared[""].get(ORIGINAL_MESSAGE)
    snapshot.at = first.at
    snapshot.shared = {"": {}}
    snapshot.frames = {"": frame_of(input)}
    snapshot.observed_messages = {"": [ObservedMessage("", input, [Route(snapshot.topology.start)])]}


def _enter(file: CheckpointFile, parent: CheckpointFile | None, snapshot: FrameworkSnapshot) -> None:
    """A checkpoint with no new result is saved when the function asks or returns."""
    start = snapshot.topology.start
    calls = _calls(file)
    new = _calls(file, since=parent)
    requests = file.frames[""]["requests"]
    results = []
    for call in new:
        node_call = NodeCall(call["step"], ObservedMessage("", _UNKNOWN, []))
        snapshot.node_calls.append(node_call)
        route = Route(start, "buffered", "it is the step's result")
        results.append(ObservedMessage(call["step"], call["result"], [route], node_call))
    own = NodeCall(start, ObservedMessage("", _UNKNOWN, []))
    if requests or not new:
        snapshot.node_calls.append(own)
    state = {key: tree for key, tree in file.shared[""].items() if not key.startswith("_")}
    types = {each["id"]: each["type"] for each in requests}
    frame = frame_of(file.shared[""].get(ORIGINAL_MESSAGE))
    snapshot.at = file.at
    snapshot.state = last_results(calls)
    snapshot.shared = {"": state}
    snapshot.frames = {"": frame | {"state": state, "calls": in_pages(calls), "requests": types}}
    snapshot.observed_messages = {"": results}
    snapshot.pending_requests = {each["id"]: PendingRequest(start, each["data"], {}, own) for each in requests}
    snapshot.is_idle = bool(requests) or not new


def stored_run(tree: Sequence[CheckpointFile], problems: list[str]) -> StoredRun:
    """`tree` is oldest first. Its edges say only which step ended after which."""
    first = tree[0]
    by_id: dict[str | None, CheckpointFile] = {each.id: each for each in tree}
    start = segment(first.name)
    links: dict[tuple[str, str], None] = {}
    for file in tree:
        steps = [start, *(call["step"] for call in _calls(file))]
        links |= dict.fromkeys(pairwise(steps))
    nodes = [NodeInfo(start, "executor", FUNCTION, "", "")]
    nodes += [NodeInfo(step, "executor", STEP, "", "") for step in dict.fromkeys(step for _, step in links)]
    topology = Topology(storable_text(first.name), start, nodes, [EdgeInfo(*link) for link in links])
    start_id = f"before {first.id}"
    checkpoints = [StoredCheckpoint(start_id, None, partial(_enter_start, first))]
    for file in tree:
        parent = by_id.get(file.parent)
        checkpoints.append(StoredCheckpoint(file.id, parent.id if parent else start_id, partial(_enter, file, parent)))
    return StoredRun(AGENT_FRAMEWORK.extra, topology, checkpoints, problems)
