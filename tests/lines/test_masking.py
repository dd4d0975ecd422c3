"""Secrets among variables are masked alike in a failure and in a line recording."""

import base64
import re
import sys

import pytest

from stepscope.runtime.failures import failure_of
from stepscope.runtime.lines.live.evaluation import evaluate
from stepscope.runtime.lines.variables.failure_frames import with_frames
from stepscope.runtime.lines.variables.masking import masked_value
from stepscope.runtime.lines.variables.snapshots import Limits, snapshot
from stepscope.values.display import plain
from stepscope.values.tree import dumps
from tests.lines.recording_rig import record

SECRET = "Zq7/hidden+9f3kXw2-Lm"
_PROGRAM = """
import collections, json, os, types, urllib.parse
import pydantic
def made(): return "Zq7/hid" + "den+9f3kXw2-Lm"
def main(fails=False):
    {statements}
    if fails: raise ValueError
"""


@pytest.fixture(params=["failure", "recording"])
def variables_after(request, tmp_path):
    def run(statements):
        source = _PROGRAM.format(statements=statements)
        if request.param == "recording":
            cursor = record(tmp_path, source)
            cursor.go_to(cursor.recording.end)
            return cursor.locals()
        namespace = {}
        exec(compile(source, str(tmp_path / "program.py"), "exec"), namespace)
        with pytest.raises(ValueError) as raised:
            namespace["main"](fails=True)
        return with_frames(failure_of("", raised.value), raised.value).frames[-1].locals

    return run


def text_of(tree):
    text = dumps(tree).decode()
    encoded = re.findall(r'"\$":"(?:bytes|bytearray)","v":"([^"]*)"', text)
    return text + "".join(base64.b64decode(each).decode("latin-1") for each in encoded)


@pytest.mark.parametrize(
    "statements",
    [
        *(f"{name} = made()" for name in ("api_key", "password", "token", "authorization", "openai_api_key", "db_pwd")),
        "client_secret = made().encode()",
        "private_key = made() * 2000; copy = 'key: ' + private_key",
        "api_keys = [made()]; first = api_keys[0]",
        "auth = ('ada', made())",
        "credentials = types.SimpleNamespace(value=made())",
        "config = {'llm': collections.OrderedDict(apiKey=made())}",
        "headers = {'Ocp-Apim-Subscription-Key': made()}",
        "headers = [(b'x-auth', made().encode())]",
        "sent = {'Authorization': 'Bearer ' + made()}; bare = made()",
        "held = pydantic.SecretStr(made()); bare = held.get_secret_value()",
        "k = made(); api_key = k; line = f'Bearer {k}'; cache = {k: 1}; raw = k.encode()",
        "api_key = made(); url = 'https://example.com/' + urllib.parse.quote(api_key, safe='')",
        "api_key = made(); short = api_key[:12] + '...'",
        "url = 'postgresql://ada:' + made().replace('/', '') + '@db/shop'",
        "url = 'https://example.com/?api_key=' + made()",
        "body = json.dumps({'access_token': made()})",
        "code = 'body = ' + repr(json.dumps({'password': made()}))",
        "stripe_key = made().replace('/', '').replace('+', '') + 'abcdefgh'",
    ],
)
def test_a_secret_shows_nowhere(variables_after, statements):
    text = text_of(variables_after(statements))
    assert "hidden" not in text and "Zq7" not in text
    assert "(masked)" in text or "${password}" in text


@pytest.mark.parametrize("before", ["", "redis://ada:"])
@pytest.mark.parametrize("known_by", ["name", "environment"])
def test_a_secret_that_a_limit_cuts_in_two_does_not_show(monkeypatch, before, known_by):
    monkeypatch.setenv("SHOP_KEY", SECRET if known_by == "environment" else "")
    for kept in range(4, len(SECRET)):
        text = "." * (50 - kept - len(before)) + before + SECRET + "@host"
        values = {"text": text, "raw": text.encode(), "password": SECRET if known_by == "name" and not before else ""}
        assert "Zq7" not in text_of(masked_value(snapshot(values, Limits(10, 50, 10))))


def test_the_environment_shows_no_value(variables_after, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    monkeypatch.setenv("SHOP_PIN", "plain-4711")
    assert "4711" not in text_of(variables_after("environment = os.environ"))
    assert variables_after("copy = dict(os.environ); api_key = made()")["api_key"] == "${SHOP_TOKEN}"


def test_ordinary_values_stay_readable(variables_after):
    expected = {
        "max_tokens": 256,
        "tokens": ["an", "international", "word"],
        "key": "customer_id",
        "sort_key": "created_at",
        "cache_key": "9f86d081884c7d659a2feaa0c55ad015",
        "headers": {"Content-Type": "text/plain"},
        "author": "Ada Lovelace",
        "secret": 42,
        "password": "",
    }
    statements = "; ".join(f"{name} = {value!r}" for name, value in expected.items()) + "; token = tokens[1]"
    variables = plain(variables_after(statements))
    del variables["fails"]
    assert variables == expected | {"token": "(masked)"}


def test_a_print_is_masked_by_its_expression_and_by_the_variables(tmp_path):
    source = _PROGRAM.format(statements="api_key = made()")
    prints = [(6, "'key ' + api_key"), (6, "int(api_key)"), (6, "{'password': 'abc'}['password']")]
    printed = record(tmp_path, source, prints).recording.printed
    assert (printed[0].value, printed[2].value) == ("(masked)", "(masked)")
    assert printed[1].error.endswith("'(masked)'")


def test_what_is_evaluated_in_a_frame_is_masked_by_its_variables():
    def stopped(api_key, k):
        frame = sys._getframe()
        return [evaluate(frame, text) for text in texts]

    texts = ["'key ' + k", "int(k)", "print(k)"]
    value, error, printed = stopped(SECRET, SECRET)
    assert (value.value, printed.printed) == ("key (masked)", "(masked)\n")
    assert error.error.endswith("'(masked)'")
