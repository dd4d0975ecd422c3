"""What the source says about each line: its statement, and which objects that may change.

The recorder looks at those objects after the line, so that a line costs the same however large the other values are.
"""

import ast
import builtins
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from stepscope.runtime.failures import is_users_file
from stepscope.runtime.lines.inspecting import is_scalar, shape_of
from stepscope.runtime.object_fingerprints import is_users_module

_CONTAINERS = (list, dict, set, deque, defaultdict)
_READING_METHODS = ("get", "keys", "values", "items", "index", "count", "copy")
_CHANGING_BUILTINS = ("setattr", "delattr", "next", "anext", "exec", "eval", "map", "super")
_PURE_MODULES = ("math", "builtins")
_SUSPENDING = (ast.Await, ast.Yield, ast.YieldFrom)
_EFFECTS = (ast.Call, ast.AugAssign, ast.Attribute, ast.Subscript, *_SUSPENDING)
_MOST_FIELDS = 200
_ABSENT = object()


class Statement(NamedTuple):
    """A simple statement, or the head of a compound one."""

    first_line: int
    last_line: int
    effects: list[ast.AST]
    """Its nodes that may change an object."""


class Suspect(NamedTuple):
    """An object that a statement may have changed."""

    value: Any
    is_exact: bool
    """False if the change may as well lie anywhere within it."""


UNKNOWN = Suspect(None, is_exact=False)


def statements_of(source: str) -> dict[int, Statement]:
    """By line. Statements that share a line count as one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    by_line: dict[int, Statement] = {}
    for node in ast.walk(module):
        if not isinstance(node, (ast.stmt, ast.ExceptHandler)):
            continue
        parts = list(_own_nodes(node))
        ends = [getattr(each, "end_lineno", 0) for each in parts[1:] or parts]
        is_compound = hasattr(node, "body") or isinstance(node, ast.Match)
        last = max(node.lineno, *ends) if is_compound and parts[1:] else node.lineno
        if not is_compound:
            last = node.end_lineno or last
        effects = [each for each in parts if _may_change(each)]
        if sharing := by_line.get(node.lineno):
            effects += sharing.effects
        by_line |= dict.fromkeys(range(node.lineno, last + 1), Statement(node.lineno, last, effects))
    return by_line


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.stmt, ast.ExceptHandler, ast.match_case)):
            yield from _own_nodes(child)


def _may_change(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return not isinstance(node.ctx, ast.Load)
    return isinstance(node, (*_EFFECTS, ast.withitem))


class Namespace:
    """The variables of a frame, through which a statement's expressions are followed without running any code."""

    def __init__(self, variables: Mapping[str, Any], module: Mapping[str, Any]) -> None:
        self._scopes = (variables, module, vars(builtins))

    def suspects(self, statement: Statement) -> Iterator[Suspect]:
        for node in statement.effects:
            if isinstance(node, ast.Call):
                yield from self._suspects_of_call(node)
            elif isinstance(node, ast.AugAssign):
                yield self._follow(node.target)
            elif isinstance(node, (ast.Attribute, ast.Subscript)):
                holder = self._follow(node.value)
                if not isinstance(node.ctx, ast.Load) or type(holder.value) is defaultdict:
                    yield holder
            else:
                yield UNKNOWN

    def _suspects_of_call(self, call: ast.Call) -> Iterator[Suspect]:
        function, is_exact = self._follow(call.func)
        if isinstance(call.func, ast.Attribute) and not is_exact:
            receiver, is_exact = self._follow(call.func.value)
            if is_exact and type(receiver) in _CONTAINERS:
                if call.func.attr not in _READING_METHODS:
                    yield Suspect(receiver, is_exact=True)
                return
            if is_exact and (type(receiver) is str or is_scalar(receiver)):
                return
            function = _class_member(receiver, call.func.attr) if is_exact else None
            if _is_harmless(function):
                return
            yield Suspect(receiver, is_exact=False)
        elif is_exact and _is_harmless(function):
            return
        elif type(function) in (BuiltinFunctionType, MethodType):
            yield Suspect(function.__self__, is_exact=False)
        else:
            yield Suspect(function, is_exact=False)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            yield Suspect(self._follow(argument).value, is_exact=False)

    def _follow(self, node: ast.expr) -> Suspect:
        """The value of an expression, or else the last object on the way to it."""
        if isinstance(node, ast.Name):
            return next((Suspect(scope[node.id], True) for scope in self._scopes if node.id in scope), UNKNOWN)
        if isinstance(node, ast.Constant):
            return Suspect(node.value, is_exact=True)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            number, is_exact = self._follow(node.operand)
            return Suspect(-number, is_exact) if type(number) is int else UNKNOWN
        if isinstance(node, ast.Call):
            return Suspect(self._follow(node.func).value, is_exact=False)
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            return UNKNOWN
        holder, is_exact = self._follow(node.value)
        part = _ABSENT
        if is_exact and isinstance(node, ast.Attribute):
            part = _attribute(holder, node.attr)
        elif is_exact and isinstance(node, ast.Subscript):
            key, is_exact = self._follow(node.slice)
            part = _item(holder, key) if is_exact else _ABSENT
        return Suspect(holder, is_exact=False) if part is _ABSENT else Suspect(part, is_exact=True)


def _attribute(holder: Any, name: str) -> Any:
    if type(holder) is ModuleType:
        return vars(holder).get(name, _ABSENT)
    shape = shape_of(type(holder))
    if shape is None or shape.kind != "object":
        return _ABSENT
    return _value_under(name, shape.read(holder, _MOST_FIELDS)[0])


def _value_under(name: str, slots: list[Any]) -> Any:
    pairs = zip(slots[::2], slots[1::2], strict=True)
    return next((value for key, value in pairs if type(key) is str and key == name), _ABSENT)


def _item(holder: Any, key: Any) -> Any:
    cls = type(holder)
    if cls in (list, tuple) and type(key) is int and -len(holder) <= key < len(holder):
        return holder[key]
    if cls in (dict, defaultdict) and type(key) in (str, int):
        return holder.get(key, _ABSENT)
    shape = shape_of(cls)
    if shape is not None and shape.kind in ("dict", "object") and type(key) is str:
        return _value_under(key, shape.read(holder, _MOST_FIELDS)[0])
    return _ABSENT


def _class_member(instance: Any, name: str) -> Any:
    return next((vars(base)[name] for base in type(instance).__mro__ if name in vars(base)), None)


def _is_harmless(function: Any) -> bool:
    """Whether it changes nothing, or only by lines that are recorded themselves."""
    cls = type(function)
    if cls is FunctionType:
        return is_users_file(function.__code__.co_filename)
    if cls is BuiltinFunctionType:
        return function.__module__ in _PURE_MODULES and function.__name__ not in _CHANGING_BUILTINS
    if cls is type:
        is_builtin = function.__module__ == "builtins" and function.__name__ not in _CHANGING_BUILTINS
        return is_builtin or is_users_module(function.__module__)
    return False
