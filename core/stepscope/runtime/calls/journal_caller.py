"""What a live run's calls share, whether a handler asks for them or a hook intercepts them."""

import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from stepscope.errors import StoreError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.contents import store_content
from stepscope.history.effects import Attempt, AttemptMaker, attempt_key, read_makers
from stepscope.history.records import CallUse
from stepscope.runtime.calls.caller import Caller
from stepscope.runtime.calls.effect_checks import EffectCheck
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.calls.masking import masked_result, variables_in
from stepscope.runtime.calls.numbering import CallNumbering, NumberedCall
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.values.codec import Codec

T = TypeVar("T")


class JournalCaller(Caller):
    """A Caller that reads and writes a branch's journal."""

    def __init__(self, journal: CallJournal, numbering: CallNumbering, codec: Codec, site: CallSite) -> None:
        super().__init__(journal.record_store, journal.root, codec, site)
        self.journal = journal
        self.numbering = numbering
        self.unfinished: dict[str, CallUse] = {}
        """By call, those in progress."""
        self._makers: dict[str, AttemptMaker] = {}

    def all_uses(self) -> list[CallUse]:
        return [*self.uses, *self.unfinished.copy().values()]

    def try_store(self, action: Callable[..., T], *args: Any) -> T:
        """A store error ends the attempt, since a handler must not go on as if a call were on record when it is not."""
        try:
            return action(*args)
        except StoreError as error:
            self.fatal_error = error
            raise

    def put_content(self, data: bytes | str) -> str:
        return self.try_store(store_content, self.record_store, self.history, data, self.journal.lease)

    def is_of_strand(self, strand: str, call: str) -> bool | None:
        """Whether that strand made a call when it was last made in this step. None if none did."""
        if call not in self._makers:
            makers = self.try_store(read_makers, self.record_store, self.history, call)
            if not makers:
                return None
            self._makers[call] = [*makers.values()][-1]
        maker = self._makers[call]
        return maker.strand == strand if maker.step == self.site.position.step + 1 else None

    def note_begun(self, request: CallRequest, call: str) -> None:
        self.unfinished[call] = request.use_of(attempt_key(call, 0), "cut")

    def note_use(self, request: CallRequest, attempt: Attempt, how: Literal["made", "reused", "failed"]) -> None:
        self.uses.append(request.use_of(attempt.key, how, attempt.record.key))
        if attempt.is_replacement:
            self.journal.used_replacements.add(attempt.call)

    def attempt_record(self, request: CallRequest, key: str = "") -> AttemptRecord:
        keyed = bool(key) and request.takes_key
        record = request.record_at(self.site)
        masking = request.masked_arguments.masking()
        record = replace(
            record, key=key, keyed=keyed, max_age=request.max_age, masking=masking, script=self.site.script
        )
        return self.journal.stamped(record)

    def outcome_of(self, request: CallRequest, result: Any) -> OutcomeRecord:
        encoded = self.codec.encode(result, f"The result of the call {request.name!r} of {self.site.path}")
        tree, masking = masked_result(encoded, request.masked_arguments)
        return OutcomeRecord("done", time.time(), tree, secrets=variables_in(masking), masking=masking)

    def add(self, call: str, number: int, record: AttemptRecord, outcome: OutcomeRecord) -> Attempt:
        return Attempt(self.try_store(self.journal.add, call, number, record, outcome), record, outcome)

    def check_for(self, request: CallRequest, call: NumberedCall) -> EffectCheck:
        return EffectCheck(self.journal, self.numbering, self.codec, self.site, request, call, self.outcome_of)
