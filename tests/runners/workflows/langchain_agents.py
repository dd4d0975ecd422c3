"""Agents made with langchain, deepagents and langgraph-supervisor, which know nothing of Stepscope.

Run as a script, it prints what the agents that are named give.
"""

import json
import os
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

APPROVAL = {"decisions": [{"type": "approve"}]}


def model(name):
    """Its name is that of the agent, and then the role by which the endpoint chooses its replies."""
    return ChatOpenAI(model=name, base_url=os.environ["TEST_MODEL"], api_key="none")


def weather(city: str) -> str:
    """Tell the weather."""
    return f"Sun in {city}"


def book(city: str) -> str:
    """Book a room."""
    return f"Booked in {city}"


class Forecast(BaseModel):
    city: str
    degrees: int = 20


def parallel_tools():
    return create_agent(
        model("parallel_tools/parallel"), [weather], system_prompt="Be brief.", checkpointer=InMemorySaver()
    )


def approving():
    middleware = [HumanInTheLoopMiddleware({"book": True})]
    return create_agent(
        model("approving/booking"), [weather, book], middleware=middleware, checkpointer=InMemorySaver()
    )


def summarizing():
    middleware = [SummarizationMiddleware(model("summarizing/summary"), trigger=("messages", 4), keep=("messages", 2))]
    return create_agent(model("summarizing/touring"), [weather], middleware=middleware, checkpointer=InMemorySaver())


def limited():
    middleware = [TodoListMiddleware(), ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")]
    return create_agent(model("limited/touring"), [weather], middleware=middleware, checkpointer=InMemorySaver())


def structured_by_tool():
    return create_agent(model("structured_by_tool/forecast-tool"), [weather], response_format=ToolStrategy(Forecast))


def structured_by_provider():
    return create_agent(model("structured_by_provider/forecast-json"), response_format=ProviderStrategy(Forecast))


def delegating():
    def ask_scout(question: str) -> str:
        """Ask another agent."""
        scout = create_agent(model("delegating/parallel"), [weather])
        return scout.invoke({"messages": [question]})["messages"][-1].content

    return create_agent(model("delegating/boss"), [ask_scout])


def deep():
    from deepagents import create_deep_agent

    scout = {"name": "scout", "description": "Looks at the sky.", "system_prompt": "Look.", "tools": [weather]}
    return create_deep_agent(
        model("deep/deep"),
        [book],
        middleware=[TodoListMiddleware()],
        subagents=[scout | {"model": model("deep/scouting")}],
        interrupt_on={"book": True},
        checkpointer=InMemorySaver(),
    )


def supervised():
    from langgraph_supervisor import create_supervisor

    scout = create_agent(model("supervised/scouting"), [weather], name="scout")
    clerk = create_agent(model("supervised/clerk"), [book], name="clerk")
    return create_supervisor([scout, clerk], model=model("supervised/supervisor"), output_mode="full_history").compile()


def as_json(value):
    return value.model_dump()


def result_of(agent):
    config = {"configurable": {"thread_id": "1"}}
    result = agent.invoke({"messages": ["Plan a trip"]}, config)
    while "__interrupt__" in result:
        result = agent.invoke(Command(resume=APPROVAL), config)
    return result


if __name__ == "__main__":
    print(json.dumps({name: result_of(globals()[name]()) for name in sys.argv[1:]}, default=as_json))
