"""The functions, methods and formats of expressions. Each is Python's own, charged to the budget as operators are."""

import codecs
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sized
from decimal import Decimal
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

from stepscope.values.budget import CHARACTERS_COMPARED_PER_UNIT, ExpressionError, OverLimit, current_budget, spend
from stepscope.values.costs import ITEM_BYTES, OBJECT_BYTES, TEXTS, measure, own_size, work_of
from stepscope.values.operators import built, charge_hashing, charge_scan, charge_search, compute, get
from stepscope.values.parts import type_name
from stepscope.values.views import Items

Function = Callable[..., Any]

_CALL_WORK = 16
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_SPACES = _LINE_ENDS + " \t\x1f\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_LONGEST_ESCAPE = len(r"\U0010ffff")


class KeyFunction(NamedTuple):
    """The lambda that an expression gives to `sorted`, `min` or `max`. It charges for its own work."""

    evaluate: Callable[[Any], Any]

    def __call__(self, item: Any) -> Any:
        return self.evaluate(item)


def call_function(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    """Call one of FUNCTIONS, or a KeyFunction."""
    spend(_CALL_WORK)
    if isinstance(function, KeyFunction):
        return function(*arguments)
    if not arguments and function not in (str, dict, round):
        return function(**keywords)
    return _CHARGED[function](function, *arguments, **keywords)


def _listed(items: Any) -> Any:
    """The items as a list or a tuple, which can be measured. What has no items is left for the function to refuse."""
    if type(items) in (list, tuple) or not isinstance(items, Sized):
        return items
    budget = current_budget()
    budget.hold(len(items) * (ITEM_BYTES + OBJECT_BYTES) // 2)  # some items are new objects
    budget.spend(len(items))
    return list(items)  # type: ignore[call-overload]


def _free(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


def _test_each(function: Function, items: Any, /, *more: Any, **keywords: Any) -> Any:
    if isinstance(items, Sized) and not isinstance(items, Items):
        spend(len(items) // 2)
    return function(items, *more, **keywords)


def _number(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    for argument in (*arguments, *keywords.values()):
        spend(len(argument) // 2 if isinstance(argument, TEXTS) else work_of(argument))
    return built(function(*arguments, **keywords))


def _round(_: Function, /, number: Any, digits: int | None = None) -> Any:
    if digits is None:
        return _number(round, number)
    digits = max(-1000, min(digits, 1000))
    spend(abs(int(digits)))
    return _number(round, number, digits)


def _copy(function: Function, items: Any, /, *more: Any, **keywords: Any) -> Any:
    return built(function(_listed(items), *more, **keywords))


def _range(_: Function, /, *arguments: Any) -> list[int]:
    numbers = range(*arguments)
    count = max(0, (numbers.stop - numbers.start) // numbers.step)  # `len` fails for a very long one
    current_budget().check_room(count * (ITEM_BYTES + own_size(numbers.start) + own_size(numbers.stop)))
    spend(count * (1 + work_of(numbers.start) + work_of(numbers.stop)))
    return _listed(numbers)  # type: ignore[no-any-return]


def _reversed(_: Function, items: Any, /) -> Any:
    return built(list(reversed(_listed(items))))


def _enumerate(_: Function, items: Any, /, start: Any = 0) -> Any:
    items = _listed(items)
    return _zip(zip, _range(range, start, start + len(items)), items)


def _zip(_: Function, /, *sequences: Any, strict: bool = False) -> Any:
    lists = [_listed(each) for each in sequences]
    count = min(map(len, lists))
    current_budget().hold(count * (OBJECT_BYTES + ITEM_BYTES * len(lists)))
    spend(count * len(lists))
    return built(list(zip(*lists, strict=strict)))


def _next(_: Function, items: Any, /, *default: Any) -> Any:
    """The first item. A generator expression has been turned into a list by now."""
    if isinstance(items, set):
        items = _listed(items)
    try:
        return next(iter(items), *default)
    except StopIteration:
        raise ExpressionError("next found no item. Give it a default, as in next((…), None).") from None


def _count_each(_: Function, items: Any, /) -> Any:
    """A dict, with the most common first."""
    if isinstance(items, Mapping):
        raise ExpressionError("Counter counts the items of a list. Give it a dict's keys() or values().")
    items = _listed(items)
    charge_hashing(items)
    spend(4 * len(items))
    return built(dict(Counter(items).most_common()))


def _type_name(value: Any, /) -> str:
    """The name stands for the class, which is not imported."""
    if hasattr(value, "tree"):
        return type_name(value.tree)
    return "dict" if isinstance(value, Mapping) else type(value).__name__


def _repr(value: Any, /) -> str:
    return written(repr, value)


def _set(_: Function, items: Any, /, *more: Any, **keywords: Any) -> Any:
    if isinstance(items, TEXTS):
        spend(len(items) // 8)
    elif isinstance(items, Sized):
        items = _listed(items)
        charge_hashing(items)
    return built(set(items, *more, **keywords))


def _dict(_: Function, /, *arguments: Any, **keywords: Any) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], Sized):
        source = arguments[0]
        pairs = _listed(source.items() if isinstance(source, Mapping) else source)
        spend(4 * len(pairs))
        pairs = [_listed(pair) for pair in pairs]
        charge_hashing([pair[0] for pair in pairs if isinstance(pair, (list, tuple)) and pair])
        arguments = (pairs,)
    return built(dict(*arguments, **keywords))


def dict_of(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    charge_hashing([key for key, _ in pairs])
    return built(dict(pairs))


def _order(function: Function, /, *arguments: Any, key: Any = None, **keywords: Any) -> Any:
    """`sorted`, `min` or `max`."""
    if len(arguments) == 1:
        arguments = (_listed(arguments[0]),)
    items = arguments[0] if len(arguments) == 1 else arguments
    if not isinstance(items, Sized):
        return function(*arguments, **keywords)
    rounds = 1 + len(items).bit_length() // 4 if function is sorted else 1

    def charged_key(item: Any) -> Any:
        value = call_function(key, item)
        spend(rounds * (1 + work_of(value)))
        return value

    if key is None:
        spend(10 + rounds * work_of(items))
    elif key is len:
        spend(rounds * len(items))
    result = function(*arguments, key=charged_key if callable(key) and key is not len else key, **keywords)
    return built(result) if function is sorted else result


def _sum(_: Function, items: Any, /, start: Any = 0) -> Any:
    items = _listed(items)
    if not isinstance(items, (list, tuple)) or isinstance(start, TEXTS):
        return sum(items, start)
    spend(10 + len(items))
    types = {type(start), *map(type, items)}
    if types <= {int, float, bool, Decimal}:  # whose sum is hardly longer than the longest of them
        spend(work_of(items) + len(items) * work_of(start))
        return built(sum(items, start))
    budget = current_budget()
    if type(start) is list and types <= {list, Items}:
        # Python's sum would copy the list again for each part.
        budget.check_room(ITEM_BYTES * sum(map(len, items)))
        return built(list(chain(start, *items)))
    if type(start) is tuple and types == {tuple}:
        budget.spend(sum(accumulate(map(len, items))) // 25)
    memory = budget.memory
    total = start
    for item in items:
        budget.memory = memory + own_size(total)  # the totals before it are gone
        total = compute(operator.add, total, item)
    return total


def written(write: Callable[[Any], str], value: Any) -> str:
    """The text that `write`, which is `str`, `repr` or a format, makes of a value."""
    budget = current_budget()
    if type(value) in (int, float):
        budget.spend(5 + work_of(value))
        return built(write(value))
    if type(value) in (list, tuple, set, dict) or isinstance(value, TEXTS):
        measured = measure(value)
        budget.check_room(2 * ITEM_BYTES * measured.items + _LONGEST_ESCAPE * measured.characters)
        budget.spend(10 + 4 * measured.work)
    elif hasattr(value, "nbytes"):
        budget.spend(100 * min(value.size, 100_000))
    else:
        budget.spend(work_of(value))
    text = write(value)
    budget.spend(len(text) // 4)
    return built(text)


def _str(_: Function, /, *arguments: Any, **keywords: Any) -> Any:
    value = arguments[0] if arguments else keywords.get("object", "")
    if len(arguments) + len(keywords) <= 1 and keywords.keys() <= {"object"}:
        return value if type(value) is str else written(str, value)
    encoding = arguments[1] if len(arguments) > 1 else keywords.get("encoding", "utf-8")
    size = own_size(value)
    is_quadratic = codecs.lookup(encoding).name in ("punycode", "idna")
    spend(100 + (size**2 if is_quadratic else size // 4))
    current_budget().check_room(4 * size)
    return built(str(*arguments, **keywords))


def formatted(value: Any, spec: str) -> str:
    """A value in an f-string."""
    if not spec:
        return value if type(value) is str else written(format, value)
    spend(10 + 4 * len(spec) + 30 * spec.count("%"))  # each field of a date is slow to write
    if re.search(r"\d{5}", spec):
        raise OverLimit("That format is too wide. A width or a precision may be at most 9,999.")
    current_budget().check_room(1024 * len(spec))  # a date's format may hold many fields, each of them wide
    if type(value) is str:
        return built(format(value, spec))
    return written(lambda each: format(each, spec), value)


_CHARGED: dict[Function, Function] = {
    **dict.fromkeys((bool, len), _free),
    **dict.fromkeys((all, any), _test_each),
    **dict.fromkeys((abs, float, int), _number),
    **dict.fromkeys((list, tuple), _copy),
    **dict.fromkeys((max, min, sorted), _order),
    Counter: _count_each,
    dict: _dict,
    enumerate: _enumerate,
    next: _next,
    range: _range,
    reversed: _reversed,
    round: _round,
    set: _set,
    str: _str,
    sum: _sum,
    zip: _zip,
}
FUNCTIONS: dict[str, Function] = {function.__name__: function for function in _CHARGED}
# These two are our own: Python's `type` would lead to a class.
FUNCTIONS |= {"repr": _repr, "type": _type_name}
_CHARGED |= dict.fromkeys((_repr, _type_name), _free)


def call_method(owner: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a method of text, of a mapping or of a list. Each that an expression may call has a case here."""
    spend(_CALL_WORK)
    method = partial(getattr(owner, name), *arguments, **keywords)
    first = arguments[0] if arguments else keywords.get("sep")
    match name:
        case "get":
            return get(owner, *arguments, **keywords)
        case "keys" | "values" | "items":
            spend(2 * len(owner))
            current_budget().hold(OBJECT_BYTES * len(owner))
            return list(method())
        case "count" | "find" | "index":
            charge_scan(owner, first)
            return method()
        case "startswith" | "endswith":
            spend(work_of(first))
            return method()
        case "lower" | "upper" | "title":
            is_quick = name != "title" and owner.isascii()
            spend(len(owner) // (400 if is_quick else 20))
            current_budget().check_room(own_size(owner))
            return built(method())
        case "strip" | "lstrip" | "rstrip":
            return _strip(owner, first, method)
        case "replace":
            return _replace(owner, *arguments, **keywords)
        case "split" | "splitlines":
            most_splits = arguments[1] if len(arguments) > 1 else keywords.get("maxsplit", -1)
            return _split(owner, _separators(name, first), most_splits, method)
        case "join" if len(arguments) == 1 and not keywords:
            return _join(owner, first)
        case _:
            raise TypeError(f"{name}() takes exactly one argument")


def _strip(text: str, characters: Any, method: Callable[[], str]) -> str:
    if isinstance(characters, str):
        spend((1 + len(text)) * len(characters) // CHARACTERS_COMPARED_PER_UNIT + len(characters) // 16)
    stripped = method()
    spend((len(text) - len(stripped)) // 8)
    return stripped if len(stripped) == len(text) else built(stripped)


def _replace(text: str, old: str, new: str, /, count: int = -1) -> str:
    charge_search(2 * len(text), old)
    found = text.count(old)
    spend(found)
    current_budget().check_room(4 * (len(text) + found * len(new)))
    return built(text.replace(old, new, count))


def _separators(method: str, given: Any) -> list[str]:
    if method == "splitlines":
        return list(_LINE_ENDS)
    return [given] if isinstance(given, str) else list(_SPACES)


def _split(text: str, separators: list[str], most_splits: Any, method: Callable[[], list[str]]) -> list[str]:
    budget = current_budget()
    charge_search(len(text), separators[0])
    if len(text) > 100_000 and not (type(most_splits) is int and 0 <= most_splits < 100_000):
        count = sum(text.count(each) for each in separators if each in text)
        budget.check_room(own_size(text) + OBJECT_BYTES * count)
    pieces = method()
    budget.hold(own_size(text) + OBJECT_BYTES * len(pieces))
    budget.spend(len(pieces))
    return pieces


def _join(separator: str, items: Any) -> str:
    items = _listed(items)
    if isinstance(items, (list, tuple)):
        spend(10 + len(items))
        texts = [item for item in items if isinstance(item, str)]
        is_ascii = separator.isascii() and all(map(str.isascii, texts))
        length = sum(map(len, texts)) + len(separator) * (len(texts) - 1)
        current_budget().check_room(length if is_ascii else 4 * length)
    return built(separator.join(items))
