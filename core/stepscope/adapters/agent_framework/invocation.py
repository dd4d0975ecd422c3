"""One workflow of a run, the outermost or a child: from its objects to the scene."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent_framework import WorkflowExecutor

from stepscope.adapters.agent_framework import chat, internals
from stepscope.adapters.agent_framework.attributes import Attributes, advice
from stepscope.adapters.agent_framework.checkpoint_format import (
    CHILD,
    INTERNAL,
    frame_of,
    is_run_argument,
    message_entry,
    request_entry,
)
from stepscope.adapters.agent_framework.routing import Router, Verdicts
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.snapshot import Parcel, Question, Work
from stepscope.adapters.common.tracking import muted, working
from stepscope.adapters.common.workflow import segment
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.records import Route
from stepscope.runtime.failures import failure_of, located
from stepscope.values.tree import Tree, same

if TYPE_CHECKING:
    from stepscope.adapters.agent_framework.execution import WorkflowTake

Update = Callable[[], None]


class Level:
    def __init__(self, take: "WorkflowTake", workflow: Any, path: str) -> None:
        self.take = take
        self.path = path
        self._scene = take.scene
        self.machine = internals.Machine(workflow)
        self.verdicts = Verdicts()
        self.machine.select_with(
            lambda group, *given: self.verdicts.recall(group, given[0], lambda: group.selection_func(*given))
        )
        self._encode = take.codec.encode
        self.executors: dict[str, Any] = {self.at(id): each for id, each in workflow.executors.items()}
        self.children = {
            at: Level(take, each.workflow, at)
            for at, each in self.executors.items()
            if isinstance(each, WorkflowExecutor)
        }
        self.works: list[Work] = []
        self.senders: dict[int, Work] = {}
        """By the id of a message or of a request's event."""
        self.runs: list[list[Tree]] = []
        """Of a child: the events of each of its runs in its parent's step."""
        self.to_replay: list[list[Tree]] = []
        self.cut_runs = 0
        """How many of them had begun at the checkpoint that the take goes on from."""
        self.is_routed = self.has_work = False
        self._parcels: dict[int, tuple[Any, Parcel]] = {}
        self._joined: list[Parcel] = []
        self._attributes: dict[str, Attributes] = {}

    def at(self, id: str) -> str:
        return child_of(self.path, segment(id))

    def family(self) -> list["Level"]:
        return [self, *(level for child in self.children.values() for level in child.family())]

    def watch_attributes(self) -> None:
        for at, executor in self.executors.items():
            self._attributes[at] = Attributes(executor, list(self._scene.state.get(at, {}).get(NOT_RESTORED, ())))

    def parcel_for(self, executor: str, message: Any) -> Parcel:
        """The message that an executor is given. The list of a fan-in is only made now."""
        if id(message) in self._parcels:
            return self._parcels[id(message)][1]
        value = self._encode(message.data)
        fitting = [each for each in self._joined if each.routes[0].target == executor]
        return next((each for each in fitting if same(each.value, value)), None) or Parcel("", value, [Route(executor)])

    def _parcel_of(self, message: Any) -> Parcel:
        if id(message) not in self._parcels:
            source = "" if message.source_id.startswith(INTERNAL) else self.at(message.source_id)
            parcel = Parcel(source, self._encode(message.data), [], self.senders.get(id(message)))
            self._parcels[id(message)] = message, parcel
        return self._parcels[id(message)][1]

    def _given(self, message: Any) -> Parcel | None:
        """What history already has as an answer, or as the message to the child's node."""
        request = message.original_request_info_event
        inside = working.get()
        if request is not None and (parcel := self.take.answer_parcel(request.request_id, message.data)):
            return parcel
        return inside[1].parcel if self.path and inside and message.source_id.startswith(INTERNAL) else None

    async def route(self) -> Update:
        self.verdicts.clear()
        router = Router(self.machine, self.path, self.verdicts, self._parcel_of)
        parcels = []
        held = [each for _, _, buffer in self.machine.edges() for some in buffer.values() for each in some]
        messages = self.machine.messages
        self._parcels = {id(each): self._parcels[id(each)] for each in (*held, *messages) if id(each) in self._parcels}
        for message in messages:
            if id(message) not in self._parcels and (given := self._given(message)):
                self._parcels[id(message)] = message, given
                continue
            parcel = self._parcel_of(message)
            if message.source_id.startswith(INTERNAL):
                parcel.routes = [router.to(message.target_id, "the run's input")]
            else:
                parcel.routes = await router.routes_of(message)
            parcels.append(parcel)
        self._joined = router.joined
        self.is_routed = True
        joins = router.joins()
        self.has_work = any(self._parcels[id(each)][1].is_in_flight for each in messages) or bool(router.joined)

        def update() -> None:
            scene = self._scene
            before = [part for join in scene.joins.values() for some in join.held.values() for part in some]
            for part in (part for join in joins.values() for some in join.held.values() for part in some):
                twin = next(
                    (each for each in before if each.source == part.source and same(each.value, part.value)), None
                )
                part.ref = part.ref or (twin.ref if twin and not part.sender else None)
            scene.joins = {
                name: join for name, join in scene.joins.items() if parent_of(join.target) != self.path
            } | joins
            scene.parcels[self.path] = [*parcels, *router.joined]

        return update

    def _request(self, event: Any) -> Tree:
        if event is None:
            return None
        return request_entry(
            event.request_id, event.source_executor_id, self._encode(event.data), self._encode(event.response_type)
        )

    def _message(self, message: Any) -> Tree:
        request = self._request(message.original_request_info_event)
        return message_entry(message.source_id, message.target_id, self._encode(message.data), request)

    async def _saved_by(self, at: str, executor: Any) -> dict[str, Tree] | None:
        if type(executor).on_checkpoint_save is WorkflowExecutor.on_checkpoint_save:
            return {}  # it only saves its child, which has a level of its own
        token = muted.set(True)
        try:
            return {
                key: self._encode(item) for key, item in (await executor.on_checkpoint_save()).items() if key != CHILD
            }
        except Exception as error:
            self.take.warn(
                f"{at}.on_checkpoint_save failed, so Agent Framework skips its checkpoints without an error, "
                f"and ours lack the state of {at}: {located(failure_of(at, error))}"
            )
            return None
        finally:
            muted.reset(token)

    async def capture(self) -> Update:
        """Looks at the workflow between two of its steps. The result enters that in the scene."""
        machine = self.machine
        states = {}
        unsaved = []
        for at, executor in self.executors.items():
            saved = await self._saved_by(at, executor)
            unsaved += [at] if saved is None else []
            others = {name: self._encode(item) for name, item in self._attributes[at].not_restored().items()}
            for name in others:
                self.take.warn(advice(at, name))
            if saved or others or at not in self.children:
                states[at] = (saved or {}) | ({NOT_RESTORED: others} if others else {})
        values = {key: self._encode(item) for key, item in machine.values.items()}
        held = {
            key: {source: list(map(self._message, some)) for source, some in buffer.items()}
            for key, _, buffer in machine.edges()
            if buffer
        }
        messages = list(map(self._message, machine.messages))
        requests = list(map(self._request, machine.requests.values()))
        frame = frame_of(machine.iteration, machine.last_saved, messages, held, requests, values)
        frame |= {"unsaved": unsaved, "runs": [list(events) for events in self.runs]}
        for child in self.children.values():
            child.runs = []
            child.cut_runs = 0
        updates = [*[await child.capture() for child in self.children.values()], await self.route()]

        def update() -> None:
            scene = self._scene
            scene.state = {at: each for at, each in scene.state.items() if parent_of(at) != self.path} | states
            scene.shared[self.path] = {key: tree for key, tree in values.items() if not is_run_argument(key)}
            scene.frames[self.path] = frame
            for each in updates:
                each()
            if not self.path:
                self._note_questions()
            self.senders = {}

        return update

    def _note_questions(self) -> None:
        scene = self._scene
        scene.questions = {
            id: scene.questions.get(id) or self._question(each) for id, each in self.machine.requests.items()
        }
        scene.is_idle = not self.has_work
        for join in scene.joins.values() if scene.is_idle and not scene.questions else ():
            absent = ", ".join(source for source in join.sources if source not in join.held)
            self.take.warn(f"The run ended although the fan-in into {join.target} still waits for {absent}.")

    def _question(self, event: Any) -> Question:
        """A child's request that its node passes on is the child's own."""
        level = self
        port = self.at(event.source_executor_id)
        while port in level.children and (inner := level.children[port].machine.requests.get(event.request_id)):
            level = level.children[port]
            port = level.at(inner.source_executor_id)
        return Question(port, self._encode(event.data), chat.answer_schema(event), self.senders.get(id(event)))

    async def after_step(self) -> None:
        take = self.take
        works = self.works
        self.works = []
        order = list(self.executors)
        update = await take.looking(self.capture())

        def commit() -> None:
            self._scene.works += sorted(works, key=lambda work: order.index(work.executor))
            update()

        if works or not take.run.head:
            await asyncio.wrap_future(take.record(commit))
            if not self.has_work and (self.path or take.is_scripted):
                await asyncio.wrap_future(take.hold())
        else:
            with take.storing():
                update()

    async def before_step(self) -> None:
        if not self.is_routed:  # as after the framework restored one of its own checkpoints
            await self.after_step()
        if self.has_work:
            await asyncio.wrap_future(self.take.hold())
        with self.take.storing():
            self._scene.parcels.pop(self.path, None)
            self._scene.frames[self.path] = self._scene.frames[self.path] | {"begun": True}
        self.is_routed = False
