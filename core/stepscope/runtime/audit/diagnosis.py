"""Finds the likely cause of a divergence by experiment. Each experiment has an instance of its own."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from stepscope.errors import ValueRefused
from stepscope.graph.object_fingerprints import ObjectFingerprint
from stepscope.history.findings import Cause
from stepscope.runtime.audit import causes
from stepscope.runtime.audit.causes import Advice, AuditProblem, LikelyCause, listed
from stepscope.runtime.audit.instances import AuditedInstance
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.audit.results import ResultKey, Results, divergences, is_shuffled
from stepscope.runtime.audit.tracing import InputKind, UnrecordedInput, tracing_inputs
from stepscope.runtime.audit.variables import Variable, VariableSetter, changed
from stepscope.runtime.loading import saved_at
from stepscope.values.display import preview

_REPLAYS_IF_RANDOM = 8
_MAX_CANDIDATES = 12
KEEP_IN_ONE_PLACE = "Keep each value in one place, and declare that."
"""The fix for lost state that is in no variable."""
_DISAGREE = "Two replays of the step disagree with each other."

InstanceType = TypeVar("InstanceType", bound=AuditedInstance)


class DivergedStep(NamedTuple):
    """A step whose replay differs from its record."""

    step: RecordedStep
    recorded: Results
    where: ResultKey
    changes: list[str]
    """How today's code differs from that which made the step."""


@dataclass
class Experiment(Generic[InstanceType]):
    """One replay of the step, with the variables as they were before it."""

    instance: InstanceType
    results: Results
    fingerprints: dict[Variable, ObjectFingerprint]
    setters: dict[Variable, VariableSetter | None]
    shown: dict[Variable, str]
    seen: dict[InputKind, UnrecordedInput]


