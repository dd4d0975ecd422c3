"""Fits a checkpoint to the code as it is now: lists what changed, and refuses only what cannot work."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from stepscope.engine.executor_set import ExecutorSet
from stepscope.engine.renames import Renames
from stepscope.errors import ChangedCodeError, StepscopeError, ValueRefused
from stepscope.graph.builder import check_key
from stepscope.graph.ports import RequestPort
from stepscope.graph.topology import Topology, child_of, differences
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.adapter import MigratedCheckpoint
from stepscope.runtime.edits import DeclaredTypes, edit
from stepscope.runtime.failures import failure_of, located
from stepscope.values.annotations import label, matches
from stepscope.values.parts import RECORD_TAGS, type_name
from stepscope.values.tree import MISSING, PAYLOAD, TYPE, Tree, same, tag_of
from stepscope.values.user_types import field_names


@dataclass
class NativeMigration(MigratedCheckpoint):
    """A checkpoint of our own engine, fitted to today's code."""

    messages: list[Message]
    """One for each delivery in flight."""
    migrations: list[str]
    same_edges: bool


def migrate(
    executor_set: ExecutorSet, checkpoint: CheckpointData, topology: Topology, edits: Mapping[str, Any]
) -> NativeMigration:
    if not isinstance(edits, Mapping) or not all(isinstance(path, str) for path in edits):
        raise StepscopeError('edits must map paths to values, as in {"judge.tries": 0}.')
    if "resume" in checkpoint.document:
        raise StepscopeError(f"Checkpoint {checkpoint.id} was made by another framework, not by Stepscope's engine.")
    return _Migration(executor_set, checkpoint, topology).result(edits)


