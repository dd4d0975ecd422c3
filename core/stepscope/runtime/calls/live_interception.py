"""Decides for each intercepted call of a live run whether to reuse it, make it or ask, and records how it ends."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Iterator

from msgspec.structs import replace

from stepscope.history.call_records import AttemptRecord, OutcomeRecord, TokenUsage
from stepscope.history.effects import Attempt, attempt_key
from stepscope.runtime.calls.caller import PreparedCall, enclosing_call
from stepscope.runtime.calls.exceptions import failed_outcome, timed_out
from stepscope.runtime.calls.in_doubt import CODE_CHANGED, DOUBTED_AGAIN, CallInDoubt
from stepscope.runtime.calls.intercepted import CallDescription, Objection
from stepscope.runtime.calls.journal_caller import JournalCaller
from stepscope.runtime.calls.request import CallRequest
from stepscope.runtime.calls.reuse import can_serve
from stepscope.values.tree import Tree


class _LiveCall(PreparedCall):
    """An intercepted call of a live run."""

    def __init__(self, caller: JournalCaller, request: CallRequest, description: CallDescription) -> None:
        is_own = functools.partial(caller.is_of_strand, description.strand) if description.strand else None
        self._numbered = caller.numbering.take(request, is_own)
        super().__init__(caller, request, description, self._numbered.id)
        self._caller = caller
        self._journal = caller.journal
        self._handled = sys.exception()
        enclosing = enclosing_call.get()
        self._is_within_reopened_call = enclosing is not None and enclosing.id in caller.journal.redo.reopened
        self._first_token = 0.0
        self._last_token = 0.0
        self._ending = threading.Lock()
        """Taken by whatever ends the call first, and never released."""
        caller.note_begun(request, self.id)

    @property
    def must_be_made(self) -> bool:
        """A declared call that runs again only for a replacement gets its other results as before."""
        return super().must_be_made and not self._is_within_reopened_call

    def _record(self, key: str = "") -> AttemptRecord:
        description = self.description
        file, line = description.source or ("", 0)
        record = self._caller.attempt_record(self.request, key)
        return replace(
            record,
            api=description.api,
            file=file,
            line=line,
            code=description.code,
            strand=description.strand,
            retry=self._caller.site.retry,
        )

    def _reuse(self, attempt: Attempt) -> bool:
        assert attempt.outcome is not None
        self.recorded = self.result_in(attempt.outcome)
        self._end()
        self._caller.note_use(self.request, attempt, "reused")
        return True

    def _end(self) -> bool:
        """False if it had ended already."""
        if not self._ending.acquire(blocking=False):
            return False
        self._caller.unfinished.pop(self.id, None)
        return True

    def _give_back_number(self) -> None:
        self._caller.numbering.give_back(self.request, self.id)

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.forget()
            raise

    def forget(self) -> None:
        super().forget()
        if self._end():
            self._give_back_number()

    def note_first_token(self) -> None:
        self._first_token = self._first_token or time.time()

    def note_last_token(self) -> None:
        self._last_token = self._last_token or time.time()

    def _failure(self, error: BaseException, details: Tree, *, unknown: bool) -> OutcomeRecord:
        arguments = self.request.masked_arguments
        return failed_outcome(self._caller.codec, error, arguments, unknown=unknown, details=details)


class LiveModelCall(_LiveCall):
    """An intercepted model call. It is a read of its own history tree, and is recorded once it is over."""

    def prepare(self) -> bool:
        attempts = self._caller.try_store(self._journal.attempts, self.id)
        self._number = len(attempts)
        if known := self._reusable(attempts):
            return self._reuse(known)
        self._begun = self._record()
        return True

    def would_be_reused(self) -> bool:
        return self._reusable(self._caller.try_store(self._journal.attempts, self.id)) is not None

    def _reusable(self, attempts: list[Attempt]) -> Attempt | None:
        usable = [each for each in self._journal.relevant(attempts) if each.is_done and self._suits_retry(each)]
        while usable and self._is_objected_to(usable[-1]):
            usable.pop()
        if usable and not self.must_be_made and can_serve(usable[-1], self.request):
            return usable[-1]
        return None

    def _is_objected_to(self, attempt: Attempt) -> bool:
        assert attempt.outcome is not None
        object_to = self.description.object_to
        if object_to is None or not can_serve(attempt, self.request):
            return False
        return object_to(self.result_in(attempt.outcome)) is not None

    def _suits_retry(self, attempt: Attempt) -> bool:
        """A retry wants another answer than the one on which its handler failed."""
        return attempt.record.retry >= self._caller.site.retry

    def finish(self, result: Tree, details: Tree = None, usage: TokenUsage | None = None, model: str = "") -> None:
        if self._end():
            outcome = self.outcome_with(result, details, usage, model)
            outcome = replace(outcome, first_token=self._first_token, at=self._last_token or outcome.at)
            self._caller.note_use(self.request, self._add(outcome), "made")

    def fail(self, error: BaseException, details: Tree = None, *, is_interrupt: bool = False) -> None:
        if not self._end():
            return
        self._give_back_number()
        if error is not self._caller.fatal_error and not self._journal.is_released:
            failed = self._add(self._failure(error, details, unknown=False))
            if isinstance(error, Exception):
                self._caller.note_use(self.request, failed, "failed")
            else:
                self._caller.uses.append(self.request.use_of(failed.key, "cut"))

    def _add(self, outcome: OutcomeRecord) -> Attempt:
        return self._caller.add(self.id, self._number, self._begun, outcome)


class LiveToolCall(_LiveCall):
    """An intercepted tool call. It is an effect, so its intent is stored before it is made."""

    def __init__(self, caller: JournalCaller, request: CallRequest, description: CallDescription) -> None:
        super().__init__(caller, request, description)
        self._check = caller.check_for(request, self._numbered)
        self._may_repeat = False
        self.attempt: Attempt | None = None
        """Once it is being made."""

    def prepare(self) -> bool | CallInDoubt:
        return self._caller.try_store(self._prepare)

    def _prepare(self) -> bool | CallInDoubt:
        journal = self._journal
        attempts = journal.attempts(self.id)
        relevant = journal.relevant(attempts)
        binding = [each for each in relevant if self._is_binding(each)]
        objections: dict[str, Objection] = {}
        for attempt in reversed(binding):
            if attempt.is_done and can_serve(attempt, self.request):
                objection = self._objection_to(attempt)
                if objection is None:
                    return self._reuse(attempt)
                objections[attempt.key] = objection
        binding = [each for each in binding if objections.get(each.key) != Objection()]
        if self._check.is_busy(binding):
            return False
        given = None
        if self._needs_check(relevant, binding, is_objected_to=bool(objections)):
            reason = next((each.reason for each in objections.values() if each.reason), "")
            given = self._check.decide(len(attempts), binding, reason)
        if isinstance(given, CallInDoubt):
            return given
        return self._begin(attempt_key(self.id, len(attempts)), journal.key_for(self.id, relevant), given)

    def _needs_check(self, relevant: list[Attempt], binding: list[Attempt], *, is_objected_to: bool) -> bool:
        if not relevant:
            return not (self.must_be_made or self.description.always_runs)
        last = relevant[-1]
        if self._journal.is_own(last) and not (last.is_done or last.is_unsettled):
            return False  # this branch was let make it, and it failed or stopped to ask a person
        return bool(binding) or (is_objected_to and self._journal.redo.is_trial)

    def would_be_reused(self) -> bool:
        relevant = self._journal.relevant(self._caller.try_store(self._journal.attempts, self.id))
        done = [each for each in relevant if each.is_done and self._is_binding(each)]
        return any(can_serve(each, self.request) and self._objection_to(each) is None for each in done)

    def _is_binding(self, attempt: Attempt) -> bool:
        """Whether an earlier attempt may stand in for this call, or cast doubt on it."""
        if attempt.outcome is not None and attempt.outcome.source == "typed":
            return True
        if self.must_be_made or self.description.always_runs:
            return False
        return not (attempt.key in self._caller.numbering.made_attempts or self._journal.may_repeat(attempt.key))

    def _objection_to(self, attempt: Attempt) -> Objection | None:
        assert attempt.outcome is not None
        if self._journal.is_doubted(attempt):
            return Objection(DOUBTED_AGAIN)
        if attempt.outcome.source in ("typed", "skipped"):
            return None
        if attempt.record.code != self.description.code:
            return Objection(CODE_CHANGED)
        if self.description.object_to is None or attempt.outcome.source == "told":
            return None
        return self.description.object_to(self.result_in(attempt.outcome))

    def _begin(self, key: str, idempotency_key: str, given: OutcomeRecord | None) -> bool:
        """False if another run has stored its intent first."""
        attempt = Attempt(key, self._record(idempotency_key), given)
        if not self._journal.record_intent(key, attempt.record, self._numbered.turn, given):
            return False
        if given is not None:
            return self._reuse(attempt)
        self.attempt = attempt
        self._caller.numbering.made_attempts.add(key)
        self._journal.in_progress.add(key)
        if self.description.always_runs:
            self.allow_repeat()
        return True

    def allow_repeat(self) -> None:
        if self.attempt is not None and not self._may_repeat:
            self._may_repeat = True
            self._caller.try_store(self._journal.allow_repeat, self.attempt.key)
            self._journal.in_progress.discard(self.attempt.key)

    def finish(self, result: Tree, details: Tree = None, usage: TokenUsage | None = None, model: str = "") -> None:
        if self.attempt is not None and self._end():
            self._store(self.attempt, self.outcome_with(result, details, usage, model))
            self._caller.note_use(self.request, self.attempt, "made")

    def fail(self, error: BaseException, details: Tree = None, *, is_interrupt: bool = False) -> None:
        """Unlike an effect of a handler, the user's code gets its error even if the call is left in doubt."""
        if self.attempt is None or not self._end():
            return
        self._give_back_number()
        is_cut_off = not isinstance(error, Exception) or error is self._caller.fatal_error
        if is_cut_off and not is_interrupt:
            self._journal.in_progress.discard(self.attempt.key)
            self._caller.uses.append(self.request.use_of(self.attempt.key, "cut"))
            return
        unknown = not is_interrupt and timed_out(error, self._handled)
        outcome = self._failure(error, details, unknown=unknown)
        frames = [] if is_interrupt else self._journal.frames_to_keep(error)
        self._store(self.attempt, replace(outcome, is_interrupt=is_interrupt, frames=frames))
        self._caller.note_use(self.request, self.attempt, "failed")

    def _store(self, attempt: Attempt, outcome: OutcomeRecord) -> None:
        try:
            self._caller.try_store(self._journal.record_outcome, attempt.key, outcome)
        finally:
            self._journal.in_progress.discard(attempt.key)
