"""What is public keeps working in every later release. The .txt files here list it: lines come, but never go."""

import importlib
import json
import re
from pathlib import Path

import pytest

from stepscope.backends.targets import example_files
from stepscope.cli.main import main
from tests.cli.conftest import in_own_folder, stepscope, windows  # noqa: F401
from tests.public import surface


def check(name, facts):
    file = Path(__file__).with_name(f"{name}.txt")
    pinned, found = set(file.read_text("utf-8").splitlines()), set(facts)
    complaints = {
        "This breaks users' code or files. What was public is gone or changed:": pinned - found,
        f"This is new. If it is meant to be public for good, add it to tests/public/{file.name}:": found - pinned,
    }
    if pinned != found:
        said = ["\n".join([heading, *sorted(lines)]) for heading, lines in complaints.items() if lines]
        pytest.fail("\n\n".join(said), pytrace=False)


@pytest.mark.parametrize("part", ["python_api", "environment", "designs", "lessons", "stored_formats"])
def test_it_is_as_pinned(part):
    check(part, getattr(surface, part)())


@pytest.mark.parametrize("module", surface.MODULES)
def test_the_manual_has_each_name(module):
    manual = "".join(page.read_text("utf-8") for page in (surface.ROOT / "docs").glob("*.md"))
    assert set(importlib.import_module(module).__all__) - set(re.findall(r"`@?(?:ss\.)?(\w+)", manual)) == set()


@pytest.mark.parametrize("name", example_files())
def test_each_example_runs_with_no_input(name, stepscope):  # noqa: F811
    result = stepscope("run", f"example:{name}", "--json")
    assert result.json.get("status") in ("finished", "waiting"), result.err


def test_commands_and_their_options(capsys):
    def help_of(*arguments):
        assert main([*arguments, "--help"], None) == 0
        return capsys.readouterr().out

    helps = {name: help_of(name) for name in re.findall(r"^  (\w+)  ", help_of().partition("Commands:")[2], re.M)}
    helps["window"] = help_of("example:guess")
    check("commands", [line for name, help in helps.items() for line in surface.options(name, help)])


def test_json_keys_and_exit_statuses(stepscope, tmp_path):  # noqa: F811
    facts = []

    def give(name, *arguments):
        result = stepscope(name, *arguments, "--json")
        facts.extend([*surface.json_keys(f"{name} ", result.json), f"{name} may exit with {result.status}"])
        return result.json

    (tmp_path / "unsound.yaml").write_text("stepscope: 1\nstart: nobody")
    give("check", "unsound.yaml")
    give("run", "example:guess-forgetful")
    give("audit", "example:guess-forgetful")
    give("run", "example:guess-human")
    run = give("resume", "example:guess-human", "--answer", 50)["run"]
    for step in (1, 2):
        give("show", step)
    give("rehydrate", "example:guess-human", 1, "--answer", 42)
    give("diff", 0, 2)
    give("runs")
    give("history")
    give("history", "--run", "nothing")
    give("copy", run, "copy.db")
    give("export", run, "run.jsonl")
    give("prune", "--keep-runs", 1)
    for event in map(json.loads, (tmp_path / "run.jsonl").read_text("utf-8").splitlines()):
        facts.extend(surface.json_keys(f"event log: {event['event']} ", event))
    check("json_output", facts)


def test_json_keys_on_a_fleet(stepscope, fleet):  # noqa: F811
    sent = stepscope("run", "example:guess", *fleet.options, "--detach", "--json").json
    stopped = stepscope("stop", sent["run"], "--store", fleet.url, "--json").json
    check("json_output_of_fleets", [*surface.json_keys("run --detach ", sent), *surface.json_keys("stop ", stopped)])
