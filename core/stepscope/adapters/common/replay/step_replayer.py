"""Replays one recorded step of a framework, and compares it with its record."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from stepscope.adapters.common.replay.instances import FrameworkInstance
from stepscope.adapters.common.replay.made_up import MadeUpValues
from stepscope.adapters.common.replay.recorded_calls import graph_of
from stepscope.adapters.common.replay.replayed_run import Recording, ReplayedRun
from stepscope.adapters.common.replay.step_results import StepResults, TakenStep
from stepscope.graph.topology import is_within
from stepscope.history.effects import read_attempt
from stepscope.history.records import Failure
from stepscope.runtime.audit.audit import LeftOut
from stepscope.runtime.audit.recorded_steps import RecordedStep, ReplayTimeout
from stepscope.runtime.audit.results import Divergence, ResultKey, Results, divergences, ending_of, reencoded
from stepscope.runtime.audit.unfinished import UnfinishedStep
from stepscope.runtime.calls.replay import UnrecordedCall, shown_call
from stepscope.values.tree import Tree

_OTHER_CALLS = 64
"""How many of a function's later calls may end before the recorded one is taken to be missing."""
_LONGEST_HOLD_SECONDS = 10
_MARGIN_SECONDS = 1


class ReplayResult(NamedTuple):
    """What a replay gave for a recorded step."""

    results: Results
    failure: Failure | None = None
    unrecorded: UnrecordedCall | None = None
    is_in_step: bool = False
    """Whether the run now stands where the recording did after the step."""


