"""What the source says about each line: its statement, the comprehensions in that, and what may change an object."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_HEADS = (ast.stmt, ast.ExceptHandler, ast.match_case)
_EFFECTS = (ast.Call, ast.AugAssign, ast.Subscript, ast.withitem, ast.Await, ast.Yield, ast.YieldFrom)


class Span(NamedTuple):
    """A stretch of source. Each end is a line and a column."""

    start: tuple[int, int]
    end: tuple[int, int]

    @classmethod
    def of(cls, node: Any) -> "Span":
        return cls((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))

    @property
    def lines(self) -> range:
        return range(self.start[0], self.end[0] + 1)

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(eq=False)
class InnerScope:
    """A comprehension or a lambda: a part of a statement that has variables of its own, and may run many times."""

    span: Span
    variables: set[str]
    effects: list[ast.AST]
    targets: list[Span] = field(default_factory=list)
    """What each `for` of a comprehension binds. A pass begins when the last is bound."""
    source: Span | None = None
    """What the first `for` goes through, which is evaluated before any pass."""
    body_lines: set[int] = field(default_factory=set)
    """The lines that hold only what runs at each pass."""


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one. Statements that share a line count as one."""

    lines: range
    effects: list[ast.AST] = field(default_factory=list)
    """Its nodes that may change an object."""
    scopes: list[InnerScope] = field(default_factory=list)
    """An outer one comes before those within it."""
    with_body: range = range(0)
    is_whole_loop: bool = False
    """Whether a loop's body is on the line of its head."""
    has_async_loop: bool = False
    binds_midway: bool = False
    """Whether it may use a variable after it has bound it."""

    def comprehension_at(self, line: int) -> InnerScope | None:
        """The innermost that has this among its `body_lines`."""
        return next((scope for scope in reversed(self.scopes) if line in scope.body_lines), None)


def statements_of(source: str) -> dict[int, Statement]:
    """By line. Empty if the source is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    by_line: dict[int, Statement] = {}
    heads = [(_head_lines(node), node) for node in ast.walk(module) if isinstance(node, _HEADS)]
    for lines, node in sorted(heads, key=lambda head: head[0].start):
        if statement := by_line.get(lines.start):
            statement.lines = range(statement.lines.start, max(statement.lines.stop, lines.stop))
            statement.binds_midway = True
        else:
            statement = Statement(lines)
        _add_node(statement, node, lines)
        by_line |= dict.fromkeys(lines, statement)
    return by_line


def _head_lines(node: Any) -> range:
    if not hasattr(node, "body") and not isinstance(node, ast.Match):
        return Span.of(node).lines
    numbers = [getattr(node, "lineno", None) or node.pattern.lineno]
    for each in _own_nodes(node):
        if each is not node and hasattr(each, "lineno"):
            span = Span.of(each)
            numbers += [span.start[0], span.end[0]]
    return range(min(numbers), max(numbers) + 1)


def _add_node(statement: Statement, node: ast.AST, lines: range) -> None:
    parts = list(_own_nodes(node))
    statement.effects += _effects_among(parts)
    for each in parts:
        if isinstance(each, COMPREHENSIONS):
            statement.scopes.append(_comprehension(each))
        elif isinstance(each, ast.Lambda):
            names = {argument.arg for argument in ast.walk(each.args) if isinstance(argument, ast.arg)}
            statement.scopes.append(InnerScope(Span.of(each), names, _effects_among(ast.walk(each))))
        statement.has_async_loop |= isinstance(each, ast.AsyncFor) or bool(getattr(each, "is_async", False))
        statement.binds_midway |= isinstance(each, ast.NamedExpr)
    if isinstance(node, _LOOPS):
        statement.is_whole_loop |= node.body[0].lineno in lines
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        statement.with_body = range(lines.stop, Span.of(node).lines.stop)


def _comprehension(node: Any) -> InnerScope:
    loops = node.generators
    targets = [Span.of(loop.target) for loop in loops]
    names = {each.id for loop in loops for each in ast.walk(loop.target) if isinstance(each, ast.Name)}
    results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    body_lines = {line for each in (*loops[-1].ifs, *results) for line in Span.of(each).lines}
    body_lines.discard(node.lineno)
    for loop in loops:
        body_lines -= set(range(loop.target.lineno, loop.iter.end_lineno + 1))
    before = set(ast.walk(loops[0].iter))
    effects = _effects_among(each for each in ast.walk(node) if each not in before)
    return InnerScope(Span.of(node), names, effects, targets, Span.of(loops[0].iter), body_lines)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Outer ones first, and without those of the statements in its body."""
    pending = [node]
    for each in pending:  # which grows meanwhile
        yield each
        pending += [child for child in ast.iter_child_nodes(each) if not isinstance(child, _HEADS)]


def _effects_among(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    return [
        node
        for node in nodes
        if isinstance(node, _EFFECTS) or (isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load))
    ]
