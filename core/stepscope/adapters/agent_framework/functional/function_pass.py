"""One pass through a function, from its top until it returns, asks or raises."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from stepscope.adapters.agent_framework.functional.calls import (
    CallOrder,
    StepCall,
    arguments_of,
    digest_of,
    following_no_call,
    identity_of,
    with_edits,
)
from stepscope.adapters.agent_framework.functional.checkpoints import FunctionCheckpoints
from stepscope.adapters.agent_framework.functional.frame import FinishedCalls, calls_in, finished_call
from stepscope.adapters.agent_framework.functional.internals import ContextHandle, Execute, WorkflowInterrupted
from stepscope.adapters.agent_framework.functional.recorder import CallRecorder, wait_for
from stepscope.adapters.agent_framework.functional.state import SharedState
from stepscope.adapters.agent_framework.functional.storage import UsersStorage, is_replayed_call, saved_by_call
from stepscope.adapters.agent_framework.functional.workflow import FunctionWorkflow
from stepscope.adapters.common.execution import FrameworkExecution, containing_exit, current_call
from stepscope.adapters.common.past_calls import PAST_CALLS
from stepscope.adapters.common.snapshot import NodeCall, ObservedMessage
from stepscope.history.records import Route
from stepscope.runtime.notes import current_collector
from stepscope.values.tree import Tree, same


class FunctionPass:
    """The receiver of the hooks during one pass, as PassHooks describes them.

    A function cannot be entered in the middle. So, as in the framework's own replay, it runs from its top, and the
    calls that have finished give their results again. Nothing is recorded until it has caught up with history.
    """

    def __init__(
        self,
        execution: FrameworkExecution,
        workflow: FunctionWorkflow,
        handle: ContextHandle,
        answers: dict[str, ObservedMessage],
        storage: UsersStorage,
    ) -> None:
        """`answers` are those that this pass delivers, by id."""
        self._is_over = False
        self._execution = execution
        self._workflow = workflow
        self._codec = execution.codec
        self._handle = handle
        self._storage = storage
        frame = execution.snapshot.frames[""]
        self._calls: list[Tree] = calls_in(frame)
        self._finished = FinishedCalls(self._calls)
        self._state = SharedState(handle, self._codec, self._calls)
        self._checkpoints = FunctionCheckpoints(execution, workflow, self._state, self._calls, list(answers.values()))
        self._order = CallOrder(workflow.has_edge)
        self._used_keys: dict[NodeCall, set[str]] = {}
        self._own_task: asyncio.Task[Any] | None = None
        in_flight = execution.snapshot.observed_messages.get("", [])
        self._announced = list(zip(frame["next"], in_flight[len(in_flight) - len(frame["next"]) :], strict=True))
        self._answers = list(answers.values())
        self._is_replaying = frame["at"] != "start" or bool(self._calls or answers)
        self._answered = set(answers)
        self._catches_up_after = len(self._calls) - 1 if frame["at"] == "result" else None
        self._state_at_checkpoint = {} if frame["at"] == "start" else execution.snapshot.shared[""]
        self._recorder = CallRecorder(execution, self._checkpoints.at_calls)
        execution.calls.past.expect(frame.get(PAST_CALLS, []))

    async def run(self, execute: Execute) -> Any:
        execution = self._execution
        try:
            try:
                result = await execute(self._run_function)
            except WorkflowInterrupted:
                self._catch_up()
                saved = self._storage.name_last_checkpoint()
                await self._recorder.finish(self._checkpoints.at_requests(self._handle.requests, saved))
                await self._hold_script()
                raise
            except (Exception, SystemExit) as error:
                await self._recorder.finish(None, error)
                if execution.is_abandoned:
                    await self._hold_script()
                raise
            self._catch_up()
            await self._recorder.finish(self._checkpoints.at_return(result, self._storage.name_last_checkpoint()))
            await self._hold_script()
            return result
        except WorkflowInterrupted:
            raise
        except BaseException as error:
            execution.stopped_by(error)
            raise
        finally:
            self._is_over = True
            self._recorder.close()

    async def _hold_script(self) -> None:
        """It runs on as soon as the function ends, so it must wait here while the run is paused."""
        if self._execution.is_scripted:
            await wait_for(self._execution.wait_for_next_step())

    async def _run_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._own_task = asyncio.current_task()
        with self._execution.tracking(self._checkpoints.whole_function), containing_exit(), following_no_call():
            current_collector.set(self._checkpoints.notes)  # `tracking` resets it
            self._execution.calls.gate_calls(self._checkpoints.whole_function, self._recorder.after_results)
            return await function(*args, **kwargs)

    def _catch_up(self) -> None:
        self._execution.calls.past.is_catching_up = False
        if self._is_replaying:
            self._is_replaying = False
            self._state.update(self._state_at_checkpoint)
            self._checkpoints.forget_repeated_output()

    async def call_step(self, step: Any, args: tuple[Any, ...], kwargs: dict[str, Any], call: Execute) -> Any:
        execution = self._execution
        with execution.context.gate.lock:
            path = self._workflow.learn_step(step)
        given = {name: self._codec.encode(value) for name, value in arguments_of(step, args, kwargs).items()}
        identity = identity_of(step, args, kwargs)
        is_in_own_task = asyncio.current_task() is self._own_task
        number, index = self._finished.take(path, identity or digest_of(given))
        follows = self._order.before(path, is_in_own_task=is_in_own_task)
        step_call = StepCall(path, given, ObservedMessage(self._workflow.start, given, [Route(path)]), follows)
        if index is not None and not execution.is_scripted:  # a script's framework has the result in its own cache
            return await self._replay(step_call, index, call)
        if index is None:
            await self._wait_to_begin(step_call)
        # Calls at the same time may begin in another order next time, so their numbers say nothing.
        is_told_by_number = is_in_own_task and not identity
        finished = partial(finished_call, path, identity or digest_of(given), number if is_told_by_number else None)
        return await self._make_call(step_call, finished, call)

    async def _replay(self, step_call: StepCall, index: int, call: Execute) -> Any:
        finished = self._calls[index]

        async def stand_in(*_: Any) -> Any:
            self._handle.skip_requests(finished["requests"])
            return self._codec.decode(finished["result"])

        token = is_replayed_call.set(True)
        try:
            result = await call(stand_in)
        finally:
            is_replayed_call.reset(token)
        if self._is_replaying:
            self._state.update(finished["state"])
        if index == self._catches_up_after:
            self._catch_up()
            self._state.note_call(index, self._handle.state)  # any of them may have been edited
        self._order.add(step_call)
        return result

    async def _wait_to_begin(self, step_call: StepCall) -> None:
        """At once if the last checkpoint has its arguments in flight, or if it gets an answer."""
        self._catch_up()
        for each in self._announced:
            if each[0]["step"] == step_call.step and digest_of(each[0]["given"]) == digest_of(step_call.given):
                self._announced.remove(each)
                step_call.given = each[0]["given"]
                step_call.message = each[1]
                return
        if answer := next((each for each in self._answers if each.source == step_call.step), None):
            self._answers.remove(answer)
            step_call.answer = answer
            return
        await self._recorder.hold(step_call)

    async def _make_call(self, step_call: StepCall, finished: Callable[[Tree, int], Tree], call: Execute) -> Any:
        outcome: list[Tree] = []

        async def run_step(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            node_call = NodeCall(
                step_call.step, step_call.answer or step_call.message, getattr(function, "__name__", "")
            )
            node_call.code = function
            step_call.node_call = node_call
            self._order.enter(step_call)
            self._used_keys[node_call] = set()
            if not same(step_call.message.value, step_call.given):
                args, kwargs = with_edits(step_call, self._codec, function, args, kwargs)
            requests = self._handle.automatic_requests
            result = await self._execution.run_node(node_call, _awaited(function, args, kwargs))
            outcome.append(finished(self._codec.encode(result), self._handle.automatic_requests - requests))
            return result

        token = saved_by_call.set(step_call.saved)
        try:
            result = await call(run_step)
        except BaseException as error:
            self._end_call(step_call, outcome, error)
            raise
        finally:
            saved_by_call.reset(token)
        self._end_call(step_call, outcome, None)
        if not self._is_over:
            await wait_for(self._execution.wait_for_next_step())
        return result

    def _end_call(self, step_call: StepCall, outcome: list[Tree], error: BaseException | None) -> None:
        node_call = step_call.node_call
        self._order.add(step_call)
        if node_call is None or self._is_over:  # the framework had its result, or it was left behind
            return
        keys = self._used_keys.pop(node_call)
        if outcome and error is None:
            self._calls += outcome
            self._state.note_call(len(self._calls) - 1, keys)
            self._recorder.add_ended(self._checkpoints.at_result(node_call, step_call.saved), None)
        elif error is not None and self._handle.requests and not isinstance(error, Exception):
            self._checkpoints.add_interrupted(node_call)
        elif error is not None:
            self._recorder.add_ended(self._checkpoints.at_error(node_call, error), error)

    async def before_request(self) -> None:
        await self._recorder.until_calls_have_begun()

    def answered(self, id: str) -> None:
        if id in self._answered:
            self._catch_up()

    def emitted(self, event: Any) -> None:
        if (inside := current_call.get()) is not None and inside[0] is self._execution:
            self._checkpoints.add_event(inside[1], event)

    def used_state(self, key: str, *, is_write: bool) -> None:
        inside = current_call.get()
        if inside is not None and inside[1] in self._used_keys:
            self._used_keys[inside[1]].add(key)
            if is_write:
                inside[1].writes["", key] = None
        else:
            self._state.note_use(key, is_write=is_write)


async def _awaited(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """So that arguments which do not fit are the step's failure."""
    return await function(*args, **kwargs)
