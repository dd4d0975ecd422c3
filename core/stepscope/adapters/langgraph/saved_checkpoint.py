"""One checkpoint of a saver's own tables, and how it becomes a snapshot."""

import ast
import contextlib
import datetime as dt
import re
import uuid
from typing import Any

import xxhash

from stepscope.adapters.common.snapshot import FrameworkSnapshot, NodeCall, ObservedMessage
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph.channels import (
    ERROR,
    HANDLED,
    INTERRUPT,
    JOIN,
    NO_TASK,
    RESUME,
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
from stepscope.adapters.langgraph.deltas import Delta, estimate_warning
from stepscope.adapters.langgraph.saver_tables import CheckpointRow, WriteRow
from stepscope.adapters.langgraph.serialized import TRANSCRIPT_POINTER, KnownObjects, read_serialized
from stepscope.graph.topology import child_of
from stepscope.history.records import Failure
from stepscope.runtime.options import stored_form, without_options
from stepscope.values.display import full_text
from stepscope.values.secrets import masked_message
from stepscope.values.tree import MISSING, PAYLOAD, Tree, clone, storable_text

_PULL = "__pregel_pull"
_PUSH = "__pregel_push"
_ERROR_HANDLER = ", node_error_handler"
_DELTA_KEYS = "counters_since_delta_snapshot"
_BOOKKEEPING = re.compile(rf"(source|step|parents|writes|run_id|{_DELTA_KEYS})$|(langgraph|checkpoint|ls|lc)_|__")
"""The keys of a checkpoint's metadata that are LangGraph's own. The others were copied from the config."""


class SavedCheckpoint:
    """One row of the table of checkpoints, with the writes of the step that followed it."""

    def __init__(
        self, row: CheckpointRow, writes: list[WriteRow], parent: "SavedCheckpoint | None", known: KnownObjects
    ) -> None:
        self.namespace = row.namespace
        self.id = row.id
        self.parent = row.parent
        self.stored, self.metadata = row.read(known)
        self.values: dict[str, Tree] = self.stored["channel_values"]
        names = (part.partition(":")[0] for part in self.namespace.split("|") if part and not part.isdecimal())
        self.path = "/".join(map(segment, names))
        self.writes = [(each.task, each.channel, read_serialized(each.kind, each.data, known)) for each in writes]
        if parent is not None and self.metadata.get("source") == "loop":
            self._repair_joins(parent)
        self.due = self._due()
        self._paths = {each.task: each.task_path for each in writes}
        if not all(self._paths.values()):
            computed = self._paths_of_due_tasks()
            self._paths = {task: path or computed.get(task, "") for task, path in self._paths.items()}
        self.configurable = self._configurable(parent)
        self.deltas: dict[str, Delta] = {}
        """The keys of which the store has only the changes."""
        self.lacks: list[str] = []
        """Those of them whose earlier changes are gone."""
        self._follow_deltas(parent)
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

    def _repair_joins(self, parent: "SavedCheckpoint") -> None:
        """LangGraph runs ahead of its saver, so a stored fan-in may name sources that only arrived a step later."""
        for channel in [channel for channel in self.values if channel.startswith(JOIN)]:
            known = [*parent._arrived(channel), *(tree for _, each, tree in parent.writes if each == channel)]
            self.values[channel] = clone(self.values[channel])  # other checkpoints may share it
            self._arrived(channel)[:] = [source for source in self._arrived(channel) if source in known]

    @property
    def is_input(self) -> bool:
        return self.metadata.get("source") == "input" and DueTask(START) in self.due

    @property
    def is_entry(self) -> bool:
        """A subgraph's input is shown with its first step."""
        return bool(self.namespace) and self.metadata.get("source") == "input"

    def at(self, node: str) -> str:
        return child_of(self.path, segment(node))

    def _due(self) -> list[DueTask]:
        versions = numbered(self.stored["channel_versions"])
        seen = self.stored["versions_seen"]
        nodes = set()
        for channel, tree in self.values.items():
            if not _is_trigger(channel):
                continue
            node = channel.rpartition(":")[2]
            is_deferred = type(tree) is list and channel != START
            is_ready = not is_deferred or tree[-1] is True
            if channel.startswith(JOIN):
                # By length, since a source's name may have a plus in it too.
                is_ready &= len(f"{JOIN}{'+'.join(self._arrived(channel))}:{node}") == len(channel)
            is_new = versions.get(channel, 0) > numbered(seen.get(node, {})).get(channel, 0)
            if is_ready and is_new:
                nodes.add(node)
        sends = [DueTask(each[PAYLOAD]["node"], each[PAYLOAD]["arg"]) for each in self.values.get(SENDS, ())]
        return [*sends, *map(DueTask, sorted(nodes))]

    def _paths_of_due_tasks(self) -> dict[str, str]:
        """By a task's id, which is all that older savers store. LangGraph makes it by hashing these same parts."""
        try:
            checkpoint = uuid.UUID(self.id).bytes
        except ValueError:
            return {}
        paths = {}
        for index, due in enumerate(self.due):
            if due.sent is MISSING:
                path = f"~{_PULL}, {due.node}"
                triggers = {START if due.node == START else WAKE + due.node}
                triggers |= {each for each in self.stored["channel_versions"] if _is_trigger(each, due.node)}
                parts = [_PULL, *sorted(triggers)]
            else:
                path = f"~{_PUSH}, {index:010}"
                parts = [_PUSH, str(index)]
            namespace = f"{self.namespace}|{due.node}" if self.namespace else due.node
            text = "".join([namespace, str(self.metadata.get("step", 0) + 1), due.node, *parts])
            paths[str(uuid.UUID(xxhash.xxh3_128_hexdigest(checkpoint + text.encode())))] = path
        return paths

    def index_of(self, task: str) -> int | None:
        """Which of `due` a task is. Without its path, there is no doubt only if one was due."""
        path = self._paths[task].partition(_ERROR_HANDLER)[0]  # a handler counts as the task that failed
        kind, _, rest = path.partition(", ")
        if kind.endswith("push"):
            number = rest.partition(",")[0]
            return int(number) if number.isdecimal() and int(number) < len(self.due) else None
        candidates = [index for index, each in enumerate(self.due) if each == DueTask(rest) or not kind]
        return candidates[0] if len(candidates) == 1 and task != NO_TASK else None

    def results(self) -> list[list[tuple[str, Tree]]]:
        """What each of `due` wrote."""
        found: list[list[tuple[str, Tree]]] = [[] for _ in self.due]
        for task, channel, tree in self.writes:
            if (index := self.index_of(task)) is not None:
                found[index].append((channel, tree))
        return found

    def failures(self) -> list[Failure]:
        """Those of the step after it. The tasks that were cancelled because of them are left out."""
        asked = {task for task, channel, _ in self.writes if channel == INTERRUPT}
        was_answered = any(channel == RESUME for _, channel, _ in self.writes)
        handled = {task for task, channel, _ in self.writes if channel == HANDLED}
        failures = []
        for task, channel, tree in self.writes:
            if task in handled and asked:  # its error handler may be the one that waits
                continue
            # A task that has both failed and asked, and got no answer, asked when it was tried again.
            if channel == ERROR and (was_answered or task not in asked):
                index = self.index_of(task)
                failures.append(_failure("" if index is None else self.at(self.due[index].node), tree))
        # A @task is no node, and its error is also that of the node that called it.
        failures = [each for each in failures if each.executor] or failures
        return [each for each in failures if each.type != "CancelledError"] or failures

    def _configurable(self, parent: "SavedCheckpoint | None") -> dict[str, Any]:
        own = {key: item for key, item in self.metadata.items() if not _BOOKKEEPING.match(key)}
        # `update_state` is usually given nothing but the checkpoint's address.
        if parent is not None and self.metadata.get("source") in ("update", "fork"):
            return parent.configurable | own
        return own

    def _follow_deltas(self, parent: "SavedCheckpoint | None") -> None:
        pointers = [key for key, tree in self.values.items() if tree is TRANSCRIPT_POINTER]
        for key in pointers:
            del self.values[key]
        for key in dict.fromkeys([*self.metadata.get(_DELTA_KEYS, ()), *pointers, *(parent.deltas if parent else ())]):
            if key in self.values or key not in self.stored["channel_versions"]:  # a snapshot, or never written
                continue
            if parent is None or key in parent.lacks:
                self.lacks.append(key)
            self.deltas[key] = parent._delta_after_step(key) if parent else Delta(None, [], None)

    def _delta_after_step(self, key: str) -> Delta:
        snapshot = self.values.get(key)
        delta = self.deltas.get(key, Delta(snapshot, [], snapshot))
        in_order = sorted(self.writes, key=lambda write: self._paths[write[0]])  # as LangGraph applies them
        return delta.after([tree for _, channel, tree in in_order if channel == key], key)

    def enter(self, parent: "SavedCheckpoint | None", thread: str, snapshot: FrameworkSnapshot) -> None:
        """Turn the parent's snapshot into this checkpoint's."""
        if parent is not None and parent.is_entry:
            parent.enter(None, thread, snapshot)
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
        frame["lacks"] = self.lacks
        frame["deltas"] = {key: {"snapshot": each.snapshot, "writes": each.writes} for key, each in self.deltas.items()}
        router = ChannelRouter(snapshot, snapshot.topology, self.path, owner)
        self.observed_messages = router.route(ran, self.due, self.values.get(START))
        for index, (due, message) in enumerate(zip(self.due, self.observed_messages, strict=True)):
            frame["tasks"].append(task_entry("", due.node, message, None if due.sent is MISSING else index))
        estimates = {key: each.estimate for key, each in self.deltas.items() if each.estimate is not None}
        snapshot.shared[owner] = {key: tree for key, tree in self.values.items() if is_state(key)} | estimates
        snapshot.frames[self.namespace] = frame
        snapshot.observed_messages = {self.namespace: router.observed_messages}
        snapshot.pending_requests = {}
        snapshot.is_idle = not self.namespace and not self.due
        snapshot.at = dt.datetime.fromisoformat(self.stored["ts"]).timestamp()
        snapshot.warnings = list(dict.fromkeys([*snapshot.warnings, *self._warnings(parent)]))
        if not self.namespace:
            config = {"configurable": {"thread_id": thread} | self.configurable}
            snapshot.about = without_options(snapshot.about) | stored_form({"config": config}, {})

    def _warnings(self, parent: "SavedCheckpoint | None") -> list[str]:
        warnings = [estimate_warning(key) for key in self.deltas if key not in self.lacks]
        warnings += [
            f"The store holds only the changes of the key {key}, and the earlier ones are gone." for key in self.lacks
        ]
        if parent is not None and not self.namespace:
            warnings += [f"The thread went on after a failure. {each}" for each in parent.failures()]
        return list(map(storable_text, warnings))


def _is_trigger(channel: str, node: str = "") -> bool:
    """Whether a write to it makes a node run; with `node`, that one."""
    return (channel == START or channel.startswith((WAKE, JOIN))) and node in ("", channel.rpartition(":")[2])


def _failure(executor: str, stored: Tree) -> Failure:
    """A saver keeps only the `repr` of an exception."""
    text = stored if type(stored) is str else full_text(stored)
    kind = ""
    if call := re.fullmatch(r"(\w+)\((.*)\)", text, re.DOTALL):
        kind = call[1]
        text = call[2]
        if re.fullmatch(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", text):
            with contextlib.suppress(SyntaxError, ValueError):  # a class's own `repr` only looked like a literal
                text = ast.literal_eval(text)
    return Failure(executor, kind, storable_text(masked_message(text)))
