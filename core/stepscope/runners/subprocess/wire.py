"""The backend protocol as lines of JSON, for a backend in another process."""

import typing
from functools import cache
from typing import Any

import msgspec

from stepscope.errors import DamagedError, LeaseRefused, NotFoundError, StepscopeError, StoreError, ValueRefused
from stepscope.history.records import Failure
from stepscope.runners.protocol import Runner
from stepscope.runtime.live_output import OutputChunk
from stepscope.runtime.loading import LoadError, Stamps
from stepscope.values.tree import storable_text

_KINDS = {each.__name__: each for each in (DamagedError, LeaseRefused, NotFoundError, StoreError, ValueRefused)}


class Ask(msgspec.Struct):
    id: int
    method: str
    arguments: dict[str, Any]


class Reply(msgspec.Struct, tag=True):
    id: int
    result: Any


class Refusal(msgspec.Struct, tag=True):
    id: int
    kind: str
    message: str
    failure: Failure | None = None
    files: Stamps = {}

    @classmethod
    def of(cls, id: int, error: Exception) -> "Refusal":
        text = str(error) if isinstance(error, StepscopeError) else f"The backend failed: {error!r}"
        kind = type(error).__name__
        if isinstance(error, LoadError):
            return cls(id, kind, storable_text(text), error.failure, error.files)
        return cls(id, kind, storable_text(text))

    def as_error(self) -> StepscopeError:
        if self.failure:
            return LoadError(self.message, self.failure, self.files)
        return _KINDS.get(self.kind, StepscopeError)(self.message)


class Heard(msgspec.Struct, tag=True):
    said: OutputChunk


def line_of(message: msgspec.Struct) -> bytes:
    try:
        return msgspec.json.encode(message) + b"\n"
    except UnicodeEncodeError:
        raise StepscopeError("That text is not valid Unicode.") from None


@cache
def _signature(method: str) -> dict[str, Any]:
    return typing.get_type_hints(getattr(Runner, method))


def typed(method: str, name: str, data: Any) -> Any:
    """An argument of one of Backend's methods, or its `return`, in its declared type again."""
    return msgspec.convert(data, _signature(method)[name])
