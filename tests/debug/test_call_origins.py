"""The parts of the Calls pane that need no window: lines of source, prices, and differences."""

import socket

import pytest

from stepscope.debug.calls.prices import cost_of, dollars
from stepscope.debug.calls.prompt_changes import compare_messages
from stepscope.debug.calls.source_texts import SourceTexts
from stepscope.history.call_records import TokenUsage
from stepscope.runtime.calls.apis.base import PromptMessage

PROMPTS = '''raise SystemExit("This file must not be run.")
PLAIN = "Be brief."
JOINED = ("You sell tickets "
    "for the night train.")
def greeting(name): return f"Greet {name} warmly, in {name.language}."
FORMATTED = 'Answer as {{"city": ...}} for {country}, please.'
PERCENT = "Translate %s into %(language)s."
JINJA = "{% for x in xs %}{{ x }}{% endfor %} Rank the offers above."
INDENTED = dedent("""
    First think.
    Then answer.""")
ADDED = "Here is the report of the day: " + report
AGENT = "agent.yaml"
GUIDE = (HERE / "texts" / "guide.md").read_text()
Path("report.md").write_text(report)
'''


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Be brief.", "prompts.py:2"),
        ("You sell tickets for the night train.", "prompts.py:3"),
        ("Greet Ada warmly, in French.", "prompts.py:5"),
        ('Answer as {"city": ...} for Peru, please.', "prompts.py:6"),
        ("Translate this into Welsh.", "prompts.py:7"),
        ("a\nb\nRank the offers above.", "prompts.py:8"),
        ("First think.\nThen answer.", "prompts.py:9"),
        ("Here is the report of the day: rain", "prompts.py:12"),
        ("You write short poems.", "agent.yaml:2"),
        ("You write short poems. You sell tickets for the night train.", "prompts.py:3 agent.yaml:2"),
        ("# Guide\n\nShow Ada round the old town.", "guide.md:1"),
        ("Show Ada round the old town.", "guide.md:3"),
        ("What the workflow wrote.", ""),
        ("Be brief. Or do not.", ""),
        ("", ""),
    ],
)
def test_a_prompt_is_found_in_the_files_that_a_workflow_imports(tmp_path, text, place):
    (tmp_path / "main.py").write_text("import prompts, broken")
    (tmp_path / "prompts.py").write_text(PROMPTS)
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "agent.yaml").write_text("name: poet\ninstructions: >\n  You write\n  short poems.\n")
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "guide.md").write_text("# Guide\n\nShow {name} round the old town.\n")
    (tmp_path / "report.md").write_text("What the workflow wrote.")
    found = SourceTexts([str(tmp_path / "main.py"), str(tmp_path / "gone.py")]).find(text)
    assert " ".join(f"{each.file.rpartition('/')[2]}:{each.line}" for each in found) == place


@pytest.mark.parametrize(
    ("models", "url", "price"),
    [
        (["gpt-4.1-2025-04-14", "gpt-4.1"], "https://api.openai.com/v1/chat/completions", "$2.00"),
        (["gpt-4.1", "my-deployment"], "https://shop.openai.azure.com/openai/deployments/my-deployment", "$2.00"),
        (["", "openai/gpt-4.1"], "http://127.0.0.1:4000/v1/chat/completions", "$2.00"),
        (["models/gemini-2.5-flash"], "", "$0.30"),
        (["homemade"], "http://[", None),
    ],
)
def test_a_price_is_found_without_the_network(monkeypatch, models, url, price):
    monkeypatch.setattr(socket, "getaddrinfo", None)
    cost = cost_of(TokenUsage(1_000_000, 0), models, url, 1_760_000_000)
    assert (cost and dollars(cost)) == price


def test_a_conversation_whose_start_was_dropped_has_only_its_end_new():
    said = [PromptMessage("user", str(number)) for number in range(6)]
    stretches = compare_messages(said[:4], said[2:])
    assert [(each.is_same, list(each.new)) for each in stretches] == [(False, []), (True, [0, 1]), (False, [2, 3])]
