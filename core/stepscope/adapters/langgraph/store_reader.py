"""Reads a SqliteSaver's file, without LangGraph and without writing to the file or beside it."""

import contextlib
import datetime as dt
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedMessage, PendingRequest
from stepscope.adapters.common.stored_runs import SHAPE_ERRORS, StoredCheckpoint, StoredRun, trees_of
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph.channels import (
    ERROR,
    INTERRUPT,
    JOIN,
    NO_TASK,
    SENDS,
    START,
    WAKE,
    ChannelRouter,
    DueTask,
    FinishedTask,
    forget_children,
    frame_of,
    is_state,
    numbered,
    owner_for,
    task_entry,
)
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.serialized import read_serialized
from stepscope.errors import StoreError
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology, child_of, parent_of
from stepscope.values.parts import parts_of
from stepscope.values.tree import MISSING, PAYLOAD, Tree, storable_text


class _SavedCheckpoint:
    """One row of the table of checkpoints, with the writes of the step that followed it."""

    def __init__(self, row: sqlite3.Row, writes: list[sqlite3.Row], parent: "_SavedCheckpoint | None") -> None:
        self.namespace = row["checkpoint_ns"]
        self.id = row["checkpoint_id"]
        self.parent = row["parent_checkpoint_id"]
        self.stored = read_serialized(row["type"], row["checkpoint"])
        self.metadata = json.loads(row["metadata"] or "{}")
        self.values: dict[str, Tree] = self.stored["channel_values"]
        names = (part.partition(":")[0] for part in self.namespace.split("|") if part and not part.isdecimal())
        self.path = "/".join(map(segment, names))
        self.writes = [
            (each["task_id"], each["channel"], read_serialized(each["type"], each["value"])) for each in writes
        ]
        self._paths = {each["task_id"]: dict(each).get("task_path", "") for each in writes}
        if parent is not None and self.metadata.get("source") == "loop":
            self._repair_joins(parent)
        self.due = self._due()
        self.observed_messages: list[ObservedMessage] = []
        """The message that each task of `due` gets."""

    def _arrived(self, channel: str) -> list[str]:
        """The sources whose messages a fan-in holds."""
        tree = self.values.get(channel)
        if tree is None:
            return []
        if type(tree) is list:  # the channel of a deferred node
            tree = tree[0]
        sources: list[str] = tree[PAYLOAD]
        return sources

    def _repair_joins(self, parent: "_SavedCheckpoint") -> None:
        """LangGraph runs ahead of its saver, so a stored fan-in may name sources that only arrived a step later."""
        for channel in (channel for channel in self.values if channel.startswith(JOIN)):
            known = [*parent._arrived(channel), *(tree for _, each, tree in parent.writes if each == channel)]
            self._arrived(channel)[:] = [source for source in self._arrived(channel) if source in known]

    @property
    def is_entry(self) -> bool:
        """A subgraph's input is shown with its first step."""
        return bool(self.namespace) and self.metadata.get("source") == "input"

    def at(self, node: str) -> str:
        return child_of(self.path, segment(node))

    def _due(self) -> list[DueTask]:
        versions = numbered(self.stored["channel_versions"])
        seen = self.stored["versions_seen"]
        nodes = []
        for channel, tree in self.values.items():
            if channel != START and not channel.startswith((WAKE, JOIN)):
                continue
            if channel.startswith(WAKE):
                node = channel.removeprefix(WAKE)
            else:
                node = channel.rpartition(":")[2]
            is_deferred = type(tree) is list and channel != START
            is_ready = not is_deferred or tree[-1] is True
            if channel.startswith(JOIN):
                is_ready &= len(self._arrived(channel)) == channel.count("+") + 1
            is_new = versions.get(channel, 0) > numbered(seen.get(node, {})).get(channel, 0)
            if is_ready and is_new:
                nodes.append(node)
        sends = [DueTask(each[PAYLOAD]["node"], each[PAYLOAD]["arg"]) for each in self.values.get(SENDS, ())]
        return [*sends, *map(DueTask, dict.fromkeys(nodes))]

    def index_of(self, task: str) -> int | None:
        """Which of `due` a task is. Older files do not say, which leaves no doubt only if one was due."""
        kind, _, rest = self._paths[task].partition(", ")
        if kind.endswith("push"):
            number = rest.partition(",")[0]
            return int(number) if number.isdecimal() else None
        candidates = [index for index, each in enumerate(self.due) if each == DueTask(rest) or not kind]
        return candidates[0] if len(candidates) == 1 and task != NO_TASK else None

    def results(self) -> list[list[tuple[str, Tree]]]:
        """What each of `due` wrote."""
        found: list[list[tuple[str, Tree]]] = [[] for _ in self.due]
        for task, channel, tree in self.writes:
            if (index := self.index_of(task)) is not None and index < len(found):
                found[index].append((channel, tree))
        return found

    def enter(self, parent: "_SavedCheckpoint | None", snapshot: FrameworkSnapshot) -> None:
        """Turn the parent's snapshot into this checkpoint's."""
        if parent is not None and parent.is_entry:
            parent.enter(None, snapshot)
        owner = owner_for(snapshot, self.namespace, self.path)
        old = snapshot.frames.get(self.namespace)
        ran = []
        if parent and old and old["checkpoint"]["id"] == parent.id and self.metadata.get("source") == "loop":
            for due, message, writes in zip(parent.due, parent.observed_messages, parent.results(), strict=True):
                node_call = NodeCall(self.at(due.node), message)
                ran.append(FinishedTask(due.node, node_call, writes))
                node_call.writes = {(owner, key): tree for key, tree in ran[-1].update.items()}
                snapshot.node_calls.append(node_call)
        forget_children(snapshot, self.namespace)
        snapshot.frames = {name: each | {"begun": True} for name, each in snapshot.frames.items()}
        frame = frame_of(self.stored | {"step": self.metadata.get("step", 0)}, self.path, owner, self.values)
        frame["lacks"] = [
            key for key in self.metadata.get("counters_since_delta_snapshot", ()) if key not in self.values
        ]
        for key in frame["lacks"]:
            note = f"The store holds only the changes of the key {key}, which its reducer would have to put together."
            snapshot.warnings = list(dict.fromkeys([*snapshot.warnings, note]))
        router = ChannelRouter(snapshot, snapshot.topology, self.path, owner)
        self.observed_messages = router.route(ran, self.due, self.values.get(START))
        for index, (due, message) in enumerate(zip(self.due, self.observed_messages, strict=True)):
            frame["tasks"].append(task_entry("", due.node, message, None if due.sent is MISSING else index))
        snapshot.shared[owner] = {key: tree for key, tree in self.values.items() if is_state(key)}
        snapshot.frames[self.namespace] = frame
        snapshot.observed_messages = {self.namespace: router.observed_messages}
        snapshot.pending_requests = {}
        snapshot.is_idle = not self.namespace and not self.due
        snapshot.at = dt.datetime.fromisoformat(self.stored["ts"]).timestamp()


