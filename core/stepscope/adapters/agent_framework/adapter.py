"""Recognises Agent Framework's objects, and makes them runnable. Importing this installs the hooks."""

from typing import Any

from agent_framework import Workflow, WorkflowAgent

from stepscope.adapters.agent_framework import internals, topology
from stepscope.adapters.agent_framework.execution import AgentFrameworkExecution
from stepscope.adapters.agent_framework.functional import internals as functions
from stepscope.adapters.agent_framework.functional.execution import FunctionExecution
from stepscope.adapters.agent_framework.functional.observer import FunctionObserver
from stepscope.adapters.agent_framework.functional.workflow import FunctionWorkflow, workflows_serving
from stepscope.adapters.agent_framework.observer import AgentFrameworkObserver
from stepscope.adapters.agent_framework.workflow import AgentFrameworkWorkflow
from stepscope.adapters.common.adapter import RunnableWorkflow


def is_built(item: Any) -> bool:
    return isinstance(item, Workflow) or functions.is_workflow(item)


def is_builder(item: Any) -> bool:
    return type(item).__name__.endswith("Builder") and hasattr(item, "build")


def children_of(workflow: Any) -> list[Any]:
    if not isinstance(workflow, Workflow):
        return workflows_serving(workflow)
    return [child for path, child in topology.workflows_in(workflow) if path]


def runnable_of(item: Any, name: str) -> RunnableWorkflow | None:
    if is_builder(item):
        item = item.build()
    elif isinstance(item, WorkflowAgent):
        item = item.workflow
    if isinstance(item, Workflow):
        return RunnableWorkflow(AgentFrameworkWorkflow(item, name), AgentFrameworkExecution)
    if (function := functions.workflow_of(item)) is not None:
        return RunnableWorkflow(FunctionWorkflow(function), FunctionExecution)
    return None


internals.install(AgentFrameworkObserver())
functions.install(FunctionObserver())
