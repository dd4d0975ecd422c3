"""Decides for each call of a live run whether to reuse it, make it, or ask a person."""

import asyncio
import contextlib
import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, Literal

from msgspec.structs import replace

from stepscope.errors import ValueRefused
from stepscope.history.call_records import OutcomeRecord
from stepscope.history.effects import Attempt, attempt_key
from stepscope.runtime.calls.caller import Caller, EnclosingCall, PreparedCall, enclosing_call, enclosing_effect
from stepscope.runtime.calls.exceptions import failed_outcome, timed_out
from stepscope.runtime.calls.fragments import is_fragment, was_acted_on
from stepscope.runtime.calls.in_doubt import DOUBTED_AGAIN, CallInDoubt, doubt_about
from stepscope.runtime.calls.intercepted import CallDescription
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.calls.journal_caller import JournalCaller
from stepscope.runtime.calls.live_interception import LiveModelCall, LiveToolCall
from stepscope.runtime.calls.numbering import CallNumbering, NumberedCall
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.runtime.calls.reuse import can_serve, can_share
from stepscope.runtime.calls.scope import POLL_SECONDS
from stepscope.runtime.calls.stops import CallStops, active_stops
from stepscope.runtime.threads import HandlerThreads
from stepscope.values.codec import Codec


class LiveCalls:
    """The CallerFactory of a live run, whose calls are made for real unless the journal has their results."""

    def __init__(self, journal: CallJournal, numbering: CallNumbering | None = None) -> None:
        """Without `numbering`, each attempt of a handler goes on from the counts of its checkpoint."""
        self._journal = journal
        self._numbering = numbering

    @property
    def intercepts(self) -> bool:
        return self._journal.intercepts

    def caller(self, codec: Codec, site: CallSite) -> Caller:
        numbering = self._numbering
        if numbering is None:
            self._journal.catch_up(site.position.document["made"])
            numbering = CallNumbering(self._journal.counts, site.earlier)
        if self._journal.stand_in is not None:
            return self._journal.stand_in(numbering, codec, site)
        return _LiveCaller(self._journal, numbering, codec, site)