def _enter_interrupted_step(by_id: dict[str, _SavedCheckpoint], snapshot: FrameworkSnapshot) -> None:
    """The step after a thread's last checkpoint, if that was interrupted."""
    snapshot.observed_messages = {}
    snapshot.is_idle = True
    node_calls = {}
    for namespace, frame in sorted(snapshot.frames.items(), key=lambda pair: len(pair[0])):
        checkpoint = by_id[frame["checkpoint"]["id"]]
        asks = {}
        for task, _, tree in (each for each in checkpoint.writes if each[1] == INTERRUPT):
            index = checkpoint.index_of(task) or 0
            node_call = NodeCall(checkpoint.at(checkpoint.due[index].node), checkpoint.observed_messages[index])
            for asked in (part.tree[PAYLOAD] for part in parts_of(tree)):
                asks[asked["id"]] = task
                node_calls[asked["id"]] = node_call
                snapshot.pending_requests[asked["id"]] = PendingRequest(
                    node_call.executor, asked["value"], asked.get("response_schema") or {}, node_call
                )
        writes = [list(each) for each in checkpoint.writes if each[0] != NO_TASK and not each[1].startswith(ERROR[:-2])]
        snapshot.frames[namespace] = frame | {"writes": writes, "asks": asks, "begun": True}
    snapshot.node_calls += dict.fromkeys(node_calls.values())


@contextlib.contextmanager
def _open_database(file: Path) -> Iterator[sqlite3.Connection]:
    """Reading a write-ahead log writes beside it, so a file that has one is read from a copy."""
    with tempfile.TemporaryDirectory() as folder:
        address = f"{file.as_uri()}?immutable=1"
        if Path(f"{file}-wal").exists():
            for suffix in ("", "-wal"):
                shutil.copyfile(f"{file}{suffix}", Path(folder, f"copy{suffix}"))
            address = Path(folder, "copy").as_uri()
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            database.row_factory = sqlite3.Row
            yield database


