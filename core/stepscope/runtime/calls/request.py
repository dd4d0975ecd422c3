"""A call before it is made, and the place in a run at which it is made."""

import contextlib
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from stepscope.history.call_records import AttemptRecord, is_own_model_call
from stepscope.history.effects import call_of, series_of
from stepscope.history.records import CallKind, CallRole, CallUse
from stepscope.runtime.calls.masking import MaskedArguments
from stepscope.runtime.position import Position
from stepscope.values.conversion import DeclaredType
from stepscope.values.tree import Tree

KEY_PARAMETER = "idempotency_key"


class CallCounts:
    """The counts of the calls that returned, by which the next ones are numbered."""

    def __init__(self) -> None:
        self.equal: dict[str, int] = {}
        """By stem, the next ordinal."""
        self.turns: Counter[str] = Counter()
        """By series, how many effects."""

    def count(self, call: str, is_effect: bool) -> None:
        stem, _, ordinal = call.partition("-")
        self.equal[stem] = max(self.equal.get(stem, 0), int(ordinal) + 1)
        self.turns[series_of(call)] += is_effect


class EarlierCalls(CallCounts):
    """The calls that an executor made for its earlier messages in one step."""

    def __init__(self) -> None:
        super().__init__()
        self.uses: dict[str, CallUse] = {}
        """By call."""

    def add(self, uses: Iterable[CallUse]) -> None:
        for use in uses:
            if use.returned:
                self.uses[call_of(use.attempt)] = use
                self.count(call_of(use.attempt), use.kind == "effect")


class CallSite(NamedTuple):
    """The place in a step at which a handler runs."""

    path: str
    delivery: int
    position: Position
    earlier: EarlierCalls
    fan_out: str = ""
    """Tells apart the runs of one node that a framework makes at the same time."""
    retry: int = 0
    """How many attempts at this message have failed."""
    script: float = 0
    """As in AttemptRecord. What a script calls is always made, as it is without Stepscope."""


@dataclass
class CallRequest:
    """A call that a handler asks for."""

    kind: CallKind
    name: str
    fn: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    max_age: float | None
    recorded_args: list[Tree]
    recorded_kwargs: dict[str, Tree]
    masked_arguments: MaskedArguments
    series: str
    arguments_hash: str
    role: CallRole = ""
    strand: str = ""
    is_within_declared_call: bool = False
    """Whether it is made by the function of a `ctx.effect`, `ctx.read` or `ctx.cached`."""
    declared_type: Any = Any
    """Of an intercepted call's result."""

    @property
    def is_own_model_call(self) -> bool:
        return is_own_model_call(self.kind, self.name, self.recorded_kwargs)

    def record_at(self, site: CallSite) -> AttemptRecord:
        """The start of its record: what is known of it before it is made."""
        args = self.recorded_args
        step = site.position.step + 1
        return AttemptRecord(site.path, self.name, self.kind, "", step, 0, args, self.recorded_kwargs, role=self.role)

    def use_of(self, attempt: str, how: Literal["made", "reused", "failed", "cut"], key: str = "") -> CallUse:
        return CallUse(attempt, self.name, self.kind, how, key, self.role)

    @property
    def stem(self) -> str:
        """The part of the id that is the same for equal calls."""
        return self.series + self.arguments_hash

    @property
    def takes_key(self) -> bool:
        try:
            return KEY_PARAMETER in self.kwargs or KEY_PARAMETER in inspect.signature(self.fn).parameters
        except (TypeError, ValueError):  # some built-ins have no signature
            return False

    def arguments_with(self, key: str) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """A key that the handler gave stays. None is no key, and would let a repeated call land twice."""
        if self.kwargs.get(KEY_PARAMETER) is not None:
            return self.args, self.kwargs
        with contextlib.suppress(TypeError, ValueError):  # the call itself says what is wrong with its arguments
            bound = inspect.signature(self.fn).bind_partial(*self.args)
            if KEY_PARAMETER in bound.arguments:
                if bound.arguments[KEY_PARAMETER] is None:
                    bound.arguments[KEY_PARAMETER] = key
                return bound.args, self.kwargs
        return self.args, {**self.kwargs, KEY_PARAMETER: key}

    @property
    def result_type(self) -> DeclaredType:
        if self.role:
            return DeclaredType(self.declared_type)
        try:
            annotation = inspect.signature(self.fn, eval_str=True).return_annotation
        except (TypeError, ValueError, NameError, AttributeError, SyntaxError):
            annotation = Any
        return DeclaredType(Any if annotation is inspect.Signature.empty else annotation)
