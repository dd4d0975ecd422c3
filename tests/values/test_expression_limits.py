"""A short expression cannot take long or fill the memory, and real data stays within the limits."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from stepscope.design.formulas import Scope, TextTemplate
from stepscope.values.budget import MAX_WORK, Budget
from stepscope.values.costs import measure
from stepscope.values.expressions import ExpressionError, ParsedExpression

pytest.importorskip("resource", reason="the caps on memory and CPU time are POSIX's")

WORK = "limit of 20,000,000 units of work"
MEMORY = "limit of 256 MB of memory"
GROWTH = "at most 64 MB larger"
BITS = "at most 100,000 bits"
COSTLY = {
    "len(sum([[0] * 100000] * 100000, []))": MEMORY,
    "len(sum([(0,) * 100000] * 100000, ()))": WORK,
    "len(('a' * 100000).join(['b'] * 100000))": MEMORY,
    "len([[0] * 100000 for x in [0] * 100000])": MEMORY,
    "len([('ab ' * 30000).split() for x in [0] * 100000])": MEMORY,
    "len(str([[0] * 100000] * 100000))": MEMORY,
    "len([f'{x:9999}' for x in [0] * 100000])": MEMORY,
    "sum(message.span)": MEMORY,
    "[[0] * 100000] * 100000": GROWTH,
    "[message.text] * 100000": GROWTH,
    "[message] * 100000": GROWTH,
    "[[0] * 100000] * 100000 == [[0] * 100000] * 100000": WORK,
    "len({((0,) * 100000,) * 100000})": WORK,
    "len(sorted([[0] * 100000] * 100000))": WORK,
    "len([0 for all in [[0] * 100000] for x in all if 1 in all])": WORK,
    "len({(x * 300 + y) * (2**61 - 1): 0 for x in message.numbers for y in message.numbers})": WORK,
    "[c * c for a in [3**49999] for b in [a * a * a * a * a] for c in [b * b * b * b * b]]": WORK,
    "[[[0] * 1000] * 1000] * 1000 == [[[0] * 1000] * 1000] * 1000": WORK,
    f"len([0 for {'a,' * 1500} in [[0] * 1500] * 20000])": WORK,
    "len([0 for days in [[message.due] * 10000] for x in [0] * 100 if days == days])": WORK,
    "int(message.vast)": WORK,
    "message.share ** 10**9": BITS,
    "1 << 10**10": BITS,
    "{message.numbers: 1}": "A list cannot be a key",
    "[a for a in [0]" + f" for a in {'[' * 40}a{']' * 40}" * 30 + "]": "at most 100 levels",
    "'ab' * 100000": "at most 100,000 long",
    "f'{1:99999}'": "at most 9,999",
    "('a' * 100000) * ('a' * 100000)": "Can't multiply",
}
TRY_EACH = """
import json, sys
import numpy
from tests.values.generated_expressions import MESSAGE, evaluate_under_caps
MESSAGE["array"] = numpy.zeros(100_000)
print(json.dumps([evaluate_under_caps(text) for text in sys.argv[1:]]))
"""


def in_child(*arguments, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves memory, which counts towards the cap
    child = subprocess.run([sys.executable, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr[-2000:]
    return json.loads(child.stdout.splitlines()[-1])


def test_a_costly_expression_is_refused_and_the_limit_is_named(monkeypatch):
    costly = COSTLY | {"message.array[:, None] - message.array": MEMORY, "message.array[None][[0] * 100000]": MEMORY}
    reasons = in_child("-c", TRY_EACH, *costly, monkeypatch=monkeypatch)
    assert {text: reason for text, reason in zip(costly, reasons, strict=True) if costly[text] not in reason} == {}


def test_any_generated_expression_ends_under_caps_on_memory_and_time(monkeypatch):
    outcomes = in_child("-m", "tests.values.generated_expressions", "1", "120", monkeypatch=monkeypatch)
    assert outcomes["value"] > 30 and outcomes["over a limit"] > 10


def test_a_part_that_is_held_many_times_is_counted_each_time_but_read_once():
    budget = Budget()
    with budget.in_use():
        measured = measure([[[date(2030, 1, 2)] * 100] * 100] * 100, limit=2**40)
    assert measured.items == 1 + 100 + 100**2 + 100**3
    assert 0 < budget.work < 100**2


def test_measuring_stops_at_what_is_left_of_the_budget():
    budget = Budget()
    budget.spend(MAX_WORK - 1000)
    with budget.in_use():
        assert 1000 < measure([[[0] * 1000 for _ in range(10)] for _ in range(200)]).work < 10_000


def test_the_expressions_of_a_template_share_the_limits():
    message = "a" * 1_000_000
    assert len(TextTemplate("{{ message }}" * 20).fill(Scope(message))) == 20_000_000
    with pytest.raises(ExpressionError, match=GROWTH):
        TextTemplate("{{ message }}" * 100).fill(Scope(message))
    with pytest.raises(ExpressionError, match=WORK):
        TextTemplate("{{ 'b' in message }}" * 3000).fill(Scope(message))


def test_a_value_that_is_only_passed_on_may_be_larger_than_what_may_be_built():
    text = "a" * 80 * 2**20
    assert Scope({"text": text}).value(ParsedExpression("[message.text]")) == [text]


def test_real_data_gives_the_values_that_python_gives():
    message = {
        "rows": [{"id": number, "price": number % 97} for number in range(100_000)],
        "names": {number: f"word{number}" for number in range(20_000)},
        "text": "One line of Text.\n" * 300_000,
    }
    for text in (
        "sum(row['price'] for row in message['rows'] if row['id'] % 2)",
        "sorted(set(message['text'].lower().split()))",
        "[word for word in ['text', 'line'] * 50 if word in message['text'].lower()]",
        "max(name for number, name in message['names'].items())",
    ):
        assert Scope(message).value(ParsedExpression(text)) == eval(text, {"message": message})
