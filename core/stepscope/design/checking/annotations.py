"""Annotations, read as text: the JSON schema of a parameter, and the types of a message."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stepscope.design.checking.sources import (
    Definition,
    Symbol,
    class_ancestry,
    decorators,
    external_name,
    resolve_symbol,
)
from stepscope.design.model.catalogue_entry import ANY, NOTHING, MessageTypes
from stepscope.values.schemas import MEMBER_NAMES, Schema
from stepscope.values.tree import MISSING

_DEEPEST = 6
_SCALARS = {"int": "integer", "float": "number", "str": "string", "bool": "boolean", "Path": "string", "None": "null"}
_LISTS = ("list", "List", "Sequence", "Iterable", "Collection", "set", "frozenset", "tuple")
_CLASSES = ("int", "float", "str", "bool", "bytes", "list", "dict", "tuple", "set", "None")
_KEYWORDS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "title": "title",
    "description": "description",
}


def literal(node: ast.expr | None) -> Any:
    """The JSON data that a node spells out, or MISSING."""
    if node is None:
        return MISSING
    try:
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False))
    except (ValueError, TypeError, RecursionError):
        return MISSING


def unquoted(hint: ast.AST | None) -> ast.AST | None:
    if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
        try:
            return ast.parse(hint.value, mode="eval").body
        except (SyntaxError, ValueError):
            return None
    return hint


def subscripts(hint: ast.AST | None) -> list[ast.expr]:
    if not isinstance(hint, ast.Subscript):
        return []
    if isinstance(hint.slice, ast.Tuple):
        return list(hint.slice.elts)
    return [hint.slice]


_UnionMember = tuple[Path, Symbol, list[ast.expr], Schema]


def _union_members(file: Path, hint: ast.AST | None, depth: int, details: Schema) -> Iterator[_UnionMember]:
    """The members of a union, each with its subscripts and what `Annotated` says of it."""
    hint = unquoted(hint)
    inner = subscripts(hint)
    found: Symbol
    if hint is None or depth > _DEEPEST:
        found = ""
    elif isinstance(hint, ast.Subscript):
        found = resolve_symbol(file, hint.value)
    else:
        found = resolve_symbol(file, hint)
    name = external_name(found)
    if isinstance(hint, ast.Constant) and hint.value is None:
        yield file, "None", [], {}
    elif isinstance(hint, ast.BinOp):
        yield from _union_members(file, hint.left, depth, details)
        yield from _union_members(file, hint.right, depth, details)
    elif inner and name in ("Union", "Optional"):
        if name == "Optional":
            inner.append(ast.Constant(None))
        for each in inner:
            yield from _union_members(file, each, depth, details)
    elif inner and name == "Annotated":
        yield from _union_members(file, inner[0], depth, _details(inner[1:]) | details)
    elif isinstance(found, Definition) and isinstance(found.node, ast.Subscript | ast.BinOp):
        yield from _union_members(found.file, found.node, depth + 1, details)
    else:
        yield file, found, inner, details


def _details(notes: list[ast.expr]) -> Schema:
    given = {word.arg: literal(word.value) for note in notes if isinstance(note, ast.Call) for word in note.keywords}
    details = {keyword: given[key] for key, keyword in _KEYWORDS.items() if type(given.get(key)) in (int, float, str)}
    extra = given.get("json_schema_extra")
    bounds = {key: value for key, value in details.items() if isinstance(value, str) == (key in _KEYWORDS)}
    if isinstance(extra, dict) and "format" in extra:
        bounds["format"] = extra["format"]
    return bounds


def schema_of(file: Path, hint: ast.AST | None, depth: int = 0) -> Schema:
    """An annotation's JSON schema. It is empty, and so allows anything, where reading cannot tell."""
    options = [(_schema(*option[:3], depth + 1), option[3]) for option in _union_members(file, hint, depth, {})]
    if not all(schema for schema, _ in options):
        return {}
    schemas = [schema | details for schema, details in options]
    if len(schemas) == 1:
        return schemas[0]
    return {"anyOf": schemas}


