"""Reads the threads of LangGraph's SqliteSaver and PostgresSaver, one at a time and without LangGraph."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, PendingRequest
from stepscope.adapters.common.stored_runs import (
    SHAPE_ERRORS,
    StoredCheckpoint,
    StoredRun,
    ThreadIndex,
    ThreadReader,
    name_of_thread,
    trees_of,
)
from stepscope.adapters.langgraph.channels import INTERRUPT, JOIN, SENDS, START, WAKE, kept_writes
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.saved_checkpoint import SavedCheckpoint
from stepscope.adapters.langgraph.saver_tables import SaverTables, WriteRow
from stepscope.adapters.langgraph.serialized import KnownObjects
from stepscope.adapters.langgraph.sqlite_tables import open_file
from stepscope.adapters.langgraph.stored_traits import traits_of_writes
from stepscope.errors import StoreError
from stepscope.graph.node_roles import TITLES
from stepscope.graph.node_traits import Traits, combined
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology, parent_of
from stepscope.history.records import Failure
from stepscope.values.parts import parts_of
from stepscope.values.tree import PAYLOAD, storable_text


def _open_database(url: str) -> AbstractContextManager[Any]:
    from stepscope.adapters.langgraph.postgres_tables import open_database  # late, as psycopg is optional

    return open_database(url)


def is_in_database(url: str) -> bool:
    """Whether a PostgreSQL database has a saver's tables."""
    with _open_database(url) as tables:
        return bool(tables.exist)


@contextlib.contextmanager
def open_threads(location: Path | str) -> Iterator[ThreadReader]:
    """`location` is a file, or a database's URL."""
    with open_file(location) if isinstance(location, Path) else _open_database(location) as tables:
        yield _SaverReader(tables)


class _SaverReader:
    """The reader of the threads in a saver's tables."""

    def __init__(self, tables: SaverTables) -> None:
        self._tables = tables
        self.index: ThreadIndex = tables

    def runs_of(self, thread: str) -> Iterator[StoredRun]:
        # The checkpoints first: if the thread is running, the writes that led to them are then there too.
        rows = list(self._tables.checkpoints(thread))
        writes: dict[str, list[WriteRow]] = {}
        for write in self._tables.writes(thread):
            writes.setdefault(write.checkpoint, []).append(write)
        by_id: dict[str, SavedCheckpoint] = {}
        known: KnownObjects = {}
        problems = []
        for row in rows:
            try:
                by_id[row.id] = SavedCheckpoint(row, writes.get(row.id, []), by_id.get(row.parent or ""), known)
            except SHAPE_ERRORS as error:
                problems.append(storable_text(f"Checkpoint {row.id} of thread {thread} cannot be read: {error}."))
        if all(each.namespace for each in by_id.values()):
            cause = problems[0] if problems else f"Thread {thread} has no checkpoints."
            raise StoreError(f"{self._tables} cannot be viewed. {cause}")
        return _runs_of(thread, by_id, problems[:10])


def _runs_of(thread: str, by_id: dict[str, SavedCheckpoint], problems: list[str]) -> Iterator[StoredRun]:
    nested: dict[Any, list[SavedCheckpoint]] = {}
    for each in by_id.values():
        if each.namespace:
            nested.setdefault(each.metadata.get("parents", {}).get(""), []).append(each)
    parents = {id: each.parent for id, each in by_id.items() if not each.namespace}
    has_child = set(parents.values())
    for ids in sorted(trees_of(parents), key=lambda ids: ids[-1]):
        stored = []
        members = []
        failures: list[Failure] = []
        last_of: dict[str | None, str] = {}
        for root in (by_id[id] for id in ids):
            before = last_of.get(root.parent)
            family = [root, *nested.get(root.id, ())]
            members += family
            for each in family:
                if not each.is_entry:
                    enter = partial(each.enter, by_id.get(each.parent or ""), thread)
                    stored.append(StoredCheckpoint(each.id, before, enter, each.is_input))
                    before = each.id
                    last_of[root.id] = each.id
            if root.id in has_child:
                continue
            failures = _failures_in(family)
            asked = [each for each in root.writes if each[1] == INTERRUPT]
            if asked and not failures:
                enter = partial(_enter_interrupted_step, by_id)
                stored.append(StoredCheckpoint(f"{root.id} asks {asked!r}", before, enter))
        topology = _topology(name_of_thread(thread), members)
        yield StoredRun(LANGGRAPH.extra, topology, stored, problems, failures, revision=1)


def _failures_in(family: list[SavedCheckpoint]) -> list[Failure]:
    """Those of the step after the first checkpoint. Where a subgraph failed, they name the node within it."""
    outermost = family[0].failures()
    newest = {each.namespace: each for each in family[1:]}
    inner = [failure for each in newest.values() for failure in each.failures()]
    failures = []
    for failure in outermost:
        same = [each for each in inner if (each.type, each.message) == (failure.type, failure.message)]
        within = [each for each in same if each.executor.startswith(f"{failure.executor}/")]
        failures.append(max([failure, *within], key=lambda each: len(each.executor)))
    return failures


def _enter_interrupted_step(by_id: dict[str, SavedCheckpoint], snapshot: FrameworkSnapshot) -> None:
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
        writes = [list(each) for each in kept_writes(checkpoint.writes)]
        snapshot.frames[namespace] = frame | {"writes": writes, "asks": asks, "begun": True}
    snapshot.node_calls += dict.fromkeys(node_calls.values())


def _topology(name: str, checkpoints: list[SavedCheckpoint]) -> Topology:
    """The nodes that were ever due, and the edges that were taken."""
    paths: dict[str, None] = {}
    links: dict[tuple[str, str], str] = {}
    traits: dict[str, Traits] = {}
    for each in checkpoints:
        paths |= dict.fromkeys([each.path, *(each.at(due.node) for due in each.due)])
        for due, writes in zip(each.due, each.results(), strict=True):
            path = each.at(due.node)
            if due.node != START and due.node not in TITLES:  # these only pass on what others said
                traits[path] = combined([traits.get(path, Traits()), traits_of_writes(writes)])
            for channel, tree in writes:
                if channel == SENDS or channel.startswith((WAKE, JOIN)):
                    if channel == SENDS:
                        node = tree[PAYLOAD]["node"]
                    else:
                        node = channel.rpartition(":")[2]
                    links[path, each.at(node)] = "fan-in" if channel.startswith(JOIN) else "direct"
                    paths[each.at(node)] = None
    groups = {parent_of(path) for path in paths}
    nodes = [NodeInfo(path, "group" if path in groups else "executor", "node", "", "") for path in paths if path]
    nodes = [node if node.path in groups else traits.get(node.path, Traits()).given_to(node) for node in nodes]
    edges = [EdgeInfo(*link, kind) for link, kind in links.items()]
    return Topology(name, nodes[0].path if nodes else "", nodes, edges)
