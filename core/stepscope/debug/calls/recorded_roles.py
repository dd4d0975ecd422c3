"""What a run's recorded calls and saved states tell about its nodes, where their code could not."""

import contextlib
from collections.abc import Collection
from itertools import islice

from msgspec.structs import replace

from stepscope.debug.calls.view import CallView
from stepscope.debug.navigation.call_index import CallIndex
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.graph.node_roles import role_by_state, role_of
from stepscope.graph.node_traits import HANDOFF_TOOL, Traits, combined
from stepscope.graph.topology import NodeInfo, Topology

_MOST_TOOLS = 50


class RecordedRoles:
    """The roles, models and tools that a history tree shows. All its branches count, so no checkpoint changes them."""

    def __init__(self) -> None:
        self._begin(None)

    def _begin(self, calls: CallIndex | None) -> None:
        self._calls = calls
        self._read = 0
        self._asked: dict[str, Traits] = {}
        """By executor, the first model that it asked, with the tools that it offered."""
        self._called: dict[str, list[str]] = {}
        """By executor, the names of its other calls."""
        self._given: Topology | None = None
        self._completed: Topology | None = None

    def added_to(self, topology: Topology, selection: Selection | None) -> Topology:
        """It is the same object for as long as nothing more is known."""
        if selection is None:
            return topology
        calls = selection.catalog.calls(selection.tree.root)
        if calls is not self._calls:
            self._begin(calls)
        self._read_calls(calls)
        if self._completed is None or topology is not self._given:
            states = selection.checkpoint_data.document["state"] if selection.checkpoint_data else {}
            self._given = topology
            nodes = [self._completed_node(node, states.get(node.path, ())) for node in topology.nodes]
            self._completed = replace(topology, nodes=nodes)
        return self._completed

    def _read_calls(self, calls: CallIndex) -> None:
        new = list(islice(reversed(calls.begun.items()), len(calls.begun) - self._read))
        self._read = len(calls.begun)
        for key, begun in reversed(new):
            if not begun.is_in_a_step or begun.how == "value" or begun.executor in self._asked:
                continue
            names = self._called.setdefault(begun.executor, [])
            if begun.is_model_call:
                self._asked[begun.executor] = _traits_of_model_call(calls, key)
                self._completed = None
            elif begun.name not in names and len(names) < _MOST_TOOLS:
                names.append(begun.name)
                self._completed = None

    def _completed_node(self, node: NodeInfo, state_keys: Collection[str]) -> NodeInfo:
        """What its code told comes first."""
        if node.kind != "executor":
            return node
        role = role_of(node)
        if role == "function":
            role = role_by_state(state_keys) or role
        asked = self._asked.get(node.path)
        called = self._called.get(node.path)
        if called and (role == "tool" or (role == "function" and asked is None)):
            return replace(node, role="tool", tools=node.tools or list(called))
        if asked is not None and role != "tool":  # whose tool may well be an agent
            role = asked.role if role in ("function", "http", "model") else role
            return replace(node, role=role, model=node.model or asked.model, tools=node.tools or list(asked.tools))
        return node if role == role_of(node) else replace(node, role=role)


def _traits_of_model_call(calls: CallIndex, key: str) -> Traits:
    with contextlib.suppress(StepscopeError):  # the call's own row tells of the damage
        call = CallView(calls.attempt(key))
        offered = tuple(tool.name for tool in call.prompt.tools if not tool.name.startswith(HANDOFF_TOOL))
        return combined([Traits("model", call.name, offered)])
    return Traits("model")
