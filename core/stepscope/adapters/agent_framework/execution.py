"""One pass of Agent Framework through a run."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from stepscope.adapters.agent_framework import chat
from stepscope.adapters.agent_framework.invocation import Level, Update
from stepscope.adapters.agent_framework.restoring import checkpoint_of
from stepscope.adapters.common.context import Stage
from stepscope.adapters.common.execution import Take
from stepscope.adapters.common.snapshot import Parcel
from stepscope.history.document import CheckpointDocument

if TYPE_CHECKING:
    from stepscope.adapters.agent_framework.workflow import Flow

levels: WeakValueDictionary[int, Level] = WeakValueDictionary()
"""Who follows each workflow now, by the id of its runner's context."""


class WorkflowTake(Take):
    subject: "Flow"

    def __init__(self, subject: "Flow", stage: Stage) -> None:
        super().__init__(subject, stage)
        self.root = Level(self, subject.workflow, "")
        self._answers: dict[str, Parcel] = {}

    def attach(self) -> None:
        for level in self.root.family():
            levels[id(level.machine.context)] = level
            level.watch_attributes()

    async def looking(self, capture: Awaitable[Update]) -> Update:
        """An error of ours is raised where it ends the run, and not in the framework."""
        try:
            return await capture
        except Exception as error:

            def fail(error: Exception = error) -> None:
                raise error

            return fail

    def answer_parcel(self, id: str, value: Any) -> Parcel | None:
        """It is the same answer when a child's node hands it on to the child."""
        if id in self.scene.questions and (parcel := self.deliver(id, value)):
            self._answers[id] = parcel
        return self._answers.get(id)

    async def begin(self, message: Any) -> None:
        self.attach()
        await self.subject.workflow.run(message)

    async def seed(self, document: CheckpointDocument) -> None:
        family = self.root.family()
        for level in family:
            level.machine.let_go()
        await self.root.machine.restore(checkpoint_of(self.root))
        self.attach()
        for level in family:
            await level.machine.context.drain_events()  # the open requests, which a child would ask again
            (await level.route())()
            if self.scene.frames.get(level.path, {"begun": True})["begun"]:
                del self.scene.parcels[level.path]
        for id, request in self.root.machine.requests.items():
            self.scene.questions[id].schema = chat.answer_schema(request)
        self.scene.is_idle = not self.root.has_work

    async def go_on(self, answers: dict[str, Any]) -> None:
        self.root.machine.context.set_runtime_tools(self.subject.tools)
        await self.root.machine.go_on(answers, self.subject.is_streaming)

    def answer_for(self, id: str, given: Any) -> Any:
        return chat.answer_to(self.root.machine.requests[id], given)
