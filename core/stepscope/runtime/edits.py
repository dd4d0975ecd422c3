"""Edits of a checkpoint's state and messages, checked against the types that the code declares or holds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointDocument, values_in
from stepscope.history.records import Message
from stepscope.history.value_paths import ValuePath, find_value_path
from stepscope.values.annotations import alternatives, class_of, field_annotations, union_of
from stepscope.values.changes import Change, RawPath, applied
from stepscope.values.codec import Codec
from stepscope.values.conversion import DeclaredType, TypedText
from stepscope.values.data_frames import StoredFrame, follow_to_cell, steps_to_frame
from stepscope.values.display import preview
from stepscope.values.pandas_types import SCALAR_TAGS, set_cell
from stepscope.values.parts import RECORD_TAGS, ValuePart, part_at, parts_of, size_of
from stepscope.values.paths import Steps, format_steps, parse_path
from stepscope.values.schemas import did_you_mean
from stepscope.values.tree import MISSING, TYPE, Tree, tag_of
from stepscope.values.untouched_parts import with_untouched_parts
from stepscope.values.user_types import StoredObject

JSON_CLASSES = (object, str, int, float, bool, list, dict)


class EditedPart(NamedTuple):
    """The part of a checkpoint that an edit replaces."""

    where: ValuePath
    annotation: Any
    """Any if nothing is declared."""
    parts: list[ValuePart]
    """One for each step of the path. The tree of the last is MISSING for a key that has not been written yet."""

    @property
    def old(self) -> Tree:
        return self.parts[-1].tree


class DeclaredTypes:
    """The types that a workflow's code declares, which an edited value must fit.

    `accepts` has what each node takes as a message. `executors` has the class of each executor, whose annotations
    give the types of its state.
    """

    def __init__(self, codec: Codec, accepts: Mapping[str, Any], executors: Mapping[str, type]) -> None:
        self.codec = codec
        self.accepts = accepts
        self._executors = executors

    def shared_keys(self, group: str) -> Mapping[str, Any]:
        """The type of each key that a group's shared state may have, whether or not it has been written."""
        return {}

    def dict_keys(self, annotation: Any) -> Mapping[str, Any]:
        """The same for a dict that stands where `annotation` is declared."""
        return {}

    def state_keys(self, executor: str) -> Mapping[str, Any]:
        if executor not in self._executors:
            return {}
        return field_annotations(self._executors[executor])

    def tree_for(self, edited: EditedPart, given: Any) -> Tree:
        """A person's value for the part. Raises ValueRefused."""
        annotation = edited.annotation
        if annotation is Any:
            annotation = inferred_type(self.codec.decode(edited.old, lenient=True))
        return self.codec.encode(DeclaredType(annotation).convert(given), str(edited.where))


def edit(types: DeclaredTypes, document: CheckpointDocument, messages: list[Message], path: str, value: Any) -> str:
    """Change `document` or `messages`, each of which has one route, and say what changed."""
    steps = parse_path(path)
    where = find_value_path(steps, document)
    if not where.is_editable:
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

    whole = where._replace(steps=steps_to_frame(root, where.steps) or where.steps)
    cell = where.steps[len(whole.steps) :]
    edited = _find(types, root, whole, messages)
    try:
        if cell:
            value = _frame_with(types.codec, edited.old, cell, value)
        new = types.tree_for(edited, value)
    except ValueRefused as error:
        raise ValueRefused(f"{path} cannot be set to that. {error}") from None

    if isinstance(value, TypedText):
        new = with_untouched_parts(new, edited.old, value.text)

    raw = raw_path_of(edited.parts)
    new_root = applied(root, [Change("set", raw, new)])
    if is_message:
        messages[int(raw[0])].value = new_root[raw[0]]
    else:
        values_in(document, where.section)[where.owner] = new_root
    was, now = (preview(follow_to_cell(tree, cell), 24) for tree in (edited.old, new))
    return f"{path.strip()} {was} → {now}"


