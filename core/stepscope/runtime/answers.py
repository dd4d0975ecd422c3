"""Accepts a person's answer to a request: checks it against the code, converts it, and stores it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from stepscope.errors import NotFoundError, ValueRefused
from stepscope.history.record_store import RecordStore
from stepscope.history.records import AnswerRecord, RequestRecord
from stepscope.history.requests import StoredRequest, read_request, store_answer
from stepscope.runtime.calls.in_doubt import checked_decision
from stepscope.values.codec import Codec
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree


class Answer(NamedTuple):
    """An accepted answer that waits for the step that delivers it."""

    request: str
    slot: str
    value: Tree


class Prefill(NamedTuple):
    """What the form of a request offers, or why it offers nothing."""

    value: Tree = None
    problem: str = ""


class AnswerTypes(Protocol):
    """What an engine knows about the answers that its open requests take."""

    @property
    def codec(self) -> Codec: ...

    def answer_schema(self, port: str, slot: str) -> Schema: ...

    def prefill(self, port: str, request: Tree) -> Prefill: ...

    def convert_answer(self, port: str, slot: str, given: Any) -> Any:
        """Turn what a person gave into the declared type. Raises ValueRefused."""

    def check_answer(self, port: str, slot: str, value: Any) -> None:
        """Raise ValueRefused if an answer that older code accepted no longer fits."""


def accept_answer(
    record_store: RecordStore,
    run: str,
    request_id: str,
    given: Any,
    by: str,
    types: AnswerTypes,
    find_open: Callable[[StoredRequest], RequestRecord | None],
) -> Tree:
    """Store an answer to one of a run's requests, and return it as stored. Raises if it is refused.

    `find_open` gives the request as today's code has it, whose port may have been renamed since it was stored.
    """
    stored = read_request(record_store, request_id)
    stored.refuse_if_settled()
    request = find_open(stored) if stored.run == run else None
    if request is None:
        raise NotFoundError(f"Request {request_id} is not open in run {run}.")
    if request.call:
        tree = checked_decision(types.codec, given, request.schema)
    else:
        tree = _converted(types, request.port, request.slot, given)
    store_answer(record_store, stored, tree, checked=True, by=by)
    return tree


def usable_answer(request: RequestRecord, answer: AnswerRecord, types: AnswerTypes) -> Tree:
    """An answer from the store, as today's code takes it. Raises ValueRefused.

    It may have come from a process without the code, or have been accepted before the code changed.
    """
    if request.call:  # about a call in doubt, which checks the answer itself
        return answer.value
    value = types.codec.decode(answer.value)
    if not answer.checked:
        return _converted(types, request.port, request.slot, value)
    types.check_answer(request.port, request.slot, value)
    return answer.value


def _converted(types: AnswerTypes, port: str, slot: str, given: Any) -> Tree:
    try:
        value = types.convert_answer(port, slot, given)
    except ValueRefused as error:
        raise ValueRefused(f"The answer to {port} does not fit. {error}") from None
    return types.codec.encode(value, f"The answer to {port}")
