"""Describes what is public, one fact on each line."""

import ast
import dataclasses
import enum
import importlib
import inspect
import json
import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import get_args, get_type_hints

import msgspec
from msgspec import inspect as shapes

import stepscope as ss
from stepscope.adapters.targets import example_files
from stepscope.debug.breakpoints.model import Breakpoint
from stepscope.debug.lessons import model, reading
from stepscope.debug.review.draft_files import Draft
from stepscope.design import formulas
from stepscope.graph.context import SharedState, State
from stepscope.history.checkpoint import Delivery
from stepscope.history.pruning import Pruned
from stepscope.history.reader import CheckpointInfo
from stepscope.history.records import Body
from stepscope.history.runs import RunSummary
from stepscope.values import expressions
from stepscope.values.expression_syntax import LIST_METHODS, MAPPING_METHODS, TEXT_METHODS
from stepscope.values.pandas_types import PANDAS_FORMS
from stepscope.values.standard_types import FORMS_BY_TAG

ROOT = Path(__file__).parents[2]
MODULES = ("stepscope", "stepscope.reducers", "stepscope.agents", "stepscope.testing", "stepscope.blueprint.builtins")

_HANDED_OUT = {
    "ctx.state": State,
    "ctx.shared": SharedState,
    "manager.list()[n]": CheckpointInfo,
    "manager.runs()[n]": RunSummary,
    "manager.prune()": Pruned,
    "checkpoint.deliveries[n]": Delivery,
}
_NOT_MADE_BY_USERS = {ss.Checkpoint, ss.Context, ss.Run, ss.Store, ss.Workflow, BaseException, enum.Enum}
_USERS_DATA = ("state", "shared", "outputs", "joins", "data", "value", "old", "new", "recorded", "replayed", "schema")
_USERS_DATA += ("locals",)


def _parameter(parameter):
    default = parameter.default
    if default is parameter.empty:
        return str(parameter.replace(annotation=parameter.empty))
    return f"{parameter.name}={repr(default) if isinstance(default, str | int | float | tuple | None) else '...'}"


