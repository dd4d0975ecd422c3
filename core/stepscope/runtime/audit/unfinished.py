"""A step that made no checkpoint, in the shape in which the replayers take a recorded one."""

import msgspec

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointData
from stepscope.history.effects import call_of
from stepscope.history.record_store import RecordStore
from stepscope.history.records import CallUse, Failure, HandlerCall, Message, StepRecord
from stepscope.history.requests import read_request
from stepscope.runtime.answers import AnswerTypes, usable_answer
from stepscope.runtime.audit.recorded_steps import RecordedStep
from stepscope.runtime.calls.caller import Caller
from stepscope.runtime.calls.replay import ReplayCaller, ReplayedCalls
from stepscope.runtime.calls.request import CallSite
from stepscope.values.codec import Codec


class UnfinishedStep(msgspec.Struct, frozen=True):
    """A step that failed or was stopped, as far as the run's status and the journal of calls tell of it."""

    failures: list[Failure]
    """Empty if it was stopped."""
    at: float
    """When it ended."""
    seconds: float
    uses: dict[str, list[CallUse]]
    """By executor, the recorded calls that it made, or would have reused."""
    retries: dict[str, int]
    """For each attempt at a call that failed, how many attempts of its handler had failed before."""
    requests: list[str]
    """Those whose answers it took."""
    is_resumed: bool = False
    """Whether it had been tried before, perhaps with other code."""

    def as_recorded(self, before: CheckpointData, record_store: RecordStore, types: AnswerTypes) -> RecordedStep:
        """It has no id, and each executor has one call."""
        took = round(self.seconds * 1e6)
        calls = [HandlerCall(executor, took=took, effects=uses) for executor, uses in self.uses.items()]
        answers = [_answer(record_store, id, types) for id in self.requests]
        record = StepRecord(
            before.id, before.step + 1, self.at, calls=calls, messages=answers, early=len(answers), intercepted=True
        )
        return RecordedStep("", record)


def _answer(record_store: RecordStore, id: str, types: AnswerTypes) -> Message:
    request = read_request(record_store, id)
    assert request.answer is not None
    try:
        return Message(request.record.port, usable_answer(request.record, request.answer, types), [], answers=id)
    except ValueRefused as error:
        raise StepscopeError(f"The step cannot be replayed with the answer that it took. {error}") from None


class UnfinishedCalls(ReplayedCalls):
    """The CallerFactory for an UnfinishedStep of our own engine, where each attempt of a handler has its own caller."""

    def __init__(
        self, record_store: RecordStore, root: str, record: StepRecord, remarks: dict[str, None], step: UnfinishedStep
    ) -> None:
        super().__init__(record_store, root, record, remarks)
        self._unfinished = step

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        step = self._unfinished
        uses = [
            use
            for use in step.uses.get(site.path, [])
            if call_of(use.attempt) not in site.earlier.uses and step.retries.get(use.attempt, site.retry) == site.retry
        ]
        return ReplayCaller(self, codec, site, uses, set())
