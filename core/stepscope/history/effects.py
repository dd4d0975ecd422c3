"""Calls to the outside world, as history keeps them. They belong to a history tree, under the id of its first run."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from stepscope.errors import DamagedError, StepscopeError
from stepscope.history.call_records import AttemptRecord, OutcomeRecord, RepeatRecord, TurnRecord
from stepscope.history.document import CheckpointDocument
from stepscope.history.record_store import RecordStore
from stepscope.history.records import ContentRecord, HandlerCall, RecordPart, Redo
from stepscope.history.store import Record
from stepscope.history.trials import TRIAL_KINDS
from stepscope.values.tree import Tree, dumps, tag_of

REPLACING_SOURCES = ("typed", "resent")
PRIVATE_SOURCES = (*REPLACING_SOURCES, "skipped")
"""An outcome from these counts only on its own branch."""

_TREE_KINDS = (AttemptRecord.kind, OutcomeRecord.kind, TurnRecord.kind, RepeatRecord.kind, ContentRecord.kind)
_SERIES_DIGITS = 8
_REQUEST_DIGITS = 24


class ReuseOptions(msgspec.Struct, frozen=True):
    """The options for what a new branch does about the calls that its tree has already made."""

    redo: Redo = Redo()
    typed: dict[str, str] = {}
    """By call: text that a person typed in place of its result."""
    resent: dict[str, OutcomeRecord] = {}
    """By call: the answer to an edited request, which a person took in place of its own."""


REUSE = ReuseOptions()
_MODES: dict[str, Literal["none", "reads", "all"]] = {"reuse": "none", "refresh": "reads", "redo": "all"}


def parse_reuse_options(name: str) -> ReuseOptions:
    if not isinstance(name, str) or name not in _MODES:
        raise StepscopeError(f"effects must be 'reuse', 'refresh' or 'redo', not {name!r}.")
    return ReuseOptions(Redo(_MODES[name]))


def _with_sorted_keys(tree: Tree) -> Tree:
    if type(tree) is list:
        return [_with_sorted_keys(item) for item in tree]
    if type(tree) is not dict:
        return tree
    fields = {key: _with_sorted_keys(tree[key]) for key in sorted(tree)}
    if tag_of(tree) == "dict":
        fields["v"].sort(key=dumps)
    return fields


def series_id(executor: str, name: str) -> str:
    """The id that all of an executor's calls of one name share."""
    return hashlib.sha256(dumps([executor, name])).hexdigest()[:_SERIES_DIGITS]


def series_name(role: str, name: str) -> str:
    """A tool and an effect of one name are different series."""
    return f"{role} {name}" if role else name


def request_hash(name: str, args: Tree, kwargs: Tree) -> str:
    return hashlib.sha256(dumps([name, _with_sorted_keys(args), _with_sorted_keys(kwargs)])).hexdigest()[
        :_REQUEST_DIGITS
    ]


def identity_hash(identity: Tree) -> str:
    """As `request_hash`, but quick enough for a whole conversation at each call."""
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:_REQUEST_DIGITS]


def series_of(call: str) -> str:
    """A call's id is its series, the hash of its request, a dash, and how many equal calls came before it."""
    return call[:_SERIES_DIGITS]


def attempt_key(call: str, number: int) -> str:
    return f"{call}-{number:06}"


def call_of(attempt: str) -> str:
    return attempt.rpartition("-")[0]


def doubt_slots(step: int) -> str:
    """What the slots of the requests about calls in the step after `step` begin with."""
    return f"{step + 1}.c"


class Attempt(NamedTuple):
    """One attempt at a recorded call, with its outcome if that is stored."""

    key: str
    record: AttemptRecord
    outcome: OutcomeRecord | None

    @property
    def call(self) -> str:
        return call_of(self.key)

    @property
    def is_done(self) -> bool:
        return self.outcome is not None and self.outcome.status == "done"

    @property
    def is_replacement(self) -> bool:
        return self.outcome is not None and self.outcome.source in REPLACING_SOURCES

    @property
    def is_unsettled(self) -> bool:
        """Nobody knows whether it took effect, or it is still under way."""
        return self.outcome is None or self.outcome.status == "unknown"


