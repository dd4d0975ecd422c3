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
from stepscope.runtime.calls.caller import Caller, Seat, Wanted
from stepscope.runtime.calls.raising import rebuilt
from stepscope.values.codec import Codec

_PATIENCE_SECONDS = 600  # for a handler to cut a call off as it did when it was recorded


class Unrecorded(BaseException):
    """A handler made a call that the recorded step did not. Not an Exception, so that no retry hides it."""

    def __init__(self, wanted: Wanted, recorded: list[CallUse]) -> None:
        self.wanted = wanted
        self.recorded = recorded
        how = " with other arguments, or more often" * any(use.name == wanted.name for use in recorded)
        super().__init__(f"It calls {wanted.name!r}{how}, unlike the recording.")


class Replay:
    def __init__(self, record_store: RecordStore, root: str, step: StepRecord) -> None:
        self._record_store = record_store
        self._root = root
        self._uses = {call.delivery: call.effects for call in step.calls}
        self._contents: dict[str, bytes | str] = {}

    def caller(self, codec: Codec, seat: Seat) -> Caller:
        return _Replayer(self._record_store, self._root, codec, seat, self._uses.get(seat.delivery, []), self._contents)


class _Replayer(Caller):
    def __init__(
        self,
        record_store: RecordStore,
        root: str,
        codec: Codec,
        seat: Seat,
        uses: list[CallUse],
        contents: dict[str, bytes | str],
    ) -> None:
        super().__init__(record_store, root, codec, seat)
        self._recorded = uses
        self._contents = contents
        self._due: dict[str, deque[CallUse]] = {}
        for use in sorted(uses, key=_place):
            self._due.setdefault(use.attempt.partition("-")[0], deque()).append(use)

    def _next(self, wanted: Wanted) -> CallUse:
        if not self._due.get(wanted.stem):
            # A fresh executor may read what the recorded one remembered, and a read is safe to repeat.
            is_read = wanted.kind in ("read", "cached")
            known = read_attempts(self.record_store, self.history, f"{wanted.stem}-0") if is_read else []
            if done := [each for each in known if each.is_done]:
                return CallUse(done[-1].key, wanted.name, wanted.kind, "reused")
            self.halt = Unrecorded(wanted, self._recorded)
            raise self.halt
        return self._due[wanted.stem].popleft()

    def _serve(self, wanted: Wanted, use: CallUse) -> Any:
        outcome = read_attempt(self.record_store, self.history, use.attempt).outcome
        if outcome is None:
            raise DamagedError(f"The result of the call {use.attempt} is missing from {self.record_store.name}.")
        self.uses.append(use)
        if use.how == "failed":
            raise rebuilt(self.codec, outcome)
        return self.result_of(wanted, outcome)

    def begin(self, wanted: Wanted) -> Coroutine[Any, Any, Any]:
        async def served(use: CallUse) -> Any:
            if use.how == "cut":
                self.uses.append(use)
                await asyncio.sleep(_PATIENCE_SECONDS)
                raise TimeoutError(f"the call {wanted.name!r} never returned in the recording")
            return self._serve(wanted, use)

        return served(self._next(wanted))

    def draw(self, wanted: Wanted) -> Any:
        return self._serve(wanted, self._next(wanted))

    def put_content(self, data: bytes | str) -> str:
        self._contents[id := content_id(data)] = data
        return id

    def get_content(self, id: str) -> bytes | str:
        return self._contents[id] if id in self._contents else super().get_content(id)


def _place(use: CallUse) -> int:
    """Uses are recorded as they end, but equal calls are numbered as they begin."""
    return int(use.attempt.split("-")[1])
