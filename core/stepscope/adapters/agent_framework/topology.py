"""A workflow's executors and edges, with those of its children."""

from collections.abc import Iterator
from typing import Any

from agent_framework import FanInEdgeGroup, FanOutEdgeGroup, FunctionExecutor, SwitchCaseEdgeGroup, WorkflowExecutor
from msgspec.structs import replace

from stepscope.adapters.agent_framework import declarative, internals, traits
from stepscope.adapters.agent_framework.checkpoint_format import INTERNAL
from stepscope.adapters.common.workflow import describe_node, segment, with_maker
from stepscope.graph import code
from stepscope.graph.node_traits import Traits, only_passes_on
from stepscope.graph.reached_variables import users_members
from stepscope.graph.topology import BROADCASTS, TURNS, EdgeInfo, NodeInfo, child_of
from stepscope.values.annotations import label, union_of


def workflows_in(workflow: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    yield path, workflow
    for id, executor in workflow.executors.items():
        if isinstance(executor, WorkflowExecutor):
            yield from workflows_in(executor.workflow, child_of(path, segment(id)))


def nodes_of(workflow: Any, path: str) -> Iterator[NodeInfo]:
    """The start executor comes first, and a group comes before what it holds."""
    actions = declarative.DeclaredActions(workflow)
    switches = [group for group in workflow.edge_groups if isinstance(group, SwitchCaseEdgeGroup)]
    switching = {edge.source_id for group in switches for edge in group.edges}
    for id in sorted(workflow.executors, key=lambda id: id != workflow.start_executor_id):
        executor = workflow.executors[id]
        at = child_of(path, segment(id))
        accepts = " | ".join(sorted(map(label, executor.input_types)))
        sends = " | ".join(sorted(map(label, executor.output_types)))
        handlers = internals.handlers_of(executor)
        kind = type(executor).__name__
        if isinstance(executor, WorkflowExecutor):
            start = child_of(at, segment(executor.workflow.start_executor_id))
            yield NodeInfo(at, "group", kind, accepts, sends, start=start)
            yield from nodes_of(executor.workflow, at)
        elif isinstance(executor, FunctionExecutor):
            function = next(iter(handlers.values()))
            node = describe_node(at, "function", accepts, sends, handlers, {}, function.__doc__)
            is_router = id in switching and only_passes_on(function)
            yield (Traits("router") if is_router else traits.traits_of_function(function)).given_to(node)
        else:
            members = users_members(type(executor))
            handlers = dict(sorted(handlers.items(), key=lambda pair: pair[0] not in members))  # the user's first
            node = describe_node(at, kind, accepts, sends, handlers, members, type(executor).__doc__)
            if action := declarative.action_of(executor):
                node = actions.describe(node, action)
            elif not members:  # one of the framework's own classes, whose docstring says nothing about this node
                node = replace(node, doc=getattr(getattr(executor, "agent", None), "description", "") or "")
            yield with_maker(traits.described(node, executor), traits.agent_of(executor), executor)


def accepted_by(executor: Any) -> Any:
    return union_of(executor.input_types)


def edges_of(workflow: Any, path: str) -> Iterator[EdgeInfo]:
    for group in workflow.edge_groups:
        for edge in group.edges:
            if edge.source_id.startswith(INTERNAL):
                continue
            kind = "direct"
            tests = [internals.condition_of(edge)]
            if isinstance(group, SwitchCaseEdgeGroup):
                cases = [case for case in group.cases if case.target_id == edge.target_id]
                kind = "switch"
                tests = [getattr(case, "condition", None) for case in cases]
            elif isinstance(group, FanOutEdgeGroup):
                kind = "fan-out"
                tests = [group.selection_func]
            elif isinstance(group, FanInEdgeGroup):
                kind = "fan-in"
            default = "otherwise" if kind == "switch" else ""
            words = [code.describe(test) if test else default for test in tests]
            if written := declarative.label_of(workflow.executors[edge.source_id], tests[0]):
                words = [written]
            source = child_of(path, segment(edge.source_id))
            target = child_of(path, segment(edge.target_id))
            fingerprint = "".join(map(code.fingerprint, tests))
            carries = _carried(workflow.executors[edge.source_id], edge.target_id)
            yield EdgeInfo(source, target, kind, " or ".join(words), fingerprint, carries=carries)


def _carried(source: Any, target: str) -> str:
    """A handoff joins every agent to every other, for its broadcasts. Only some of those edges can give the turn."""
    handoffs = internals.handoff_targets_of(source)
    if handoffs is not None:
        return TURNS if target in handoffs else BROADCASTS
    is_orchestrator = any(cls.__name__ == "BaseGroupChatOrchestrator" for cls in type(source).__mro__)
    return TURNS if is_orchestrator else ""
