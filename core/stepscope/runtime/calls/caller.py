"""The calls of one attempt of a handler. A subclass decides where their results come from."""

import contextlib
import inspect
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.contents import read_content
from stepscope.history.effects import call_of, original_path, request_hash, series_id, series_of
from stepscope.history.record_store import RecordStore
from stepscope.history.records import AttemptRecord, CallKind, CallUse, OutcomeRecord
from stepscope.runtime.calls.masking import MaskedArguments, restored
from stepscope.runtime.position import Position
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.secrets import masked_as_in_0_1, masked_reversibly
from stepscope.values.tree import Tree, is_storable_text

T = TypeVar("T")

KEY_PARAMETER = "idempotency_key"

enclosing_call: ContextVar["tuple[Caller, str] | None"] = ContextVar("enclosing", default=None)
"""The call whose function is running. Reusing it skips the calls within, so those are numbered apart."""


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


class CallerFactory(Protocol):
    """The source of a Caller for each attempt of a handler, in one step or in many."""

    def caller(self, codec: Codec, site: CallSite) -> "Caller": ...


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
        try:
            annotation = inspect.signature(self.fn, eval_str=True).return_annotation
        except (TypeError, ValueError, NameError, AttributeError, SyntaxError):
            annotation = Any
        return DeclaredType(Any if annotation is inspect.Signature.empty else annotation)


def _ids_of(owner: str, call: Tree) -> tuple[str, str]:
    """The series and the hash of the arguments, for a call's masked name, args and kwargs."""
    name, args, kwargs = call
    return series_id(owner, name), request_hash(name, args, kwargs)


class Caller(ABC):
    """The maker of the recorded calls of one attempt of a handler.

    A call's id is its series (the executor and the call's name), a hash of its arguments, and an ordinal that tells
    equal calls apart. The first two together are its stem. An effect's turn is its position in its series.
    """

    def __init__(self, record_store: RecordStore, history: str, codec: Codec, site: CallSite) -> None:
        self.record_store = record_store
        self.history = history
        self.codec = codec
        self.site = site
        self.uses: list[CallUse] = []
        self.fatal_error: BaseException | None = None
        """Ends the attempt, whatever the handler does about it."""
        self._begun: list[tuple[CallRequest, Coroutine[Any, Any, Any]]] = []

    @abstractmethod
    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]: ...

    @abstractmethod
    def generate(self, request: CallRequest) -> Any:
        """A time, a random number or an id."""

    @abstractmethod
    def put_content(self, data: bytes | str) -> str: ...

    def get_content(self, id: str) -> bytes | str:
        return read_content(self.record_store, self.history, id)

    def call(
        self, kind: CallKind, name: str, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any], max_age: Any = None
    ) -> Coroutine[Any, Any, Any]:
        """Calls are numbered here, before any await, so that timing cannot change which is which."""
        if not (isinstance(name, str) and name and is_storable_text(name) and callable(fn)):
            raise StepscopeError(f'ctx.{kind} takes a name, a function and its arguments: ctx.{kind}("name", fn, ...).')
        if max_age is not None and not (type(max_age) in (int, float) and max_age >= 0):
            raise StepscopeError(f"max_age must be a number of seconds that is not negative, not {max_age!r}.")
        request = self._call_request(kind, name, fn, args, kwargs, max_age)
        coroutine = self.begin(request)
        self._begun.append((request, coroutine))
        return coroutine

    def value(self, name: str, fn: Callable[[], T]) -> T:
        """It is known by its step, so that a clock read in every step adds nothing to the checkpoints."""
        request = self._call_request("value", name, fn, (), {}, None)
        request.arguments_hash = request_hash(name, self.site.position.step, None)
        generated: T = self.generate(request)
        return generated

    def _call_request(
        self, kind: CallKind, name: str, fn: Any, args: Sequence[Any], kwargs: Mapping[str, Any], max_age: float | None
    ) -> CallRequest:
        if self.fatal_error is not None:
            raise self.fatal_error
        what = f"An argument of the call {name!r} of {self.site.path}"
        try:
            trees = [self.codec.encode(each, what, is_restored=False) for each in args]
            named = {key: self.codec.encode(each, what, is_restored=False) for key, each in kwargs.items()}
        except ValueRefused as error:
            raise ValueRefused(f"{error} A client belongs in a closure or a bound method instead.") from None
        arguments = MaskedArguments(kind, [name, trees, named])
        caller, within = enclosing_call.get() or (None, "")
        if caller is self:
            owner = within
        else:
            owner = original_path(self.site.position.document, self.site.path)
        ids = _ids_of(owner, arguments.tree)
        if arguments.has_secrets:
            # Release 0.1 masked less. A call that it recorded keeps its id, or it would not be known again.
            old_ids = _ids_of(owner, masked_as_in_0_1([name, trees, named]))
            if old_ids != ids and self._is_recorded_by_0_1("".join(old_ids)):
                ids = old_ids
        name, trees, named = arguments.tree
        return CallRequest(kind, name, fn, args, kwargs, max_age, trees, named, arguments, *ids)

    def _is_recorded_by_0_1(self, stem: str) -> bool:
        found = self.record_store.read(AttemptRecord, self.history, first=f"{stem}-", last=f"{stem}-~", limit=1)
        return any(attempt.masking is None for _, attempt in found)

    def result_of(self, request: CallRequest, outcome: OutcomeRecord) -> Any:
        try:
            if outcome.source == "typed":
                return request.result_type.convert(TypedText(outcome.result))
            return self.codec.decode(restored(outcome.result, outcome, request.masked_arguments))
        except ValueRefused as error:
            whose = "typed" if outcome.source == "typed" else "recorded"
            raise ValueRefused(f"The {whose} result of {request.name!r} cannot be used: {error}") from None

    def effect_keys(self, name: str) -> list[str]:
        made = self.site.position.document["made"]
        names = (masked_reversibly(name)[0], masked_as_in_0_1(name))
        own = (use for use in (*self.site.earlier.uses.values(), *self.uses) if use.kind == "effect" and use.returned)
        earlier_keys = [each[2] for each in made if type(each) is list and each[1] in names]
        return earlier_keys + [use.key for use in own if use.name in names]

    def all_uses(self) -> list[CallUse]:
        """Once the handler has ended."""
        return list(self.uses)

    def check_awaited(self) -> None:
        for request, coroutine in self._begun:
            state = inspect.getcoroutinestate(coroutine)
            if state == inspect.CORO_CREATED or (state == inspect.CORO_SUSPENDED and request.kind == "effect"):
                raise StepscopeError(
                    f"The handler ended before ctx.{request.kind}({request.name!r}) did: await it, in an async handler."
                )