class DivergenceDiagnosis(ABC, Generic[InstanceType]):
    """The search for the likely cause of one divergence.

    It asks, in this order: do two replays disagree, does a restore hook lose something, do objects that were never
    restored behave differently, has the code changed, and what did the handler read from outside?
    """

    def __init__(self, diverged: DivergedStep, advice: Advice) -> None:
        self.step = diverged.step
        self.executor = diverged.where.executor
        self._recorded = diverged.recorded
        self._key = diverged.where
        self._changes = diverged.changes
        self._advice = advice

    @abstractmethod
    async def restored_instance(self) -> InstanceType:
        """New objects, restored at the checkpoint before the step."""

    @abstractmethod
    async def warm_instance(self) -> InstanceType:
        """Objects that came to the step by running the ones before it, as those of the recording did."""

    @abstractmethod
    async def replay_on(self, instance: InstanceType) -> Results: ...

    @abstractmethod
    async def hook_mismatch(self, instance: InstanceType) -> AuditProblem | None:
        """What the executor, which has just been restored, fails to save as it was stored."""

    @abstractmethod
    def hooks_handle(self, instance: InstanceType, owner: str, name: str) -> bool:
        """Whether both checkpoint hooks of an executor handle an attribute."""

    @abstractmethod
    def fix_for_attributes(self, instance: InstanceType, owner: str, names: Sequence[str], *, is_data: bool) -> str: ...

    def differ(self, one: Results, other: Results) -> bool:
        return any(divergences(one, other))

    async def cause(self) -> LikelyCause:
        first = await self._run_experiment(await self.restored_instance(), keep_variables=True)
        own_changes = causes.changes_to(self.executor, self._changes)
        if cause := await self._nondeterminism_cause(first) or await self._restore_hook_cause():
            return cause
        warm = await self._run_experiment(await self.warm_instance(), keep_variables=True)
        if not self._agree(warm.results, first.results) and (
            self._agree(self._recorded, warm.results) or not own_changes
        ):
            return await self._lost_state_cause(warm, first)
        if own_changes:
            return causes.changed_code(own_changes)
        return self._cause_from_inputs(first)

    async def lost_state(self) -> LikelyCause | None:
        """Only whether the step depends on what a restore loses, and on what."""
        fresh = await self._run_experiment(await self.restored_instance(), keep_variables=True)
        warm = await self._run_experiment(await self.warm_instance(), keep_variables=True)
        if self._agree(warm.results, fresh.results) or not self._agree(self._recorded, warm.results):
            return None
        return await self._lost_state_cause(warm, fresh)

    async def _run_experiment(
        self, instance: InstanceType, *, keep_variables: bool = False
    ) -> Experiment[InstanceType]:
        """Replay the step on `instance`. With `keep_variables`, first copy what it holds outside the checkpoint."""
        variables = instance.variables
        values: dict[Variable, Any] = {}
        fingerprints: dict[Variable, ObjectFingerprint] = {}
        if keep_variables:
            values = variables.values()
            fingerprints = variables.fingerprints()
        setters = {
            each: variables.copy(each, value)
            for each, value in values.items()
            if variables.can_copy(value, fingerprints[each])
        }
        shown = {}
        for each in (each for each, value in values.items() if variables.can_show(value, fingerprints[each])):
            with contextlib.suppress(ValueRefused):
                shown[each] = preview(variables.codec.encode(values[each]), 60)
        with tracing_inputs(self.executor, are_models_recorded=self.step.record.intercepted) as seen:
            results = await self.replay_on(instance)
        if keep_variables:
            for each in changed(fingerprints, variables.fingerprints()):
                if each.kind == "random":  # the tracer does not see compiled code, like numpy's, draw numbers
                    seen.setdefault("chance", UnrecordedInput("chance", str(each), "", 0))
        return Experiment(instance, results, fingerprints, setters, shown, seen)

    def _agree(self, one: Results, other: Results) -> bool:
        """Whether two results are the same for the executor that diverged."""
        own = (
            {where: tree for where, tree in each.items() if where.executor == self.executor} for each in (one, other)
        )
        return not self.differ(*own)

    async def _nondeterminism_cause(self, first: Experiment[InstanceType]) -> LikelyCause | None:
        for _ in range(_REPLAYS_IF_RANDOM if "chance" in first.seen else 1):
            other = await self._run_experiment(await self.restored_instance(), keep_variables=True)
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
            return causes.unrecorded_input(seen, self.executor, self._advice, _DISAGREE)
        return LikelyCause(Cause.TIME_OR_RANDOMNESS, _DISAGREE, self._advice.for_chance)

    async def _restore_hook_cause(self) -> LikelyCause | None:
        if causes.hook_changes(self.executor, self._changes):
            return None
        problem = await self.hook_mismatch(await self.restored_instance())
        return problem.cause if problem else None

    async def _responsible_variables(
        self, reference: Experiment[InstanceType], other: Experiment[InstanceType]
    ) -> list[Variable] | None:
        """The fewest variables with which a restored instance does as `reference` did; None if no set of them does."""
        generators = [setter for each, setter in reference.setters.items() if each.kind == "random"]

        async def suffice(variables: Sequence[Variable]) -> bool:
            instance = await self.restored_instance()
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

    def _candidates(self, one: Experiment[InstanceType], other: Experiment[InstanceType]) -> list[Variable]:
        unseen = [
            each
            for each, fingerprint in one.fingerprints.items()
            if not fingerprint.is_complete and one.setters.get(each)
        ]
        found = dict.fromkeys((*changed(other.fingerprints, one.fingerprints), *unseen))
        return [each for each in found if each.kind != "random"]

    async def _lost_state_cause(self, warm: Experiment[InstanceType], fresh: Experiment[InstanceType]) -> LikelyCause:
        if self._agree(self._recorded, warm.results):
            does = "give the recorded result"
        else:
            does = "give another result"
        finding = f"Objects that ran on without a restore {does}"
        responsible = await self._responsible_variables(warm, fresh)
        seen = fresh.seen.get("chance") or (fresh.seen.get("clock") if responsible == [] else None)
        if seen and not responsible:
            return causes.unrecorded_input(seen, self.executor, self._advice)
        if not responsible:
            near = [each for each in warm.fingerprints if each.kind != "attribute" or each.owner == self.executor]
            candidates = [each for each in self._candidates(warm, fresh) if each in near]
            opaque = [each for each in near if each.kind == "attribute" and not warm.fingerprints[each].is_complete]
            responsible = [each for each in candidates if not warm.setters.get(each)] or opaque
            responsible = responsible or [
                each for each in warm.instance.opaque_variables() if not warm.setters.get(each)
            ]
        if not responsible:
            evidence = f"{finding}, so they keep something that no checkpoint has, such as two names for one list."
            return LikelyCause(Cause.UNDECLARED_STATE, evidence, KEEP_IN_ONE_PLACE)
        facts = []
        for each in responsible:
            if each in warm.shown and warm.shown[each] != fresh.shown.get(each):
                facts.append(
                    f"{each} is {warm.shown[each]} there, but {fresh.shown.get(each, 'absent')} after a restore"
                )
            else:
                facts.append(f"{each} keeps something there that a restore loses")
        said = listed(facts) if len(facts) <= 2 else "; ".join(facts)
        return self._undeclared_state_cause(responsible, warm, f"{finding}: {said}.")

    def _undeclared_state_cause(
        self, responsible: Sequence[Variable], experiment: Experiment[InstanceType], evidence: str
    ) -> LikelyCause:
        if evidence.startswith("the "):
            evidence = f"T{evidence[1:]}"
        advice = self._advice
        instance = experiment.instance
        owner = responsible[0].owner
        names = [each.name for each in responsible if (each.kind, each.owner) == ("attribute", owner)]
        if not names and all(each.kind == "shared" for each in responsible):
            return LikelyCause(Cause.UNDECLARED_STATE, evidence, "Leave checkpointed=False out of add_shared.")
        if not names:
            return LikelyCause(Cause.UNDECLARED_STATE, evidence, advice.for_lost_state)
        if all(self.hooks_handle(instance, owner, name) for name in names):
            fix = f"Make {advice.save_hook} and {advice.restore_hook} bring {listed(names)} back exactly."
            place = causes.code_of_hook(instance.variables.objects[owner], advice)
            return LikelyCause(Cause.RESTORE_HOOK, evidence, fix, *place)
        is_data = all(
            each not in experiment.fingerprints or experiment.fingerprints[each].is_data for each in responsible
        )
        fix = self.fix_for_attributes(instance, owner, names, is_data=is_data)
        if others := [each for each in responsible if each.kind not in ("attribute", "shared")]:
            fix += f"\nAs for {listed(others)}, {advice.for_lost_state[:1].lower()}{advice.for_lost_state[1:]}"
        return LikelyCause(Cause.UNDECLARED_STATE, evidence, fix)

    def _cause_from_inputs(self, experiment: Experiment[InstanceType]) -> LikelyCause:
        """When no experiment decides, go by what the handler read and by which files were saved since."""
        seen = experiment.seen
        where = self._key
        is_reordered = where in self._recorded and where in experiment.results
        is_reordered = is_reordered and is_shuffled(self._recorded[where], experiment.results[where])
        if is_reordered and "set" in seen:
            return causes.unrecorded_input(seen["set"], self.executor, self._advice)
        if is_reordered and any(len(call.effects) > 1 for call in self.step.record.calls):
            evidence = "Only the order differs, and it may be the order in which calls that ran side by side ended."
            return LikelyCause(
                Cause.TIME_OR_RANDOMNESS, evidence, "Use the results in the order that asyncio.gather gives."
            )
        if found := seen.get("chance") or seen.get("world") or seen.get("clock"):
            return causes.unrecorded_input(found, self.executor, self._advice)
        if self._changes:
            return causes.changed_code(self._changes)
        files = sorted(experiment.instance.variables.files)
        saved = [file for file in files if saved_at(file) > self.step.record.at]
        return causes.saved_since(saved) if saved else causes.unknown(self._advice)
