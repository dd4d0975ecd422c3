"""When a project's environment variables are set, in a process that has not imported its framework yet."""

import json

COUNTER = """
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    count: int

def add(state):
    return {"count": state["count"] + 1}

builder = StateGraph(State).add_node(add).add_edge(START, "add")
graph = builder.add_conditional_edges("add", lambda state: END if state["count"] == 8 else "add").compile()
"""


def test_the_framework_is_imported_with_the_projects_variables(stepscope, project_venv, tmp_path):
    project_venv.borrow_our_packages()
    project = tmp_path / "project"
    (project / "counter.py").write_text(COUNTER)
    (project / ".env").write_text("LANGGRAPH_DEFAULT_RECURSION_LIMIT=3\n")
    (project / "langgraph.json").write_text(json.dumps({"graphs": {"count": "./counter.py:graph"}, "env": ".env"}))
    result = stepscope("run", project, "--input", '{"count": 0}')
    assert result.status == 1
    assert "GraphRecursionError" in result.err
