"""The results of a framework's step, as far as they do not depend on the timing of what ran beside it."""

from collections.abc import Callable
from typing import NamedTuple

from stepscope.adapters.common.migration import NOT_RESTORED
from stepscope.adapters.common.replay.recorded_calls import graph_of, inputs_of
from stepscope.adapters.common.replay_support import ReplaySupport
from stepscope.graph.topology import child_of, parent_of
from stepscope.history.document import CheckpointData
from stepscope.history.records import Message, StepRecord
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.results import ResultKey, Results, add_results, effects_of
from stepscope.values.tree import Tree, clone, dumps


class TakenStep(NamedTuple):
    """A step of the recording or of a replay, with the checkpoint that it made and the record of the one before."""

    checkpoint: CheckpointData
    parent: StepRecord

    @property
    def record(self) -> StepRecord:
        return self.checkpoint.record

    @property
    def is_at_rest(self) -> bool:
        return self.checkpoint.document["resume"]["idle"]

    @property
    def inputs(self) -> list[Tree]:
        return inputs_of(RecordedStep(self.checkpoint.id, self.record), self.parent)


def _receivers(message: Message) -> list[str]:
    return [route.target for route in message.routes if route.status != "dropped"]


class StepResults:
    """The reader of the results that are compared for one recorded step, from that step or from a replayed one."""

    def __init__(
        self, recorded: TakenStep, support: ReplaySupport, function: str, describe: Callable[[str], Tree]
    ) -> None:
        """`function` is as in RecordedNodes. `describe` tells of an attempt at a call."""
        self.recorded = recorded
        self.graph = graph_of(recorded.record)
        self._support = support
        self._function = function
        self._describe = describe
        record = recorded.record
        self._writers = {
            str(change.path[2]): call.executor
            for call in record.calls
            for change in call.changes
            if change.path[0] == "shared" and len(change.path) > 2 and parent_of(call.executor) == self.graph
        }
        own = (call.executor for call in record.calls if parent_of(call.executor) == self.graph)
        self._first = next(own, child_of(self.graph, ""))
        # After a nested step, a node may be restored halfway, and then makes only the rest of its calls.
        self._are_nodes_whole = graph_of(recorded.parent) == self.graph or recorded.parent.cause == "start"

    def of(self, step: TakenStep) -> Results:
        results = self._of_function(step) if self._function else self._of_graph(step)
        return {where: clone(tree) for where, tree in results.items()}

    def _of_graph(self, step: TakenStep) -> Results:
        results: Results = {}
        document = step.checkpoint.document
        self._add_calls(results, step)
        for message in step.record.messages[step.record.early :]:
            if message.call is not None:
                executor = step.record.calls[message.call].executor
                add_results(results, executor, "sent", [self._support.comparable(message.value)])
                add_results(results, executor, "receivers", [_receivers(message)])
        for call in step.record.calls:
            add_results(results, call.executor, "outputs", call.outputs)
        self._add_requests(results, step)
        for executor, values in document["state"].items():
            if parent_of(executor) == self.graph:
                saved = (key for key in values if key != NOT_RESTORED)
                results |= {ResultKey(executor, "state", key): values[key] for key in saved}
        # Which of a graph's parallel invocations has which name depends on their timing.
        if f"{self.graph}#2" not in document["shared"]:
            self._add_shared(results, step)
        for id, (executor, writes) in self._support.finished_early(document).items():
            results[ResultKey(executor, "written", id)] = writes
        return results

    def _of_function(self, step: TakenStep) -> Results:
        """The function's own part goes to one checkpoint or the next, so it only counts once it comes to rest."""
        results: Results = {}
        for index, (call, given) in enumerate(zip(step.record.calls, step.inputs, strict=True)):
            if call.executor != self._function:
                sent = (each for each in step.record.messages if each.call == index)
                add_results(results, call.executor, "received", [given])
                add_results(
                    results,
                    call.executor,
                    "sent",
                    [each.value for each in sent if _receivers(each) == [self._function]],
                )
            if call.executor != self._function or self.recorded.is_at_rest:
                add_results(results, call.executor, "outputs", call.outputs)
        self._add_calls(results, step)
        if self.recorded.is_at_rest:
            self._add_requests(results, step)
        self._add_shared(results, step)
        return results

    def _add_calls(self, results: Results, step: TakenStep) -> None:
        if not self._are_nodes_whole:
            return
        for call in step.record.calls:
            if call.executor != self._function and parent_of(call.executor) == self.graph:
                add_results(results, call.executor, "calls", [*map(self._describe, effects_of(call))])
                results[ResultKey(call.executor, "calls")].sort(key=dumps)

    def _add_requests(self, results: Results, step: TakenStep) -> None:
        if not self.graph:
            for asked in step.checkpoint.document["requests"].values():
                add_results(results, asked["port"], "requests", [asked["data"]])

    def _add_shared(self, results: Results, step: TakenStep) -> None:
        for key, tree in step.checkpoint.document["shared"].get(self.graph, {}).items():
            results[ResultKey(self._writers.get(key, self._first), "shared", key)] = tree
