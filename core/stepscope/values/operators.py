"""The operators of expressions. Each is Python's own, charged to the budget.

Work is spent before it is done. A result that can be much larger than its operands is checked before it is built.
"""

import ast
import math
import operator
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from numbers import Integral, Rational
from typing import Any, TypeVar

from stepscope.values.budget import (
    CHARACTERS_COMPARED_PER_UNIT,
    MAX_MEMORY,
    ExpressionError,
    OverLimit,
    current_budget,
    spend,
)
from stepscope.values.costs import ITEM_BYTES, TEXTS, bits_of, measure, own_size, work_of
from stepscope.values.views import Fields, Items

MAX_BUILT_LENGTH = 100_000
MAX_POWER_BITS = 100_000

_BYTES_COPIED_PER_UNIT = 400
_CHARACTERS_SEARCHED_PER_UNIT = 90
_DECIMAL_POWER_WORK = 600
_SEQUENCES = (list, tuple, Items)

T = TypeVar("T")
Binary = Callable[[Any, Any], Any]


def built(value: T) -> T:
    """Charge for a value that an operation has just made."""
    if size := own_size(value):
        budget = current_budget()
        budget.hold(size)
        budget.spend(20 + size // _BYTES_COPIED_PER_UNIT)
    return value


def too_long() -> OverLimit:
    return OverLimit(f"Text or a list that is built with +, * or an f-string may be at most {MAX_BUILT_LENGTH:,} long.")


def compute(operation: Binary, left: Any, right: Any) -> Any:
    """Apply an arithmetic operator."""
    budget = current_budget()
    if _is_numpy(left) or _is_numpy(right):
        _charge_arrays(left, right, is_arithmetic=True)
    elif not (_is_sequence(left) or _is_sequence(right)):  # whose items are only copied
        budget.spend(10 + (work_of(left) + work_of(right)) * budget.most_equal_hashes)
    return built(operation(left, right))


def _add(left: Any, right: Any) -> Any:
    if _is_sequence(left) and _is_sequence(right) and len(left) + len(right) > MAX_BUILT_LENGTH:
        raise too_long()
    return compute(operator.add, left, right)


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if _is_sequence(items) and isinstance(times, Integral) and len(items) * int(times) > MAX_BUILT_LENGTH:
            raise too_long()
    return compute(operator.mul, left, right)


def _check_bits(bits: Any) -> None:
    if bits > MAX_POWER_BITS:
        raise OverLimit(f"That number is too large. A power or a shift may have at most {MAX_POWER_BITS:,} bits.")
    spend(int(max(bits, 0)) ** 2 // 400_000)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _check_bits(bits_of(base) * exponent)
    elif Decimal in (type(base), type(exponent)):
        spend(_DECIMAL_POWER_WORK)
    elif Fraction in (type(base), type(exponent)) and isinstance(exponent, Rational) and exponent.denominator == 1:
        _check_bits(bits_of(base) * abs(int(exponent.numerator)))
    return compute(operator.pow, base, exponent)


def _shift_left(number: Any, places: Any) -> Any:
    if isinstance(number, int) and isinstance(places, int):
        _check_bits(bits_of(number) + places)
    return compute(operator.lshift, number, places)


def _modulo(left: Any, right: Any) -> Any:
    if isinstance(left, TEXTS):
        raise ExpressionError('To format text, write f"{value}" instead of %.')
    return compute(operator.mod, left, right)


def _unary(operation: Callable[[Any], Any], value: Any) -> Any:
    spend(work_of(value))
    return built(operation(value))


def _compare(operation: Binary, left: Any, right: Any) -> Any:
    if _is_numpy(left) or _is_numpy(right):
        _charge_arrays(left, right, is_arithmetic=False)
        return built(operation(left, right))
    budget = current_budget()
    if type(left) is str or type(right) is str:
        shorter = min(len(left), len(right)) if type(left) is type(right) else 0
        budget.spend(5 + shorter // CHARACTERS_COMPARED_PER_UNIT)
    else:
        budget.spend(5 + (work_of(left) + work_of(right)) * budget.most_equal_hashes)
    return operation(left, right)


def charge_search(length: int, wanted: Any) -> None:
    """Charge for looking through `length` characters. In short text, Python may compare `wanted` at every place."""
    if length < 30_000 and isinstance(wanted, TEXTS):
        length *= 1 + min(len(wanted), length) // 4
    spend(5 + length // _CHARACTERS_SEARCHED_PER_UNIT)


def charge_scan(items: Any, wanted: Any) -> None:
    """Charge for comparing `wanted` with each of the items."""
    if _is_numpy(items):
        _charge_arrays(items, wanted, is_arithmetic=False)
    elif isinstance(items, TEXTS):
        charge_search(len(items), wanted)
    elif isinstance(items, (list, tuple, Items)):
        spend(10 + work_of(items))
        if type(wanted) is not str and (work := work_of(wanted)):
            spend(work + len(items) * measure(wanted).slowest_number)
    elif isinstance(items, range) and type(wanted) is not int:
        spend(len(items) * (1 + work_of(wanted)))


def _charge_lookup(key: Any) -> None:
    budget = current_budget()
    budget.spend((1 + work_of(key)) * budget.most_equal_hashes)


def charge_hashing(keys: Sequence[Any]) -> None:
    """Charge for making a set or a dict of the keys. Different keys with one hash are all compared with each other."""
    budget = current_budget()
    work = 10 + work_of(keys)
    budget.spend(20 + work)
    if set(map(type, keys)) <= {str}:
        return
    budget.spend(work + 2 * len(keys))
    seen = set()
    counts: Counter[int] = Counter()
    most = 1
    for key in keys:
        if key not in seen:
            seen.add(key)
            hashed = hash(key)
            counts[hashed] = count = counts.get(hashed, 0) + 1
            if count > most:
                most = count
                budget.spend(work)
    budget.most_equal_hashes = max(budget.most_equal_hashes, most)


def _contains(wanted: Any, container: Any) -> bool:
    if type(container) is str and type(wanted) is str:
        # One search is quick, so it is charged afterwards, for as far as it went.
        position = container.find(wanted)
        charge_search(len(container) if position < 0 else position + len(wanted), wanted)
        return position >= 0
    if type(container) in (set, dict, Fields):
        _charge_lookup(wanted)
    else:
        charge_scan(container, wanted)
    return wanted in container


def subscript(container: Any, key: Any) -> Any:
    if _is_numpy(container):
        _charge_array_index(container, key)
    elif type(key) is not slice or not _is_sequence(container):
        _charge_lookup(key)
        return container[key]
    return built(container[key])


def get(mapping: Any, *arguments: Any, **keywords: Any) -> Any:
    _charge_lookup(arguments[0] if arguments else keywords.get("key"))
    return mapping.get(*arguments, **keywords)


def _is_sequence(value: Any) -> bool:
    return type(value) in _SEQUENCES or isinstance(value, TEXTS)


def _is_numpy(value: Any) -> bool:
    return type(value).__module__ == "numpy"


def _as_array(value: Any) -> Any:
    """What numpy makes of an operand. Each cell of an array of texts is as wide as the longest."""
    if not _is_numpy(value):
        measured = measure(value, into_views=True, limit=MAX_MEMORY)
        current_budget().check_room(measured.items * (ITEM_BYTES + 4 * measured.characters))
        spend(2 * measured.work)
    return sys.modules["numpy"].asarray(value)


def _charge_arrays(left: Any, right: Any, *, is_arithmetic: bool) -> None:
    """numpy repeats each operand to fit the other, so a column and a row give a whole table."""
    arrays = [_as_array(left), _as_array(right)]
    has_objects = any(array.dtype.hasobject for array in arrays)
    if is_arithmetic and has_objects and any(array.ndim for array in arrays):
        raise ExpressionError("An array can only be combined with plain numbers and other arrays.")
    cells = math.prod(sys.modules["numpy"].broadcast_shapes(*(array.shape for array in arrays)))
    size = cells * sum(array.itemsize for array in arrays)
    current_budget().check_room(size)
    if is_arithmetic:
        spend(cells // 2)  # a power or a remainder takes far longer than a copy
    spend(80 + (cells * (1 + work_of(left) + work_of(right)) if has_objects else size // _BYTES_COPIED_PER_UNIT))


def _charge_array_index(array: Any, key: Any) -> None:
    """Lists of positions can choose the same row many times."""
    parts = key if type(key) is tuple else (key,)
    lists = [_as_array(part) for part in parts if isinstance(part, (list, tuple, Items)) or _is_numpy(part)]
    shapes = [each.shape for each in lists if each.dtype != bool]
    if shapes and array.size:
        chosen = math.prod(sys.modules["numpy"].broadcast_shapes(*shapes))
        row = array.nbytes // min(array.shape, default=1)
        current_budget().check_room(chosen * row)
    if lists:
        spend(80 + array.size // 16)


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: partial(compute, operator.sub),
    ast.Mult: _multiply,
    ast.Div: partial(compute, operator.truediv),
    ast.FloorDiv: partial(compute, operator.floordiv),
    ast.Mod: _modulo,
    ast.Pow: _power,
    ast.LShift: _shift_left,
    ast.RShift: partial(compute, operator.rshift),
    ast.BitAnd: partial(compute, operator.and_),
    ast.BitOr: partial(compute, operator.or_),
    ast.BitXor: partial(compute, operator.xor),
    ast.USub: partial(_unary, operator.neg),
    ast.UAdd: partial(_unary, operator.pos),
    ast.Invert: partial(_unary, operator.invert),
    ast.Not: operator.not_,
    ast.Eq: partial(_compare, operator.eq),
    ast.NotEq: partial(_compare, operator.ne),
    ast.Lt: partial(_compare, operator.lt),
    ast.LtE: partial(_compare, operator.le),
    ast.Gt: partial(_compare, operator.gt),
    ast.GtE: partial(_compare, operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda wanted, container: not _contains(wanted, container),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
