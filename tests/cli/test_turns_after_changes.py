"""What a next turn leaves behind: it has no part in the turn, and need not fit today's code."""

import pytest

from tests.cli.test_turns import CHAT, last_said
from tests.workflow_files import write_workflow

LEFT_BEHIND = {
    "a request": 'builder.add_node("old", lambda state: interrupt(Gone()))',
    "a Send": """
builder.add_node("old", lambda state: Command(goto=Send("failing", Gone())))
builder.add_node("failing", lambda state: 1 / 0)
""",
    "a finished task": """
builder.add_node("old", lambda state: {"messages": [AIMessage("", artifact=Gone())]})
builder.add_node("asking", lambda state: interrupt("?")).add_edge("echo", "asking")
""",
    "a key": """
builder = StateGraph(Wide).add_node(echo).add_edge(START, "echo")
builder.add_node("old", lambda state: {"gone": Gone()})
""",
    "a subgraph that ended": 'builder.add_node("old", inner.compile())',
    "a subgraph that waits": """
inner.add_node("asking", lambda state: interrupt("?")).add_edge("fill", "asking")
builder.add_node("old", inner.compile())
""",
}
GONE = """
import dataclasses
from langchain_core.messages import AIMessage
from langgraph.types import Send

@dataclasses.dataclass
class Gone:
    number: int = 0

class Wide(MessagesState):
    gone: Gone

inner = StateGraph(Wide).add_node("fill", lambda state: {"gone": Gone()}).add_edge(START, "fill")
"""


@pytest.mark.parametrize("holder", LEFT_BEHIND)
def test_a_turn_does_not_need_the_class_of_a_value_that_it_leaves_behind(stepscope, tmp_path, holder):
    (tmp_path / "chat.py").write_text(f'{CHAT}{GONE}{LEFT_BEHIND[holder]}\nbuilder.add_edge("echo", "old")')
    first = stepscope("run", "chat.py:builder", "--input", "one", "--json").json["run"]
    (tmp_path / "chat.py").write_text(CHAT)
    second = stepscope("run", "chat.py:builder", "--input", "two", "--after", first, "--json")
    assert second.status == 0, second.err
    assert last_said(second) == "one two"


def test_a_fork_does_not_need_the_classes_of_a_subgraph_that_has_ended(stepscope, tmp_path):
    old = 'builder.add_node("old", inner.compile()).add_edge("echo", "old")'
    (tmp_path / "chat.py").write_text(CHAT + GONE + old)
    first = stepscope("run", "chat.py:builder", "--input", "one", "--json").json
    (tmp_path / "chat.py").write_text(CHAT)
    fork = stepscope("rehydrate", "chat.py:builder", first["step"])
    assert fork.status == 0, fork.err


def test_a_turn_leaves_behind_the_pause_of_a_subgraph_that_remembers(stepscope, tmp_path):
    nested = """
inner = StateGraph(MessagesState).add_node("held", lambda state: {}).add_edge(START, "held")
builder.add_node("inner", inner.compile(checkpointer=True, interrupt_before=["held"])).add_edge("echo", "inner")
"""
    (tmp_path / "chat.py").write_text(CHAT + nested)
    first = stepscope("run", "chat.py:builder", "--input", "one", "--json").json
    assert [each["port"] for each in first["requests"]] == ["inner/held"]
    second = stepscope("run", "chat.py:builder", "--input", "pay", "--after", first["run"], "--json").json
    assert [each["port"] for each in second["requests"]] == ["echo"]


def test_a_turn_of_a_workflow_function_needs_no_class_of_the_last(stepscope, tmp_path):
    source = """
import dataclasses
from agent_framework import step, workflow

@dataclasses.dataclass
class NAME:
    text: str

@step
async def wrap(text: str) -> NAME:
    return NAME(text)

@workflow
async def flow(text: str) -> str:
    return (await wrap(text)).text
"""
    (tmp_path / "flow.py").write_text(source.replace("NAME", "Old"))
    first = stepscope("run", "flow.py:flow", "--input", "one", "--json").json["run"]
    (tmp_path / "flow.py").write_text(source.replace("NAME", "Renamed"))
    second = stepscope("run", "flow.py:flow", "--input", "two", "--after", first, "--json")
    assert second.status == 0, second.err
    assert second.json["outputs"] == ["two"]


FAN_IN = """
@ss.executor
async def start(text: str, ctx):
    ctx.send(text)

@ss.executor
async def quick(text: str, ctx):
    if text != "only slow":
        ctx.send(text)

@ss.executor
async def slow(text: str, ctx):
    ctx.send(text)

@ss.executor
async def slower(text: str, ctx):
    assert text != "fail"
    if text != "only quick":
        ctx.send(text)

@ss.executor
async def both(texts: list[str], ctx):
    ctx.output(texts)

builder = ss.WorkflowBuilder(start).add_fan_out(start, [quick, slow]).add_edge(slow, slower)
workflow = builder.add_fan_in([quick, slower], both).build()
"""


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [("fail", "two", ["two", "two"]), ("only quick", "only slow", ["only quick", "only slow"])],
)
def test_our_engines_fan_in_keeps_its_half_only_if_no_step_is_left_behind(stepscope, tmp_path, first, second, joined):
    file = write_workflow(tmp_path, FAN_IN)
    earlier = stepscope("run", file, "--input", first, "--json").json["run"]
    turn = stepscope("run", file, "--input", second, "--after", earlier, "--json")
    assert (turn.json["status"], turn.json["outputs"]) == ("finished", [joined])
    assert stepscope("audit", file, "--run", turn.json["run"]).status == 0


def test_an_earlier_turn_of_an_export_leaves_nothing_behind(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT)
    first = stepscope("run", "chat.py", "--input", "one", "--json").json["run"]
    second = stepscope("run", "chat.py", "--input", "two", "--after", first, "--json").json["run"]
    stepscope("export", second, "thread.stepscope")
    other = stepscope("run", "chat.py", "--input", "other", "--after", first, "--store", "thread.stepscope", "--json")
    assert last_said(other) == "one other"
    assert "had not finished" not in other.err


def test_a_subgraph_that_became_a_function_is_not_said_to_start_nowhere(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT + GONE + 'builder.add_node("old", inner.compile()).add_edge("echo", "old")')
    first = stepscope("run", "chat.py:builder", "--input", "one", "--json").json["run"]
    (tmp_path / "chat.py").write_text(CHAT + 'builder.add_node("old", lambda state: {}).add_edge("echo", "old")')
    second = stepscope("run", "chat.py:builder", "--input", "two", "--after", first)
    assert "old is now a function" in second.err
    assert "starts at" not in second.err
