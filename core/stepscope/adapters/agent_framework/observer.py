"""Finds the run that an Agent Framework workflow belongs to. Workflows that belong to none are left alone."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from agent_framework import AgentResponse, AgentResponseUpdate

from stepscope.adapters.agent_framework import internals, script_runs
from stepscope.adapters.agent_framework.execution import AgentFrameworkExecution, trackers
from stepscope.adapters.agent_framework.own_store import keep_changes_in_memory
from stepscope.adapters.agent_framework.restoring import replay
from stepscope.adapters.agent_framework.tracker import WorkflowTracker
from stepscope.adapters.common.execution import current_call, driven_execution
from stepscope.adapters.common.scripts import running_scripts
from stepscope.adapters.common.snapshot import NodeCall
from stepscope.runtime.failures import failure_of

_LIFECYCLE = ("executor_invoked", "executor_completed", "executor_failed", "executor_bypassed")


def _running_call(context: Any = None) -> tuple[WorkflowTracker, NodeCall] | None:
    """The node call whose code is running, and its tracker. With `context`, only if it is of that workflow."""
    inside = current_call.get()
    if inside is None or not isinstance(inside[0], AgentFrameworkExecution):
        return None
    node_call = inside[1]
    tracker = next(each for each in inside[0].root.with_descendants() if node_call.executor in each.executors)
    if context is not None and context is not tracker.handle.context:
        return None
    return tracker, node_call


async def _ignore(error: BaseException | None) -> None:
    pass


class AgentFrameworkObserver:
    """The receiver of Agent Framework's hooks, which passes each on to the run that it belongs to.

    AgentFrameworkHooks says on which thread and in which order they are called.
    """

    def __init__(self) -> None:
        self._updates: dict[NodeCall, list[Any]] = {}
        """The pieces of an agent's streamed answer."""

    async def begin(self, workflow: Any, is_continuation: bool, arguments: dict[str, Any]) -> internals.OnEnd:
        """A workflow is started by a node, by Stepscope, by a script, or by other code, which is not tracked."""
        handle = internals.WorkflowHandle(workflow)
        inside = current_call.get()
        tracker = trackers.get(id(handle.context))
        if inside is not None:
            found = _running_call()
            child = found[0].children.get(inside[1].executor) if found else None
            if child is not None and child.handle.workflow is workflow:
                trackers[id(handle.context)] = child
                if not (is_continuation and child.is_routed and child.has_work):  # otherwise `replay` has added it
                    child.runs.append([])
            elif tracker is not None and tracker.execution is not inside[0]:
                del trackers[id(handle.context)]
        elif tracker is not None and tracker.execution is driven_execution.get():
            assert isinstance(tracker.execution, AgentFrameworkExecution)
            return tracker.execution.ended
        elif running_scripts:
            return await script_runs.begin(workflow, is_continuation, arguments)
        else:
            trackers.pop(id(handle.context), None)
        return _ignore

    async def restored(self, context: Any, checkpoint_id: str, storage: Any) -> None:
        if running_scripts and current_call.get() is None:
            await script_runs.restored(context, checkpoint_id, storage)

    async def step(self, context: Any, take: Callable[[], Awaitable[None]]) -> None:
        tracker = trackers.get(id(context))
        if tracker is None:
            return await take()
        execution = tracker.execution
        assert isinstance(execution, AgentFrameworkExecution)
        stream = execution.stream if execution.is_scripted and not tracker.path else None
        if execution.is_abandoned:
            await asyncio.wrap_future(execution.wait_for_next_step())
        elif not execution.run.ending:
            await tracker.before_step()
        return await (stream.take_step(take) if stream else take())

    async def before_reading(self, context: Any) -> None:
        """After a restore in place, the script must not take the new branch's events, for which older versions poll."""
        tracker = trackers.get(id(context))
        if tracker is not None and not tracker.execution.is_scripted and driven_execution.get() is None:
            await asyncio.wrap_future(tracker.execution.context.gate.wait_forever())

    async def after_step(self, context: Any, save: Callable[[], Awaitable[None]]) -> None:
        tracker = trackers.get(id(context))
        if tracker is None:
            return await save()
        if tracker.execution.is_abandoned:
            return await asyncio.wrap_future(tracker.execution.wait_for_next_step())
        if tracker.execution.is_original:
            await save()
        if not tracker.execution.run.ending:
            await tracker.after_step()
        return None

    async def save(self, context: Any, saving: Callable[[], Awaitable[Any]]) -> Any:
        """Save to the user's own store. A script that is run again must not write to one that lasts."""
        if running_scripts and running_scripts[0].is_replay:
            keep_changes_in_memory(internals.storage_of(context))
        try:
            return await saving()
        except Exception as error:
            if (tracker := trackers.get(id(context))) is not None:
                store = type(internals.storage_of(context)).__name__
                cause = failure_of("", error)
                tracker.execution.warn(
                    f"Your {store} could not save a checkpoint, and Agent Framework went on without it. {cause}"
                )
            raise

    async def execute(self, executor: Any, message: Any, arguments: tuple[Any, ...], run: Any) -> None:
        tracker = trackers.get(id(arguments[2])) if len(arguments) > 2 else None
        at = tracker.at(executor.id) if tracker else ""
        if tracker is None or tracker.executors.get(at) is not executor:
            return await run()  # type: ignore[no-any-return]
        node_call = NodeCall(at, tracker.observed_message_for(at, message), internals.handler_name(executor, message))
        node_call.code = internals.code_of(executor)
        tracker.node_calls.append(node_call)
        child = tracker.children.get(at)
        # Decided before any waiting, as the calls that were in progress at the checkpoint are the first of this step.
        is_resumed = child is not None and sum(each.executor == at for each in tracker.node_calls) <= child.resumed_runs
        try:
            if child and is_resumed:
                coroutine = internals.finish_child(executor, arguments, partial(replay, child))
            else:
                coroutine = run()
            await tracker.execution.run_node(node_call, coroutine)
            tracker.finished_calls.add(node_call)
        finally:
            if updates := self._updates.pop(node_call, None):
                node_call.outputs.append(tracker.execution.codec.encode(AgentResponse.from_updates(updates)))
        return None

    def sent(self, context: Any, message: Any) -> None:
        if found := _running_call(context):
            tracker, node_call = found
            tracker.senders[id(message)] = node_call

    def emitted(self, context: Any, event: Any) -> None:
        found = _running_call(context)
        if found is None or event.type in _LIFECYCLE:
            return
        tracker, node_call = found
        execution = tracker.execution
        if event.type == "request_info":
            tracker.senders[id(event)] = node_call
            if tracker.runs:  # it becomes a request only if the child's node passes it on
                tracker.runs[-1].append([event.type, event.request_id])
                execution.report_output("event", "asks", execution.codec.encode(event.data))
        elif isinstance(event.data, AgentResponseUpdate) and not tracker.path:
            execution.report_output("stream", event.data.text)
            if event.type == "output":
                self._updates.setdefault(node_call, []).append(event.data)
        elif event.type == "output" and not tracker.path:
            node_call.outputs.append(execution.codec.encode(event.data))
        else:
            tree = execution.codec.encode(event.data)
            execution.report_output("event", str(event.type), tree)
            if tracker.runs and event.type in ("output", "intermediate"):
                tracker.runs[-1].append([event.type, tree])

    def wrote(self, key: str) -> None:
        if found := _running_call():
            tracker, node_call = found
            node_call.writes[tracker.path, key] = None

    async def passes(self, edge: Any, data: Any, test: Callable[[], Awaitable[bool]]) -> bool:
        tracker = next((each for each in list(trackers.values()) if each.condition_results.has(edge, data)), None)
        decision: Any
        if tracker is None:
            decision = test()
        else:
            decision = tracker.condition_results.recall(edge, data, test)
        if inspect.isawaitable(decision):
            decision = await decision
        return bool(decision)
