"""A workflow of LangGraph: its topology, its input, and what its checkpoints need."""

import contextlib
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import UntrackedValue
from langgraph.store.memory import InMemoryStore
from msgspec.structs import replace

from stepscope.adapters.common.server import ServerSettings
from stepscope.adapters.common.workflow import FrameworkWorkflow, segment
from stepscope.adapters.langgraph import topology
from stepscope.adapters.langgraph.channels import JOIN, SENDS, START, TAKEN
from stepscope.adapters.langgraph.codec import LangGraphCodec
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.inputs import GraphInput, messages_from
from stepscope.adapters.langgraph.options import GraphOptions
from stepscope.errors import StepscopeError
from stepscope.graph import code
from stepscope.graph.topology import EdgeInfo, Topology, child_of, parent_of
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Message
from stepscope.runtime.options import Options
from stepscope.values.parts import size_of
from stepscope.values.schemas import Schema
from stepscope.values.tree import PAYLOAD, Tree, same

_FOUND_RUNNING = "subgraph that it invoked"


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
        self._input = GraphInput(graph, name)
        self.options = GraphOptions(graph, name)
        self.topology = Topology(name, topology.start_of(graph, ""), [], [], code.PYTHON, self._input.schema)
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
            group = topology.as_group(nodes[path], topology.start_of(graph, path))
            nodes[path] = replace(group, type=kind or group.type)
        nodes |= {node.path: node for node in topology.nodes_of(graph, path) if node.path not in nodes}
        edges = list(dict.fromkeys([*old.edges, *topology.edges_of(graph, path)]))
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
            if node.type == _FOUND_RUNNING and node.path in nodes and nodes[node.path].kind != "group":
                nodes[node.path] = replace(nodes[node.path], kind="group", type=node.type, start=node.start)
                found.add(node.path)
            elif parent_of(node.path) in found:
                nodes[node.path] = node
                found.add(node.path)
        inner = [edge for edge in old.edges if parent_of(edge.source) in found and edge.code != TAKEN]
        self.topology = replace(self.topology, nodes=list(nodes.values()), edges=[*self.topology.edges, *inner])
        self.learn_edges([(edge.source, edge.target) for edge in old.edges if edge.code == TAKEN])

    def warnings(self) -> list[str]:
        untracked = [
            f"LangGraph does not save the untracked key {key}, so it is empty after going back."
            for graph in self.graphs.values()
            for key, channel in graph.channels.items()
            if isinstance(channel, UntrackedValue)
        ]
        return [*untracked, *self.codec.encryption_warnings()]

    def input_of(self, given: Any) -> Any:
        return self._input.convert(given)

    def as_conversation(self, old: Any, given: Any) -> list[Any] | None:
        is_chat = isinstance(old, list) and old and all(isinstance(each, BaseMessage) for each in old)
        return messages_from(given) if is_chat else None

    def configure_as_a_server(self, settings: ServerSettings | None = None) -> None:
        super().configure_as_a_server(settings)
        self.options.is_served = True
        if self.graph.store is None:
            self.graph = self.graph.copy({"store": InMemoryStore()})

    def option_schemas(self) -> dict[str, Schema]:
        return self.options.schemas

    def run_arguments(self, options: Options) -> dict[str, Any]:
        return self.options.arguments(options)

    def default_context(self) -> Any:
        """As LangGraph's server gives it: the schema's defaults, if it has them all."""
        with contextlib.suppress(Exception):
            return self.graph.context_schema()
        return None

    def restore_problems(self, document: CheckpointDocument) -> list[str]:
        problems = [
            f"the store holds only the changes of the key {key}, which cannot be put together outside LangGraph"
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


def _builder(graph: Any) -> Any:
    return getattr(graph, "builder", None)
