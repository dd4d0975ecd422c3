import datetime as dt
import enum
from dataclasses import dataclass
from decimal import Decimal

import pytest

from stepscope.values.codec import Codec
from stepscope.values.expressions import ExpressionError, ParsedExpression
from stepscope.values.tree import clone
from stepscope.values.views import unview, view


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


@dataclass
class Line:
    name: str
    price: Decimal
    size: Size


VALUES = {
    "lines": [Line("tea", Decimal("2.50"), Size.SMALL), Line("pot", Decimal("30"), Size.LARGE)],
    "stock": {"tea": 3, "items": 9},
    "by_number": {1: "one"},
    "pair": (1, 2),
    "tags": {"a", "b"},
    "due": dt.date(2030, 1, 2),
    "huge": 2**80,
    "many": list(range(20_000)),
    "nothing": None,
}
TREES = {name: Codec().encode(value) for name, value in VALUES.items()}


def evaluate(text):
    return ParsedExpression(text, VALUES).evaluate({name: view(tree) for name, tree in TREES.items()})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lines[0].name == lines[0]['name'] == 'tea'", True),
        ("sum(line.price for line in lines)", Decimal("32.50")),
        ("lines[-1].price > 29.5", True),
        ("[line.name for line in lines if line.size == Size.LARGE]", ["pot"]),
        ("lines[0].size in ('SMALL', 'TINY')", True),
        ("stock.items + stock.get('cups', 1) + len(stock.items())", 12),
        ("'tea' in stock and 'cups' not in stock and by_number[1] == 'one'", True),
        ("pair == (1, 2) and pair == [1, 2] and pair != (2, 1) and 2 in pair", True),
        ("pair < (1, 3) and (0, 9) < pair and pair >= pair", True),
        ("tags == {'b', 'a'} and 'a' in tags", True),
        ("stock == {'items': 9, 'tea': 3}", True),
        ("due.year, str(due)", (2030, "2030-01-02")),
        ("huge % 7", 2**80 % 7),
        ("any(number == 19_999 for number in many)", True),
        ("nothing is None and not lines[2:]", True),
        ("f'{lines[0].name.upper()}: {lines[0].price:.1f}'", "TEA: 2.5"),
        ("  round(2 / 3, 2)\n", 0.67),
    ],
)
def test_stored_values_behave_like_the_real_ones(text, expected):
    assert evaluate(text) == expected


def test_a_function_hides_neither_an_enum_nor_the_lack_of_a_name():
    assert evaluate("Counter.ONE") == "ONE"
    assert evaluate("max(['a', 'ccc', 'bb'], key=len)") == "ccc"
    with pytest.raises(ExpressionError, match="type"):
        ParsedExpression("type == 'refund'").evaluate({})


def test_a_result_gets_its_types_back():
    result = evaluate("{'first': lines[0], 'rest': [lines[1].size, pair], 'count': len(lines)}")
    assert unview(result, Codec()) == {"first": VALUES["lines"][0], "rest": [Size.LARGE, (1, 2)], "count": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("huge = 3", "To compare, write =="),
        ("huge > 3 && huge < 5", "Write and, or and not"),
        ("lines[0].name == “tea”", "straight quotes"),
        ("stock.a\u200cb", 'joiner (U+200C or U+200D) in quotes, as in message["name"]'),
        ("huge >", "not complete"),
        ("(huge > 3", "never closed"),
        ("hgue > 3", "Unknown name hgue. Did you mean huge?"),
        ("nothing == null", "Did you mean None?"),
        ("nothing == true", "Did you mean True?"),
        ("lines[0].name == coffee", 'For text, write "coffee"'),
        ("lines[0].nmae", "lines[0] has no nmae. Did you mean name?"),
        ("stock['cups']", "There is no key 'cups'"),
        ("lines[5]", "out of range"),
        ("lines > 3", "not supported between instances of 'list' and 'int'"),
        ("1 / 0", "Division by zero"),
        ("9 ** 9 ** 9", "too large"),
        ("-" * 60 + "1", "nested at most"),
        ("1" * 5000, "at most 4,000 characters"),
        ("lines.append(1)", "only reads values, so it cannot call append"),
        ("stock.pop('tea')", "cannot call pop"),
        ("(huge := 1)", "only reads values"),
        ("lambda: 1", "only reads values"),
        ("print(huge)", "Unknown function print"),
        ("lines.tree", "lines has no tree"),
        ("lines.__class__", "lines has no __class__"),
        ("[0 for stock['tea'] in [1]]", "only reads values"),
    ],
)
def test_a_bad_expression_is_explained_and_changes_nothing(text, message):
    before = clone(TREES)
    with pytest.raises(ExpressionError) as refusal:
        evaluate(text)
    assert message in str(refusal.value)
    assert before == TREES


def test_comprehensions_may_take_as_many_turns_as_the_manual_says():
    counting = ParsedExpression("len([n for n in numbers])")
    assert counting.evaluate({"numbers": range(200_000)}) == 200_000
    with pytest.raises(ExpressionError, match="too many"):
        counting.evaluate({"numbers": range(200_001)})
