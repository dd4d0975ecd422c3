"""The open requests of one branch, and the answers that wait until the framework can take them."""

import time
from collections.abc import Callable
from typing import Any

from stepscope.adapters.common.snapshot import Question
from stepscope.errors import NotFoundError, ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.history.record_store import RecordStore, record_of
from stepscope.history.records import AnswerRecord, RequestRecord, request_id
from stepscope.history.requests import StoredRequest, closing, read_request, read_requests, refusal, store_answer
from stepscope.history.writer import Writer
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree, storable_text

Convert = Callable[[str, Any], Tree]
"""Takes a slot and a person's answer. Raises ValueRefused."""


class Desk:
    def __init__(self, record_store: RecordStore, run: str, branch: int) -> None:
        self._record_store = record_store
        self._run = run
        self._branch = branch
        self._asked: dict[str, str] = {}
        """The ids of the requests that are in the store, by slot."""
        self.answers: dict[str, Tree] = {}
        """By slot."""

    def id_of(self, slot: str) -> str:
        return request_id(self._run, self._branch, slot)

    def take_over(self) -> None:
        """Go on with the requests that an earlier owner asked."""
        stored = read_requests(self._record_store, self._run)
        self._asked = {each.record.slot: each.id for each in stored if each.id == self.id_of(each.record.slot)}

    def ask(self, writer: Writer, slot: str, question: Question) -> RequestRecord:
        """Queue a request, unless it is in the store already."""
        record = RequestRecord(question.port, slot, question.data, question.schema, time.time())
        if slot not in self._asked:
            writer.add_request(slot, record)
            self._asked[slot] = self.id_of(slot)
        return record

    def note_answer(self, writer: Writer, slot: str, question: Question, value: Tree) -> None:
        """Queue a request together with the answer that a script gave, so that nobody else is asked."""
        request = StoredRequest(self.id_of(slot), self._run, self.ask(writer, slot, question), None, [])
        writer.add(record_of(self._run, request.answer_key, AnswerRecord(time.time(), value)))
        self.answers[slot] = value

    def keep_only(self, writer: Writer, document: CheckpointDocument) -> None:
        """Forget what was delivered, and close what the framework no longer asks."""
        for slot in [slot for slot in self._asked if slot not in document["requests"]]:
            id = self._asked.pop(slot)
            if slot not in self.answers and (request := read_request(self._record_store, id)).is_open:
                writer.add(closing(request))
            self.answers.pop(slot, None)

    def respond(self, id: str, value: Any, convert: Convert) -> None:
        stored = read_request(self._record_store, id)
        stored.refuse_if_settled()
        slot = stored.record.slot
        if self._asked.get(slot) != id:
            raise NotFoundError(f"Request {id} is not open in run {self._run}.")
        tree = convert(slot, value)
        store_answer(self._record_store, stored, tree, checked=True)
        self.answers[slot] = tree

    def collect(self, writer: Writer, document: CheckpointDocument, convert: Convert) -> None:
        """Take in the answers that other processes stored."""
        for slot in [slot for slot in document["requests"] if slot in self._asked and slot not in self.answers]:
            stored = read_request(self._record_store, self._asked[slot])
            if (answer := stored.answer) is None:
                continue
            try:
                self.answers[slot] = answer.value if answer.checked else convert(slot, Codec().decode(answer.value))
            except ValueRefused as error:
                writer.add(refusal(stored, storable_text(str(error))))
                writer.flush()
