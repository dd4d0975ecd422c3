"""The calls of one attempt of a handler. A subclass decides where their results come from."""

import contextlib
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.call_records import AttemptRecord, OutcomeRecord, TokenUsage
from stepscope.history.contents import read_content
from stepscope.history.effects import (
    call_of,
    identity_hash,
    original_path,
    read_makers,
    request_hash,
    series_id,
    series_name,
)
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallKind, CallUse
from stepscope.runtime.calls.in_doubt import CallInDoubt, InDoubt
from stepscope.runtime.calls.intercepted import CallDescription, InterceptedCall, RecordedResult
from stepscope.runtime.calls.masking import MaskedArguments, masked_result, restored, variables_in
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.secrets import masked_as_in_0_1, masked_reversibly
from stepscope.values.tree import Tree, is_storable_text, storable_text

T = TypeVar("T")


class EnclosingCall(NamedTuple):
    """A call whose function is running. Reusing it skips the calls within, so those are numbered apart."""

    caller: "Caller"
    id: str
    request: CallRequest


enclosing_call: ContextVar[EnclosingCall | None] = ContextVar("enclosing", default=None)


def enclosing_effect() -> str:
    """The name of the effect or tool whose own code is running, if any."""
    enclosing = enclosing_call.get()
    return enclosing.request.name if enclosing is not None and enclosing.request.kind == "effect" else ""


class CallerFactory(Protocol):
    """The source of a Caller for each attempt of a handler, in one step or in many."""

    @property
    def intercepts(self) -> bool:
        """Whether its callers are given the model and tool calls of unmodified code too."""

    def caller(self, codec: Codec, site: CallSite) -> "Caller": ...


def _hooks_own() -> Any:
    """Stands for the function of an intercepted call, which its hook calls itself."""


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
        self.stand_in: Callable[[Caller, CallRequest, CallDescription], PreparedCall | None] = lambda *_: None
        """May give what takes the place of an intercepted call."""
        self._begun: list[tuple[CallRequest, Coroutine[Any, Any, Any]]] = []

    @abstractmethod
    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]: ...

    @abstractmethod
    def generate(self, request: CallRequest) -> Any:
        """A time, a random number or an id."""

    @abstractmethod
    def prepared_call(self, request: CallRequest, description: CallDescription) -> "PreparedCall": ...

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
        owner = self._owner()
        ids = _ids_of(owner, arguments.tree)
        if arguments.has_secrets:
            # Release 0.1 masked less. A call that it recorded keeps its id, or it would not be known again.
            old_ids = _ids_of(owner, masked_as_in_0_1([name, trees, named]))
            if old_ids != ids and self._is_recorded_by_0_1("".join(old_ids)):
                ids = old_ids
        name, trees, named = arguments.tree
        return CallRequest(kind, name, fn, args, kwargs, max_age, trees, named, arguments, *ids)

    def _owner(self) -> str:
        enclosing = enclosing_call.get()
        if enclosing is not None and enclosing.caller is self:
            return enclosing.id
        return original_path(self.site.position.document, self.site.path)

    def intercept(self, description: CallDescription) -> "PreparedCall":
        """Number a call that a hook has caught. Its CallScope then prepares it."""
        if self.fatal_error is not None:
            raise self.fatal_error
        role = description.role
        kind: CallKind = "read" if role == "model" else "effect"
        arguments = MaskedArguments(kind, [storable_text(description.name), [], description.arguments])
        name, _, named = arguments.tree
        identity = named
        if description.identity is not UNSET:
            identity = description.identity
            if arguments.has_secrets:
                identity = MaskedArguments(kind, identity).tree
        # A tool's place in a fan-out depends on what else the model asked for, and must not make it a new call.
        arguments_hash = identity_hash([identity, self.site.fan_out if role == "model" else ""])
        series = series_id(self._owner(), series_name(role, name))
        request = CallRequest(kind, name, _hooks_own, (), {}, None, [], named, arguments, series, arguments_hash, role)
        request.declared_type = description.result_type
        request.strand = description.strand
        if (enclosing := enclosing_call.get()) is not None:
            request.is_within_declared_call = enclosing.request.is_within_declared_call or not enclosing.request.role
        return self.stand_in(self, request, description) or self.prepared_call(request, description)

    def use_for(self, request: CallRequest, equal: Sequence[CallUse]) -> CallUse:
        """Of the recorded calls that equal a request, the first that its own strand made, or else the first."""
        if request.strand and len(equal) > 1:
            for use in equal:
                maker = read_makers(self.record_store, self.history, call_of(use.attempt)).get(use.attempt)
                if maker is not None and maker.strand == request.strand:
                    return use
        return equal[0]

    def end_in_doubt(self, doubt: CallInDoubt) -> BaseException:
        """The error that ends the attempt until a person has decided."""
        self.fatal_error = self.fatal_error or InDoubt([])
        if isinstance(self.fatal_error, InDoubt):
            self.fatal_error.doubts.append(doubt)
        return self.fatal_error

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


class PreparedCall(InterceptedCall, ABC):
    """An intercepted call that a Caller has numbered."""

    def __init__(self, caller: Caller, request: CallRequest, description: CallDescription, id: str) -> None:
        super().__init__(description)
        self.request = request
        self.id = id
        self._enclosing = EnclosingCall(caller, id, request)

    @property
    def must_be_made(self) -> bool:
        """A declared call decides for all that is within it. If it is made again, so are they."""
        return self.request.is_within_declared_call or bool(self._enclosing.caller.site.script)

    @abstractmethod
    def prepare(self) -> bool | CallInDoubt:
        """Set `recorded`, or get ready to make the call. False asks for another try after a moment."""

    def would_be_reused(self) -> bool:
        """Whether `prepare` would now find a recorded result. It changes nothing."""
        return False

    def preparing(self) -> contextlib.AbstractContextManager[None]:
        """Around all tries of `prepare`, and the waits between them."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        is_own_level = not self.description.is_provisional
        token = enclosing_call.set(self._enclosing if is_own_level else enclosing_call.get())
        try:
            with super().running():
                yield
        finally:
            enclosing_call.reset(token)

    def outcome_with(self, result: Tree, details: Tree, usage: TokenUsage | None, model: str) -> OutcomeRecord:
        """For what a hook gave to `finish`, without its secrets."""
        (result, details), masking = masked_result([result, details], self.request.masked_arguments)
        outcome = OutcomeRecord("done", time.time(), result, secrets=variables_in(masking), masking=masking)
        return replace(outcome, details=details, usage=usage, model=storable_text(model))

    def result_in(self, outcome: OutcomeRecord) -> RecordedResult:
        codec = self._enclosing.caller.codec
        if outcome.source == "typed":
            parsed = DeclaredType(Any).convert(TypedText(outcome.result))
            return RecordedResult(codec.encode(parsed), typed=outcome.result, replaced=outcome.details)
        value, details = restored([outcome.result, outcome.details], outcome, self.request.masked_arguments)
        return RecordedResult(value, details)
