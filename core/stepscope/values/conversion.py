"""From JSON, typed text or Python data to a declared type, strictly: "42" is not an int, nor is True."""

import json
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired, Required, get_args, get_origin

import pydantic_core
from typing_extensions import is_typeddict

from stepscope.errors import ValueRefused
from stepscope.values.annotations import alternatives, class_of, field_annotations, label, matches
from stepscope.values.codec import Codec
from stepscope.values.display import shorten
from stepscope.values.schemas import Schema, at, normalized, parse_json
from stepscope.values.user_types import field_names, pydantic_fields

_SIMPLE_SCHEMAS: dict[Any, Schema] = {
    Any: {},
    int: {"type": "integer"},
    str: {"type": "string"},
    bool: {"type": "boolean"},
}
_MAX_PROBLEMS = 5


@dataclass(frozen=True)
class TypedText:
    """Text as a person typed it: JSON if that fits the declared type, else a string."""

    text: str


class DeclaredType:
    """A type annotation, with its JSON schema and the conversion of values to it.

    pydantic is slow to import, so simple types do without it.
    """

    def __init__(self, annotation: Any, *, by_name: bool = False) -> None:
        """With `by_name`, a field that has an alias may also be given by its name, as it is shown."""
        self.annotation = annotation
        self._by_name = by_name
        self._simple: Schema | None = None
        if isinstance(annotation, type):
            self._simple = _SIMPLE_SCHEMAS.get(annotation)

    @cached_property
    def _adapter(self) -> Any:
        import pydantic

        try:
            # Inside a list, because a record's own adapter takes no configuration.
            wrapped = list[self.annotation]  # type: ignore[name-defined]
            adapter = pydantic.TypeAdapter(wrapped, config={"arbitrary_types_allowed": True})
            adapter.validate_python([])
        except (pydantic.PydanticUserError, NameError):
            return None  # such as typing.TypedDict before Python 3.12: it is matched by shape instead
        return adapter

    @cached_property
    def schema(self) -> Schema:
        if self._simple is not None:
            return self._simple
        if self._adapter is None:
            return {}
        from stepscope.values.schema_generator import SchemaGenerator

        whole = self._adapter.json_schema(schema_generator=SchemaGenerator)
        schema = dict(whole.get("items", {}))
        if "$defs" in whole:
            schema["$defs"] = whole["$defs"]
        return schema

    def convert(self, value: Any) -> Any:
        if isinstance(value, TypedText):
            return self._convert_text(value.text)
        if self.annotation is Any or (self._simple is not None and type(value) is self.annotation):
            return value
        try:
            if self._adapter is None:
                return self._by_shape(value)
            return self._validated(value)
        except ValueRefused:
            raise
        except Exception as error:
            raise ValueRefused(f"Making a {label(self.annotation)} of it raised {error!r}.") from error

    def _by_shape(self, value: Any) -> Any:
        if not matches(value, self.annotation):
            raise ValueRefused(f"Expected {label(self.annotation)}, not {_brief(value)}.")
        if not is_typeddict(self.annotation):
            return value
        hints = field_annotations(self.annotation)
        fields = {}
        for name, item in value.items():
            hint = hints.get(name, Any)
            if get_origin(hint) in (Required, NotRequired):
                hint = get_args(hint)[0]
            try:
                fields[name] = DeclaredType(hint).convert(item)
            except ValueRefused as error:
                raise ValueRefused(f"{at((name,))}{error}") from None
        return fields

    def _validated(self, value: Any) -> Any:
        try:
            return self._adapter.validate_python([value], strict=True)[0]
        except pydantic_core.ValidationError as error:
            if not isinstance(value, (dict, list, str, int, float)):
                raise ValueRefused(self._explain(error)) from None
        Codec().encode(value)  # refuses what is too large or too deep to be written out as JSON
        if self._by_name:
            value = with_aliases(value, self.annotation)
        try:
            document = pydantic_core.to_json([normalized(value, self.schema)])
            return self._adapter.validate_json(document, strict=True)[0]
        except pydantic_core.ValidationError as error:
            raise ValueRefused(self._explain(error)) from None
        except pydantic_core.PydanticSerializationError as error:
            raise ValueRefused(f"Expected {label(self.annotation)}: {error}.") from None

    def _convert_text(self, text: str) -> Any:
        parsed = None
        try:
            parsed = parse_json(text)
            return self.convert(parsed)
        except ValueRefused as json_error:
            if isinstance(parsed, str):
                raise
            try:
                return self.convert(text)
            except ValueRefused:
                if text.lstrip().startswith(("{", "[", '"')) or _is_json(text):
                    raise json_error from None
                raise

    def _explain(self, error: pydantic_core.ValidationError) -> str:
        errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()]
        return f"Expected {label(self.annotation)}. {problems_in(errors)}."


def problems_in(errors: Sequence[Mapping[str, Any]]) -> str:
    """What pydantic refused, and where."""
    problems = []
    for problem in errors[:_MAX_PROBLEMS]:
        text = f"{at(problem['loc'])}{problem['msg']}"
        if problem["type"] != "missing":
            text += f" (got {_brief(problem['input'])})"
        problems.append(text)
    return "; ".join(problems)


def aliases_of(cls: Any) -> dict[str, str]:
    """By the names of a model's fields, the other names under which it takes them."""
    fields = pydantic_fields(cls)
    return {name: each.validation_alias for name, each in fields.items() if isinstance(each.validation_alias, str)}


def with_aliases(data: Any, annotation: Any) -> Any:
    """The data, with each field that is given by its name moved to its alias."""
    if not isinstance(data, (list, dict)):
        return data
    for option in alternatives(annotation):
        cls = class_of(option)
        arguments = [each for each in get_args(option) if each is not Ellipsis]
        if isinstance(data, dict) and field_names(cls):
            aliases = aliases_of(cls)
            hints = field_annotations(cls)
            types = hints | {aliases[name]: hints[name] for name in aliases if name in hints}
            if data.keys() <= types.keys():
                return {aliases.get(key, key): with_aliases(item, types[key]) for key, item in data.items()}
        elif isinstance(data, dict) and len(arguments) == 2:
            return {key: with_aliases(item, arguments[1]) for key, item in data.items()}
        elif isinstance(data, list) and len(arguments) == 1:
            return [with_aliases(item, arguments[0]) for item in data]
    return data


def _brief(value: Any) -> str:
    return shorten(reprlib.repr(value), 60)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
