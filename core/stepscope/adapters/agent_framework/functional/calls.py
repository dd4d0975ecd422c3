"""One call of a step: its arguments by name, how it is told from others, and what came of it."""

import asyncio
import contextlib
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from stepscope.adapters.agent_framework.functional import internals
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.snapshot import NodeCall, ObservedMessage
from stepscope.values.tree import Tree, dumps, same

_KEPT_TOKEN = re.compile(rb'"kept":"[^"]*"')
"""Of a value that cannot be stored. It is another in each process."""


@dataclass(eq=False)
class StepCall:
    """A call of a step."""

    step: str
    given: Tree
    """The arguments that the function gave."""
    message: ObservedMessage
    """The arguments that the step gets, which the user may have edited."""
    follows: list["StepCall"]
    task: "asyncio.Task[Any] | None" = field(default_factory=asyncio.current_task)
    node_call: NodeCall | None = None
    """From when its code begins."""
    saved: list[str] = field(default_factory=list)
    """The id of its checkpoint in the user's own storage."""
    answer: ObservedMessage | None = None
    """If it runs again because it was answered."""


_last_call: ContextVar[StepCall | None] = ContextVar("last_call", default=None)
"""The call that ended last in this task or in the task that made it, or else the one that this code is in."""


def arguments_of(step: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """By name, without the context."""
    signature = inspect.signature(internals.function_of(step))
    context = internals.context_name(step)
    parameters = [each for each in signature.parameters.values() if each.name != context]
    named = {name: value for name, value in kwargs.items() if name != context}
    try:
        return dict(signature.replace(parameters=parameters).bind(*args, **named).arguments)
    except TypeError:  # calling it says what is wrong
        return {"args": args, **named}


def identity_of(step: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """The framework's own, which is empty if it tells the call only by its number."""
    with contextlib.suppress(Exception):  # the framework raises it again, where the function expects it
        return internals.replay_identity(step, args, kwargs)
    return ""


def digest_of(arguments: Tree) -> str:
    return hashlib.sha256(_KEPT_TOKEN.sub(b"", dumps(arguments))).hexdigest()[:16]


def with_edits(
    call: StepCall, codec: ObjectCodec, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments that were not edited stay the very objects that the function gave."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    for name, tree in call.message.value.items():
        if not same(tree, call.given[name]):
            bound.arguments[name] = codec.decode(tree)
    return bound.args, bound.kwargs


class CallOrder:
    """Works out which calls a new one follows, as a function declares no edges."""

    def __init__(self, has_edge: Callable[[str, str], bool]) -> None:
        self._has_edge = has_edge
        self._ends: dict[str, StepCall] = {}
        """By step, the last finished call that no finished call follows."""

    def before(self, step: str, *, is_in_own_task: bool) -> list[StepCall]:
        """The function's own task follows all that it has gathered. So does a task that it has made since."""
        last = _last_call.get()
        if last is not None and last.task is asyncio.current_task() and not is_in_own_task:
            return [last]
        gathered = [each for each in self._ends.values() if each.task is not None and each.task.done()]
        if not is_in_own_task:
            gathered = [each for each in gathered if not self._may_be_sibling(each, step)]
        if last is not None and last not in gathered and (not gathered or last in self._ends.values()):
            return [*gathered, last]
        return gathered

    def _may_be_sibling(self, call: StepCall, step: str) -> bool:
        """A call that is replayed ends at once, before those that were gathered with it begin."""
        return call.step == step or (call.node_call is None and not self._has_edge(call.step, step))

    def enter(self, call: StepCall) -> None:
        """The steps that it calls follow it."""
        _last_call.set(call)

    def add(self, call: StepCall) -> None:
        for earlier in call.follows:
            self._ends.pop(earlier.step, None)
        call.follows = []  # or each call would keep all before it in memory
        self._ends[call.step] = call
        _last_call.set(call)


@contextlib.contextmanager
def following_no_call() -> Iterator[None]:
    """Around a pass through a function."""
    token = _last_call.set(None)
    try:
        yield
    finally:
        _last_call.reset(token)
