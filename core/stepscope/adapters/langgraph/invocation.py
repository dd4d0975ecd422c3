"""One graph of a run, the outermost or a nested one, for as long as one invocation of it lasts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError
from langgraph.types import Command

from stepscope.adapters.common.snapshot import NodeCall, ObservedMessage, PendingRequest
from stepscope.adapters.common.workflow import segment
from stepscope.adapters.langgraph import internals
from stepscope.adapters.langgraph.channels import (
    ERROR,
    INTERRUPT,
    START,
    ChannelRouter,
    DueTask,
    FinishedTask,
    forget_children,
    frame_of,
    is_state,
    kept_writes,
    owner_for,
    task_entry,
)
from stepscope.adapters.langgraph.execution import LangGraphExecution
from stepscope.adapters.langgraph.finished_tasks import store_finished_tasks
from stepscope.adapters.langgraph.internals import LoopHandle, Waits
from stepscope.adapters.langgraph.progress import PAUSE
from stepscope.adapters.langgraph.topology import callable_of
from stepscope.graph.topology import child_of
from stepscope.history.records import CallUse, Note, Route
from stepscope.runtime.failed_answers import reopen_failed_answers
from stepscope.values.schemas import lenient
from stepscope.values.tree import MISSING, Tree

_CONTINUE = {"enum": ["continue"], "default": "continue"}


def is_task_call(task: Any) -> bool:
    """Whether it is a call of a `@task` function, which belongs to the node that made it."""
    return len(task.path) > 2 and isinstance(task.path[1], tuple)


class GraphInvocation:
    """One invocation of one graph, which it copies into the snapshot between steps.

    LangGraph has no hook after a step, so a step is recorded at the next `before_tasks`, or at `at_exit`. Both run on
    the thread that invoked the graph. What they pass to `execution.record` runs under the gate's lock, perhaps on the
    runner's thread, while the graph waits.
    """

    def __init__(
        self,
        execution: LangGraphExecution,
        loop: LoopHandle,
        parent: "GraphInvocation | None" = None,
        invoker: NodeCall | None = None,
    ) -> None:
        """A nested graph has a `parent`, whose node `invoker` runs it."""
        self.execution = execution
        self.loop = loop
        self.parent = parent
        self.path = invoker.executor if invoker else ""
        self._fan_out = invoker.fan_out if invoker else ""
        self.namespace = loop.namespace
        self._snapshot = execution.snapshot
        self._encode = execution.codec.encode
        self.tasks: Mapping[str, Any] = {}
        """Those of the step in progress."""
        self._node_calls: dict[str, NodeCall] = {}
        self._interrupted: list[NodeCall] = []
        """Of nested graphs too, until the outermost one stops."""
        self._loaded_interrupts = {task: value for task, channel, value in loop.pending_writes if channel == INTERRUPT}
        """What each task had asked before this invocation."""

    @property
    def _frame(self) -> Tree:
        return self._snapshot.frames.get(self.namespace)

    def node_call_for(self, task: Any) -> NodeCall:
        executor = child_of(self.path, segment(task.name))
        message = self.execution.observed_messages.get(task.id)
        if message is None:
            message = ObservedMessage("", self._encode(task.input), [Route(executor)])
        info = self.execution.workflow.topology.node(executor)
        handler = next(iter(info.lines), "") if info else ""
        node_call = NodeCall(executor, message, handler, fan_out=self._fan_out, code=callable_of(task.proc))
        if isinstance(task.path[1], int):  # a Send
            node_call.fan_out += f"/{task.path[1]}"
        self._node_calls[task.id] = node_call
        return node_call

    def before_tasks(self, loop: LoopHandle) -> Waits:
        """Record the step that has ended, then wait until the debugger lets the next one begin."""
        execution = self.execution
        is_first = not self.tasks
        self.loop = loop
        # The step that only takes the input is not held. It is recorded as step 0 on the next call.
        if [task.name for task in loop.tasks.values()] != [START]:
            if self.tasks or not execution.run.head:
                yield execution.record(self._commit)
            else:
                with execution.storing():
                    self._resume()
            if is_first and self.parent is None and execution.is_scripted:
                execution.take_answers(self._answers_from_script())
            yield execution.wait_for_next_step()
            with execution.storing():
                self._snapshot.observed_messages.pop(self.namespace, None)
                self._change_frame(begun=True)
        self.tasks = loop.tasks
        self._node_calls = {}

    def _change_frame(self, **changes: Tree) -> None:
        if self._frame is not None:
            self._snapshot.frames[self.namespace] = self._frame | changes

    def _resume(self) -> None:
        """The graph goes on from a checkpoint, which is ours unless a script's own store held it."""
        old = self._frame
        if old is None or old["checkpoint"]["id"] != self.loop.checkpoint["id"]:
            self._capture([])
            if self.parent is None:
                self.execution.note_scripts_edit()
            return
        self._capture_values(old["owner"])  # a Command may have brought an update
        self._snapshot.is_idle = False
        if not old["begun"]:
            for task in self.loop.tasks.values():
                internals.clear_resuming_flag(task)

    def _answers_from_script(self) -> dict[str, Any]:
        resume = None
        if isinstance(self.loop.input, Command):
            resume = self.loop.input.resume
        pauses = {id: "continue" for id in self._snapshot.pending_requests if id.startswith(PAUSE)}
        asked = list(self._frame["asks"]) if self._frame else []
        if isinstance(resume, dict) and resume and resume.keys() <= set(asked):
            return pauses | resume
        if resume is None:
            return pauses
        return pauses | dict.fromkeys(asked[:1], resume)

    def _capture_values(self, owner: str) -> dict[str, Tree]:
        values = {name: self._encode(value) for name, value in self.loop.values().items()}
        self._snapshot.shared[owner] = {name: tree for name, tree in values.items() if is_state(name)}
        return values

    def _commit(self) -> None:
        ran = []
        earlier = self._frame.get("notes", {}) if self._frame else {}
        earlier_uses = self._frame.get("uses", {}) if self._frame else {}
        for id, task in self.tasks.items():
            if not is_task_call(task):
                node_call = self._node_calls.get(id) or self.node_call_for(task)
                node_call.notes = node_call.notes or msgspec.convert(earlier.get(id, []), list[Note])
                node_call.uses = node_call.uses or msgspec.convert(earlier_uses.get(id, []), list[CallUse])
                writes = [(channel, self._encode(value)) for channel, value in task.writes if channel != ERROR]
                ran.append(FinishedTask(task.name, node_call, writes))
                self.execution.observed_messages.pop(id, None)
        forget_children(self._snapshot, self.namespace)
        self._snapshot.node_calls += [*self._interrupted, *(each.node_call for each in ran if each.node_call)]
        self._interrupted = []
        self._capture(ran)

    def _capture(self, ran: list[FinishedTask]) -> None:
        snapshot = self._snapshot
        workflow = self.execution.workflow
        owner = owner_for(self._snapshot, self.namespace, self.path)
        frame = frame_of(self.loop.checkpoint, self.path, owner, self._capture_values(owner))
        for each in ran:
            if each.node_call is not None:
                each.node_call.writes = {(owner, key): tree for key, tree in each.update.items()}
        tasks = list(self.loop.tasks.values())
        sends = [task.path[1] if isinstance(task.path[1], int) else None for task in tasks]
        due = [
            DueTask(task.name, MISSING if send is None else self._encode(task.input))
            for task, send in zip(tasks, sends, strict=True)
        ]
        router = ChannelRouter(snapshot, workflow.topology, self.path, owner)
        messages = router.route(ran, due, None if ran else self._encode(self.loop.input))
        workflow.learn_edges(router.taken)
        for task, message, send in zip(tasks, messages, sends, strict=True):
            self.execution.observed_messages[task.id] = message
            frame["tasks"].append(task_entry(task.id, task.name, message, send))
        snapshot.frames[self.namespace] = frame
        snapshot.observed_messages[self.namespace] = router.observed_messages
        invocation: GraphInvocation | None = self
        while invocation is not None:
            invocation._capture_writes()
            invocation = invocation.parent
        if self.parent is None:
            snapshot.pending_requests = {}
            snapshot.is_idle = not tasks

    def _capture_writes(self) -> None:
        """Those of the tasks that have finished or asked, which then do not run again, or get their answer."""
        if (frame := self._frame) is None:
            return
        pending = kept_writes(self.loop.pending_writes)
        asks = {asked.id: task for task, channel, value in pending if channel == INTERRUPT for asked in _as_list(value)}
        # A @task's interrupt comes up through the node that called it, and only that node is in the graph.
        nodes = {id: task.name for id, task in list(self.loop.tasks.items()) if not is_task_call(task)}
        asks |= {
            asked.id: task
            for task, channel, value in pending
            if channel == INTERRUPT and task in nodes
            for asked in _as_list(value)
        }
        # These have not run since they asked. LangGraph may have added their answer to their writes already.
        waiting = {task for task, _, value in pending if self._loaded_interrupts.get(task, MISSING) is value}
        waiting &= {task for task, _, _ in frame["writes"]}
        writes = [each for each in frame["writes"] if each[0] in waiting]
        writes += [[task, channel, self._encode(value)] for task, channel, value in pending if task not in waiting]
        # In older versions, a task's next question has the same id, and must not get the last one's answer.
        asked_anew = {
            asked.id
            for task, channel, value in pending
            if channel == INTERRUPT and self._loaded_interrupts.get(task) is not value
            for asked in _as_list(value)
        }
        answers = {id: tree for id, tree in frame["answers"].items() if id not in asked_anew}
        self._change_frame(writes=writes, asks=asks, answers=answers)
        planned = {task["id"] for task in frame["tasks"]}
        if handlers := {task: nodes[task] for task in asks.values() if task in nodes and task not in planned}:
            self._change_frame(handlers=handlers)  # an error handler's task only comes about within the step

    def at_exit(self, loop: LoopHandle, error: BaseException | None) -> Waits:
        """Record how the graph stopped: at a pause, at an interrupt, at its end, or with an error."""
        execution = self.execution
        self.loop = loop
        is_asking = any(channel == INTERRUPT for _, channel, _ in loop.pending_writes)
        if execution.is_abandoned or execution.run.ending:
            pass
        elif loop.status in ("interrupt_before", "interrupt_after") and isinstance(error, GraphInterrupt):
            yield execution.record(partial(self._pause, loop.status))
        elif isinstance(error, GraphInterrupt) or (is_asking and isinstance(error, GeneratorExit)):
            if self.parent is None:
                yield execution.record(self._open_requests)
            else:
                with execution.storing():
                    self._suspend_step()
                return
        elif error is None and self.tasks:
            yield execution.record(self._finish)
            if loop.status == "out_of_steps" and self.parent is None:
                execution.stopped_by(GraphRecursionError("The graph reached its recursion_limit without ending."))
        elif error is not None:
            if self.parent is not None and isinstance(error, GraphBubbleUp):  # a Command for the parent
                self.parent._interrupted += self._node_calls.values()
            else:
                self._fail(error)
            return
        # The script or the parent's node runs on as soon as this returns, so it must wait here while the run is paused.
        if execution.is_scripted or (self.parent is not None and not execution.is_abandoned):
            yield execution.wait_for_next_step()

    def _fail(self, error: BaseException) -> None:
        execution = self.execution
        run = execution.run
        with execution.storing():
            if isinstance(error, Exception) and run.head and run.has_lease:
                self._keep_finished()
                if self.parent is None:
                    store_finished_tasks(execution)
            if self.parent is None:
                execution.stopped_by(error)
                if internals.is_refused_answer(error) and not execution.is_scripted:
                    reopen_failed_answers(run.record_store, run.id)

    def _finish(self) -> None:
        self._commit()
        if self.parent is None and self._snapshot.is_idle and self._snapshot.node_calls:
            self._snapshot.node_calls[-1].outputs.append(self._encode(self.loop.output()))

    def _pause(self, why: str) -> None:
        tasks = self.loop.tasks if why == "interrupt_before" else self.tasks
        stopped = [task.name for task in tasks.values()]
        stop_at = self.loop.arguments()[why]
        names = [name for name in dict.fromkeys(stopped) if stop_at == "*" or name in stop_at]
        self._commit()
        for message in self._snapshot.observed_messages[self.namespace]:
            for route in message.routes:
                if route.status == "delivered":
                    route.status = "buffered"
                    route.reason = f"{why} stops the graph here"
        data = f"The graph stops {why.removeprefix('interrupt_')} {', '.join(names)}, as its {why} says."
        request = PendingRequest(child_of(self.path, segment(names[0])), data, _CONTINUE)
        self._change_frame(begun=True, pause=[request.port, data])
        if self.parent is None:
            self._snapshot.pending_requests[PAUSE + self.loop.checkpoint["id"]] = request
            self._snapshot.is_idle = True

    def _keep_finished(self) -> set[str]:
        """A step that stops halfway is not committed. Returns the tasks that finished in it, which count when it is."""
        self._capture_writes()
        asking = set(self._frame["asks"].values()) if self._frame else set()
        finished = {task for task, channel, _ in self.loop.pending_writes if channel not in (INTERRUPT, ERROR)} - asking
        node_calls = {id: node_call for id, node_call in self._node_calls.items() if id in finished}
        notes = {id: msgspec.to_builtins(node_call.notes) for id, node_call in node_calls.items()}
        self._change_frame(notes=(self._frame or {}).get("notes", {}) | notes)
        if uses := {id: msgspec.to_builtins(each.uses) for id, each in node_calls.items() if each.uses}:
            self._change_frame(uses=(self._frame or {}).get("uses", {}) | uses)
        return finished

    def _suspend_step(self) -> None:
        finished = self._keep_finished()
        self._interrupted += [node_call for id, node_call in self._node_calls.items() if id not in finished]
        if self.parent is not None:
            self.parent._interrupted += self._interrupted

    def _open_requests(self) -> None:
        self._suspend_step()
        snapshot = self._snapshot
        snapshot.node_calls += self._interrupted
        snapshot.pending_requests = {}
        snapshot.is_idle = True
        interrupts = [
            each for _, channel, value in self.loop.pending_writes if channel == INTERRUPT for each in _as_list(value)
        ]
        ports: dict[str, str] = {}
        for frame in sorted(snapshot.frames.values(), key=lambda frame: len(frame["path"])):
            nodes = {task["id"]: child_of(frame["path"], segment(task["node"])) for task in frame["tasks"]}
            nodes |= {id: child_of(frame["path"], segment(node)) for id, node in frame.get("handlers", {}).items()}
            ports |= {id: nodes[task] for id, task in frame["asks"].items() if task in nodes}
            if "pause" in frame:
                port, data = frame["pause"]
                snapshot.pending_requests[PAUSE + frame["checkpoint"]["id"]] = PendingRequest(port, data, _CONTINUE)
        order = {task["id"]: index for index, task in enumerate(self._frame["tasks"])}
        askers = list(snapshot.node_calls)
        for asked in sorted(
            {each.id: each for each in interrupts}.values(), key=lambda each: order.get(self._frame["asks"][each.id], 0)
        ):
            port = ports.get(asked.id, self.execution.workflow.topology.start)
            asker = next((node_call for node_call in askers if node_call.executor == port), None)
            askers = [node_call for node_call in askers if node_call is not asker]
            schema = lenient(internals.response_schema_of(asked) or {})  # as LangGraph validates an answer
            snapshot.pending_requests[asked.id] = PendingRequest(port, self._encode(asked.value), schema, asker)


def _as_list(interrupts: Any) -> list[Any]:
    if isinstance(interrupts, (list, tuple)):
        return list(interrupts)
    return [interrupts]
