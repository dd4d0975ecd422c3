"""Expressions that people type, such as `judge.tries > 3 and message == 40`. They can read, and nothing else."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import simpleeval

from stepscope.errors import StepscopeError
from stepscope.values.schemas import did_you_mean
from stepscope.values.views import Items

MAX_EXPRESSION_LENGTH = 4000
MAX_EXPRESSION_DEPTH = 50
MAX_ITEMS_LOOPED = 200_000

_MAX_POWER_BITS = 100_000
_TEXT_METHODS = ("startswith", "endswith", "lower", "upper", "title", "strip", "split", "splitlines", "count", "join")
_MAPPING_METHODS = ("get", "keys", "values", "items")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "days", "seconds")
_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.FormattedValue),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.expr_context, ast.boolop, ast.unaryop, ast.cmpop, ast.operator),
)


def _round(number: Any, digits: int | None = None) -> Any:
    if digits is None:
        return round(number)
    return round(number, max(-1000, min(digits, 1000)))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, all, any, len, max, min, sorted, sum)},
    **{each.__name__: each for each in (bool, dict, float, int, list, set, str, tuple)},
    "round": _round,
}


class ExpressionError(StepscopeError):
    """The error of an expression that is malformed, or has no value for the names that it was given."""


class ParsedExpression:
    """A parsed expression that can be evaluated many times.

    The constructor raises ExpressionError for bad syntax and, if `known` is given, for any other name. A capitalised
    unknown name with an attribute, such as `Signal.BELOW`, stands for that enum member.
    """

    def __init__(self, text: str, known: Collection[str] | None = None) -> None:
        self.text = text.strip()
        self._tree = _parse(self.text)
        bound = {n.id for n in ast.walk(self._tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        called = {id(node.func) for node in ast.walk(self._tree) if isinstance(node, ast.Call)}
        self.paths = [path for path in _paths(self._tree, called) if path[0] not in bound]
        """The dotted names that it reads."""
        if known is not None:
            self._check_names(known)

    def _check_names(self, known: Collection[str]) -> None:
        for name, *rest in self.paths:
            is_enum_member = name[0].isupper() and len(rest) == 1
            if name in known or is_enum_member:
                continue
            spelling = "None" if name == "null" else name
            hint = did_you_mean(spelling, [*known, "True", "False", "None"]) or f' For text, write "{name}".'
            raise ExpressionError(f"Unknown name {name}.{hint}")

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """`names` hold scalars and views of trees."""
        try:
            return _Evaluator(names).value_of(self.text, self._tree.body)
        except ExpressionError:
            raise
        except KeyError as error:
            raise ExpressionError(f"There is no key {error}.") from None
        except Exception as error:
            cause = str(error).removeprefix("Sorry, ").replace("'Items'", "'list'").replace("'Fields'", "'dict'")
            raise ExpressionError(f"{cause[:1].upper()}{cause[1:].rstrip('.')}.") from None


def _parse(text: str) -> ast.Expression:
    if not text:
        raise ExpressionError("The expression is empty.")
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ExpressionError(f"An expression may have at most {MAX_EXPRESSION_LENGTH:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        raise ExpressionError(_explain(text, error)) from None
    except (ValueError, RecursionError, MemoryError):
        raise ExpressionError("The expression is nested too deeply, or holds characters that cannot be read.") from None
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    for node, depth in pending:
        if depth > MAX_EXPRESSION_DEPTH:
            raise ExpressionError(f"An expression may be nested at most {MAX_EXPRESSION_DEPTH} levels deep.")
        assigns = isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store)
        if assigns or not isinstance(node, _ALLOWED):
            raise ExpressionError(f"An expression only reads values, so {ast.unparse(node)} is not allowed.")
        if isinstance(node, ast.Call):
            _check_call(node.func)
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return tree


def _explain(text: str, error: SyntaxError) -> str:
    bare = re.sub(r"\"[^\"]*\"|'[^']*'", "", text)
    for pattern, advice in (
        (r"(?<![=!<>])=(?!=)", "An expression cannot assign. To compare, write ==."),
        (r"&&|\|\||!(?!=)", "Write and, or and not instead of &&, || and !."),
        (r"\xa0", "Type a plain space instead of the no-break space."),
        (r"[“”‘’]", "Use straight quotes around text."),  # noqa: RUF001
    ):
        if re.search(pattern, bare):
            return advice
    if not error.offset or error.offset > len(text):
        return "The expression is not complete."
    return f"{error.msg[:1].upper()}{error.msg[1:]} at column {error.offset}."


def _check_call(function: ast.expr) -> None:
    if isinstance(function, ast.Attribute):
        if function.attr not in (*_TEXT_METHODS, *_MAPPING_METHODS):
            methods = ", ".join((*_MAPPING_METHODS, *_TEXT_METHODS))
            raise ExpressionError(
                f"An expression only reads values, so it cannot call {function.attr}. It can: {methods}."
            )
    elif not isinstance(function, ast.Name) or function.id not in FUNCTIONS:
        raise ExpressionError(f"Unknown function {ast.unparse(function)}. There are: {', '.join(sorted(FUNCTIONS))}.")


def _paths(node: ast.AST, called: set[int]) -> Iterator[tuple[str, ...]]:
    if id(node) in called:
        if isinstance(node, ast.Attribute):
            yield from _paths(node.value, called)
        return
    attributes = []
    base = node
    while isinstance(base, ast.Attribute):
        attributes.append(base.attr)
        base = base.value
    if isinstance(base, ast.Name):
        yield (base.id, *reversed(attributes))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths(child, called)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and base.bit_length() * exponent > _MAX_POWER_BITS:
        raise ExpressionError("That power is too large.")
    return base**exponent


def _modulo(left: Any, right: Any) -> Any:
    if isinstance(left, (str, bytes)):
        raise ExpressionError('To format text, write f"{value}" instead of %.')
    return left % right


def _has_method(value: Any, name: str) -> bool:
    if isinstance(value, str):
        return name in _TEXT_METHODS
    if isinstance(value, Mapping):
        return name in _MAPPING_METHODS
    return name == "count" and isinstance(value, (Items, Sequence))


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """A simpleeval evaluator whose attributes are keys and fields, so no method or class can be reached."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        super().__init__({**simpleeval.DEFAULT_OPERATORS, ast.Pow: _power, ast.Mod: _modulo}, dict(FUNCTIONS), names)

    def value_of(self, text: str, node: ast.expr) -> Any:
        # simpleeval's own limit is global, and less than a list that a long run appends to.
        self.expr = text
        self._max_count = simpleeval.MAX_COMPREHENSION_LENGTH - MAX_ITEMS_LOOPED
        return self._eval(node)

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        try:
            container = self._eval(node.value)
        except simpleeval.NameNotDefined:
            if isinstance(node.value, ast.Name) and node.value.id[0].isupper():
                return node.attr
            raise
        if isinstance(container, Mapping):
            try:
                return container[node.attr]
            except KeyError:
                hint = did_you_mean(node.attr, map(str, container))
                raise ExpressionError(f"{ast.unparse(node.value)} has no {node.attr}.{hint}") from None
        if node.attr in _DATE_PARTS and type(container).__module__ == "datetime":
            return getattr(container, node.attr)
        raise ExpressionError(f"{ast.unparse(node.value)} has no {node.attr}.")

    def _eval_call(self, node: ast.Call) -> Any:
        if not isinstance(node.func, ast.Attribute):
            return super()._eval_call(node)
        container = self._eval(node.func.value)
        name = node.func.attr
        if not _has_method(container, name):
            raise ExpressionError(f"{ast.unparse(node.func.value)} has no method {name}.")
        result = getattr(container, name)(*map(self._eval, node.args), **dict(map(self._eval, node.keywords)))
        if name in ("keys", "values", "items"):
            return list(result)
        return result

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self._eval(node.value)
        spec = self._eval(node.format_spec) if node.format_spec else ""
        if re.search(r"\d{5}", spec):
            raise ExpressionError("That format is too wide.")
        if node.conversion == ord("r"):
            value = repr(value)
        return format(value, spec)
