"""Finds the answer that a person has already given to a request of a trial's fork."""

import contextlib
import json
from collections import Counter
from typing import Any, NamedTuple

from stepscope.debug.calls.view import CallView
from stepscope.debug.queries.chats import turn_of
from stepscope.debug.queries.earlier_answers import as_entered
from stepscope.debug.trials.continuation import Continuation
from stepscope.history.requests import StoredRequest
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of, text_in
from stepscope.values.tree import MISSING, Tree

_MOST_REPEATS = 3
"""Of one answer in one fork. An answer such as "try again" could otherwise keep a fork paying up to its limit."""

_MESSAGE_BOOKKEEPING = (
    *("id", "message_id", "response_id", "tool_call_id", "created_at", "finish_reason", "usage_metadata"),
    *("usage_details", "response_metadata", "additional_kwargs", "additional_properties", "raw_representation"),
)
_CALL_BOOKKEEPING = ("id", "call_id", "tool_call_id", "additional_properties", "raw_representation")


class _Question(NamedTuple):
    """A request without what differs each time that a model is asked."""

    port: str
    data: Any
    ids: list[str]
    """Those that were left out, in order."""

    def is_same_as(self, other: "_Question") -> bool:
        return (self.port, self.data) == (other.port, other.data)


def _bookkeeping(tree: Tree, fields: dict[str, Tree]) -> tuple[str, ...]:
    """The fields that a server or a framework makes up. Any other `id` is the user's, and tells requests apart."""
    is_call = bool(text_in(fields, "name")) and ("args" in fields or "arguments" in fields)
    if is_call or "function" in fields or text_in(fields, "type").startswith(("function_", "tool_")):
        return _CALL_BOOKKEEPING
    if ("response_id" in fields and "messages" in fields) or turn_of(tree).role:
        return _MESSAGE_BOOKKEEPING
    return ("tool_call_id",)


def _without_ids(tree: Tree, made_up: set[str], left_out: list[str]) -> Any:
    if type(tree) is str and tree in made_up:
        left_out.append(tree)
        return None
    if items := items_of(tree):
        return [_without_ids(item, made_up, left_out) for item in items]
    fields = fields_of(tree)
    if not fields:
        return plain(tree)
    ignored = _bookkeeping(tree, fields)
    kept = {}
    for name, value in sorted(fields.items()):
        if name in ("args", "arguments") and ignored is _CALL_BOOKKEEPING:
            kept[name] = _arguments(value)
        elif name not in ignored or type(value) is int:
            kept[name] = _without_ids(value, made_up, left_out)
        elif type(value) is str and name.endswith("id"):
            left_out.append(value)
    return kept


def _arguments(tree: Tree) -> Any:
    """A model may space and order the same JSON in another way."""
    if type(tree) is str:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(tree)
    return plain(tree)


def _with_ids(data: Any, new_ids: dict[str, str]) -> Any:
    if isinstance(data, str):
        return new_ids.get(data, data)
    if isinstance(data, list):
        return [_with_ids(item, new_ids) for item in data]
    if isinstance(data, dict):
        return {new_ids.get(key, key): _with_ids(item, new_ids) for key, item in data.items()}
    return data


class RecordedAnswers:
    """The answers that people gave in a history tree, to be given again in the order in which they came."""

    def __init__(self, recorded: Continuation) -> None:
        self._recorded = recorded
        catalog = recorded.catalog
        self._requests = [
            request
            for request in catalog.requests.values()
            if request.run in recorded.tree and _is_answered(request) and not catalog.is_trial_fork(request.run)
        ]
        self._made_up_ids: set[str] = set()
        self._seen_attempts: set[str] = set()
        self._given: Counter[tuple[str, str]] = Counter()
        """By fork and by the first of the equal requests, how many were answered."""

    def __bool__(self) -> bool:
        return bool(self._requests)

    def answer_for(self, request: StoredRequest) -> Any:
        """JSON that fits the request, or MISSING. Each call uses an answer up."""
        if request.record.call or not self:
            return MISSING
        self._learn_ids()
        question = self._question(request)
        equal = self._in_order([each for each in self._requests if self._question(each).is_same_as(question)])
        if not equal:
            return MISSING
        number = self._given[request.run, equal[0].id]
        self._given[request.run, equal[0].id] += 1
        if number >= len(equal) + _MOST_REPEATS:
            return MISSING
        earlier = equal[min(number, len(equal) - 1)]
        assert earlier.answer is not None
        data = as_entered(earlier.answer.value, request.record)
        return _with_ids(data, dict(zip(self._question(earlier).ids, question.ids, strict=False)))

    def _question(self, request: StoredRequest) -> _Question:
        ids: list[str] = []
        return _Question(request.record.port, _without_ids(request.record.data, self._made_up_ids, ids), ids)

    def _learn_ids(self) -> None:
        """The ids that models gave their tool calls, which users' code may pass on under any name."""
        index = self._recorded.catalog.calls(self._recorded.tree.root)
        for key, begun in index.begun.items():
            if key not in self._seen_attempts and begun.how in ("read", "cached") and index.is_done(key):
                self._seen_attempts.add(key)
                call = CallView(index.attempt(key))
                if call.kind == "model":
                    self._made_up_ids.update(each.id for said in call.answers for each in said.tool_requests if each.id)

    def _in_order(self, equal: list[StoredRequest]) -> list[StoredRequest]:
        """Those after the checkpoint, or else the last before it. The recorded branch goes before any other."""
        branches = tuple(f"{segment.subject}-" for segment, _ in self._recorded.line.segment_counts)
        on_line = [each for each in equal if each.id.startswith(branches)]
        newest_by_slot = list({each.record.slot: each for each in on_line or equal}.values())
        return [each for each in newest_by_slot if self._is_ahead(each)] or newest_by_slot[-1:]

    def _is_ahead(self, request: StoredRequest) -> bool:
        start = self._recorded.start
        slot = request.record.slot
        step = slot.partition(".")[0]
        return slot in start.document["requests"] or not step.isdecimal() or int(step) > start.step


def _is_answered(request: StoredRequest) -> bool:
    """A decision about a call in doubt does not count: given again, it would make the call."""
    return request.answer is not None and not request.answer.closed and not request.record.call
