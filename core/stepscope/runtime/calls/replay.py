"""Serves a step's calls from its record. It calls nothing and writes nothing."""

import asyncio
import threading
import time
from collections import Counter, deque
from collections.abc import Coroutine, Sequence
from typing import Any

from stepscope.errors import DamagedError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord, TokenUsage
from stepscope.history.contents import content_id
from stepscope.history.effects import (
    call_of,
    find_attempt,
    may_repeat,
    read_attempt,
    read_attempts,
    series_id,
    series_name,
    series_of,
)
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallUse, StepRecord
from stepscope.runtime.calls.caller import Caller, PreparedCall
from stepscope.runtime.calls.exceptions import rebuilt
from stepscope.runtime.calls.intercepted import CallDescription, RecordedResult
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.runtime.calls.served_call import ServedCall
from stepscope.runtime.calls.stops import timeout_clock
from stepscope.runtime.failures import where_raised
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree
from stepscope.values.type_names import short_name

_CUT_CALL_SECONDS = 600  # for a handler to cut a call off as it did when it was recorded
_CUT_MARGIN_SECONDS = 1
_MOST_SERVED_ERRORS = 3


class UnrecordedCall(BaseException):
    """The signal that a handler made a call that the recorded step did not.

    It is not an Exception, so that no retry hides it.
    """

    def __init__(self, executor: str, request: CallRequest, replaced: AttemptRecord | None) -> None:
        self.executor = executor
        self.call = _shown(request.role, request.name, request.recorded_args, request.recorded_kwargs)
        self.replaced = shown_call(replaced) if replaced else None
        """The recorded call that it stands in place of."""
        how = " with other arguments, or more often" if replaced else ""
        super().__init__(f"It calls {request.name!r}{how}, unlike the recording.")


def shown_call(record: AttemptRecord) -> Tree:
    """A call as a finding shows it."""
    return _shown(record.role, record.name, record.args, record.kwargs)


def _shown(role: str, name: str, args: Tree, kwargs: Tree) -> Tree:
    if role == "model":
        return {"request": kwargs.get("request"), "name": name, "url": kwargs.get("url")}
    if role == "tool":
        return {"name": name, "arguments": kwargs}
    return {"name": name, "args": args, "kwargs": kwargs}


def outermost(uses: Sequence[CallUse]) -> list[CallUse]:
    """Without the calls that were made within another of them."""
    if len(uses) < 2:
        return list(uses)
    names = {series_name(use.role, use.name) for use in uses}
    within = {series_id(call_of(use.attempt), name) for use in uses for name in names}
    return [use for use in uses if series_of(use.attempt) not in within]


class ReplayedCalls:
    """The CallerFactory of a replay, which serves the calls of one recorded step."""

    def __init__(self, record_store: RecordStore, root: str, step: StepRecord, remarks: dict[str, None]) -> None:
        """It adds to `remarks` what a person should know about the calls that it has served."""
        self.record_store = record_store
        self.root = root
        self.step = step
        self.remarks = remarks
        self.objections: list[str] = []
        """Why going back would not reuse the results that were served, for those of which that is so."""
        self.served: dict[str, None] = {}
        """The names of the tools, effects and reads whose functions did not run."""
        self.served_errors: dict[str, None] = {}
        """A sentence on where each of those raised in the run, if it did."""
        self.contents: dict[str, bytes | str] = {}
        self.lock = threading.Lock()
        self.callers: list[ReplayCaller] = []
        self._uses = {call.delivery: call.effects for call in step.calls}

    @property
    def intercepts(self) -> bool:
        return self.step.intercepted

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        self.callers.append(ReplayCaller(self, codec, site, self._uses.get(site.delivery, []), set()))
        return self.callers[-1]

    def note_served(self, name: str, outcome: OutcomeRecord | None) -> None:
        self.served[name] = None
        if outcome is not None and outcome.frames and len(self.served_errors) < _MOST_SERVED_ERRORS:
            raised = f"In the run, {name} raised {short_name(outcome.type)}"
            self.served_errors[f"{raised} {where_raised(outcome.frames)}."] = None

    def refuse(self, unrecorded: UnrecordedCall) -> BaseException:
        """The error that ends the handler."""
        return unrecorded

    def seconds_until_cut_off(self) -> float:
        """How long a call that is not on record waits for its handler to be cancelled, as it may have been."""
        return 0

    def substitute(self) -> UnrecordedCall | None:
        """After the step: a call that only another step has on record, and that took the place of one of this step."""
        return next(filter(None, (caller.substitute() for caller in self.callers)), None)


