"""Decides for each call of a live run whether to reuse it, make it, or ask a person."""

import asyncio
import contextlib
import inspect
import sys
import time
from collections import ChainMap
from collections.abc import Callable, Coroutine
from typing import Any, Literal

from msgspec.structs import replace

from stepscope.errors import StoreError, ValueRefused
from stepscope.graph.context import is_revisable
from stepscope.history.contents import store_content
from stepscope.history.effects import Attempt, attempt_key, series_of
from stepscope.history.records import AttemptRecord, CallUse, OutcomeRecord
from stepscope.history.requests import refusal
from stepscope.runtime.calls.caller import Caller, CallRequest, CallSite, enclosing_call
from stepscope.runtime.calls.exceptions import failed_outcome, timed_out
from stepscope.runtime.calls.fragments import is_fragment, was_acted_on
from stepscope.runtime.calls.in_doubt import RETRY, CallInDoubt, InDoubt, conflict_slots, doubt_about, for_any_arguments
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.calls.masking import masked_result, variables_in
from stepscope.runtime.calls.reuse import can_serve, can_share
from stepscope.runtime.threads import HandlerThreads
from stepscope.values.codec import Codec
from stepscope.values.tree import storable_text

_POLL_SECONDS = 0.05


class LiveCalls:
    """The CallerFactory of a live run, whose calls are made for real unless the journal has their results."""

    def __init__(self, journal: CallJournal) -> None:
        self._journal = journal

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        self._journal.catch_up(site.position.document["made"])
        return _LiveCaller(self._journal, codec, site)


