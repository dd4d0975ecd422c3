"""Reads nodes as a JSON schema describes them, and names each mistake with its line.

A validator would not do: where text is expected, `007` and `true` must be read as the text that was written.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from stepscope.design.yaml.syntax import YamlNode
from stepscope.values.display import shorten
from stepscope.values.schemas import MEMBER_NAMES, Schema, did_you_mean
from stepscope.values.tree import MISSING

Report = Callable[[int, str], None]
TextCheck = Callable[[str, Schema], str | None]
"""Says what is wrong with text that has a `format`."""

_NOUNS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of keys to values",
    "null": "null",
}
_BOUNDS = (
    ("minimum", operator.ge, "at least"),
    ("maximum", operator.le, "at most"),
    ("exclusiveMinimum", operator.gt, "more than"),
    ("exclusiveMaximum", operator.lt, "less than"),
)


def _is_exactly(node: YamlNode, type_name: str | None) -> bool:
    kinds = {"object": dict, "array": list, "string": str, "boolean": bool, "integer": int, "null": type(None)}
    actual = {"map": dict, "list": list}.get(node.kind, type(node.scalar))
    if type_name == "number":
        return actual is int or (actual is float and math.isfinite(node.scalar))
    return type_name is None or actual is kinds[type_name]


def _can_be(node: YamlNode, type_name: str | None) -> bool:
    """Whether a node of another type can be read as this one."""
    if node.is_null:
        return type_name in ("object", "array")
    return type_name == "string" and node.kind == "scalar"


def _shown(node: YamlNode) -> str:
    if node.kind == "list":
        return "a list"
    if node.kind == "map":
        return "a mapping"
    if node.is_null:
        return "empty"
    if isinstance(node.scalar, str):
        return shorten(repr(node.text), 40)
    return shorten(node.text, 40)


class SchemaReader:
    """A reader of YAML nodes by a JSON schema.

    What does not fit is reported, and is read as MISSING or left out of its mapping.
    """

    def __init__(self, report: Report, check_text: TextCheck = lambda text, schema: None) -> None:
        self._report = report
        self._check_text = check_text

    def read(self, node: YamlNode, schema: Schema, name: str) -> Any:
        options = schema.get("anyOf", [schema])
        fitting = [each for test in (_is_exactly, _can_be) for each in options if test(node, each.get("type"))]
        if not fitting:
            return self._refuse(node, f"{name} must be {self._expected(node, options)}")
        chosen = fitting[0]
        if sum(_is_exactly(node, each.get("type")) for each in options) > 1:
            return node.plain()
        if chosen.get("type") == "object":
            return self._mapping(node, chosen, name)
        if chosen.get("type") == "array":
            return self._list(node, chosen, name)
        return self._single(node, chosen, name)

    def _refuse(self, node: YamlNode, message: str) -> Any:
        self._report(node.line, message)
        return MISSING

    def _expected(self, node: YamlNode, options: list[Schema]) -> str:
        types = [each["type"] for each in options]
        text = f"{' or '.join(dict.fromkeys(_NOUNS[each] for each in types))}, not {_shown(node)}."
        if types == ["string"] and node.style == "flow":
            return f"{text} Put it in quotes."
        if {"integer", "number"} & set(types) and node.style and node.text.replace(".", "", 1).isdigit():
            return f"{text} Remove the quotes."
        return text

    def _single(self, node: YamlNode, schema: Schema, name: str) -> Any:
        value: Any
        if schema.get("type") == "string":
            value = node.text
        else:
            value = node.plain()
        choices = [*schema.get("enum", ()), *schema.get(MEMBER_NAMES, ())]
        if choices and value not in choices:
            words = [str(each) for each in choices]
            close = next((f" Did you mean {each}?" for each in words if each.lower() == node.text.lower()), "")
            hint = close or did_you_mean(node.text, words)
            return self._refuse(node, f"{name} must be one of {', '.join(words)}, not {_shown(node)}.{hint}")
        for keyword, holds, phrase in _BOUNDS:
            if keyword in schema and type(value) in (int, float) and not holds(value, schema[keyword]):
                return self._refuse(node, f"{name} must be {phrase} {schema[keyword]}, not {_shown(node)}.")
        if "format" in schema and isinstance(value, str) and (fault := self._check_text(value, schema)):
            self._report(node.line, f"{name}: {fault}")
        return value

    def _list(self, node: YamlNode, schema: Schema, name: str) -> Any:
        least = schema.get("minItems", 0)
        most = schema.get("maxItems", math.inf)
        if not least <= len(node.items) <= most:
            if least == most:
                count = str(least)
            elif len(node.items) < least:
                count = f"at least {least}"
            else:
                count = f"at most {most}"
            return self._refuse(node, f"{name} must list {count}, not {len(node.items)}.")
        items = [self.read(item, schema.get("items", {}), f"an item of {name}") for item in node.items]
        if any(item is MISSING for item in items):
            return MISSING
        return items

    def _mapping(self, node: YamlNode, schema: Schema, name: str) -> Any:
        known = schema.get("properties", {})
        others = schema.get("additionalProperties", True)
        other_schema = {} if others is True else others
        unused = [key for key in known if key not in node.values]
        guessed = ""
        found = {}
        for key, child in node.values.items():
            if key not in known and others is False:
                hint = did_you_mean(key.lower(), unused)
                guessed += hint
                if not hint and child.is_null and node.style == "flow":
                    hint = " Write a space after each colon, and put text that holds a comma in quotes."
                if not hint and known:
                    hint = f" It takes: {', '.join(known)}."
                self._report(node.keys[key].line, f"{name} takes no {key!r}.{hint}")
            elif (value := self.read(child, known.get(key, other_schema), key)) is not MISSING:
                found[key] = value
        for key in schema.get("required", ()):
            if key not in node.values and f" {key}?" not in guessed:
                choices = known.get(key, {}).get("enum", ())
                fix = ""
                if len(choices) == 1:
                    fix = f" Add the line '{key}: {choices[0]}'."
                self._report(node.line, f"{name} needs {key!r}.{fix}")
        return found
