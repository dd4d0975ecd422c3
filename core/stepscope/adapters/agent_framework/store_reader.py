"""Reads a folder of FileCheckpointStorage, without Agent Framework and without unpickling anything.

It holds no edges, and does not say who ran. That is inferred from what each checkpoint has that its parent had not.
"""

import base64
import datetime as dt
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from stepscope.adapters.agent_framework.checkpoint_format import (
    CHILD,
    EDGE_STATE,
    EXECUTOR_STATE,
    INTERNAL,
    frame_of,
    is_run_argument,
    message_entry,
    request_entry,
)
from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.adapters.agent_framework.functional.store_reader import is_of_function, stored_run
from stepscope.adapters.agent_framework.keyword_secrets import without_secrets
from stepscope.adapters.common.pickle_limits import check_pickle
from stepscope.adapters.common.pickles import FinishedTree, read_pickle, tree_of
from stepscope.adapters.common.snapshot import (
    FrameworkSnapshot,
    NodeCall,
    ObservedJoin,
    ObservedMessage,
    PendingRequest,
)
from stepscope.adapters.common.stored_runs import SHAPE_ERRORS, StoredCheckpoint, StoredRun, trees_of
from stepscope.adapters.common.workflow import segment
from stepscope.errors import StoreError
from stepscope.graph.topology import BROADCASTS, TURNS, EdgeInfo, NodeInfo, Topology, child_of
from stepscope.history.records import Route
from stepscope.values.tree import MAX_BYTES, PAYLOAD, Tree, same, storable_text
from stepscope.values.turns import should_respond

_SPARSE_CLASSES = ("agent_framework._types:Content", "agent_framework._types:Message")
_UNKNOWN = "the store does not say where it went"


def _decode_pickled(item: dict[str, Any]) -> Any:
    if "__pickled__" in item and "__type__" in item:
        data = check_pickle(base64.b64decode(item["__pickled__"]))
        return FinishedTree(read_pickle(data, _SPARSE_CLASSES))
    return item


def _request(event: Tree) -> Tree:
    fields = event and event[PAYLOAD]
    return fields and request_entry(
        fields["_request_id"], fields["_source_executor_id"], fields["data"], fields["_response_type"]
    )


def _message(message: Tree) -> Tree:
    fields = message[PAYLOAD]
    return message_entry(
        fields["source_id"], fields["target_id"], fields["data"], _request(fields["original_request_info_event"])
    )


class _CheckpointFile:
    """One checkpoint of the folder, with those of its child workflows."""

    def __init__(self, fields: Tree) -> None:
        self.id = str(fields["checkpoint_id"])
        self.parent = fields.get("previous_checkpoint_id")
        self.name = str(fields["workflow_name"])
        self.at = dt.datetime.fromisoformat(fields["timestamp"]).timestamp()
        self.state: dict[str, dict[str, Tree]] = {}
        self.shared: dict[str, dict[str, Tree]] = {}
        self.frames: dict[str, Tree] = {}
        self.nodes: dict[str, bool] = {}
        """Whether each is a group."""
        self._read_workflow(fields, "")
        self.messages: list[Tree] = self.frames[""]["messages"]
        self.ran: list[str] = []
        self.receivers: dict[str, None] = {}
        """Who ran in the steps that followed it."""

    def _read_workflow(self, fields: Tree, path: str) -> None:
        values = dict(fields["state"])
        states = values.pop(EXECUTOR_STATE, {})
        edges = values.pop(EDGE_STATE, {})
        messages = [_message(each) for some in fields["messages"].values() for each in some]
        held = {
            key: {source: list(map(_message, some)) for source, some in state["buffer"].items()}
            for key, state in edges.items()
        }
        requests = list(map(_request, fields["pending_request_info_events"].values()))
        frame = frame_of(fields["iteration_count"], None, messages, held, requests, values)
        self.frames[path] = frame | {"arguments": without_secrets(frame["arguments"], {})}
        self.shared[path] = {key: tree for key, tree in values.items() if not is_run_argument(key)}
        for id, state in states.items():
            at = child_of(path, segment(id))
            self.nodes[at] = CHILD in state
            own = {key: tree for key, tree in state.items() if key != CHILD}
            if own or CHILD not in state:
                self.state[at] = own
            if CHILD in state:
                self._read_workflow(state[CHILD][PAYLOAD], at)

    def infer_step(self, parent: "_CheckpointFile") -> None:
        """Work out which executors ran between `parent` and this checkpoint."""
        asked = {each["id"] for each in parent.frames[""]["requests"]}
        ran = [each["source"] for each in self.messages if not each["source"].startswith(INTERNAL)]
        ran += [each["source"] for each in self.frames[""]["requests"] if each["id"] not in asked]
        ran += [each["target"] for each in parent.messages if each["target"]]
        changed = [path for path, values in self.state.items() if not same(values, parent.state.get(path, {}))]
        self.ran = list(dict.fromkeys([*map(segment, ran), *(path.partition("/")[0] for path in changed)]))
        if not parent.messages:
            self.ran = []
        parent.receivers |= dict.fromkeys(self.ran)

    def observed_messages(self) -> list[ObservedMessage]:
        """Where a message went is certain only if it names its target, or if one executor sent them all."""
        observed = []
        is_certain = len({each["source"] for each in self.messages}) == 1
        for each in self.messages:
            targets = []
            if each["target"]:
                targets = [segment(each["target"])]
            elif is_certain:
                targets = list(self.receivers)
            routes = [Route(target, reason="it ran in the next step") for target in targets]
            is_input = each["source"].startswith(INTERNAL) and not each["request"]
            source = "" if is_input else segment(each["source"].removeprefix(INTERNAL))
            observed.append(ObservedMessage(source, each["data"], routes or [Route("", reason=_UNKNOWN)]))
        return observed

    def enter(self, parent: "_CheckpointFile | None", snapshot: FrameworkSnapshot) -> None:
        """Turn the parent's snapshot into this checkpoint's."""
        before = parent.observed_messages() if parent else []
        for executor in self.ran:
            given = [each for each in before if any(route.target == executor for route in each.routes)]
            message = given[0] if given else ObservedMessage("", "(not in the store)", [])
            snapshot.node_calls.append(NodeCall(executor, message))
        node_calls = {node_call.executor: node_call for node_call in snapshot.node_calls}
        snapshot.state = self.state
        snapshot.shared = self.shared
        snapshot.frames = self.frames
        snapshot.at = self.at
        snapshot.observed_messages = {"": self.observed_messages()}
        snapshot.is_idle = not self.messages
        for message in snapshot.observed_messages[""]:
            message.sender = node_calls.get(message.source)
        snapshot.pending_requests = {}
        for each in self.frames[""]["requests"]:
            port = segment(each["source"])
            snapshot.pending_requests[each["id"]] = PendingRequest(port, each["data"], {}, node_calls.get(port))
        snapshot.joins = {}
        for key, held in self.frames[""]["held"].items():
            links = [(segment(source), segment(target)) for source, target in json.loads(key.partition(":")[2])]
            sources = [source for source, _ in links]
            target = links[0][1]
            parts = {
                segment(id): [ObservedMessage(segment(id), each["data"], []) for each in some]
                for id, some in held.items()
            }
            snapshot.joins[f"{', '.join(sources)} → {target}"] = ObservedJoin(target, sources, parts)


