"""Makes a class that a function defines without calling the function, by running only the class's own statement.

That gives an equal class if the statement uses nothing of the function but its imports, its constants and other such
classes.
"""

import __future__

import ast
import contextlib
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepscope.graph.source_imports import parsed
from stepscope.values.type_names import Namespace
from stepscope.values.user_types import is_model

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_TYPE_SYNTAX = (ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.BinOp, ast.BitOr, ast.Constant, ast.Load)
_TYPE_FACTORIES = (
    *("Enum", "Flag", "IntEnum", "IntFlag", "StrEnum"),
    *("NamedTuple", "NewType", "TypeVar", "TypedDict"),
    *("create_model", "make_dataclass", "namedtuple"),
)


class DependsOnFunction(Exception):
    """The error for a class that only a call of its function can make. Its text says why."""


@dataclass
class _Function:
    """A function's local variables, and the statements that define those which are the same in every call."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    qualname: str
    variables: set[str]
    """Those of the functions around it too."""
    definitions: dict[str, ast.stmt] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    """The names of what it sets an attribute on."""
    made: dict[str, Any] = field(default_factory=dict)


class LocalDefinitions:
    """The classes that the functions of one module define."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._file = str(namespace.get("__file__"))
        self._classes: dict[str, list[tuple[_Function, ast.stmt]]] = {}
        module = parsed(Path(self._file))
        self._read(module, "", None)
        self.globals_set = {name for node in ast.walk(module) if isinstance(node, ast.Global) for name in node.names}
        """The module's variables that its functions may set."""

    def __contains__(self, qualname: str) -> bool:
        return _outermost_class(qualname)[0] in self._classes

    def check(self, qualname: str) -> None:
        """Raises DependsOnFunction if `make` would."""
        self._statements_for(_outermost_class(qualname)[0])

    def make(self, qualname: str) -> Any:
        outermost, inner_names = _outermost_class(qualname)
        function, statements = self._statements_for(outermost)
        variable = _defined_names(self._classes[outermost][0][1])[0]
        if variable not in function.made:
            self._run(function, statements)
        found = function.made[variable]
        for name in inner_names:
            found = vars(found).get(name)
        return found

    def _read(self, scope: ast.AST, prefix: str, outer: _Function | None) -> None:
        for node in _nodes_in_scope(scope):
            if isinstance(node, ast.ClassDef):
                self._read(node, f"{prefix}{node.name}.", outer)
            elif isinstance(node, _FUNCTIONS):
                function = _function_of(node, prefix + node.name, outer)
                for statement in _nodes_in_scope(node):
                    if isinstance(statement, ast.stmt) and (name := _class_name(statement, function)):
                        self._classes.setdefault(name, []).append((function, statement))
                self._read(node, f"{function.qualname}.<locals>.", function)

    def _statements_for(self, qualname: str) -> tuple[_Function, list[ast.stmt]]:
        """A class's statement and those that it needs, in the order of the file."""
        (function, statement), *others = self._classes[qualname]
        if any(ast.dump(other) != ast.dump(statement) for _, other in others):
            raise DependsOnFunction("its file defines two different classes with that name")
        if any("cache" in ast.unparse(each) for each in function.node.decorator_list):
            raise DependsOnFunction(f"the function {function.node.name} caches it, and a copy would be another class")
        needed = [statement]
        for each in needed:
            if isinstance(each, (ast.ClassDef, ast.Assign)) and function.changed.intersection(_defined_names(each)):
                raise DependsOnFunction(f"the function {function.node.name} sets an attribute of the class")
            for name in sorted((_names_used(each) | _quoted_names(each)) & function.variables):
                if name not in function.definitions:
                    raise DependsOnFunction(f"it uses the variable {name!r} of the function {function.node.name}")
                if function.definitions[name] not in needed:
                    needed.append(function.definitions[name])
        return function, sorted(needed, key=lambda each: (each.lineno, each.col_offset))

    def _run(self, function: _Function, statements: list[ast.stmt]) -> None:
        """They run in a function of the same name, so that each class gets the name and the scope that it had."""
        new = [each for each in statements if not function.made.keys() >= set(_defined_names(each))]
        module = ast.parse(f"def _({', '.join(function.made)}): return locals()")
        wrapper = module.body[0]
        assert isinstance(wrapper, ast.FunctionDef)
        wrapper.name = function.qualname
        wrapper.body[:0] = new
        flags = 0
        if self._namespace.get("annotations") is __future__.annotations:
            flags = __future__.annotations.compiler_flag
        scope: dict[str, Any] = {}
        module_globals: Any = self._namespace
        exec(compile(module, self._file, "exec", flags, dont_inherit=True), module_globals, scope)
        function.made = scope[function.qualname](**function.made)
        for made in function.made.values():
            if isinstance(made, type) and is_model(made):  # an annotation may name a class that comes later
                model: Any = made
                model.model_rebuild(raise_errors=False, _types_namespace=function.made)


