"""Sends a model's request again, edited, through the user's own client.

No key is stored, and only the user's code knows where to send one. So that code runs again from the checkpoint before
the call, on recorded results alone, until it comes to the call. The run is thrown away, with its process.
"""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from concurrent.futures import Future, InvalidStateError
from typing import Any, NoReturn

from msgspec.structs import replace

from stepscope.errors import StepscopeError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord, TokenUsage
from stepscope.history.effects import Attempt, enclosing_calls, read_attempt, series_of
from stepscope.history.resends import EditedRequest, ResentAnswer
from stepscope.runtime.calls.apis.registry import api_named
from stepscope.runtime.calls.caller import Caller, EnclosingCall, PreparedCall, enclosing_call
from stepscope.runtime.calls.exceptions import failed_outcome, rebuilt
from stepscope.runtime.calls.intercepted import CallDescription, Objection, RecordedResult
from stepscope.runtime.calls.journal import CallJournal
from stepscope.runtime.calls.journal_caller import JournalCaller
from stepscope.runtime.calls.live import call_function
from stepscope.runtime.calls.numbering import CallNumbering
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.runtime.calls.request_edit import RequestEdit
from stepscope.runtime.calls.scope import POLL_SECONDS
from stepscope.values.codec import Codec
from stepscope.values.display import plain
from stepscope.values.tree import Tree

_PARALLEL_CALL_SECONDS = 2.0
"""How long a call that has no record is held before the resend is given up. The wanted one may run beside it."""


class Resend:
    """One sending of an edited request. It stands in for a branch's journal, and lets no other call be made."""

    def __init__(self, journal: CallJournal, edited: EditedRequest) -> None:
        self._journal = journal
        self._edited = edited
        self.original = read_attempt(journal.record_store, journal.root, edited.place.attempt)
        self.outer_calls = {each.call for each in enclosing_calls(journal.record_store, journal.root, self.original)}
        self.ended: Future[ResentAnswer] = Future()
        self.began = 0.0
        """When the code came to the call."""

    def caller(self, numbering: CallNumbering, codec: Codec, site: CallSite) -> Caller:
        return _ResendCaller(self, self._journal, numbering, codec, site)

    def begin(self, request: CallRequest) -> RequestEdit:
        self.began = time.time()
        record = self.original.record
        recorded = plain(record.kwargs["request"])
        secrets = request.masked_arguments.by_label
        return RequestEdit(api_named(record.api), recorded, self._edited.request, self._edited.model, secrets)

    def end(self, outcome: OutcomeRecord) -> NoReturn:
        """The user's code must not act on the answer, so it is stopped."""
        with contextlib.suppress(InvalidStateError):
            self.ended.set_result(ResentAnswer(self.began, outcome))
        raise asyncio.CancelledError

    def give_up(self, why: str) -> None:
        with contextlib.suppress(InvalidStateError):
            self.ended.set_exception(StepscopeError(f"Nothing was sent. {why}"))

    def hold(self, request: CallRequest, since: float) -> None:
        """For each look at a call that has no record, and so must not be made."""
        if not self.began and time.monotonic() - since > _PARALLEL_CALL_SECONDS:
            if request.series == series_of(self.original.call):
                self.give_up(
                    f"The code now makes another request to {request.name} than the recorded one, as it does if the "
                    "prompt was edited in the source. Rehydrate to record the new request, and edit that."
                )
            else:
                self.give_up(
                    f"The code now calls {request.name} first, which has no recorded result to reuse. "
                    "Rehydrate to record what the code does now, and edit that."
                )
        if self.ended.done():
            raise asyncio.CancelledError