class _LiveCaller(Caller):
    def __init__(self, journal: CallJournal, codec: Codec, site: CallSite) -> None:
        super().__init__(journal.record_store, journal.root, codec, site)
        self._journal = journal
        self._counts = (journal.counts, site.earlier)
        self._tried: ChainMap[str, Any] = ChainMap({}, site.earlier.uses)
        self._reserved: dict[str, set[str]] = {}
        """By stem: this attempt's calls that returned or are in progress. One that raised frees its ordinal."""
        self._turns: dict[str, int] = {}
        self._unfinished: dict[str, CallUse] = {}

    def _reserve(self, call: str, is_effect: bool) -> None:
        self._reserved.setdefault(call.partition("-")[0], set()).add(call)
        self._turns[series_of(call)] = self._turns.get(series_of(call), 0) + is_effect
        self._tried[call] = None

    def _number(self, request: CallRequest) -> str:
        reserved = self._reserved.get(request.stem, set())
        first = max(counts.equal.get(request.stem, 0) for counts in self._counts)
        ordinal = first + len(reserved)
        if reserved and (f"{request.stem}-{ordinal}" in reserved):
            ordinal = next(n for n in range(first, ordinal) if f"{request.stem}-{n}" not in reserved)
        call = f"{request.stem}-{ordinal}"
        self._reserve(call, request.kind == "effect")
        return call

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        turn = sum(counts.turns[request.series] for counts in self._counts)
        turn += self._turns.get(request.series, 0)
        return self._perform(request, self._number(request), turn)

    async def _perform(self, request: CallRequest, call: str, turn: int) -> Any:
        self._unfinished[call] = CallUse(attempt_key(call, 0), request.name, request.kind, "cut")
        outer = enclosing_call.get()
        enclosing_call.set((self, call))
        try:
            if request.kind == "effect":
                return await self._effect(request, call, turn)
            return await self._read(request, call)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError):
                self.uses.append(self._unfinished[call])
            self._reserved[request.stem].discard(call)
            if request.kind == "effect":
                self._turns[request.series] -= 1
            raise
        finally:
            enclosing_call.set(outer)
            del self._unfinished[call]

    def all_uses(self) -> list[CallUse]:
        return [*self.uses, *self._unfinished.values()]

    def _try_store(self, action: Callable[..., Any], *args: Any) -> Any:
        """A store error ends the attempt, since a handler must not go on as if a call were on record when it is not."""
        try:
            return action(*args)
        except StoreError as error:
            self.fatal_error = error
            raise

    def put_content(self, data: bytes | str) -> str:
        return str(self._try_store(store_content, self.record_store, self.history, data, self._journal.lease))

    def _attempt_record(self, request: CallRequest, key: str = "") -> AttemptRecord:
        site = self.site
        args = request.recorded_args
        kwargs = request.recorded_kwargs
        keyed = bool(key) and request.takes_key
        record = AttemptRecord(site.path, request.name, request.kind, "", site.position.step + 1, 0, args, kwargs)
        masking = request.masked_arguments.masking()
        return self._journal.stamped(replace(record, key=key, keyed=keyed, max_age=request.max_age, masking=masking))

    def _outcome_of(self, request: CallRequest, result: Any) -> OutcomeRecord:
        encoded = self.codec.encode(result, f"The result of the call {request.name!r} of {self.site.path}")
        tree, masking = masked_result(encoded, request.masked_arguments)
        return OutcomeRecord("done", time.time(), tree, secrets=variables_in(masking), masking=masking)

    def _use(self, request: CallRequest, attempt: Attempt, how: Literal["made", "reused"]) -> Any:
        assert attempt.outcome is not None
        result = self.result_of(request, attempt.outcome)
        self.uses.append(CallUse(attempt.key, request.name, request.kind, how, attempt.record.key))
        return result

    def _reusable(self, request: CallRequest, attempts: list[Attempt]) -> Attempt | None:
        done = [each for each in self._journal.relevant(attempts) if each.is_done]
        if done and can_serve(done[-1], request):
            return done[-1]
        return None

    def _add(self, call: str, number: int, record: AttemptRecord, outcome: OutcomeRecord) -> Attempt:
        return Attempt(self._try_store(self._journal.add, call, number, record, outcome), record, outcome)

    def generate(self, request: CallRequest) -> Any:
        call = self._number(request)
        attempts = self._try_store(self._journal.attempts, call)
        if known := self._reusable(request, attempts):
            return self._use(request, known, "reused")
        made = self._add(call, len(attempts), self._attempt_record(request), self._outcome_of(request, request.fn()))
        return self._use(request, made, "made")

    async def _read(self, request: CallRequest, call: str) -> Any:
        journal = self._journal
        attempts = self._try_store(journal.attempts, call)
        known = self._reusable(request, attempts)
        if known and not is_fragment(request, known.outcome):
            return self._use(request, known, "reused")
        record = self._attempt_record(request)
        entry = call.removeprefix(request.series)
        if known and self._try_store(was_acted_on, self.record_store, self.history, known):
            # The copy is this branch's own, so that a retry of this step does not get the fragment again.
            found = known.outcome
        else:
            found = self._cached(request, call, entry)
        if found is not None:
            hit = self._add(call, len(attempts), record, replace(found, source="cache"))
            return self._use(request, hit, "reused")
        try:
            result = await _call_function(request, request.fn, request.args, request.kwargs)
            outcome = self._outcome_of(request, result)
        except Exception as error:
            failure = failed_outcome(self.codec, error, request.masked_arguments, unknown=False)
            failed = self._add(call, len(attempts), record, failure)
            self.uses.append(CallUse(failed.key, request.name, request.kind, "failed"))
            raise
        made = self._add(call, len(attempts), record, outcome)
        if request.kind == "cached" and not is_fragment(request, outcome):
            self._try_store(journal.add_to_cache, entry, made.key)
        return self._use(request, made, "made")

    def _cached(self, request: CallRequest, call: str, entry: str) -> OutcomeRecord | None:
        if request.kind != "cached" or self._journal.redoes(call, "cached"):
            return None
        cached: Attempt | None = self._try_store(self._journal.cached, entry)
        # Release 0.1.0 cached fragments too.
        if cached and can_share(cached, request) and not is_fragment(request, cached.outcome):
            return cached.outcome
        return None

    async def _effect(self, request: CallRequest, call: str, turn: int) -> Any:
        """The intent is stored before the call is made. If another run stores its own first, this begins again."""
        journal = self._journal
        while True:
            attempts = self._try_store(journal.attempts, call)
            if known := self._reusable(request, attempts):
                return self._use(request, known, "reused")
            relevant = journal.relevant(attempts)
            if any(self._try_store(journal.is_in_progress, each) for each in relevant):
                await asyncio.sleep(_POLL_SECONDS)
                continue
            if self._has_ended(relevant):
                continue
            given_outcome = self._ask_if_in_doubt(request, call, turn, len(attempts), relevant)
            key = attempt_key(call, len(attempts))
            record = self._attempt_record(request, journal.key_for(call, relevant))
            if self._try_store(journal.record_intent, key, record, turn, given_outcome):
                attempt = Attempt(key, record, given_outcome)
                if given_outcome:
                    return self._use(request, attempt, "reused")
                return await self._make(request, attempt)

    def _has_ended(self, relevant: list[Attempt]) -> bool:
        """Another run may have finished the call since its attempts were read."""
        open = [each for each in relevant if each.outcome is None]
        return any(self._try_store(self._journal.outcome, each.key) is not None for each in open)

    def _ask_if_in_doubt(
        self, request: CallRequest, call: str, turn: int, attempts: int, relevant: list[Attempt]
    ) -> OutcomeRecord | None:
        """The result that a person gave, or None if the call is to be made."""
        journal = self._journal
        last = relevant[-1] if relevant else None
        earlier = None
        if last and last.is_unsettled and not (last.record.keyed and request.takes_key):
            earlier = last
        elif done := [each for each in relevant if each.is_done]:
            # It was made, but cannot be reused because of a secret in its arguments or its result.
            is_revised = not request.masked_arguments.agree_with(done[-1].record.masking)
            if is_revised and is_revisable(request.fn):
                return None
            return self._read_decision(request, doubt_about(self.site, request, call, attempts, done[-1]), "skipped")
        may_clash = not (journal.redoes(call, "effect") or is_revisable(request.fn))
        if may_clash and not (last and (last.is_unsettled or journal.is_own(last))):
            conflicts = self._try_store(journal.conflicts, call, turn, self._tried)
            if not conflicts:
                return None
            earlier = conflicts[-1]
            doubt = doubt_about(self.site, request, call, attempts, earlier)
            slots = conflict_slots(self.site, turn, conflicts)
            doubt = doubt._replace(slot=slots + attempt_key(call, attempts))
            if not self._try_store(journal.request, doubt.slot) and self._try_store(journal.has_asked, slots):
                doubt = for_any_arguments(doubt, slots)
        elif earlier is None:
            return None
        else:
            doubt = doubt_about(self.site, request, call, attempts, earlier)
        return self._read_decision(request, doubt, "told" if earlier.call == call else "skipped")

    def _read_decision(
        self, request: CallRequest, doubt: CallInDoubt, source: Literal["told", "skipped"]
    ) -> OutcomeRecord | None:
        asked = self._try_store(self._journal.request, doubt.slot)
        if asked is None or asked.answer is None:
            raise self._in_doubt(doubt)
        if asked.answer.value == RETRY:
            return None
        try:
            result = request.result_type.convert(self.codec.decode(asked.answer.value)["result"])
            return replace(self._outcome_of(request, result), source=source)
        except ValueRefused as error:
            reopening = [refusal(asked, storable_text(str(error)))]
            self._try_store(self.record_store.call, self.record_store.store.append, reopening, {}, self._journal.lease)
            raise self._in_doubt(doubt) from None

    def _in_doubt(self, doubt: CallInDoubt) -> BaseException:
        self.fatal_error = self.fatal_error or InDoubt([])
        if isinstance(self.fatal_error, InDoubt):
            self.fatal_error.doubts.append(doubt)
        return self.fatal_error

    async def _make(self, request: CallRequest, attempt: Attempt) -> Any:
        record = attempt.record
        journal = self._journal
        args = request.args
        kwargs = request.kwargs
        if record.keyed:
            args, kwargs = request.arguments_with(record.key)
        handled = sys.exception()
        cancellations = _cancellations()
        outcomes: list[OutcomeRecord] = []

        def record_outcome(outcome: OutcomeRecord) -> None:
            self._try_store(journal.record_outcome, attempt.key, outcome)
            outcomes.append(outcome)

        def returned(result: Any) -> None:
            try:
                outcome = self._outcome_of(request, result)
            except ValueRefused as error:
                record_outcome(failed_outcome(self.codec, error, request.masked_arguments, unknown=True))
                raise
            record_outcome(outcome)

        def call_in_thread(*args: Any, **kwargs: Any) -> Any:
            """A thread cannot be stopped, so it records its own result, even if nobody waits for it any more."""
            result = request.fn(*args, **kwargs)
            if not inspect.isawaitable(result):
                returned(result)
            return result

        journal.in_progress.add(attempt.key)
        try:
            if inspect.iscoroutinefunction(request.fn):
                fn = request.fn
            else:
                fn = call_in_thread
            result = await _call_function(request, fn, args, kwargs)
            if not outcomes:
                returned(result)
        except BaseException as error:
            is_cut_off = not isinstance(error, Exception) or error is self.fatal_error
            was_cancelled = _cancellations() > cancellations  # the function may have made an error of that
            if not (outcomes or is_cut_off):
                unknown = was_cancelled or timed_out(error, handled)
                record_outcome(failed_outcome(self.codec, error, request.masked_arguments, unknown=unknown))
            ended = Attempt(attempt.key, record, outcomes[0] if outcomes else None)
            if ended.is_unsettled and not record.keyed and not isinstance(error, ValueRefused):
                number = int(attempt.key.rpartition("-")[2]) + 1
                doubt = self._in_doubt(doubt_about(self.site, request, attempt.call, number, ended))
                if not (is_cut_off or was_cancelled):
                    raise doubt from None
            elif not is_cut_off:
                self.uses.append(CallUse(attempt.key, request.name, "effect", "failed", record.key))
            raise
        finally:
            journal.in_progress.discard(attempt.key)
        return self._use(request, attempt._replace(outcome=outcomes[0]), "made")


def _cancellations() -> int:
    with contextlib.suppress(RuntimeError):  # a coroutine that outlived its loop is being closed
        if task := asyncio.current_task():
            return task.cancelling()
    return 0


async def _call_function(request: CallRequest, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(fn):
        return await fn(*args, **kwargs)
    result = await HandlerThreads().call(request.name, lambda: fn(*args, **kwargs))
    if inspect.isawaitable(result):
        return await result
    return result