def read_attempts(record_store: RecordStore, root: str, call: str) -> list[Attempt]:
    """The attempts at one call, oldest first."""
    bounds = {"first": f"{call}-", "last": f"{call}-~"}
    attempts = record_store.read(AttemptRecord, root, **bounds)
    outcomes = {record.key: body for record, body in record_store.read(OutcomeRecord, root, **bounds)}
    # An outcome is never stored before its attempt. Without this, a call whose attempt was lost would be made again.
    for key in outcomes.keys() - {record.key for record, _ in attempts}:
        read_attempt(record_store, root, key)  # it is there if another run has just made it
    return [Attempt(record.key, body, outcomes.get(record.key)) for record, body in attempts]


class AttemptMaker(RecordPart):
    """The part of an AttemptRecord that says where in a run it was made. It can be read without blobs."""

    step: int
    strand: str = ""


def read_makers(record_store: RecordStore, root: str, call: str) -> dict[str, AttemptMaker]:
    """By attempt, oldest first. A damaged one is left for `read_attempts` to report."""
    records = record_store.raw(AttemptRecord, root, first=f"{call}-", last=f"{call}-~")
    makers = zip(records, record_store.open_each(AttemptMaker, records, unpack=False), strict=True)
    return {record.key: maker for record, maker in makers if isinstance(maker, AttemptMaker)}


def find_attempt(record_store: RecordStore, root: str, key: str) -> Attempt | None:
    record = record_store.get(AttemptRecord, root, key)
    if record is None:
        return None
    return Attempt(key, record, record_store.get(OutcomeRecord, root, key))


def read_attempt(record_store: RecordStore, root: str, key: str) -> Attempt:
    attempt = find_attempt(record_store, root, key)
    if attempt is None:
        raise DamagedError(f"The call {key} of run {root} is missing from {record_store.name}.")
    return attempt


def may_repeat(record_store: RecordStore, root: str, key: str) -> bool:
    """Whether an attempt is of a tool that steered the workflow or ran an agent, and so is never reused."""
    return record_store.get(RepeatRecord, root, key) is not None


def enclosing_calls(record_store: RecordStore, root: str, attempt: Attempt) -> list[Attempt]:
    """The calls within which a call was made, innermost first. Its series is made from the id of the one around it."""
    keys = {call_of(record.key): record.key for record in record_store.raw(AttemptRecord, root)}
    found: list[Attempt] = []
    while True:
        name = series_name(attempt.record.role, attempt.record.name)
        outer = next((call for call in keys if series_id(call, name) == series_of(attempt.key)), None)
        if outer is None:
            return found
        attempt = read_attempt(record_store, root, keys.pop(outer))
        found.append(attempt)


def has_calls(record_store: RecordStore, root: str) -> bool:
    return bool(record_store.raw(AttemptRecord, root, limit=1))


def is_of_tree(record: Record) -> bool:
    """Whether the record belongs to its run's whole tree, and so outlives that run."""
    return record.kind in _TREE_KINDS or record.kind in TRIAL_KINDS


def entries_for(calls: Iterable[HandlerCall]) -> list[Tree]:
    """What a step adds to the document's `made`: a read's id, or an effect's id, name and key."""
    entries: list[Tree] = []
    for call in calls:
        for use in call.effects:
            if not use.returned or use.kind == "value":
                continue
            if use.kind == "effect":
                entries.append([call_of(use.attempt), use.name, use.key])
            else:
                entries.append(call_of(use.attempt))
    return entries


def calls_in(entries: Iterable[Tree]) -> Iterator[str]:
    return (entry if type(entry) is str else entry[0] for entry in entries)


def original_path(document: CheckpointDocument, executor: str) -> str:
    """Calls are known by the path that their executor had before any rename."""
    return str(document.get("renamed", {}).get(executor, executor))