class _ResendCaller(JournalCaller):
    def __init__(
        self, resend: Resend, journal: CallJournal, numbering: CallNumbering, codec: Codec, site: CallSite
    ) -> None:
        super().__init__(journal, numbering, codec, site)
        self.resend = resend

    def recorded(self, call: str) -> Attempt | None:
        """The attempt that returned, or else the last that failed."""
        ended = [each for each in self.journal.relevant(self.journal.attempts(call)) if not each.is_unsettled]
        return max(reversed(ended), key=lambda each: each.is_done, default=None)

    def prepared_call(self, request: CallRequest, description: CallDescription) -> PreparedCall:
        call = self.numbering.take(request).id
        if call == self.resend.original.call:
            return _ResentCall(self, request, description, call)
        return _OtherCall(self, request, description, call)

    def generate(self, request: CallRequest) -> Any:
        attempt = self.recorded(self.numbering.take(request).id)
        if attempt is None or attempt.outcome is None:
            return request.fn()
        return self.result_of(request, attempt.outcome)

    def begin(self, request: CallRequest) -> Coroutine[Any, Any, Any]:
        return self._perform(request, self.numbering.take(request).id)

    async def _perform(self, request: CallRequest, call: str) -> Any:
        outer = enclosing_call.get()
        enclosing_call.set(EnclosingCall(self, call, request))
        try:
            if call == self.resend.original.call:
                await self._send_own(request)
            if call in self.resend.outer_calls:
                return await self._run_outer(request, call)
            return await self._serve(request, call)
        finally:
            enclosing_call.set(outer)

    async def _send_own(self, request: CallRequest) -> NoReturn:
        """For `stepscope.agents.Model`, whose function has an attribute that sends an edited request."""
        send = getattr(request.fn, "_stepscope_send_edited", None)
        if send is None:
            self.resend.give_up("The code makes this call with a function of its own, which takes no other request.")
            raise asyncio.CancelledError
        try:
            outcome = self.outcome_of(request, await send(self.resend.begin(request).request_for))
        except Exception as error:
            outcome = failed_outcome(self.codec, error, request.masked_arguments, unknown=False)
        self.resend.end(outcome)

    async def _run_outer(self, request: CallRequest, call: str) -> Any:
        args = request.args
        kwargs = request.kwargs
        if request.kind == "effect" and request.takes_key:
            args, kwargs = request.arguments_with(self.journal.key_for(call, self.journal.attempts(call)))
        return await call_function(request, request.fn, args, kwargs)

    async def _serve(self, request: CallRequest, call: str) -> Any:
        attempt = self.recorded(call)
        since = time.monotonic()
        while attempt is None or attempt.outcome is None:
            self.resend.hold(request, since)
            await asyncio.sleep(POLL_SECONDS)
        if not attempt.is_done:
            self.numbering.give_back(request, call)
            raise rebuilt(self.codec, attempt.outcome, request.masked_arguments)
        self.note_use(request, attempt, "reused")
        return self.result_of(request, attempt.outcome)


class _ResentCall(PreparedCall):
    """The intercepted call whose hook sends the edited request."""

    def __init__(self, caller: _ResendCaller, request: CallRequest, description: CallDescription, id: str) -> None:
        super().__init__(caller, request, description, id)
        self._caller = caller
        self._resend = caller.resend
        self._first_token = 0.0

    def prepare(self) -> bool:
        if self._resend.ended.done():
            raise asyncio.CancelledError
        self.edit = self._resend.begin(self.request)
        return True

    def forget(self) -> None:
        super().forget()
        self._resend.give_up("The code's model now makes an HTTP request, unlike the recording. Rehydrate first.")

    def note_first_token(self) -> None:
        self._first_token = self._first_token or time.time()

    def finish(self, result: Tree, details: Tree = None, usage: TokenUsage | None = None, model: str = "") -> None:
        if not self._resend.ended.done():
            self._resend.end(replace(self.outcome_with(result, details, usage, model), first_token=self._first_token))

    def fail(self, error: BaseException, details: Tree = None, *, is_interrupt: bool = False) -> None:
        if not self._resend.ended.done():
            arguments = self.request.masked_arguments
            self._resend.end(failed_outcome(self._caller.codec, error, arguments, unknown=False, details=details))


class _OtherCall(PreparedCall):
    """An intercepted call on the way. It ends as it did, unless it leads to the wanted call or only steers."""

    def __init__(self, caller: _ResendCaller, request: CallRequest, description: CallDescription, id: str) -> None:
        super().__init__(caller, request, description, id)
        self._caller = caller
        self._since = time.monotonic()

    def prepare(self) -> bool:
        caller = self._caller
        if caller.resend.ended.done():
            raise asyncio.CancelledError
        if self._must_run() or self._serve():
            return True
        caller.resend.hold(self.request, self._since)
        return False

    def _must_run(self) -> bool:
        journal = self._caller.journal
        if self.id in self._caller.resend.outer_calls or self.description.always_runs:
            return True
        attempts = journal.relevant(journal.attempts(self.id))
        if self.description.is_provisional and not attempts:
            return self._leads_to_http()
        return bool(attempts) and all(journal.may_repeat(each.key) for each in attempts)

    def _leads_to_http(self) -> bool:
        """A framework's model that was never recorded itself uses a client, whose request is held instead."""
        journal = self._caller.journal
        series = self.request.series
        found = journal.record_store.read(AttemptRecord, journal.root, first=series, last=series + "~", limit=1)
        return all(record.api != self.description.api for _, record in found)

    def _serve(self) -> bool:
        caller = self._caller
        attempt = caller.recorded(self.id)
        if attempt is None or attempt.outcome is None:
            return False
        result = self.result_in(attempt.outcome)
        if not attempt.is_done:
            caller.numbering.give_back(self.request, self.id)
            error = rebuilt(caller.codec, attempt.outcome, self.request.masked_arguments)
            self.recorded = RecordedResult(details=result.details, error=error)
            return True
        object_to = self.description.object_to
        if attempt.outcome.source == "call" and object_to is not None and object_to(result) == Objection():
            return False
        caller.note_use(self.request, attempt, "reused")
        self.recorded = result
        return True
