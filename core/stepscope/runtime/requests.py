"""The open requests of a branch, and the answers that wait for its next step."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from stepscope.diagnostics import log
from stepscope.errors import ValueRefused
from stepscope.history.document import OpenRequest
from stepscope.history.effects import doubt_slots
from stepscope.history.ids import request_id
from stepscope.history.record_store import record_of
from stepscope.history.records import AnswerRecord, RequestRecord
from stepscope.history.requests import StoredRequest, closing, read_request, read_requests, refusal
from stepscope.history.writer import Writer
from stepscope.runtime.answers import Answer, AnswerTypes, accept_answer, usable_answer
from stepscope.runtime.calls.in_doubt import CallInDoubt
from stepscope.values.tree import Tree, storable_text

_BUSY_POLL_SECONDS = 0.05
_MOST_READ_SINGLY = 100

_Finder = Callable[[str], StoredRequest | None]


class PendingRequests:
    """The requests that one branch has put to people, with the answers that no step has delivered yet.

    A request comes from a checkpoint's document, or is about a call in doubt. New ones are queued with the writer.
    """

    def __init__(self, writer: Writer, *, is_resumed: bool = False) -> None:
        self._writer = writer
        self._record_store = writer.record_store
        self._run = writer.run
        self._branch = writer.branch
        self._may_be_stored = is_resumed
        self._open: dict[str, RequestRecord] = {}
        self._answers: dict[str, Tree] = {}
        self._doubts: set[str] = set()
        self._refusals: dict[str, str] = {}
        self._queued: list[str] = []
        self._unannounced: dict[str, None] = {}
        self._cursor = 0
        self._last_poll = 0.0
        self.taken_in_doubt: dict[int, list[str]] = {}
        """The answers that the step after this one began with, if it had doubts. More would reorder its calls."""

    def __bool__(self) -> bool:
        return bool(self._open)

    def id_of(self, slot: str) -> str:
        return request_id(self._run, self._branch, slot)

    def is_unanswered(self, id: str) -> bool:
        return id in self._open and id not in self._answers

    @property
    def has_answers(self) -> bool:
        return bool(self._answers)

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._doubts) and not self._doubts <= self._answers.keys()

    def unanswered(self) -> dict[str, RequestRecord]:
        return {id: request for id, request in self._open.items() if id not in self._answers}

    def answers(self, only: list[str] | None = None) -> list[Answer]:
        """In the order in which they were asked for."""
        if not self._answers:
            return []
        ids = self._answers.keys() if only is None else self._answers.keys() & only
        return [Answer(id, request.slot, self._answers[id]) for id, request in self._open.items() if id in ids]

    def last_refusal(self, id: str) -> str:
        """Why the last stored answer to an open request was turned down. Empty if none was."""
        return self._refusals.get(id, "")

    def answer_to(self, slot: str) -> Tree:
        return self._answers[self.id_of(slot)]

    def take_unannounced(self) -> dict[str, RequestRecord]:
        """Those that were opened, or opened again, since the last time."""
        if not self._unannounced:
            return {}
        ids = self._unannounced
        self._unannounced = {}
        return {id: self._open[id] for id in ids if self.is_unanswered(id)}

    def open(self, requests: Mapping[str, OpenRequest], types: AnswerTypes) -> None:
        """Ask those of a document's requests that are new. One that an earlier owner asked is taken over."""
        find_stored = self._finder_for(len(requests)) if self._may_be_stored else None
        for slot, asked in requests.items():
            if self.id_of(slot) not in self._open:
                schema = types.answer_schema(asked["port"], slot)
                request = RequestRecord(asked["port"], slot, asked["data"], schema, time.time())
                self._ask(request, types, find_stored)
        self._may_be_stored = False

    def open_doubts(self, doubts: Iterable[CallInDoubt], types: AnswerTypes) -> None:
        """Ask about calls in doubt. Such a request may have been opened again, and answered since."""
        for request in {doubt.slot: doubt.as_request(time.time()) for doubt in doubts}.values():
            self._ask(request, types, self._find_stored)

    def take_over_doubts(self, step: int, types: AnswerTypes) -> None:
        """Go on with what an earlier owner asked about the calls of the step after `step`."""
        prefix = self.id_of(doubt_slots(step))
        times_asked = []
        for record in self._record_store.raw(RequestRecord, self._run, first=prefix, last=prefix + "~"):
            stored = read_request(self._record_store, record.key)
            times_asked.append(stored.record.at)
            if stored.is_open:
                self._ask(stored.record, types, self._find_stored)
        if times_asked:
            given = {id: read_request(self._record_store, id).answer for id in self._answers if id not in self._doubts}
            taken = [id for id, answer in given.items() if answer and answer.at <= min(times_asked)]
            self.taken_in_doubt = {step: taken}

    def _find_stored(self, id: str) -> StoredRequest | None:
        return next(iter(read_requests(self._record_store, self._run, id)), None)

    def _finder_for(self, count: int) -> _Finder:
        """Many requests are read together, when the first is looked for."""
        if count <= _MOST_READ_SINGLY:
            return self._find_stored
        read_all = cache(lambda: {each.id: each for each in read_requests(self._record_store, self._run)})
        return lambda id: read_all().get(id)

    def _ask(self, request: RequestRecord, types: AnswerTypes, find_stored: _Finder | None) -> None:
        """`find_stored` is given if an earlier owner may have asked it."""
        if not self._open:
            # Before the request is read, so that `collect` cannot miss an answer that comes in between.
            self._cursor = self._record_store.call(self._record_store.store.cursor)
        id = self.id_of(request.slot)
        self._open[id] = request
        self._unannounced[id] = None
        if request.call:
            self._doubts.add(id)
        if find_stored is not None and (stored := find_stored(id)):
            self._take_stored_answer(stored, types)
        else:
            self._writer.add_request(request.slot, _with_prefill(request, types))
            self._queued.append(id)

    def respond(self, id: str, given: Any, by: str, types: AnswerTypes) -> None:
        """Accept a person's answer, in this process. The next step delivers it."""
        self._answers[id] = accept_answer(
            self._record_store, self._run, id, given, by, types, lambda _: self._open.get(id)
        )
        log.info("request %s is answered", id)

    def add_scripts_answer(self, slot: str, asked: OpenRequest, value: Any, types: AnswerTypes) -> None:
        """Queue a request together with the answer that a script gave it, so that no person is asked."""
        id = self.id_of(slot)
        if id not in self._answers:
            self.open({slot: asked}, types)
            self._answers[id] = types.codec.encode(value)
            key = StoredRequest(id, self._run, self._open[id], None, []).answer_key
            self._writer.add(record_of(self._run, key, AnswerRecord(time.time(), self._answers[id])))

    def collect(self, types: AnswerTypes, *, is_idle: bool = True) -> None:
        """Take in the answers that other processes stored. A run that has other work looks only now and then."""
        if len(self._answers) == len(self._open):
            return
        if not is_idle and time.monotonic() - self._last_poll < _BUSY_POLL_SECONDS:
            return
        self._last_poll = time.monotonic()
        for record in self._record_store.everything(self._cursor):
            self._cursor = record.position
            id = record.key.rpartition("_")[0]
            if record.kind == AnswerRecord.kind and self.is_unanswered(id):
                self._take_stored_answer(read_request(self._record_store, id), types)

    def _take_stored_answer(self, stored: StoredRequest, types: AnswerTypes) -> None:
        """An answer that does not fit today's code is refused, which opens its request again."""
        self._refusals[stored.id] = stored.last_refusal
        if stored.answer is None:
            return
        try:
            self._answers[stored.id] = usable_answer(self._open[stored.id], stored.answer, types)
        except ValueRefused as error:
            log.info("the stored answer to request %s is refused", stored.id)
            self._refusals[stored.id] = storable_text(str(error))
            self._writer.add(refusal(stored, self._refusals[stored.id]))
            self._writer.flush()
            self._unannounced[stored.id] = None

    def keep_only(self, requests: Mapping[str, OpenRequest]) -> None:
        """After a step: forget what it delivered, and close what its document no longer asks."""
        for id in [id for id, request in self._open.items() if request.slot not in requests and not request.call]:
            if id not in self._answers and (stored := read_request(self._record_store, id)).is_open:
                self._writer.add(closing(stored))
            self._forget(id)

    def forget_doubts(self) -> None:
        """Before a step is tried again. Its calls look the answers up themselves."""
        for id in list(self._doubts):
            self._forget(id)

    def confirm_queued(self) -> None:
        """The writer has stored what was queued."""
        self._queued.clear()

    def withdraw_queued(self) -> None:
        """The writer failed, so nobody can be asked what was queued."""
        while self._queued:
            self._forget(self._queued.pop())

    def _forget(self, id: str) -> None:
        self._open.pop(id, None)
        self._answers.pop(id, None)
        self._unannounced.pop(id, None)
        self._refusals.pop(id, None)
        self._doubts.discard(id)


def _with_prefill(request: RequestRecord, types: AnswerTypes) -> RequestRecord:
    if request.call:
        return request
    prefill = types.prefill(request.port, request.data)
    return replace(request, prefill=prefill.value, prefill_problem=prefill.problem)
