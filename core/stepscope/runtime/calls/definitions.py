"""The definitions in a user's source file: what each one says, and which others it refers to. Nothing is run."""

import ast
import hashlib
import threading
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from types import CodeType
from typing import NamedTuple, TypeAlias

from stepscope.graph.loaded_sources import source_as_loaded

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FILLING_METHODS = ("add", "append", "extend", "insert", "setdefault", "update")
_FIELDS_WITHOUT_EFFECT = ("annotation", "returns", "decorator_list", "type_comment", "type_params", "kind", "ctx")


class Reference(NamedTuple):
    """A dotted name that some code uses."""

    path: tuple[str, ...]
    level: int | None = None
    """If the name is that of an import, how many dots come before it."""


class Definition:
    """A function, a class, a statement that gives a name its value, or a call that makes a tool."""

    def __init__(self, node: ast.AST, source: "SourceFile") -> None:
        self.node = node
        self.source = source

    @cached_property
    def digest(self) -> str:
        """The same for all versions of Python, whatever the comments, docstrings, annotations and layout."""
        return hashlib.sha256(_canonical_text(self.node).encode(errors="replace")).hexdigest()

    @cached_property
    def references(self) -> frozenset[Reference]:
        return frozenset(_references_in(self.node))

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The names of those that it uses, of any object."""
        return frozenset(each.attr for each in ast.walk(self.node) if isinstance(each, ast.Attribute))

    @cached_property
    def enclosing_functions(self) -> list[Function]:
        """The innermost first."""
        return [each for each in self.source.ancestors(self.node) if isinstance(each, Function)]


class SourceFile:
    """One of the user's files, parsed."""

    def __init__(self, path: str, text: bytes) -> None:
        self.path = path
        try:
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError):
            self.tree = ast.Module([], [])
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.definition = cache(lambda node: Definition(node, self))
        self.bindings = cache(_bindings_in)
        """By name, the statements of the module or of a function that give it its value."""
        self.rebound = {name for node in self.parents if isinstance(node, ast.Nonlocal) for name in node.names}
        """The variables of closures that the code changes as it runs."""
        self._named = [node for node in self.parents if isinstance(node, (*_NAMED, ast.Lambda))]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def functions(self, code: CodeType) -> list[Definition]:
        """The source of a function. There are several if lambdas share a line."""
        return [
            self.definition(node)
            for node in self._named
            if _first_line(node) == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name
        ]

    def classes(self, name: str) -> list[Definition]:
        return [self.definition(node) for node in self._named if isinstance(node, ast.ClassDef) and node.name == name]

    def calls_ending_at(self, line: int | None, column: int | None) -> list[Definition]:
        return [
            self.definition(node) for node in self._calls if (node.end_lineno, node.end_col_offset) == (line, column)
        ]

    @cached_property
    def _calls(self) -> list[ast.Call]:
        return [node for node in self.parents if isinstance(node, ast.Call)]

    @cached_property
    def attribute_stores(self) -> dict[str, list[ast.stmt]]:
        """By the attribute's name, the statements that set it on any object."""
        found: dict[str, list[ast.stmt]] = {}
        for node in self.parents:
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                statement = next(each for each in self.ancestors(node) if isinstance(each, ast.stmt))
                found.setdefault(node.attr, []).append(statement)
        return found


def source_file(path: str) -> SourceFile:
    with _parsing:
        return _parsed(path, source_as_loaded(path))


_parsed = lru_cache(maxsize=128)(SourceFile)
_parsing = threading.Lock()
"""Parallel tools begin together, and Python 3.11 cannot safely parse in two threads at once."""


def definitions_of(function: object) -> list[Definition]:
    """Empty if its source cannot be found."""
    code = getattr(function, "__code__", None)
    return source_file(code.co_filename).functions(code) if isinstance(code, CodeType) else []


def parameters_of(function: Function) -> list[str]:
    return [each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)]


def imported_names(statement: ast.Import | ast.ImportFrom) -> dict[str, Reference]:
    names = {}
    for alias in statement.names:
        parts = tuple(alias.name.split("."))
        if isinstance(statement, ast.ImportFrom):
            module = statement.module.split(".") if statement.module else []
            names[alias.asname or alias.name] = Reference((*module, *parts), statement.level)
        elif alias.asname:
            names[alias.asname] = Reference(parts, 0)
        else:
            names[parts[0]] = Reference(parts[:1], 0)
    return names


