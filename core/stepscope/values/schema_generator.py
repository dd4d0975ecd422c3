"""Makes the JSON schema of a declared type, with what a check without the code needs. This module is slow to import."""

import json
import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonRef
from pydantic_core import to_json

from stepscope.values.schemas import MEMBER_NAMES, PARSED_BY_CODE, RULES, Schema

_KEY_TYPES = ("int", "float", "bool", "decimal", "complex")
_CONSTRAINTS = (
    *("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places", "allow_inf_nan"),
    *("tz_constraint", "now_op", "allowed_schemes", "host_required", "default_host"),
)
_MODULES_THAT_ONLY_DESCRIBE = ("pydantic.json_schema", "pydantic.functional_validators")
"""Those of WithJsonSchema and SkipValidation."""


class SchemaGenerator(GenerateJsonSchema):
    """A schema generator that accepts any type, and adds the keywords that `schemas` defines."""

    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def generate_inner(self, schema: Any) -> Schema:
        made = super().generate_inner(schema)
        return self._left_to_code(made) if _is_described_by_user(schema) else made

    def enum_schema(self, schema: Any) -> Schema:
        return {**super().enum_schema(schema), MEMBER_NAMES: [member.name for member in schema["members"]]}

    def str_schema(self, schema: Any) -> Schema:
        made = super().str_schema(schema)
        has_flags = getattr(schema.get("pattern"), "flags", re.UNICODE) != re.UNICODE
        is_stripped = schema.get("strip_whitespace", self._config.str_strip_whitespace)
        return self._left_to_code(made) if has_flags or is_stripped else made

    def decimal_schema(self, schema: Any) -> Schema:
        made = super().decimal_schema(schema)
        # pydantic 2.12 adds a pattern that refuses 1e3, which it converts all the same.
        for form in made.get("anyOf", [made]):
            form.pop("pattern", None)
        return {**made, "format": "decimal", RULES: self._rules(schema)}

    def complex_schema(self, schema: Any) -> Schema:
        return {**super().complex_schema(schema), RULES: self._rules(schema)}

    def date_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().date_schema(schema), schema)

    def time_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().time_schema(schema), schema)

    def datetime_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().datetime_schema(schema), schema)

    def timedelta_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().timedelta_schema(schema), schema)

    def url_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().url_schema(schema), schema)

    def multi_host_url_schema(self, schema: Any) -> Schema:
        return self._with_constraints(super().multi_host_url_schema(schema), schema)

    def dict_schema(self, schema: Any) -> Schema:
        """JSON writes every key as text, so its schemas cannot say that a key is a number."""
        made = super().dict_schema(schema)
        keys = schema.get("keys_schema", {})
        if keys.get("type") in _KEY_TYPES:
            made[RULES] = {"type": "dict", "keys_schema": self._rules(keys)}
        choices = keys.get("expected") or self._definition(made.get("propertyNames", {})).get("enum")
        if choices and all(type(choice) is int for choice in choices):
            made["propertyNames"] = {"enum": [*choices, *map(json.dumps, choices)]}
        return made

    def function_before_schema(self, schema: Any) -> Schema:
        return self._left_to_validator(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: Any) -> Schema:
        return self._left_to_validator(super().function_wrap_schema(schema), schema)

    def function_plain_schema(self, schema: Any) -> Schema:
        return self._left_to_validator(super().function_plain_schema(schema), schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def _rules(self, schema: Any) -> Schema:
        rules = {key: schema[key] for key in ("type", *_CONSTRAINTS) if key in schema}
        if "allow_inf_nan" in self._config.config_dict:
            rules.setdefault("allow_inf_nan", self._config.allow_inf_nan)
        return dict(json.loads(to_json(rules, inf_nan_mode="constants"), parse_constant=str))

    def _with_constraints(self, made: Schema, schema: Any) -> Schema:
        return {**made, RULES: self._rules(schema)} if schema.keys() & _CONSTRAINTS else made

    def _definition(self, part: Schema) -> Schema:
        """What the part refers to, if it is a reference."""
        reference = part.get("$ref")
        name: Any = self.json_to_defs_refs.get(JsonRef(reference)) if isinstance(reference, str) else None
        return self.definitions.get(name, {})

    def _left_to_validator(self, made: Schema, schema: Any) -> Schema:
        """A validator of the user's gets to see the value before pydantic does."""
        return made if _is_pydantics(schema["function"]["function"]) else self._left_to_code(made)

    def _left_to_code(self, made: Schema) -> Schema:
        """Mark all the formats, patterns and rules in a schema."""
        parts: list[Any] = [made]
        seen = set()
        for part in parts:
            if isinstance(part, list):
                parts += part
            elif isinstance(part, dict) and part and id(part) not in seen:
                seen.add(id(part))
                if RULES in part or any(isinstance(part.get(key), str) for key in ("format", "pattern")):
                    part[PARSED_BY_CODE] = True
                parts.append(self._definition(part))
                parts += [item for key, item in part.items() if key != "default"]
        return made


def _is_pydantics(function: Any) -> bool:
    module = getattr(function, "__module__", None) or ""
    return module.partition(".")[0] == "pydantic" and module not in _MODULES_THAT_ONLY_DESCRIBE


def _is_described_by_user(schema: Any) -> bool:
    """Whether the user may have written a format or a pattern into the JSON schema, which pydantic does not check."""
    metadata = schema.get("metadata", {})
    extra = metadata.get("pydantic_js_extra") or {}
    if callable(extra) or extra.keys() & {"format", "pattern", "items", "anyOf"}:
        return True
    functions = [*metadata.get("pydantic_js_functions", ()), *metadata.get("pydantic_js_annotation_functions", ())]
    return not all(_is_pydantics(getattr(function, "func", function)) for function in functions)
