"""What the checkpoints of a function hold: its calls, their arguments and results, its state and its requests."""

from typing import Any

from agent_framework import AgentResponseUpdate

from stepscope.adapters.agent_framework.answers import answer_schema
from stepscope.adapters.agent_framework.functional.calls import StepCall
from stepscope.adapters.agent_framework.functional.frame import RESULT, Place, change_frame, in_pages
from stepscope.adapters.agent_framework.functional.recorder import Update
from stepscope.adapters.agent_framework.functional.state import SharedState
from stepscope.adapters.agent_framework.functional.workflow import FunctionWorkflow
from stepscope.adapters.common.execution import FrameworkExecution
from stepscope.adapters.common.past_calls import PAST_CALLS, entries_of
from stepscope.adapters.common.snapshot import NodeCall, ObservedMessage, PendingRequest
from stepscope.history.records import Note, Route
from stepscope.runtime.failures import failure_of, located
from stepscope.runtime.notes import MAX_NOTE_CHARACTERS, NoteCollector
from stepscope.values.tree import Tree

_LIFECYCLE = ("executor_invoked", "executor_completed", "executor_failed", "executor_bypassed")


class _FunctionNotes(NoteCollector):
    """What the function itself prints and logs. It is one call, but its notes go to many checkpoints."""

    def take(self) -> list[Note]:
        notes = self.notes()
        self._notes = []
        self._characters_left = MAX_NOTE_CHARACTERS
        return notes


