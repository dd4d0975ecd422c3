"""Starts a `@workflow` function, runs it up to a checkpoint again, and converts its answers."""

from typing import Any

from agent_framework import WorkflowEvent

from stepscope.adapters.agent_framework.answers import answer_schema, answer_to
from stepscope.adapters.agent_framework.functional import internals
from stepscope.adapters.agent_framework.functional.frame import (
    RESULT,
    cached_call,
    calls_in,
    change_frame,
    frame_of,
    in_pages,
    last_results,
)
from stepscope.adapters.agent_framework.functional.function_pass import FunctionPass
from stepscope.adapters.agent_framework.functional.internals import ContextHandle
from stepscope.adapters.agent_framework.functional.recorder import wait_for
from stepscope.adapters.agent_framework.functional.storage import UsersStorage
from stepscope.adapters.agent_framework.functional.workflow import FunctionWorkflow
from stepscope.adapters.agent_framework.undeclared import TYPES
from stepscope.adapters.common.context import ExecutionContext
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.past_calls import PAST_CALLS
from stepscope.adapters.common.snapshot import ObservedMessage
from stepscope.adapters.common.undeclared import VariableWatch
from stepscope.history.document import CheckpointDocument
from stepscope.history.records import Route
from stepscope.runtime.lifecycle import RunLifecycle
from stepscope.values.tree import Tree


class FunctionExecution(FrameworkExecution):
    """One pass of Agent Framework through a function's run. It has a FunctionPass for the input and for each answer."""

    workflow: FunctionWorkflow

    def __init__(
        self, workflow: FunctionWorkflow, context: ExecutionContext[FrameworkExecution], run: RunLifecycle
    ) -> None:
        super().__init__(workflow, context, run)
        self.variable_watch = VariableWatch("Agent Framework", self.warn, TYPES, "return it from the step instead")
        self.running: Any = None
        """The copy of the workflow that Stepscope itself runs."""
        self._has_frame = False
        self._new_answers: dict[str, Any] = {}

    async def begin(self, message: Any) -> None:
        await self._run_function(message)

    async def begin_turn(self, document: CheckpointDocument, message: Any) -> None:
        """There is nothing to load: the framework gives each run of a function a new state."""
        await self.begin(message)

    async def load_checkpoint(self, document: CheckpointDocument) -> None:
        snapshot = self.snapshot
        frame = snapshot.frames[""]
        calls = calls_in(frame)
        for step, index in {call["step"]: index for index, call in enumerate(calls)}.items():
            calls[index] = calls[index] | {RESULT: snapshot.state[step][RESULT]}  # it may have been edited
        change_frame(self.snapshot, calls=in_pages(calls))
        if frame["at"] == "start":  # then the state, which may have been edited, is the one to begin with
            change_frame(self.snapshot, state=snapshot.shared[""])
        self.observe_messages_in_flight()
        for id, request in snapshot.pending_requests.items():
            request.schema = answer_schema(self._request(id))

    def observe_messages_in_flight(self) -> None:
        """Once the snapshot was filled from a checkpoint."""
        frame = self.snapshot.frames[""]
        messages = [ObservedMessage(each["source"], each["arguments"], [Route(each["step"])]) for each in frame["next"]]
        if frame["at"] == "start" and not (frame["calls"] or self.snapshot.is_idle):
            messages = [self._input_message()]
        self.snapshot.observed_messages = {"": messages}
        self._has_frame = True

    async def continue_run(self, answers: dict[str, Any]) -> None:
        self._new_answers = answers
        await self._run_function(self.codec.decode(self.snapshot.frames[""]["input"]))

    async def _run_function(self, message: Any) -> None:
        self.running = internals.unused_copy(self.workflow.root)
        arguments = {"stream": False, **self.workflow.script_arguments, **self.run_arguments}
        if message is None:  # the framework wants either a message or answers
            arguments["responses"] = {}
        started = self.running.run(message, **arguments)
        await (started.get_final_response() if arguments["stream"] else started)

    async def begin_pass(self, handle: ContextHandle, message: Any, storage: UsersStorage) -> FunctionPass:
        """The framework is about to call the function."""
        storage.execution = self
        if not self._has_frame:
            await wait_for(self.record(lambda: self._start(handle, message)))
            await wait_for(self.wait_for_next_step())
        given = handle.answers if self.is_scripted else self._new_answers
        answers = {id: answer for id, value in given.items() if (answer := self.requests.deliver(id, value))}
        with self.context.gate.lock:
            if self.is_scripted or answers:
                self._begin_again(handle, given)
            if not self.is_scripted:
                frame = self.snapshot.frames[""]
                handle.state.update({key: self.codec.decode(tree) for key, tree in frame["state"].items()})
                handle.answers.update({id: self.codec.decode(tree) for id, tree in frame["answers"].items()})
            return FunctionPass(self, self.workflow, handle, answers, storage)

    def _start(self, handle: ContextHandle, message: Any) -> None:
        encode = self.codec.encode
        calls = self._cached_calls(handle)
        snapshot = self.snapshot
        snapshot.frames = {"": frame_of(encode(message)) | {"calls": in_pages(calls)}}
        snapshot.state = last_results(calls)
        snapshot.shared = {"": {key: encode(value) for key, value in handle.state.items()}}
        snapshot.observed_messages = {"": [self._input_message()]}
        snapshot.is_idle = False
        change_frame(self.snapshot, answers={id: encode(value) for id, value in handle.answers.items()})
        self._has_frame = True

    def _cached_calls(self, handle: ContextHandle) -> list[Tree]:
        """The framework has some from the start if a script has it go on from a checkpoint of its own."""
        name = self.workflow.root.name
        encode = self.codec.encode
        return [cached_call(key, name, encode(result), requests) for key, result, requests in handle.cached_calls()]

    def _begin_again(self, handle: ContextHandle, given: dict[str, Any]) -> None:
        """With answers, the framework runs the function from its top, but on the state that it has reached.

        It knows only the answers that it was given last. A script gives the earlier ones again, and so do we.
        """
        frame = self.snapshot.frames[""]
        answers = {id: self.codec.encode(value) for id, value in given.items()}
        state = self.snapshot.shared[""]
        calls = calls_in(frame)
        if self.is_scripted:
            if len(handle.cached_calls()) != len(calls):
                calls = self._cached_calls(handle)
                self.snapshot.state = last_results(calls)
            state = {key: self.codec.encode(value) for key, value in handle.state.items()}
        else:
            answers = frame["answers"] | answers
        calls = [call | {"state": {}} for call in calls]
        change_frame(self.snapshot, at="start", state=state, calls=in_pages(calls), answers=answers)
        self.snapshot.frames[""].pop(PAST_CALLS, None)  # the framework makes them anew

    def _input_message(self) -> ObservedMessage:
        route = Route(self.workflow.start, reason="the run's input")
        return ObservedMessage("", self.snapshot.frames[""]["input"], [route])

    def _request(self, id: str) -> Any:
        request = self.snapshot.pending_requests[id]
        response_type = self.codec.decode(self.snapshot.frames[""]["requests"][id])
        return WorkflowEvent.request_info(id, request.port, self.codec.decode(request.data), response_type)

    def answer_for(self, id: str, given: Any) -> Any:
        return answer_to(self._request(id), given, self.snapshot.pending_requests[id])
