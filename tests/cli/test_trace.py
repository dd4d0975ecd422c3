"""`stepscope trace`."""

import io
import os
import sys

import pytest

from tests.workflow_files import traced, write_workflow

FLOW = """
import shares

@ss.executor
async def divide(parts: list, ctx):
    trace("divide")
    print("noise")
    ctx.output([shares.share(part) for part in parts])

workflow = ss.WorkflowBuilder(divide, default_input=[4, 0]).build()
"""
SHARES = "def share(part):\n    whole = 12\n\n    return whole / part\n    print('never')\n"


@pytest.fixture
def flow(tmp_path, stepscope):
    (tmp_path / "shares.py").write_text(SHARES)
    file = write_workflow(tmp_path, FLOW)
    assert stepscope("run", file).status == 1
    return file


def test_the_lines_and_prints_of_a_failed_step(flow, stepscope):
    prints = ["--print", "shares.py:4={'part': part}", "--print", f"{flow.parent / 'shares.py'}:4=1 / part"]
    result = stepscope("trace", flow, 0, *prints, "--yes", "--json")
    report = result.json
    assert (result.status, report["faithful"], report["failure"]["type"]) == (0, True, "ZeroDivisionError")
    last = {"line": 4, "function": "share", "locals": {"part": "0", "whole": "12"}, "executor": "divide"}
    assert report["lines"][-1] == {"file": str(flow.parent / "shares.py"), **last}
    assert [each["value"] for each in report["prints"]] == [{"part": 4}, 0.25, {"part": 0}, None]
    assert report["prints"][-1]["error"].startswith("ZeroDivisionError")
    assert "noise" not in result.err

    text = stepscope("trace", flow, 0, "--print", "./shares.py:4=part", "--print", "shares.py:1=0", "--yes").out
    assert text.startswith("shares.py:4  part = 4\nshares.py:4  part = 0\n")
    assert "return whole / part" in text and "whole = 12\n" in text
    assert "Line 1 of shares.py did not run" in text and text.endswith("The replay matches the run.\n")


def test_it_asks_at_a_terminal_once_and_elsewhere_needs_yes(flow, stepscope, monkeypatch):
    refused = stepscope("trace", flow, 0)
    assert refused.status == 2 and "happens again" in refused.err and "--yes" in refused.err
    assert traced(flow.parent) == ["divide"]

    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"y\n")
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "Go on?" in stepscope("trace", flow, 0).err
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert stepscope("trace", flow, 0).status == 0


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["--print", "shares.py=part"], "--print takes FILE:LINE=EXPR"),
        (["--print", "shares.py:4=part +"], "is not a Python expression"),
        (["--print", "shares.py:3=part"], "Line 3 of shares.py has no code"),
        (["--print", "other.py:3=part"], "no file other.py for a print. Its Python files are: flow.py, shares.py."),
        (["--executor", "devide"], "Choose from: divide."),
    ],
)
def test_bad_input_is_refused_before_the_step_runs(flow, stepscope, arguments, sentence):
    result = stepscope("trace", flow, 0, *arguments, "--yes", "--json")
    assert result.status == 2 and sentence in result.json["error"]
    assert traced(flow.parent) == ["divide"]


SCRIPT = """
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

class State(TypedDict):
    n: int

def main():
    whole = int(sys.argv[1])

    def divide(state):
        part = interrupt("By what?")
        return {"n": whole // part}

    with SqliteSaver.from_conn_string(str(HERE / "theirs.sqlite")) as saver:
        graph = StateGraph(State).add_node(divide).add_edge(START, "divide").compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "one"}}
        print("beginning")
        graph.invoke({"n": 0}, config)
        graph.invoke(Command(resume=0), config)

if __name__ == "__main__":
    main()
"""


def test_a_script_runs_again_up_to_the_step_and_its_own_store_is_left_alone(tmp_path, stepscope):
    file = write_workflow(tmp_path, SCRIPT)
    assert stepscope("run", file, "--", "12").status == 1
    theirs = (tmp_path / "theirs.sqlite").read_bytes()
    assert "runs flow.py again from the top" in stepscope("trace", file, 1).err
    report = stepscope("trace", file, 1, "--yes", "--json").json
    assert report["faithful"], report
    assert [each["function"] for each in report["lines"]] == ["divide", "divide"]
    assert report["lines"][-1]["locals"] == {"state": "{'n': 0}", "whole": "12", "part": "0"}
    assert (tmp_path / "theirs.sqlite").read_bytes() == theirs


def test_a_step_of_a_design(flow, stepscope):
    design = flow.with_name("design.yaml")
    design.write_text("stepscope: 1\nname: d\nstart: own\ninput: [3]\nexecutors:\n  own:\n    use: flow.py:divide\n")
    assert stepscope("run", design).status == 0
    report = stepscope("trace", design, 0, "--executor", "own", "--print", "shares.py:4=part", "--yes", "--json").json
    assert (report["faithful"], [each["value"] for each in report["prints"]]) == (True, [3])


LONG_LIST = """
def pay(cents):
    api_key = "written-in-the-code"
    raise TimeoutError

@ss.executor
async def collect(n: int, ctx):
    password = "written-in-the-code"
    items = [(each,) for each in range(n)]
    await ctx.effect("pay", pay, 5)

workflow = ss.WorkflowBuilder(collect, default_input=150).build()
"""


def test_a_step_with_a_long_list_a_secret_in_its_code_and_a_call_in_doubt(tmp_path, stepscope):
    file = write_workflow(tmp_path, LONG_LIST)
    stepscope("run", file)
    (call,) = stepscope("calls", "--json", "--store", tmp_path / ".stepscope" / "runs.db").json
    assert [each["locals"] for each in call["frames"]] == [{"cents": "5", "api_key": "'(masked)'"}]
    text = stepscope("trace", file, 0, "--yes").out
    assert "written-in-the-code" not in text and "items = [(0,), (1,)" in text
    assert "since the run has no result of that call" in text
