"""What a call raised, as data, and an exception like it for a replay."""

import contextlib
import time
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.history.call_records import OutcomeRecord
from stepscope.runtime.calls.masking import MaskedArguments, masked_result, restored
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope.values.tree import Tree, storable_text
from stepscope.values.type_names import short_name

_MAX_MESSAGE_CHARACTERS = 20_000
_CONNECT_TIMEOUTS = ("ConnectTimeout", "ConnectTimeoutError", "ConnectionTimeoutError", "PoolTimeout")


def timed_out(error: BaseException, handled: BaseException | None) -> bool:
    """Libraries share no class for it, so names decide. `handled` was being handled before the call began.

    A request that found no connection did nothing. That excuses the errors that were raised from it and the plain
    TimeoutError beneath it, but not the time-out of another request, such as one to a second server.
    """
    seen = {id(handled)}
    pending = [(error, False)]
    while pending:
        link, is_beneath = pending.pop()
        seen.add(id(link))
        is_excused = any(map(_is_connect_timeout, _causes(link))) or (is_beneath and type(link) is TimeoutError)
        if not is_excused and any("Timeout" in cls.__name__ for cls in type(link).__mro__):
            return True
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        earlier = link.__cause__
        if not earlier:
            earlier = None if link.__suppress_context__ else link.__context__
        pending += [
            (each, _is_connect_timeout(link))
            for each in (*members, earlier)
            if each is not None and id(each) not in seen
        ]
    return False


def _is_connect_timeout(error: BaseException) -> bool:
    return any(cls.__name__ in _CONNECT_TIMEOUTS for cls in type(error).__mro__)


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    return chain


def _storable(codec: Codec, values: dict[str, Any]) -> dict[str, Tree]:
    trees = {}
    for name, value in values.items():
        with contextlib.suppress(ValueRefused):  # such as a response object; type and message are what counts
            trees[name] = codec.encode(value)
    return trees


def failed_outcome(
    codec: Codec, error: BaseException, arguments: MaskedArguments, *, unknown: bool, details: Tree = None
) -> OutcomeRecord:
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be shown)"
    fields = _storable(codec, {"args": error.args, **vars(error)})
    parts = [fields, storable_text(message), details]
    (fields, message, details), masking = masked_result(parts, arguments, is_error=True)
    return OutcomeRecord(
        "unknown" if unknown else "failed",
        time.time(),
        fields,
        type=codec.names.name(type(error)),
        message=shorten(message, _MAX_MESSAGE_CHARACTERS),
        masking=masking,
        details=details,
    )


def rebuilt(codec: Codec, outcome: OutcomeRecord, arguments: MaskedArguments) -> Exception:
    """No constructor runs, as it may need arguments that were not kept."""
    found = codec.names.find(outcome.type)
    if found is not None and issubclass(found, Exception):
        base = found
    else:
        base = Exception
    fields = codec.decode(restored(outcome.result or {}, outcome, arguments), lenient=True)
    message = restored(outcome.message, outcome, arguments)
    args = fields.pop("args", (message,))

    def instance_of(cls: type[Exception]) -> Exception:
        error = base.__new__(cls, *args)
        error.args = args
        vars(error).update(fields)
        return error

    with contextlib.suppress(Exception):  # its __str__ may need an attribute that was not kept
        if base is found:
            error = instance_of(base)
            if str(error) == message:
                return error
    members = {"__str__": lambda _: message, "__module__": base.__module__}
    return instance_of(type(short_name(outcome.type), (base,), members))
