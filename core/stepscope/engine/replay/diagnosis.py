"""Finds the likely cause of a divergence by experiment. Each experiment has an instance of its own."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stepscope.engine.replay.instances import InstanceFactory, WorkflowInstance
from stepscope.engine.replay.restoring import code_of_hook, hook_mismatch
from stepscope.engine.replay.step_replayer import RestoreFailed, StepReplayer
from stepscope.engine.replay.variables import Variable, Variables, changed
from stepscope.engine.undeclared import RESTORE, SAVE, fix_for, hook_handles
from stepscope.errors import ValueRefused
from stepscope.history.findings import Cause
from stepscope.history.ids import split_checkpoint_id
from stepscope.history.runs import read_run
from stepscope.runtime.audit import causes
from stepscope.runtime.audit.causes import LikelyCause, listed
from stepscope.runtime.audit.recorded_steps import RecordedStep, steps_leading_to
from stepscope.runtime.audit.results import Divergence, Results, divergences, is_shuffled
from stepscope.runtime.audit.tracing import InputKind, UnrecordedInput, tracing_inputs
from stepscope.runtime.object_fingerprints import ObjectFingerprint
from stepscope.values.display import preview

_REPLAYS_IF_RANDOM = 8
_MAX_CANDIDATES = 12
_DISAGREE = "Two replays of the step disagree with each other."

VariableSetter = Callable[[Variables], None]


class Experiment(NamedTuple):
    """One replay of the step, with the variables as they were before it."""

    instance: WorkflowInstance
    results: Results
    fingerprints: dict[Variable, ObjectFingerprint]
    setters: dict[Variable, VariableSetter | None]
    shown: dict[Variable, str]
    seen: dict[InputKind, UnrecordedInput]


class DivergenceDiagnosis:
    """The search for the likely cause of one divergence.

    It asks, in this order: do two replays disagree, does a restore hook lose something, do objects that were never
    restored behave differently, has the code changed, and what did the handler read from outside?
    """

    def __init__(
        self,
        replayer: StepReplayer,
        instances: InstanceFactory,
        step: RecordedStep,
        recorded: Results,
        found: Divergence,
        changes: list[str],
    ) -> None:
        self._replayer = replayer
        self._instances = instances
        self._step = step
        self._recorded = recorded
        self._key = found.where
        self._executor = found.where.executor
        self._changes = changes

    async def cause(self) -> LikelyCause:
        first = await self._run_experiment(await self._restored_instance(), keep_variables=True)
        own_changes = causes.changes_to(self._executor, self._changes)
        if cause := await self._nondeterminism_cause(first) or await self._restore_hook_cause():
            return cause
        warm = await self._run_experiment(await self._warm_instance(), keep_variables=True)
        if not self._agree(warm.results, first.results) and (
            self._agree(self._recorded, warm.results) or not own_changes
        ):
            return await self._lost_state_cause(warm, first)
        if own_changes:
            return causes.changed_code(own_changes)
        return self._cause_from_inputs(first)

    async def _restored_instance(self, before: RecordedStep | None = None) -> WorkflowInstance:
        instance = await self._instances.reloaded()
        self._replayer.move_to(instance.executor_set, (before or self._step).record.parent or "")
        await self._replayer.restore(instance.executor_set)
        return instance

    async def _run_experiment(self, instance: WorkflowInstance, *, keep_variables: bool = False) -> Experiment:
        """Replay the step on `instance`. With `keep_variables`, first copy what it holds outside the checkpoint."""
        variables = instance.variables
        executor_set = instance.executor_set
        values: dict[Variable, Any] = {}
        fingerprints: dict[Variable, ObjectFingerprint] = {}
        if keep_variables:
            values = variables.values()
            fingerprints = variables.fingerprints()
        setters = {
            each: variables.copy(each, value) for each, value in values.items() if not fingerprints[each].has_resources
        }
        shown = {}
        for each in (each for each in values if fingerprints[each].is_data):
            with contextlib.suppress(ValueRefused):
                shown[each] = preview(executor_set.program.codec.encode(values[each]), 60)
        with tracing_inputs(self._executor) as seen:
            replayed = await self._replayer.replay(executor_set, self._step)
        if keep_variables:
            for each in changed(fingerprints, variables.fingerprints()):
                if each.kind == "random":  # the tracer does not see compiled code, like numpy's, draw numbers
                    seen.setdefault("chance", UnrecordedInput("chance", str(each), "", 0))
        return Experiment(instance, self._replayer.results(executor_set, replayed), fingerprints, setters, shown, seen)

    def _agree(self, one: Results, other: Results) -> bool:
        """Whether two results are the same for the executor that diverged."""
        own = (
            {where: tree for where, tree in each.items() if where.executor == self._executor} for each in (one, other)
        )
        return not any(divergences(*own))

    async def _nondeterminism_cause(self, first: Experiment) -> LikelyCause | None:
        for _ in range(_REPLAYS_IF_RANDOM if "chance" in first.seen else 1):
            other = await self._run_experiment(await self._restored_instance(), keep_variables=True)
            if not self._agree(first.results, other.results):
                break
        else:
            return None
        responsible = await self._responsible_variables(first, other)
        if responsible and "chance" not in first.seen:
            evidence = f"{listed(responsible)} is in no checkpoint, and each new instance starts with another value."
            return self._undeclared_state_cause(responsible, first, evidence)
        seen = next((first.seen[kind] for kind in ("chance", "clock", "world") if kind in first.seen), None)
        if seen is not None:
            return causes.unrecorded_input(seen, self._executor, _DISAGREE)
        return LikelyCause(Cause.TIME_OR_RANDOMNESS, _DISAGREE, causes.RECORD_IT)

    async def _restore_hook_cause(self) -> LikelyCause | None:
        if causes.hook_changes(self._executor, self._changes):
            return None
        problem = await hook_mismatch(self._replayer, (await self._restored_instance()).executor_set, self._executor)
        return problem.cause if problem else None

    async def _warm_instance(self) -> WorkflowInstance:
        """Objects that came to the step by running the ones before it, as those of the recording did."""
        replayer = self._replayer
        reader = self._replayer.reader
        info = read_run(reader.record_store, split_checkpoint_id(self._step.id)[0])
        earlier = steps_leading_to(reader, info, self._step)
        if earlier:
            first = RecordedStep(earlier[0], reader.record(earlier[0]))
        else:
            first = self._step
        instance = await self._instance_before(first)
        for step in (RecordedStep(id, reader.record(id)) for id in earlier):
            if not await replayer.replays_as_recorded(instance, step):
                # New objects did as recorded here, so the run must have been resumed.
                instance = await self._instance_before(step)
                await replayer.replays_as_recorded(instance, step)
        if not earlier and self._step.record.step > 1:  # with nothing before it, the step itself must warm them
            await replayer.replay(instance.executor_set, self._step)
            replayer.move_before(instance.executor_set, self._step)
            with contextlib.suppress(RestoreFailed):
                await replayer.restore(instance.executor_set)
        replayer.move_before(instance.executor_set, self._step)
        return instance

    async def _instance_before(self, step: RecordedStep) -> WorkflowInstance:
        """An instance as the recording had it before `step`. A run's first objects are not restored."""
        is_first = self._replayer.reader.record(step.record.parent or "").parent is None
        if is_first:
            return await self._instances.reloaded()
        return await self._restored_instance(step)

    async def _responsible_variables(self, reference: Experiment, other: Experiment) -> list[Variable] | None:
        """The fewest variables with which a restored instance does as `reference` did; None if no set of them does."""
        generators = [setter for each, setter in reference.setters.items() if each.kind == "random"]

        async def suffice(variables: Sequence[Variable]) -> bool:
            instance = await self._restored_instance()
            for setter in filter(None, (*generators, *map(reference.setters.get, variables))):
                setter(instance.variables)
            return self._agree(reference.results, (await self._run_experiment(instance)).results)

        needed = [each for each in self._candidates(reference, other) if reference.setters.get(each)]
        if not await suffice(needed):
            return None
        for each in needed[:_MAX_CANDIDATES]:
            rest = [variable for variable in needed if variable != each]
            if await suffice(rest):
                needed = rest
        return needed

    def _candidates(self, one: Experiment, other: Experiment) -> list[Variable]:
        unseen = [
            each
            for each, fingerprint in one.fingerprints.items()
            if not fingerprint.is_complete and one.setters.get(each)
        ]
        found = dict.fromkeys((*changed(other.fingerprints, one.fingerprints), *unseen))
        return [each for each in found if each.kind != "random"]

    async def _lost_state_cause(self, warm: Experiment, fresh: Experiment) -> LikelyCause:
        if self._agree(self._recorded, warm.results):
            does = "give the recorded result"
        else:
            does = "give another result"
        finding = f"Objects that ran on without a restore {does}"
        responsible = await self._responsible_variables(warm, fresh)
        if responsible == [] and (seen := fresh.seen.get("chance") or fresh.seen.get("clock")):
            return causes.unrecorded_input(seen, self._executor)
        if not responsible:
            near = [each for each in warm.fingerprints if each.kind != "attribute" or each.owner == self._executor]
            candidates = [each for each in self._candidates(warm, fresh) if each in near]
            opaque = [each for each in near if each.kind == "attribute" and not warm.fingerprints[each].is_complete]
            responsible = [each for each in candidates if not warm.setters.get(each)] or opaque
            responsible = responsible or [
                each for each in warm.instance.opaque_variables() if not warm.setters.get(each)
            ]
        if not responsible:
            evidence = f"{finding}, so they keep something that no checkpoint has, such as two names for one list."
            return LikelyCause(Cause.UNDECLARED_STATE, evidence, "Keep each value in one place, and declare that.")
        facts = []
        for each in responsible:
            if each in warm.shown and warm.shown[each] != fresh.shown.get(each):
                facts.append(
                    f"{each} is {warm.shown[each]} there, but {fresh.shown.get(each, 'absent')} after a restore"
                )
            else:
                facts.append(f"{each} keeps something there that a restore loses")
        return self._undeclared_state_cause(responsible, warm, f"{finding}: {listed(facts)}.")

    def _undeclared_state_cause(
        self, responsible: Sequence[Variable], experiment: Experiment, evidence: str
    ) -> LikelyCause:
        if evidence.startswith("the "):
            evidence = f"T{evidence[1:]}"
        owner = responsible[0].owner
        executor_set = experiment.instance.executor_set
        names = [each.name for each in responsible if (each.kind, each.owner) == ("attribute", owner)]
        if not names:
            return LikelyCause(Cause.UNDECLARED_STATE, evidence, _move_into_state(responsible))
        node = executor_set.program.executors[owner]
        if all(
            any(hook_handles(node, hook, name, executor_set.states[owner]) for hook in (SAVE, RESTORE))
            for name in names
        ):
            fix = f"Make {SAVE} and {RESTORE} bring {listed(names)} back exactly."
            return LikelyCause(Cause.RESTORE_HOOK, evidence, fix, *code_of_hook(node))
        is_data = all(
            each not in experiment.fingerprints or experiment.fingerprints[each].is_data for each in responsible
        )
        return LikelyCause(Cause.UNDECLARED_STATE, evidence, fix_for(node, names, is_data=is_data))

    def _cause_from_inputs(self, experiment: Experiment) -> LikelyCause:
        """When no experiment decides, go by what the handler read and by which files were saved since."""
        seen = experiment.seen
        where = self._key
        is_reordered = where in self._recorded and where in experiment.results
        is_reordered = is_reordered and is_shuffled(self._recorded[where], experiment.results[where])
        if is_reordered and "set" in seen:
            return causes.unrecorded_input(seen["set"], self._executor)
        if is_reordered and any(len(call.effects) > 1 for call in self._step.record.calls):
            evidence = "Only the order differs, and it may be the order in which calls that ran side by side ended."
            return LikelyCause(
                Cause.TIME_OR_RANDOMNESS, evidence, "Use the results in the order that asyncio.gather gives."
            )
        if found := seen.get("chance") or seen.get("world") or seen.get("clock"):
            return causes.unrecorded_input(found, self._executor)
        if self._changes:
            return causes.changed_code(self._changes)
        files = sorted(filter(os.path.isfile, experiment.instance.variables.files))
        saved = [file for file in files if os.path.getmtime(file) > self._step.record.at]
        return causes.saved_since(saved) if saved else causes.UNKNOWN


def _move_into_state(variables: Sequence[Variable]) -> str:
    if all(each.kind == "shared" for each in variables):
        return "Leave checkpointed=False out of add_shared."
    return "Keep it in ctx.state or ctx.shared, or in an attribute that checkpointed names."
