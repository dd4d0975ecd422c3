"""A workflow with its sub-workflows flattened: every node has a path, such as `review/critic`."""

import inspect
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from stepscope.graph import code
from stepscope.graph.classes.codec import WorkflowCodec
from stepscope.graph.classes.finder import ClassFinder
from stepscope.graph.edges import DirectEdge, Edge, FanInEdge, FanOutEdge, SwitchEdge
from stepscope.graph.executors import Executor, FunctionExecutor, Node
from stepscope.graph.handlers import Handler
from stepscope.graph.helpers import helpers_of
from stepscope.graph.node_roles import ROLES_OF_BUILTINS
from stepscope.graph.node_traits import Traits, combined, only_passes_on, traits_of_code, traits_of_object
from stepscope.graph.object_fingerprints import fields_of
from stepscope.graph.ports import RequestPort, answer_type
from stepscope.graph.reached_variables import reach_of
from stepscope.graph.topology import FUNCTION, EdgeInfo, NodeInfo, Topology, child_of, parent_of
from stepscope.graph.workflow import Graph, SubWorkflow, Workflow, graph_of
from stepscope.values.annotations import distance, field_annotations, label, matches
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import MISSING, storable_text

_BUILTINS = "stepscope.design.builtins."


@dataclass(frozen=True)
class Join:
    """A fan-in, with the paths of its target and sources."""

    target: str
    sources: tuple[str, ...]

    @cached_property
    def key(self) -> str:
        return f"{', '.join(self.sources)} → {self.target}"


def _members_of(node: Executor) -> dict[str, Any]:
    """What the user wrote for this executor, by name."""
    if isinstance(node, FunctionExecutor):
        return {node.function.__name__: node.function}
    own = [base for base in reversed(type(node).__mro__) if base not in Executor.__mro__]
    return {name: item for base in own for name, item in vars(base).items()}


def _is_unconditional(edge: Edge) -> bool:
    if isinstance(edge, DirectEdge):
        return not edge.condition
    return isinstance(edge, FanOutEdge) and not edge.select