def _frame_with(codec: Codec, tree: Tree, cell: Steps, given: Any) -> Any:
    """A copy of a DataFrame or a Series, with a person's value in one cell."""
    frame = StoredFrame(tree)
    place = frame.place_of(cell)
    if place is None:
        example = "[0]" if frame.is_series else format_steps((*frame.names[:1], 0))
        raise ValueRefused(f"There is no such cell. One is written like {example}, with the number of its row.")
    table = codec.decode(tree)
    old = table.iat[place[0]] if frame.is_series else table.iat[place]
    # A column of objects has no dtype to keep a Decimal or a date what it is.
    is_object = tag_of(follow_to_cell(tree, cell)) not in (None, "float", *SCALAR_TAGS)
    annotation = inferred_type(old) if is_object else Any
    set_cell(table, *place, DeclaredType(annotation).convert(given))
    return table


def raw_path_of(parts: list[ValuePart]) -> RawPath:
    return tuple(key for part in parts for key in part.raw)


def _find(types: DeclaredTypes, root: Tree, where: ValuePath, messages: list[Message]) -> EditedPart:
    keys = types.shared_keys(where.owner) if where.section == "shared" else {}
    part = _part(root, where._replace(steps=where.steps[:1]), keys)
    if where.section == "messages":
        annotation = types.accepts.get(messages[int(part.step)].routes[0].receiver, Any)
    elif where.section == "state":
        annotation = types.state_keys(where.owner).get(str(part.step), Any)
    else:
        annotation = keys.get(str(part.step), Any)
    parts = [part]
    for depth in range(2, len(where.steps) + 1):
        holder = part.tree
        if holder is MISSING:
            raise StepscopeError(f"{where._replace(steps=where.steps[: depth - 1])} is not written yet: set it whole.")
        is_dict = type(holder) is dict and tag_of(holder) is None
        keys = types.dict_keys(annotation) if is_dict else {}
        part = _part(holder, where._replace(steps=where.steps[:depth]), keys)
        if part.step in keys:
            annotation = keys[str(part.step)]
        else:
            annotation = _declared_within(types, holder, annotation, part)
        parts.append(part)
    return EditedPart(where, annotation, parts)


def _part(holder: Tree, where: ValuePath, declared_keys: Mapping[str, Any]) -> ValuePart:
    step = where.steps[-1]
    part = part_at(holder, step)
    if part is not None:
        return part
    if step in declared_keys:
        return ValuePart(step, MISSING, (step,))
    names = list(declared_keys)
    if size_of(holder):
        names += [str(each.step) for each in parts_of(holder)]
    raise StepscopeError(f"There is no {where} in this checkpoint.{did_you_mean(str(step), names)}")


def _declared_within(types: DeclaredTypes, holder: Tree, annotation: Any, part: ValuePart) -> Any:
    if tag_of(holder) in RECORD_TAGS:
        cls = types.codec.names.find(holder[TYPE])
        return field_annotations(cls).get(str(part.step), Any) if cls else Any
    options = [each for each in alternatives(annotation) if get_args(each)]
    if len(options) == 1 and class_of(options[0]) in (list, dict, Sequence, Mapping):
        return get_args(options[0])[-1]
    return Any


def inferred_type(value: Any) -> Any:
    """Where nothing is declared, a value keeps the type that it has."""
    cls: Any = type(value)
    if value is None or value is MISSING or cls is StoredObject:
        return Any
    if cls in (list, set, frozenset) and value:
        return cls[union_of(dict.fromkeys(map(inferred_type, value)))]
    if cls is tuple and value:
        return cls[union_of(dict.fromkeys(map(inferred_type, value))), ...]
    if isinstance(value, Mapping) and cls is dict and value:
        kinds = dict.fromkeys(map(inferred_type, value.values()))
        is_record_like = all(class_of(kind) in JSON_CLASSES for kind in kinds)
        return cls[union_of(dict.fromkeys(map(type, value))), Any if is_record_like else union_of(kinds)]
    return cls
