"""What a next turn leaves behind: it has no part in the turn, and need not fit today's code."""

import pytest

from tests.cli.test_turns import CHAT, last_said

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
