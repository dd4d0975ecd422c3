"""A built workflow, and a workflow as a node of another."""

from dataclasses import dataclass, field
from typing import Any

from stepscope.errors import StepscopeError
from stepscope.graph.edges import Edge
from stepscope.graph.executors import Node
from stepscope.graph.handlers import Handler
from stepscope.graph.ports import RequestPort
from stepscope.graph.reducers import Reducer
from stepscope.values.annotations import union_of
from stepscope.values.tree import MISSING


@dataclass(frozen=True)
class SharedKey:
    """The declaration of one key of `ctx.shared`."""

    initial: Any
    reducer: Reducer | None
    checkpointed: bool


@dataclass(eq=False)
class Graph:
    """One level of a workflow. Nodes are in the order in which the builder first met them."""

    name: str
    start: str
    nodes: dict[str, Node] = field(default_factory=dict)
    handlers: dict[str, list[Handler]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    shared: dict[str, SharedKey] = field(default_factory=dict)
    default_input: Any = MISSING
    renamed_executors: dict[str, str] = field(default_factory=dict)
    renamed_types: dict[str, type] = field(default_factory=dict)
    settings: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each node that a design configures, a digest of each of its settings."""
    used_by: Any = None
    """The ExecutorSet of the run that uses this workflow, if there is one."""

    def accepts(self, id: str) -> Any:
        node = self.nodes[id]
        if isinstance(node, SubWorkflow):
            inner = graph_of(node.workflow)
            return inner.accepts(inner.start)
        if isinstance(node, RequestPort):
            return node.request
        return union_of([handler.accepts for handler in self.handlers.get(id, ())] or [Any])

    def sends(self, id: str) -> Any:
        node = self.nodes[id]
        if isinstance(node, SubWorkflow):
            return union_of(each.outputs for some in graph_of(node.workflow).handlers.values() for each in some)
        if isinstance(node, RequestPort):
            return node.response
        return union_of([handler.sends for handler in self.handlers.get(id, ())] or [Any])


class Workflow:
    """A checked graph of executors, made by WorkflowBuilder. It serves one live run at a time."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @property
    def name(self) -> str:
        return self._graph.name

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"


def graph_of(workflow: Workflow) -> Graph:
    if not isinstance(workflow, Workflow):
        hint = " Call its build() first." if hasattr(workflow, "build") else ""
        raise StepscopeError(f"Expected a Workflow, not a {type(workflow).__name__}.{hint}")
    return workflow._graph


class SubWorkflow(Node):
    """A workflow as one node. What it gets goes to its start; its outputs are what the node sends."""

    def __init__(self, id: str, workflow: Workflow) -> None:
        super().__init__(id)
        graph_of(workflow)
        self.workflow = workflow
