"""A workflow of LangGraph: its topology, its input, and what its checkpoints need."""

import contextlib
from collections.abc import Mapping
from typing import Any

from langgraph.channels import UntrackedValue
from msgspec.structs import replace
from typing_extensions import is_typeddict

from stepscope.adapters.common.server import ServerSettings
from stepscope.adapters.common.workflow import FrameworkWorkflow, segment
from stepscope.adapters.langgraph import topology
from stepscope.adapters.langgraph.channels import JOIN, SENDS, START, TAKEN
from stepscope.adapters.langgraph.codec import LangGraphCodec
from stepscope.adapters.langgraph.deltas import rebuild_deltas
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.inputs import GraphInput
from stepscope.adapters.langgraph.options import GraphOptions
from stepscope.adapters.langgraph.progress import abandon_step, forget_keys_but, keep_other_messages
from stepscope.adapters.langgraph.replay import GraphReplaySupport
from stepscope.adapters.langgraph.rerouting import EditedGraph
from stepscope.adapters.langgraph.routers import router_config
from stepscope.adapters.langgraph.state import StateSchema, convert
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph import code
from stepscope.graph.importing import is_users_namespace
from stepscope.graph.node_traits import Traits
from stepscope.graph.topology import EdgeInfo, Topology, child_of, is_within, parent_of
from stepscope.history.document import CheckpointData, CheckpointDocument
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.records import Message
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.adapter import MigratedCheckpoint
from stepscope.runtime.options import Options
from stepscope.values.parts import size_of
from stepscope.values.paths import Steps
from stepscope.values.schemas import Schema
from stepscope.values.tree import PAYLOAD, Tree, same
from stepscope.values.type_names import namespace_of_module

_FOUND_RUNNING = "subgraph that it invoked"


def _identity(edge: EdgeInfo) -> EdgeInfo:
    """An edge is the same one whether or not it was stored with its router's name."""
    return replace(edge, router="")


