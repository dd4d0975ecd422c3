"""One pass of LangGraph through a run."""

import asyncio
import contextvars
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from langgraph.types import Command

from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.snapshot import Parcel
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph.saver import SceneSaver
from stepscope.errors import ValueRefused
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Route
from stepscope.values import schemas
from stepscope.values.conversion import TypedText

if TYPE_CHECKING:
    from stepscope.adapters.langgraph.workflow import Graph

PAUSE = "pause:"
"""Begins the id of the request that stands for `interrupt_before` or `interrupt_after`, which have none."""


class GraphTake(Take):
    subject: "Graph"

    def __init__(self, subject: "Graph", stage: Stage) -> None:
        super().__init__(subject, stage)
        self.parcels: dict[str, Parcel] = {}
        """What each task that has not been committed gets, by its id."""

    async def begin(self, message: Any) -> None:
        await self._invoke(message)

    async def seed(self, document: CheckpointDocument) -> None:
        for namespace, frame in self.scene.frames.items():
            parcels = []
            for task in frame["tasks"]:
                node = self.subject.topology.node(child_of(frame["path"], segment(task["node"])))
                assert node is not None
                route = Route(node.path, reason="it runs next", entry=node.start)
                parcels.append(Parcel(task["source"], task["value"], [route], joined=task["joined"]))
                self.parcels[task["id"]] = parcels[-1]
            if not frame["begun"]:
                self.scene.parcels[namespace] = parcels

    async def go_on(self, answers: dict[str, Any]) -> None:
        self.take_answers(answers)
        # After going back into the middle of a step, an answer that was already given may still be due.
        due = {
            id: self.codec.decode(tree)
            for frame in self.scene.frames.values()
            for id, tree in frame["answers"].items()
            if id in frame["asks"]
        }
        await self._invoke(Command(resume=due) if due else None)

    def stands_at(self, checkpoint: str) -> bool:
        return bool(self.scene.frames[""]["checkpoint"]["id"] == checkpoint)

    def take_answers(self, answers: dict[str, Any]) -> None:
        with self.storing():
            frames = self.scene.frames
            for id, value in answers.items():
                parcel = self.deliver(id, value)
                if asking := [namespace for namespace, frame in frames.items() if id in frame["asks"]]:
                    frame = frames[namespace := max(asking, key=len)]
                    frames[namespace] = frame | {"answers": frame["answers"] | {id: self.codec.encode(value)}}
                    self.parcels |= {frame["asks"][id]: parcel} if parcel else {}

    def answer_for(self, id: str, given: Any) -> Any:
        if id.startswith(PAUSE):
            return "continue"
        schema = self.scene.questions[id].schema
        try:
            data = schemas.parse_json(given.text) if isinstance(given, TypedText) else given
            schemas.check(data, schema)
        except ValueRefused as as_json:
            if not isinstance(given, TypedText):
                raise
            try:
                schemas.check(data := given.text, schema)
            except ValueRefused:
                raise as_json from None
        return data

    async def _invoke(self, input: Any) -> None:
        subject = self.subject
        graph = subject.graph.copy({"checkpointer": SceneSaver(self)})
        arguments = subject.arguments or {"config": {"configurable": {}}, "context": subject.default_context()}
        config = arguments["config"]
        config = config | {"configurable": {"thread_id": self.run.id} | config["configurable"]}
        if subject.is_sync:  # as the script did, for what it uses may not work under asyncio
            await _in_a_thread(lambda: graph.invoke(input, **arguments | {"config": config}))
        else:
            await graph.ainvoke(input, **arguments | {"config": config})


async def _in_a_thread(work: Any) -> None:
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    await asyncio.wrap_future(done)
