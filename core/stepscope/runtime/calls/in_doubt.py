"""A call that only a person can decide about, and the request that puts it to them."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from stepscope.errors import ValueRefused
from stepscope.history.effects import Attempt, attempt_key, doubt_slots
from stepscope.history.records import RequestRecord
from stepscope.runtime.calls.masking import why_lost
from stepscope.runtime.calls.request import CallRequest, CallSite
from stepscope.values import schemas
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType
from stepscope.values.display import plain
from stepscope.values.tree import Tree, dumps

RETRY = "retry"
DOUBTED_AGAIN = "the run has gone back to decide on it again"
CODE_CHANGED = "the tool's code has changed since"
MAY_HAVE_TAKEN_EFFECT = "may or may not have taken effect"


class CallInDoubt(NamedTuple):
    """A call that may already have taken effect, so that a person must say whether to make it."""

    executor: str
    slot: str
    call: str
    data: Tree
    schema: schemas.Schema

    def as_request(self, at: float) -> RequestRecord:
        return RequestRecord(self.executor, self.slot, self.data, self.schema, at, self.call)


class InDoubt(BaseException):
    """The signal that ends a handler at a call in doubt.

    It is not an Exception, so that a handler's `except Exception` lets it pass.
    """

    def __init__(self, doubts: list[CallInDoubt]) -> None:
        self.doubts = doubts


def doubt_about(
    site: CallSite, request: CallRequest, call: str, attempts: int, earlier: Attempt, objection: str = ""
) -> CallInDoubt:
    """`earlier` is the call's own attempt, unsettled or not reusable, or the other call that it would follow."""
    outcome = earlier.outcome
    name = request.name
    data: dict[str, Tree] = {}
    is_same_call = earlier.call == call and request.masked_arguments.agree_with(earlier.record.masking)
    if is_same_call and outcome and earlier.is_done:
        why = objection or f"its result cannot be reused: it held {why_lost(outcome, request.masked_arguments)}"
        data["doubt"] = f"The call {name!r} was already made at step {earlier.record.step}, but {why}."
        data["earlier"] = {"result": outcome.result}
    elif is_same_call:
        if outcome:
            why = f"did not end cleanly ({outcome.error})"
        else:
            why = "was interrupted or timed out"
        data["doubt"] = f"The call {name!r} {why}, so it {MAY_HAVE_TAKEN_EFFECT}."
    else:
        if earlier.is_done:
            made = "was already made"
        else:
            made = "may already have been made"
        data["doubt"] = f"The call {name!r} {made} at step {earlier.record.step}, with other arguments."
        result = {"result": outcome.result} if outcome and earlier.is_done else {}
        data["earlier"] = {"args": earlier.record.args, "kwargs": earlier.record.kwargs, **result}
    return _doubt(site, request, call, attempts, data)


def doubt_text(request: RequestRecord) -> str:
    """Why its call is in doubt. Empty if it is about no call, or does not say."""
    doubt = request.data.get("doubt") if request.call and isinstance(request.data, dict) else None
    return doubt if isinstance(doubt, str) else ""


def is_about_changed_code(request: RequestRecord) -> bool:
    """Whether it asks about a call that has a sound result, but of code that the tool no longer has."""
    return CODE_CHANGED in doubt_text(request)


def doubt_in_trial(site: CallSite, request: CallRequest, call: str, attempts: int) -> CallInDoubt:
    text = f"The call {request.name!r} has no recorded result, and a trial makes only the calls that it is allowed."
    return _doubt(site, request, call, attempts, {"doubt": text})


def _doubt(site: CallSite, request: CallRequest, call: str, attempts: int, said: dict[str, Tree]) -> CallInDoubt:
    data = {"doubt": "", "call": request.name, "args": request.recorded_args, "kwargs": request.recorded_kwargs, **said}
    slot = doubt_slots(site.position.step) + attempt_key(call, attempts)
    return CallInDoubt(site.path, slot, call, data, _schema(request.result_type))


def conflict_slots(site: CallSite, turn: int, conflicts: Sequence[Attempt]) -> str:
    """The prefix of the slots of all doubts about following these calls. Each call that is made changes it."""
    digest = hashlib.sha256(dumps([turn, sorted(each.key for each in conflicts)])).hexdigest()
    return f"{doubt_slots(site.position.step)}{digest[:12]}-"


def for_any_arguments(doubt: CallInDoubt, slots: str) -> CallInDoubt:
    """The handler runs again after each answer, so one that draws its arguments anew would ask for ever."""
    text = (
        f"{doubt.data['doubt']} Its arguments have changed since the last answer, so this one holds whatever they "
        "are. To keep them the same, use ctx.now, ctx.random, ctx.uuid and ctx.read."
    )
    return doubt._replace(slot=f"{slots}any", data={**doubt.data, "doubt": text})


def _schema(result_type: DeclaredType) -> schemas.Schema:
    result = dict(result_type.schema)
    definitions = {"$defs": result.pop("$defs")} if "$defs" in result else {}
    with_result = {
        "type": "object",
        "properties": {"result": result},
        "required": ["result"],
        "additionalProperties": False,
    }
    return {"anyOf": [{"const": RETRY}, with_result], **definitions}


def checked_decision(codec: Codec, value: Any, schema: schemas.Schema) -> Tree:
    """As far as it can be checked while the handler, and so the function that was called, is not at hand."""
    tree = codec.encode(DeclaredType(Any).convert(value), "The answer")
    if tree != RETRY:
        if type(tree) is not dict or list(tree) != ["result"]:
            raise ValueRefused('Answer "retry" to make the call, or {"result": ...} to go on without making it.')
        schemas.check(plain(tree), {**schema, "anyOf": schema["anyOf"][1:]})
    return tree
