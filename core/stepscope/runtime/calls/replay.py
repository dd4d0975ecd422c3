"""Serves a step's calls from its record. It calls nothing and writes nothing."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from typing import Any

from stepscope.errors import DamagedError
from stepscope.history.call_records import OutcomeRecord, RepeatRecord
from stepscope.history.contents import content_id
from stepscope.history.effects import call_of, read_attempt, read_attempts
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallUse, StepRecord
from stepscope.runtime.calls.caller import Caller, PreparedCall
from stepscope.runtime.calls.exceptions import rebuilt
from stepscope.runtime.calls.intercepted import CallDescription, RecordedResult
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.values.codec import Codec

_CUT_CALL_SECONDS = 600  # for a handler to cut a call off as it did when it was recorded


class UnrecordedCall(BaseException):
    """The signal that a handler made a call that the recorded step did not.

    It is not an Exception, so that no retry hides it.
    """

    def __init__(self, request: CallRequest, recorded: list[CallUse]) -> None:
        self.call_request = request
        self.recorded = recorded
        how = ""
        if any(use.name == request.name for use in recorded):
            how = " with other arguments, or more often"
        super().__init__(f"It calls {request.name!r}{how}, unlike the recording.")


class ReplayedCalls:
    """The CallerFactory of a replay, which serves the calls of one recorded step."""

    def __init__(self, record_store: RecordStore, root: str, step: StepRecord) -> None:
        self._record_store = record_store
        self._root = root
        self._uses = {call.delivery: call.effects for call in step.calls}
        self._contents: dict[str, bytes | str] = {}
        self.intercepts = step.intercepted

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        return _ReplayCaller(
            self._record_store, self._root, codec, site, self._uses.get(site.delivery, []), self._contents
        )


class _ReplayCaller(Caller):
    def __init__(
        self,
        record_store: RecordStore,
        root: str,
        codec: Codec,
        site: CallSite,
        uses: list[CallUse],
        contents: dict[str, bytes | str],
    ) -> None:
        super().__init__(record_store, root, codec, site)
        self._recorded = uses
        self._contents = contents
        self._unserved = uses_by_stem(uses)

    def _next(self, request: CallRequest) -> CallUse:
        if not self._unserved.get(request.stem):
            # A fresh executor may read what the recorded one remembered, and a read is safe to repeat.
            is_read = request.kind in ("read", "cached")
            known = []
            if is_read:
                known = read_attempts(self.record_store, self.history, f"{request.stem}-0")
            if done := [each for each in known if each.is_done]:
                return CallUse(done[-1].key, request.name, request.kind, "reused")
            self.fatal_error = UnrecordedCall(request, self._recorded)
            raise self.fatal_error
        return self._unserved[request.stem].popleft()

    def _serve(self, request: CallRequest, use: CallUse) -> Any:
        outcome = read_attempt(self.record_store, self.history, use.attempt).outcome
        if outcome is None:
            raise DamagedError(f"The result of the call {use.attempt} is missing from {self.record_store.name}.")
        self.uses.append(use)
        if use.how == "failed":
            raise rebuilt(self.codec, outcome, request.masked_arguments)
        return self.result_of(request, outcome)

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        async def served(use: CallUse) -> Any:
            if use.how == "cut":
                self.uses.append(use)
                await asyncio.sleep(_CUT_CALL_SECONDS)
                raise TimeoutError(f"the call {request.name!r} never returned in the recording")
            return self._serve(request, use)

        return served(self._next(request))

    def prepared_call(self, request: CallRequest, description: CallDescription) -> PreparedCall:
        is_recorded = any(use.name == request.name for use in self._recorded)
        if description.is_provisional and not (is_recorded and self._unserved.get(request.stem)):
            return ReplayedCall(self, request, description, None)
        use = self._next(request)
        self.uses.append(use)
        return ReplayedCall(self, request, description, use)

    def generate(self, request: CallRequest) -> Any:
        return self._serve(request, self._next(request))

    def put_content(self, data: bytes | str) -> str:
        id = content_id(data)
        self._contents[id] = data
        return id

    def get_content(self, id: str) -> bytes | str:
        if id in self._contents:
            return self._contents[id]
        return super().get_content(id)


class ReplayedCall(PreparedCall):
    """An intercepted call of a replay. Without a use, it only leads to the calls within it."""

    def __init__(self, caller: Caller, request: CallRequest, description: CallDescription, use: CallUse | None) -> None:
        super().__init__(caller, request, description, call_of(use.attempt) if use else "")
        self._caller = caller
        self._use = use

    def prepare(self) -> bool:
        caller = self._caller
        use = self._use
        if use is None or caller.record_store.get(RepeatRecord, caller.history, use.attempt) is not None:
            return True
        outcome = caller.record_store.get(OutcomeRecord, caller.history, use.attempt)
        if use.how == "cut":
            self.recorded = RecordedResult(error=TimeoutError(f"the call {use.name!r} never returned in the recording"))
        elif outcome is None:
            raise DamagedError(f"The result of the call {use.attempt} is missing from {caller.record_store.name}.")
        elif use.how == "failed":
            error = rebuilt(caller.codec, outcome, self.request.masked_arguments)
            self.recorded = RecordedResult(details=self.result_in(outcome).details, error=error)
        else:
            self.recorded = self.result_in(outcome)
        return True


def uses_by_stem(uses: list[CallUse]) -> dict[str, deque[CallUse]]:
    """In the order in which equal calls are served."""
    by_stem: dict[str, deque[CallUse]] = {}
    for use in sorted(uses, key=_ordinal):
        by_stem.setdefault(use.attempt.partition("-")[0], deque()).append(use)
    return by_stem


def _ordinal(use: CallUse) -> int:
    """Uses are recorded as they end, but equal calls are numbered as they begin."""
    return int(use.attempt.split("-")[1])
