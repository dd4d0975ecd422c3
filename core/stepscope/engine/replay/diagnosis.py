"""Finds the likely cause of a divergence by experiment. Each experiment has an instance of its own."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stepscope.engine.replay.instances import Instance, Instances
from stepscope.engine.replay.restoring import unmirrored
from stepscope.engine.replay.step_replayer import Bench, RestoreFailed
from stepscope.engine.replay.variables import Variable, Variables, changed
from stepscope.engine.undeclared import RESTORE, SAVE, fix_for, hook_handles
from stepscope.errors import ValueRefused
from stepscope.history.findings import Cause
from stepscope.history.records import split_checkpoint_id
from stepscope.history.runs import read_run
from stepscope.runtime.audit import verdicts
from stepscope.runtime.audit.recorded_steps import Step, steps_leading_to
from stepscope.runtime.audit.results import Divergence, Results, divergences, is_shuffled
from stepscope.runtime.audit.tracing import Kind, Sighting, sighting
from stepscope.runtime.audit.verdicts import Verdict, listed
from stepscope.runtime.object_fingerprints import Sketch
from stepscope.values.display import preview

_REPLAYS_BY_CHANCE = 8
_MOST_SUSPECTS = 12
_DISAGREE = "Two replays of the step disagree with each other."

Gift = Callable[[Variables], None]


class Trial(NamedTuple):
    """One replay of the step, and how things stood before it."""

    instance: Instance
    results: Results
    sketches: dict[Variable, Sketch]
    gifts: dict[Variable, Gift | None]
    shown: dict[Variable, str]
    seen: dict[Kind, Sighting]


class Inquiry:
    def __init__(
        self, bench: Bench, instances: Instances, step: Step, recorded: Results, found: Divergence, changes: list[str]
    ) -> None:
        self._bench = bench
        self._instances = instances
        self._step = step
        self._recorded = recorded
        self._spot = found.spot
        self._executor = found.spot.executor
        self._changes = changes

    async def verdict(self) -> Verdict:
        first = await self._try(await self._restored(), keeping=True)
        own_changes = verdicts.changes_to(self._executor, self._changes)
        if verdict := await self._is_unsteady(first) or await self._hook_does_not_mirror():
            return verdict
        warm = await self._try(await self._ran_on(), keeping=True)
        if not self._agree(warm.results, first.results) and (
            self._agree(self._recorded, warm.results) or not own_changes
        ):
            return await self._lost_state(warm, first)
        return verdicts.changed_code(own_changes) if own_changes else self._by_what_was_seen(first)

    async def _restored(self, before: Step | None = None) -> Instance:
        instance = await self._instances.reloaded()
        self._bench.stand_at(instance.cast, (before or self._step).record.parent or "")
        await self._bench.restore(instance.cast)
        return instance

    async def _try(self, instance: Instance, *, keeping: bool = False) -> Trial:
        variables = instance.variables
        cast = instance.cast
        values = variables.values() if keeping else {}
        sketches = variables.sketches() if keeping else {}
        gifts = {each: variables.copy(each, value) for each, value in values.items() if not sketches[each].has_tools}
        shown = {}
        for each in (each for each in values if sketches[each].is_data):
            with contextlib.suppress(ValueRefused):
                shown[each] = preview(cast.program.codec.encode(values[each]), 60)
        with sighting(self._executor) as seen:
            replayed = await self._bench.replay(cast, self._step)
        for each in changed(sketches, variables.sketches()) if keeping else ():
            if each.kind == "random":  # compiled code, like numpy's, draws unseen
                seen.setdefault("chance", Sighting("chance", str(each), "", 0))
        return Trial(instance, self._bench.results(cast, replayed), sketches, gifts, shown, seen)

    def _agree(self, one: Results, other: Results) -> bool:
        """In what the executor that diverged did."""
        own = ({spot: tree for spot, tree in each.items() if spot.executor == self._executor} for each in (one, other))
        return not any(divergences(*own))

    async def _is_unsteady(self, first: Trial) -> Verdict | None:
        for _ in range(_REPLAYS_BY_CHANCE if "chance" in first.seen else 1):
            other = await self._try(await self._restored(), keeping=True)
            if not self._agree(first.results, other.results):
                break
        else:
            return None
        culprits = await self._culprits(first, other)
        if culprits and "chance" not in first.seen:
            evidence = f"{listed(culprits)} is in no checkpoint, and each new instance starts with another value."
            return self._undeclared(culprits, first, evidence)
        seen = next((first.seen[kind] for kind in ("chance", "clock", "world") if kind in first.seen), None)
        if seen is not None:
            return verdicts.sighted(seen, self._executor, _DISAGREE)
        return Verdict(Cause.TIME_OR_RANDOMNESS, _DISAGREE, verdicts.RECORD_IT)

    async def _hook_does_not_mirror(self) -> Verdict | None:
        if verdicts.hook_changes(self._executor, self._changes):
            return None
        obstacle = await unmirrored(self._bench, (await self._restored()).cast, self._executor)
        return obstacle.verdict if obstacle else None

    async def _ran_on(self) -> Instance:
        """Objects that came to the step by running the ones before it, as those of the recording did."""
        bench = self._bench
        reader = self._bench.reader
        info = read_run(reader.record_store, split_checkpoint_id(self._step.id)[0])
        earlier = steps_leading_to(reader, info, self._step)
        instance = await self._as_it_began(Step(earlier[0], reader.record(earlier[0])) if earlier else self._step)
        for step in (Step(id, reader.record(id)) for id in earlier):
            if not await bench.does_as_recorded(instance, step):
                # New objects did as recorded here, so the run must have been resumed.
                await bench.does_as_recorded(instance := await self._as_it_began(step), step)
        if not earlier and self._step.record.step > 1:  # with nothing before it, the step itself must warm them
            await bench.replay(instance.cast, self._step)
            bench.come_to(instance.cast, self._step)
            with contextlib.suppress(RestoreFailed):
                await bench.restore(instance.cast)
        bench.come_to(instance.cast, self._step)
        return instance

    async def _as_it_began(self, step: Step) -> Instance:
        """A run's first objects are not restored."""
        is_first = self._bench.reader.record(step.record.parent or "").cause == "start"
        return await (self._instances.reloaded() if is_first else self._restored(step))

    async def _culprits(self, model: Trial, other: Trial) -> list[Variable] | None:
        """The fewest variables with which a restored instance does as `model` did; None if no set of them does."""
        dice = [gift for each, gift in model.gifts.items() if each.kind == "random"]

        async def suffice(variables: Sequence[Variable]) -> bool:
            instance = await self._restored()
            for gift in filter(None, (*dice, *map(model.gifts.get, variables))):
                gift(instance.variables)
            return self._agree(model.results, (await self._try(instance)).results)

        needed = [each for each in self._suspects(model, other) if model.gifts.get(each)]
        if not await suffice(needed):
            return None
        for each in needed[:_MOST_SUSPECTS]:
            if await suffice(rest := [variable for variable in needed if variable != each]):
                needed = rest
        return needed

    def _suspects(self, one: Trial, other: Trial) -> list[Variable]:
        unseen = [each for each, sketch in one.sketches.items() if not sketch.is_whole and one.gifts.get(each)]
        found = dict.fromkeys((*changed(other.sketches, one.sketches), *unseen))
        return [each for each in found if each.kind != "random"]

    async def _lost_state(self, warm: Trial, fresh: Trial) -> Verdict:
        does = "give the recorded result" if self._agree(self._recorded, warm.results) else "give another result"
        experiment = f"Objects that ran on without a restore {does}"
        culprits = await self._culprits(warm, fresh)
        if culprits == [] and (seen := fresh.seen.get("chance") or fresh.seen.get("clock")):
            return verdicts.sighted(seen, self._executor)
        if not culprits:
            near = [each for each in warm.sketches if each.kind != "attribute" or each.owner == self._executor]
            suspects = [each for each in self._suspects(warm, fresh) if each in near]
            opaque = [each for each in near if each.kind == "attribute" and not warm.sketches[each].is_whole]
            culprits = [each for each in suspects if not warm.gifts.get(each)] or opaque
            culprits = culprits or [each for each in warm.instance.blind_spots() if not warm.gifts.get(each)]
        if not culprits:
            evidence = f"{experiment}, so they keep something that no checkpoint has, such as two names for one list."
            return Verdict(Cause.UNDECLARED_STATE, evidence, "Keep each value in one place, and declare that.")
        facts = [
            f"{each} is {warm.shown[each]} there, but {fresh.shown.get(each, 'absent')} after a restore"
            if each in warm.shown and warm.shown[each] != fresh.shown.get(each)
            else f"{each} keeps something there that a restore loses"
            for each in culprits
        ]
        return self._undeclared(culprits, warm, f"{experiment}: {listed(facts)}.")

    def _undeclared(self, culprits: Sequence[Variable], trial: Trial, evidence: str) -> Verdict:
        evidence = f"T{evidence[1:]}" if evidence.startswith("the ") else evidence
        owner = culprits[0].owner
        cast = trial.instance.cast
        names = [each.name for each in culprits if (each.kind, each.owner) == ("attribute", owner)]
        if not names:
            return Verdict(Cause.UNDECLARED_STATE, evidence, verdicts.move_into_state(culprits))
        node = cast.program.executors[owner]
        if all(any(hook_handles(node, hook, name, cast.states[owner]) for hook in (SAVE, RESTORE)) for name in names):
            fix = f"Make {SAVE} and {RESTORE} bring {listed(names)} back exactly."
            return Verdict(Cause.RESTORE_HOOK, evidence, fix, *verdicts.code_of_hook(node))
        is_data = all(each not in trial.sketches or trial.sketches[each].is_data for each in culprits)
        return Verdict(Cause.UNDECLARED_STATE, evidence, fix_for(node, names, is_data=is_data))

    def _by_what_was_seen(self, trial: Trial) -> Verdict:
        """When no experiment tells, what the handler touched and what was saved since are all there is to go by."""
        seen = trial.seen
        spot = self._spot
        is_reordered = spot in self._recorded and spot in trial.results
        is_reordered = is_reordered and is_shuffled(self._recorded[spot], trial.results[spot])
        if is_reordered and "set" in seen:
            return verdicts.sighted(seen["set"], self._executor)
        if is_reordered and any(len(call.effects) > 1 for call in self._step.record.calls):
            evidence = "Only the order differs, and it may be the order in which calls that ran side by side ended."
            return Verdict(
                Cause.TIME_OR_RANDOMNESS, evidence, "Use the results in the order that asyncio.gather gives."
            )
        if found := seen.get("chance") or seen.get("world") or seen.get("clock"):
            return verdicts.sighted(found, self._executor)
        if self._changes:
            return verdicts.changed_code(self._changes)
        files = sorted(filter(os.path.isfile, trial.instance.variables.files))
        saved = [file for file in files if os.path.getmtime(file) > self._step.record.at]
        return verdicts.saved_since(saved) if saved else verdicts.UNKNOWN
