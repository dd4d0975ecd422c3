"""What an audit must know of a graph of executors."""

from collections.abc import Mapping, Sequence
from typing import Any

from agent_framework import BaseAgent, BaseChatClient

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.replay_support import ReplaySupport, advice_for
from stepscope.adapters.common.workflow import segment
from stepscope.graph.object_fingerprints import fields_of
from stepscope.graph.reached_variables import users_members
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointDocument
from stepscope.runtime.audit.causes import listed
from stepscope.runtime.reached_names import names_reached
from stepscope.values.annotations import label, matches

_SAVE = "on_checkpoint_save"
_RESTORE = "on_checkpoint_restore"


class ExecutorsReplaySupport(ReplaySupport):
    """The ReplaySupport of a graph of executors."""

    advice = advice_for(f"the workflow's state, with ctx.set_state, or in what {_SAVE} returns", _SAVE, _RESTORE)

    def __init__(self, workflows: Mapping[str, Any], codec: ObjectCodec) -> None:
        self._codec = codec
        self._executors = {
            child_of(path, segment(id)): executor
            for path, workflow in workflows.items()
            for id, executor in workflow.executors.items()
        }
        objects = {path: each for path, each in self._executors.items() if users_members(type(each))}
        handlers = [each for executor in self._executors.values() for each in internals.handlers_of(executor).values()]
        edges = [edge for workflow in workflows.values() for group in workflow.edge_groups for edge in group.edges]
        super().__init__(objects, [*map(type, objects.values()), *handlers, *map(internals.condition_of, edges)])

    async def saved_state(self, path: str) -> dict[str, Any] | None:
        executor = self._executors[path]
        if _SAVE not in users_members(type(executor)):
            return None
        return dict(await executor.on_checkpoint_save())

    def hooks_handle(self, path: str, attribute: str) -> bool:
        return all(attribute in names_reached(self._executors[path], hook) for hook in (_SAVE, _RESTORE))

    def fix_for_attributes(self, path: str, names: Sequence[str]) -> str:
        unsaved = [name for name in names if not self.hooks_handle(path, name)]
        # An agent is suspected only because it cannot be seen into. Its conversation is in a session.
        values = fields_of(self._executors[path])
        unsaved = [name for name in unsaved if not isinstance(values.get(name), (BaseAgent, BaseChatClient))] or unsaved
        them = "it" if len(unsaved) == 1 else "them"
        owner = type(self._executors[path]).__name__
        return f"In {owner}, return {listed(unsaved)} from {_SAVE}, and set {them} in {_RESTORE}."

    def problems_with_going_on(self, document: CheckpointDocument) -> list[str]:
        problems = []
        for path, frame in document["resume"]["frames"].items():
            for request in frame["requests"]:
                at = child_of(path, segment(request["source"]))
                data = self._codec.decode(request["data"])
                handled = internals.response_types(self._executors.get(at))
                if at in self.objects and not any(matches(data, asked) for asked, _ in handled):
                    problems.append(f"{at} has no response handler for its open request, a {label(type(data))}")
        return problems
