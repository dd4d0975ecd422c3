"""A DataFrame passes through each engine, and a fresh instance goes on with the stored one, or with an edit of it."""

import pytest

from stepscope.debug.queries.differences import differences
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from tests.workflow_files import write_workflow

STEPS = """
import pandas as pd

def sales():
    return pd.DataFrame({"city": pd.Categorical(["Oslo", "Rome", "Oslo"]), "euros": [5.0, 6.0, 7.0]})

def totals(frame):
    assert frame.city.dtype == "category"
    return frame.groupby("city", observed=True).sum()
"""
NATIVE = """
@ss.executor
async def load(_: dict, ctx: ss.Context[pd.DataFrame]):
    ctx.send(sales())

@ss.executor
async def add_up(frame: pd.DataFrame, ctx: ss.Context):
    ctx.output({"table": totals(frame)})

workflow = ss.WorkflowBuilder(load).add_edge(load, add_up).build()
"""
LANGGRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    table: pd.DataFrame

def load(state):
    return {"table": sales()}

def add_up(state):
    return {"table": totals(state["table"])}

graph = StateGraph(State).add_sequence([load, add_up]).add_edge(START, "load").compile()
"""
AGENT_FRAMEWORK = """
from agent_framework import WorkflowBuilder, WorkflowContext, executor

@executor
async def load(_: dict, ctx: WorkflowContext[pd.DataFrame]) -> None:
    await ctx.send_message(sales())

@executor
async def add_up(frame: pd.DataFrame, ctx: WorkflowContext[str, dict]) -> None:
    await ctx.yield_output({"table": totals(frame)})

workflow = WorkflowBuilder(start_executor=load).add_edge(load, add_up).build()
"""


@pytest.mark.in_process
@pytest.mark.parametrize(
    ("flow", "path"),
    [(NATIVE, "message"), (LANGGRAPH, "shared.table"), (AGENT_FRAMEWORK, "message")],
    ids=["native", "langgraph", "agent_framework"],
)
async def test_a_rehydrated_run_gets_the_stored_frame(embedded, tmp_path, flow, path):
    file = write_workflow(tmp_path, STEPS + flow)
    await embedded.started(file, UserInput("{}"))
    loaded = await embedded.runner.advance(1)
    first = await embedded.runner.advance(None)
    await embedded.runner.load(str(file))
    await embedded.runner.rehydrate(loaded.head, {}, None)
    second = await embedded.runner.advance(None)
    for live in (first, second):
        (output,) = embedded.checkpoint_data(live.head).document["outputs"]
        assert plain(output["table"]) == [{"city": "Oslo", "euros": 12.0}, {"city": "Rome", "euros": 6.0}]

    for cell, typed, reason in (
        ("euros[1]", "much", "float64"),
        ("city[0]", "Bern", "category"),
        ("x[1]", "1", "no such"),
    ):
        await embedded.runner.load(str(file))
        with pytest.raises(StepscopeError, match=reason):
            await embedded.runner.rehydrate(loaded.head, {f"{path}.{cell}": UserInput(typed)}, None)
    await embedded.runner.load(str(file))
    await embedded.runner.rehydrate(loaded.head, {f"{path}.euros[1]": UserInput("9")}, None)
    edited = await embedded.runner.advance(None)
    found = differences(embedded.checkpoint_data(first.head), embedded.checkpoint_data(edited.head))
    assert ("outputs[0].table.euros[1]", ("6.0", "9.0")) in [(each.path, each.texts(80)) for each in found]
