"""Finds what a replayed node did in the recording, and serves its model and tool calls from there."""

import asyncio
import contextlib
from collections.abc import Iterator

from stepscope.adapters.common.execution import FrameworkExecution, current_call
from stepscope.adapters.common.snapshot import NodeCall
from stepscope.errors import NotFoundError
from stepscope.graph.topology import parent_of
from stepscope.history.deliveries import inbox
from stepscope.history.ids import checkpoint_id, split_checkpoint_id
from stepscope.history.reader import Reader
from stepscope.history.records import HandlerCall, Note, StepRecord
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.tracing import tracing_this_thread
from stepscope.runtime.calls.caller import Caller
from stepscope.runtime.calls.replay import ReplayCaller, ReplayedCalls, UnrecordedCall
from stepscope.runtime.calls.request import CallSite
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree


def graph_of(record: StepRecord) -> str:
    """The path of the graph that took a step. The step also has the nodes within it that were interrupted."""
    return min((parent_of(call.executor) for call in record.calls), key=len, default="")


def inputs_of(step: RecordedStep, parent: StepRecord) -> list[Tree]:
    """What each of a step's calls was given."""
    delivered = inbox(step.id, step.record, parent)
    return [delivered[call.delivery].message.value for call in step.record.calls]


class RecordedNodes(ReplayedCalls):
    """The CallerFactory of a framework's replay.

    A node's calls are stored with the step in which it ends. That is a later one if it runs a nested graph, or runs
    beside one, so each node that begins is looked for from the replayed step on.
    """

    def __init__(
        self, reader: Reader, step: RecordedStep, execution: FrameworkExecution, function: str, remarks: dict[str, None]
    ) -> None:
        """`function` is the node that runs from its top at each restore, if there is one."""
        super().__init__(reader.record_store, execution.run.root, step.record, remarks)
        self.unrecorded: UnrecordedCall | None = None
        self.begun: list[NodeCall] = []
        self.seconds_to_failure = 0.0
        """Within which the step should fail, if it failed in the recording."""
        self._reader = reader
        self._execution = execution
        self._function = function
        self._id = step.id
        self._served: set[str] = set()
        self._notes: dict[NodeCall, list[Note]] = {}

    @property
    def intercepts(self) -> bool:
        """Restoring an edit may run edges' conditions, although only a step says whether calls were recorded."""
        return self.step.intercepted or self.step.cause != "step"

    @property
    def has_fan_out(self) -> bool:
        return any(each.fan_out for each in self.begun)

    def move_to(self, step: RecordedStep) -> None:
        """The execution goes on with the next step."""
        self._id, self.step = step
        self.callers = []
        self.begun = []
        self.objections = []

    @contextlib.contextmanager
    def around_node(self, node_call: NodeCall) -> Iterator[None]:
        self.begun.append(node_call)
        with tracing_this_thread():
            yield

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        inside = current_call.get()
        # A thread that the user's code started does not know its node.
        node_call = inside[1] if inside else next((each for each in self.begun if each.executor == site.path), None)
        uses = [use for call in self._calls_like(site.path, node_call) for use in call.effects]
        caller = ReplayCaller(self, codec, site, uses, self._served)
        if self._id and site.path != self._function and any(call.executor == site.path for call in self.step.calls):
            self.callers.append(caller)
        return caller

    def notes_of(self, node_call: NodeCall) -> list[Note]:
        """Those that the running node left in the recording. Whoever uses one removes it."""
        if node_call not in self._notes:
            calls = self._calls_like(node_call.executor, node_call)
            self._notes[node_call] = [note for call in calls for note in call.notes]
        return self._notes[node_call]

    def refuse(self, unrecorded: UnrecordedCall) -> BaseException:
        """The whole execution is given up, since a framework may catch any error and go on."""
        with self._execution.context.gate.lock:
            if not self._execution.is_abandoned:
                self.unrecorded = unrecorded
                self._execution.abandon()
        return asyncio.CancelledError()

    def seconds_until_cut_off(self) -> float:
        """A framework cancels the nodes beside one that fails."""
        is_beside_another = len(self.begun) > 1 or len(self._execution.branch.position.in_flight) > 1
        return self.seconds_to_failure if is_beside_another else 0

    def has_ended(self, executor: str) -> bool:
        """Whether the recording goes on until the node ends."""
        return bool(self._calls_like(executor, None))

    def _calls_like(self, executor: str, node_call: NodeCall | None) -> list[HandlerCall]:
        if not self._id:  # it made no checkpoint, so its record has all of a node's calls in one
            return [call for call in self.step.calls if call.executor == executor]
        if executor == self._function:
            return [call for step in self._later_steps() for call in step.record.calls if call.executor == executor]
        first: list[HandlerCall] = []
        for step in self._later_steps():
            calls = [call for call in step.record.calls if call.executor == executor]
            first = first or calls
            if calls and node_call is not None:
                given = inputs_of(step, self._reader.record(step.record.parent or ""))
                pairs = zip(step.record.calls, given, strict=True)
                value = node_call.observed_message.value
                if alike := [call for call, input in pairs if call.executor == executor and input == value]:
                    return alike
            may_have_twins = node_call is not None and (node_call.fan_out or self._function)
            if calls and not may_have_twins:
                break
        return first

    def _later_steps(self) -> Iterator[RecordedStep]:
        """From the replayed one on, for as long as a node that is running now could last."""
        step = RecordedStep(self._id, self.step)
        while True:
            yield step
            if not (self._function or graph_of(step.record)):
                return
            run, number = split_checkpoint_id(step.id)
            id = checkpoint_id(run, number + 1)
            try:
                record = self._reader.record(id)
            except NotFoundError:
                return
            if record.parent != step.id or _takes_answers(record):
                return
            step = RecordedStep(id, record)


def _takes_answers(record: StepRecord) -> bool:
    return any(message.answers for message in record.messages)
