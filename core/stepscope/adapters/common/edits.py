"""The types and validators that an edit of another framework's checkpoint must satisfy."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, get_origin

from pydantic_core import ValidationError
from typing_extensions import is_typeddict

from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.errors import ValueRefused
from stepscope.runtime.edits import JSON_CLASSES, DeclaredTypes, EditedPart, inferred_type, raw_path_of
from stepscope.values.annotations import alternatives, bare, class_of, classes_in, field_annotations, matches
from stepscope.values.changes import Change, applied
from stepscope.values.conversion import aliases_of, problems_in
from stepscope.values.parts import RECORD_TAGS
from stepscope.values.tree import MISSING, Tree, tag_of
from stepscope.values.user_types import field_names, is_model


class FrameworkTypes(DeclaredTypes):
    """The DeclaredTypes of another framework's workflow. Frameworks do not enforce them, so a value may not fit."""

    def __init__(self, workflow: FrameworkWorkflow, paths: Mapping[str, str]) -> None:
        """`paths` has the graph that each owner of shared state is an invocation of."""
        super().__init__(workflow.codec, workflow.accepts, {})
        self._workflow = workflow
        self._paths = paths

    def shared_keys(self, group: str) -> Mapping[str, Any]:
        return self._workflow.shared_types(self._paths[group])

    def dict_keys(self, annotation: Any) -> Mapping[str, Any]:
        records = [each for each in alternatives(annotation) if is_typeddict(each) or field_names(class_of(each))]
        if len(records) != 1:
            return {}
        return {key: bare(hint) for key, hint in field_annotations(get_origin(records[0]) or records[0]).items()}

    def tree_for(self, edited: EditedPart, given: Any) -> Tree:
        annotations = _types_to_try(edited.annotation, self.codec.decode(edited.old, lenient=True))
        where = edited.where
        if where.section == "shared":
            value = self._workflow.convert_shared(self._paths[where.owner], where.steps, annotations, given)
        else:
            value = self._workflow.convert_to_first(annotations, given)
        return self._validated_by_holders(edited, self.codec.encode(value, str(where)))

    def _validated_by_holders(self, edited: EditedPart, new: Tree) -> Tree:
        """Each record that holds the part may refuse it, and the innermost may also adjust it."""
        parts = edited.parts
        for depth in reversed(range(1, len(parts))):
            holder = parts[depth - 1].tree
            field = str(parts[depth].step)
            if tag_of(holder) not in RECORD_TAGS or not _is_valid(self.codec.decode(holder), field):
                continue
            changed = applied(holder, [Change("set", raw_path_of(parts[depth:]), new)])
            value = _validated_field(self.codec.decode(changed), field)
            # Validators that are part of the annotation have had their turn already.
            if depth == len(parts) - 1 and get_origin(edited.annotation) is not Annotated:
                new = self.codec.encode(value)
        return new


def _types_to_try(declared: Any, old: Any) -> list[Any]:
    """The type that a value has comes first if the declared one is wrong about it, or says less."""
    actual = inferred_type(old)
    if declared is Any:
        return [actual]
    if old is None or old is MISSING:
        return [declared]
    undeclared = set(classes_in([actual])) - set(classes_in([declared])) - set(JSON_CLASSES)
    if undeclared or not matches(old, declared):
        return [actual, declared]
    return [declared]


def _validated_field(record: Any, field: str) -> Any:
    """The field's value once the record's own validators have seen it. Raises ValueRefused."""
    cls: Any = type(record)
    try:
        if is_model(cls) and field in cls.model_fields:
            record = cls.model_validate(_by_alias(record))
        elif dataclasses.is_dataclass(cls):
            dataclasses.replace(record)
    except ValidationError as error:
        raise ValueRefused(f"{cls.__name__} refuses it. {problems_in(error.errors())}.") from None
    except Exception as error:
        raise ValueRefused(f"{cls.__name__} refuses it: it raised {error!r}.") from None
    return getattr(record, field)


def _by_alias(model: Any) -> dict[str, Any]:
    aliases = aliases_of(type(model))
    return {aliases.get(name, name): value for name, value in model}


def _is_valid(record: Any, field: str) -> bool:
    """A record that its validators would not make again cannot be judged by them."""
    try:
        _validated_field(record, field)
    except (ValueRefused, AttributeError):
        return False
    return True
