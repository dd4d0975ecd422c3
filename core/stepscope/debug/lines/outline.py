"""The structure of a source file, as far as reading a recording needs it: functions, statements and loops."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stepscope.debug.lines.mentions import Mentions

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_INLINED = (ast.ListComp, ast.SetComp, ast.DictComp)
_EXPRESSION_NAMES: dict[type, str] = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}


class SourceLoop(NamedTuple):
    """A loop or a comprehension in the source."""

    form: Literal["block", "one line", "comprehension"]
    head: range
    lines: range
    """Its head and its body, without `else`."""


@dataclass(eq=False)
class SourceStatement:
    """A simple statement, or the head of a compound one. Statements that share a line count as one."""

    lines: range
    mentions: Mentions = field(default_factory=Mentions)
    has_code: bool = False
    """False for a docstring or `global`, which never run."""
    returns_a_value: bool = False
    expressions: list[ast.AST] = field(default_factory=list)
    """Its lambdas and comprehensions."""

    @property
    def may_be_inlined(self) -> bool:
        """From Python 3.12 on, a comprehension has no frame, so that its passes are runs of the statement's lines."""
        return any(isinstance(each, _INLINED) for each in self.expressions)


@dataclass(eq=False)
class SourceScope:
    """The code of one frame: a function, a lambda, a comprehension, a class's body or the module."""

    name: str
    lines: range
    """From its first decorator."""
    head_line: int
    parameters: list[str] = field(default_factory=list)
    statements: dict[int, SourceStatement] = field(default_factory=dict)
    """By each of their lines, in order."""
    loops: list[SourceLoop] = field(default_factory=list)
    """Each before those within it."""
    repeatable: list[range] = field(default_factory=list)
    """The lines of each loop and `try`. Within one, a later line may have run before an earlier one, or after it."""
    children: list["SourceScope"] = field(default_factory=list)
    is_function: bool = False
    """Whether it is made by `def`."""

    @property
    def is_expression(self) -> bool:
        return self.name in _EXPRESSION_NAMES.values()

    def each_statement(self) -> list[SourceStatement]:
        return list(dict.fromkeys(self.statements.values()))

    def walk(self) -> Iterator["SourceScope"]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline_of(source: str) -> SourceScope:
    """The module's scope. It is empty if the text cannot be parsed, as when it is a newer Python's."""
    module = SourceScope("<module>", range(1, source.count("\n") + 2), 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        for node in tree.body:
            _add_statement(module, node)
    except (SyntaxError, ValueError, RecursionError):
        return SourceScope(module.name, module.lines, 1)
    return module


def _add_statement(scope: SourceScope, node: ast.AST) -> None:
    parts = [each for each in ast.iter_child_nodes(node) if not _is_statement(each)]
    inner = [each for each in ast.iter_child_nodes(node) if _is_statement(each)]
    head = _lines_of([*parts, *_start_of(node)] if inner else [node])
    statement = scope.statements.get(head.start) or SourceStatement(head)
    statement.lines = range(statement.lines.start, max(head.stop, statement.lines.stop))
    scope.statements |= dict.fromkeys(statement.lines, statement)
    statement.has_code |= _has_code(node)
    statement.returns_a_value |= isinstance(node, ast.Return) and node.value is not None
    if isinstance(node, _DEFINITIONS):
        scope.children.append(_defined_scope(node, head.start))
        return
    statement.mentions.add_statement(node, parts)
    for part in parts:
        _add_expressions(scope, statement, part)
    if isinstance(node, (*_LOOPS, ast.Try, ast.TryStar)):
        scope.repeatable.append(_lines_of([node]))
    if isinstance(node, _LOOPS):
        scope.loops.append(_loop_of(node, head))
    for each in inner:
        _add_statement(scope, each)


def _is_statement(node: ast.AST) -> bool:
    return isinstance(node, (ast.stmt, ast.ExceptHandler, ast.match_case))


def _start_of(node: ast.AST) -> list[ast.AST]:
    """Stands for a compound statement's keyword."""
    if isinstance(node, (ast.stmt, ast.ExceptHandler)):
        return [ast.Pass(lineno=node.lineno, end_lineno=node.lineno, col_offset=0)]
    return []


def _lines_of(nodes: list[ast.AST]) -> range:
    placed = [vars(each) for node in nodes for each in ast.walk(node) if hasattr(each, "lineno")]
    return range(min(each["lineno"] for each in placed), max(each["end_lineno"] for each in placed) + 1)


def _has_code(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    return not isinstance(node, (ast.Global, ast.Nonlocal))


def _loop_of(node: ast.For | ast.AsyncFor | ast.While, head: range) -> SourceLoop:
    lines = range(head.start, _lines_of([node.body[-1]]).stop)
    if node.body[0].lineno not in head:
        return SourceLoop("block", head, lines)
    return SourceLoop("one line", lines, lines)


def _defined_scope(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, first_line: int) -> SourceScope:
    scope = SourceScope(node.name, range(first_line, (node.end_lineno or first_line) + 1), node.lineno)
    if not isinstance(node, ast.ClassDef):
        scope.is_function = True
        scope.parameters = _parameters(node.args)
    for each in node.body:
        _add_statement(scope, each)
    return scope


def _parameters(arguments: ast.arguments) -> list[str]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [each.arg for each in every if each is not None]


def _add_expressions(scope: SourceScope, statement: SourceStatement, node: ast.AST) -> None:
    """Add a scope for each lambda and comprehension within a part of a statement."""
    if isinstance(node, (ast.Lambda, ast.GeneratorExp, *_INLINED)):
        statement.expressions.append(node)
        scope.children.append(_expression_scope(node))
    for child in ast.iter_child_nodes(node):
        _add_expressions(scope, statement, child)


def _expression_scope(node: ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp) -> SourceScope:
    lines = _lines_of([node])
    scope = SourceScope(_EXPRESSION_NAMES[type(node)], lines, lines.start)
    statement = SourceStatement(lines, has_code=True)
    scope.statements = dict.fromkeys(lines, statement)
    if isinstance(node, ast.Lambda):
        scope.parameters = _parameters(node.args)
        statement.mentions.add_expression(node.body)
    else:
        statement.mentions.add_expression(node)
        scope.loops.append(SourceLoop("comprehension", lines, lines))
    return scope
