"""Applies a workflow's `rename_executor` and `rename_type` to what a checkpoint holds."""

from msgspec import UNSET
from msgspec.structs import replace

from stepscope.graph.program import Join, Program
from stepscope.graph.topology import Topology, child_of
from stepscope.history.document import CheckpointDocument
from stepscope.history.effects import original_path
from stepscope.history.records import Message
from stepscope.values.tree import TAG, TYPE, Tree
from stepscope.values.type_names import short_name


class Renames:
    """The translation of an older checkpoint's executor paths and type names into today's."""

    def __init__(self, program: Program, old: Topology) -> None:
        self._program = program
        self._old_paths = {node.path for node in old.nodes}
        self._types = {
            name: program.codec.names.name(cls)
            for graph in program.graphs.values()
            for name, cls in graph.renamed_types.items()
        }
        self.done: dict[str, None] = {}
        """What was renamed, in sentences."""

    def path(self, old: str) -> str:
        """A checkpoint that already knows the new name is left alone, so renames can stay in the code."""
        was = ""
        new = ""
        for id in old.split("/") if old else ():
            renamed = {}
            if new in self._program.graphs:
                renamed = self._program.graphs[new].renamed_executors
            to = id
            seen = {id}
            while to in renamed and renamed[to] not in seen:
                to = renamed[to]
                seen.add(to)
            if to != id and child_of(was, to) in self._old_paths:
                to = id
            was = child_of(was, id)
            new = child_of(new, to)
            if to != id:
                self.done[f"{was} was renamed to {new}"] = None
        return new

    def tree(self, tree: Tree) -> Tree:
        if not self._types or type(tree) not in (list, dict):
            return tree
        if type(tree) is list:
            return [self.tree(item) for item in tree]
        node = {key: self.tree(item) for key, item in tree.items()}
        if TAG in node and TYPE in node:
            new = self._types.get(node[TYPE]) or self._types.get(short_name(node[TYPE]), node[TYPE])
            if new != node[TYPE]:
                self.done[f"the type {node[TYPE]} was renamed to {new}"] = None
                node[TYPE] = new
        return node

    def topology(self, old: Topology) -> Topology:
        nodes = [replace(node, path=self.path(node.path), start=self.path(node.start)) for node in old.nodes]
        edges = [replace(edge, source=self.path(edge.source), target=self.path(edge.target)) for edge in old.edges]
        shared = {self.path(group): keys for group, keys in old.shared.items()}
        return replace(old, start=self.path(old.start), nodes=nodes, edges=edges, shared=shared)

    def message(self, old: Message) -> Message:
        return replace(
            old,
            source=self.path(old.source),
            value=self.tree(old.value),
            routes=[replace(each, target=self.path(each.target), entry=self.path(each.entry)) for each in old.routes],
            joined=[self.path(source) for source in old.joined],
            request=UNSET if old.request is UNSET else self.tree(old.request),
        )

    def document(self, old: CheckpointDocument) -> CheckpointDocument:
        """A new document whose sections, and the tables of its executors and groups, may be changed freely."""
        new: CheckpointDocument = {**old, "outputs": self.tree(old["outputs"]), "joins": {}}
        for section in ("state", "shared"):
            new[section] = {self.path(owner): dict(self.tree(values)) for owner, values in old[section].items()}
        for each in old["joins"].values():
            join = Join(self.path(each["target"]), tuple(map(self.path, each["sources"])))
            held = {self.path(source): self.tree(parts) for source, parts in each["held"].items()}
            new["joins"][join.key] = {"target": join.target, "sources": list(join.sources), "held": held}
        new["requests"] = {
            slot: {**asked, "port": self.path(asked["port"]), "data": self.tree(asked["data"])}
            for slot, asked in old["requests"].items()
        }
        firsts = {self.path(path): original_path(old, path) for path in old["state"]}
        if renamed := {path: first for path, first in firsts.items() if path != first}:
            new["renamed"] = renamed
        else:
            new.pop("renamed", None)
        new["traffic"] = {
            self.path(source): {self.path(target): count for target, count in counts.items()}
            for source, counts in old["traffic"].items()
        }
        return new
