"""What `resume` does with a step that failed: which work it repeats, and which answers it takes."""

import pytest

from tests.runners import dialects
from tests.workflow_files import replace_in, traced, write_workflow

GRAPH = """
import operator
from typing import Annotated, TypedDict

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel, field_validator

class Log(TypedDict):
    log: Annotated[list, operator.add]

def graph_of(*nodes, **options):
    builder = StateGraph(Log)
    for node in nodes:
        builder.add_node(node, **options).add_edge(START, node.__name__)
    return builder.compile()

async def pay(state):
    trace("pay")
    return {"log": ["paid"]}

async def ship(state):
    while "pay" not in (HERE / "trace").read_text():
        await asyncio.sleep(0.005)
    for _ in range(100):  # lets the other node's task end
        await asyncio.sleep(0)
    return {"log": [1 / 0]}

siblings = graph_of(pay, ship)
nested = StateGraph(Log).add_node("inner", siblings).add_edge(START, "inner").compile()

@entrypoint()
async def tasks(state):
    paid = await task(pay)(state)
    return {"log": paid["log"] + (await ship(state))["log"]}

def charge(state):
    trace("charge")
    raise ConnectionError("down")

def rescue(state):
    return Command(update={"log": [interrupt("now what?")]})

handled = graph_of(charge, error_handler=rescue, retry_policy=RetryPolicy(max_attempts=2, initial_interval=0))

class Amount(BaseModel):
    euros: int

    @field_validator("euros")
    @classmethod
    def is_even(cls, euros):
        assert euros % 2 == 0, "it must be even"
        return euros

def ask(state):
    return {"log": [interrupt("how much?", response_schema=Amount).euros]}

validated = graph_of(ask)
"""
EMPTY = ("--input", '{"log": []}')


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "trace").touch()
    return write_workflow(tmp_path, GRAPH)


@pytest.mark.parametrize("name", ["siblings", "nested", "tasks"])
def test_what_finished_in_a_failed_step_does_not_run_again(stepscope, flow, tmp_path, name):
    assert stepscope("run", f"{flow}:{name}", *EMPTY).status == 1
    assert stepscope("resume", f"{flow}:{name}").status == 1
    replace_in(flow, "1 / 0", '"shipped"')
    assert stepscope("resume", f"{flow}:{name}", "--json").json["outputs"] == [{"log": ["paid", "shipped"]}]
    assert traced(tmp_path) == ["pay"]


def test_a_node_whose_error_handler_asks_is_not_tried_again(stepscope, flow, tmp_path):
    (request,) = stepscope("run", f"{flow}:handled", *EMPTY, "--json").json["requests"]
    assert "error_handler" in request["port"]
    done = stepscope("resume", f"{flow}:handled", "--answer", "refund", "--json")
    assert (done.json["outputs"], traced(tmp_path)) == ([{"log": ["refund"]}], ["charge", "charge"])


@pytest.mark.parametrize("name", ["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"], ids=str.lower)
def test_an_answer_that_failed_its_step_is_kept_unless_another_is_given(stepscope, tmp_path, name):
    dialect = getattr(dialects, name)
    flow = write_workflow(tmp_path, dialect.asker.replace("guess == 42", "84 / guess == 2"))
    assert stepscope("run", flow, "--input", dialect.input(1).text, "--answer", 0).status == 1
    again = stepscope("resume", flow)
    assert (again.status, "ZeroDivisionError" in again.out + again.err) == (1, True)
    corrected = stepscope("resume", flow, "--answer", 42, "--json")
    assert dialect.unwrapped(corrected.json["outputs"]) == ["found"]


def test_an_answer_that_a_validator_refuses_is_asked_for_again(stepscope, flow):
    refused = stepscope("run", f"{flow}:validated", *EMPTY, "--answer", '{"euros": 3}')
    assert (refused.status, "it must be even" in refused.out + refused.err) == (1, True)
    assert stepscope("resume", f"{flow}:validated").status == 3
    done = stepscope("resume", f"{flow}:validated", "--answer", '{"euros": 4}', "--json")
    assert done.json["outputs"] == [{"log": [4]}]
