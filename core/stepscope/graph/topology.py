"""A workflow's shape as plain data: what history keeps, so that viewing a run needs none of its code."""

import hashlib
from typing import Any, Literal

import msgspec

from stepscope.values.tree import dumps

TURNS = "turns"
BROADCASTS = "broadcasts"
TWO_WAY = "two-way"
"""The kind of an edge that is drawn for two opposite ones. It is never stored."""

FUNCTION = "function"
"""The type of a node that is made of a function."""


class NodeInfo(msgspec.Struct, omit_defaults=True, frozen=True):
    """The description of one executor, request port or sub-workflow (a group) in a topology."""

    path: str
    kind: Literal["executor", "port", "group"]
    type: str
    accepts: str
    sends: str
    doc: str = ""
    file: str = ""
    lines: dict[str, int] = {}
    """Where each handler begins in `file`."""
    code: dict[str, str] = {}
    """A fingerprint for each method."""
    helpers: dict[str, str] = {}
    """A fingerprint for each of the user's functions and constants that the methods reach."""
    state_version: int = 1
    schema: dict[str, Any] = {}
    """Of a port's answers."""
    start: str = ""
    """The path of a group's first node."""
    settings: dict[str, str] = {}
    """A digest of each setting that a design gives it."""
    role: str = ""
    """What it is to its user, if its adapter can tell. `role_of` reads it."""
    title: str = ""
    """What to call it, if a framework made up its id."""
    model: str = ""
    tools: list[str] = []
    internal_keys: list[str] = []
    """The keys of its state that a framework keeps for itself. An entry node has those of its graph's shared state."""
    made_at: tuple[str, int] | None = None
    """The user's file and line that made it, if `file` is a library's."""


class EdgeInfo(msgspec.Struct, omit_defaults=True, frozen=True):
    """The description of one arrow in a topology. `code` is the fingerprint of its condition."""

    source: str
    target: str
    kind: str = "direct"
    label: str = ""
    code: str = ""
    router: str = ""
    """The name of the function that chooses among its source's edges, if one does."""
    carries: str = ""
    """`TURNS` if it is one by which a handoff or a group chat gives the turn, `BROADCASTS` if it is only for those."""


class Topology(msgspec.Struct, omit_defaults=True, frozen=True):
    """The shape of a workflow: its nodes and edges, with fingerprints of their code."""

    name: str
    start: str
    nodes: list[NodeInfo]
    edges: list[EdgeInfo]
    python: str = ""
    input_schema: dict[str, Any] = {}
    shared: dict[str, list[str]] = {}
    """The checkpointed keys that each group declares."""

    @property
    def is_named(self) -> bool:
        """A workflow that was given no name is stored under that of its first executor."""
        return self.name != self.start

    def digest(self) -> str:
        return hashlib.sha256(dumps(self)).hexdigest()[:16]

    def node(self, path: str) -> NodeInfo | None:
        return next((node for node in self.nodes if node.path == path), None)


def parent_of(path: str) -> str:
    """The path of the group that holds a node; empty at the top."""
    return path.rpartition("/")[0]


def child_of(group: str, id: str) -> str:
    return f"{group}/{id}" if group else id


def is_within(path: str, group: str) -> bool:
    return path == group or path.startswith(group + "/")


def differences(old: Topology, new: Topology) -> list[str]:
    """What changed between two versions of a workflow, in sentences."""
    found: list[str] = []
    before = {node.path: node for node in old.nodes}
    after = {node.path: node for node in new.nodes}
    found += [f"{path} was removed" for path in before if path not in after]
    found += [f"{path} was added" for path in after if path not in before]
    if old.start != new.start:
        found.append(f"the start is now {new.start}, not {old.start}")
    comparable = old.python == new.python
    for path, node in before.items():
        if path in after:
            found += _node_differences(node, after[path], comparable)
    found += _edge_differences(old, new, comparable)
    if not comparable:
        found.append(f"Python changed from {old.python} to {new.python}, so handlers' bodies were not compared")
    return found


def _node_differences(old: NodeInfo, new: NodeInfo, comparable: bool) -> list[str]:
    path = new.path
    found = [
        f"{path} {verb} {after}, not {before}"
        for verb, before, after in (
            ("is now a", old.type, new.type),
            ("now accepts", old.accepts, new.accepts),
            ("now sends", old.sends, new.sends),
            ("now has state version", old.state_version, new.state_version),
        )
        if before != after
    ]
    if old.start and new.start and old.start != new.start:  # only a group has a start
        found.append(f"{path} now starts at {new.start}, not {old.start}")
    if old.schema != new.schema and old.sends == new.sends:
        found.append(f"the form of {path} changed")
    for setting in old.settings | new.settings:
        if old.settings.get(setting) != new.settings.get(setting):
            found.append(f"the setting {setting} of {path} changed")
    for method in old.code | new.code:
        name = path if method == path.rpartition("/")[2] else f"{path}.{method}"
        if method not in old.code:
            found.append(f"the method {name} was added")
        elif method not in new.code:
            found.append(f"the method {name} was removed")
        elif comparable and old.code[method] != new.code[method]:
            found.append(f"the code of {name} changed")
    for helper, digest in old.helpers.items():
        if comparable and new.helpers.get(helper, digest) != digest:
            found.append(f"{helper}, which {path} uses, changed")
    return found


def _edge_differences(old: Topology, new: Topology, comparable: bool) -> list[str]:
    def conditions(topology: Topology) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for edge in topology.edges:
            kind = "edge" if edge.kind == "direct" else edge.kind
            name = f"the {kind} {edge.source} → {edge.target}"
            by_name.setdefault(name, []).append(edge.code if comparable else edge.label)
        return by_name

    before = conditions(old)
    after = conditions(new)
    return [
        *(f"{name} was removed" for name in before if name not in after),
        *(f"{name} was added" for name in after if name not in before),
        *(f"the condition of {name} changed" for name in before if before[name] != after.get(name, before[name])),
    ]
