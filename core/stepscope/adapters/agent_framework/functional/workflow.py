"""A `@workflow` function: its steps, its input, and the graph that its runs reveal."""

import contextlib
import inspect
import typing
from collections.abc import Iterator
from typing import Any

from agent_framework import StepWrapper
from msgspec.structs import replace

from stepscope.adapters.agent_framework import chat, traits
from stepscope.adapters.agent_framework.base_workflow import AgentFrameworkCodec, BaseWorkflow
from stepscope.adapters.agent_framework.functional import internals
from stepscope.adapters.agent_framework.functional.frame import FUNCTION, STEP, frame_of, is_functions_frame, step_path
from stepscope.adapters.agent_framework.functional.replay import FunctionReplaySupport
from stepscope.adapters.common.workflow import describe_node, segment
from stepscope.errors import ValueRefused
from stepscope.graph import code
from stepscope.graph.helpers import referenced_globals
from stepscope.graph.importing import is_users_namespace
from stepscope.graph.topology import EdgeInfo, NodeInfo, Topology
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Message
from stepscope.values.annotations import label
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import MISSING, Tree, same


def used_by(function: Any) -> Iterator[Any]:
    """What a function names, directly or through steps and the user's other functions."""
    pending = [function]
    for each in pending:
        plain = inspect.unwrap(each)
        if not inspect.isfunction(plain) or not (each is function or is_users_namespace(plain.__globals__)):
            continue
        items = [item for _, item in referenced_globals(plain)]
        for cell in plain.__closure__ or ():
            with contextlib.suppress(ValueError):  # the variable is not bound yet
                items.append(cell.cell_contents)
        yield from items
        pending += [
            item
            for item in items
            if (isinstance(item, StepWrapper) or inspect.isfunction(item)) and item not in pending
        ]


def workflows_serving(workflow: Any) -> list[Any]:
    """The definition that it was built from, and the workflows that it runs."""
    function = internals.function_of(workflow)
    names = getattr(inspect.unwrap(function), "__globals__", {})
    definitions = [each for each in names.values() if internals.is_definition_of(each, workflow)]
    inner = [each for each in used_by(function) if internals.is_workflow(each)]
    return [*definitions, *(each for each in inner if internals.function_of(each) is not function)]


def _hints(function: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function)
    except Exception:  # the framework does without them, too
        return {}


def _arguments_type(function: Any, parameters: list[str]) -> Any:
    """What an edit of a call's arguments must fit."""
    hints = _hints(function)
    make: Any = typing.TypedDict
    return make("Arguments", {name: hints.get(name, Any) for name in parameters}, total=False)


def _node(path: str, type: str, function: Any, parameters: list[str]) -> NodeInfo:
    hints = _hints(function)
    accepts = ", ".join(label(hints.get(name, Any)) for name in parameters)
    handlers = {getattr(function, "__name__", path): function}
    return describe_node(path, type, accepts, label(hints.get("return", Any)), handlers, {}, function.__doc__)


class FunctionWorkflow(BaseWorkflow):
    """A loaded `@workflow` function. The function is the first node, and each step is another.

    The steps that its code names are there from the start. Others, and all edges, appear when a run reaches them.
    """

    def __init__(self, workflow: Any) -> None:
        self.root = workflow
        self.script_arguments: dict[str, Any] = {}
        """The keywords with which a script ran it."""
        function = internals.function_of(workflow)
        self.start = segment(workflow.name)
        self._input_name = internals.input_name(workflow)
        accepted = _hints(function).get(self._input_name, Any) if self._input_name else type(None)
        self.accepts = {self.start: accepted}
        node = _node(self.start, FUNCTION, function, [self._input_name] if self._input_name else [])
        self.topology = Topology(workflow.name, self.start, [node], [], code.PYTHON, chat.schema_of(accepted))
        self._described: set[str] = set()
        steps = [item for item in used_by(function) if isinstance(item, StepWrapper)]
        for step in steps:
            self.learn_step(step)
        functions = [function, *map(internals.function_of, steps)]
        self._functions = functions
        self.codec = AgentFrameworkCodec(functions, [hint for each in functions for hint in _hints(each).values()])

    def learn_step(self, step: Any) -> str:
        """Returns its path."""
        path = step_path(step.name, self.root.name)
        if path not in self._described:
            self._described.add(path)
            function = internals.function_of(step)
            parameters = [
                name for name in inspect.signature(function).parameters if name != internals.context_name(step)
            ]
            self.accepts = {**self.accepts, path: _arguments_type(function, parameters)}
            others = [node for node in self.topology.nodes if node.path != path]
            node = traits.traits_of_function(function).given_to(_node(path, STEP, function, parameters))
            self.topology = replace(self.topology, nodes=[*others, node])
        return path

    def has_edge(self, source: str, target: str) -> bool:
        return EdgeInfo(source, target) in self.topology.edges

    def learn_edge(self, source: str, target: str) -> None:
        if not self.has_edge(source, target):
            self.topology = replace(self.topology, edges=[*self.topology.edges, EdgeInfo(source, target)])

    def learn_from(self, old: Topology) -> None:
        """A step that the code no longer names may still be called, for instance from a table."""
        known = {node.path for node in self.topology.nodes}
        steps = [node for node in old.nodes if node.type == STEP and node.path not in known]
        self.topology = replace(self.topology, nodes=[*self.topology.nodes, *steps])
        known |= {node.path for node in steps}
        for edge in old.edges:
            if {edge.source, edge.target} <= known:
                self.learn_edge(edge.source, edge.target)

    def input_of(self, given: Any) -> Any:
        if self._input_name is not None:
            return super().input_of(given)
        if given is not MISSING and DeclaredType(Any).convert(given) is not None:
            raise ValueRefused(f"{self.topology.name} takes no input.")
        return None

    def replay_support(self) -> FunctionReplaySupport:
        return FunctionReplaySupport({}, self._functions)

    def drop_due_work(self, document: CheckpointDocument) -> None:
        """The framework gives each run of a function a new state."""
        document["requests"] = {}
        document["state"] = {}
        document["shared"] = {}
        frames = document["resume"]["frames"]
        if is_functions_frame(frames.get("", {})):  # any other is refused
            frames[""] = frame_of(None)

    def restore_problems(self, document: CheckpointDocument) -> list[str]:
        if is_functions_frame(document["resume"]["frames"].get("", {})):
            return []
        return [f"it was made by a graph of executors, and {self.topology.name} is a @workflow function"]

    def change_message(self, document: CheckpointDocument, message: Message, new: Tree) -> None:
        frames = document["resume"]["frames"]
        target = message.routes[0].target
        if target == self.start:
            frames[""]["input"] = new
            return
        if type(new) is not dict or new.keys() != message.value.keys():
            raise ValueRefused(f"The arguments of {target} are an object with the keys: {', '.join(message.value)}.")
        calls = [
            each for each in frames[""]["next"] if each["step"] == target and same(each["arguments"], message.value)
        ]
        calls[0]["arguments"] = new
