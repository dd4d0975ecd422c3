"""Reads and writes the record of calls of a history tree, for one branch."""

import hashlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Container, Iterable, Sequence

from msgspec.structs import replace

from stepscope.errors import RecordConflict
from stepscope.history.call_records import AttemptRecord, CacheRecord, OutcomeRecord, RepeatRecord, TurnRecord
from stepscope.history.effects import (
    PRIVATE_SOURCES,
    Attempt,
    attempt_key,
    call_of,
    calls_in,
    find_attempt,
    may_repeat,
    read_attempts,
    series_of,
)
from stepscope.history.ids import number_key, request_id
from stepscope.history.marks import branch_subject
from stepscope.history.packing import Packer
from stepscope.history.record_store import record_of
from stepscope.history.records import STORE, CallKind, FailureFrame, Redo, RequestRecord, Status
from stepscope.history.requests import StoredRequest, read_requests
from stepscope.history.runs import read_run
from stepscope.history.store import Record
from stepscope.history.writer import Writer
from stepscope.runtime.calls.caller import Caller
from stepscope.runtime.calls.numbering import CallNumbering
from stepscope.runtime.calls.request import CallCounts, CallSite
from stepscope.runtime.position import Position
from stepscope.values.codec import Codec
from stepscope.values.tree import Tree

RECORDING_VARIABLE = "STEPSCOPE_RECORD_CALLS"

FramesOf = Callable[[BaseException], list[FailureFrame]]


def is_recording_on() -> bool:
    return os.environ.get(RECORDING_VARIABLE, "").strip().lower() not in ("0", "false", "no", "off")