def _signature(name, function):
    """Each keyword has a line of its own, so that a new one changes no other."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    keywords = [each for each in parameters if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD)]
    positional = ", ".join(_parameter(each) for each in parameters if each not in keywords)
    yield f"{name}({positional}){' is awaited' * inspect.iscoroutinefunction(function)}"
    yield from (f"{name} takes {_parameter(each)}" for each in keywords)


def _members(name, cls):
    own = [each for each in cls.__mro__ if each.__module__.startswith("stepscope")]
    names = {member for each in own for member in (*vars(each), *vars(each).get("__annotations__", ()))}
    for node in (node for each in own for node in ast.walk(ast.parse(inspect.getsource(each)))):
        match node:
            case ast.Attribute(ast.Name("self"), attribute, ast.Store()):
                names.add(attribute)
    for member in sorted(names):
        value = getattr(cls, member, None)
        if member.startswith("_") and member != "__aenter__":
            continue
        if inspect.isroutine(value) and not inspect.ismethoddescriptor(value):
            yield from _signature(f"{name}.{member}", value)
        else:
            yield f"{name}.{member}" + (f" == {value.value!r}" if isinstance(value, enum.Enum) else "")


def _named(name, thing):
    if inspect.isfunction(thing):
        yield from _signature(name, thing)
    elif not inspect.isclass(thing):
        yield name
    else:
        if _NOT_MADE_BY_USERS.isdisjoint(thing.__mro__):
            yield from _signature(name, thing if dataclasses.is_dataclass(thing) else _constructor(thing))
        if ss.StepscopeError in thing.__mro__[1:]:
            yield f"{name} is a StepscopeError"
        if ".builtins." not in name:  # exported designs only construct those
            yield from _members(name, thing)


def _constructor(cls):
    return cls if cls.__init__ is object.__init__ else cls.__init__


def python_api():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from _named(f"{module.__name__}.{name}", getattr(module, name))
    for name, cls in _HANDED_OUT.items():
        yield from _members(name, cls)


def options(command, help):
    """The arguments in their order, then each option with whether it takes a value."""
    yield " ".join([command, *re.findall(r"\[?\w+]?", re.search(r"\[OPTIONS](.*)", help)[1].upper())])
    for flags, value in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)( \S)?", help, re.MULTILINE):
        yield from (f"{command} {flag}{' VALUE' * bool(value)}" for flag in flags.split(", "))


def json_keys(name, document):
    if isinstance(document, list):
        for item in document:
            yield from json_keys(f"{name}[]", item)
    elif isinstance(document, dict):
        for key, item in document.items():
            yield f"{name}.{key}"
            is_users_data = key in _USERS_DATA or (name == "calls []" and key in ("request", "response"))
            yield from () if is_users_data else json_keys(f"{name}.{key}", item)


def environment():
    sources = (file for folder in ("core", "gui", "resources") for file in (ROOT / folder).rglob("*.py"))
    for file in sources:
        yield from (f"variable {name}" for name in re.findall(r'"(STEPSCOPE_[A-Z_]+)"', file.read_text("utf-8")))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    yield from (f"extra {name}" for name in extras if name != "dev")
    yield from (f"example:{name}" for name in example_files())


def _schema(path, schema):
    if not isinstance(schema, dict):
        return
    yield from (f"{path} may be {json.dumps(choice)}" for choice in schema.get("enum", ()))
    for key, inner in schema.get("properties", {}).items():
        default = f" = {json.dumps(inner['default'])}" if isinstance(inner, dict) and "default" in inner else ""
        yield f"{path}.{key}{default}{' is required' * (key in schema.get('required', ()))}"
        yield from _schema(f"{path}.{key}", inner)
    yield from _schema(f"{path}.*", schema.get("additionalProperties"))
    yield from _schema(f"{path}[]", schema.get("items"))
    for inner in (each for word in ("allOf", "anyOf", "oneOf") for each in schema.get(word, ())):
        yield from _schema(path, inner)
    if "then" in schema:
        yield from _schema(f"{path}<{schema['if']['properties']['use'].get('const', 'file')}>", schema["then"])


def designs():
    schema = resources.files("stepscope_resources") / "design.schema.json"
    yield from _schema("design", json.loads(schema.read_text("utf-8")))
    yield from (f"expression function {name}" for name in expressions.FUNCTIONS)
    attributes = {*TEXT_METHODS, *MAPPING_METHODS, *LIST_METHODS, *expressions.DATE_PARTS}
    yield from (f"expression attribute {name}" for name in attributes)
    yield from (f"expression name {name}" for name in formulas.EXECUTOR_NAMES)


def lessons():
    yield from _schema("lesson", reading._LESSON)
    for kind, words in (("move", model.MOVES), ("control", model.CONTROLS)):
        yield from (f"{kind} {word}{', with an argument' * (rest != model.NOTHING)}" for word, rest in words.items())
    yield from (f"move open {pane}" for pane in model.PANES)


def _stored(path, shape, within=()):
    """A default is part of the format, since a field that has it is left out."""
    if isinstance(shape, shapes.StructType | shapes.NamedTupleType | shapes.DataclassType):
        is_array = isinstance(shape, shapes.NamedTupleType) or getattr(shape, "array_like", False)
        for number, field in enumerate(() if shape.cls in within else shape.fields):
            name = f"{path}.{number if is_array else field.encode_name}"
            has_plain_default = isinstance(field.default, str | int | float | None)
            default = f" = {json.dumps(field.default)}" if has_plain_default else ""
            yield f"{name}{f' ({field.name})' * is_array}{default}{' is required' * field.required}"
            yield from _stored(name, field.type, (*within, shape.cls))
    elif isinstance(shape, shapes.LiteralType | shapes.EnumType):
        choices = shape.values if isinstance(shape, shapes.LiteralType) else [each.value for each in shape.cls]
        yield from (f"{path} may be {json.dumps(choice)}" for choice in choices)
    elif isinstance(shape, shapes.UnionType):
        for each in shape.types:
            yield from _stored(path, each, within)
    elif isinstance(shape, shapes.CollectionType):
        yield from _stored(f"{path}[]", shape.item_type, within)
    elif isinstance(shape, shapes.DictType):
        yield from _stored(f"{path}.*", shape.value_type, within)


def stored_formats():
    for body in Body.__subclasses__():
        yield f"record {body.kind}"
        yield from _stored(f"record {body.kind}", msgspec.inspect.type_info(body))
    yield from _stored("draft", msgspec.inspect.type_info(Draft))
    yield from (f"value tag {tag}" for tag in FORMS_BY_TAG | PANDAS_FORMS)
    yield from (f"breakpoint on {kind}" for kind in get_args(get_type_hints(Breakpoint)["kind"]))
