"""Parses an expression, and refuses with advice whatever is not in the language."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

from stepscope.values.budget import ExpressionError
from stepscope.values.functions import FUNCTIONS
from stepscope.values.schemas import did_you_mean

MAX_EXPRESSION_LENGTH = 4000
MAX_EXPRESSION_DEPTH = 50

TEXT_METHODS = (
    *("startswith", "endswith", "lower", "upper", "title", "strip", "lstrip", "rstrip"),
    *("split", "splitlines", "count", "find", "index", "replace", "join"),
)
MAPPING_METHODS = ("get", "keys", "values", "items")
LIST_METHODS = ("count", "index")

_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.JoinedStr, ast.FormattedValue),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
    *(ast.comprehension, ast.arguments, ast.arg),
    *(ast.expr_context, ast.boolop, ast.unaryop, ast.cmpop, ast.operator),
)
_TAKE_A_KEY = ("sorted", "min", "max")
_INSTEAD = {
    **dict.fromkeys(("map", "filter"), "Write a comprehension, as in [x.price for x in items if x.price > 0]."),
    "getattr": 'Write value.get("name").',
    "hasattr": 'Write "name" in value.',
    "isinstance": 'Classes are known only by name: write type(value) == "Name".',
    "iter": "Leave it out: next takes a list.",
    **dict.fromkeys(("print", "pprint"), "Write the value alone."),
    **dict.fromkeys(("dir", "vars"), "Write dict(value)."),
}


@lru_cache(maxsize=1024)  # a design's edges and sub-workflows may repeat one text thousands of times
def read_expression(text: str) -> tuple[ast.Expression, tuple[tuple[str, ...], ...]]:
    """Its syntax tree, and the dotted names that it reads."""
    tree = _parse(text)
    bound = bound_names(tree)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {id(call.func) for call in calls}
    keys = [key.value for key in map(_key_of, calls) if key is not None]
    called |= {id(key) for key in keys if isinstance(key, ast.Name) and key.id in FUNCTIONS}
    return tree, tuple(path for path in _paths(tree, called) if path[0] not in bound)


def bound_names(tree: ast.AST) -> set[str]:
    """The variables of its comprehensions and lambdas."""
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return names | {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def calls_type(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "type"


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
    keys: set[ast.AST] = set()
    for node, depth in pending:
        if depth > MAX_EXPRESSION_DEPTH:
            raise ExpressionError(f"An expression may be nested at most {MAX_EXPRESSION_DEPTH} levels deep.")
        assigns = isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store)
        if isinstance(node, ast.Lambda):
            _check_lambda(node, is_key=node in keys)
        elif assigns or not isinstance(node, _ALLOWED):
            raise ExpressionError(f"An expression only reads values, so {ast.unparse(node)} is not allowed.")
        if isinstance(node, ast.Call):
            _check_call(node.func)
            if (key := _key_of(node)) is not None:
                key.value = _spelled_out(key.value)
                keys.add(key.value)
        if isinstance(node, ast.Compare) and any(map(calls_type, (node.left, *node.comparators))):
            _check_type_comparison(node)
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return tree


def _key_of(call: ast.Call) -> ast.keyword | None:
    if isinstance(call.func, ast.Name) and call.func.id in _TAKE_A_KEY:
        return next((each for each in call.keywords if each.arg == "key"), None)
    return None


def _spelled_out(key: ast.expr) -> ast.expr:
    """`totals.get` and `str.lower` as lambdas, since a method is no value here."""
    if not isinstance(key, ast.Attribute):
        return key
    item = ast.Name("_item", ast.Load())
    if isinstance(key.value, ast.Name) and key.value.id == "str":
        body = ast.Call(ast.Attribute(item, key.attr, ast.Load()), [], [])
    elif key.attr in (*MAPPING_METHODS, *LIST_METHODS):
        body = ast.Call(key, [item], [])
    else:
        return key
    return ast.Lambda(ast.arguments([], [ast.arg(item.id)], None, [], [], None, []), body)


def _check_lambda(node: ast.Lambda, *, is_key: bool) -> None:
    if not is_key:
        raise ExpressionError("An expression only reads values, so a lambda can only be the key of sorted, min or max.")
    if len(node.args.args) != 1 or len(list(ast.iter_child_nodes(node.args))) != 1:
        raise ExpressionError("A key takes one argument, as in key=lambda row: row.price.")


def _check_type_comparison(node: ast.Compare) -> None:
    """A comparison of a name with a class would be false without a word."""
    others = [each for each in (node.left, *node.comparators) if not calls_type(each)]
    parts = [part for each in others for part in getattr(each, "elts", [each])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    has_class = any(name in FUNCTIONS or name[0].isupper() for name in names)
    if has_class or any(isinstance(each, (ast.Is, ast.IsNot)) for each in node.ops):
        raise ExpressionError(_INSTEAD["isinstance"])


def _explain(text: str, error: SyntaxError) -> str:
    bare = re.sub(r"\"[^\"]*\"|'[^']*'", "", text)
    for pattern, advice in (
        (r"^(import|from|del|def|class|for|while|return)\s", "That is a statement. An expression only reads values."),
        (r"(?<![=!<>])(?<!key)(?<!reverse)(?<!default)=(?!=)", "An expression cannot assign. To compare, write ==."),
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
        if function.attr not in (*TEXT_METHODS, *MAPPING_METHODS):
            methods = ", ".join((*MAPPING_METHODS, *TEXT_METHODS))
            raise ExpressionError(
                f"An expression only reads values, so it cannot call {function.attr}. It can: {methods}."
            )
    elif not isinstance(function, ast.Name) or function.id not in FUNCTIONS:
        name = ast.unparse(function)
        choices = did_you_mean(name, FUNCTIONS) or f" There are: {', '.join(sorted(FUNCTIONS))}."
        advice = _INSTEAD.get(name) or f"An expression runs none of your code.{choices}"
        raise ExpressionError(f"Unknown function {name}. {advice}")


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
