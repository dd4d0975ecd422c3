"""What a factory is told of the run that its graph is for."""

import json

import pytest

from tests.workflow_files import write_workflow

FACTORY = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    threads: list[str]

def make(config):
    built_for = config["configurable"]["thread_id"]

    def tell(state, config):
        interrupt("Go on?")
        return {"threads": [built_for, config["configurable"]["thread_id"]]}

    return StateGraph(State).add_node(tell).add_edge(START, "tell").compile()

def make_for_a_user(config):
    assert config["configurable"].get("user"), "no user"
    return make(config)
"""


@pytest.fixture(params=["listed", "not listed"])
def file(request, tmp_path):
    write_workflow(tmp_path, FACTORY, "agent.py")
    if request.param == "listed":
        graphs = {"agent": "./agent.py:make", "personal": "./agent.py:make_for_a_user"}
        (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    return "agent.py"


def test_a_factory_gets_the_thread_id_that_its_nodes_get(stepscope, file):
    def give(command, *arguments):
        return stepscope(command, f"{file}:make", *arguments, "--answer", "1", "--json").json

    first = stepscope("run", f"{file}:make", "--input", "{}", "--json").json
    thread = [{"threads": [first["run"]] * 2}]
    assert give("resume")["outputs"] == thread
    assert give("run", "--input", "{}", "--after", first["run"])["outputs"] == thread
    assert give("rehydrate", first["run"] + "-0")["outputs"] == thread

    other = give("run", "--input", "{}")
    assert other["outputs"] == [{"threads": [other["run"]] * 2}]
    named = give("run", "--input", "{}", "--config", '{"configurable": {"thread_id": "mine"}}')
    assert named["outputs"] == [{"threads": ["mine", "mine"]}]


def test_check_gives_a_factory_its_config(stepscope, file):
    target = f"{file}:make_for_a_user"
    assert "no user" in stepscope("check", target).out
    assert "has no problems" in stepscope("check", target, "--config", '{"configurable": {"user": "ann"}}').out
