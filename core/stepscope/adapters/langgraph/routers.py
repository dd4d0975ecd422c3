"""Calls a node's routers outside any step, on a state that is given to them."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from langchain_core.runnables.config import merge_configs
from langgraph.channels.base import BaseChannel
from langgraph.runtime import Runtime
from langgraph.types import Send

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.channels import END, START
from stepscope.adapters.langgraph.state import is_instantiated
from stepscope.values.tree import PAYLOAD, Tree, same

_ROOT = "__root__"
_USUAL_RECURSION_LIMIT = 25


class Destinations:
    """Where a node leads: the nodes that then read the state, and the trees of its Sends."""

    def __init__(self, nodes: Iterable[str], sends: Iterable[Tree]) -> None:
        self.nodes = set(nodes)
        self.sends = list(sends)

    def is_same_as(self, other: "Destinations") -> bool:
        return self.nodes == other.nodes and same(self.sends, other.sends)

    def targets(self) -> set[str]:
        return self.nodes | {send[PAYLOAD]["node"] for send in self.sends}


def router_config(graph: Any, arguments: dict[str, Any], thread: str) -> Any:
    """What a router would get in a run of `graph` that was invoked with these keywords."""
    config = merge_configs({"configurable": {"thread_id": thread}}, graph.config, arguments.get("config"))
    return internals.with_runtime(config, Runtime(context=arguments.get("context"), store=graph.store))


async def route(graph: Any, node: str, state: dict[str, Tree], codec: ObjectCodec, config: Any) -> Destinations:
    """Where the node's routers lead from this state. It raises what they raise."""
    chosen = []
    for branch in graph.builder.branches[node].values():
        result = await branch.path.ainvoke(_input_of(graph, node, branch, codec.decode(state), config), config)
        for each in result if isinstance(result, (list, tuple)) else [result]:
            chosen.append(branch.ends[each] if branch.ends and not isinstance(each, Send) else each)
    nodes = [each for each in chosen if not isinstance(each, Send) and each != END]
    sends = [each for each in chosen if isinstance(each, Send)]
    for name in (*nodes, *(send.node for send in sends)):
        if name == START or name not in graph.nodes:
            raise ValueError(f"it chose {name!r}, which is not a node")
    return Destinations(nodes, map(codec.encode, sends))


def _input_of(graph: Any, node: str, branch: Any, values: dict[str, Any], config: Any) -> Any:
    builder = graph.builder
    schema = branch.input_schema or getattr(builder.nodes.get(node), "input_schema", builder.state_schema)
    keys = builder.schemas[schema]
    if list(keys) == [_ROOT]:
        return values.get(_ROOT)
    # A run that goes on from a checkpoint has all of its limit again.
    steps = SimpleNamespace(step=0, stop=config.get("recursion_limit", _USUAL_RECURSION_LIMIT))
    managed = {key: graph.channels[key].get(steps) for key in keys if not isinstance(graph.channels[key], BaseChannel)}
    fields = {key: values[key] for key in keys if key in values} | managed
    if is_instantiated(schema):
        return schema(**fields)
    if branch.input_schema is None:  # it also sees what its node wrote to other keys
        return values | fields
    return fields
