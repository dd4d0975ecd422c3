"""Starts LangGraph, continues it from a snapshot, and converts its answers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.types import Command

from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.snapshot import ObservedMessage
from stepscope.adapters.common.undeclared import VariableWatch
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.common.workflow_thread import WorkflowThread, submit
from stepscope.adapters.langgraph.finished_tasks import reuse_finished_tasks
from stepscope.adapters.langgraph.long_term import LongTermMemory
from stepscope.adapters.langgraph.model_streaming import ASKED, STREAMS, with_streaming
from stepscope.adapters.langgraph.options import STREAM_TOKENS
from stepscope.adapters.langgraph.progress import PAUSE
from stepscope.adapters.langgraph.saver import SnapshotSaver
from stepscope.adapters.langgraph.workflow import LangGraphWorkflow
from stepscope.errors import ValueRefused
from stepscope.graph.object_fingerprints import LibraryTypes
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Route
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values import schemas
from stepscope.values.approvals.answers import checked_answer, checked_approval, with_original_arguments
from stepscope.values.conversion import TypedText

_TYPES = LibraryTypes(data=(BaseMessage,), resources=(Runnable, Embeddings, BaseCallbackHandler))


class LangGraphExecution(FrameworkExecution):
    """One pass of LangGraph through a run."""

    workflow: LangGraphWorkflow

    def __init__(
        self, workflow: LangGraphWorkflow, context: ExecutionContext[FrameworkExecution], run: RunLifecycle
    ) -> None:
        super().__init__(workflow, context, run)
        self.observed_messages: dict[str, ObservedMessage] = {}
        """What each task that has not been committed gets, by its id."""
        self.variable_watch = VariableWatch("LangGraph", self.warn, _TYPES, "keep it in the graph's state")
        self._long_term = LongTermMemory(self, workflow.graph.store)

    def record(self, update: Callable[[], None]) -> Future[None]:
        def update_all() -> None:
            update()
            self._long_term.update_snapshot()

        return super().record(update_all)

    async def begin(self, message: Any) -> None:
        await self._invoke(message)

    async def load_checkpoint(self, document: CheckpointDocument) -> None:
        self.observe_due_messages()

    def observe_due_messages(self) -> None:
        """Put what each task of the snapshot's frames gets among the messages in flight."""
        for namespace, frame in self.snapshot.frames.items():
            messages = []
            for task in frame["tasks"]:
                node = self.workflow.topology.node(child_of(frame["path"], segment(task["node"])))
                assert node is not None
                route = Route(node.path, reason="it runs next", entry=node.start)
                message = ObservedMessage(task["source"], task["value"], [route], joined=task["joined"])
                messages.append(message)
                messages += [ObservedMessage(source, value, [route]) for source, value in task.get("others", ())]
                self.observed_messages[task["id"]] = message
            if not frame["begun"]:
                self.snapshot.observed_messages[namespace] = messages

    async def continue_run(self, answers: dict[str, Any]) -> None:
        reuse_finished_tasks(self)
        self.take_answers(answers)
        # After going back into the middle of a step, an answer that was already given may still be due.
        due = {
            id: self.codec.decode(tree)
            for frame in self.snapshot.frames.values()
            for id, tree in frame["answers"].items()
            if id in frame["asks"]
        }
        await self._invoke(Command(resume=due) if due else None)

    def take_answers(self, answers: dict[str, Any]) -> None:
        with self.storing():
            frames = self.snapshot.frames
            for id, value in answers.items():
                message = self.requests.deliver(id, value)
                if asking := [namespace for namespace, frame in frames.items() if id in frame["asks"]]:
                    namespace = max(asking, key=len)  # the innermost graph
                    frame = frames[namespace]
                    frames[namespace] = frame | {"answers": frame["answers"] | {id: self.codec.encode(value)}}
                    if message:
                        self.observed_messages[frame["asks"][id]] = message

    def answer_for(self, id: str, given: Any) -> Any:
        if id.startswith(PAUSE):
            return "continue"
        request = self.snapshot.pending_requests[id]
        schema = request.schema
        if approval := checked_approval(request.data, schema):
            data = checked_answer(approval, given)
            schemas.check(data, schema)
            return with_original_arguments(approval, data, self.codec)
        try:
            if isinstance(given, TypedText):
                data = schemas.parse_json(given.text)
            else:
                data = given
            schemas.check(data, schema)
        except ValueRefused as json_error:
            if not isinstance(given, TypedText):
                raise
            try:
                data = given.text
                schemas.check(data, schema)
            except ValueRefused:
                raise json_error from None
        return data

    async def _invoke(self, input: Any) -> None:
        workflow = self.workflow
        graph = workflow.graph.copy({"checkpointer": SnapshotSaver(self), "store": self._long_term.store()})
        arguments = workflow.arguments | self.run_arguments
        config = arguments["config"]
        config = config | {"configurable": {"thread_id": self.run.root} | config["configurable"]}
        asked = ASKED if config.pop(STREAM_TOKENS, False) else ""
        graph = with_streaming(graph, self.snapshot.about.get(STREAMS) or asked, self.show_streamed)
        arguments = arguments | {"config": config}
        if self._is_sync():
            thread = self.thread or WorkflowThread()
            await asyncio.wrap_future(submit(thread, partial(graph.invoke, input, **arguments)))
        else:
            await graph.ainvoke(input, **arguments)

    def _is_sync(self) -> bool:
        """Whether its author would use `invoke`. What such a graph uses may not work under asyncio."""
        workflow = self.workflow
        if workflow.arguments:  # as the script did
            return workflow.is_sync
        if self.thread is None or workflow.options.is_served:  # LangGraph's server is async
            return False
        runnables = (node.bound for graph in workflow.graphs.values() for node in graph.nodes.values())
        return not any(getattr(each, "afunc", None) and not getattr(each, "func", None) for each in runnables)
