"""Serves a step's calls from its record. It calls nothing and writes nothing."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from typing import Any

from stepscope.errors import DamagedError
from stepscope.history.contents import content_id
from stepscope.history.effects import read_attempt, read_attempts
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallUse, StepRecord
from stepscope.runtime.calls.caller import Caller, CallRequest, CallSite
from stepscope.runtime.calls.exceptions import rebuilt
from stepscope.values.codec import Codec

_PATIENCE_SECONDS = 600  # for a handler to cut a call off as it did when it was recorded


class UnrecordedCall(BaseException):
    """A handler made a call that the recorded step did not. Not an Exception, so that no retry hides it."""

    def __init__(self, call_request: CallRequest, recorded: list[CallUse]) -> None:
        self.call_request = call_request
        self.recorded = recorded
        how = " with other arguments, or more often" * any(use.name == call_request.name for use in recorded)
        super().__init__(f"It calls {call_request.name!r}{how}, unlike the recording.")


class ReplayedCalls:
    def __init__(self, record_store: RecordStore, root: str, step: StepRecord) -> None:
        self._record_store = record_store
        self._root = root
        self._uses = {call.delivery: call.effects for call in step.calls}
        self._contents: dict[str, bytes | str] = {}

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
        self._due: dict[str, deque[CallUse]] = {}
        for use in sorted(uses, key=_place):
            self._due.setdefault(use.attempt.partition("-")[0], deque()).append(use)

    def _next(self, call_request: CallRequest) -> CallUse:
        if not self._due.get(call_request.stem):
            # A fresh executor may read what the recorded one remembered, and a read is safe to repeat.
            is_read = call_request.kind in ("read", "cached")
            known = read_attempts(self.record_store, self.history, f"{call_request.stem}-0") if is_read else []
            if done := [each for each in known if each.is_done]:
                return CallUse(done[-1].key, call_request.name, call_request.kind, "reused")
            self.halt = UnrecordedCall(call_request, self._recorded)
            raise self.halt
        return self._due[call_request.stem].popleft()

    def _serve(self, call_request: CallRequest, use: CallUse) -> Any:
        outcome = read_attempt(self.record_store, self.history, use.attempt).outcome
        if outcome is None:
            raise DamagedError(f"The result of the call {use.attempt} is missing from {self.record_store.name}.")
        self.uses.append(use)
        if use.how == "failed":
            raise rebuilt(self.codec, outcome)
        return self.result_of(call_request, outcome)

    def begin(self, call_request: CallRequest) -> Coroutine[Any, Any, Any]:
        async def served(use: CallUse) -> Any:
            if use.how == "cut":
                self.uses.append(use)
                await asyncio.sleep(_PATIENCE_SECONDS)
                raise TimeoutError(f"the call {call_request.name!r} never returned in the recording")
            return self._serve(call_request, use)

        return served(self._next(call_request))

    def generate(self, call_request: CallRequest) -> Any:
        return self._serve(call_request, self._next(call_request))

    def put_content(self, data: bytes | str) -> str:
        self._contents[id := content_id(data)] = data
        return id

    def get_content(self, id: str) -> bytes | str:
        return self._contents[id] if id in self._contents else super().get_content(id)


def _place(use: CallUse) -> int:
    """Uses are recorded as they end, but equal calls are numbered as they begin."""
    return int(use.attempt.split("-")[1])