def _first_line(node: Function | ast.ClassDef) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _has_no_effect(node: object, holder: ast.AST) -> bool:
    """True of what only describes the code, to people or to a model."""
    match node, holder:
        case (ast.Expr(ast.Constant()) | ast.Pass() | ast.AnnAssign(value=None), _):
            return True
        case (ast.keyword("description"), ast.Call(ast.Name("Field"))) | (ast.Constant(""), ast.JoinedStr()):
            return True
    return False


def _canonical_text(node: ast.AST) -> str:
    """Empty fields are left out, as newer versions of Python have more of them."""
    if isinstance(node, ast.Constant):
        return hex(node.value) if type(node.value) is int else ascii(node.value)
    fields = []
    for name, value in ast.iter_fields(node):
        items = value if isinstance(value, list) else [value]
        kept = [each for each in items if not _has_no_effect(each, node)]
        if value is not None and kept and name not in _FIELDS_WITHOUT_EFFECT:
            texts = (_canonical_text(each) if isinstance(each, ast.AST) else ascii(each) for each in kept)
            fields.append(f"{name}={' '.join(texts)}")
    return f"{type(node).__name__}({','.join(fields)})"


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    """Empty if it is anything else."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (start := _dotted_name(node.value)):
        return (*start, node.attr)
    return ()


def _references_in(node: ast.AST) -> Iterator[Reference]:
    if isinstance(node, Function):
        yield from _references_in_function(node)
    elif path := _dotted_name(node):
        if not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
            yield Reference(path)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _references_in(child)


def _references_in_function(function: Function) -> Iterator[Reference]:
    body: Sequence[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else function.body
    local = set(parameters_of(function))
    outer: set[str] = set()
    imports: dict[str, Reference] = {}
    for node in _in_scope(body):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            local.add(node.id)
        elif isinstance(node, _NAMED):
            local.add(node.name)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            outer.update(node.names)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            imports |= imported_names(node)
    yield from (Reference((name,)) for name in outer)
    for child in ast.iter_child_nodes(function):
        for reference in _references_in(child):
            name, *rest = reference.path
            if child not in body or reference.level is not None:
                yield reference
            elif name in imports:
                yield Reference((*imports[name].path, *rest), imports[name].level)
            elif name not in local:
                yield reference


def _in_scope(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those within them, but not within a function, a class or a comprehension."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_NAMED, ast.Lambda, ast.comprehension)):
            yield from _in_scope(list(ast.iter_child_nodes(node)))


def _bindings_in(scope: ast.AST) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}

    def visit(node: ast.AST, conditions: list[ast.AST]) -> None:
        for name in _names_bound_by(node):
            found.setdefault(name, []).extend([node, *conditions])
        if isinstance(node, ast.If):
            conditions = [*conditions, node.test]
        if not isinstance(node, (*_NAMED, ast.expr)):
            for child in ast.iter_child_nodes(node):
                visit(child, conditions)

    for child in ast.iter_child_nodes(scope):
        visit(child, [])
    return found


def _names_bound_by(node: ast.AST) -> list[str]:
    """Filling a container counts, as does setting an attribute."""
    targets: list[ast.expr] = []
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import() | ast.ImportFrom():
            return list(imported_names(node))
        case ast.Assign():
            targets = node.targets
        case ast.AnnAssign() | ast.AugAssign():
            targets = [node.target]
        case ast.withitem(optional_vars=ast.expr() as target):
            targets = [target]
        case ast.Expr(ast.Call(ast.Attribute(holder, method))) if method in _FILLING_METHODS:
            targets = [holder]
    return [name for target in targets for name in _names_in_target(target)]


def _names_in_target(target: ast.expr) -> list[str]:
    match target:
        case ast.Name(name):
            return [name]
        case ast.Tuple(items) | ast.List(items):
            return [name for item in items for name in _names_in_target(item)]
        case ast.Attribute(holder) | ast.Subscript(holder) | ast.Starred(holder):
            return _names_in_target(holder)
    return []
