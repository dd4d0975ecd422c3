"""Where a tool's code is, and a fingerprint that changes when the user edits that code.

Names are followed through the source, and not through their values. So an edit of a table, a prompt or a chain counts,
but what a run does to a list or a counter does not.
"""

import ast
import contextlib
import enum
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from stepscope.graph.code import code_of, fingerprint
from stepscope.graph.code_owners import is_users_file
from stepscope.runtime.calls.definitions import (
    Definition,
    Reference,
    SourceFile,
    definitions_of,
    imported_names,
    parameters_of,
    source_file,
)
from stepscope.runtime.calls.intercepted import SourceLine
from stepscope.values.tree import storable_text

_SIMPLE_TYPES = (type(None), bool, int, float, str, bytes)
_FILE_READERS = frozenset(("read", "read_text"))


def source_of(function: Any) -> SourceLine:
    """Where the user's code defines it. Empty for a library's function."""
    while isinstance(function, functools.partial):
        function = function.func
    code = code_of(function)
    if code is None and callable(function):
        code = code_of(type(function).__call__)
    if code is None or not is_users_file(code.co_filename):
        return SourceLine()
    return SourceLine(storable_text(code.co_filename), code.co_firstlineno)


def tool_fingerprint(*functions: Any, makers: Sequence[Definition] = ()) -> str:
    """It covers the functions and `makers`, and all the user's functions, classes and constants that they lead to."""
    reached = _ReachedCode()
    for function in functions:
        reached.add_value("", function)
    for maker in makers:
        reached.add_definition(maker)
    return hashlib.sha256("\n".join(sorted(reached.parts)).encode(errors="replace")).hexdigest()[:12]


def closure_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable is not bound yet
            yield name, cell.cell_contents


def is_simple(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(is_simple, value))
    return type(value) in _SIMPLE_TYPES or isinstance(value, enum.Enum)