class Program:
    """A workflow as the engine runs it: the nodes of all its levels by path, with their handlers and edges."""

    def __init__(self, workflow: Workflow) -> None:
        self.root = graph_of(workflow)
        self.graphs: dict[str, Graph] = {}
        """Each level by the path of its group. The top one's is empty."""
        self.nodes: dict[str, Node] = {}
        self.handlers: dict[str, list[Handler]] = {}
        self.accepts: dict[str, Any] = {}
        self.outgoing: dict[str, list[str | DirectEdge | FanOutEdge | SwitchEdge | Join]] = {}
        """Where there is nothing to decide, the targets' paths stand for the edge."""
        self.joins: dict[str, Join] = {}
        self._flatten("", self.root)
        self.order = {path: index for index, path in enumerate(self.nodes)}
        self.executors = {path: node for path, node in self.nodes.items() if isinstance(node, Executor)}
        self.input_type = DeclaredType(self.accepts[self.root.start])
        self.codec = WorkflowCodec(self._class_finder())

    def _flatten(self, group: str, graph: Graph) -> None:
        self.graphs[group] = graph
        for id, node in graph.nodes.items():
            path = child_of(group, id)
            self.nodes[path] = node
            self.accepts[path] = graph.accepts(id)
            self.outgoing[path] = []
            if isinstance(node, SubWorkflow):
                self._flatten(path, graph_of(node.workflow))
            elif isinstance(node, Executor):
                self.handlers[path] = graph.handlers[id]
        for edge in graph.edges:
            if isinstance(edge, FanInEdge):
                join = Join(child_of(group, edge.target), tuple(child_of(group, id) for id in edge.sources))
                self.joins[join.key] = join
                for source in join.sources:
                    self.outgoing[source].append(join)
            elif _is_unconditional(edge):
                self.outgoing[child_of(group, edge.source)] += [child_of(group, link.target) for link in edge.links()]
            else:
                self.outgoing[child_of(group, edge.source)].append(edge)

    def entry(self, path: str) -> str:
        """The executor or port that gets what is sent to `path`."""
        while path in self.graphs:
            path = child_of(path, self.graphs[path].start)
        return path

    def handler_for(self, path: str, message: Any) -> Handler | None:
        handlers = self.handlers[path]
        if len(handlers) == 1 and handlers[0].accepts is type(message):
            return handlers[0]
        fitting = [handler for handler in handlers if matches(message, handler.accepts)]
        if len(fitting) > 1:
            return min(fitting, key=lambda handler: distance(message, handler.accepts))
        return fitting[0] if fitting else None

    def _class_finder(self) -> ClassFinder:
        handlers = [handler for some in self.handlers.values() for handler in some]
        annotations = [*self.accepts.values()]
        annotations += [hint for handler in handlers for hint in (handler.sends, handler.outputs)]
        annotations += [node.response for node in self.nodes.values() if isinstance(node, RequestPort)]
        for cls in dict.fromkeys(map(type, self.executors.values())):
            annotations += [hint for name, hint in field_annotations(cls).items() if name != "_stepscope"]
        for graph in self.graphs.values():
            annotations += graph.renamed_types.values()
        if self.root.default_input is not MISSING:
            annotations.append(type(self.root.default_input))
        annotations += [cls for node in self.executors.values() for cls in code.enclosed_classes(_members_of(node))]
        namespaces = [getattr(inspect.unwrap(handler.function), "__globals__", {}) for handler in handlers]
        shared = [each for graph in self.graphs.values() for each in graph.shared.values()]
        roots = [*(handler.function for handler in handlers), *self.executors.values(), *shared]
        return ClassFinder(namespaces, annotations, [*roots, self.root.default_input])

    @cached_property
    def topology(self) -> Topology:
        edges = [
            EdgeInfo(child_of(group, link.source), child_of(group, link.target), edge.kind, link.label, link.code)
            for group, graph in self.graphs.items()
            for edge in graph.edges
            for link in edge.links()
        ]
        nodes = [
            replace(self._describe(path, node), settings=self._settings(path)) for path, node in self.nodes.items()
        ]
        shared = {
            group: [key for key, each in graph.shared.items() if each.checkpointed]
            for group, graph in self.graphs.items()
            if graph.shared
        }
        return Topology(self.root.name, self.root.start, nodes, edges, code.PYTHON, self.input_type.schema, shared)

    def _settings(self, path: str) -> dict[str, str]:
        group, _, id = path.rpartition("/")
        return self.graphs[group].settings.get(id, {})

    def _describe(self, path: str, node: Node) -> NodeInfo:
        accepts = label(self.accepts[path])
        sends = label(self.graphs[parent_of(path)].sends(path.rpartition("/")[2]))
        if isinstance(node, SubWorkflow):
            return NodeInfo(path, "group", "SubWorkflow", accepts, sends, start=child_of(path, self.graphs[path].start))
        if isinstance(node, RequestPort):
            return NodeInfo(path, "port", "RequestPort", accepts, sends, schema=answer_type(node).schema)
        assert isinstance(node, Executor)
        kind = FUNCTION if isinstance(node, FunctionExecutor) else type(node).__name__
        bodies = {each.name: body for each in self.handlers[path] if (body := code.code_of(each.function))}
        file = next((body.co_filename for body in bodies.values()), "")
        described = NodeInfo(
            path,
            "executor",
            kind,
            accepts,
            sends,
            doc=doc_of(node),
            file=storable_text(os.path.abspath(file)) if file else "",
            lines={name: body.co_firstlineno for name, body in bodies.items() if body.co_filename == file},
            code={name: digest for name, item in _members_of(node).items() if (digest := code.fingerprint(item))},
            helpers=helpers_of(_members_of(node).values()),
            state_version=node.state_version,
        )
        return self._traits(path, node).given_to(described)

    def _traits(self, path: str, node: Executor) -> Traits:
        if type(node).__module__.startswith(_BUILTINS):
            models = [traits_of_object(each) for each in fields_of(node).values()]
            return combined([Traits(ROLES_OF_BUILTINS.get(type(node).__name__, "")), *models])
        group, _, id = path.rpartition("/")
        switches = (edge for edge in self.graphs[group].edges if isinstance(edge, SwitchEdge))
        if all(only_passes_on(each.function) for each in self.handlers[path]):
            return Traits("router" if any(edge.source == id for edge in switches) else "")
        return traits_of_code(reach_of(node.function if isinstance(node, FunctionExecutor) else node))


def doc_of(executor: object) -> str:
    """The first paragraph of the docstring of an executor, or of its class."""
    return storable_text(inspect.cleandoc(executor.__doc__ or "").partition("\n\n")[0])
