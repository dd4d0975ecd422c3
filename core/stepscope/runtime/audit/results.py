"""The results of a step, in a shape in which a replay and its recording can be compared."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.history.records import Failure, HandlerCall, Message, StepRecord
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.calls.replay import UnrecordedCall, outermost
from stepscope.values.codec import Codec
from stepscope.values.parts import parts_of, size_of, type_name
from stepscope.values.paths import Steps, format_steps
from stepscope.values.tree import MISSING, Tree, dumps, same, tag_of

Section = Literal[
    "ending", "calls", "state", "shared", "received", "sent", "receivers", "written", "outputs", "requests"
]


class ResultKey(NamedTuple):
    """The name of one part of a step's results, such as what an executor sent, or a key of its state."""

    executor: str
    section: Section
    key: str = ""


Results = dict[ResultKey, Tree]


class Divergence(NamedTuple):
    """A difference between a replay and its recording. `steps` lead to it within the part that `where` names."""

    where: ResultKey
    steps: Steps
    recorded: Tree
    replayed: Tree

    @property
    def path(self) -> str:
        executor, section, key = self.where
        if section in ("state", "shared"):
            owner = executor if section == "state" else executor.rpartition("/")[0]
            return str(ValuePath(section, owner, (key, *self.steps)))
        if section == "ending":
            return "the handler's ending"
        return format_steps((section, *self.steps))


class ReplayOutcome(NamedTuple):
    """How a step ended that was replayed once, for its lines."""

    failures: Sequence[Failure] = ()
    unrecorded: UnrecordedCall | None = None
    divergence: Divergence | None = None
    uncompared: str = ""
    """Why it cannot be compared with its recording."""
    served: Sequence[str] = ()
    """The names of the calls whose functions did not run, as they were given their recorded results."""
    remarks: Sequence[str] = ()


def add_results(results: Results, executor: str, section: Section, items: Sequence[Tree]) -> None:
    results.setdefault(ResultKey(executor, section), []).extend(items)


def _receivers(message: Message) -> list[str]:
    return [route.receiver for route in message.routes if route.status != "dropped"]


def effects_of(call: HandlerCall) -> list[str]:
    """Reads do not count: leaving one out harms nobody. Nor do the calls within a call, which a replay skips."""
    return sorted(use.attempt for use in outermost(call.effects) if use.kind == "effect" and use.how != "cut")


def step_summary(record: StepRecord) -> bytes:
    """Two steps from one checkpoint with equal summaries have equal results. It costs only what they changed."""
    calls = [(call.executor, call.changes, call.outputs, effects_of(call)) for call in record.calls]
    return dumps([calls, [(each.source, each.value, _receivers(each), each.call) for each in record.messages]])


def results_of(
    record: StepRecord, state: dict[str, Any], shared: dict[str, Any], codec: Codec, describe: Callable[[str], Tree]
) -> Results:
    """In the order of the step. `state` and `shared` are as after it; `describe` tells of an attempt at a call."""
    results: Results = {}
    sent: dict[int | None, list[Message]] = {}
    for message in record.messages[record.early :]:
        sent.setdefault(message.call, []).append(message)

    for message in record.messages[: record.early]:
        add_results(results, message.source or message.routes[0].target, "receivers", [_receivers(message)])
    for index, call in enumerate(record.calls):
        executor = call.executor
        own = sent.get(index, [])
        if ResultKey(executor, "calls") not in results:
            results[ResultKey(executor, "calls")] = []
            results |= {ResultKey(executor, "state", key): tree for key, tree in state.get(executor, {}).items()}
        add_results(results, executor, "calls", [describe(attempt) for attempt in effects_of(call)])
        for key in (str(change.path[2]) for change in call.changes if change.path[0] == "shared"):
            results[ResultKey(executor, "shared", key)] = shared.get(executor.rpartition("/")[0], {}).get(key, MISSING)
        add_results(results, executor, "sent", [message.value for message in own])
        add_results(results, executor, "outputs", call.outputs)
        add_results(results, executor, "receivers", [_receivers(message) for message in own])
    for message in sent.get(None, ()):
        add_results(results, message.routes[0].target, "receivers", [_receivers(message)])
    return {where: reencoded(codec, tree) for where, tree in results.items()}


def reencoded(codec: Codec, tree: Tree) -> Tree:
    """A class that has gained a field with a default encodes the same value differently."""
    if tree is MISSING:
        return tree
    with contextlib.suppress(ValueRefused):
        return codec.encode(codec.decode(tree))
    return tree


def ending_of(failure: Failure) -> Results:
    if failure.type:
        cause = f"{failure.type}: {failure.message}"
    else:
        cause = failure.message
    return {ResultKey(failure.executor, "ending"): re.sub(r" at 0x[0-9a-f]+", "", cause)}


def beside_recorded_call(unrecorded: UnrecordedCall) -> Divergence:
    """A call that was not recorded ends the replay. It is shown where it differs from the one in its place."""
    where = ResultKey(unrecorded.executor, "calls")
    call = unrecorded.call
    difference = first_difference(unrecorded.replaced, call) if unrecorded.replaced else None
    steps, old, new = difference or ((), MISSING, call)
    return Divergence(where, (call["name"], *steps), old, new)


def divergences(recorded: Results, replayed: Results) -> Iterator[Divergence]:
    """A replay that failed has only its failure to show."""
    keys = replayed | recorded if has_failed(replayed) else recorded | replayed
    for where in keys:
        absent = {"ending": "no error", "state": MISSING, "shared": MISSING}.get(where.section, [])
        if found := first_difference(recorded.get(where, absent), replayed.get(where, absent)):
            yield Divergence(where, *found)


def has_failed(results: Results) -> bool:
    return any(where.section == "ending" for where in results)


def first_difference(old: Tree, new: Tree, steps: Steps = ()) -> tuple[Steps, Tree, Tree] | None:
    """As with `==`, the order of a plain dict's keys does not count."""
    if same(old, new):
        return None
    if MISSING in (old, new) or None in (size_of(old), size_of(new)) or type_name(old) != type_name(new):
        return steps, old, new
    before, after = ({part.step: part.tree for part in parts_of(tree)} for tree in (old, new))
    if tag_of(old) not in ("set", "frozenset"):
        for step in before | after:
            if found := first_difference(before.get(step, MISSING), after.get(step, MISSING), (*steps, step)):
                return found
    # What can still differ is the members of a set, the order of keys, or how the value is rebuilt.
    is_set = tag_of(old) in ("set", "frozenset")
    is_reordered = tag_of(old) == "OrderedDict" and list(before) != list(after)
    if is_set or is_reordered or (tag_of(old) and old.get("more") != new.get("more")):
        return steps, old, new
    return None


def is_shuffled(old: Tree, new: Tree) -> bool:
    """Whether two values are written with the same characters, in another order."""
    return MISSING not in (old, new) and sorted(dumps(old)) == sorted(dumps(new))
