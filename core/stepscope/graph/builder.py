"""WorkflowBuilder: collects nodes and edges, and reports all that is wrong with them at once."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Self

from stepscope.errors import BuildError, StepscopeError, ValueRefused
from stepscope.graph.edges import Condition, DirectEdge, EdgeCondition, FanInEdge, FanOutEdge, Selector, SwitchEdge
from stepscope.graph.executors import Executor, Node, check_id, handlers_of
from stepscope.graph.names import refused_character
from stepscope.graph.reducers import Reducer
from stepscope.graph.validation import problems_of
from stepscope.graph.workflow import Graph, SharedKey, Workflow
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import MISSING, TAG, is_storable_text


class WorkflowBuilder:
    """A builder of a workflow that begins at `start`. The workflow's name is the start's id unless given."""

    def __init__(self, start: Node, *, name: str | None = None, default_input: Any = MISSING) -> None:
        if name is not None and not isinstance(name, str):
            raise StepscopeError(f"A workflow's name must be printable text, not {name!r}.")
        if character := refused_character(name or ""):
            raise StepscopeError(f"A workflow's name must be printable text, but {name!r} holds {character}.")
        self._problems: list[str] = []
        self._graph = Graph("", "", default_input=default_input)
        self._graph.start = self._add(start)
        self._graph.name = name or self._graph.start

    def add_edge(self, source: Node, target: Node, condition: Condition | None = None) -> Self:
        """Carry what `source` sends to `target`, if `condition(message)` holds."""
        checked = None if condition is None else _condition(condition)
        self._graph.edges.append(DirectEdge(self._add(source), self._add(target), checked))
        return self

    def add_fan_out(self, source: Node, targets: Iterable[Node], select: Selector | None = None) -> Self:
        """Give each target a copy, or only those whose ids `select(message)` returns."""
        checked = None if select is None else _condition(select)
        self._graph.edges.append(FanOutEdge(self._add(source), self._add_all(targets, "fan-out"), checked))
        return self

    def add_fan_in(self, sources: Iterable[Node], target: Node) -> Self:
        """Wait for one message from each source, then give `target` one list, in this order."""
        self._graph.edges.append(FanInEdge(self._add_all(sources, "fan-in"), self._add(target)))
        return self

    def add_switch(self, source: Node, cases: Iterable[tuple[Condition, Node]], default: Node | None = None) -> Self:
        """Carry a message to the first case whose condition holds, else to `default`."""
        origin = self._add(source)
        pairs: list[Any] = list(cases) if isinstance(cases, Iterable) else [cases]
        if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in pairs):
            raise StepscopeError(f"The switch from {origin} needs a list of (condition, node) pairs.")
        checked = tuple((_condition(condition), self._add(target)) for condition, target in pairs)
        default_id = None if default is None else self._add(default)
        self._graph.edges.append(SwitchEdge(origin, checked, default_id))
        return self

    def add_shared(
        self, key: str, initial: Any = None, reducer: Reducer | None = None, *, checkpointed: bool = True
    ) -> Self:
        """Declare a key of `ctx.shared`. One that is not checkpointed is `initial` again after going back."""
        check_key(key)
        if key in self._graph.shared:
            self._problems.append(f"the shared key {key!r} is declared twice")
        self._graph.shared[key] = SharedKey(initial, reducer and _condition(reducer).function, checkpointed)
        return self

    def rename_executor(self, old: str, *, to: str) -> Self:
        """Let checkpoints that know a node as `old` go on with the node that is now called `to`."""
        check_id(old)
        check_id(to)
        self._graph.renamed_executors[old] = to
        return self

    def rename_type(self, old: str, *, to: type) -> Self:
        """Rebuild stored values of the class `old` (`Name` or `module:Name`) as instances of `to`."""
        if not isinstance(old, str) or not isinstance(to, type):
            raise StepscopeError(f"rename_type needs the old name and the new class itself, not {old!r} and {to!r}.")
        self._graph.renamed_types[old] = to
        return self

    def build(self) -> Workflow:
        """Check the graph. A BuildError lists every problem."""
        parts = {name: part.copy() for name, part in vars(self._graph).items() if name in _COLLECTIONS}
        graph = dataclasses.replace(self._graph, **parts)
        problems = list(self._problems)
        for id, node in graph.nodes.items():
            try:
                if isinstance(node, Executor):
                    graph.handlers[id] = handlers_of(node)
            except StepscopeError as error:
                problems.append(str(error))
        problems += problems_of(graph)
        if graph.default_input is not MISSING:
            try:
                graph.default_input = DeclaredType(graph.accepts(graph.start)).convert(graph.default_input)
            except ValueRefused as error:
                problems.append(f"default_input does not fit {graph.start}. {error}")
        if problems:
            raise BuildError(graph.name, list(dict.fromkeys(problems)))
        return Workflow(graph)

    def _add(self, node: Node) -> str:
        if not isinstance(node, Node):
            hint = "Wrap a workflow in SubWorkflow, and decorate a function with @executor."
            if isinstance(node, type):
                hint = "Pass an instance, not the class."
            raise StepscopeError(f"{node!r} is not an executor, a RequestPort or a SubWorkflow. {hint}")
        if not hasattr(node, "id"):
            raise StepscopeError(f'{type(node).__name__} has no id: call super().__init__("its id").')
        check_id(node.id)  # a dataclass sets it without Node's constructor
        if self._graph.nodes.setdefault(node.id, node) is not node:
            self._problems.append(f"duplicate id: two different nodes are called {node.id}")
        return node.id

    def _add_all(self, nodes: Iterable[Node], kind: str) -> tuple[str, ...]:
        ids: tuple[str, ...] = ()
        if isinstance(nodes, Iterable):
            ids = tuple(self._add(node) for node in nodes)
        if not ids:
            raise StepscopeError(f"A {kind} needs a list of at least one node.")
        return ids


_COLLECTIONS = ("nodes", "handlers", "edges", "shared", "renamed_executors", "renamed_types", "settings")


def check_key(key: object) -> None:
    if type(key) is not str or key == TAG or not is_storable_text(key):
        raise StepscopeError(f"{key!r} cannot be a key of state: a key is a plain str, and not {TAG}.")


def _condition(function: Callable[..., Any]) -> EdgeCondition:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise StepscopeError(f"A condition, selector or reducer must be a plain function, not {function!r}.")
    return EdgeCondition(function)
