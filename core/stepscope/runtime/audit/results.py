"""What a step came to, in a shape in which a replay and its recording can be compared."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.history.records import Failure, HandlerCall, Message, StepRecord
from stepscope.history.value_paths import ValuePath
from stepscope.values.codec import Codec
from stepscope.values.parts import parts_of, size_of, type_name
from stepscope.values.paths import Steps, format_steps
from stepscope.values.tree import MISSING, Tree, dumps, same, tag_of

Section = Literal["ending", "calls", "state", "shared", "sent", "receivers", "outputs"]


class ResultKey(NamedTuple):
    executor: str
    section: Section
    key: str = ""


Results = dict[ResultKey, Tree]


class Divergence(NamedTuple):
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
        return "the handler's ending" if section == "ending" else format_steps((section, *self.steps))


def _receivers(message: Message) -> list[str]:
    return [route.receiver for route in message.routes if route.status != "dropped"]


def _effects(call: HandlerCall) -> list[str]:
    """Reads do not count: leaving one out harms nobody."""
    return sorted(use.attempt for use in call.effects if use.kind == "effect" and use.how != "cut")


def step_summary(record: StepRecord) -> bytes:
    """If two steps from one checkpoint have the same, they came to the same. It costs only what they changed."""
    calls = [(call.executor, call.changes, call.outputs, _effects(call)) for call in record.calls]
    return dumps([calls, [(each.source, each.value, _receivers(each), each.call) for each in record.messages]])


def results_of(
    record: StepRecord, state: dict[str, Any], shared: dict[str, Any], codec: Codec, describe: Callable[[str], Tree]
) -> Results:
    """In the order of the step. `state` and `shared` are as after it; `describe` tells of an attempt at a call."""
    results: Results = {}
    sent: dict[int | None, list[Message]] = {}
    for message in record.messages[record.early :]:
        sent.setdefault(message.call, []).append(message)

    def add(executor: str, section: Section, items: Sequence[Tree]) -> None:
        results.setdefault(ResultKey(executor, section), []).extend(items)

    for message in record.messages[: record.early]:
        add(message.source or message.routes[0].target, "receivers", [_receivers(message)])
    for index, call in enumerate(record.calls):
        who = call.executor
        own = sent.get(index, [])
        if ResultKey(who, "calls") not in results:
            results[ResultKey(who, "calls")] = []
            results |= {ResultKey(who, "state", key): tree for key, tree in state.get(who, {}).items()}
        add(who, "calls", [describe(attempt) for attempt in _effects(call)])
        for key in (str(change.path[2]) for change in call.changes if change.path[0] == "shared"):
            results[ResultKey(who, "shared", key)] = shared.get(who.rpartition("/")[0], {}).get(key, MISSING)
        add(who, "sent", [message.value for message in own])
        add(who, "outputs", call.outputs)
        add(who, "receivers", [_receivers(message) for message in own])
    for message in sent.get(None, ()):
        add(message.routes[0].target, "receivers", [_receivers(message)])
    return {where: _as_today(codec, tree) for where, tree in results.items()}


def _as_today(codec: Codec, tree: Tree) -> Tree:
    """A class that has gained a field with a default encodes the same value differently."""
    with contextlib.suppress(ValueRefused):
        return tree if tree is MISSING else codec.encode(codec.decode(tree))
    return tree


def ending_of(failure: Failure) -> Results:
    cause = f"{failure.type}: {failure.message}" if failure.type else failure.message
    return {ResultKey(failure.executor, "ending"): re.sub(r" at 0x[0-9a-f]+", "", cause)}


def divergences(recorded: Results, replayed: Results) -> Iterator[Divergence]:
    """A replay that failed has only its failure to show."""
    for where in replayed | recorded if has_failed(replayed) else recorded | replayed:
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
    is_complete = tag_of(old) in ("set", "frozenset") or (tag_of(old) == "OrderedDict" and list(before) != list(after))
    return (steps, old, new) if is_complete or (tag_of(old) and old.get("more") != new.get("more")) else None


def is_shuffled(old: Tree, new: Tree) -> bool:
    """Whether two values are written with the same characters, in another order."""
    return MISSING not in (old, new) and sorted(dumps(old)) == sorted(dumps(new))
