"""Starts Agent Framework, continues it from a snapshot, and converts its answers."""

from typing import Any
from weakref import WeakValueDictionary

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.agent_framework.answers import answer_schema, answer_to
from stepscope.adapters.agent_framework.calls.conditions import ConditionCalls
from stepscope.adapters.agent_framework.keyword_secrets import stand_ins_for, with_secrets
from stepscope.adapters.agent_framework.restoring import restore
from stepscope.adapters.agent_framework.streams import ScriptStream
from stepscope.adapters.agent_framework.tracker import WorkflowTracker
from stepscope.adapters.agent_framework.undeclared import ExecutorWatch
from stepscope.adapters.agent_framework.workflow import AgentFrameworkWorkflow
from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.errors import ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.annotations import label, matches
from stepscope.values.tree import Tree
from stepscope.values.user_types import is_model

trackers: WeakValueDictionary[int, WorkflowTracker] = WeakValueDictionary()
"""The current tracker of each workflow, by the id of its runner's context."""


class AgentFrameworkExecution(FrameworkExecution):
    """One pass of Agent Framework through a run."""

    workflow: AgentFrameworkWorkflow

    def __init__(
        self, workflow: AgentFrameworkWorkflow, context: ExecutionContext[FrameworkExecution], run: RunLifecycle
    ) -> None:
        super().__init__(workflow, context, run)
        self.root = WorkflowTracker(self, workflow.root, "", {})
        executors = {path: each for tracker in self.root.with_descendants() for path, each in tracker.executors.items()}
        self.variable_watch = ExecutorWatch(self, executors)
        self.run_arguments = workflow.script_arguments
        self.stream: ScriptStream | None = None
        """Of the last call that a script made to run it."""
        self._conditions = ConditionCalls(self.calls, self.snapshot)

    def attach(self) -> None:
        """Make the hooks report these workflows to this execution."""
        for tracker in self.root.with_descendants():
            trackers[id(tracker.handle.context)] = tracker
            tracker.condition_results.recording = self._conditions.recording

    def _commit(self) -> None:
        self._conditions.before_commit()
        super()._commit()

    async def ended(self, error: BaseException | None) -> None:
        """Of a run that Stepscope itself drives."""
        if error is not None:
            self.stopped_by(error)

    async def begin(self, message: Any) -> None:
        self.attach()
        result = self.workflow.root.run(message, **self.run_arguments)
        if self.run_arguments.get("stream"):
            result = result.get_final_response()
        await result

    async def load_checkpoint(self, document: CheckpointDocument) -> None:
        await restore(self.root, self._restore_keywords(document))
        self.attach()
        for tracker in self.root.with_descendants():
            await tracker.handle.context.drain_events()  # the open requests, which a child would ask again
        await self.read_messages()
        for id, request in self.root.handle.requests.items():
            _follow_changed_response_type(request, self.workflow.root.executors.get(request.source_executor_id))
            self.snapshot.pending_requests[id].schema = answer_schema(request, self.root.asker_of(request)[1])

    def _restore_keywords(self, document: CheckpointDocument) -> dict[str, Tree]:
        """Those of each workflow that goes on with its own, by path. A child that is at rest gets new ones."""
        frames = self.snapshot.frames
        stored = {
            path: frame["arguments"]
            for path, frame in frames.items()
            if not path or frame["messages"] or frame["requests"]
        }
        if "config" in self.snapshot.about and not self.workflow.script_arguments:
            del stored[""]  # it is given again, and may have been replaced
        restored: dict[str, Tree] = with_secrets(stored, self.run_arguments, document)
        for tracker in self.root.with_descendants():
            path = tracker.path
            if path in stored:
                tracker.stand_ins |= stand_ins_for(stored[path], restored[path])
                frames[path] = frames[path] | {"arguments": tracker.without_secrets(restored[path])}
        return restored

    async def read_messages(self) -> None:
        """Put the messages in flight into a snapshot that has the rest of a checkpoint."""
        with self._conditions.loading():
            for tracker in self.root.with_descendants():
                update_snapshot = await tracker.route()
                update_snapshot()
        for tracker in self.root.with_descendants():
            if self.snapshot.frames.get(tracker.path, {"begun": True})["begun"]:
                del self.snapshot.observed_messages[tracker.path]
        self.snapshot.is_idle = not self.root.has_work

    async def continue_run(self, answers: dict[str, Any]) -> None:
        arguments = self.run_arguments
        for tracker in self.root.with_descendants():
            tracker.handle.give_tools(arguments.get("tools"))
        # A script may have changed its keywords since, so those in the checkpoint's state hold.
        given = {} if self.workflow.script_arguments else arguments
        await self.root.handle.continue_run(answers, arguments.get("stream", False), given)

    def answer_for(self, id: str, given: Any) -> Any:
        return answer_to(self.root.handle.requests[id], given, self.snapshot.pending_requests[id])

    def check_answer_to(self, id: str, value: Any) -> None:
        request = self.root.handle.requests[id]
        if not matches(value, request.response_type):
            raise ValueRefused(f"{request.source_executor_id} now takes {label(request.response_type)} as its answer.")


def _follow_changed_response_type(request: Any, executor: Any) -> None:
    """A checkpoint has the type that the old code asked for. If the only handler now takes another, ask for that."""
    handled = [answer for asked, answer in internals.response_types(executor) if matches(request.data, asked)]
    if len(handled) != 1 or not (_is_plain_class(handled[0]) and _is_plain_class(request.response_type)):
        return
    if not issubclass(request.response_type, handled[0]):
        internals.set_response_type(request, handled[0])


def _is_plain_class(annotation: Any) -> bool:
    return type(annotation) is type or (isinstance(annotation, type) and is_model(annotation))
