"""Expressions that people type, such as `judge.tries > 3 and message == 40`. They can read, and nothing else."""

import ast
import re
import reprlib
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import simpleeval

from stepscope.values.budget import Budget, ExpressionError, OverLimit
from stepscope.values.costs import flat_size
from stepscope.values.display import shorten
from stepscope.values.functions import FUNCTIONS, call_function, call_method, dict_of, formatted, written
from stepscope.values.operators import OPERATORS, built, subscript, too_long
from stepscope.values.schemas import did_you_mean
from stepscope.values.views import Fields, Items

__all__ = ["FUNCTIONS", "MAX_EXPRESSION_LENGTH", "ExpressionError", "ParsedExpression"]

MAX_EXPRESSION_LENGTH = 4000
MAX_EXPRESSION_DEPTH = 50
MAX_ITEMS_LOOPED = 200_000

_NODE_WORK = 9
_COMPREHENSION_WORK = 25
_ENUM_MEMBER_WORK = 30
_MOST_KEYS_SUGGESTED = 1000
_TEXT_METHODS = ("startswith", "endswith", "lower", "upper", "title", "strip", "split", "splitlines", "count", "join")
_MAPPING_METHODS = ("get", "keys", "values", "items")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "days", "seconds")
_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.FormattedValue),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.expr_context, ast.boolop, ast.unaryop, ast.cmpop, ast.operator),
)
_BUILDS_A_VALUE = frozenset((ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp, ast.JoinedStr))


class ParsedExpression:
    """A parsed expression that can be evaluated many times.

    The constructor raises ExpressionError for bad syntax and, if `known` is given, for any other name. A capitalised
    unknown name with an attribute, such as `Signal.BELOW`, stands for that enum member.
    """

    def __init__(self, text: str, known: Collection[str] | None = None) -> None:
        self.text = text.strip()
        self.tree, self.paths = _read(self.text)
        """`paths` are the dotted names that it reads."""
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

    def evaluate(self, names: Mapping[str, Any], budget: Budget | None = None) -> Any:
        """`names` hold scalars and views of trees. Expressions that are given one `budget` share its limits."""
        budget = budget or Budget()
        try:
            with budget.in_use():
                return _Evaluator(names, budget).value_of(self.text, self.tree.body)
        except ExpressionError:
            raise
        except Exception as error:
            raise ExpressionError(_reason(error)) from None


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError) and error.args:
        key = error.args[0]
        try:
            return f"There is no key {shorten(repr(key[:200]) if type(key) is str else reprlib.repr(key), 200)}."
        except ValueError:  # a number with too many digits to be written
            return "There is no such key."
    if isinstance(error, MemoryError):
        return "The computer has too little free memory for it."
    cause = shorten(str(error), 300) or type(error).__name__
    cause = cause.removeprefix("Sorry, ").replace("'Items'", "'list'").replace("'Fields'", "'dict'")
    return f"{cause[:1].upper()}{cause[1:].rstrip('.')}."


@lru_cache(maxsize=1024)  # a design's edges and sub-workflows may repeat one text thousands of times
def _read(text: str) -> tuple[ast.Expression, tuple[tuple[str, ...], ...]]:
    tree = _parse(text)
    bound = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return tree, tuple(path for path in _paths(tree, called) if path[0] not in bound)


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
        (r"[\u200c\u200d]", 'Write a name that holds a joiner (U+200C or U+200D) in quotes, as in message["name"].'),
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


