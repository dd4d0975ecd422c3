"""The recorded calls of a history tree: which a branch made or reused, and which lie ahead of a checkpoint."""

from collections.abc import Iterator

from stepscope.errors import DamagedError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord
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
from stepscope.history.records import CallKind, RecordPart
from stepscope.history.store import Record

_PAGE = 2000


class _AttemptStart(RecordPart):
    """The part of an attempt that can be read without its blobs."""

    how: CallKind
    branch: str
    step: int


class _AttemptEnd(RecordPart):
    status: str
    source: str = "call"


class CallIndex:
    """An index of the recorded calls of one history tree.

    It holds little more than each attempt's key, and reads the rest when it is asked for.
    """

    def __init__(self, record_store: RecordStore, root: str) -> None:
        self._record_store = record_store
        self._root = root
        self.begun: dict[str, _AttemptStart] = {}
        """In the order in which they were stored."""
        self._ended: dict[str, _AttemptEnd] = {}
        records = [*self._all(AttemptRecord), *self._all(OutcomeRecord)]
        for record in sorted(records, key=lambda record: record.position):
            self.add_record(record)

    def _all(self, cls: type[AttemptRecord | OutcomeRecord]) -> Iterator[Record]:
        first = ""
        while page := self._record_store.raw(cls, self._root, first=first, limit=_PAGE):
            yield from page
            first = page[-1].key + "~"

    def add_record(self, record: Record) -> None:
        """A damaged record is left for the row that needs it to report."""
        if record.kind == AttemptRecord.kind:
            begun = self._record_store.open_each(_AttemptStart, [record], unpack=False)[0]
            if not isinstance(begun, DamagedError):
                self.begun[record.key] = begun
        elif record.kind == OutcomeRecord.kind:
            ended = self._record_store.open_each(_AttemptEnd, [record], unpack=False)[0]
            if not isinstance(ended, DamagedError):
                self._ended[record.key] = ended

    def attempt(self, key: str) -> Attempt:
        return read_attempt(self._record_store, self._root, key)

    def calls_around(self, call: str) -> list[str]:
        """Those within which it was made."""
        attempts = read_attempts(self._record_store, self._root, call)[:1]
        return [outer.call for each in attempts for outer in enclosing_calls(self._record_store, self._root, each)]

    def is_done(self, key: str) -> bool:
        return key in self._ended and self._ended[key].status == "done"

    def ahead_of(self, checkpoint: CheckpointData) -> list[str]:
        """The attempts of effects that happened, or may have, and that the checkpoint's branch has yet to make."""
        effects = [key for key, begun in self.begun.items() if begun.how == "effect"]
        made = set(calls_in(checkpoint.document["made"])) if effects else set()
        done: dict[str, str] = {}
        last: dict[str, str] = {}
        for key in effects:
            ended = self._ended.get(key)
            if call_of(key) not in made and not (ended and ended.source in PRIVATE_SOURCES):
                last[call_of(key)] = key
                if ended and ended.status == "done":
                    done[call_of(key)] = key
        return [
            done.get(call, key)
            for call, key in last.items()
            if call in done or key not in self._ended or self._ended[key].status == "unknown"
        ]
