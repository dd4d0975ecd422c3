"""Threads: the next turn of a run, and the runs of a script that join up."""

import contextlib
import subprocess
import sys

import pytest

from stepscope.debug.navigation.navigator import HistoryNavigator
from tests.cli.conftest import result_of
from tests.runners import dialects
from tests.workflow_files import traced, write_workflow

CHAT = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

def echo(state, config):
    said = [each.content for each in state["messages"] if each.type == "human"]
    if said[-1] == "pay":
        said.append(interrupt("sure?"))
    return {"messages": [("ai", " ".join(said))]}

builder = StateGraph(MessagesState).add_node(echo).add_edge(START, "echo")
"""
WITH_SAVER = """
import sqlite3, sys
from langgraph.checkpoint.sqlite import SqliteSaver

saver = SqliteSaver(sqlite3.connect("theirs.sqlite", check_same_thread=False))
graph = builder.compile(checkpointer=saver, interrupt_before=["echo"] if "--stop" in sys.argv else [])

def say(text, thread="t1", **more):
    given = {"messages": text} if isinstance(text, str) else text
    print(graph.invoke(given, {"configurable": {"thread_id": thread, **more}})["messages"][-1].content)

if __name__ == "__main__":
"""


def steps(stepscope, run):
    return [each["step"] for each in stepscope("history", "--run", run, "--json").json]


def last_said(result):
    return result.json["outputs"][-1]["messages"][-1]["content"]


@pytest.mark.parametrize("dialect", [dialects.NATIVE, dialects.LANGGRAPH], ids=["native", "langgraph"])
def test_the_next_turn_has_the_state_and_the_past_and_counts_on(stepscope, tmp_path, dialect):
    file = write_workflow(tmp_path, dialect.counter)
    first = stepscope("run", file, "--input", dialect.input(2).text, "--json").json
    second = stepscope("run", file, "--input", dialect.input(3).text, "--after", first["run"][:6], "--json").json
    assert second["run"] != first["run"]
    assert [total for total, _ in dialect.unwrapped(second["outputs"])] == [2 + 1 + 3 + 2 + 1]
    assert steps(stepscope, second["run"]) == list(range(7))
    assert steps(stepscope, first["run"]) == [0, 1, 2]
    fork = stepscope("rehydrate", file, "3", "--set", f"{dialect.total}=100", "--json").json
    assert [total for total, _ in dialect.unwrapped(fork["outputs"])] == [106]


def test_our_own_engine_does_not_follow_another_frameworks_run(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(f"{CHAT}graph = builder.compile()")
    first = stepscope("run", "chat.py", "--input", "hi", "--store", "runs.db", "--json").json
    result = stepscope("run", "example:guess", "--after", first["run"], "--store", "runs.db")
    assert result.status == 2
    assert "was made by another framework" in result.err


def test_turns_of_our_own_engine_pass_the_audit(stepscope, tmp_path):
    source = """
class Adder(ss.Executor):
    checkpointed = ("total",)
    total = 0

    @ss.handler
    async def add(self, number: int, ctx):
        self.total += number + await ctx.effect("draw", lambda: len(trace("draw") or "x"))
        ctx.output(self.total)

workflow = ss.WorkflowBuilder(Adder("adder")).build()
"""
    file = write_workflow(tmp_path, source)
    first = stepscope("run", file, "--input", "1", "--json").json
    second = stepscope("run", file, "--input", "1", "--after", first["run"], "--json").json
    assert second["outputs"] == [4]
    assert traced(tmp_path) == ["draw", "draw"]
    assert stepscope("audit", file, "--run", second["run"]).status == 0


def test_an_earlier_turn_can_be_followed_by_another_message(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT)
    first = stepscope("run", "chat.py", "--input", "one", "--json").json["run"]
    second = stepscope("run", "chat.py", "--input", "two", "--after", first, "--json").json["run"]
    assert last_said(stepscope("run", "chat.py", "--input", "three", "--after", second, "--json")) == "one two three"
    assert last_said(stepscope("run", "chat.py", "--input", "other", "--after", first, "--json")) == "one other"


def test_a_turn_after_a_run_that_waits_leaves_its_request_with_it(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT)
    first = stepscope("run", "chat.py", "--input", "pay", "--json").json["run"]
    second = stepscope("run", "chat.py", "--input", "never mind", "--after", first, "--json")
    assert (second.status, last_said(second), second.json["requests"]) == (0, "pay never mind", [])
    assert "had not finished" in second.err
    assert last_said(stepscope("resume", "chat.py", "--run", first, "--answer", "yes", "--json")) == "pay yes"


TWO_NODES = {
    "native": """
@ss.executor
async def first(message: int, ctx):
    ctx.send(message)

@ss.executor
async def SECOND(message: int, ctx):
    ctx.output(BODY)

workflow = ss.WorkflowBuilder(first).add_edge(first, SECOND).build()
""",
    "agent_framework": dialects.AGENT_FRAMEWORK_IMPORTS
    + """
@executor
async def first(message: int, ctx: WorkflowContext[int]) -> None:
    await ctx.send_message(message)

@executor
async def SECOND(message: int, ctx: WorkflowContext[int, int]) -> None:
    await ctx.yield_output(BODY)

workflow = WorkflowBuilder(start_executor=first).add_edge(first, SECOND).build()
""",
    "langgraph": dialects.LANGGRAPH_IMPORTS
    + """
def first(state):
    return {"total": state["left"]}

def SECOND(state):
    message = state["total"]
    return {"result": BODY}

