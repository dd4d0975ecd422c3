"""Edits of a checkpoint's state and messages, checked against the types that the code declares or holds."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointDocument, values_in
from stepscope.history.records import Message
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.values.annotations import alternatives, class_of, field_annotations, union_of
from stepscope.values.changes import Change, RawPath, applied
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType
from stepscope.values.display import preview
from stepscope.values.parts import RECORD_TAGS, ValuePart, part_at, parts_of, size_of
from stepscope.values.paths import parse_path
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import TYPE, Tree, tag_of
from stepscope.values.user_types import StoredObject

_JSON_CLASSES = (object, str, int, float, bool, list, dict)


class DeclaredTypes(NamedTuple):
    """The types that a workflow's code declares, which an edited value must fit."""

    codec: Codec
    accepts: Mapping[str, Any]
    """What each node takes as a message."""
    executors: Mapping[str, type]
    """The class of each executor, whose annotations give the types of its state."""


def edit(types: DeclaredTypes, document: CheckpointDocument, messages: list[Message], path: str, value: Any) -> str:
    """Change `document` or `messages`, each of which has one route, and say what changed."""
    steps = parse_path(path)
    where = find_value_path(steps, document)
    if where.section == "outputs" or not where.steps:
        raise StepscopeError(f"{path} cannot be edited: name a key of some state, or a message in flight.")
    if steps[0] == "message" and len(messages) != 1:
        choice = ""
        if messages:
            choice = f"; choose one of messages[0] to messages[{len(messages) - 1}]"
        raise StepscopeError(f"{len(messages)} messages are in flight{choice}.")
    is_message = where.section == "messages"
    root: Tree
    if is_message:
        root = [each.value for each in messages]
    else:
        root = values_in(document, where.section)[where.owner]

    part = _part(root, where._replace(steps=where.steps[:1]))
    annotation = _declared_at_root(types, where, messages, part)
    raw: RawPath = part.raw
    for depth in range(2, len(where.steps) + 1):
        holder = part.tree
        part = _part(part.tree, where._replace(steps=where.steps[:depth]))
        annotation = _declared_within(types, holder, annotation, part)
        raw += part.raw
    if annotation is Any:
        annotation = _inferred(types.codec.decode(part.tree, lenient=True))
    try:
        new = types.codec.encode(DeclaredType(annotation).convert(value), path)
    except ValueRefused as error:
        raise ValueRefused(f"{path} cannot be set to that. {error}") from None

    edited = applied(root, [Change("set", raw, new)])
    if is_message:
        messages[int(raw[0])].value = edited[raw[0]]
    else:
        values_in(document, where.section)[where.owner] = edited
    return f"{path.strip()} {preview(part.tree, 24)} → {preview(new, 24)}"


def _part(holder: Tree, where: ValuePath) -> ValuePart:
    part = part_at(holder, where.steps[-1])
    if part is None:
        names = []
        if size_of(holder):
            names = [str(each.step) for each in parts_of(holder)]
        raise StepscopeError(f"There is no {where} in this checkpoint.{did_you_mean(str(where.steps[-1]), names)}")
    return part


def _declared_at_root(types: DeclaredTypes, where: ValuePath, messages: list[Message], part: ValuePart) -> Any:
    if where.section == "messages":
        return types.accepts.get(messages[int(part.step)].routes[0].receiver, Any)
    if where.section == "state" and where.owner in types.executors:
        return field_annotations(types.executors[where.owner]).get(str(part.step), Any)
    return Any


def _declared_within(types: DeclaredTypes, holder: Tree, annotation: Any, part: ValuePart) -> Any:
    if tag_of(holder) in RECORD_TAGS:
        cls = types.codec.names.find(holder[TYPE])
        return field_annotations(cls).get(str(part.step), Any) if cls else Any
    options = [each for each in alternatives(annotation) if get_args(each)]
    if len(options) == 1 and class_of(options[0]) in (list, dict):
        return get_args(options[0])[-1]
    return Any


def _inferred(value: Any) -> Any:
    """Where nothing is declared, a value keeps the type that it has."""
    cls: Any = type(value)
    if value is None or cls is StoredObject:
        return Any
    if cls in (list, set, frozenset) and value:
        return cls[union_of(dict.fromkeys(map(_inferred, value)))]
    if cls is tuple and value:
        return cls[union_of(dict.fromkeys(map(_inferred, value))), ...]
    if isinstance(value, Mapping) and cls is dict and value:
        kinds = dict.fromkeys(map(_inferred, value.values()))
        is_record_like = all(class_of(kind) in _JSON_CLASSES for kind in kinds)
        return cls[union_of(dict.fromkeys(map(type, value))), Any if is_record_like else union_of(kinds)]
    return cls