class _LiveCaller(JournalCaller):
    def prepared_call(self, request: CallRequest, description: CallDescription) -> PreparedCall:
        if description.role == "model":
            return LiveModelCall(self, request, description)
        return LiveToolCall(self, request, description)

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        return self._perform(request, self.numbering.take(request))

    async def _perform(self, request: CallRequest, call: NumberedCall) -> Any:
        self.note_begun(request, call.id)
        outer = enclosing_call.get()
        within = enclosing_effect()
        enclosing_call.set(EnclosingCall(self, call.id, request))
        try:
            if (stops := active_stops.get()) is not None and stops.breakpoints:
                await self._stop_at_breakpoint(stops, request, call.id, within)
            if request.kind == "effect":
                return await self._effect(request, call)
            return await self._read(request, call.id)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError):
                self.uses.append(self.unfinished[call.id])
            self.numbering.give_back(request, call.id)
            raise
        finally:
            enclosing_call.set(outer)
            del self.unfinished[call.id]

    async def _stop_at_breakpoint(self, stops: CallStops, request: CallRequest, call: str, within: str) -> None:
        stopped = stops.match(request.record_at(self.site))
        if stopped is None:
            return
        known = self._reusable(request, self.try_store(self.journal.attempts, call))
        is_known = known is not None and not is_fragment(request, known.outcome)
        is_reused = is_known or self._cached(request, call, call.removeprefix(request.series)) is not None
        stopped = replace(stopped, reuse="yes" if is_reused else "no", within=within)
        if not await asyncio.wrap_future(stops.stop(stopped, is_blocking=False)):
            raise asyncio.CancelledError

    def _use(self, request: CallRequest, attempt: Attempt, how: Literal["made", "reused"]) -> Any:
        assert attempt.outcome is not None
        result = self.result_of(request, attempt.outcome)
        self.note_use(request, attempt, how)
        return result

    def _reusable(self, request: CallRequest, attempts: list[Attempt]) -> Attempt | None:
        done = [each for each in self.journal.relevant(attempts) if each.is_done]
        if done and can_serve(done[-1], request):
            return done[-1]
        return None

    def generate(self, request: CallRequest) -> Any:
        call = self.numbering.take(request).id
        attempts = self.try_store(self.journal.attempts, call)
        if known := self._reusable(request, attempts):
            return self._use(request, known, "reused")
        made = self.add(call, len(attempts), self.attempt_record(request), self.outcome_of(request, request.fn()))
        return self._use(request, made, "made")

    async def _read(self, request: CallRequest, call: str) -> Any:
        journal = self.journal
        attempts = self.try_store(journal.attempts, call)
        known = self._reusable(request, attempts)
        if known and (known.is_replacement or not is_fragment(request, known.outcome)):
            return self._use(request, known, "reused")
        record = self.attempt_record(request)
        entry = call.removeprefix(request.series)
        if known and self.try_store(was_acted_on, self.record_store, self.history, known):
            # The copy is this branch's own, so that a retry of this step does not get the fragment again.
            found = known.outcome
        else:
            found = self._cached(request, call, entry)
        if found is not None:
            hit = self.add(call, len(attempts), record, replace(found, source="cache"))
            return self._use(request, hit, "reused")
        try:
            result = await call_function(request, request.fn, request.args, request.kwargs)
            outcome = self.outcome_of(request, result)
        except Exception as error:
            failed = self.add(call, len(attempts), record, self._failure(request, error, unknown=False))
            self.note_use(request, failed, "failed")
            raise
        made = self.add(call, len(attempts), record, outcome)
        is_only_for_branch = journal.redo.is_trial or call in journal.redo.reopened
        if request.kind == "cached" and not (is_fragment(request, outcome) or is_only_for_branch):
            self.try_store(journal.add_to_cache, entry, made.key)
        return self._use(request, made, "made")

    def _failure(self, request: CallRequest, error: BaseException, *, unknown: bool) -> OutcomeRecord:
        outcome = failed_outcome(self.codec, error, request.masked_arguments, unknown=unknown)
        return replace(outcome, frames=self.journal.frames_to_keep(error))

    def _cached(self, request: CallRequest, call: str, entry: str) -> OutcomeRecord | None:
        if request.kind != "cached" or self.journal.redoes(call, "cached", is_model_call=request.is_own_model_call):
            return None
        cached: Attempt | None = self.try_store(self.journal.cached, entry)
        # Release 0.1.0 cached fragments too.
        if cached and can_share(cached, request) and not is_fragment(request, cached.outcome):
            return cached.outcome
        return None

    async def _effect(self, request: CallRequest, call: NumberedCall) -> Any:
        """The intent is stored before the call is made. If another run stores its own first, this begins again."""
        journal = self.journal
        check = self.check_for(request, call)
        while True:
            attempts = self.try_store(journal.attempts, call.id)
            known = self._reusable(request, attempts)
            if known and not journal.is_doubted(known):
                return self._use(request, known, "reused")
            relevant = journal.relevant(attempts)
            if self.try_store(check.is_busy, relevant):
                await asyncio.sleep(POLL_SECONDS)
                continue
            given = self.try_store(check.decide, len(attempts), relevant, DOUBTED_AGAIN if known else "")
            if isinstance(given, CallInDoubt):
                raise self.end_in_doubt(given)
            key = attempt_key(call.id, len(attempts))
            record = self.attempt_record(request, journal.key_for(call.id, relevant))
            if self.try_store(journal.record_intent, key, record, call.turn, given):
                attempt = Attempt(key, record, given)
                if given:
                    return self._use(request, attempt, "reused")
                return await self._make(request, attempt)

    async def _make(self, request: CallRequest, attempt: Attempt) -> Any:
        record = attempt.record
        journal = self.journal
        args = request.args
        kwargs = request.kwargs
        if record.keyed:
            args, kwargs = request.arguments_with(record.key)
        handled = sys.exception()
        cancellations = _cancellations()
        outcomes: list[OutcomeRecord] = []

        def record_outcome(outcome: OutcomeRecord) -> None:
            self.try_store(journal.record_outcome, attempt.key, outcome)
            outcomes.append(outcome)

        def returned(result: Any) -> None:
            try:
                outcome = self.outcome_of(request, result)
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
            result = await call_function(request, fn, args, kwargs)
            if not outcomes:
                returned(result)
        except BaseException as error:
            is_cut_off = not isinstance(error, Exception) or error is self.fatal_error
            was_cancelled = _cancellations() > cancellations  # the function may have made an error of that
            if not (outcomes or is_cut_off):
                unknown = was_cancelled or timed_out(error, handled)
                record_outcome(self._failure(request, error, unknown=unknown))
            ended = Attempt(attempt.key, record, outcomes[0] if outcomes else None)
            if ended.is_unsettled and not record.keyed and not isinstance(error, ValueRefused):
                number = int(attempt.key.rpartition("-")[2]) + 1
                doubt = self.end_in_doubt(doubt_about(self.site, request, attempt.call, number, ended))
                if not (is_cut_off or was_cancelled):
                    raise doubt from None
            elif not is_cut_off:
                self.note_use(request, attempt, "failed")
            raise
        finally:
            journal.in_progress.discard(attempt.key)
        return self._use(request, attempt._replace(outcome=outcomes[0]), "made")


def _cancellations() -> int:
    with contextlib.suppress(RuntimeError):  # a coroutine that outlived its loop is being closed
        if task := asyncio.current_task():
            return task.cancelling()
    return 0


async def call_function(request: CallRequest, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(fn):
        return await fn(*args, **kwargs)
    result = await HandlerThreads().call(request.name, lambda: fn(*args, **kwargs))
    if inspect.isawaitable(result):
        return await result
    return result