graph = StateGraph(State, output_schema=Result).add_sequence([first, SECOND]).add_edge(START, "first").compile()
""",
}


@pytest.mark.parametrize(
    ("engine", "body"),
    [*((engine, "1 / 0") for engine in TWO_NODES), ("langgraph", "interrupt('sure?')")],
)
def test_a_turn_can_follow_a_run_that_stopped_at_a_node_which_is_gone(stepscope, tmp_path, engine, body):
    dialect = getattr(dialects, engine.upper())
    file = write_workflow(tmp_path, TWO_NODES[engine].replace("SECOND", "old").replace("BODY", body))
    first = stepscope("run", file, "--input", dialect.input(1).text, "--json")
    assert first.status in (1, 3)
    write_workflow(tmp_path, TWO_NODES[engine].replace("SECOND", "mended").replace("BODY", "message * 2"))
    second = stepscope("run", file, "--input", dialect.input(4).text, "--after", first.json["run"], "--json")
    assert second.status == 0, second.err
    assert dialect.unwrapped(second.json["outputs"]) == [8]
    assert second.json["requests"] == []
    assert "old" in stepscope("resume", file, "--run", first.json["run"]).err


@pytest.mark.parametrize("dialect", [dialects.NATIVE, dialects.LANGGRAPH], ids=["native", "langgraph"])
def test_a_turn_that_is_refused_leaves_no_run(stepscope, tmp_path, dialect):
    file = write_workflow(tmp_path, dialect.counter)
    first = stepscope("run", file, "--input", dialect.input(1).text, "--json").json["run"]
    assert "does not fit" in stepscope("run", file, "--input", dialect.input("x").text, "--after", first).err
    assert "no run 'zzz'" in stepscope("run", file, "--input", dialect.input(1).text, "--after", "zzz").err
    assert len(stepscope("runs", "--json").json) == 1


@pytest.fixture
def script(tmp_path, spawn):
    """Runs a script of these lines, and checks that it prints what it does under Python."""

    def run(lines, *arguments):
        for folder in (tmp_path / "plain", tmp_path):
            folder.mkdir(exist_ok=True)
            (folder / "chat.py").write_text(CHAT + WITH_SAVER + "".join(f"    {line}\n" for line in lines))
        printed = subprocess.check_output([sys.executable, "chat.py", *arguments], cwd=tmp_path / "plain", text=True)
        result = result_of(spawn("run", "chat.py", "--", *arguments))
        assert result.out == printed, result.err
        return result

    return run


def runs_in(stepscope):
    """Oldest first, each with its status and the number of checkpoints from the start of its history."""
    runs = stepscope("runs", "--json").json
    return [(run["status"], len(steps(stepscope, run["id"]))) for run in runs]


def open_requests(folder):
    with contextlib.closing(HistoryNavigator(str(folder / ".stepscope" / "runs.db"), create=False)) as navigator:
        return list(navigator.catalog.open_requests)


def test_a_scripts_runs_on_one_thread_are_its_turns(script, stepscope, spawn):
    script(['say("one")', 'say("apart", "t2")', 'say("two", user="u7")'])
    assert runs_in(stepscope) == [("finished", 2), ("finished", 2), ("finished", 4)]
    assert stepscope("show", "3", "--json").json["config"] == {"configurable": {"thread_id": "t1", "user": "u7"}}
    assert last_said(result_of(spawn("rehydrate", "chat.py", "2", "--yes", "--json"))) == "one two"


def test_a_script_that_is_run_for_each_message_makes_one_thread(script, stepscope, tmp_path):
    lines = ['say(Command(resume="yes") if sys.argv[1] == "yes" else sys.argv[1])']
    assert [script(lines, word).status for word in ("one", "pay", "yes")] == [0, 3, 0]
    assert runs_in(stepscope) == [("finished", 2), ("finished", 5)]
    assert open_requests(tmp_path) == []


def test_a_script_that_goes_back_in_its_thread_makes_a_fork(script, stepscope):
    script(
        [
            'say("one")',
            'say("two")',
            'past = list(graph.get_state_history({"configurable": {"thread_id": "t1"}}))',
            'say(None, checkpoint_id=past[1].config["configurable"]["checkpoint_id"])',
            'say("other", checkpoint_id=past[3].config["configurable"]["checkpoint_id"])',
        ]
    )
    assert runs_in(stepscope) == [("finished", 2), ("finished", 4), ("finished", 4), ("finished", 4)]


def test_a_scripts_edit_before_it_resumes_is_a_checkpoint_of_the_same_run(script, stepscope):
    edit = 'graph.update_state({"configurable": {"thread_id": "t1"}}, {"messages": "edited"})'
    assert script(['say("one")', edit, "say(None)"], "--stop").status == 0
    assert [status for status, _ in runs_in(stepscope)] == ["finished"]
    assert "the script changed the state" in stepscope("history").out


def test_a_request_that_a_script_passes_over_is_not_left_open(script, stepscope, tmp_path):
    assert script(['say("pay")', 'say("never mind")']).status == 0
    assert runs_in(stepscope) == [("cancelled", 2), ("finished", 4)]
    assert open_requests(tmp_path) == []


def test_a_turn_after_an_unfinished_run_does_not_count_as_changed_code(stepscope):
    first = stepscope("run", "example:guess", "--max-supersteps", 3, "--store", "runs.db", "--json").json["run"]
    assert "had not finished" in stepscope("run", "example:guess", "--after", first, "--store", "runs.db").err
    audit = stepscope("audit", "example:guess", "--store", "runs.db")
    assert audit.status == 0
    assert "older code" not in audit.out + audit.err
