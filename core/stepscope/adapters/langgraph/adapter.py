"""Recognises LangGraph's objects, and makes them runnable. Importing this installs the hooks."""

from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from stepscope.adapters.common.adapter import RunnableWorkflow
from stepscope.adapters.langgraph import internals, timeouts, topology
from stepscope.adapters.langgraph.execution import LangGraphExecution
from stepscope.adapters.langgraph.observer import LangGraphObserver
from stepscope.adapters.langgraph.workflow import LangGraphWorkflow


def is_built(item: Any) -> bool:
    return isinstance(item, Pregel)


def is_builder(item: Any) -> bool:
    return isinstance(item, StateGraph)


def children_of(graph: Any) -> list[Any]:
    return [child for path, child in topology.graphs_in(graph) if path]


def runnable_of(item: Any, name: str) -> RunnableWorkflow | None:
    if is_builder(item):
        item = item.compile()
    if not is_built(item):
        return None
    return RunnableWorkflow(LangGraphWorkflow(item, name), LangGraphExecution)


internals.install(LangGraphObserver())
timeouts.install()
