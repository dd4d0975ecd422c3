"""Requests and their answers. Any process may store an answer; the store lets only the first one in."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from stepscope.errors import NotFoundError, StepscopeError, StoreError, ValueRefused
from stepscope.history.packing import Packer
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import AnswerRecord, RefusalRecord, RequestRecord
from stepscope.history.store import Record
from stepscope.values import schemas
from stepscope.values.approvals.answers import checked_answer, checked_approval, typed_approval
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree, storable_text

_LONGEST_NAME = 100


@dataclass(frozen=True)
class StoredRequest:
    """A request as the store has it, with its answer if it has one."""

    id: str
    run: str
    record: RequestRecord
    answer: AnswerRecord | None
    refusals: list[str]
    """Why the run's owner turned earlier answers down."""

    @property
    def is_open(self) -> bool:
        return self.answer is None

    @property
    def last_refusal(self) -> str:
        return self.refusals[-1] if self.refusals else ""

    @property
    def answer_key(self) -> str:
        return _answer_key(self.id, len(self.refusals))

    def copy_of_answer(self) -> AnswerRecord | None:
        """For the same question on another branch. None if nobody has answered."""
        if self.answer is None or self.answer.closed:
            return None
        return replace(self.answer, copy_of=self.answer.copy_of or self.id)

    def refuse_if_settled(self) -> None:
        if self.answer is not None:
            why = "was closed when its run was restored" if self.answer.closed else "has already been answered"
            raise StepscopeError(f"Request {self.id} {why}.")


def _answer_key(request: str, round: int) -> str:
    return f"{request}_{round}"


def read_requests(record_store: RecordStore, run: str | None = None, only: str | None = None) -> list[StoredRequest]:
    """In the order in which they were raised."""
    own = {}
    rounds = {}
    if only is not None:
        own = {"first": only, "last": only}
        rounds = {"first": only + "_", "last": only + "_~"}
    answers = {record.key: body for record, body in record_store.read(AnswerRecord, run, **rounds)}
    refusals = {record.key: body.reason for record, body in record_store.read(RefusalRecord, run, **rounds)}
    found = []
    for record, body in sorted(record_store.read(RequestRecord, run, **own), key=lambda pair: pair[0].position):
        reasons: list[str] = []
        while (key := _answer_key(record.key, len(reasons))) in refusals:
            reasons.append(refusals[key])
        found.append(StoredRequest(record.key, record.run, body, answers.get(key), reasons))
    return found


def open_request_records(record_store: RecordStore) -> list[Record]:
    """Those of the requests without an answer, in the order of storing. Only keys are compared: no blob is read."""
    answers = {record.key for record in record_store.raw(AnswerRecord)}
    refusals = {record.key for record in record_store.raw(RefusalRecord)}
    answered = {key.rpartition("_")[0] for key in answers - refusals}
    records = [record for record in record_store.raw(RequestRecord) if record.key not in answered]
    return sorted(records, key=lambda record: record.position)


def read_request(record_store: RecordStore, id: str) -> StoredRequest:
    found = read_requests(record_store, id.partition("-")[0], id) if isinstance(id, str) and id.isascii() else []
    if not found:
        raise NotFoundError(f"There is no request {id!r} in {record_store.name}.")
    return found[0]


def read_refused_answer(record_store: RecordStore, request: StoredRequest) -> AnswerRecord | None:
    """The last answer that the run's owner turned down."""
    key = _answer_key(request.id, len(request.refusals) - 1)
    return next((body for _, body in record_store.read(AnswerRecord, request.run, first=key, last=key)), None)


def checked_name(name: str) -> str:
    """The name of who answers, as one line."""
    if not isinstance(name, str):
        raise StepscopeError(f"The name of who answers must be text, not {name!r}.")
    line = storable_text(" ".join(name.split()))
    if len(line) > _LONGEST_NAME:
        raise StepscopeError(f"A name may have {_LONGEST_NAME} characters, and this one has {len(line):,}.")
    return line


def store_answer(record_store: RecordStore, request: StoredRequest, value: Tree, *, checked: bool, by: str) -> None:
    store_answer_record(record_store, request, AnswerRecord(time.time(), value, checked, by=checked_name(by)))


def store_answer_record(record_store: RecordStore, request: StoredRequest, answer: AnswerRecord) -> None:
    request.refuse_if_settled()
    packer = Packer()
    # The clock may be frozen, and two equal records would both count as stored.
    body = replace(answer, value=packer.pack(answer.value), nonce=secrets.token_hex(4))
    try:
        record_store.call(
            record_store.store.append, [record_of(request.run, request.answer_key, body)], packer.take_blobs(), None
        )
    except StoreError:
        # Another answer came first, or this one was stored and only the store's reply was lost.
        now = read_request(record_store, request.id)
        if now.answer is None or now.answer.nonce != body.nonce:
            now.refuse_if_settled()
            raise


def answer_without_code(record_store: RecordStore, id: str, data: Any, by: str = "") -> None:
    """Store JSON data that fits the request's schema. The run's owner converts it, or reopens the request."""
    request = read_request(record_store, id)
    request.refuse_if_settled()
    asked = request.record
    tree = Codec().encode(data, f"The answer to {asked.port}")
    try:
        if approval := checked_approval(asked.data, asked.schema):
            data = checked_answer(approval, data)
            tree = Codec().encode(data)
        elif typed := typed_approval(asked.data, asked.schema):
            data = typed.from_words(data)
            tree = Codec().encode(data)
        schemas.check(data, asked.schema)
    except ValueRefused as error:
        raise ValueRefused(f"The answer to {asked.port} does not fit. {error}") from None
    store_answer(record_store, request, tree, checked=False, by=by)


def closing(request: StoredRequest) -> Record:
    return record_of(request.run, request.answer_key, AnswerRecord(time.time(), closed=True))


def refusal(request: StoredRequest, reason: str) -> Record:
    return record_of(request.run, request.answer_key, RefusalRecord(reason))
