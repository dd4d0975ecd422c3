"""The variables and paths, such as `row.cny`, that a statement reads and writes."""

import ast
from dataclasses import dataclass, field

from stepscope.runtime.lines.recorder.statements import COMPREHENSIONS

_PATHS = (ast.Name, ast.Attribute, ast.Subscript)


@dataclass
class Mentions:
    """The paths of one statement, each kind in the order of the source."""

    read: list[ast.expr] = field(default_factory=list)
    """Before the statement gives their variables a value. Otherwise they would show the one of the pass before."""
    read_in_pass: list[ast.expr] = field(default_factory=list)
    """The variables of its comprehensions and the paths from them, which have a value only within a pass."""
    assigned: list[ast.expr] = field(default_factory=list)
    maybe_assigned: list[str] = field(default_factory=list)
    """Names that it binds on a condition, as `case` and `:=` do."""
    maybe_changed: list[ast.expr] = field(default_factory=list)
    """What it calls methods of, passes to a function or deletes from."""
    bound: set[str] = field(default_factory=set)

    def add_statement(self, node: ast.AST, parts: list[ast.AST]) -> None:
        """`parts` are its children that are no statements."""
        if isinstance(node, ast.AnnAssign):
            parts = [node.value, node.target] if node.value else []
        elif isinstance(node, ast.AugAssign):
            self._add_read(node.target, frozenset())
        elif isinstance(node, ast.ExceptHandler) and node.name:
            self.maybe_assigned.append(node.name)
        for part in parts:
            self.add_expression(part)
        self.bound |= {each.id for each in self.assigned if isinstance(each, ast.Name)}

    def add_expression(self, node: ast.AST, hidden: frozenset[str] = frozenset()) -> None:
        """`hidden` are the variables of the lambdas and comprehensions around it."""
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Lambda):
            return
        if isinstance(node, COMPREHENSIONS):
            targets = [each.target for each in node.generators]
            hidden = hidden.union(*map(names_in, targets))
            self.read_in_pass += [each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]
        elif isinstance(node, ast.NamedExpr):
            self.maybe_assigned.append(node.target.id)
            children = [node.value]
        elif isinstance(node, (ast.MatchAs, ast.MatchStar)) and node.name:
            self.maybe_assigned.append(node.name)
        elif isinstance(node, ast.Call):
            children = self._add_call(node, hidden)
        elif isinstance(node, _PATHS) and _is_path(node):
            children = self._add_path(node, hidden)
        for child in children:
            self.add_expression(child, hidden)

    def _add_call(self, call: ast.Call, hidden: frozenset[str]) -> list[ast.AST]:
        operands = [*call.args, *(keyword.value for keyword in call.keywords)]
        if isinstance(call.func, ast.Attribute):
            operands.insert(0, call.func.value)
        self.maybe_changed += [each for each in operands if _is_path(each) and not names_in(each) & hidden]
        return [*operands] if isinstance(call.func, (ast.Name, ast.Attribute)) else [call.func, *operands]

    def _add_path(self, path: ast.Name | ast.Attribute | ast.Subscript, hidden: frozenset[str]) -> list[ast.AST]:
        if isinstance(path.ctx, ast.Load):
            self._add_read(path, hidden)
        elif isinstance(path.ctx, ast.Del):
            self.maybe_changed += [] if isinstance(path, ast.Name) else [path.value]
        elif not names_in(path) & hidden:
            self.assigned.append(path)
        return _keys_in(path)

    def _add_read(self, path: ast.expr, hidden: frozenset[str]) -> None:
        if _is_path(path) and not names_in(path) & self.bound:
            (self.read_in_pass if names_in(path) & hidden else self.read).append(path)


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _is_path(node: ast.AST) -> bool:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return isinstance(node, ast.Name)


def _keys_in(path: ast.AST) -> list[ast.AST]:
    keys: list[ast.AST] = []
    while isinstance(path, (ast.Attribute, ast.Subscript)):
        if isinstance(path, ast.Subscript):
            keys.insert(0, path.slice)
        path = path.value
    return keys
