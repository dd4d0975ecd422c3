"""From a design's file to a workflow. This imports the Python files that the design uses."""

import copy
import hashlib
import operator
import os
from pathlib import Path
from typing import Any

from stepscope.design.builtins import Condition, from_file
from stepscope.design.checking.catalogue import split_use
from stepscope.design.checking.problems import problems_of
from stepscope.design.checking.resolving import CLASSES, Resolved, resolve
from stepscope.design.model.design import Design, DesignError, ExecutorSpec, Problem, mistake
from stepscope.design.model.wiring import Wire, wires_of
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
    """Raises DesignError, or whatever the user's Python raises. Even then, `included` gets the designs within it."""
    resolved = resolve(read_file(Path(os.path.abspath(path))))
    if included is not None:
        included.update(str(file) for member in resolved.family() for file in member.included)
    return _build(sound(resolved))


def sound(resolved: Resolved) -> Resolved:
    if problems := problems_of(resolved):
        raise DesignError(problems)
    return resolved


def _build(resolved: Resolved) -> Workflow:
    design = resolved.design
    nodes = {id: _node(resolved, id, spec) for id, spec in design.executors.items()}
    builder = WorkflowBuilder(nodes[design.start or ""], name=design.title, default_input=design.input)
    for wire in wires_of(design):
        _connect(builder, wire, nodes)
    for key, shared in design.shared.items():
        builder.add_shared(key, shared.initial, _REDUCERS.get(shared.reducer), checkpointed=shared.checkpointed)
    for id, spec in design.executors.items():
        for old in spec.was:
            builder.rename_executor(old, to=id)
    try:
        workflow = builder.build()
    except BuildError as error:
        raise DesignError([_placed(design, problem) for problem in error.problems]) from None
    graph_of(workflow).settings = {id: _settings(spec) for id, spec in design.executors.items()}
    return workflow


def _node(resolved: Resolved, id: str, spec: ExecutorSpec) -> Node:
    if id in resolved.children:
        return SubWorkflow(id, _build(resolved.children[id]))
    options: dict[str, Any] = {} if spec.timeout is None else {"timeout": spec.timeout}
    if spec.retry is not None:
        options["retry"] = Retry(**spec.retry)
    try:
        if (parts := split_use(spec.use)) is None:
            return CLASSES[spec.use](id, **spec.arguments, **options)
        file = resolved.design.file.resolve().parent / parts[0]
        return from_file(id, file, parts[1], copy.deepcopy(spec.arguments), **options)
    except StepscopeError as error:
        raise mistake(resolved.design.file, spec.line, f"{id}: {error}") from error


def _connect(builder: WorkflowBuilder, wire: Wire, nodes: dict[str, Node]) -> None:
    first = wire.arrows[0]
    if wire.kind == "fan-in":
        builder.add_fan_in([nodes[arrow.source] for arrow in wire.arrows], nodes[first.target])
    elif wire.kind == "fan-out":
        builder.add_fan_out(nodes[first.source], [nodes[arrow.target] for arrow in wire.arrows])
    elif wire.kind == "switch":
        cases = [(Condition(arrow.when or ""), nodes[arrow.target]) for arrow in wire.cases]
        builder.add_switch(nodes[first.source], cases, nodes[wire.defaults[0].target] if wire.defaults else None)
    else:
        builder.add_edge(
            nodes[first.source], nodes[first.target], None if first.when is None else Condition(first.when)
        )


def _settings(spec: ExecutorSpec) -> dict[str, str]:
    """Digests, since history should not learn a password that was typed into an argument."""
    options = {name: value for name, value in (("retry", spec.retry), ("timeout", spec.timeout)) if value is not None}
    named = options | spec.arguments
    return {name: hashlib.sha256(repr(value).encode()).hexdigest()[:12] for name, value in named.items()}


def _placed(design: Design, problem: str) -> Problem:
    """The builder's sentences begin with what they are about."""
    if problem.startswith("default_input"):
        return Problem(design.file, design.lines["input"], problem.replace("default_input", "The input", 1))
    for arrow in (arrow for wire in wires_of(design) for arrow in wire.arrows):
        if problem.startswith(f"the edge {arrow.source} → {arrow.target} "):
            return Problem(design.file, design.edges[arrow.edge].line, f"T{problem[1:]}.", edge=arrow.edge)
    words = problem.replace(".", " ").split()
    id = next((word for word in words if word in design.executors), None)
    return Problem(design.file, design.executors[id].line if id else 1, problem, id)
