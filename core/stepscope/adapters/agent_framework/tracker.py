"""Copies one workflow of a run, the outermost or a child, from the framework's objects into the snapshot."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from agent_framework import WorkflowExecutor

from stepscope.adapters.agent_framework import internals
from stepscope.adapters.agent_framework.answers import answer_schema
from stepscope.adapters.agent_framework.checkpoint_format import (
    CHILD,
    INTERNAL,
    frame_of,
    is_run_argument,
    message_entry,
    request_entry,
)
from stepscope.adapters.agent_framework.keyword_secrets import marks_for, without_secrets
from stepscope.adapters.agent_framework.routing import ConditionResults, EdgeRouter
from stepscope.adapters.agent_framework.undeclared import ExecutorWatch
from stepscope.adapters.common.execution import FrameworkExecution, current_call
from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.scripts import muted
from stepscope.adapters.common.snapshot import NodeCall, ObservedMessage, PendingRequest
from stepscope.adapters.common.workflow import segment
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.records import Route
from stepscope.runtime.failures import failure_of, located
from stepscope.values.tree import Tree, same

Update = Callable[[], None]


class WorkflowTracker:
    """The recorder of one workflow in a run. It has a tracker for each child workflow.

    The hooks call `before_step` and `after_step` on the workflow's event loop. Reading the workflow awaits the user's
    code, so that is done without the gate's lock. It gives an Update, which changes the snapshot later, under the lock.
    """

    def __init__(
        self, execution: FrameworkExecution, workflow: Any, path: str, answers: dict[str, ObservedMessage]
    ) -> None:
        """`answers` are by request, and shared with its children: a node hands the same answer on to its child."""
        self._answers = answers
        self.execution = execution
        self.path = path
        self._snapshot = execution.snapshot
        self.handle = internals.WorkflowHandle(workflow)
        self.condition_results = ConditionResults()
        self.handle.select_with(
            lambda group, *args: self.condition_results.recall(group, args[0], lambda: group.selection_func(*args))
        )
        self._encode = execution.codec.encode
        self.executors: dict[str, Any] = {self.at(id): each for id, each in workflow.executors.items()}
        self.children = {
            at: WorkflowTracker(execution, each.workflow, at, answers)
            for at, each in self.executors.items()
            if isinstance(each, WorkflowExecutor)
        }
        self.node_calls: list[NodeCall] = []
        self.finished_calls: set[NodeCall] = set()
        self.senders: dict[int, NodeCall] = {}
        """By the id of a message or of a request's event."""
        self.runs: list[list[Tree]] = []
        """Of a child: the events of each of its runs in its parent's step."""
        self.to_replay: list[list[Tree]] = []
        self.resumed_runs = 0
        """How many of them had begun at the checkpoint that the execution continues from."""
        self.is_routed = False
        """Whether the messages of the next step have been routed."""
        self.has_work = False
        """Whether any of them is delivered."""
        self.stand_ins: dict[str, str] = {}
        """What is stored for each secret. A child may still hold those of keywords that have since been replaced."""
        self._observed: dict[int, tuple[Any, ObservedMessage]] = {}
        self._joined: list[ObservedMessage] = []

    def at(self, id: str) -> str:
        return child_of(self.path, segment(id))

    def with_descendants(self) -> list["WorkflowTracker"]:
        return [self, *(tracker for child in self.children.values() for tracker in child.with_descendants())]

    def observed_message_for(self, executor: str, message: Any) -> ObservedMessage:
        """The message that an executor is given. The list of a fan-in is only made now."""
        if id(message) in self._observed:
            return self._observed[id(message)][1]
        value = self._encode(message.data)
        for joined in self._joined:
            if joined.routes[0].target == executor and same(joined.value, value):
                return joined
        return ObservedMessage("", value, [Route(executor)])

    def _observe(self, message: Any) -> ObservedMessage:
        if id(message) not in self._observed:
            if message.source_id.startswith(INTERNAL):
                source = ""
            else:
                source = self.at(message.source_id)
            observed = ObservedMessage(source, self._encode(message.data), [], self.senders.get(id(message)))
            self._observed[id(message)] = message, observed
        return self._observed[id(message)][1]

    def _already_recorded(self, message: Any) -> ObservedMessage | None:
        """What history already has as an answer, or as the message to the child's node."""
        request = message.original_request_info_event
        inside = current_call.get()
        if request is not None:
            id = request.request_id
            if id in self._snapshot.pending_requests and (answer := self.execution.requests.deliver(id, message.data)):
                self._answers[id] = answer
            if id in self._answers:
                return self._answers[id]
        if self.path and inside and message.source_id.startswith(INTERNAL):
            return inside[1].observed_message
        return None

    async def route(self) -> Update:
        """Work out where the messages in flight will go. The result writes that into the snapshot."""
        self.condition_results.clear()
        router = EdgeRouter(self.handle, self.path, self.condition_results, self._observe)
        routed = []
        held = [each for _, _, buffer in self.handle.edges() for some in buffer.values() for each in some]
        messages = self.handle.messages
        self._observed = {
            id(each): self._observed[id(each)] for each in (*held, *messages) if id(each) in self._observed
        }
        for message in messages:
            if id(message) not in self._observed and (recorded := self._already_recorded(message)):
                self._observed[id(message)] = message, recorded
                continue
            observed = self._observe(message)
            if message.source_id.startswith(INTERNAL):
                observed.routes = [router.to(message.target_id, "the run's input")]
            elif router.is_routine_ending(message):
                continue
            else:
                observed.routes = await router.routes_of(message)
            routed.append(observed)
        self._joined = router.joined
        self.is_routed = True
        joins = router.joins()
        is_any_in_flight = any(self._observed[id(each)][1].is_in_flight for each in messages)
        self.has_work = is_any_in_flight or bool(router.joined)

        def update() -> None:
            snapshot = self._snapshot
            before = [part for join in snapshot.joins.values() for some in join.held.values() for part in some]
            for part in (part for join in joins.values() for some in join.held.values() for part in some):
                earlier = next(
                    (each for each in before if each.source == part.source and same(each.value, part.value)), None
                )
                if not part.ref and earlier and not part.sender:
                    part.ref = earlier.ref
            others = {name: join for name, join in snapshot.joins.items() if parent_of(join.target) != self.path}
            snapshot.joins = others | joins
            snapshot.observed_messages[self.path] = [*routed, *router.joined]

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
            return {}  # it only saves its child, which has a tracker of its own
        token = muted.set(True)
        try:
            return {
                key: self._encode(item) for key, item in (await executor.on_checkpoint_save()).items() if key != CHILD
            }
        except Exception as error:
            self.execution.warn(
                f"{at}.on_checkpoint_save failed, so Agent Framework skips its checkpoints without an error, "
                f"and ours lack the state of {at}: {located(failure_of(at, error))}"
            )
            return None
        finally:
            muted.reset(token)

    def without_secrets(self, keywords: Tree) -> Tree:
        self.stand_ins |= marks_for(self.execution.run_arguments, self._snapshot.about)
        return without_secrets(keywords, self.stand_ins)

    async def capture(self) -> Update:
        """Read the workflow between two of its steps. The result writes that into the snapshot."""
        handle = self.handle
        watch = self.execution.variable_watch
        assert isinstance(watch, ExecutorWatch)
        states = {}
        unsaved = []
        for at, executor in self.executors.items():
            saved = await self._saved_by(at, executor)
            if saved is None:
                unsaved.append(at)
            others = {name: self._encode(item) for name, item in watch.not_restored(at).items()}
            if saved or others or at not in self.children:
                states[at] = dict(saved or {})
                if others:
                    states[at][NOT_RESTORED] = others
        values = {key: self._encode(item) for key, item in handle.values.items()}
        held = {
            key: {source: list(map(self._message, some)) for source, some in buffer.items()}
            for key, _, buffer in handle.edges()
            if buffer
        }
        messages = list(map(self._message, handle.messages))
        requests = list(map(self._request, handle.requests.values()))
        frame = frame_of(handle.iteration, handle.last_saved, messages, held, requests, values)
        frame["arguments"] = self.without_secrets(frame["arguments"])
        frame |= {"unsaved": unsaved, "runs": [list(events) for events in self.runs]}
        for child in self.children.values():
            child.runs = []
            child.resumed_runs = 0
        updates = [await child.capture() for child in self.children.values()]
        updates.append(await self.route())

        def update() -> None:
            snapshot = self._snapshot
            snapshot.state = {at: each for at, each in snapshot.state.items() if parent_of(at) != self.path} | states
            snapshot.shared[self.path] = {key: tree for key, tree in values.items() if not is_run_argument(key)}
            snapshot.frames[self.path] = frame
            for each in updates:
                each()
            if not self.path:
                self._update_pending_requests()
            self.senders = {}

        return update

    def _update_pending_requests(self) -> None:
        snapshot = self._snapshot
        snapshot.pending_requests = {
            id: snapshot.pending_requests.get(id) or self._pending_request(each)
            for id, each in self.handle.requests.items()
        }
        snapshot.is_idle = not self.has_work
        if not snapshot.is_idle or snapshot.pending_requests:
            return
        for join in snapshot.joins.values():
            absent = ", ".join(source for source in join.sources if source not in join.held)
            self.execution.warn(f"The run ended although the fan-in into {join.target} still waits for {absent}.")

    def _pending_request(self, event: Any) -> PendingRequest:
        port, asker = self.asker_of(event)
        return PendingRequest(port, self._encode(event.data), answer_schema(event, asker), self.senders.get(id(event)))

    def asker_of(self, event: Any) -> tuple[str, Any]:
        """The executor that raised a request, after its path. A request that a node passes on is its child's."""
        tracker = self
        port = self.at(event.source_executor_id)
        while port in tracker.children and (inner := tracker.children[port].handle.requests.get(event.request_id)):
            tracker = tracker.children[port]
            port = tracker.at(inner.source_executor_id)
        return port, tracker.executors.get(port)

    async def record_step(self) -> Future[None]:
        """Read the step that has ended. The result is done when the gate has let it be stored."""
        return self._record(await _deferring_errors(self.capture()))

    def _record(self, update: Update) -> Future[None]:
        node_calls = self.node_calls
        self.node_calls = []
        self.finished_calls = set()
        order = list(self.executors)

        def commit() -> None:
            self._snapshot.node_calls += sorted(node_calls, key=lambda node_call: order.index(node_call.executor))
            update()

        return self.execution.record(commit)

    async def after_step(self) -> None:
        """Record the step that has ended, which waits until the gate is open."""
        execution = self.execution
        update = await _deferring_errors(self.capture())
        has_cancelled_request = not self.path and self._snapshot.pending_requests.keys() - self.handle.requests.keys()
        if self.node_calls or has_cancelled_request or not execution.run.head:
            await asyncio.wrap_future(self._record(update))
            # No `before_step` follows, so wait here, or the parent or the script would run on while the run is paused.
            if not self.has_work and (self.path or execution.is_scripted):
                await asyncio.wrap_future(execution.wait_for_next_step())
        else:
            with execution.storing():
                update()

    async def before_step(self) -> None:
        """Wait until the debugger lets the next step begin."""
        if not self.is_routed:  # as after the framework restored one of its own checkpoints
            await self.after_step()
        if self.has_work:
            await asyncio.wrap_future(self.execution.wait_for_next_step())
        with self.execution.storing():
            self._snapshot.observed_messages.pop(self.path, None)
            self._snapshot.frames[self.path] = self._snapshot.frames[self.path] | {"begun": True}
        self.is_routed = False


async def _deferring_errors(capture: Awaitable[Update]) -> Update:
    """An error of ours is raised by the update, where it ends the run, and not here in the framework."""
    try:
        return await capture
    except Exception as error:

        def fail(error: Exception = error) -> None:
            raise error

        return fail