class FunctionCheckpoints:
    """The maker of one pass's checkpoints.

    Each `at_` method reads the function as it stands now. It gives an Update, which changes the snapshot later, under
    the gate's lock. What the function does after a step's result belongs to the checkpoint after that step's.
    """

    def __init__(
        self,
        execution: FrameworkExecution,
        workflow: FunctionWorkflow,
        state: SharedState,
        calls: list[Tree],
        answers: list[ObservedMessage],
    ) -> None:
        self._execution = execution
        self._snapshot = execution.snapshot
        self._workflow = workflow
        self._state = state
        self._calls = calls
        start = workflow.start
        input = ObservedMessage("", self._snapshot.frames[""]["input"], [Route(start)])
        self.whole_function = NodeCall(start, input)
        self.notes = _FunctionNotes(start)
        self._given = next((each for each in answers if each.source == start), input)
        """What the function got last: its input, an answer or a step's result."""
        self._since = execution.context.gate.clock()
        self._recorded_pages: dict[str, Tree] = {}
        self._recorded_after = ""
        self._interrupted: list[NodeCall] = []
        self._askers: dict[str, NodeCall] = {}
        self._past_calls: list[Tree] = list(self._snapshot.frames[""].get(PAST_CALLS, ()))
        """The model and tool calls of the code that runs again after going back."""

    def forget_repeated_output(self) -> None:
        self.notes.take()
        self.whole_function.outputs = []

    def add_event(self, node_call: NodeCall, event: Any) -> None:
        execution = self._execution
        if event.type == "request_info":
            self._askers[event.request_id] = node_call
        elif isinstance(event.data, AgentResponseUpdate):
            execution.report_output("stream", event.data.text)
        elif event.type == "output":
            node_call.outputs.append(execution.codec.encode(event.data))
        elif event.type not in _LIFECYCLE:
            execution.report_output("event", str(event.type), execution.codec.encode(event.data))

    def add_interrupted(self, node_call: NodeCall) -> None:
        """A call that asked, or that ended because another did."""
        self._interrupted.append(node_call)

    def _functions_call(self) -> NodeCall:
        """The part of the function's own code that ran since this was last called."""
        now = self._execution.context.gate.clock()
        node_call = NodeCall(self._workflow.start, self._given, "", self._since, now - self._since)
        node_call.outputs = self.whole_function.outputs
        node_call.notes = self.notes.take()
        node_call.uses = self._execution.calls.take_uses(self.whole_function)
        self._past_calls += entries_of(node_call.uses)
        self.whole_function.outputs = []
        self._since = now
        return node_call

    def _position(self, at: Place, node_calls: list[NodeCall]) -> Update:
        shared = self._state.trees()
        pages = in_pages(self._calls)
        past_calls = {PAST_CALLS: list(self._past_calls)} if self._past_calls else {}

        def update() -> None:
            snapshot = self._snapshot
            snapshot.node_calls += node_calls
            snapshot.shared = {"": shared}
            change_frame(self._snapshot, at=at, calls=self._shared_with_document(pages), **past_calls)

        return update

    def _shared_with_document(self, pages: dict[str, Tree]) -> dict[str, Tree]:
        """With the document's own copy of each page that has not changed, which takes no time to compare with it."""
        stored = self._execution.branch.document["resume"]["frames"][""]["calls"]
        head = self._execution.run.head
        recorded = self._recorded_pages if head != self._recorded_after else {}  # else they are not in it yet
        unchanged = {key: stored[key] for key, page in recorded.items() if pages[key] == page}
        self._recorded_pages = pages
        self._recorded_after = head
        return pages | unchanged

    def _after_step(self, at: Place, node_call: NodeCall) -> Update:
        before = self._functions_call()
        before.took = max(0, node_call.began - before.began)
        has_output = before.notes or before.outputs or before.uses
        return self._position(at, [before, node_call] if has_output else [node_call])

    def at_result(self, node_call: NodeCall, saved: list[str]) -> Update:
        """The last of the finished calls is this one."""
        result = self._calls[-1]["result"]
        position = self._after_step("result", node_call)
        route = Route(self._workflow.start, "buffered", "it is the step's result")
        returned = ObservedMessage(node_call.executor, result, [route], node_call)
        self._given = ObservedMessage(node_call.executor, result, [])

        def update() -> None:
            position()
            self._snapshot.state = self._snapshot.state | {node_call.executor: {RESULT: result}}
            self._snapshot.observed_messages[""].append(returned)
            change_frame(self._snapshot, saved=saved)

        return update

    def at_error(self, node_call: NodeCall, error: BaseException) -> Update:
        """The function may handle it, and go on."""
        text = "It was cancelled."
        if isinstance(error, Exception):
            text = f"It raised {located(failure_of(node_call.executor, error))}"
        node_call.notes.append(Note("log", text, "WARNING"))
        self._past_calls += entries_of(node_call.uses)  # it has no result to stand in for it
        return self._after_step("call", node_call)

    def at_calls(self, calls: list[StepCall], follows_result: bool) -> Update:
        """The arguments of new calls are in flight."""
        position = None
        if not follows_result:
            position = self._position("call", [self._functions_call()])
        sources = {call: [each.step for each in call.follows] or [self._workflow.start] for call in calls}

        def update() -> None:
            snapshot = self._snapshot
            if position is not None:
                position()
            senders = {each.executor: each for each in snapshot.node_calls}
            for call in calls:
                for source in sources[call]:
                    self._workflow.learn_edge(source, call.step)
                call.message.source = sources[call][-1]
                call.message.sender = senders.get(call.message.source) or snapshot.node_calls[-1]
                snapshot.observed_messages[""].append(call.message)
            upcoming = [
                {"source": call.message.source, "step": call.step, "given": call.given, "arguments": call.given}
                for call in calls
            ]
            change_frame(self._snapshot, next=upcoming)

        return update

    def at_requests(self, events: dict[str, Any], saved: list[str]) -> Update:
        encode = self._execution.codec.encode
        own = self._functions_call()
        has_output = own.notes or own.outputs or own.uses
        is_shown = has_output or self.whole_function in self._askers.values() or not self._interrupted
        position = self._position("call", [own, *self._interrupted] if is_shown else self._interrupted)
        requests = {}
        for id, event in events.items():
            asker = self._askers.get(id, self.whole_function)
            asker = own if asker is self.whole_function else asker
            requests[id] = PendingRequest(asker.executor, encode(event.data), answer_schema(event), asker)
        types = {id: encode(event.response_type) for id, event in events.items()}

        def update() -> None:
            position()
            self._come_to_rest(requests, types, saved)

        return update

    def at_return(self, result: Any, saved: list[str]) -> Update:
        own = self._functions_call()
        if result is not None:
            own.outputs.append(self._execution.codec.encode(result))
        position = self._position("call", [own])

        def update() -> None:
            position()
            self._come_to_rest({}, {}, saved)

        return update

    def _come_to_rest(self, requests: dict[str, PendingRequest], types: dict[str, Tree], saved: list[str]) -> None:
        snapshot = self._snapshot
        snapshot.pending_requests = requests
        change_frame(self._snapshot, requests=types, saved=[*snapshot.frames[""]["saved"], *saved])
        snapshot.is_idle = True