def _read(file: Path) -> _CheckpointFile:
    if not file.is_file():  # a link to a device or a pipe would never end
        raise ValueError("it is not a regular file")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
    return _CheckpointFile(tree_of(json.loads(file.read_bytes(), object_hook=_decode_pickled)))


def read_runs(folder: Path) -> Iterator[StoredRun]:
    found = []
    problems = []
    for file in sorted(folder.glob("*.json")):
        try:
            found.append(_read(file))
        except (OSError, *SHAPE_ERRORS) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            problems.append(storable_text(f"{file.name} cannot be read as a checkpoint: {cause}."))
    if not found:
        raise StoreError(f"{folder} has no checkpoint that can be read. {' '.join(problems[:3])}")
    by_id = {each.id: each for each in sorted(found, key=lambda each: each.at)}
    for ids in trees_of({id: each.parent for id, each in by_id.items()}):
        tree = [by_id[id] for id in ids]
        if is_of_function(tree[0]):
            yield stored_run(tree, problems[:10])
            continue
        for each in tree[1:]:
            each.infer_step(by_id[each.parent])
        stored = [StoredCheckpoint(each.id, each.parent, partial(each.enter, by_id.get(each.parent))) for each in tree]
        yield StoredRun(AGENT_FRAMEWORK.extra, _topology(tree, folder), stored, problems[:10])


def _carried(asked: set[bool | None]) -> str:
    return BROADCASTS if asked == {False} else TURNS


def _topology(tree: list[_CheckpointFile], folder: Path) -> Topology:
    kinds = {path: is_group for each in tree for path, is_group in each.nodes.items()}
    links: dict[tuple[str, str], set[bool | None]] = {}
    for message in (message for each in tree for message in each.observed_messages()):
        for route in message.routes:
            links.setdefault((message.source, route.target), set()).add(should_respond(message.value))
    start = next((target for source, target in links if not source), next(iter(kinds), ""))
    nodes = [
        NodeInfo(path, "group" if kinds[path] else "executor", "executor", "", "")
        for path in sorted(kinds, key=lambda path: path != start)
    ]
    broadcasters = {source for (source, _), asked in links.items() if False in asked}
    edges = [
        EdgeInfo(*link, carries=_carried(asked) if link[0] in broadcasters else "")
        for link, asked in links.items()
        if link[0] in kinds and link[1] in kinds
    ]
    name = tree[0].name
    if name.startswith("WorkflowBuilder-"):  # a name that the framework made up
        name = folder.name
    return Topology(storable_text(name), start, nodes, edges)
