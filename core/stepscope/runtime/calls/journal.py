"""Reads and writes the record of calls of a history tree, for one branch."""

import hashlib
import secrets
import time
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from stepscope.errors import RecordConflict, StepscopeError
from stepscope.history.effects import (
    PRIVATE_SOURCES,
    Attempt,
    attempt_key,
    call_of,
    calls_in,
    find_attempt,
    read_attempts,
    series_of,
)
from stepscope.history.ids import number_key, request_id
from stepscope.history.marks import branch_subject
from stepscope.history.packing import Packer
from stepscope.history.record_store import record_of
from stepscope.history.records import (
    STORE,
    AttemptRecord,
    CacheRecord,
    CallKind,
    OutcomeRecord,
    Redo,
    RequestRecord,
    Status,
    TurnRecord,
)
from stepscope.history.requests import StoredRequest, read_requests
from stepscope.history.runs import read_run
from stepscope.history.store import Record
from stepscope.history.writer import Writer
from stepscope.runtime.calls.caller import CallCounts
from stepscope.values.tree import Tree, storable_text


class CallJournal:
    """One branch's view of its tree's recorded calls. Its writes go straight to the store, from any thread."""

    def __init__(self, writer: Writer, root: str, redo: Redo) -> None:
        self.record_store = writer.record_store
        self.root = root
        self.lease = writer.lease
        self.redo = redo
        self.run = writer.run
        self.branch = writer.branch
        self.in_progress: set[str] = set()
        self._subject = branch_subject(writer.run, writer.branch)
        self.counts = CallCounts()
        self._counted = 0

    def catch_up(self, made: Sequence[Tree]) -> None:
        """`made` is the branch's list of calls, which only grows."""
        new = made[self._counted :]
        self._counted = len(made)
        for entry, call in zip(new, calls_in(new), strict=True):
            self.counts.count(call, type(entry) is list)

    def is_own(self, attempt: Attempt) -> bool:
        return attempt.record.branch == self._subject

    def redoes(self, call: str, kind: CallKind) -> bool:
        redo = self.redo
        return redo.what == "all" or (redo.what == "reads" and kind in ("read", "cached")) or call in redo.calls

    def attempts(self, call: str) -> list[Attempt]:
        return read_attempts(self.record_store, self.root, call)

    def outcome(self, key: str) -> OutcomeRecord | None:
        return self.record_store.get(OutcomeRecord, self.root, key)

    def relevant(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """Those that count for this branch, its own last."""
        relevant = [
            each
            for each in attempts
            if self.is_own(each)
            or not (
                self.redoes(each.call, each.record.how) or (each.outcome and each.outcome.source in PRIVATE_SOURCES)
            )
        ]
        return sorted(relevant, key=self.is_own)

    def is_in_progress(self, attempt: Attempt) -> bool:
        """In this run, or in another of the tree that is running now."""
        run = attempt.record.branch.partition("-")[0]
        if attempt.outcome is not None or run == self.run:
            return attempt.outcome is None and attempt.key in self.in_progress
        if not self.record_store.call(self.record_store.store.is_leased, run):
            return False
        other = read_run(self.record_store, run)
        is_there = (branch_subject(run, other.branch), other.step + 1) == (attempt.record.branch, attempt.record.step)
        has_stopped_since = other.last_status is not None and other.last_status.at > attempt.record.at
        return is_there and other.status is Status.RUNNING and not has_stopped_since

    def key_for(self, call: str, relevant_attempts: Sequence[Attempt]) -> str:
        known = [each.record.key for each in relevant_attempts if each.record.key]
        redone_by = self._subject if self.redoes(call, "effect") else ""
        if known:
            return known[-1]
        return hashlib.sha256(f"{self.root} {call} {redone_by}".encode()).hexdigest()[:32]

    def conflicts(self, call: str, turn: int, tried: Container[str]) -> list[Attempt]:
        """The other calls that the tree has made in this one's turn, and that this branch has not."""
        found = []
        prefix = f"{series_of(call)}-{number_key(turn)}-"
        for record in self.record_store.raw(TurnRecord, self.root, first=prefix, last=prefix + "~"):
            other = record.key.removeprefix(prefix)
            stem, _, ordinal = other.partition("-")
            if other != call and other not in tried and int(ordinal) >= self.counts.equal.get(stem, 0):
                relevant_attempts = self.relevant(self.attempts(other))
                done = [each for each in relevant_attempts if each.is_done]
                # A repeat with the same key that was refused says nothing about the attempt before it.
                repeated = [each for each in relevant_attempts if each.is_unsettled and each.record.keyed]
                last = (done or repeated or relevant_attempts)[-1] if relevant_attempts else None
                if last and (done or last.is_unsettled) and not (last.outcome and last.outcome.source == "skipped"):
                    found.append(last)
        return sorted(found, key=lambda each: each.record.at)

    def request(self, slot: str) -> StoredRequest | None:
        return next(iter(read_requests(self.record_store, self.run, request_id(self.run, self.branch, slot))), None)

    def has_asked(self, slots: str) -> bool:
        prefix = request_id(self.run, self.branch, slots)
        return bool(self.record_store.raw(RequestRecord, self.run, first=prefix, last=prefix + "~", limit=1))

    def stamped(self, record: AttemptRecord) -> AttemptRecord:
        """The nonce makes two writers of one attempt conflict, even if the clock is frozen."""
        return replace(record, branch=self._subject, at=time.time(), nonce=secrets.token_hex(4))

    def _records(
        self, packer: Packer, key: str, attempt: AttemptRecord | None, outcome: OutcomeRecord | None
    ) -> list[Record]:
        bodies = (
            attempt and replace(attempt, args=packer.pack(attempt.args), kwargs=packer.pack(attempt.kwargs)),
            outcome and replace(outcome, result=packer.pack(outcome.result)),
        )
        return [record_of(self.root, key, body) for body in bodies if body is not None]

    def _append(self, key: str, attempt: AttemptRecord | None, outcome: OutcomeRecord | None, *, synced: bool) -> bool:
        """False if another run was first. What is written without a lease survives a power cut."""
        packer = Packer()
        records = self._records(packer, key, attempt, outcome)
        try:
            lease = None if synced else self.lease
            self.record_store.call(self.record_store.store.append, records, packer.take_blobs(), lease)
        except RecordConflict:
            return False
        return True

    def record_intent(self, key: str, attempt: AttemptRecord, turn: int, outcome: OutcomeRecord | None = None) -> bool:
        """The first write needs the lease, so that a former owner makes no call."""
        call = call_of(key)
        marker = record_of(self.root, f"{series_of(call)}-{number_key(turn)}-{call}", TurnRecord())
        self.record_store.call(self.record_store.store.append, [marker], {}, self.lease)
        return self._append(key, attempt, outcome, synced=True)

    def record_outcome(self, key: str, outcome: OutcomeRecord) -> None:
        """What happened is worth keeping even if the run has been abandoned meanwhile."""
        self._append(key, None, outcome, synced=True)

    def add(self, call: str, number: int, attempt: AttemptRecord, outcome: OutcomeRecord) -> str:
        """A read, whose attempt is only recorded once it is over."""
        while not self._append(attempt_key(call, number), attempt, outcome, synced=False):
            number += 1
        return attempt_key(call, number)

    def add_typed(self, call: str, text: str) -> None:
        earlier = self.attempts(call)
        if not earlier:
            raise StepscopeError(f"The history of run {self.root} has no call {call}.")
        outcome = OutcomeRecord("done", time.time(), storable_text(text), source="typed")
        self.add(call, len(earlier), self.stamped(earlier[-1].record), outcome)

    def cached(self, entry: str) -> Attempt | None:
        """The attempt with the newest result that any run of the store has had for a request."""
        found = self.record_store.read(CacheRecord, STORE, first=f"{entry}-", last=f"{entry}-~", limit=1, reverse=True)
        if not found:
            return None
        _, newest = found[0]
        return find_attempt(self.record_store, newest.root, newest.attempt)

    def add_to_cache(self, entry: str, attempt: str) -> None:
        position = self.record_store.call(self.record_store.store.cursor)
        record = record_of(STORE, f"{entry}-{position:015}-{self.run}", CacheRecord(self.root, attempt))
        self.record_store.call(self.record_store.store.append, [record], {}, self.lease)
