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
from stepscope.runtime.calls.in_doubt import RETRY, CallInDoubt, InDoubt, conflict_slots, doubt_about, for_any_arguments
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.threads import HandlerThreads
from stepscope.values.codec import Codec
from stepscope.values.secrets import masked
from stepscope.values.tree import storable_text

_POLL_SECONDS = 0.05


class LiveCalls:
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
        self._held: dict[str, set[str]] = {}
        """By stem: this attempt's calls that returned or are under way. One that raised gives its place back."""
        self._turns: dict[str, int] = {}
        self._unended: dict[str, CallUse] = {}

    def _hold(self, call: str, is_effect: bool) -> None:
        self._held.setdefault(call.partition("-")[0], set()).add(call)
        self._turns[series_of(call)] = self._turns.get(series_of(call), 0) + is_effect
        self._tried[call] = None

    def _number(self, call_request: CallRequest) -> str:
        held = self._held.get(call_request.stem, set())
        first = max(counts.equal.get(call_request.stem, 0) for counts in self._counts)
        ordinal = first + len(held)
        if held and (f"{call_request.stem}-{ordinal}" in held):
            ordinal = next(n for n in range(first, ordinal) if f"{call_request.stem}-{n}" not in held)
        self._hold(call := f"{call_request.stem}-{ordinal}", call_request.kind == "effect")
        return call

    def begin(self, call_request: CallRequest) -> Coroutine[Any, Any, Any]:
        turn = sum(counts.turns[call_request.series] for counts in self._counts) + self._turns.get(
            call_request.series, 0
        )
        return self._perform(call_request, self._number(call_request), turn)

    async def _perform(self, call_request: CallRequest, call: str, turn: int) -> Any:
        self._unended[call] = CallUse(attempt_key(call, 0), call_request.name, call_request.kind, "cut")
        outer = enclosing_call.get()
        enclosing_call.set((self, call))
        try:
            return await (
                self._effect(call_request, call, turn)
                if call_request.kind == "effect"
                else self._read(call_request, call)
            )
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError):
                self.uses.append(self._unended[call])
            self._held[call_request.stem].discard(call)
            self._turns[call_request.series] -= call_request.kind == "effect"
            raise
        finally:
            enclosing_call.set(outer)
            del self._unended[call]

    def all_uses(self) -> list[CallUse]:
        return [*self.uses, *self._unended.values()]

    def _stored(self, action: Callable[..., Any], *args: Any) -> Any:
        """A handler must not go on as if a call were on record when it is not."""
        try:
            return action(*args)
        except StoreError as error:
            self.halt = error
            raise

    def put_content(self, data: bytes | str) -> str:
        return str(self._stored(store_content, self.record_store, self.history, data, self._journal.lease))

    def _attempt(self, call_request: CallRequest, key: str = "") -> AttemptRecord:
        site = self.site
        args = call_request.recorded_args
        kwargs = call_request.recorded_kwargs
        keyed = bool(key) and call_request.takes_key
        record = AttemptRecord(
            site.path, call_request.name, call_request.kind, "", site.position.step + 1, 0, args, kwargs
        )
        return self._journal.stamped(replace(record, key=key, keyed=keyed, max_age=call_request.max_age))

    def _done(self, call_request: CallRequest, result: Any) -> OutcomeRecord:
        found: set[str] = set()
        tree = masked(
            self.codec.encode(result, f"The result of the call {call_request.name!r} of {self.site.path}"), found
        )
        return OutcomeRecord("done", time.time(), tree, secrets=sorted(found))

    def _use(self, call_request: CallRequest, attempt: Attempt, how: Literal["made", "reused"]) -> Any:
        assert attempt.outcome is not None
        result = self.result_of(call_request, attempt.outcome)
        self.uses.append(CallUse(attempt.key, call_request.name, call_request.kind, how, attempt.record.key))
        return result

    def _fresh(self, call_request: CallRequest, attempts: list[Attempt]) -> Attempt | None:
        done = [each for each in self._journal.relevant(attempts) if each.is_done]
        return done[-1] if done and _is_recent(done[-1].outcome, call_request.max_age) else None

    def _add(self, call: str, number: int, record: AttemptRecord, outcome: OutcomeRecord) -> Attempt:
        return Attempt(self._stored(self._journal.add, call, number, record, outcome), record, outcome)

    def generate(self, call_request: CallRequest) -> Any:
        call = self._number(call_request)
        attempts = self._stored(self._journal.attempts, call)
        if known := self._fresh(call_request, attempts):
            return self._use(call_request, known, "reused")
        made = self._add(call, len(attempts), self._attempt(call_request), self._done(call_request, call_request.fn()))
        return self._use(call_request, made, "made")

    async def _read(self, call_request: CallRequest, call: str) -> Any:
        journal = self._journal
        attempts = self._stored(journal.attempts, call)
        if known := self._fresh(call_request, attempts):
            return self._use(call_request, known, "reused")
        record = self._attempt(call_request)
        entry = call.removeprefix(call_request.series)
        if call_request.kind == "cached" and not journal.redoes(call, "cached"):
            cached = self._stored(journal.cached, entry)
            if _is_recent(cached, call_request.max_age):
                hit = self._add(call, len(attempts), record, replace(cached, source="cache"))
                return self._use(call_request, hit, "reused")
        try:
            outcome = self._done(
                call_request, await _called(call_request, call_request.fn, call_request.args, call_request.kwargs)
            )
        except Exception as error:
            failed = self._add(call, len(attempts), record, failed_outcome(self.codec, error, unknown=False))
            self.uses.append(CallUse(failed.key, call_request.name, call_request.kind, "failed"))
            raise
        made = self._add(call, len(attempts), record, outcome)
        if call_request.kind == "cached":
            self._stored(journal.add_to_cache, entry, made.key)
        return self._use(call_request, made, "made")

    async def _effect(self, call_request: CallRequest, call: str, turn: int) -> Any:
        journal = self._journal
        while True:
            attempts = self._stored(journal.attempts, call)
            if known := self._fresh(call_request, attempts):
                return self._use(call_request, known, "reused")
            counting = journal.relevant(attempts)
            if any(self._stored(journal.is_under_way, each) for each in counting):
                await asyncio.sleep(_POLL_SECONDS)
                continue
            if self._has_settled(counting):
                continue
            told = self._ask_if_in_doubt(call_request, call, turn, len(attempts), counting)
            key = attempt_key(call, len(attempts))
            record = self._attempt(call_request, journal.key_for(call, counting))
            if self._stored(journal.record_intent, key, record, turn, told):
                attempt = Attempt(key, record, told)
                return self._use(call_request, attempt, "reused") if told else await self._make(call_request, attempt)

    def _has_settled(self, counting: list[Attempt]) -> bool:
        """Another run may have finished the call between the two looks at it."""
        open = [each for each in counting if each.outcome is None]
        return any(self._stored(self._journal.outcome, each.key) is not None for each in open)

    def _ask_if_in_doubt(
        self, call_request: CallRequest, call: str, turn: int, attempts: int, counting: list[Attempt]
    ) -> OutcomeRecord | None:
        """The result that a person gave, or None if the call is to be made."""
        journal = self._journal
        last = counting[-1] if counting else None
        earlier = last if last and last.is_unsettled and not (last.record.keyed and call_request.takes_key) else None
        may_clash = not (journal.redoes(call, "effect") or is_revisable(call_request.fn))
        if may_clash and not (last and (last.is_unsettled or journal.is_own(last))):
            if not (conflicts := self._stored(journal.conflicts, call, turn, self._tried)):
                return None
            doubt = doubt_about(self.site, call_request, call, attempts, earlier := conflicts[-1])
            slots = conflict_slots(self.site, turn, conflicts)
            doubt = doubt._replace(slot=slots + attempt_key(call, attempts))
            if not self._stored(journal.request, doubt.slot) and self._stored(journal.has_asked, slots):
                doubt = for_any_arguments(doubt, slots)
        elif earlier is None:
            return None
        else:
            doubt = doubt_about(self.site, call_request, call, attempts, earlier)
        return self._decided(call_request, doubt, "told" if earlier.call == call else "skipped")

    def _decided(
        self, call_request: CallRequest, doubt: CallInDoubt, source: Literal["told", "skipped"]
    ) -> OutcomeRecord | None:
        asked = self._stored(self._journal.request, doubt.slot)
        if asked is None or asked.answer is None:
            raise self._in_doubt(doubt)
        if asked.answer.value == RETRY:
            return None
        try:
            result = call_request.result_type.convert(self.codec.decode(asked.answer.value)["result"])
            return replace(self._done(call_request, result), source=source)
        except ValueRefused as error:
            reopening = [refusal(asked, storable_text(str(error)))]
            self._stored(self.record_store.call, self.record_store.store.append, reopening, {}, self._journal.lease)
            raise self._in_doubt(doubt) from None

    def _in_doubt(self, doubt: CallInDoubt) -> BaseException:
        self.halt = self.halt or InDoubt([])
        if isinstance(self.halt, InDoubt):
            self.halt.doubts.append(doubt)
        return self.halt

    async def _make(self, call_request: CallRequest, attempt: Attempt) -> Any:
        record = attempt.record
        journal = self._journal
        args, kwargs = (
            call_request.arguments_with(record.key) if record.keyed else (call_request.args, call_request.kwargs)
        )
        handled = sys.exception()
        cancellations = _cancellations()
        outcomes: list[OutcomeRecord] = []

        def settle(outcome: OutcomeRecord) -> None:
            self._stored(journal.settle, attempt.key, outcome)
            outcomes.append(outcome)

        def returned(result: Any) -> None:
            try:
                outcome = self._done(call_request, result)
            except ValueRefused as error:
                settle(failed_outcome(self.codec, error, unknown=True))
                raise
            settle(outcome)

        def call_in_thread(*args: Any, **kwargs: Any) -> Any:
            """A thread cannot be stopped, so it records its own result, even if nobody waits for it any more."""
            result = call_request.fn(*args, **kwargs)
            if not inspect.isawaitable(result):
                returned(result)
            return result

        journal.under_way.add(attempt.key)
        try:
            fn = call_request.fn if inspect.iscoroutinefunction(call_request.fn) else call_in_thread
            result = await _called(call_request, fn, args, kwargs)
            if not outcomes:
                returned(result)
        except BaseException as error:
            is_cut_off = not isinstance(error, Exception) or error is self.halt
            was_cancelled = _cancellations() > cancellations  # the function may have made an error of that
            if not (outcomes or is_cut_off):
                settle(failed_outcome(self.codec, error, unknown=was_cancelled or timed_out(error, handled)))
            ended = Attempt(attempt.key, record, outcomes[0] if outcomes else None)
            if ended.is_unsettled and not record.keyed and not isinstance(error, ValueRefused):
                number = int(attempt.key.rpartition("-")[2]) + 1
                doubt = self._in_doubt(doubt_about(self.site, call_request, attempt.call, number, ended))
                if not (is_cut_off or was_cancelled):
                    raise doubt from None
            elif not is_cut_off:
                self.uses.append(CallUse(attempt.key, call_request.name, "effect", "failed", record.key))
            raise
        finally:
            journal.under_way.discard(attempt.key)
        return self._use(call_request, attempt._replace(outcome=outcomes[0]), "made")


def _cancellations() -> int:
    with contextlib.suppress(RuntimeError):  # a coroutine that outlived its loop is being closed
        if task := asyncio.current_task():
            return task.cancelling()
    return 0


def _is_recent(outcome: OutcomeRecord | None, max_age: float | None) -> bool:
    if outcome is None:
        return False
    return max_age is None or outcome.source == "typed" or 0 <= time.time() - outcome.at < max_age


async def _called(call_request: CallRequest, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(fn):
        return await fn(*args, **kwargs)
    result = await HandlerThreads().call(call_request.name, lambda: fn(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result
