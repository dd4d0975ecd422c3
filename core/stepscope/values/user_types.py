"""How instances of users' classes are taken apart and put together again, without their constructors."""

import dataclasses
import enum
import inspect
import sys
import traceback
from collections.abc import Callable, Collection
from functools import cached_property
from types import MemberDescriptorType
from typing import Any, NamedTuple, TypeVar

from pydantic_core import PydanticUndefined

from stepscope.errors import StepscopeError
from stepscope.values.type_names import TypeNames

T = TypeVar("T")


class _Registration(NamedTuple):
    """What `register_type` was given for one class."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    is_made_on_import: bool
    """Whether importing the class's own module makes it."""


_registered: dict[str, _Registration] = {}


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
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    importing = {frame.f_globals.get("__name__") for frame in frames if frame.f_code.co_name == "<module>"}
    _registered[_key(cls)] = _Registration(encode, decode, cls.__module__ in importing - {"__main__"})


def registrations() -> frozenset[str]:
    return frozenset(_registered)


def is_registered_in_time(cls: type, earlier: Collection[str]) -> bool:
    """False if `cls` was registered after the `earlier` registrations, by code that a new process may not run."""
    if kind_of(cls) != "registered":
        return True
    return _key(cls) in earlier or _registered[_key(cls)].is_made_on_import


def _key(cls: type) -> str:
    # By name, so that reloading a file replaces its entries.
    return TypeNames().name(cls)


def is_model(cls: type) -> bool:
    pydantic = sys.modules.get("pydantic.main")
    return issubclass(cls, getattr(pydantic, "BaseModel", ()))  # another thread may still be importing it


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


def pydantic_fields(cls: Any) -> dict[str, Any]:
    """Those of a pydantic model or a pydantic dataclass. Any other class has none."""
    if isinstance(cls, type) and is_model(cls):
        return dict(cls.model_fields)  # type: ignore[attr-defined]
    return dict(getattr(cls, "__pydantic_fields__", {}))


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
    cls: Any = type(value)
    if kind == "registered":
        return _registered[_key(cls)].encode(value), {}
    if kind == "enum":
        return _split_enum(value)
    names = field_names(cls)
    fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
    if kind != "model":
        return fields, _other_attributes(cls, _attributes(value), fields)
    more = {
        "unset": [name for name in names if name not in value.model_fields_set],
        "absent": [name for name in names if name not in fields and cls.model_fields[name].is_required()],
        "extra": value.__pydantic_extra__,
        "private": value.__pydantic_private__,
        "attributes": _other_attributes(cls, vars(value), fields),
    }
    return fields, {name: part for name, part in more.items() if part}


def _split_enum(value: Any) -> tuple[Any, dict[str, Any]]:
    if type(value).__members__.get(value.name) is value:
        return value.name, {}
    # It is a combination of flags, or what `_missing_` made. Text must not be taken for a member's name.
    if isinstance(value.value, str):
        return value.value, {"by_value": True}
    return value.value, {}


def _other_attributes(cls: type, attributes: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: item
        for name, item in attributes.items()
        if name not in fields and name != "__orig_class__" and not isinstance(getattr(cls, name, None), cached_property)
    }


def join(kind: str, cls: Any, payload: Any, more: dict[str, Any]) -> Any:
    """The instance that `split` took apart. Raises Mismatch if its class has changed too much."""
    if kind == "registered":
        if _key(cls) not in _registered:
            raise Mismatch("it is no longer registered with register_type")
        return _registered[_key(cls)].decode(payload)
    if kind == "enum":
        return _join_enum(cls, payload, more)
    if is_model(cls):
        return _join_model(cls, payload, more)
    if dataclasses.is_dataclass(cls):
        return _join_dataclass(cls, payload, more)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _join_namedtuple(cls, payload, more)
    raise Mismatch("it is no longer a dataclass, a pydantic model or a named tuple")


def _missing(name: str) -> Mismatch:
    return Mismatch(f"it now requires the field {name!r}, which the stored value lacks; give it a default")


def _join_enum(cls: Any, member: Any, more: dict[str, Any]) -> Any:
    if not issubclass(cls, enum.Enum):
        raise Mismatch("it is no longer an enum")
    if not isinstance(member, str) or more.get("by_value"):
        return cls(member)
    if member not in cls.__members__:
        raise Mismatch(f"it no longer has the member {member}")
    return cls[member]