class StepReplayer:
    """The replayer of single steps of one history tree. It has one run at a time."""

    run: ReplayedRun

    def __init__(self, recording: Recording, made_up: MadeUpValues) -> None:
        self.recording = recording
        self.made_up = made_up
        self._timeout = ReplayTimeout()
        self._has_run = False

    async def restore(self, instance: FrameworkInstance, checkpoint: str) -> None:
        """Raises CannotRestore."""
        await self.close()
        self.run = ReplayedRun(self.recording, instance, self.recording.reader.checkpoint_data(checkpoint))
        self._has_run = True
        await self.run.restore()

    async def close(self) -> None:
        if self._has_run:
            self._has_run = False
            await self.run.close()

    def _describe(self, attempt: str) -> Tree:
        return shown_call(read_attempt(self.recording.reader.record_store, self.recording.root, attempt).record)

    def _results_reader(self, step: RecordedStep) -> StepResults:
        reader = self.recording.reader
        recorded = TakenStep(reader.checkpoint_data(step.id), reader.record(step.record.parent or ""))
        return StepResults(recorded, self.run.instance.support, self.run.function, self._describe)

    def recorded(self, step: RecordedStep) -> Results:
        results = self._results_reader(step)
        return results.of(results.recorded)

    def divergences(self, recorded: Results, replayed: Results) -> Iterator[Divergence]:
        """Without what the framework made up, and what only one side had come to by then."""
        codec = self.run.instance.workflow.codec
        recorded, replayed = self._comparable(recorded, replayed), self._comparable(replayed, recorded)
        aligned = {where: self.made_up.aligned(recorded.get(where), tree) for where, tree in replayed.items()}
        for found in divergences(recorded, aligned):
            where = found.where
            if where not in recorded or where not in aligned:
                yield found
            else:
                old = reencoded(codec, recorded[where])
                yield from divergences(
                    {where: old}, {where: self.made_up.aligned(old, reencoded(codec, aligned[where]))}
                )

    def _comparable(self, results: Results, other: Results) -> Results:
        """A node beside the step may have finished on one side only, and racing calls leave no state to compare."""
        has_raced = bool(self.run.function) or self.run.nodes.has_fan_out
        has_shared = not has_raced or any(where.section == "shared" for where in other)
        return {
            where: tree
            for where, tree in results.items()
            if where in other or not (where.section == "written" or (where.section == "shared" and not has_shared))
        }

    async def replay(self, step: RecordedStep) -> ReplayResult:
        """On the run as it stands. Raises LeftOut."""
        return await self.replay_within(step, self._timeout.seconds_for(step.record))

    async def replay_within(self, step: RecordedStep, seconds: float | None) -> ReplayResult:
        run = self.run
        run.prepare(step)
        executor = next((call.executor for call in step.record.calls), "")
        try:
            async with asyncio.timeout(seconds):
                replayed = await (self._replay_function(step) if run.function else self._replay_graph(step))
        except TimeoutError:
            late = next((each.executor for each in reversed(run.nodes.begun) if not each.took), executor)
            failure = Failure(late, "", f"it did not end within {seconds:.0f} s")
            return ReplayResult(ending_of(failure), failure)
        unrecorded = run.nodes.unrecorded
        if replayed is not None:
            unrecorded = run.nodes.substitute()
        if unrecorded is not None:
            self._check_has_ended(step, unrecorded.executor)
            return ReplayResult({ResultKey(unrecorded.executor, "ending"): unrecorded.call}, None, unrecorded)
        if replayed is not None:
            return replayed
        if (failed := run.failure()) is None:
            return ReplayResult({})
        self._check_has_ended(step, failed.executor)
        failed.executor = failed.executor or executor
        return ReplayResult(ending_of(failed), failed)

    async def take_uncompared(self, step: RecordedStep, unfinished: UnfinishedStep | None = None) -> ReplayResult:
        """Take a step that has no results to compare with. Of those that run side by side, others may end first."""
        run = self.run
        run.prepare(step)
        failing = set()
        if unfinished is not None and unfinished.failures:
            failing = {each.executor for each in unfinished.failures}
            run.nodes.seconds_to_failure = min(unfinished.seconds, _LONGEST_HOLD_SECONDS) + _MARGIN_SECONDS
        for _ in range(max(len(run.checkpoint.in_flight), 1)):
            taken = await run.take_step()
            if taken is None or not failing or not (run.function or graph_of(taken.record)):
                break
            if failing & {call.executor for call in taken.record.calls} - {run.function}:
                break
        return ReplayResult({}, run.failure(), run.nodes.unrecorded)

    def _check_has_ended(self, step: RecordedStep, executor: str) -> None:
        """A node that ran beside the step may be the one at which the recording stops."""
        graph = graph_of(step.record)
        is_beside = bool(self.run.function or graph) and executor not in ("", self.run.function)
        is_beside = is_beside and not is_within(graph, executor) and not self.run.nodes.has_ended(executor)
        reader = self.recording.reader
        is_due = any(executor == each.route.target for each in reader.checkpoint_data(step.id).in_flight)
        if is_beside and (graph or is_due):
            raise LeftOut(f"The steps beside {executor} were left out, since the recording stops before that ends.")

    async def _replay_graph(self, step: RecordedStep) -> ReplayResult | None:
        """Nested graphs that run side by side take their steps in any order, so others may come first."""
        reader = self._results_reader(step)
        recorded = reader.of(reader.recorded)
        nearest: ReplayResult | None = None
        is_first = True
        while (taken := await self.run.take_step()) is not None:
            graph = graph_of(taken.record)
            if graph == reader.graph:
                replayed = ReplayResult(reader.of(taken), is_in_step=is_first)
                if not any(self.divergences(recorded, replayed.results)):
                    return replayed
                if nearest is None or (_calls_of(taken) == _calls_of(reader.recorded)):
                    nearest = replayed._replace(is_in_step=False)
                if not (graph and self.run.nodes.has_fan_out):
                    break
            elif not graph or is_within(reader.graph, graph):
                return nearest or ReplayResult({})
            is_first = False
        return nearest

    async def _replay_function(self, step: RecordedStep) -> ReplayResult | None:
        """Calls that run side by side end in any order, and the function's own code falls into any of their steps."""
        reader = self._results_reader(step)
        recorded = reader.of(reader.recorded)
        if reader.recorded.is_at_rest:
            return await self._replay_to_rest(reader, recorded)
        wanted = [each for each in _calls_of(reader.recorded) if each[0] != self.run.function]
        if not wanted:  # it only made calls, whose arguments are compared when they end
            return ReplayResult(recorded)
        nearest: ReplayResult | None = None
        twins_seen = 0
        others = 0
        while others < _OTHER_CALLS + len(self.run.checkpoint.in_flight) and (taken := await self.run.take_step()):
            ended = [each for each in _calls_of(taken) if each[0] != self.run.function]
            begun = [(each.executor, each.observed_message.value) for each in self.run.nodes.begun]
            results = reader.of(taken)
            if taken.is_at_rest or sum(executor != self.run.function for executor, _ in begun) > 1:
                results = {where: tree for where, tree in results.items() if where.section != "shared"}
            if [executor for executor, _ in ended] == [executor for executor, _ in wanted]:
                if not any(self.divergences(recorded, results)):
                    return ReplayResult(results, is_in_step=not (others or taken.is_at_rest))
                twins_seen += ended == wanted
                if nearest is None or ended == wanted:
                    nearest = ReplayResult(results)
                if twins_seen >= max(begun.count(wanted[0]), 1):
                    break
            others += bool(ended)
        return nearest

    async def _replay_to_rest(self, reader: StepResults, recorded: Results) -> ReplayResult | None:
        executors = {self.run.function, *(where.executor for where in recorded)}
        results: Results = {}
        while (taken := await self.run.take_step()) is not None:
            results |= {where: tree for where, tree in reader.of(taken).items() if where.executor in executors}
            if taken.is_at_rest:
                return ReplayResult(results | reader.of(taken), is_in_step=True)
        return None


def _calls_of(step: TakenStep) -> list[tuple[str, Tree]]:
    """Each executor that ran, with what it was given."""
    return [(call.executor, given) for call, given in zip(step.record.calls, step.inputs, strict=True)]