class _Migration:
    def __init__(self, executor_set: ExecutorSet, checkpoint: CheckpointData, topology: Topology) -> None:
        self._executor_set = executor_set
        self._program = executor_set.program
        self._id = checkpoint.id
        renames = Renames(self._program, topology)
        self._old = renames.topology(topology)
        self._document = renames.document(checkpoint.document)
        self._document["topology"] = self._program.topology.digest()
        self._messages = [
            renames.message(replace(message, routes=[route], call=None, causes=[ref]))
            for ref, message, route in checkpoint.in_flight
        ]
        self._migrations = list(renames.done)
        self._changes = differences(self._old, self._program.topology)
        self._problems: list[str] = []

    def result(self, edits: Mapping[str, Any]) -> NativeMigration:
        self._fit_state()
        self._fit_shared()
        classes = {path: type(node) for path, node in self._program.executors.items()}
        types = DeclaredTypes(self._program.codec, self._program.accepts, classes)
        edited = [edit(types, self._document, self._messages, path, value) for path, value in edits.items()]
        self._check_values()
        self._check_messages()
        self._check_joins()
        self._check_requests()
        changes = list(dict.fromkeys(self._migrations + self._changes))
        if self._problems:
            raise ChangedCodeError(self._id, list(dict.fromkeys(self._problems)), changes)
        same_edges = self._old.edges == self._program.topology.edges
        return NativeMigration(self._document, changes, edited, self._messages, self._migrations, same_edges)

    def _fit_state(self) -> None:
        states = self._document["state"]
        for path in [path for path in states if path not in self._program.executors]:
            if states.pop(path):
                self._changes.append(f"the state of {path} is left behind.{self._rename_hint(path)}")
        versions = {node.path: node.state_version for node in self._old.nodes}
        for path, node in self._program.executors.items():
            initial = self._executor_set.initial_states[path]
            if path not in states:
                states[path] = dict(initial)
            elif versions[path] != node.state_version:
                self._migrate(path, versions[path])
            for name in node.checkpointed:
                if name not in states[path]:
                    states[path][name] = initial[name]
                    self._changes.append(f"{path}.{name} is not in the checkpoint, and keeps its initial value")

    def _migrate(self, path: str, version: int) -> None:
        node = self._program.executors[path]
        codec = self._program.codec
        states = self._document["state"]
        if version > node.state_version:
            self._problems.append(
                f"the state of {path} has version {version}, newer than its code's {node.state_version}"
            )
            return
        try:
            migrated = node.migrate_state(codec.decode(states[path], lenient=True), version)
            if not isinstance(migrated, dict):
                raise ValueRefused(f"migrate_state must return a dict, not a {type(migrated).__name__}")
            for key in migrated:
                check_key(key)
            states[path] = {key: codec.encode(item, f"The state {key!r}") for key, item in migrated.items()}
        except Exception as error:
            cause = located(failure_of(path, error))
            self._problems.append(f"the state of {path} cannot be migrated from version {version}: {cause}")
        else:
            self._migrations.append(f"the state of {path} was migrated from version {version} to {node.state_version}")

    def _fit_shared(self) -> None:
        shared = self._document["shared"]
        for group in [group for group in shared if group not in self._program.graphs]:
            del shared[group]
        was_declared = self._old.shared
        for group, initial in self._executor_set.initial_shared.items():
            values = shared.setdefault(group, {})
            for key in self._executor_set.unsaved[group]:
                values.pop(key, None)
            for key, tree in initial.items():
                if key not in values and key not in was_declared.get(group, ()):
                    values[key] = tree
                    self._changes.append(f"the shared key {child_of(group, key)} was added")

    def _rename_hint(self, path: str) -> str:
        old_paths = {node.path for node in self._old.nodes}
        if all(each in old_paths for each in self._program.nodes):
            return ""
        group, _, id = path.rpartition("/")
        if self._program.graphs.get(group, self._program.root).settings:  # only a design has settings
            return f" If it was renamed, give it 'was: [{id}]' in the design"
        return f" If it was renamed, add .rename_executor({id!r}, to=...) to its builder"

    def _decode_checked(self, tree: Tree, where: str) -> Any:
        """Decode a tree with today's classes, and note what has changed. MISSING if it cannot be decoded."""
        try:
            value = self._program.codec.decode(tree)
        except ValueRefused as error:
            self._problems.append(f"{where}: {error}")
            return MISSING
        self._changes += dict.fromkeys(self._field_changes(tree))
        return value

    def _field_changes(self, tree: Tree) -> Iterator[str]:
        pending = [tree]
        while pending:
            node = pending.pop()
            if type(node) is dict:
                pending += node.values()
            elif type(node) is list:
                pending += node
            if tag_of(node) in RECORD_TAGS:
                now = field_names(self._program.codec.names.find(node[TYPE]))
                if now != list(node[PAYLOAD]):
                    name = type_name(node)
                    yield from (f"{name} has lost its field {each}" for each in node[PAYLOAD] if each not in now)
                    yield from (
                        f"{name}.{each} is new, and gets its default" for each in now if each not in node[PAYLOAD]
                    )

    def _check_values(self) -> None:
        for section in ("state", "shared"):
            for owner, values in self._document[section].items():
                for key, tree in values.items():
                    where = str(ValuePath(section, owner, (key,)))
                    value = self._decode_checked(tree, where)
                    if value is not MISSING and any(self._field_changes(tree)):
                        values[key] = self._with_fixed_defaults(tree, value, where)

    def _with_fixed_defaults(self, tree: Tree, value: Any, where: str) -> Tree:
        """A default such as a new id must be made once, and not each time that the value is read."""
        codec = self._program.codec
        try:
            filled = codec.encode(value, where)
            if same(filled, codec.encode(codec.decode(tree), where)):
                return tree
        except ValueRefused:  # a step that writes it says why
            return tree
        self._migrations.append(f"{where} was given the defaults of its new fields")
        return filled

    def _check_messages(self) -> None:
        for message in self._messages:
            receiver = message.routes[0].receiver
            what = f"the message in flight to {receiver}"
            value = self._decode_checked(message.value, what)
            if message.request is not UNSET:
                self._decode_checked(message.request, what)
            if receiver not in self._program.nodes:
                self._problems.append(f"{what} has nobody to go to.{self._rename_hint(receiver)}")
            elif value is not MISSING and not matches(value, self._program.accepts[receiver]):
                accepted = label(self._program.accepts[receiver])
                self._problems.append(f"{what} is a {type_name(message.value)}, but {receiver} now accepts {accepted}")
            elif receiver in self._program.graphs:
                message.routes[0].entry = self._program.entry(receiver)
                self._migrations.append(f"{what} goes to {message.routes[0].entry}")

    def _check_joins(self) -> None:
        for key, join in self._document["joins"].items():
            if key not in self._program.joins:
                self._problems.append(
                    f"the fan-in {key} holds messages from {', '.join(join['held'])}, but it was changed or removed"
                )
            for source, parts in join["held"].items():
                for part in parts:
                    self._decode_checked(part["value"], f"the message from {source} in the fan-in {key}")

    def _check_requests(self) -> None:
        for asked in self._document["requests"].values():
            port = asked["port"]
            self._decode_checked(asked["data"], f"the open request at {port}")
            if not isinstance(self._program.nodes.get(port), RequestPort):
                self._problems.append(
                    f"a request is open at {port}, which is no longer a port.{self._rename_hint(port)}"
                )