def _check_tables(database: sqlite3.Connection, file: Path) -> None:
    """A view or a computed column is a program, which may never end or may make gigabytes."""
    for table in ("checkpoints", "writes"):
        is_view = "SELECT 1 FROM sqlite_master WHERE name = :table COLLATE NOCASE AND type != 'table'"
        has_computed_column = "SELECT 1 FROM pragma_table_xinfo(:table) WHERE hidden"
        if any(database.execute(query, {"table": table}).fetchall() for query in (is_view, has_computed_column)):
            raise StoreError(f"{file} cannot be viewed: its table {table} is computed, and SqliteSaver's is not.")


def read_runs(file: Path) -> Iterator[StoredRun]:
    try:
        with _open_database(file) as database:
            _check_tables(database, file)
            threads = "SELECT thread_id FROM checkpoints GROUP BY thread_id ORDER BY max(checkpoint_id)"
            for (thread,) in database.execute(threads).fetchall():
                yield from _runs_of(database, thread, file)
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{file} cannot be read: {error}.") from error


def _runs_of(database: sqlite3.Connection, thread: str, file: Path) -> Iterator[StoredRun]:
    rows = database.execute("SELECT * FROM writes WHERE thread_id = ? ORDER BY checkpoint_id, task_id, idx", [thread])
    writes = {id: list(some) for id, some in groupby(rows, lambda row: row["checkpoint_id"])}
    by_id: dict[str, _SavedCheckpoint] = {}
    problems = []
    for row in database.execute("SELECT * FROM checkpoints WHERE thread_id = ? ORDER BY checkpoint_id", [thread]):
        try:
            id = row["checkpoint_id"]
            by_id[id] = _SavedCheckpoint(row, writes.get(id, []), by_id.get(row["parent_checkpoint_id"]))
        except SHAPE_ERRORS as error:
            problems.append(
                storable_text(f"Checkpoint {row['checkpoint_id']} of thread {thread} cannot be read: {error}.")
            )
    if not by_id:
        raise StoreError(f"{file} cannot be viewed. {problems[0]}")
    nested: dict[Any, list[_SavedCheckpoint]] = {}
    for each in by_id.values():
        if each.namespace:
            nested.setdefault(each.metadata.get("parents", {}).get(""), []).append(each)
    parents = {id: each.parent for id, each in by_id.items() if not each.namespace}
    has_child = set(parents.values())
    for ids in trees_of(parents):
        stored = []
        members = []
        last_of: dict[str, str] = {}
        for root in (by_id[id] for id in ids):
            before = last_of.get(root.parent)
            for each in (root, *nested.get(root.id, ())):
                members.append(each)
                if not each.is_entry:
                    stored.append(StoredCheckpoint(each.id, before, partial(each.enter, by_id.get(each.parent))))
                    before = each.id
                    last_of[root.id] = each.id
            if root.id not in has_child and (asked := [each for each in root.writes if each[1] == INTERRUPT]):
                stored.append(
                    StoredCheckpoint(f"{root.id} asks {asked!r}", before, partial(_enter_interrupted_step, by_id))
                )
        yield StoredRun(LANGGRAPH.extra, _topology(storable_text(f"thread {thread}"), members), stored, problems[:10])


def _topology(name: str, checkpoints: list[_SavedCheckpoint]) -> Topology:
    """The nodes that were ever due, and the edges that were taken."""
    paths: dict[str, None] = {}
    links: dict[tuple[str, str], str] = {}
    for each in checkpoints:
        paths |= dict.fromkeys([each.path, *(each.at(due.node) for due in each.due)])
        for due, writes in zip(each.due, each.results(), strict=True):
            for channel, tree in writes:
                if channel == SENDS or channel.startswith((WAKE, JOIN)):
                    if channel == SENDS:
                        node = tree[PAYLOAD]["node"]
                    else:
                        node = channel.rpartition(":")[2]
                    links[each.at(due.node), each.at(node)] = "fan-in" if channel.startswith(JOIN) else "direct"
                    paths[each.at(node)] = None
    groups = {parent_of(path) for path in paths}
    nodes = [NodeInfo(path, "group" if path in groups else "executor", "node", "", "") for path in paths if path]
    edges = [EdgeInfo(*link, kind) for link, kind in links.items()]
    return Topology(name, nodes[0].path if nodes else "", nodes, edges)