def _schema(file: Path, found: Symbol, inner: list[ast.expr], depth: int) -> Schema:
    name = external_name(found)
    if name in _SCALARS:
        return {"type": _SCALARS[name]}
    if name in _LISTS:
        is_uniform = inner and (name != "tuple" or ast.unparse(inner[-1]) == "...")
        items = schema_of(file, inner[0], depth) if is_uniform else {}
        return {"type": "array", "items": items}
    if name in ("dict", "Dict", "Mapping"):
        value_schema = schema_of(file, inner[-1], depth) if inner else {}
        return {"type": "object", "additionalProperties": value_schema}
    if name == "Literal":
        values = [literal(each) for each in inner]
        if MISSING in values:
            return {}
        return {"enum": values}
    if isinstance(found, str) or not isinstance(found.node, ast.ClassDef):
        return {}
    own, outside = class_ancestry(found)
    if any(external_name(base).endswith("Enum") for base in outside):
        assigned = [each for each in found.node.body if isinstance(each, ast.Assign)]
        members = {ast.unparse(each.targets[0]): literal(each.value) for each in assigned}
        if MISSING in members.values():
            return {"enum": list(members)}
        return {"enum": list(members.values()), MEMBER_NAMES: list(members)}
    if is_dataclass(found.file, found.node) or list(map(external_name, outside)) in (["BaseModel"], ["TypedDict"]):
        # Aliases, validators and `total=False` may allow more than the fields show.
        return {"type": "object", "properties": fields_of(own, depth)["properties"]}
    return {}


def is_dataclass(file: Path, cls: ast.ClassDef) -> bool:
    return "dataclass" in map(external_name, decorators(file, cls))


def parameter(file: Path, hint: ast.expr | None, default: ast.expr | None, depth: int = 0) -> Schema:
    schema = schema_of(file, hint, depth)
    value = literal(default)
    if value is MISSING:
        return schema
    return schema | {"default": value}


def fields_of(classes: list[tuple[Path, ast.ClassDef]], depth: int = 0) -> Schema:
    fields = {
        ast.unparse(each.target): (file, each)
        for file, cls in reversed(classes)
        for each in cls.body
        if isinstance(each, ast.AnnAssign) and not re.search("ClassVar|KW_ONLY", ast.unparse(each.annotation))
    }
    properties = {name: parameter(file, each.annotation, each.value, depth) for name, (file, each) in fields.items()}
    return {"properties": properties, "required": [name for name, (_, each) in fields.items() if each.value is None]}


def types_of(hints: list[tuple[Path, ast.AST | None]]) -> MessageTypes:
    """The types of the union of some annotations."""
    written = [(file, unquoted(hint)) for file, hint in hints]
    labels = ["Any" if hint is None else ast.unparse(hint) for _, hint in written]
    if not labels or "Any" in labels:
        return ANY
    options = [found for file, hint in written for _, found, _, _ in _union_members(file, hint, 0, {})]
    classes = [_class(found) for found in options if external_name(found) not in ("Never", "NoReturn")]
    if not classes:
        return NOTHING
    label = " | ".join(dict.fromkeys(labels))
    if all(classes):
        return MessageTypes(label, frozenset(classes))
    return MessageTypes(label)


def _class(found: Symbol) -> str:
    """A name that two classes share if one could be the other's ancestor. Empty if that cannot be told."""
    if isinstance(found, str):
        name = found.removeprefix("builtins.")
        return name if name in _CLASSES else ""
    own, outside = class_ancestry(found)
    is_plain = all(external_name(base) in ("Enum", "BaseModel") for base in outside)
    if not own or not is_plain or any(len(cls.bases) > 1 for _, cls in own):
        return ""
    return f"{own[-1][0].resolve()}:{own[-1][1].name}"
