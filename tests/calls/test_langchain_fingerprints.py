"""A tool's fingerprint changes with an edit that could change its result, and with nothing else."""

import pytest

from stepscope.graph.importing import import_file, importing_afresh
from stepscope.runtime.calls.tool_code import source_of, tool_fingerprint

FILES = {
    "shop.py": '''
import functools, pathlib, time
import shop_rates as rates
from shop_rates import *
from shop_parts.words import greet

PRICES = {"tea": 2}
PRICES["cake"] = 3
PROMPT = (pathlib.Path(__file__).parent / "prompt.txt").read_text()
STARTED = time.time()
UNUSED = 1
calls = []
count = 0

def logged(function):
    @functools.wraps(function)
    def call(*args):
        return function(*args) or "nothing"
    return call

class Basket:
    def total(self):
        return 10

@logged
def pay(item: str, tip=0):
    """Pays."""
    global count
    import shop_late
    count += 1  # a comment
    calls.append(STARTED)
    return PRICES[item] * rates.tax() + tip + Basket().total() + shop_late.FEE + STARRED, greet(), PROMPT

def make(rate):
    made = 0
    doubled = rate * 2
    def convert(item):
        nonlocal made
        made += 1
        return doubled
    return convert

convert = make(1.5)

class Till:
    currency = "EUR"

    def __init__(self, limit):
        self.limit = limit
        self.opened = 0

    def refund(self, item):
        self.opened += 1
        return self._allowed(), self.currency

    def _allowed(self):
        return self.limit + 100

    def other(self):
        return "other"

refund = Till(50).refund
tipped = functools.partial(lambda item, tip: tip, tip=4)
TOOLS = pay, convert, refund, tipped
''',
    "shop_rates.py": "VAT = 0.2\nSTARRED = 8\ndef tax():\n    return 1 + VAT\ndef unused():\n    return 'idle'\n",
    "shop_late.py": "FEE = 7\n",
    "shop_parts/__init__.py": "",
    "shop_parts/words.py": "from .texts import HELLO\ndef greet():\n    return HELLO\n",
    "shop_parts/texts.py": "HELLO = 'Hello'\n",
    "prompt.txt": "Be kind",
}


@pytest.fixture
def load(tmp_path):
    def load(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace(old, new))
        with importing_afresh(set()):
            return import_file(tmp_path / "shop.py").TOOLS

    yield load
    with importing_afresh(set()):
        pass


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ tip", "- tip"),
        ("tip=0", "tip=1"),
        ('"tea": 2', '"tea": 4'),
        ('"cake"] = 3', '"cake"] = 4'),
        ("Be kind", "Be brief"),
        ('"nothing"', '"none"'),
        ("return 10", "return 11"),
        ("0.2", "0.1"),
        ("STARRED = 8", "STARRED = 9"),
        ("FEE = 7", "FEE = 6"),
        ("'Hello'", "'Hi'"),
        ("make(1.5)", "make(2.5)"),
        ("EUR", "USD"),
        ("Till(50)", "Till(60)"),
        ("+ 100", "+ 200"),
        ("tip=4", "tip=5"),
    ],
)
def test_an_edit_that_counts(load, old, new):
    before = tool_fingerprint(*load())
    assert tool_fingerprint(*load(old, new)) != before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", "# another\n\n"),
        ("Pays.", "Pays well."),
        ("item: str", "item: 'str'"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("'idle'", "'busy'"),
        ('"other"', '"another"'),
    ],
)
def test_an_edit_that_does_not(load, old, new):
    before = tool_fingerprint(*load())
    assert tool_fingerprint(*load(old, new)) == before


def test_what_a_run_changes_does_not_count(load):
    tools = load()
    before = tool_fingerprint(*tools)
    for tool in tools:
        tool("tea")
    assert tool_fingerprint(*tools) == before


def test_it_is_the_same_in_every_process_and_version_of_python(load):
    assert tool_fingerprint(*load()) == "6738f8e6efac"


def test_the_source_is_that_of_the_function_within_its_decorators(load, tmp_path):
    line = FILES["shop.py"].splitlines().index("@logged") + 1
    assert source_of(load()[0]) == (str(tmp_path / "shop.py"), line)
    assert source_of(len) == ("", 0)