class _ReachedCode:
    """All that some functions lead to, as a set of texts."""

    def __init__(self) -> None:
        self.parts: set[str] = set()
        self._seen: set[Any] = set()

    def _is_new(self, *key: Any) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    # What the running code holds

    def add_value(self, name: str, value: Any) -> None:
        if is_simple(value):
            self.parts.add(f"{name}={value!a}")
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, MethodType):
            self._add_method(value.__func__, value.__self__)
        elif isinstance(value, functools.partial):
            for key, item in (("", value.func), *enumerate(value.args), *value.keywords.items()):
                self.add_value(str(key), item)
        elif (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            self.add_value(name, wrapped)
        elif not name and callable(value) and not isinstance(value, type):
            self._add_method(type(value).__call__, value)
        else:
            self._add_class(value if isinstance(value, type) else type(value))

    def _add_function(self, function: FunctionType) -> None:
        code = function.__code__
        if not self._is_new(function):
            return
        is_users = is_users_file(code.co_filename)
        definitions = _users_definitions(function)
        if not definitions:
            has_no_file = code.co_filename.startswith("<")
            self.parts.add(fingerprint(function) if is_users or has_no_file else "a library's function")
        for definition in definitions:
            self.add_definition(definition)
            self._add_texts_from_files(definition, function.__globals__)
        for name, value in closure_of(function):
            if callable(value) or any(_comes_from_caller(name, each) for each in definitions):
                self.add_value(name, value)

    def _add_texts_from_files(self, definition: Definition, namespace: dict[str, Any]) -> None:
        """A prompt is often kept in a file of its own."""
        source = definition.source
        for name in {each.path[0] for each in definition.references}:
            statements = source.bindings(source.tree).get(name, [])
            is_read = any(source.definition(each).attributes & _FILE_READERS for each in statements)
            if is_read and type(namespace.get(name)) is str:
                self.add_value(name, namespace[name])

    def _add_method(self, function: Any, owner: Any) -> None:
        """Of its class only the members that it uses count, since a class may have many tools."""
        if not (isinstance(function, FunctionType) and self._is_new(function, id(owner))):
            return
        self._add_function(function)
        for definition in _users_definitions(inspect.unwrap(function)):
            for name in definition.attributes:
                self._add_member(owner, name, definition.source)

    def _add_member(self, owner: Any, name: str, source: SourceFile) -> None:
        classes = (owner if isinstance(owner, type) else type(owner)).__mro__
        members = [vars(cls)[name] for cls in classes if name in vars(cls)]
        for member in members:
            for holder in ("fget", "func", "__func__"):
                member = getattr(member, holder, member)
            if isinstance(member, FunctionType) and _users_definitions(inspect.unwrap(member)):
                self._add_method(member, owner)
        for definition in (each for cls in classes for each in _class_definitions(cls)):
            for statement in definition.source.bindings(definition.node).get(name, []):
                self.add_definition(definition.source.definition(statement))
        own = getattr(owner, "__dict__", {})
        if name not in own:
            return
        stores = source.attribute_stores.get(name, [])
        for statement in stores:
            self.add_definition(source.definition(statement))
        if not is_simple(own[name]) or all(_keeps_argument(each, source) for each in stores):
            self.add_value(name, own[name])

    def _add_class(self, cls: type) -> None:
        for definition in _class_definitions(cls):
            self.add_definition(definition)

    # What the source refers to

    def add_definition(self, definition: Definition) -> None:
        if self._is_new(definition):
            self.parts.add(definition.digest)
            scopes = (*definition.enclosing_functions, definition.source.tree)
            for reference in definition.references:
                if reference.level is None:
                    self._add_name(reference.path, definition.source, scopes)
                else:
                    self._add_import(reference, definition.source)

    def _add_name(self, path: Sequence[str], source: SourceFile, scopes: Sequence[ast.AST]) -> None:
        name, *rest = path
        if not self._is_new(tuple(path), scopes[0]):
            return
        for scope in scopes:
            statements = source.bindings(scope).get(name, [])
            for statement in statements:
                if isinstance(statement, (ast.Import, ast.ImportFrom)):
                    start, level = imported_names(statement)[name]
                    self.parts.add(f"{name} is {'.'.join(start)}")
                    self._add_import(Reference((*start, *rest), level), source)
                else:
                    self.add_definition(source.definition(statement))
            if statements or (scope is not source.tree and name in parameters_of(scope)):  # type: ignore[arg-type]
                return
        for statement in source.bindings(source.tree).get("*", []):
            if isinstance(statement, ast.ImportFrom):
                start, level = imported_names(statement)["*"]
                self._add_import(Reference((*start[:-1], *path), level), source)

    def _add_import(self, reference: Reference, importer: SourceFile) -> None:
        """The module is found by its file, since one that a function imports may not be loaded yet."""
        path, level = reference
        if level:
            folders = [str(each) for each in Path(importer.path).parents[level - 1 : level]]
        else:
            folders = _folders_with(path[0])
        for length in range(len(path) - 1, -1 if level else 0, -1):
            for folder in folders:
                stem = os.path.join(folder, *path[:length])
                for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                    if os.path.isfile(file):
                        source = source_file(file)
                        self._add_name(path[length:], source, [source.tree])
                        return


def _folders_with(module: str) -> list[str]:
    """The user's folders in which a top-level module may be."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if module in sys.stdlib_module_names or (isinstance(file, str) and not is_users_file(file)):
        return []
    return [folder for folder in sys.path if is_users_file(os.path.join(folder, module))]


def _users_definitions(function: Any) -> list[Definition]:
    code = getattr(function, "__code__", None)
    return definitions_of(function) if code is not None and is_users_file(code.co_filename) else []


def _class_definitions(cls: type) -> list[Definition]:
    methods = (each for each in vars(cls).values() if isinstance(each, FunctionType))
    files = {each.__code__.co_filename for each in methods}
    files.add(getattr(sys.modules.get(cls.__module__), "__file__", None) or "<none>")
    return [each for file in files if is_users_file(file) for each in source_file(file).classes(cls.__name__)]


def _comes_from_caller(name: str, definition: Definition) -> bool:
    """Whether a variable of a closure stays as it is, and has a value that the source around it does not tell."""
    source = definition.source
    if name in source.rebound:
        return False
    for function in definition.enclosing_functions:
        parameters = parameters_of(function)
        statements = [source.definition(each) for each in source.bindings(function).get(name, [])]
        is_derived = any(reference.path[0] in parameters for each in statements for reference in each.references)
        if statements or name in parameters:
            return is_derived or name in parameters
    return bool(definition.enclosing_functions)  # such as the variable of a loop


def _keeps_argument(statement: ast.stmt, source: SourceFile) -> bool:
    """Whether it is like `self.rate = rate` in a constructor."""
    functions = source.definition(statement).enclosing_functions
    is_in_constructor = bool(functions) and getattr(functions[0], "name", "") == "__init__"
    return is_in_constructor and isinstance(getattr(statement, "value", None), ast.Name)