class CallJournal:
    """One branch's view of its tree's recorded calls. Its writes go straight to the store, from any thread."""

    def __init__(self, writer: Writer, root: str, redo: Redo, origin_run: str = "") -> None:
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
        self._origin_run = origin_run
        self._writer = writer
        self._packer = Packer()
        self._packing = threading.Lock()
        self.intercepts = False
        """Whether the calls of unmodified code are recorded, which only the debugger does."""
        self._frames_of: FramesOf | None = None
        self.used_replacements: set[str] = set()
        self.stand_in: Callable[[CallNumbering, Codec, CallSite], Caller] | None = None
        """Makes the callers of a branch that exists only to send a request again."""

    def begin_intercepting(self, frames_of: FramesOf) -> None:
        self.intercepts = not self.redo.unrecorded and is_recording_on()
        self._frames_of = frames_of

    def frames_to_keep(self, error: BaseException) -> list[FailureFrame]:
        """Of a call that raised."""
        return self._frames_of(error) if self._frames_of and self.intercepts else []

    @property
    def is_released(self) -> bool:
        """Whether the branch's run was closed, or has gone on to another branch."""
        return self._writer.is_released or self._writer.branch != self.branch

    def catch_up(self, made: Sequence[Tree]) -> None:
        """`made` is the branch's list of calls, which only grows."""
        new = made[self._counted :]
        self._counted = len(made)
        for entry, call in zip(new, calls_in(new), strict=True):
            self.counts.count(call, type(entry) is list)

    def is_own(self, attempt: Attempt) -> bool:
        return attempt.record.branch == self._subject

    def is_doubted(self, attempt: Attempt) -> bool:
        """Whether a person has gone back to decide on this call again, so that its result is only offered."""
        return attempt.call in self.redo.doubted and not self.is_own(attempt)

    def redoes(self, call: str, kind: CallKind, *, is_model_call: bool = False) -> bool:
        return self.redo.includes(call, kind, is_model_call=is_model_call)

    def attempts(self, call: str) -> list[Attempt]:
        return read_attempts(self.record_store, self.root, call)

    def outcome(self, key: str) -> OutcomeRecord | None:
        return self.record_store.get(OutcomeRecord, self.root, key)

    def relevant(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """Those that count for this branch. The one to reuse comes last."""
        return sorted((each for each in attempts if self.is_own(each) or self._is_shared(each)), key=self._rank)

    def _is_shared(self, attempt: Attempt) -> bool:
        if attempt.key in self.redo.kept and attempt.call not in (*self.redo.calls, *self.redo.reopened):
            return True
        if attempt.outcome is not None and attempt.outcome.source in PRIVATE_SOURCES:
            return False
        return not self.redoes(attempt.call, attempt.record.how, is_model_call=attempt.record.is_model_call)

    def _rank(self, attempt: Attempt) -> tuple[bool, ...]:
        """A trial's samples, and results that came of a replacement, take the place of no other run's."""
        record = attempt.record
        is_sample = record.in_trial and record.is_model_call and record.branch.partition("-")[0] != self._origin_run
        return self.is_own(attempt), attempt.key in self.redo.kept, not (is_sample or record.reopened)

    def may_repeat(self, key: str) -> bool:
        return may_repeat(self.record_store, self.root, key)

    def allow_repeat(self, key: str) -> None:
        self.record_store.call(self.record_store.store.append, [record_of(self.root, key, RepeatRecord())], {}, None)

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
                relevant_attempts = [
                    each
                    for each in self.relevant(self.attempts(other))
                    if not (each.record.role and self.may_repeat(each.key))
                ]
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
        nonce = secrets.token_hex(4)
        return replace(record, branch=self._subject, at=time.time(), nonce=nonce, in_trial=self.redo.is_trial)

    def _records(self, key: str, attempt: AttemptRecord | None, outcome: OutcomeRecord | None) -> list[Record]:
        packer = self._packer
        records = []
        if attempt is not None:
            pack = packer.pack_request if attempt.is_model_call else packer.pack
            arguments = replace(attempt, args=pack(attempt.args), kwargs=pack(attempt.kwargs))
            arguments.reopened = call_of(key) in self.redo.reopened
            records.append(record_of(self.root, key, arguments))
        if outcome is not None:
            packed = replace(outcome, result=packer.pack(outcome.result), details=packer.pack(outcome.details))
            records.append(record_of(self.root, key, packed))
        return records

    def _append(self, key: str, attempt: AttemptRecord | None, outcome: OutcomeRecord | None, *, synced: bool) -> bool:
        """False if another run was first. What is written without a lease survives a power cut."""
        is_paid_for = attempt is not None and attempt.role == "model" and self.is_released
        lease = None if synced or is_paid_for else self.lease
        with self._packing:
            try:
                records = self._records(key, attempt, outcome)
                self.record_store.call(self.record_store.store.append, records, self._packer.take_blobs(), lease)
            except BaseException as error:
                self._packer = Packer()  # the old one takes its blobs for stored
                if isinstance(error, RecordConflict):
                    return False
                raise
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

    def add_replacement(self, original: Attempt, outcome: OutcomeRecord) -> None:
        self.add(original.call, len(self.attempts(original.call)), self.stamped(original.record), outcome)

    def unused_replacements(self, position: Position, *, has_ended: bool) -> list[str]:
        """A sentence for each replaced call that the branch should have made by now, and has not."""
        due = [each for each in self.redo.replaced if has_ended or position.step >= each.step]
        if any(each.call not in self.used_replacements for each in due):  # an earlier owner may have used it
            self.used_replacements.update(calls_in(position.document["made"]))
        return [
            f"The replacement for {each.name} has not been used: the run has not made that call of step {each.step} "
            "with the same arguments."
            for each in due
            if each.call not in self.used_replacements
        ]

    def adopt(self, attempt: Attempt, step: int, *, may_repeat: bool) -> None:
        """Add an attempt that has ended in another journal. That needs no lease, as it has happened already."""
        record = replace(attempt.record, branch=self._subject, step=step)
        number = 0
        while not self._append(attempt_key(attempt.call, number), record, attempt.outcome, synced=True):
            number += 1
        if may_repeat:
            self.allow_repeat(attempt_key(attempt.call, number))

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
