"""JSON schemas as plain data: what a form is made from, and what checks JSON without the user's code."""

import difflib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.values.paths import Steps, format_steps
from stepscope.values.tree import MAX_DEPTH

Schema = dict[str, Any]

MEMBER_NAMES = "x-names"
"""Beside `enum`: the Python names of its values."""
PARSED_BY_CODE = "x-parsed-by-code"
"""Beside `format`, `pattern` or RULES: the code may take other text too, as when a validator sees the text first."""
RULES = "x-rules"
"""What JSON Schema cannot say of a value, such as that it needs a time zone. It is a pydantic core schema."""
LENIENT = "x-lenient"
"""At the top of a schema: the code converts in pydantic's lax mode, where a date is also a date-time."""

_LONGEST_WORD_SUGGESTED = 200


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    if len(word) > _LONGEST_WORD_SUGGESTED:  # comparing takes time by the square of the length
        return ""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def at(steps: Steps) -> str:
    """The prefix of a message about the part of a value at `steps`."""
    return f"{format_steps(steps)}: " if steps else ""


def resolve(schema: Any, root: Schema) -> Schema:
    """`schema` with its reference followed. Only references into `root` are."""
    if not isinstance(schema, dict):
        return {}
    name = str(schema.get("$ref", "")).removeprefix("#/$defs/")
    rest = {key: item for key, item in schema.items() if key != "$ref"}
    return {**root.get("$defs", {}).get(name, {}), **rest}


def options_of(schema: Schema, root: Schema) -> list[Schema]:
    """The alternatives of a union's schema, or else the schema itself."""
    return [resolve(option, root) for option in schema.get("anyOf") or schema.get("oneOf") or [schema]]


def lenient(schema: Schema) -> Schema:
    """The schema, marked as LENIENT if that makes a difference to it."""
    return schema | {LENIENT: True} if "'format':" in repr(schema) else schema


def parse_json(text: str) -> Any:
    """JSON as people type it. A mistake is named with its place."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, item in pairs:
            if key in found:
                raise ValueRefused(f"The key {key!r} is given twice.")
            found[key] = item
        return found

    try:
        return json.loads(text.removeprefix("\ufeff"), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise ValueRefused(f"Not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise ValueRefused(f"The JSON is nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise ValueRefused(f"Not usable JSON: {error}") from None


def normalized(data: Any, root: Schema) -> Any:
    """`data` with enum members' names replaced by their values. A field that no record has is refused."""
    return _normalized(data, root, root, ())


def _normalized(data: Any, schema: Any, root: Schema, steps: Steps) -> Any:
    if len(steps) > MAX_DEPTH:
        raise ValueRefused(f"The value is nested more than {MAX_DEPTH} levels deep.")
    options = options_of(resolve(schema, root), root)
    if isinstance(data, str):
        if not any(data in option.get("enum", ()) for option in options):
            for option in options:
                if data in option.get(MEMBER_NAMES, ()):
                    return option["enum"][option[MEMBER_NAMES].index(data)]
    elif isinstance(data, list):
        for option in options:
            if option.get("type") == "array":
                schemas = [*option.get("prefixItems", ()), *[option.get("items")] * len(data)]
                return [_normalized(item, schemas[i], root, (*steps, i)) for i, item in enumerate(data)]
    elif isinstance(data, dict):
        objects = [option for option in options if option.get("type") == "object"]
        if objects:
            best = min(objects, key=lambda option: len(unknown_fields(data, option)))
            known = best.get("properties", {})
            for name in unknown_fields(data, best):
                raise ValueRefused(f"{at(steps)}There is no field {name!r}.{did_you_mean(str(name), known)}")
            other = best.get("additionalProperties")
            return {key: _normalized(item, known.get(key, other), root, (*steps, key)) for key, item in data.items()}
    return data


def unknown_fields(data: dict[str, Any], schema: Schema) -> list[str]:
    if "properties" not in schema or schema.get("additionalProperties"):
        return []
    return [name for name in data if name not in schema["properties"]]


def check(data: Any, schema: Schema) -> None:
    """Refuse JSON data that does not fit the schema."""
    import jsonschema
    import referencing

    from stepscope.values.text_formats import format_fault, pattern_fault, rules_fault

    strict = not schema.get(LENIENT)

    def check_format(_: Any, format: Any, value: Any, part: Schema) -> Iterator[jsonschema.ValidationError]:
        # In an unmarked schema, such as LangGraph's or an older store's, only the length tells a URL from a plain str.
        is_label = format == "uri" and "minLength" not in part
        is_checked = isinstance(value, str) and not part.get(PARSED_BY_CODE) and not is_label
        if is_checked and (fault := format_fault(value, str(format), strict=strict)):
            yield jsonschema.ValidationError(fault)

    def check_pattern(_: Any, pattern: Any, value: Any, part: Schema) -> Iterator[jsonschema.ValidationError]:
        is_checked = isinstance(value, str) and not part.get(PARSED_BY_CODE)
        if is_checked and (fault := pattern_fault(value, str(pattern))):
            yield jsonschema.ValidationError(fault)

    def check_rules(_: Any, rules: Any, value: Any, part: Schema) -> Iterator[jsonschema.ValidationError]:
        has_wrong_format = any(check_format(_, part.get("format"), value, part))  # whose message gives an example
        is_checked = not has_wrong_format and not part.get(PARSED_BY_CODE)
        if is_checked and (fault := rules_fault(value, rules, strict=strict)):
            yield jsonschema.ValidationError(fault)

    keywords = {"format": check_format, "pattern": check_pattern, RULES: check_rules}
    validator_class = jsonschema.validators.extend(jsonschema.Draft202012Validator, keywords)  # type: ignore[no-untyped-call]
    # An empty registry, so that a reference in a stored schema is never fetched.
    validator = validator_class(schema, registry=referencing.Registry())
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(normalized(data, schema)))
    except referencing.exceptions.Unresolvable as unresolvable:
        raise ValueRefused(f"The stored schema refers to {unresolvable.ref}, which it does not hold.") from None
    if error is not None:
        raise ValueRefused(f"{at(tuple(error.absolute_path))}{error.message}.")
