"""The recorded calls of a history tree: which a branch made or reused, and which lie ahead of a checkpoint."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from stepscope.errors import DamagedError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord, RepeatRecord
from stepscope.history.document import CheckpointData
from stepscope.history.effects import (
    PRIVATE_SOURCES,
    Attempt,
    call_of,
    calls_in,
    enclosing_calls,
    read_attempt,
    read_attempts,
)
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Body, CallKind, CallRole, RecordPart
from stepscope.history.store import Record
from stepscope.values.tree import PAYLOAD, Tree, tag_of

B = TypeVar("B", bound=Body)

_PAGE = 2000
_REMEMBERED_OUTLINES = 2000


class AttemptStart(RecordPart):
    """The part of an attempt that can be read without its blobs."""

    executor: str
    name: str
    how: CallKind
    branch: str
    step: int
    role: CallRole = ""
    api: str = ""

    @property
    def is_in_a_step(self) -> bool:
        return bool(self.executor) and self.step > 0

    @property
    def is_model_call(self) -> bool:
        return self.role == "model" or (self.how, self.name) == ("cached", "model")


class _AttemptEnd(RecordPart):
    status: str
    source: str = "call"


class CallIndex:
    """An index of the recorded calls of one history tree.

    It holds little more than each attempt's key, and reads the rest when it is asked for.
    """

    def __init__(self, record_store: RecordStore, root: str) -> None:
        self._record_store = record_store
        self.root = root
        self.begun: dict[str, AttemptStart] = {}
        """In the order in which they were stored."""
        self.model_calls: list[str] = []
        self.has_more_than_values = False
        self._by_branch: dict[str, list[str]] = {}
        self._ended: dict[str, _AttemptEnd] = {}
        self._repeatable = {record.key for record in self._all(RepeatRecord)}
        self._outlines: dict[str, Attempt] = {}
        self._add_attempts(sorted(self._all(AttemptRecord), key=lambda record: record.position))
        self._add_outcomes(list(self._all(OutcomeRecord)))

    def _all(self, cls: type[Body]) -> Iterator[Record]:
        first = ""
        while page := self._record_store.raw(cls, self.root, first=first, limit=_PAGE):
            yield from page
            first = page[-1].key + "~"

    def add_record(self, record: Record) -> None:
        """A damaged record is left for the row that needs it to report."""
        if record.kind == AttemptRecord.kind:
            self._add_attempts([record])
        elif record.kind == OutcomeRecord.kind:
            self._add_outcomes([record])
        elif record.kind == RepeatRecord.kind:
            self._repeatable.add(record.key)

    def _add_attempts(self, records: list[Record]) -> None:
        bodies = self._record_store.open_each(AttemptStart, records, unpack=False)
        for record, begun in zip(records, bodies, strict=True):
            if not isinstance(begun, DamagedError) and record.key not in self.begun:
                self.begun[record.key] = begun
                self._by_branch.setdefault(begun.branch, []).append(record.key)
                self.has_more_than_values |= begun.how != "value"
                if begun.is_model_call:
                    self.model_calls.append(record.key)

    def _add_outcomes(self, records: list[Record]) -> None:
        bodies = self._record_store.open_each(_AttemptEnd, records, unpack=False)
        for record, ended in zip(records, bodies, strict=True):
            if not isinstance(ended, DamagedError):
                self._ended[record.key] = ended

    def made_on(self, branch: str) -> Sequence[str]:
        """A branch's own attempts, in the order in which they were stored."""
        return self._by_branch.get(branch, ())

    def calls_around(self, call: str) -> list[str]:
        """Those within which it was made."""
        attempts = read_attempts(self._record_store, self.root, call)[:1]
        return [outer.call for each in attempts for outer in enclosing_calls(self._record_store, self.root, each)]

    def has_ended(self, key: str) -> bool:
        return key in self._ended

    def is_done(self, key: str) -> bool:
        return key in self._ended and self._ended[key].status == "done"

    def source_of(self, key: str) -> str:
        """As in OutcomeRecord."""
        return self._ended[key].source if key in self._ended else "call"

    def is_model_call(self, key: str) -> bool:
        return key in self.begun and self.begun[key].is_model_call

    def is_value(self, key: str) -> bool:
        """Whether it is a time, a random number or an id."""
        return key in self.begun and self.begun[key].how == "value"

    def attempt(self, key: str) -> Attempt:
        return read_attempt(self._record_store, self.root, key)

    def outline(self, key: str) -> Attempt:
        """An attempt with its name, times and tokens, but neither arguments nor result, so that it is quick to read."""
        if key in self._outlines:
            return self._outlines[key]
        outline = self._read_outline(key)
        if outline.outcome is not None:
            if len(self._outlines) > _REMEMBERED_OUTLINES:
                self._outlines.clear()
            self._outlines[key] = outline
        return outline

    def outline_with_result(self, key: str) -> Attempt:
        return self.outline(key)._replace(outcome=self._record_store.get(OutcomeRecord, self.root, key))

    def _read_outline(self, key: str) -> Attempt:
        record = self._packed(AttemptRecord, key)
        if record is None:
            return self.attempt(key)  # which says that it is missing
        outcome = self._packed(OutcomeRecord, key)
        kwargs = {}
        if self.is_model_call(key):
            kwargs = self._fields(record.kwargs)
            if "request" in kwargs and not record.role:
                kwargs["request"] = {"model": self._fields(kwargs["request"]).get("model")}
            elif "request" in kwargs:
                kwargs["request"] = {}
        if outcome is not None and outcome.usage is None and self.is_model_call(key):
            outcome = self._record_store.get(OutcomeRecord, self.root, key)  # the tokens are in the response
        elif outcome is not None:
            outcome = replace(outcome, result=None, details=None)
        return Attempt(key, replace(record, args=[], kwargs=kwargs), outcome)

    def _packed(self, cls: type[B], key: str) -> B | None:
        records = self._record_store.raw(cls, self.root, first=key, last=key)
        for body in self._record_store.open_each(cls, records, unpack=False):
            if isinstance(body, DamagedError):
                raise body
            return body
        return None

    def _fields(self, packed: Tree) -> dict[str, Tree]:
        """The fields of a packed dict. Their values stay packed."""
        if type(packed) is not dict:
            return {}
        if tag_of(packed) != "blobs":
            return dict(packed)
        fields: dict[str, Tree] = {}
        for body in self._record_store.blobs(packed[PAYLOAD]).values():
            fields |= self._fields(msgspec.json.decode(body))
        return fields

    def repeated_after(self, checkpoint: CheckpointData) -> list[str]:
        """The names of the tools that steered the workflow or ran an agent, and that a branch from there runs again."""
        repeated = [key for key, begun in self.begun.items() if key in self._repeatable and begun.is_in_a_step]
        made = set(calls_in(checkpoint.document["made"])) if repeated else set()
        return sorted({self.begun[key].name for key in repeated if call_of(key) not in made})

    def ahead_of(self, checkpoint: CheckpointData) -> list[str]:
        """The attempts of effects that happened, or may have, and that the checkpoint's branch has yet to make.

        A tool that steers the workflow is not among them, since it runs again whatever the user chooses.
        Nor is one that was called before step 0, or by a script outside its graphs, since no fork comes to it.
        """
        of_executors = (key for key, begun in self.begun.items() if begun.how == "effect" and begun.is_in_a_step)
        effects = [key for key in of_executors if key not in self._repeatable]
        made = set(calls_in(checkpoint.document["made"])) if effects else set()
        done: dict[str, str] = {}
        last: dict[str, str] = {}
        for key in effects:
            if call_of(key) not in made and self.source_of(key) not in PRIVATE_SOURCES:
                last[call_of(key)] = key
                if self.is_done(key):
                    done[call_of(key)] = key
        return [
            done.get(call, key)
            for call, key in last.items()
            if call in done or key not in self._ended or self._ended[key].status == "unknown"
        ]
