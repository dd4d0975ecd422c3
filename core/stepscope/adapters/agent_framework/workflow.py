"""A workflow of Agent Framework: its topology, and what its checkpoints need."""

from typing import Any

from agent_framework import FanInEdgeGroup

from stepscope.adapters.agent_framework import chat, declarative, internals, topology
from stepscope.adapters.agent_framework.base_workflow import AgentFrameworkCodec, BaseWorkflow
from stepscope.adapters.agent_framework.checkpoint_format import INTERNAL
from stepscope.adapters.agent_framework.functional.frame import is_functions_frame
from stepscope.adapters.agent_framework.replay import ExecutorsReplaySupport
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.workflow import segment
from stepscope.errors import StepscopeError, ValueRefused
from stepscope.graph import code
from stepscope.graph.topology import Topology, child_of
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Message
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import MISSING, Tree, same


class AgentFrameworkWorkflow(BaseWorkflow):
    """A loaded graph of executors."""

    def __init__(self, workflow: Any, name: str) -> None:
        self.root = workflow
        self._workflows = dict(topology.workflows_in(workflow))
        self.script_arguments: dict[str, Any] = {}
        """The keywords with which a script runs it. Empty if none does."""
        executors = {
            child_of(path, segment(id)): executor
            for path, each in self._workflows.items()
            for id, executor in each.executors.items()
        }
        self.accepts = {path: topology.accepted_by(executor) for path, executor in executors.items()}
        start = segment(workflow.start_executor_id)
        edges = [edge for path, each in self._workflows.items() for edge in topology.edges_of(each, path)]
        # A name that the framework made up holds a random id.
        if workflow.name and not workflow.name.startswith("WorkflowBuilder-"):
            name = workflow.name
        nodes = list(topology.nodes_of(workflow, ""))
        self._is_declared = bool(declarative.action_of(workflow.get_start_executor()))
        schema = chat.schema_of(self.accepts[start])
        if self._is_declared:
            schema = getattr(workflow, "input_schema", None) or {}
        self.topology = Topology(name, start, nodes, edges, code.PYTHON, schema)
        functions = [function for each in executors.values() for function in internals.handlers_of(each).values()]
        types = [
            annotation
            for each in executors.values()
            for annotation in (*each.input_types, *each.output_types, *internals.request_types(each))
        ]
        self.codec = AgentFrameworkCodec(functions, types, executors.values())

    def input_of(self, given: Any) -> Any:
        """A declared workflow takes its inputs by name, or a text. Its first executor also lists its own messages."""
        if not self._is_declared:
            return super().input_of(given)
        if given is MISSING:
            return {}
        data = DeclaredType(Any).convert(given)
        if isinstance(data, list):
            return super().input_of(given)
        return data if isinstance(data, dict) else DeclaredType(str).convert(given)

    def replay_support(self) -> ExecutorsReplaySupport:
        return ExecutorsReplaySupport(self._workflows, self.codec)

    def drop_due_work(self, document: CheckpointDocument) -> None:
        """The framework takes no input while messages are in flight. Open requests stay open, as they do there."""
        for frame in document["resume"]["frames"].values():
            frame.update(messages=[], runs=[])

    def restore_problems(self, document: CheckpointDocument) -> list[str]:
        if is_functions_frame(document["resume"]["frames"].get("", {})):
            return [f"it was made by a @workflow function, and {self.topology.name} is a graph of executors"]
        problems = [
            f"{path} has state, but is no longer in the graph"
            for path, values in document["state"].items()
            if values.keys() - {NOT_RESTORED} and path not in self.accepts
        ]
        for path, frame in document["resume"]["frames"].items():
            if path not in self._workflows:
                if frame["messages"] or frame["requests"]:
                    problems.append(self.missing_node_problem(path))
                continue
            sources = [each["source"].removeprefix(INTERNAL) for each in frame["messages"]]
            problems += [
                f"a message is in flight from or to {at}, which is no longer in the graph"
                for at in (child_of(path, segment(id)) for id in sources)
                if at not in self.accepts
            ]
        joins: dict[str, list[list[str]]] = {}
        for path, workflow in self._workflows.items():
            for group in (each for each in workflow.edge_groups if isinstance(each, FanInEdgeGroup)):
                target, *sources = (
                    child_of(path, segment(id)) for id in (*group.target_executor_ids, *group.source_executor_ids)
                )
                joins.setdefault(target, []).append(sorted(sources))
        for name, join in document["joins"].items():
            if sorted(join["sources"]) not in joins.get(join["target"], ()):
                problems.append(f"the fan-in {name} is half filled, but has changed")
        return problems

    def change_message(self, document: CheckpointDocument, message: Message, new: Tree) -> None:
        if message.joined and not (type(new) is list and len(new) == len(message.joined)):
            raise ValueRefused(f"The list of a fan-in needs one item for each of {', '.join(message.joined)}.")
        if message.joined:
            parts = list(zip(message.joined, message.value, new, strict=True))
        else:
            parts = [(message.source, message.value, new)]
        for source, old, value in parts:
            entries = [
                entry
                for path, frame in document["resume"]["frames"].items()
                for entry in (
                    *frame["messages"],
                    *(e for held in frame["held"].values() for some in held.values() for e in some),
                )
                if same(entry["data"], old)
                and (child_of(path, segment(entry["source"])) == source or entry["source"].startswith(INTERNAL))
            ]
            if not entries:
                raise StepscopeError(
                    "That message was already edited on its way to another executor, which gets the same."
                )
            entries[0]["data"] = value
