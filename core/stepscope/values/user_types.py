"""How instances of users' classes are taken apart and put together again, without their constructors."""

import dataclasses
import enum
import sys
from collections.abc import Callable
from functools import cached_property
from types import MemberDescriptorType
from typing import Any, TypeVar

from stepscope.errors import StepscopeError
from stepscope.values.type_names import TypeNames

T = TypeVar("T")

_registered: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}


class Mismatch(Exception):
    """The error for a stored instance that does not fit its class as it is now."""


@dataclasses.dataclass(frozen=True)
class StoredObject:
    """A placeholder for a stored instance whose class is not loaded or no longer fits.

    `value` holds its fields by name, an enum member's name, or what a registered encoder returned.
    """

    type: str
    value: Any

    def __hash__(self) -> int:
        return hash(self.type)


def register_type(cls: type[T], encode: Callable[[T], Any], decode: Callable[[Any], T]) -> None:
    """Make instances of `cls` storable: `encode` gives a storable value and `decode` takes it back."""
    if not isinstance(cls, type) or not callable(encode) or not callable(decode):
        raise StepscopeError("register_type takes a class and two functions: encode and decode.")
    _registered[_key(cls)] = encode, decode


def _key(cls: type) -> str:
    # By name, so that reloading a file replaces its entries.
    return TypeNames().name(cls)


def is_model(cls: type) -> bool:
    pydantic = sys.modules.get("pydantic.main")
    return pydantic is not None and issubclass(cls, pydantic.BaseModel)


def kind_of(cls: type) -> str | None:
    if _registered and _key(cls) in _registered:
        return "registered"
    if issubclass(cls, enum.Enum):
        return "enum"
    if dataclasses.is_dataclass(cls) and not issubclass(cls, (list, dict, set, str, int, float, BaseException)):
        return "dataclass"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    return "model" if is_model(cls) else None


def field_names(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if is_model(cls):
        return list(cls.model_fields)
    return list(getattr(cls, "_fields", ()))


def _attributes(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value)
    if not isinstance(state, tuple):
        return dict(state or {})
    in_dict, in_slots = state
    return {**(in_dict or {}), **in_slots}


def split(kind: str, value: Any) -> tuple[Any, dict[str, Any]]:
    """An instance's payload, and what it holds beside its fields."""
    cls = type(value)
    if kind == "registered":
        return _registered[_key(cls)][0](value), {}
    if kind == "enum":
        if value.name in cls.__members__:
            return value.name, {}
        return value.value, {}  # a combination of flags is no member
    names = field_names(cls)
    fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
    if kind == "model":
        unset = [name for name in names if name not in value.model_fields_set]
        more = {"unset": unset, "extra": value.__pydantic_extra__, "private": value.__pydantic_private__}
        return fields, {name: part for name, part in more.items() if part}
    return fields, {
        name: item
        for name, item in _attributes(value).items()
        if name not in fields and name != "__orig_class__" and not isinstance(getattr(cls, name, None), cached_property)
    }


def join(kind: str, cls: Any, payload: Any, more: dict[str, Any]) -> Any:
    """The instance that `split` took apart. Raises Mismatch if its class has changed too much."""
    if kind == "registered":
        if _key(cls) not in _registered:
            raise Mismatch("it is no longer registered with register_type")
        return _registered[_key(cls)][1](payload)
    if kind == "enum":
        return _join_enum(cls, payload)
    if is_model(cls):
        return _join_model(cls, payload, more)
    if dataclasses.is_dataclass(cls):
        return _join_dataclass(cls, payload, more)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _join_namedtuple(cls, payload)
    raise Mismatch("it is no longer a dataclass, a pydantic model or a named tuple")


def _missing(name: str) -> Mismatch:
    return Mismatch(f"it now requires the field {name!r}, which the stored value lacks; give it a default")


def _join_enum(cls: Any, member: Any) -> Any:
    if not issubclass(cls, enum.Enum):
        raise Mismatch("it is no longer an enum")
    if not isinstance(member, str):
        return cls(member)
    if member not in cls.__members__:
        raise Mismatch(f"it no longer has the member {member}")
    return cls[member]


def _join_namedtuple(cls: Any, fields: dict[str, Any]) -> Any:
    values = cls._field_defaults | fields
    for name in cls._fields:
        if name not in values:
            raise _missing(name)
    return tuple.__new__(cls, [values[name] for name in cls._fields])


def _join_dataclass(cls: Any, fields: dict[str, Any], more: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in fields:
            value = fields[field.name]
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        elif field.init:
            raise _missing(field.name)
        else:
            continue
        object.__setattr__(instance, field.name, value)
    for name, item in more.items():
        if isinstance(getattr(cls, name, None), MemberDescriptorType):
            object.__setattr__(instance, name, item)
        elif hasattr(instance, "__dict__"):
            vars(instance)[name] = item
    return instance


def _join_model(cls: Any, fields: dict[str, Any], more: dict[str, Any]) -> Any:
    values: dict[str, Any] = {}
    for name, field in cls.model_fields.items():
        if name in fields:
            values[name] = fields[name]
        elif field.is_required():
            raise _missing(name)
        else:
            values[name] = field.get_default(call_default_factory=True, validated_data=values)
    extra = more.get("extra", {}) if cls.model_config.get("extra") == "allow" else None
    given_names = (fields.keys() & values.keys()) - set(more.get("unset", ())) | set(extra or ())
    instance = cls.__new__(cls)
    object.__setattr__(instance, "__dict__", values)
    object.__setattr__(instance, "__pydantic_fields_set__", given_names)
    if not cls.__pydantic_root_model__:
        object.__setattr__(instance, "__pydantic_extra__", extra)
    if cls.__private_attributes__ or not cls.__pydantic_root_model__:
        private = more.get("private", {} if cls.__private_attributes__ else None)
        object.__setattr__(instance, "__pydantic_private__", private)
    return instance