class ReplayCaller(Caller):
    """The Caller of one replayed handler."""

    def __init__(
        self, calls: ReplayedCalls, codec: Codec, site: CallSite, uses: list[CallUse], served: set[str]
    ) -> None:
        """`served` has the attempts that were served, and is shared with any caller that has the same `uses`."""
        super().__init__(calls.record_store, calls.root, codec, site)
        self.calls = calls
        self._recorded = uses
        self._served = served
        self._borrowed: list[CallRequest] = []
        self._times_borrowed: Counter[str] = Counter()
        self._by_stem = uses_by_stem(uses)

    def _take(self, request: CallRequest) -> CallUse | None:
        with self.calls.lock:
            equal = self._by_stem.get(request.stem, deque())
            unserved = [use for use in equal if use.attempt not in self._served] if request.role else equal
            if not unserved:
                return None
            use = self.use_for(request, unserved)
            equal.remove(use)
            self._served.add(use.attempt)
            return use

    def _borrow(self, request: CallRequest) -> CallUse | None:
        """A fresh executor may read what the recorded one remembered, and a node may run again from its top."""
        if not (request.role or request.kind in ("read", "cached")):
            return None
        ordinal = self._times_borrowed[request.stem] if request.role else 0
        known = read_attempts(self.record_store, self.history, f"{request.stem}-{ordinal}")
        known = known or read_attempts(self.record_store, self.history, f"{request.stem}-0")
        usable = [each for each in known if each.is_done or _is_repeated(self, each.key)]
        if not usable:
            return None
        earlier = [each for each in usable if each.record.at <= self.calls.step.at]
        self._times_borrowed[request.stem] += 1
        if request.role:
            self._borrowed.append(request)
        return request.use_of((earlier or usable)[-1].key, "reused")

    def _next(self, request: CallRequest) -> CallUse:
        use = self._take(request) or self._borrow(request)
        if use is None:
            raise self.refuse(request)
        return use

    def refuse(self, request: CallRequest) -> BaseException:
        alike = self._unserved_like(request) or [use for use in reversed(self._recorded) if use.name == request.name]
        self.fatal_error = self.calls.refuse(self._unrecorded(request, alike))
        return self.fatal_error

    def _unserved_like(self, request: CallRequest) -> list[CallUse]:
        """The recorded calls that it may stand in place of, the likeliest first. A model may have been changed."""
        unserved = [use for use in self._recorded if use.attempt not in self._served and use.how != "cut"]
        named = [use for use in unserved if use.name == request.name]
        in_series = [use for use in named if series_of(use.attempt) == request.series]
        return in_series or named or [use for use in outermost(unserved) if use.role and use.role == request.role]

    def _unrecorded(self, request: CallRequest, alike: list[CallUse]) -> UnrecordedCall:
        attempts = (find_attempt(self.record_store, self.history, use.attempt) for use in alike)
        return UnrecordedCall(self.site.path, request, next((each.record for each in attempts if each), None))

    def substitute(self) -> UnrecordedCall | None:
        for request in self._borrowed:
            if alike := [use for use in self._unserved_like(request) if series_of(use.attempt) == request.series]:
                return self._unrecorded(request, alike)
        return None

    def _serve(self, request: CallRequest, use: CallUse) -> Any:
        outcome = _outcome_of(self, use.attempt)
        self.uses.append(use)
        if use.kind != "value":
            self.calls.note_served(use.name, outcome)
        if use.how == "failed":
            raise rebuilt(self.codec, outcome, request.masked_arguments)
        return self.result_of(request, outcome)

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        async def served(use: CallUse) -> Any:
            if use.how == "cut":
                self.uses.append(use)
                await asyncio.sleep(_CUT_CALL_SECONDS)
                raise _never_returned(use)
            return self._serve(request, use)

        return served(self._next(request))

    def prepared_call(self, request: CallRequest, description: CallDescription) -> PreparedCall:
        use = self._take(request) or self._borrow(request)
        if use is None and description.is_provisional and not self._has_call_in_format(request, description.api):
            return _OuterModelCall(self, request, description)
        if use is None and (seconds := self.calls.seconds_until_cut_off()):
            return _HeldCall(self, request, description, seconds)
        if use is None:
            raise self.refuse(request)
        self.uses.append(use)
        return _AuditedCall(self, request, description, use)

    def _has_call_in_format(self, request: CallRequest, api: str) -> bool:
        """Whether the model was recorded here, and not by the HTTP request within it."""
        named = (use.attempt for use in self._recorded if use.name == request.name)
        attempts = (find_attempt(self.record_store, self.history, each) for each in named)
        return any(each and each.record.api == api for each in attempts)

    def generate(self, request: CallRequest) -> Any:
        return self._serve(request, self._next(request))

    def put_content(self, data: bytes | str) -> str:
        id = content_id(data)
        self.calls.contents[id] = data
        return id

    def get_content(self, id: str) -> bytes | str:
        if id in self.calls.contents:
            return self.calls.contents[id]
        return super().get_content(id)


