"""What an audit must know of a graph."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.channels import BaseChannel, UntrackedValue

from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.replay_support import ReplaySupport, advice_for
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph import topology
from stepscope.adapters.langgraph.channels import is_result
from stepscope.graph.object_fingerprints import is_users_module
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointDocument
from stepscope.runtime.failures import failure_of
from stepscope.values.tree import Tree
from stepscope.values.user_types import is_model


def _code_of(graph: Any) -> Iterator[Any]:
    for node in graph.nodes.values():
        tools = getattr(node.bound, "tools_by_name", {}).values()
        yield from map(topology.function_of, (node.bound, *tools))
    yield from topology.routers_of(graph)
    yield from (getattr(channel, "operator", None) for channel in graph.channels.values())


def _without(keys: set[str], tree: Tree) -> Tree:
    if type(tree) is dict:
        return {key: _without(keys, item) for key, item in tree.items() if key not in keys}
    return [_without(keys, item) for item in tree] if type(tree) is list else tree


class GraphReplaySupport(ReplaySupport):
    """The ReplaySupport of LangGraph, whose nodes have no checkpoint hooks."""

    advice = advice_for("the graph's state")

    def __init__(self, graphs: Mapping[str, Any], codec: ObjectCodec) -> None:
        objects: dict[str, object] = {}
        for path, graph in graphs.items():
            for name, node in graph.nodes.items():
                owner = getattr(topology.function_of(node.bound), "__self__", None)
                if is_users_module(type(owner).__module__) and all(owner is not each for each in objects.values()):
                    objects[child_of(path, segment(name))] = owner
        functions = [getattr(each, "__func__", each) for graph in graphs.values() for each in _code_of(graph)]
        super().__init__(objects, [*functions, *map(type, objects.values())])
        self._graphs = graphs
        self._codec = codec

    def unsaved_keys(self) -> list[str]:
        channels = (each for graph in self._graphs.values() for each in graph.channels.items())
        return [key for key, channel in channels if isinstance(channel, UntrackedValue)]

    def comparable(self, message: Tree) -> Tree:
        """A Send may carry the state with its managed keys, such as `remaining_steps`, which a restore counts anew."""
        channels = (each for graph in self._graphs.values() for each in graph.channels.items())
        managed = {key for key, channel in channels if not isinstance(channel, BaseChannel)}
        return _without(managed, message) if managed else message

    def finished_early(self, document: CheckpointDocument) -> dict[str, tuple[str, Tree]]:
        finished = {}
        for frame in document["resume"]["frames"].values():
            writes: dict[str, dict[str, Tree]] = {}
            for task, channel, tree in frame["writes"]:
                if is_result(channel):
                    writes.setdefault(task, {})[channel] = tree
            for task in (each for each in frame["tasks"] if each["id"] in writes):
                finished[task["id"]] = child_of(frame["path"], segment(task["node"])), writes[task["id"]]
        return finished

    def problems_with_going_on(self, document: CheckpointDocument) -> list[str]:
        """LangGraph makes an instance of a node's state class only when the node runs."""
        problems = []
        for frame in document["resume"]["frames"].values():
            specs = getattr(getattr(self._graphs.get(frame["path"]), "builder", None), "nodes", {})
            state = document["shared"][frame["owner"]]
            for node in dict.fromkeys(task["node"] for task in frame["tasks"] if task["send"] is None):
                if node in specs and (why := self._why_refused(specs[node].input_schema, state)):
                    problems.append(f"the stored state no longer fits {child_of(frame['path'], segment(node))}: {why}")
        return problems

    def _why_refused(self, schema: Any, state: dict[str, Tree]) -> str:
        if not (isinstance(schema, type) and (is_model(schema) or dataclasses.is_dataclass(schema))):
            return ""
        graph = next(each for each in self._graphs.values() if schema in getattr(each.builder, "schemas", ()))
        channels = graph.builder.schemas[schema]
        # A key with a reducer has a value from the start.
        values = {key: each.get() for key, each in channels.items() if getattr(each, "is_available", bool)()}
        values |= {key: self._codec.decode(tree) for key, tree in state.items() if key in channels}
        if any(not hasattr(each, "is_available") for each in channels.values()):  # LangGraph itself provides such a key
            return ""
        try:
            schema(**values)
        except Exception as error:
            return str(failure_of("", error))
        return ""
