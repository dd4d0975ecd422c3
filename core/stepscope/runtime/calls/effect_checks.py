"""Decides whether an effect that has no result to reuse may be made, or must be put to a person."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from stepscope.errors import ValueRefused
from stepscope.graph.context import is_revisable
from stepscope.history.call_records import OutcomeRecord
from stepscope.history.effects import Attempt, attempt_key
from stepscope.history.requests import refusal
from stepscope.runtime.calls.in_doubt import (
    RETRY,
    CallInDoubt,
    conflict_slots,
    doubt_about,
    doubt_in_trial,
    for_any_arguments,
)
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.calls.numbering import CallNumbering, NumberedCall
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.values.codec import Codec
from stepscope.values.tree import storable_text

Decision = OutcomeRecord | CallInDoubt | None
"""The result that a person gave, the question to put to one, or None if the call is to be made."""


class EffectCheck:
    """The check of one effect against its own earlier attempts, and against the other calls of its turn."""

    def __init__(
        self,
        journal: CallJournal,
        numbering: CallNumbering,
        codec: Codec,
        site: CallSite,
        request: CallRequest,
        call: NumberedCall,
        outcome_of: Callable[[CallRequest, object], OutcomeRecord],
    ) -> None:
        self._journal = journal
        self._numbering = numbering
        self._codec = codec
        self._site = site
        self._request = request
        self._call = call
        self._outcome_of = outcome_of

    def is_busy(self, relevant: Sequence[Attempt]) -> bool:
        """Whether another run is making the call, or has finished it since its attempts were read."""
        if any(self._journal.is_in_progress(each) for each in relevant):
            return True
        return any(each.outcome is None and self._journal.outcome(each.key) is not None for each in relevant)

    def decide(self, attempts: int, relevant: Sequence[Attempt], objection: str = "") -> Decision:
        """`objection` says why the newest result is not reused, if that is not because of a secret."""
        journal = self._journal
        request = self._request
        call = self._call.id
        if request.name in journal.redo.allowed_tools:
            return None
        last = relevant[-1] if relevant else None
        earlier = None
        if last and last.is_unsettled and not (last.record.keyed and request.takes_key):
            earlier = last
        elif done := [each for each in relevant if each.is_done]:
            is_revised = not request.masked_arguments.agree_with(done[-1].record.masking)
            if not (is_revised and is_revisable(request.fn)):
                doubt = doubt_about(self._site, request, call, attempts, done[-1], objection)
                return self._read_decision(doubt, "skipped")
            if not journal.redo.is_trial:
                return None
        if earlier is None and journal.redo.is_trial:
            return self._read_decision(doubt_in_trial(self._site, request, call, attempts), "skipped")
        may_clash = not (journal.redoes(call, request.kind) or is_revisable(request.fn))
        if may_clash and not (last and (last.is_unsettled or journal.is_own(last))):
            return self._check_turn(attempts, relevant)
        if earlier is None:
            return None
        return self._read_decision(doubt_about(self._site, request, call, attempts, earlier), "told")

    def _check_turn(self, attempts: int, relevant: Sequence[Attempt]) -> Decision:
        journal = self._journal
        call, turn = self._call
        conflicts = journal.conflicts(call, turn, self._numbering.tried)
        if self._request.role:  # where a tool failed and the model tried another way, both belong to one story
            branches = {each.record.branch for each in relevant}
            conflicts = [each for each in conflicts if each.record.branch not in branches]
        if not conflicts:
            return None
        doubt = doubt_about(self._site, self._request, call, attempts, conflicts[-1])
        slots = conflict_slots(self._site, turn, conflicts)
        doubt = doubt._replace(slot=slots + attempt_key(call, attempts))
        if not journal.request(doubt.slot) and journal.has_asked(slots):
            doubt = for_any_arguments(doubt, slots)
        return self._read_decision(doubt, "skipped")

    def _read_decision(self, doubt: CallInDoubt, source: Literal["told", "skipped"]) -> Decision:
        journal = self._journal
        asked = journal.request(doubt.slot)
        if asked is None or asked.answer is None:
            return doubt
        if asked.answer.value == RETRY:
            return None
        try:
            result = self._request.result_type.convert(self._codec.decode(asked.answer.value)["result"])
            return replace(self._outcome_of(self._request, result), source=source)
        except ValueRefused as error:
            reopening = [refusal(asked, storable_text(str(error)))]
            journal.record_store.call(journal.record_store.store.append, reopening, {}, journal.lease)
            return doubt
