"""What type annotations say about values and about each other."""

import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, NotRequired, Required, TypeVar, Union, get_args, get_origin

import typing_extensions
from typing_extensions import is_typeddict

from stepscope.values.user_types import field_names

# A project's typing_extensions may be too old to have ReadOnly.
_WRAPPERS = (Annotated, Required, NotRequired, getattr(typing_extensions, "ReadOnly", Required))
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


def bare(annotation: Any) -> Any:
    """The type itself, without `Annotated` and without what a TypedDict says about its key."""
    while get_origin(annotation) in _WRAPPERS:
        annotation = get_args(annotation)[0]
    return annotation


def union_of(annotations: Iterable[Any]) -> Any:
    members = tuple(annotations)
    if any(member is Any for member in members):
        return Any
    if not members:
        return typing.Never
    return Union[members]  # noqa: UP007


def class_of(annotation: Any) -> type:
    """The class that every value of one alternative is an instance of."""
    cls = get_origin(annotation) or annotation
    if is_typeddict(cls):
        return dict
    is_protocol = getattr(cls, "_is_protocol", False)
    if isinstance(cls, type) and cls is not Any and not is_protocol:
        return cls
    return object


def matches(value: Any, annotation: Any) -> bool:
    """Whether `value`, with all that it contains, is of the annotated type."""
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

    def distance_to(each: Any) -> int:
        if get_origin(each) is Literal:
            return -1
        cls = class_of(each)
        rank = 2 * len(ancestry) - 3  # an abstract or promoted class comes just before `object`
        if cls in ancestry:
            rank = 2 * ancestry.index(cls)
        if get_args(each) or is_typeddict(each):
            return 2 * rank  # list[int] is nearer than a bare list
        return 2 * rank + 1

    return min(distance_to(each) for each in alternatives(annotation) if _matches_one(value, each))


def could_match(sent: Any, accepted: Any) -> bool:
    """False only if no value of `sent` is a value of `accepted`, empty containers apart."""
    return any(_could_match_one(a, b) for a in alternatives(sent) for b in alternatives(accepted))


def _could_match_one(sent: Any, accepted: Any) -> bool:
    for literal, other in ((sent, accepted), (accepted, sent)):
        if get_origin(literal) is Literal:
            return any(_matches_one(option, other) for option in get_args(literal))
    sent_class = class_of(sent)
    accepted_class = class_of(accepted)
    accepted_classes = _PROMOTIONS.get(accepted_class, accepted_class)
    if not (issubclass(sent_class, accepted_classes) or issubclass(accepted_class, sent_class)):
        return False
    sent_arguments = get_args(sent)
    accepted_arguments = get_args(accepted)
    if len(sent_arguments) != len(accepted_arguments) or Ellipsis in (*sent_arguments, *accepted_arguments):
        return True
    return all(map(could_match, sent_arguments, accepted_arguments))


def label(annotation: Any) -> str:
    """The annotation as a person would write it, without the names of modules."""
    return " | ".join(dict.fromkeys(map(_label_of_one, alternatives(annotation)))) or "nothing"


def _label_of_one(annotation: Any) -> str:
    arguments = get_args(annotation)
    if get_origin(annotation) is Literal:
        return " | ".join(map(repr, arguments))
    if annotation is Ellipsis:
        return "..."
    if annotation is type(None):
        return "None"
    name = getattr(get_origin(annotation) or annotation, "__name__", str(annotation))
    if not arguments:
        return name
    return f"{name}[{', '.join(map(label, arguments))}]"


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
