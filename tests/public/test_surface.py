"""What is public keeps working in every later release. The .txt files here list it: lines come, but never go."""

import asyncio
import importlib
import json
import re
from pathlib import Path

import pytest

import stepscope as ss
from stepscope.adapters.targets import example_files
from stepscope.cli.common import OK, WAITING
from stepscope.cli.main import main
from tests.cli.conftest import in_own_folder, stepscope, windows  # noqa: F401
from tests.cli.long_term_project import todo, write_project
from tests.public import surface
from tests.runners import dialects
from tests.workflow_files import one_handler, write_workflow

UNTRACKED = "from typing import Annotated\nfrom langgraph.channels import UntrackedValue\n" + (
    dialects.LANGGRAPH.counter.replace("    total: int", "    total: int\n    scratch: Annotated[int, UntrackedValue]")
)
"""A run of it has a warning."""

EVENTFUL = """
@dataclass
class Order:
    count: int

    def __post_init__(self):
        if self.count < 0:
            raise ValueError("negative")

@ss.executor
async def begin(text: str, ctx):
    ctx.stream("begun")
    ctx.output(await ctx.effect("shout", str.upper, text))
    ctx.send(text)

@ss.executor
async def take(order: Order, ctx):
    ctx.send(order.count)

@ss.executor
async def divide(count: int, ctx):
    print("dividing")
    ctx.output(1 / count)

@ss.executor
async def shorten(text: str, ctx):
    ctx.shared["numbers"].pop(0)
    ctx.send(text)

ask = ss.RequestPort("ask", request=str, response=Order)
builder = ss.WorkflowBuilder(begin, default_input="hi").add_shared("numbers", list(range(100)))
for source, target in [(begin, shorten), (shorten, ask), (ask, take), (take, divide)]:
    builder.add_edge(source, target)
workflow = builder.build()
"""
"""Its run has every kind of event."""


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
    result = stepscope("run", f"example:{name}")
    assert result.status in (OK, WAITING), result.err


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

    give("run", "example:guess")
    for expectation in ("step > 0", "step < 0"):
        give("trial", "example:guess", 0, "--expect", expectation, "--times", 1)
    stepscope("run", "example:langgraph-support")
    give("calls")

    warning = write_workflow(tmp_path, UNTRACKED)
    give("run", warning, "--input", '{"left": 2}', "--max-supersteps", 1)
    give("resume", warning, "--max-supersteps", 9)
    give("rehydrate", warning, 1)
    give("show", 1)

    give("eval", "step")
    give("eval", "nothing")
    failing = write_workflow(tmp_path, one_handler("ctx.output(1 / message)"), "failing.py")
    line = give("run", failing, "--input", 0)["frames"][-1]["line"]
    give("resume", failing)
    give("rehydrate", failing, 0)
    give("trace", failing, 0, "--print", f"{failing}:{line}=message", "--yes")

    write_project(tmp_path)
    stores = todo("store.put(('m',), 'a', {})")
    give("run", "langgraph.json:graph", "--input", stores, "--config", "{}", "--context", "{}")
    give("show", 1)
    check("json_output", facts)


def test_the_lines_of_the_event_log(stepscope, tmp_path):  # noqa: F811
    flow = write_workflow(tmp_path, EVENTFUL)
    waiting = stepscope("run", flow, "--json").json

    async def answer_unsoundly():
        async with ss.CheckpointManager.sqlite(tmp_path / ".stepscope/runs.db") as manager:
            await manager.respond(waiting["requests"][0]["id"], {"count": -1})

    asyncio.run(answer_unsoundly())
    assert stepscope("resume", flow).status == 3
    assert "ZeroDivisionError" in stepscope("resume", flow, "--answer", '{"count": 0}').err
    stepscope("export", waiting["run"], "whole.jsonl")
    stepscope("prune", "--keep-last", 1)
    stepscope("export", waiting["run"], "pruned.jsonl")

    events = [json.loads(line) for file in tmp_path.glob("*.jsonl") for line in file.read_text("utf-8").splitlines()]
    check("event_log", [key for event in events for key in surface.json_keys(f"{event['event']} ", event)])
    table = (surface.ROOT / "docs/effects.md").read_text("utf-8").partition("| `event` | Fields |")[2]
    documented = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))
    assert {event["event"] for event in events} == set(documented)


def test_json_keys_on_a_fleet(stepscope, fleet):  # noqa: F811
    sent = stepscope("run", "example:guess", *fleet.options, "--detach", "--json").json
    stopped = stepscope("stop", sent["run"], "--store", fleet.url, "--json").json
    (worker,) = fleet.workers("example:guess", 1, "--json")
    worker.terminate()
    facts = [f"worker may exit with {worker.wait()}"]
    for name, document in {"run --detach": sent, "stop": stopped, "worker": json.loads(worker.out.read_text())}.items():
        facts += surface.json_keys(f"{name} ", document)
    check("json_output_of_fleets", facts)