class LangGraphWorkflow(FrameworkWorkflow):
    """A loaded graph of LangGraph."""

    framework = LANGGRAPH
    codec: LangGraphCodec

    def __init__(self, graph: Any, name: str) -> None:
        self.graph = graph
        self.graphs = dict(topology.graphs_in(graph))
        self.arguments: dict[str, Any] = {}
        """What a script invoked it with."""
        self.is_sync = False
        if graph.name not in (None, "LangGraph"):
            name = graph.name
        self._states = {path: StateSchema(each) for path, each in self.graphs.items()}
        self._input = GraphInput(graph, self._states[""], name)
        self.options = GraphOptions(graph, name)
        keys = {path: state.saved_keys() for path, state in self._states.items() if state.types}
        self.topology = Topology(name, topology.start_of(graph, ""), [], [], code.PYTHON, self._input.schema, keys)
        self.accepts = {
            child_of(path, segment(node)): spec.input_schema
            for path, each in self.graphs.items()
            for node, spec in getattr(_builder(each), "nodes", {}).items()
            if is_typeddict(spec.input_schema)  # LangGraph makes no instance of any other for a Send
        }
        for path, each in self.graphs.items():
            self._add(path, each)
        functions = [topology.function_of(node.bound) for each in self.graphs.values() for node in each.nodes.values()]
        functions += [router for each in self.graphs.values() for router in topology.routers_of(each)]
        schemas = [schema for each in self.graphs.values() for schema in getattr(_builder(each), "schemas", ())]
        self.codec = LangGraphCodec(graph, filter(None, functions), schemas)

    def _add(self, path: str, graph: Any, kind: str = "") -> None:
        old = self.topology
        nodes = {node.path: node for node in old.nodes}
        if path in nodes and nodes[path].kind != "group":
            group = topology.as_group(nodes[path], graph)
            nodes[path] = replace(group, type=kind or group.type)
        nodes |= {node.path: node for node in topology.nodes_of(graph, path) if node.path not in nodes}
        edges = list({_identity(edge): edge for edge in (*old.edges, *topology.edges_of(graph, path))}.values())
        if list(nodes.values()) != old.nodes or edges != old.edges:
            self.topology = replace(old, nodes=list(nodes.values()), edges=edges)

    def learn_graph(self, path: str, graph: Any) -> None:
        """A node invoked it. That cannot always be told from the node's code."""
        if self.graphs.get(path) is not graph:
            for within, each in topology.graphs_in(graph, path):
                self._add(within, each, _FOUND_RUNNING)

    def learn_edges(self, links: list[tuple[str, str]]) -> None:
        known = {(edge.source, edge.target) for edge in self.topology.edges}
        paths = {node.path for node in self.topology.nodes}
        new = [link for link in dict.fromkeys(links) if link not in known and paths.issuperset(link)]
        if new:
            edges = [EdgeInfo(source, target, "switch", "", TAKEN) for source, target in new]
            self.topology = replace(self.topology, edges=[*self.topology.edges, *edges])

    def learn_from(self, old: Topology) -> None:
        nodes = {node.path: node for node in self.topology.nodes}
        found: set[str] = set()
        for node in old.nodes:
            # A store that was only viewed does not say how its subgraphs were invoked.
            may_be_invoked = node.type == _FOUND_RUNNING or (node.kind == "group" and not old.python)
            if may_be_invoked and node.path in nodes and nodes[node.path].kind != "group":
                group = replace(nodes[node.path], kind="group", type=_FOUND_RUNNING, start=node.start)
                nodes[node.path] = Traits(node.role, node.model, tuple(node.tools)).given_to(group)
                found.add(node.path)
            elif parent_of(node.path) in found:
                nodes[node.path] = node
                found.add(node.path)
        inner = [edge for edge in old.edges if parent_of(edge.source) in found and edge.code != TAKEN]
        self.topology = replace(self.topology, nodes=list(nodes.values()), edges=[*self.topology.edges, *inner])
        self.learn_edges([(edge.source, edge.target) for edge in old.edges if edge.code == TAKEN])

    def topology_like(self, old: Topology) -> Topology:
        known = {node.path: node for node in old.nodes}
        found = [node.path for node in self.topology.nodes if node.type == _FOUND_RUNNING]

        def is_found(path: str) -> bool:
            return any(is_within(parent_of(path), group) for group in found)

        nodes = []
        for node in self.topology.nodes:
            if node.path in found and (before := known.get(node.path)):
                nodes.append(replace(node, kind=before.kind, type=before.type, start=before.start))
            elif node.path in known or not is_found(node.path):
                nodes.append(node)
        known_edges = set(map(_identity, old.edges))
        edges = [
            edge
            for edge in self.topology.edges
            if _identity(edge) in known_edges or not (edge.code == TAKEN or is_found(edge.source))
        ]
        return replace(self.topology, nodes=nodes, edges=edges)

    def warnings(self) -> list[str]:
        untracked = [
            f"LangGraph does not save the untracked key {key}, so it is empty after going back."
            for graph in self.graphs.values()
            for key, channel in graph.channels.items()
            if isinstance(channel, UntrackedValue) and not _is_private_to_a_library(graph, key)
        ]
        return [*untracked, *self.codec.encryption_warnings()]

    def input_of(self, given: Any) -> Any:
        return self._input.convert(given, {})

    def next_input_of(self, given: Any, document: CheckpointDocument) -> Any:
        return self._input.convert(given, self.codec.decode(document["shared"].get("", {})))

    def convert(self, annotation: Any, given: Any) -> Any:
        return convert(annotation, given)

    def shared_types(self, path: str) -> Mapping[str, Any]:
        return self._states[path].types if path in self._states else {}

    def convert_shared(self, path: str, steps: Steps, annotations: list[Any], given: Any) -> Any:
        state = self._states.get(path)
        key = str(steps[0])
        if state is not None and state.is_untracked(key):
            raise ValueRefused("LangGraph does not restore an untracked key.")
        if state is None or not state.is_converted_by_model(key):
            return self.convert_to_first(annotations, given)
        with contextlib.suppress(ValueRefused):
            value = self.convert_to_first(annotations, given)
            if len(steps) > 1 or state.accepts(key, value):
                return value
        # The model may take more than its annotations say. It has the last word, in `finish_migration`.
        return convert(Any, given)

    def finish_migration(self, checkpoint: CheckpointData, document: CheckpointDocument) -> None:
        for frame in _edited_frames(checkpoint, document).values():
            if frame["path"] in self._states:
                before = self.codec.decode(checkpoint.document["shared"][frame["owner"]])
                after = self.codec.decode(document["shared"][frame["owner"]])
                try:
                    self._states[frame["path"]].check(before, after)
                except ValueRefused as error:
                    raise ValueRefused(f"{ValuePath('shared', frame['owner'])} cannot be edited so. {error}") from None
        keep_other_messages(checkpoint, document)

    async def act_on_edits(
        self, checkpoint: CheckpointData, migrated: MigratedCheckpoint, arguments: dict[str, Any]
    ) -> None:
        config = router_config(self.graph, self.arguments or arguments, split_checkpoint_id(checkpoint.id)[0])
        for namespace, frame in _edited_frames(checkpoint, migrated.document).items():
            if namespace in migrated.document["resume"]["frames"]:  # else its parent no longer runs it
                await EditedGraph(self.graphs.get(frame["path"]), namespace, checkpoint, migrated, self.codec).act(
                    config
                )

    def configure_as_a_server(self, settings: ServerSettings | None = None) -> None:
        super().configure_as_a_server(settings)
        self.options.is_served = True

    def option_schemas(self) -> dict[str, Schema]:
        return self.options.schemas

    def run_arguments(self, options: Options) -> dict[str, Any]:
        return self.options.arguments(options)

    def replay_support(self) -> GraphReplaySupport:
        return GraphReplaySupport(self.graphs, self.codec)

    def drop_due_work(self, document: CheckpointDocument) -> None:
        abandon_step(document)
        for frame in document["resume"]["frames"].values():
            if graph := self.graphs.get(frame["path"]):
                forget_keys_but(document, frame, graph.channels)

    def rebuild_estimates(self, document: CheckpointDocument) -> list[str]:
        return rebuild_deltas(document, self.graphs, self.codec)

    def restore_problems(self, document: CheckpointDocument) -> list[str]:
        problems = [
            f"the store holds only the changes of the key {key}, and some of them are missing"
            for frame in document["resume"]["frames"].values()
            for key in frame.get("lacks", ())
        ]
        for frame in document["resume"]["frames"].values():
            graph = self.graphs.get(frame["path"])
            for at in (child_of(frame["path"], segment(task["node"])) for task in frame["tasks"]):
                if self.topology.node(at) is None:
                    problems.append(self.missing_node_problem(at))
            for name, tree in frame["channels"].items():
                if graph and name.startswith(JOIN) and size_of(tree) and name not in graph.channels:
                    sources, _, target = name.removeprefix(JOIN).rpartition(":")
                    problems.append(
                        f"the fan-in of {sources.replace('+', ', ')} into {target} is half filled, but gone"
                    )
        return problems

    def change_message(self, document: CheckpointDocument, message: Message, new: Tree) -> None:
        for frame in document["resume"]["frames"].values():
            for task in frame["tasks"]:
                is_receiver = child_of(frame["path"], segment(task["node"])) == message.routes[0].target
                if not (is_receiver and same(task["value"], message.value)):
                    continue
                if task["send"] is not None:
                    task["value"] = new
                    frame["channels"][SENDS][task["send"]][PAYLOAD]["arg"] = new
                    return
                if START not in self.graph.nodes and START in frame["channels"]:
                    task["value"] = new
                    frame["channels"][START] = new
                    return
        raise StepscopeError(
            f"{message.routes[0].target} reads the graph's state, and this message only shows the last update of it. "
            "Edit the state instead, as in shared.KEY."
        )


def _edited_frames(checkpoint: CheckpointData, document: CheckpointDocument) -> dict[str, Tree]:
    """Those whose state differs from the checkpoint's, by namespace, outermost first."""
    frames = document["resume"]["frames"]
    return {
        namespace: frame
        for namespace, frame in sorted(frames.items())
        if not same(document["shared"].get(frame["owner"]), checkpoint.document["shared"].get(frame["owner"]))
    }


def _is_private_to_a_library(graph: Any, key: str) -> bool:
    """The user cannot act on a warning about such a key."""
    module = getattr(_builder(graph), "state_schema", graph).__module__
    return key.startswith("_") and not is_users_namespace(namespace_of_module(module))


def _builder(graph: Any) -> Any:
    return getattr(graph, "builder", None)
