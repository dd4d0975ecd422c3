"""From a design's file to a workflow. This imports the Python files that the design uses."""

import copy
import hashlib
import operator
import os
from pathlib import Path
from typing import Any

from stepscope.design.builtins import BUILTIN_CLASSES, Condition, from_file
from stepscope.design.checking.problems import raise_for_problems
from stepscope.design.checking.resolving import ResolvedDesign, resolve
from stepscope.design.model.connections import EdgeGroup, edge_groups_of
from stepscope.design.model.design import Design, DesignError, ExecutorSpec, Problem, error_at
from stepscope.design.model.names import split_use
from stepscope.design.yaml.reading import read_file
from stepscope.errors import BuildError, StepscopeError
from stepscope.graph import reducers
from stepscope.graph.builder import WorkflowBuilder
from stepscope.graph.executors import Node, Retry
from stepscope.graph.workflow import SubWorkflow, Workflow, graph_of

_REDUCERS: dict[str | None, reducers.Reducer] = {
    "add": operator.add,
    "append": reducers.append,
    "merge": reducers.merge,
}


def load_design(path: str | os.PathLike[str], included: set[str] | None = None) -> Workflow:
    """Raises DesignError, or whatever the user's Python raises. Even then, `included` gets the included files."""
    resolved = resolve(read_file(Path(os.path.abspath(path))))
    if included is not None:
        included.update(str(file) for member in resolved.all_designs() for file in member.included)
    raise_for_problems(resolved)
    return _build(resolved)


def _build(resolved: ResolvedDesign) -> Workflow:
    design = resolved.design
    nodes = {id: _node(resolved, id, spec) for id, spec in design.executors.items()}
    builder = WorkflowBuilder(nodes[design.start or ""], name=design.title, default_input=design.input)
    for edge_group in edge_groups_of(design):
        _connect(builder, edge_group, nodes)
    for key, shared in design.shared.items():
        builder.add_shared(key, shared.initial, _REDUCERS.get(shared.reducer), checkpointed=shared.checkpointed)
    for id, spec in design.executors.items():
        for old in spec.was:
            builder.rename_executor(old, to=id)
    try:
        workflow = builder.build()
    except BuildError as error:
        raise DesignError([_with_line(design, problem) for problem in error.problems]) from None
    graph_of(workflow).settings = {id: _settings(spec) for id, spec in design.executors.items()}
    return workflow


def _node(resolved: ResolvedDesign, id: str, spec: ExecutorSpec) -> Node:
    if id in resolved.children:
        return SubWorkflow(id, _build(resolved.children[id]))
    options: dict[str, Any] = {}
    if spec.timeout is not None:
        options["timeout"] = spec.timeout
    if spec.retry is not None:
        options["retry"] = Retry(**spec.retry)
    try:
        if (parts := split_use(spec.use)) is None:
            return BUILTIN_CLASSES[spec.use](id, **spec.arguments, **options)
        file = resolved.design.file.resolve().parent / parts[0]
        return from_file(id, file, parts[1], copy.deepcopy(spec.arguments), **options)
    except StepscopeError as error:
        raise error_at(resolved.design.file, spec.line, f"{id}: {error}") from error


def _connect(builder: WorkflowBuilder, edge_group: EdgeGroup, nodes: dict[str, Node]) -> None:
    first = edge_group.connections[0]
    if edge_group.kind == "fan-in":
        builder.add_fan_in([nodes[connection.source] for connection in edge_group.connections], nodes[first.target])
    elif edge_group.kind == "fan-out":
        builder.add_fan_out(nodes[first.source], [nodes[connection.target] for connection in edge_group.connections])
    elif edge_group.kind == "switch":
        cases = [(Condition(connection.when or ""), nodes[connection.target]) for connection in edge_group.cases]
        default = None
        if edge_group.defaults:
            default = nodes[edge_group.defaults[0].target]
        builder.add_switch(nodes[first.source], cases, default)
    else:
        condition = None if first.when is None else Condition(first.when)
        builder.add_edge(nodes[first.source], nodes[first.target], condition)


def _settings(spec: ExecutorSpec) -> dict[str, str]:
    """Digests of an executor's settings, since history must not hold a password that was typed into an argument."""
    options = {name: value for name, value in (("retry", spec.retry), ("timeout", spec.timeout)) if value is not None}
    named = options | spec.arguments
    return {name: hashlib.sha256(repr(value).encode()).hexdigest()[:12] for name, value in named.items()}


def _with_line(design: Design, problem: str) -> Problem:
    """Finds the line for one of the builder's messages, each of which begins with what it is about."""
    if problem.startswith("default_input"):
        return Problem(design.file, design.lines["input"], problem.replace("default_input", "The input", 1))
    for connection in (connection for edge_group in edge_groups_of(design) for connection in edge_group.connections):
        if problem.startswith(f"the edge {connection.source} → {connection.target} "):
            return Problem(design.file, design.edges[connection.edge].line, f"T{problem[1:]}.", edge=connection.edge)
    words = problem.replace(".", " ").split()
    id = next((word for word in words if word in design.executors), None)
    if id is None:
        return Problem(design.file, 1, problem)
    return Problem(design.file, design.executors[id].line, problem, id)