def _join_namedtuple(cls: Any, fields: dict[str, Any], more: dict[str, Any]) -> Any:
    values = cls._field_defaults | fields
    for name in cls._fields:
        if name not in values:
            raise _missing(name)
    instance = tuple.__new__(cls, [values[name] for name in cls._fields])
    _set_attributes(instance, more)
    return instance


def _set_attributes(instance: Any, attributes: dict[str, Any]) -> None:
    for name, item in attributes.items():
        if isinstance(getattr(type(instance), name, None), MemberDescriptorType):
            object.__setattr__(instance, name, item)
        elif hasattr(instance, "__dict__"):
            vars(instance)[name] = item


def _join_dataclass(cls: Any, fields: dict[str, Any], more: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    values = more | fields
    if more:
        _set_attributes(instance, more)  # a field's setter may read them
    for field in dataclasses.fields(cls):
        member = getattr(cls, field.name, None)
        if isinstance(member, property) and member.fset is None:
            continue
        if field.name not in values:
            default = _default_of_dataclass_field(cls, field, values)
            if default is dataclasses.MISSING:
                if field.init:
                    raise _missing(field.name)
                continue
            values[field.name] = default
        object.__setattr__(instance, field.name, values[field.name])
    if more:
        _set_attributes(instance, more)  # and may have changed them
    return instance


def _default_of_dataclass_field(cls: Any, field: dataclasses.Field[Any], values: dict[str, Any]) -> Any:
    if field.name in getattr(cls, "__pydantic_fields__", ()):
        return _default_of_model_field(cls.__pydantic_fields__[field.name], cls.__pydantic_config__, values)
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return field.default


def _default_of_model_field(field: Any, config: Any, values: dict[str, Any]) -> Any:
    if field.is_required():
        return dataclasses.MISSING
    if hasattr(field, "default_factory_takes_validated_data"):
        default = field.get_default(call_default_factory=True, validated_data=values)
    else:  # a project's pydantic before 2.10
        default = field.get_default(call_default_factory=True)
    is_validated = field.validate_default
    if is_validated is None:
        is_validated = config.get("validate_default")
    if not is_validated:
        return default
    from pydantic import TypeAdapter

    # Within a list, any type may be given the model's configuration.
    as_list: Any = list
    return TypeAdapter(as_list[field.rebuild_annotation()], config=config).validate_python([default])[0]


def _join_model(cls: Any, fields: dict[str, Any], more: dict[str, Any]) -> Any:
    stored = more.get("extra", {}) | fields  # what was an extra may have become a field
    values: dict[str, Any] = {}
    for name, field in cls.model_fields.items():
        if name in stored:
            values[name] = stored[name]
        elif name not in more.get("absent", ()):  # model_construct can leave a field out
            values[name] = _default_of_model_field(field, cls.model_config, values)
            if values[name] is dataclasses.MISSING:
                raise _missing(name)
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {name: item for name, item in more.get("extra", {}).items() if name not in values}
    given_names = (stored.keys() & values.keys()) - set(more.get("unset", ())) | set(extra or ())
    instance = cls.__new__(cls)
    object.__setattr__(instance, "__dict__", values | more.get("attributes", {}))
    object.__setattr__(instance, "__pydantic_fields_set__", given_names)
    if not cls.__pydantic_root_model__:
        object.__setattr__(instance, "__pydantic_extra__", extra)
    if cls.__private_attributes__:
        object.__setattr__(instance, "__pydantic_private__", _private_attributes(cls, values, more))
    elif not cls.__pydantic_root_model__:
        object.__setattr__(instance, "__pydantic_private__", more.get("private"))
    return instance


def _private_attributes(cls: Any, values: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """The stored ones, and the defaults of those that the class has gained."""
    private: dict[str, Any] = dict(more.get("private", {}))
    for name, attribute in cls.__private_attributes__.items():
        if name in private:
            continue
        if getattr(attribute, "default_factory_takes_validated_data", False):
            private[name] = attribute.default_factory(values | private)
        elif attribute.default_factory is not None:
            private[name] = attribute.default_factory()
        elif attribute.default is not PydanticUndefined:
            private[name] = attribute.get_default()
    return private
