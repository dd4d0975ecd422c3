"""The executors that a design can use: the built-ins, and those found by reading the project's Python files."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from stepscope.design.checking import annotations
from stepscope.design.checking.sources import (
    Definition,
    Function,
    class_ancestry,
    decorators,
    is_stepscope_name,
    look_up,
    names_in,
)
from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.model.catalogue_entry import ANY, CatalogueEntry, MessageTypes
from stepscope.design.model.design import DesignError
from stepscope.design.model.names import split_use
from stepscope.design.model.object_schema import object_schema
from stepscope.design.yaml.textfile import missing_file
from stepscope.errors import StepscopeError
from stepscope.values.schemas import Schema, did_you_mean

MAX_FILES = 2000
MAX_FOLDERS = 5000

_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "dist-packages")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")
_ANY_ARGUMENTS: Schema = {"type": "object", "properties": {}}


def catalogue_in_parts(folder: Path) -> Iterator[list[CatalogueEntry]]:
    """The entries for a design in `folder`, file by file. Files that are not valid Python are skipped."""
    yield list(BUILTINS.values())
    for file in _python_files(folder):
        try:
            yield list(_executors_in(file, file.relative_to(folder).as_posix()))
        except DesignError:
            yield []


def search(entries: list[CatalogueEntry], query: str) -> list[CatalogueEntry]:
    """The entries that hold every word, with matches in the title first."""
    words = query.casefold().split()
    found = [
        each for each in entries if all(word in f"{each.title} {each.use} {each.doc}".casefold() for word in words)
    ]
    return sorted(found, key=lambda each: not all(word in each.title.casefold() for word in words))


def entry_for(use: str, folder: Path) -> CatalogueEntry:
    """Raises StepscopeError if reading shows that there is no such executor."""
    if use in BUILTINS:
        return BUILTINS[use]
    if (parts := split_use(use)) is None:
        hint = did_you_mean(use.lower(), BUILTINS) or f" Use file.py:Name, or one of: {', '.join(BUILTINS)}."
        raise StepscopeError(f"There is no built-in {use!r}.{hint}")
    shown, name = parts
    file = folder / shown
    if not os.path.isfile(file):
        raise StepscopeError(missing_file(file, shown))
    names = names_in(file)
    if name not in names and "*" not in names:
        known = [each.title for each in _executors_in(file, shown)]
        hint = did_you_mean(name, known)
        if known and not hint:
            hint = f" It has: {', '.join(known)}."
        raise StepscopeError(f"{shown} has no {name}.{hint}")
    found = look_up(file, [name])
    if isinstance(found, Definition):
        if entry := _entry(found, use, name):
            return entry
        if isinstance(found.node, Function) and not found.node.decorator_list:
            raise StepscopeError(f"{name} is not an executor. Mark it with @stepscope.executor.")
        if isinstance(found.node, ast.ClassDef) and not found.node.decorator_list and not class_ancestry(found)[1]:
            raise StepscopeError(f"{name} is not an executor. Derive it from stepscope.Executor.")
    return CatalogueEntry(use, name, "", _ANY_ARGUMENTS, file=file, line=1)  # only importing it can tell more


def _python_files(folder: Path) -> list[Path]:
    files: list[Path] = []
    for count, (parent, folders, names) in enumerate(os.walk(folder)):
        if count >= MAX_FOLDERS or len(files) >= MAX_FILES:
            break
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and name not in _SKIPPED_FOLDERS
            if not any(os.path.exists(os.path.join(parent, name, sign)) for sign in _ENVIRONMENT_SIGNS)
        ]
        files += [Path(parent, name) for name in sorted(names) if name.endswith(".py") and not name.startswith(".")]
    return [file for file in files[:MAX_FILES] if os.path.isfile(file)]


def _executors_in(file: Path, shown: str) -> Iterator[CatalogueEntry]:
    for name, node in names_in(file).items():
        if isinstance(node, ast.ClassDef | Function) and not name.startswith("_"):
            entry = _entry(Definition(file, node), f"{shown}:{name}", name)
            if entry and (isinstance(node, Function) or _handlers(class_ancestry(Definition(file, node))[0])):
                yield entry


def _entry(found: Definition, use: str, name: str) -> CatalogueEntry | None:
    file = found.file
    node = found.node
    if isinstance(node, Function) and any(is_stepscope_name(each, "executor") for each in decorators(file, node)):
        parameters = object_schema()
        types = _types([(file, node)], skip=0)
    elif isinstance(node, ast.ClassDef):
        own, outside = class_ancestry(found)
        if not any(is_stepscope_name(base, "Executor") for base in outside):
            return None
        is_known = all(is_stepscope_name(base, "Executor") for base in outside)
        if is_known:
            parameters = _constructor(own) or object_schema()
            types = _types(_handlers(own), skip=1)
        else:
            parameters = _constructor(own) or _ANY_ARGUMENTS
            types = ANY, ANY
    else:
        return None
    doc = " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
    return CatalogueEntry(
        use, name, doc, parameters, *types, file=file, line=node.lineno, is_function=isinstance(node, Function)
    )


def _handlers(classes: list[tuple[Path, ast.ClassDef]]) -> list[tuple[Path, Function]]:
    methods = [(file, each) for file, cls in reversed(classes) for each in cls.body if isinstance(each, Function)]
    marked = {
        each.name
        for file, each in methods
        if any(is_stepscope_name(mark, "handler") for mark in decorators(file, each))
    }
    return list({each.name: (file, each) for file, each in methods if each.name in marked}.values())


def _types(handlers: list[tuple[Path, Function]], skip: int) -> tuple[MessageTypes, MessageTypes]:
    accepted = []
    sent = []
    for file, function in handlers:
        given = [each.annotation for each in (*function.args.posonlyargs, *function.args.args)]
        message, context, *_ = [*given[skip:], None, None]
        accepted.append((file, message))
        sent.append((file, next(iter(annotations.subscripts(annotations.unquoted(context))), None)))
    return annotations.types_of(list(accepted)), annotations.types_of(list(sent))


def _constructor(classes: list[tuple[Path, ast.ClassDef]]) -> Schema | None:
    """The schema of a class's arguments. The id is left out, since the design's key gives it."""
    for index, (file, cls) in enumerate(classes):
        method = next((each for each in cls.body if isinstance(each, Function) and each.name == "__init__"), None)
        if method is not None:
            shape = _signature(file, method.args)
        elif annotations.is_dataclass(file, cls):
            shape = annotations.fields_of([each for each in classes[index:] if annotations.is_dataclass(*each)])
        elif cls.decorator_list:
            return _ANY_ARGUMENTS
        else:
            continue
        shape["properties"].pop("id", None)
        return object_schema() | shape | {"required": [name for name in shape["required"] if name != "id"]}
    return None


def _signature(file: Path, given: ast.arguments) -> Schema:
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    parameters = list(zip([*positional, *given.kwonlyargs], defaults, strict=True))[1:]
    return {
        "properties": {each.arg: annotations.parameter(file, each.annotation, default) for each, default in parameters},
        "required": [each.arg for each, default in parameters if default is None],
        "additionalProperties": given.kwarg is not None,
    }
