"""The open requests of a live run, and the answers that wait for the next step."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from stepscope.engine.plan import Answer
from stepscope.errors import NotFoundError, ValueRefused
from stepscope.graph.ports import RequestPort, answer_type
from stepscope.graph.program import Program
from stepscope.history.checkpoint import Request
from stepscope.history.effects import doubt_slots
from stepscope.history.record_store import RecordStore
from stepscope.history.records import AnswerRecord, RequestRecord, request_id
from stepscope.history.requests import StoredRequest, read_request, read_requests, refusal, store_answer
from stepscope.history.writer import Writer
from stepscope.runtime.calls.doubts import Doubt, checked_decision
from stepscope.runtime.events import Event, RequestInfo
from stepscope.values.annotations import label, matches
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree, storable_text

_LOOK_EVERY_SECONDS = 0.05


class Desk:
    """Serves one branch."""

    def __init__(self, program: Program, record_store: RecordStore, run: str, emit: Callable[[Event], None]) -> None:
        self._program = program
        self._record_store = record_store
        self._run = run
        self._emit = emit
        self._open: dict[str, tuple[str, Tree]] = {}
        self._answers: dict[str, Tree] = {}
        self._doubts: dict[str, Schema] = {}
        """Those of the open requests that are about a call. The call itself looks their answers up."""
        self.taken_in_doubt: dict[int, list[str]] = {}
        """The answers that the step after this one began with, if it had doubts. More would reorder its calls."""
        self._unannounced: list[str] = []
        self._cursor = 0
        self._looked = 0.0

    def _port(self, path: str) -> RequestPort:
        port = self._program.nodes[path]
        assert isinstance(port, RequestPort)
        return port

    def is_unanswered(self, id: str) -> bool:
        return id in self._open and id not in self._answers

    @property
    def has_answers(self) -> bool:
        return bool(self._answers)

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._doubts) and not self._doubts.keys() <= self._answers.keys()

    @property
    def has_requests(self) -> bool:
        return bool(self._open)

    def _request(self, id: str) -> Request:
        asked = self._open[id][1]
        return Request(id, asked["port"], self._program.codec.decode(asked["data"], lenient=id in self._doubts))

    def unanswered(self) -> list[Request]:
        return [self._request(id) for id in self._open if id not in self._answers]

    def _track(self, writer: Writer, slot: str, asked: Tree) -> str:
        if not self._open:
            self._cursor = self._record_store.call(self._record_store.store.cursor)
        id = request_id(self._run, writer.branch, slot)
        self._open[id] = slot, asked
        self._unannounced.append(id)
        return id

    def ask(self, writer: Writer, slot: str, asked: Tree) -> None:
        """Queue a new request with the writer. `announce` once it is stored."""
        self._track(writer, slot, asked)
        schema = answer_type(self._port(asked["port"])).schema
        writer.add_request(slot, RequestRecord(asked["port"], slot, asked["data"], schema, time.time()))

    def take_over(self, writer: Writer, slot: str, asked: Tree) -> None:
        """Go on with a request that an earlier owner asked."""
        self._consider(writer, read_request(self._record_store, self._track(writer, slot, asked)))

    def _track_doubt(self, writer: Writer, request: RequestRecord) -> str:
        id = self._track(writer, request.slot, {"port": request.port, "data": request.data})
        self._doubts[id] = request.schema
        return id

    def ask_about(self, writer: Writer, doubts: Iterable[Doubt]) -> None:
        for request in {doubt.slot: doubt.as_request(time.time()) for doubt in doubts}.values():
            if stored := read_requests(self._record_store, self._run, self._track_doubt(writer, request)):
                self._consider(writer, stored[0])  # it was reopened, and may have been answered since
            else:
                writer.add_request(request.slot, request)
        writer.flush()
        self.announce()

    def take_over_doubts(self, writer: Writer, step: int) -> None:
        prefix = request_id(self._run, writer.branch, doubt_slots(step))
        moments = []
        for record in self._record_store.raw(RequestRecord, self._run, first=prefix, last=prefix + "~"):
            moments.append((stored := read_request(self._record_store, record.key)).record.at)
            if stored.is_open:
                self._consider(writer, read_request(self._record_store, self._track_doubt(writer, stored.record)))
        if moments:
            given = (
                (id, read_request(self._record_store, id).answer) for id in self._answers if id not in self._doubts
            )
            self.taken_in_doubt = {step: [id for id, answer in given if answer and answer.at <= min(moments)]}

    def forget_doubts(self) -> None:
        while self._doubts:
            id = self._doubts.popitem()[0]
            del self._open[id], self._answers[id]

    def announce(self) -> None:
        ids = self._unannounced
        self._unannounced = []
        for id in dict.fromkeys(ids):
            if self.is_unanswered(id):
                self._emit(RequestInfo(self._request(id)))

    def withdraw_unannounced(self) -> None:
        while self._unannounced:
            self._open.pop(self._unannounced.pop(), None)

    def respond(self, id: str, value: Any) -> None:
        stored = read_request(self._record_store, id)
        stored.refuse_if_settled()
        if id not in self._open:
            raise NotFoundError(f"Request {id} is not open in run {self._run}.")
        if id in self._doubts:
            tree = checked_decision(self._program.codec, value, self._doubts[id])
        else:
            tree = self._converted(self._open[id][1]["port"], value)
        store_answer(self._record_store, stored, tree, checked=True)
        self._answers[id] = tree

    def _converted(self, port: str, value: Any) -> Tree:
        try:
            converted = answer_type(self._port(port)).convert(value)
        except ValueRefused as error:
            raise ValueRefused(f"The answer to {port} does not fit. {error}") from None
        return self._program.codec.encode(converted, f"The answer to {port}")

    def collect(self, writer: Writer, *, idle: bool) -> None:
        """Take in the answers that other processes stored. A busy run looks only now and then."""
        if len(self._answers) == len(self._open) or (
            not idle and time.monotonic() - self._looked < _LOOK_EVERY_SECONDS
        ):
            return
        self._looked = time.monotonic()
        for record in self._record_store.everything(self._cursor):
            self._cursor = record.position
            if record.kind == AnswerRecord.kind and self.is_unanswered(id := record.key.rpartition("_")[0]):
                self._consider(writer, read_request(self._record_store, id))
        self.announce()

    def _consider(self, writer: Writer, stored: StoredRequest) -> None:
        if stored.answer is None:
            return
        if stored.id in self._doubts:
            self._answers[stored.id] = stored.answer.value
            return
        port = self._open[stored.id][1]["port"]
        try:
            value = self._program.codec.decode(stored.answer.value)
            if stored.answer.checked and not matches(value, self._port(port).response):
                raise ValueRefused(f"{port} now takes {label(self._port(port).response)} as its answer.")
            self._answers[stored.id] = stored.answer.value if stored.answer.checked else self._converted(port, value)
        except ValueRefused as error:
            writer.add(refusal(stored, storable_text(str(error))))
            writer.flush()
            self._unannounced.append(stored.id)

    def answers(self, only: list[str] | None = None) -> list[Answer]:
        """In the order in which they were asked for."""
        if not self._answers:
            return []
        wanted = self._answers.keys() if only is None else self._answers.keys() & only
        return [Answer(id, slot, self._answers[id]) for id, (slot, _) in self._open.items() if id in wanted]

    def delivered(self, answer: Answer) -> None:
        del self._open[answer.request], self._answers[answer.request]