class _OuterModelCall(PreparedCall):
    """A provisional call that is not on record. It runs, since the HTTP request within it should be."""

    def __init__(self, caller: ReplayCaller, request: CallRequest, description: CallDescription) -> None:
        super().__init__(caller, request, description, "")
        self._caller = caller

    def prepare(self) -> bool:
        return True

    def finish(self, result: Tree, details: Tree = None, usage: TokenUsage | None = None, model: str = "") -> None:
        if not self.is_forgotten:
            raise self._caller.refuse(self.request)


class _HeldCall(PreparedCall):
    """A call that is not on record, perhaps because a failure beside it cut it off. It is never made."""

    def __init__(
        self, caller: ReplayCaller, request: CallRequest, description: CallDescription, seconds: float
    ) -> None:
        super().__init__(caller, request, description, "")
        self._caller = caller
        self._clock = timeout_clock.get() or time.monotonic
        self._until = self._clock() + seconds

    def prepare(self) -> bool:
        if self._clock() > self._until:
            raise self._caller.refuse(self.request)
        return False


class ReplayedCall(ServedCall):
    """An intercepted call that ends as a step's use of it did."""

    def __init__(self, caller: Caller, request: CallRequest, description: CallDescription, use: CallUse) -> None:
        super().__init__(caller, request, description, caller.history, use.attempt)
        self._use = use

    def prepare(self) -> bool:
        if _is_repeated(self._caller, self._use.attempt):
            return True
        if self._use.how == "cut":
            self.recorded = RecordedResult(error=_never_returned(self._use))
            return True
        _outcome_of(self._caller, self._use.attempt)  # so that a missing one is damage, and no time-out
        return super().prepare()


class _AuditedCall(ReplayedCall):
    """A ReplayedCall that says what serving it leaves untested."""

    def __init__(self, caller: ReplayCaller, request: CallRequest, description: CallDescription, use: CallUse) -> None:
        super().__init__(caller, request, description, use)
        self._calls = caller.calls
        self._began = time.monotonic()

    def prepare(self) -> bool:
        if self._use.how == "cut" and self._may_yet_be_cut_off():
            return False
        super().prepare()
        if self.description.role == "tool" and self._use.how != "cut":
            self._judge_tool()
        return True

    def _may_yet_be_cut_off(self) -> bool:
        """As the user's code did, with a time-out of its own or by cancelling it."""
        seconds = max((call.took for call in self._calls.step.calls), default=0) / 1e6
        is_waiting = time.monotonic() - self._began < seconds + _CUT_MARGIN_SECONDS
        return is_waiting and not _is_repeated(self._caller, self._use.attempt)

    def _judge_tool(self) -> None:
        name = self._use.name
        description = self.description
        remarks = self._calls.remarks
        if self.recorded is None:
            if not description.always_runs:
                remarks[f"The tool {name} steers the workflow or runs an agent, so its code ran again."] = None
            return
        attempt = read_attempt(self._caller.record_store, self._caller.history, self._use.attempt)
        self._calls.note_served(name, attempt.outcome)
        if attempt.record.code != description.code:
            untested = "Its recorded results were used, so the change was not tested."
            remarks[f"The code of the tool {name} has changed since the recording. {untested}"] = None
        is_own_result = self.recorded.error is None and self.recorded.details is not None
        objection = description.object_to(self.recorded) if is_own_result and description.object_to else None
        if objection and objection.reason:
            self._calls.objections.append(f"the tool {name} has no result to give back, since {objection.reason}")


def _is_repeated(caller: Caller, attempt: str) -> bool:
    return may_repeat(caller.record_store, caller.history, attempt)


def _outcome_of(caller: Caller, attempt: str) -> OutcomeRecord:
    outcome = caller.record_store.get(OutcomeRecord, caller.history, attempt)
    if outcome is None:
        raise DamagedError(f"The result of the call {attempt} is missing from {caller.record_store.name}.")
    return outcome


def _never_returned(use: CallUse) -> TimeoutError:
    return TimeoutError(f"the call {use.name!r} never returned in the recording")


def uses_by_stem(uses: list[CallUse]) -> dict[str, deque[CallUse]]:
    """In the order in which equal calls are served."""
    by_stem: dict[str, deque[CallUse]] = {}
    for use in sorted(uses, key=_ordinal):
        by_stem.setdefault(use.attempt.partition("-")[0], deque()).append(use)
    return by_stem


def _ordinal(use: CallUse) -> int:
    """Uses are recorded as they end, but equal calls are numbered as they begin."""
    return int(use.attempt.split("-")[1])
