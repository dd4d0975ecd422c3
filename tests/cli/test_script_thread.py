"""A script's graph may use objects that belong to its main thread, also when Stepscope goes on with it."""

from tests.cli.conftest import result_of

SCRIPT = """
import sqlite3
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

database = sqlite3.connect(":memory:")

class State(TypedDict):
    n: int

def add(state):
    return {"n": database.execute("select ? + ?", [state["n"], interrupt("how much?")]).fetchone()[0]}

graph = StateGraph(State).add_node(add).add_edge(START, "add").compile(checkpointer=InMemorySaver())
graph.invoke({"n": 1}, {"configurable": {"thread_id": "1"}})
"""


def test_an_answer_after_the_scripts_end_and_a_fork_run_on_its_main_thread(tmp_path, spawn):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert result_of(spawn("run", "script.py", "--answer", "2", "--json")).json["outputs"] == [{"n": 3}]
    fork = result_of(spawn("rehydrate", "script.py", "0", "--yes", "--answer", "5", "--json"))
    assert fork.json["outputs"] == [{"n": 6}]
