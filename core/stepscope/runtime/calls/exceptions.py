"""What a call raised, as data, and an exception like it for a replay."""

import contextlib
import time
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.history.records import OutcomeRecord
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope.values.secrets import masked
from stepscope.values.tree import Tree, storable_text
from stepscope.values.type_names import short_name

_LONGEST_MESSAGE = 20_000
_NEVER_LEFT = ("ConnectTimeout", "ConnectTimeoutError", "ConnectionTimeoutError", "PoolTimeout")


def timed_out(error: BaseException, handled: BaseException | None) -> bool:
    """Libraries share no class for it, so names decide. `handled` was being handled before the call began.

    A request that found no connection did nothing. That excuses the errors that were raised from it and the plain
    TimeoutError beneath it, but not the time-out of another request, such as one to a second server.
    """
    seen = {id(handled)}
    due = [(error, False)]
    while due:
        link, is_beneath = due.pop()
        seen.add(id(link))
        is_excused = any(map(_never_left, _causes(link))) or (is_beneath and type(link) is TimeoutError)
        if not is_excused and any("Timeout" in cls.__name__ for cls in type(link).__mro__):
            return True
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        earlier = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        due += [(each, _never_left(link)) for each in (*members, earlier) if each is not None and id(each) not in seen]
    return False


def _never_left(error: BaseException) -> bool:
    return any(cls.__name__ in _NEVER_LEFT for cls in type(error).__mro__)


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


def failed_outcome(codec: Codec, error: BaseException, *, unknown: bool) -> OutcomeRecord:
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be shown)"
    return OutcomeRecord(
        "unknown" if unknown else "failed",
        time.time(),
        masked(_storable(codec, {"args": error.args, **vars(error)})),
        type=codec.names.name(type(error)),
        message=storable_text(shorten(masked(message), _LONGEST_MESSAGE)),
    )


def rebuilt(codec: Codec, outcome: OutcomeRecord) -> Exception:
    """No constructor runs, as it may need arguments that were not kept."""
    found = codec.names.find(outcome.type)
    base = found if found is not None and issubclass(found, Exception) else Exception
    fields = codec.decode(outcome.result or {}, lenient=True)
    args = fields.pop("args", (outcome.message,))

    def instance_of(cls: type[Exception]) -> Exception:
        error = base.__new__(cls, *args)
        error.args = args
        vars(error).update(fields)
        return error

    with contextlib.suppress(Exception):  # its __str__ may need an attribute that was not kept
        if base is found and str(error := instance_of(base)) == outcome.message:
            return error
    members = {"__str__": lambda _: outcome.message, "__module__": base.__module__}
    return instance_of(type(short_name(outcome.type), (base,), members))