def _has_method(value: Any, name: str) -> bool:
    if isinstance(value, str):
        return name in _TEXT_METHODS
    if isinstance(value, Mapping):
        return name in _MAPPING_METHODS
    return name == "count" and isinstance(value, (Items, Sequence))


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """A simpleeval evaluator that charges all it does to a budget.

    Its attributes are keys and fields, so no method or class can be reached.
    """

    def __init__(self, names: Mapping[str, Any], budget: Budget) -> None:
        super().__init__(OPERATORS, dict(FUNCTIONS), names)
        self._budget = budget
        self._turns = 0
        self._loop_names: dict[str, Any] = {}

    def value_of(self, text: str, node: ast.expr) -> Any:
        self.expr = text
        try:
            return self._eval(node)
        except simpleeval.IterableTooLong:
            raise too_long() from None

    def _eval(self, node: ast.AST) -> Any:
        # simpleeval's own also searches all of each result for modules, which takes time and cannot find any here.
        budget = self._budget
        budget.spend(_NODE_WORK)
        memory = budget.memory
        result = self.nodes[type(node)](node)
        if type(node) in _BUILDS_A_VALUE:
            built(result)
        if budget.memory > memory and (kept := flat_size(result)) is not None:
            budget.memory = min(budget.memory, memory + kept)  # the values on the way to the result are gone
        return result

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        return subscript(self._eval(node.value), self._eval(node.slice))

    def _eval_set(self, node: ast.Set) -> Any:
        return call_function(set, [self._eval(item) for item in node.elts])

    def _eval_dict(self, node: ast.Dict) -> Any:
        pairs = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:  # {**value}
                pairs += call_function(dict, self._eval(value)).items()
            else:
                pairs.append((self._eval(key), self._eval(value)))
        return dict_of(pairs)

    def _eval_comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Any:
        # simpleeval's own gives no way to charge for a turn, and its limit on turns is global.
        element = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        outer_names = self._loop_names
        self._budget.spend(_COMPREHENSION_WORK + len(outer_names) // 8)
        self._loop_names = dict(outer_names)
        results: list[Any] = []
        try:
            self._loop(node.generators, element, results)
        finally:
            self._loop_names = outer_names
        return dict_of(results) if isinstance(node, ast.DictComp) else results

    def _loop(self, loops: list[ast.comprehension], element: ast.expr, results: list[Any]) -> None:
        loop, *inner_loops = loops
        for item in self._eval(loop.iter):
            self._turns += 1
            if self._turns > MAX_ITEMS_LOOPED:
                raise OverLimit(f"Its comprehensions take too many turns. The limit is {MAX_ITEMS_LOOPED:,}.")
            self._assign(loop.target, item)
            if not all(map(self._eval, loop.ifs)):
                continue
            if inner_loops:
                self._loop(inner_loops, element, results)
            else:
                results.append(self._eval(element))

    def _assign(self, target: Any, value: Any) -> None:
        if type(target) is ast.Name:
            self._loop_names[target.id] = value
            return
        self._budget.spend(_NODE_WORK + 2 * len(target.elts))
        for part, item in zip(target.elts, value, strict=False):
            self._assign(part, item)

    def _eval_name(self, node: ast.Name) -> Any:
        if node.id in self._loop_names:
            return self._loop_names[node.id]
        return super()._eval_name(node)

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        try:
            container = self._eval(node.value)
        except simpleeval.NameNotDefined:
            if isinstance(node.value, ast.Name) and node.value.id[0].isupper():
                self._budget.spend(_ENUM_MEMBER_WORK)
                return node.attr
            raise
        if type(container) is Fields or isinstance(container, Mapping):
            try:
                return container[node.attr]
            except KeyError:
                keys = islice(container, _MOST_KEYS_SUGGESTED)
                hint = did_you_mean(node.attr, (key for key in keys if isinstance(key, str)))
                raise ExpressionError(f"{ast.unparse(node.value)} has no {node.attr}.{hint}") from None
        if node.attr in _DATE_PARTS and type(container).__module__ == "datetime":
            return getattr(container, node.attr)
        raise ExpressionError(f"{ast.unparse(node.value)} has no {node.attr}.")

    def _eval_call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            owner = self._eval(node.func.value)
            if not _has_method(owner, node.func.attr):
                raise ExpressionError(f"{ast.unparse(node.func.value)} has no method {node.func.attr}.")
            call = partial(call_method, owner, node.func.attr)
        else:
            assert isinstance(node.func, ast.Name)
            call = partial(call_function, FUNCTIONS[node.func.id])
        return call(*map(self._eval, node.args), **dict(map(self._eval, node.keywords)))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self._eval(node.value)
        spec = self._eval(node.format_spec) if node.format_spec else ""
        if node.conversion == ord("r"):
            value = written(repr, value)
        return formatted(value, spec)
