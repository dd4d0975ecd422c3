"""An answer that is stored without the code is refused at once if its format is wrong, or else later with a reason."""

import asyncio

import pytest

import stepscope as ss

MEETING = """
import datetime
import pydantic

class Meeting(pydantic.BaseModel):
    at: datetime.datetime | None = None

    @pydantic.field_validator("at")
    @classmethod
    def on_a_weekday(cls, at):
        if at.weekday() > 4:
            raise ValueError("the office is closed then")
        return at
"""
FLOWS = {
    "native": """
import stepscope as ss

@ss.executor
async def book(meeting: Meeting, ctx):
    ctx.output(str(meeting.at))

ask = ss.RequestPort("ask", response=Meeting)
workflow = ss.WorkflowBuilder(ask).add_edge(ask, book).build()
""",
    "agent_framework": """
from agent_framework import Executor, WorkflowBuilder, WorkflowContext, handler, response_handler

class Ask(Executor):
    @handler
    async def ask(self, question: dict, ctx: WorkflowContext) -> None:
        await ctx.request_info("When?", Meeting)

    @response_handler
    async def book(self, question: str, meeting: Meeting, ctx: WorkflowContext[None, str]) -> None:
        await ctx.yield_output(str(meeting.at))

workflow = WorkflowBuilder(start_executor=Ask(id="ask")).build()
""",
    "langgraph": """
from typing_extensions import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    at: str

def ask(state):
    return {"at": str(interrupt("When?", response_schema=Meeting).at)}

graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
""",
}


@pytest.fixture
def respond(stepscope, tmp_path, engine):
    """Leaves a run waiting, and gives a function that answers it without its code."""
    (tmp_path / "meet.py").write_text(MEETING + FLOWS[engine])
    [request] = stepscope("run", "meet.py", "--store", "runs.db", "--input", "{}", "--json").json["requests"]
    manager = ss.CheckpointManager.sqlite(tmp_path / "runs.db")
    return lambda at: asyncio.run(manager.respond(request["id"], {"at": at}))


@pytest.mark.parametrize("engine", FLOWS)
def test_a_wrong_format_is_refused_at_once(stepscope, respond, engine):
    with pytest.raises(ss.StepscopeError, match="at: 'next tuesday' is not a date and time"):
        respond("next tuesday")
    # LangGraph takes a date for its midnight, which the other engines do not.
    respond("2030-01-08" if engine == "langgraph" else "2030-01-08T00:00")
    resumed = stepscope("resume", "meet.py", "--store", "runs.db")
    assert resumed.status == 0 and "2030-01-08 00:00:00" in resumed.out


@pytest.mark.parametrize("engine", FLOWS)
def test_the_user_is_told_why_a_validator_refused_a_stored_answer(stepscope, respond, engine):
    respond("2030-01-05T10:00")
    resumed = stepscope("resume", "meet.py", "--store", "runs.db")
    assert resumed.status != 0 and "the office is closed then" in resumed.err
    if engine != "langgraph":  # there the node itself validates, and fails
        [request] = stepscope("resume", "meet.py", "--store", "runs.db", "--json").json["requests"]
        assert "the office is closed then" in request["refusal"]
