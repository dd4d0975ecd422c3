"""A compiled graph's nodes and edges, with those of its subgraphs."""

import functools
import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

from langgraph.pregel import Pregel
from msgspec.structs import replace

from stepscope.adapters.common.workflow import describe_node, segment, with_maker
from stepscope.adapters.langgraph import traits
from stepscope.adapters.langgraph.channels import END, IMPLIED, START
from stepscope.adapters.langgraph.internals import error_handler_of
from stepscope.graph import code
from stepscope.graph.node_roles import ENTRY, EXIT
from stepscope.graph.node_traits import Traits, only_passes_on
from stepscope.graph.object_fingerprints import fields_of, is_users_module
from stepscope.graph.topology import EdgeInfo, NodeInfo, child_of


def callable_of(runnable: Any) -> Any:
    """What the user gave for a node: a function, a partial or an object. It runs none of their code."""
    if is_users_module(type(runnable).__module__):
        return runnable
    fields = fields_of(runnable)
    if steps := fields.get("steps"):
        return callable_of(steps[0])
    return next((fields[name] for name in ("func", "afunc", "coroutine") if fields.get(name) is not None), runnable)


def function_of(runnable: Any) -> Any:
    """The function that a node or a router calls, or None."""
    runnable = (getattr(runnable, "steps", None) or [runnable])[0]
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    function = function or getattr(runnable, "coroutine", None)
    while isinstance(function, functools.partial):
        function = function.func
    is_plain = function is None or inspect.isfunction(function) or inspect.ismethod(function)
    return function if is_plain else getattr(function, "__call__", None)  # noqa: B004


def subgraph_of(node: Any) -> Any:
    return next((each for each in (node.bound, *node.subgraphs) if isinstance(each, Pregel)), None)


def graphs_in(graph: Any, path: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The graph and those within it, by path. One that invokes itself is not followed."""
    yield path, graph
    for name, node in graph.nodes.items():
        if (child := subgraph_of(node)) is not None and not any(child is each for each in (graph, *above)):
            yield from graphs_in(child, child_of(path, segment(name)), (*above, graph))


def start_of(graph: Any, path: str) -> str:
    return child_of(path, segment(START if START in graph.nodes else next(iter(graph.nodes))))


def nodes_of(graph: Any, path: str) -> Iterator[NodeInfo]:
    specs = getattr(getattr(graph, "builder", None), "nodes", {})
    titles = traits.titles_in(graph)
    private = traits.private_keys(graph)
    for name, node in graph.nodes.items():
        at = child_of(path, segment(name))
        function = function_of(node.bound)
        accepts = getattr(getattr(specs.get(name), "input_schema", None), "__name__", "")
        if name == START:
            input = getattr(getattr(graph, "builder", None), "input_schema", None)
            yield NodeInfo(
                at, "executor", "takes the input", getattr(input, "__name__", ""), "", role=ENTRY, internal_keys=private
            )
            continue
        if inspect.isfunction(function):
            kind = "function"
        else:
            kind = type(getattr(function, "__self__", node.bound)).__name__
        handlers = {function.__name__: function} if code.code_of(function) else {}
        tools = {key: function_of(tool) for key, tool in getattr(node.bound, "tools_by_name", {}).items()}
        handlers = {key: tool for key, tool in tools.items() if code.code_of(tool)} or handlers
        branches = getattr(getattr(graph, "builder", None), "branches", {}).get(name, {})
        routers = {key: function_of(branch.path) for key, branch in branches.items() if not branch.ends}
        doc = function.__doc__ if handlers and not tools else ""
        described = with_maker(describe_node(at, kind, accepts, "", handlers, routers, doc), node.bound)
        yield _traits_of(graph, name).given_to(replace(described, title=titles.get(name, "")))
    if START in graph.nodes:
        yield NodeInfo(child_of(path, END), "executor", "gives the output", "", "", role=EXIT)


def _traits_of(graph: Any, name: str) -> Traits:
    bound = graph.nodes[name].bound
    builder: Any = getattr(graph, "builder", None)
    found = traits.traits_of_node(bound, callable_of(bound))
    spec = getattr(builder, "nodes", {}).get(name)
    if found.role or spec is None:
        return found
    function = function_of(bound)
    only_branches = builder.branches.get(name) and only_passes_on(function)
    return Traits("router" if only_branches or traits.only_commands_a_move(function) else "")


def as_group(node: NodeInfo, graph: Any) -> NodeInfo:
    """`graph` is the subgraph that the node runs."""
    group = replace(node, kind="group", type="subgraph", start=start_of(graph, node.path))
    agent = traits.traits_of_agent(graph)
    if agent.role:  # its nodes were added by the line that made it
        group = with_maker(group, *(each.bound for name, each in graph.nodes.items() if name != START))
    return agent.given_to(group)


def edges_of(graph: Any, path: str) -> Iterator[EdgeInfo]:
    """Those that are declared. A router that does not say where it may lead has none until a run takes them."""
    builder = getattr(graph, "builder", None)
    if builder is None:
        return

    def edge(source: str, target: str, kind: str, label: str = "", fingerprint: str = "") -> EdgeInfo:
        return EdgeInfo(child_of(path, segment(source)), child_of(path, segment(target)), kind, label, fingerprint)

    fans = Counter(source for source, _ in builder.edges)
    yield from (edge(a, b, "fan-out" if fans[a] > 1 else "direct") for a, b in sorted(builder.edges))
    yield from (edge(a, b, "fan-in") for sources, b in sorted(builder.waiting_edges) for a in sources)
    for source, branches in builder.branches.items():
        for name, branch in branches.items():
            router = function_of(branch.path)
            for key, target in (branch.ends or {}).items():
                label = code.describe(router) if router else name
                chosen = edge(source, target, "switch", label if key == target else f"{key}", code.fingerprint(router))
                yield replace(chosen, router=label)
    for source, spec in builder.nodes.items():
        if isinstance(spec.ends, dict):
            labels = spec.ends
        else:
            labels = dict.fromkeys(spec.ends or (), "goto")
        yield from (edge(source, target, "switch", label) for target, label in labels.items())
        if handler := error_handler_of(spec):
            yield edge(source, handler, "switch", "on error")
        leads_on = fans[source] or labels or builder.branches.get(source)
        if not (leads_on or any(source in sources for sources, _ in builder.waiting_edges) or _uses_command(spec)):
            yield edge(source, END, "direct", fingerprint=IMPLIED)


def _uses_command(spec: Any) -> bool:
    body = code.code_of(function_of(spec.runnable))
    return body is not None and "Command" in body.co_names


def routers_of(graph: Any) -> list[Any]:
    branches = getattr(getattr(graph, "builder", None), "branches", {})
    return [function_of(branch.path) for some in branches.values() for branch in some.values()]
