"""What a tool changes in the run around it. Reusing the tool's result makes the same changes."""

import inspect
import time
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agent_framework import Message

from stepscope.adapters.agent_framework.calls.places import Place, WorkflowState, places_around, workflow_context
from stepscope.adapters.agent_framework.calls.values import CallCodec
from stepscope.errors import ValueRefused
from stepscope.history.effects import identity_hash
from stepscope.runtime.calls.scope import CallScope
from stepscope.values.tree import MISSING, Tree


class _RepeatedWrite(NamedTuple):
    """A write that was made again: when its call had begun and ended, and the digest of what it left."""

    began: float
    ended: float
    digest: str


_repeated_writes: WeakKeyDictionary[CallScope, dict[tuple[str, str], _RepeatedWrite]] = WeakKeyDictionary()
"""The last one of each place and key."""


class ToolChanges:
    """The changes of one call of a tool: it watches for them, or makes the recorded ones again.

    A record has `writes`, each with its `place` and `key`, a digest of the value `before`, and the value `after` unless
    the key was deleted. Its `actions` are calls of the workflow's context, such as `send_message`.
    """

    def __init__(self, scope: CallScope, codec: CallCodec, function: Any, invocation: Any) -> None:
        """`invocation` is the tool's FunctionInvocationContext, if it takes one."""
        self._scope = scope
        self._codec = codec
        self._context = workflow_context(scope)
        self._state = WorkflowState(self._context)
        self._places = {each.name: each for each in places_around(function, invocation, self._context, self._state)}
        self._before: dict[str, dict[str, str]] = {}
        self._read: dict[str, tuple[Any, str]] = {}
        self._actions: list[Tree] = []
        self._refusal: ValueRefused | None = None
        self._began = 0.0

    def _digest(self, value: Any) -> str:
        return "" if value is MISSING else identity_hash(self._codec.encode(_comparable(value)))

    def _digests(self, place: Place) -> dict[str, str]:
        return {key: self._digest(place.get(key)) for key in place.watched_keys()}

    # While the tool runs

    def begin(self) -> None:
        self._began = time.time()
        self._before = {name: self._digests(place) for name, place in self._places.items()}

    def note_read(self, holder: Any, key: str, value: Any) -> None:
        """The tool may go on to change the value in place."""
        if self._state.is_held_by(holder) and key not in self._read:
            self._read[key] = value, self._digest(self._state.get(key))

    def note_write(self, holder: Any, key: str) -> None:
        if self._state.is_held_by(holder):
            before = self._read[key][1] if key in self._read else self._digest(self._state.get(key))
            self._before[self._state.name].setdefault(key, before)

    def note_action(self, context: Any, method: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if context is self._context:
            try:
                self._actions.append({"method": method, "arguments": self._codec.encode_exactly([[*args], keywords])})
            except ValueRefused:
                self._refusal = ValueRefused(f"what it gave to {method} cannot be stored")

    def record(self) -> Tree:
        """Once the tool has returned. None if it changed nothing. Raises ValueRefused."""
        if self._refusal is not None:
            raise self._refusal
        for key, (value, before) in self._read.items():
            if before and self._digest(value) != before:
                self._before[self._state.name].setdefault(key, before)
        writes = [write for place in self._places.values() for write in self._writes_to(place)]
        if not (writes or self._actions):
            return None
        return {"writes": writes, "actions": self._actions, "began": self._began, "ended": time.time()}

    def _writes_to(self, place: Place) -> list[Tree]:
        before = self._before[place.name]
        writes = []
        for key in dict.fromkeys([*before, *place.watched_keys()]):
            value = place.get(key)
            if self._digest(value) == before.get(key, ""):
                continue
            write: dict[str, Tree] = {"place": place.name, "key": key, "before": before.get(key, "")}
            try:
                writes.append(write if value is MISSING else write | {"after": self._codec.encode_exactly(value)})
            except ValueRefused:
                raise ValueRefused(f"what it wrote to {place.describe(key)} cannot be stored") from None
        return writes

    # In place of the tool

    def check(self, record: Tree) -> None:
        """Raises ValueRefused if the recorded changes do not fit the run as it is now."""
        if record["actions"] and self._context is None:
            raise ValueRefused("it used a workflow's context, and there is none here")
        for action in record["actions"]:
            self._codec.decode(action["arguments"])
        for write in record["writes"]:
            place = self._places.get(write["place"])
            if place is None:
                raise ValueRefused(f"it wrote {write['key']!r} to a {write['place']}, and there is none here")
            now = self._digest(place.get(write["key"]))
            is_expected = now in (write["before"], self._digest(self._value_after(write)))
            if not (is_expected or self._overlapping(write, record)):
                raise ValueRefused(f"it changed {place.describe(write['key'])}, which has another value now")

    def _value_after(self, write: Tree) -> Any:
        return self._codec.decode(write["after"]) if "after" in write else MISSING

    def _overlapping(self, write: Tree, record: Tree) -> _RepeatedWrite | None:
        """The write that left today's value, if its call ran at the same time as the recorded one."""
        last = _repeated_writes.get(self._scope, {}).get((write["place"], write["key"]))
        if last is None or last.ended < record["began"] or record["ended"] < last.began:
            return None
        return last if last.digest == self._digest(self._places[write["place"]].get(write["key"])) else None

    async def repeat(self, record: Tree) -> None:
        """Calls at the same time saw each other's writes, so the value of the one that ended last stands."""
        for write in record["writes"]:
            place = self._places.get(write["place"])
            other = place and self._overlapping(write, record)
            if place is None or (other and other.ended > record["ended"]):
                continue
            value = self._value_after(write)
            place.set(write["key"], value)
            repeated = _RepeatedWrite(record["began"], record["ended"], self._digest(value))
            _repeated_writes.setdefault(self._scope, {})[write["place"], write["key"]] = repeated
        for action in record["actions"]:
            args, keywords = self._codec.decode(action["arguments"])
            result = getattr(self._context, action["method"])(*args, **keywords)
            if inspect.isawaitable(result):
                await result


def _comparable(value: Any, depth: int = 0) -> Any:
    """A session holds the whole conversation, with ids that differ from run to run."""
    if isinstance(value, Message):
        return f"{value.role}: {value.text}"
    if depth < 4 and type(value) is list:
        return [_comparable(item, depth + 1) for item in value]
    if depth < 4 and type(value) is dict:
        return {key: _comparable(item, depth + 1) for key, item in value.items()}
    return value
