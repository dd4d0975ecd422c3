"""The checks that `build()` makes on a whole graph."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from stepscope.graph.edges import FanInEdge
from stepscope.graph.executors import Executor, FunctionExecutor
from stepscope.graph.workflow import Graph, SubWorkflow, graph_of
from stepscope.values.annotations import alternatives, could_match, label


def problems_of(graph: Graph) -> Iterator[str]:
    yield from _unreachable_nodes(graph)
    yield from _edge_problems(graph)
    yield from _executor_problems(graph)
    yield from _objects_used_twice(graph)


def _unreachable_nodes(graph: Graph) -> Iterator[str]:
    targets_by_source: dict[str, list[str]] = {}
    for edge in graph.edges:
        for link in edge.links():
            targets_by_source.setdefault(link.source, []).append(link.target)
    reached = set()
    pending = [graph.start]
    while pending:
        if (id := pending.pop()) not in reached:
            reached.add(id)
            pending += targets_by_source.get(id, ())
    for id in graph.nodes:
        if id not in reached:
            yield f"{id} is unreachable: no path of edges leads to it from the start, {graph.start}"


def _edge_problems(graph: Graph) -> Iterator[str]:
    unconditional: Counter[tuple[str, str, Any]] = Counter()
    for edge in graph.edges:
        for link in edge.links():
            sent: Any = graph.sends(link.source)
            accepted = graph.accepts(link.target)
            arriving = sent
            how = ""
            fan_in_sources = None
            if isinstance(edge, FanInEdge):
                if alternatives(sent):
                    arriving = list[sent]
                how = f", which the fan-in makes a {label(arriving)}"
                fan_in_sources = edge.sources
            if not could_match(arriving, accepted):
                yield (
                    f"the edge {link.source} → {link.target} cannot carry anything: {link.source} sends "
                    f"{label(sent)}{how}, but {link.target} accepts {label(accepted)}"
                )
            if not link.label:
                unconditional[link.source, link.target, fan_in_sources] += 1
    for (source, target, _), count in unconditional.items():
        if count > 1:
            yield f"the edge {source} → {target} was added {count} times"


def _executor_problems(graph: Graph) -> Iterator[str]:
    for id, handlers in graph.handlers.items():
        node = graph.nodes[id]
        assert isinstance(node, Executor)
        if not handlers:
            yield f"{id} has no handler: mark a method of {type(node).__name__} with @handler"
        for index, first in enumerate(handlers):
            if not isinstance(node, FunctionExecutor) and callable(vars(Executor).get(first.name)):
                yield f"{id}.{first.name} cannot be a handler: Executor has a method of that name"
            for second in handlers[index + 1 :]:
                if any(each in alternatives(second.accepts) for each in alternatives(first.accepts)):
                    yield f"{id}.{first.name} and {id}.{second.name} both take {label(second.accepts)}"
        names: Any = node.checkpointed
        is_listed = isinstance(names, Collection) and not isinstance(names, str)
        if not is_listed or not all(isinstance(name, str) and name.isidentifier() for name in names):
            yield f'checkpointed of {id} must be a tuple of attribute names, as in ("tries",), not {names!r}'


def _objects_used_twice(graph: Graph) -> Iterator[str]:
    seen: dict[int, str] = {}
    pending = [("", graph)]
    for prefix, nested in pending:
        for name, node in nested.nodes.items():
            if isinstance(node, SubWorkflow):
                pending.append((f"{prefix}{name}/", graph_of(node.workflow)))
            elif isinstance(node, Executor) and not isinstance(node, FunctionExecutor):
                first = seen.setdefault(id(node), prefix + name)
                if first != prefix + name:
                    yield f"{first} and {prefix}{name} are the same object; build each sub-workflow anew"