def _outermost_class(qualname: str) -> tuple[str, list[str]]:
    """`f.<locals>.Order.Status` is the attribute `Status` of `f.<locals>.Order`."""
    function, separator, path = qualname.rpartition("<locals>.")
    outermost, *inner = path.split(".")
    return function + separator + outermost, inner


def _nodes_in_scope(scope: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.Lambda)):
            yield from _nodes_in_scope(node)


def _function_of(node: ast.FunctionDef | ast.AsyncFunctionDef, qualname: str, outer: _Function | None) -> _Function:
    bindings: dict[str, list[ast.AST]] = {}
    for each in _nodes_in_scope(node):
        for name in _bound_names(each):
            bindings.setdefault(name, []).append(each)
    function = _Function(node, qualname, set(bindings))
    if outer is not None:
        function.variables |= outer.variables
        # An outer function's classes may exist already, and a second copy would not be the same class.
        for name, statement in outer.definitions.items():
            if isinstance(statement, _IMPORTS) and name not in bindings:
                function.definitions[name] = statement
    for each in _nodes_in_scope(node):
        if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store):
            function.changed.add(ast.unparse(each.value))
        elif isinstance(each, ast.stmt) and _is_definition(each):
            function.definitions |= {name: each for name in _defined_names(each) if len(bindings[name]) == 1}
    return function


def _bound_names(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names) | ast.ImportFrom(names=names):
            return [each.asname or each.name.partition(".")[0] for each in names]
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return [name]
        case ast.ClassDef(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
            return [name]
    return []


def _defined_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Assign):
        return _bound_names(statement.targets[0])
    return _bound_names(statement)


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, (*_IMPORTS, *_FUNCTIONS, ast.ClassDef)):
        return True
    match statement:
        case ast.Assign([ast.Name(name)], value):
            is_type_alias = name[0].isupper() and all(isinstance(each, _TYPE_SYNTAX) for each in ast.walk(value))
            return is_type_alias or bool(_factory_name(value)) or _is_constant(value)
    return False


def _is_constant(node: ast.expr) -> bool:
    """A list or a dict does not count, as the function may change it."""
    with contextlib.suppress(ValueError, TypeError):
        hash(ast.literal_eval(node))
        return True
    return False


def _factory_name(node: ast.expr) -> str:
    """`Point` for `namedtuple("Point", ...)`, and likewise for the other functions that make a type."""
    match node:
        case ast.Call(ast.Name(factory) | ast.Attribute(attr=factory), [ast.Constant(str(name)), *_]):
            if factory in _TYPE_FACTORIES:
                return name
    return ""


def _class_name(statement: ast.stmt, function: _Function) -> str:
    """The qualified name of the class that a statement defines, if it does."""
    match statement:
        case ast.ClassDef(name):
            return f"{function.qualname}.<locals>.{name}"
        case ast.Assign([ast.Name()], value):
            return _factory_name(value)
    return ""


def _names_used(statement: ast.stmt) -> set[str]:
    """The names that a statement takes from around it."""
    try:
        tables = [symtable.symtable(ast.unparse(statement), "", "exec")]
    except SyntaxError:
        raise DependsOnFunction("it changes a variable of its function") from None
    names = set()
    for table in tables:
        tables += table.get_children()
        names |= {each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global()}
    return names


def _quoted_names(statement: ast.stmt) -> set[str]:
    """The class names in annotations such as `list["Line"]`, which pydantic looks up in the function."""
    annotations = (node.annotation for node in ast.walk(statement) if isinstance(node, ast.AnnAssign))
    constants = (node for each in annotations for node in ast.walk(each) if isinstance(node, ast.Constant))
    return {name for node in constants for name in re.findall(r"\b[A-Z]\w*", str(node.value))}
