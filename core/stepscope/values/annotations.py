"""What type annotations say about values and about each other."""

import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from typing_extensions import is_typeddict

from stepscope.values.user_types import field_names

_PROMOTIONS: dict[type, tuple[type, ...]] = {float: (int, float), complex: (int, float, complex)}


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, with aliases and `Annotated` taken off."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, types.UnionType):
        return [each for member in get_args(annotation) for each in alternatives(member)]
    if isinstance(annotation, typing.NewType):
        return alternatives(annotation.__supertype__)
    if type(annotation).__name__ == "TypeAliasType":
        return alternatives(annotation.__value__)
    if isinstance(annotation, TypeVar):
        return alternatives(annotation.__bound__ or Any)
    if annotation in (typing.Never, typing.NoReturn):
        return []
    return [type(None) if annotation is None else annotation]


def union_of(annotations: Iterable[Any]) -> Any:
    members = tuple(annotations)
    if any(member is Any for member in members):
        return Any
    return Union[members] if members else typing.Never  # noqa: UP007


def class_of(annotation: Any) -> type:
    """The class that every value of one alternative is an instance of."""
    cls = get_origin(annotation) or annotation
    if is_typeddict(cls):
        return dict
    is_protocol = getattr(cls, "_is_protocol", False)
    return cls if isinstance(cls, type) and cls is not Any and not is_protocol else object


def matches(value: Any, annotation: Any) -> bool:
    if annotation is type(value) or annotation is Any:
        return True
    return any(_matches_one(value, each) for each in alternatives(annotation))


def _matches_one(value: Any, annotation: Any) -> bool:
    arguments = get_args(annotation)
    if get_origin(annotation) is Literal:
        return any(type(value) is type(option) and value == option for option in arguments)
    cls = class_of(annotation)
    if not isinstance(value, _PROMOTIONS.get(cls, cls)):
        return False
    if is_typeddict(annotation):
        return bool(annotation.__required_keys__ <= value.keys())  # type: ignore[attr-defined]
    if not arguments or cls.__module__ not in ("builtins", "collections", "collections.abc"):
        return True
    if isinstance(value, Mapping) and len(arguments) == 2:
        return all(matches(key, arguments[0]) and matches(item, arguments[1]) for key, item in value.items())
    if cls is tuple and isinstance(value, tuple) and arguments[-1] is not Ellipsis:
        return len(value) == len(arguments) and all(map(matches, value, arguments))
    return not isinstance(value, Collection) or all(matches(item, arguments[0]) for item in value)


def distance(value: Any, annotation: Any) -> int:
    """How far up the value's ancestry the nearest matching alternative is; the nearest handler wins."""
    ancestry = type(value).__mro__

    def of(each: Any) -> int:
        if get_origin(each) is Literal:
            return -1
        cls = class_of(each)
        rank = 2 * ancestry.index(cls) if cls in ancestry else 2 * len(ancestry) - 3
        return 2 * rank + (0 if get_args(each) or is_typeddict(each) else 1)

    return min(of(each) for each in alternatives(annotation) if _matches_one(value, each))


def could_match(sent: Any, accepted: Any) -> bool:
    """False only if no value of `sent` is a value of `accepted`, empty containers apart."""
    return any(_could_match_one(a, b) for a in alternatives(sent) for b in alternatives(accepted))


def _could_match_one(sent: Any, accepted: Any) -> bool:
    for literal, other in ((sent, accepted), (accepted, sent)):
        if get_origin(literal) is Literal:
            return any(_matches_one(option, other) for option in get_args(literal))
    a = class_of(sent)
    b = class_of(accepted)
    if not (issubclass(a, _PROMOTIONS.get(b, b)) or issubclass(b, a)):
        return False
    ours = get_args(sent)
    theirs = get_args(accepted)
    if len(ours) != len(theirs) or Ellipsis in ours or Ellipsis in theirs:
        return True
    return all(map(could_match, ours, theirs))


def label(annotation: Any) -> str:
    def of(each: Any) -> str:
        arguments = get_args(each)
        if get_origin(each) is Literal:
            return " | ".join(map(repr, arguments))
        if each is type(None) or each is Ellipsis:
            return "..." if each is Ellipsis else "None"
        name = getattr(get_origin(each) or each, "__name__", str(each))
        return f"{name}[{', '.join(map(label, arguments))}]" if arguments else name

    return " | ".join(dict.fromkeys(map(of, alternatives(annotation)))) or "nothing"


def field_annotations(cls: type) -> dict[str, Any]:
    """The annotations of a class's attributes; those that cannot be resolved are left out."""
    if hasattr(cls, "model_fields") and field_names(cls):
        return {name: field.rebuild_annotation() for name, field in cls.model_fields.items()}
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except (NameError, TypeError):
        declared = (vars(base).get("__annotations__", {}) for base in reversed(cls.__mro__))
        return {name: hint for hints in declared for name, hint in hints.items() if not isinstance(hint, str)}


def classes_in(annotations: Iterable[Any]) -> Iterator[type]:
    """Every class that the annotations name, directly or through the fields of records."""
    pending = list(annotations)[::-1]
    seen = set()
    while pending:
        for each in alternatives(pending.pop()):
            if get_origin(each) is Literal:
                pending += map(type, get_args(each))
                continue
            pending += get_args(each)
            cls = class_of(each)
            if cls not in seen:
                seen.add(cls)
                yield cls
                if field_names(cls):
                    pending += field_annotations(cls).values()
