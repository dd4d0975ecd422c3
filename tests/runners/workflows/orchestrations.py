"""Agent Framework's five orchestrations, with real clients. As a script, it runs those that its arguments name."""

import asyncio
import json
import os
import sys

from agent_framework import Agent, AgentResponse, AgentResponseUpdate, FunctionInvocationContext, tool
from agent_framework import orchestrations as kit
from agent_framework.openai import OpenAIChatCompletionClient

TASK = "Plan a picnic."
KEYWORDS = {"function_invocation_kwargs": {"city": "Oslo"}}


@tool
def weather(context: FunctionInvocationContext) -> str:
    """The weather in the user's city."""
    return f"Sunny in {context.kwargs.get('city')}"


@tool(approval_mode="always_require")
def book() -> str:
    """Books a table."""
    return "Booked"


def agent(name, **more):
    client = OpenAIChatCompletionClient(model="any", base_url=os.environ["TEST_MODEL"], api_key="none")
    return Agent(client, f"You are the {name}.", name=name, description=f"The {name}", **more)


def sequential():
    return kit.SequentialBuilder(participants=[agent("scout", tools=[weather]), agent("clerk", tools=[book])])


def concurrent():
    return kit.ConcurrentBuilder(participants=[agent("scout", tools=[weather]), agent("cook")])


def handoff():
    desk = agent("desk", require_per_service_call_history_persistence=True)
    scout = agent("scout", tools=[weather], require_per_service_call_history_persistence=True)
    builder = kit.HandoffBuilder(
        participants=[desk, scout], termination_condition=lambda messages: "Thanks" in str([m.text for m in messages])
    )
    return builder.with_start_agent(desk).add_handoff(desk, [scout])


def group_chat():
    members = [agent("scout", tools=[weather]), agent("cook")]
    return kit.GroupChatBuilder(participants=members, orchestrator_agent=agent("chair"))


def magentic():
    members = [agent("scout", tools=[weather]), agent("cook")]
    return kit.MagenticBuilder(participants=members, manager_agent=agent("manager"), enable_plan_review=True)


def answer_to(request):
    if hasattr(request.data, "to_function_approval_response"):
        return request.data.to_function_approval_response(True)
    if hasattr(request.response_type, "approve"):
        return request.response_type.approve()
    return request.data.create_response("Thanks")


def text_of(output):
    if isinstance(output, (AgentResponse, AgentResponseUpdate)):
        return "".join(message.text for message in getattr(output, "messages", [output]))
    return "".join(message.text for message in output)


async def run(name, stream):
    workflow = globals()[name]().build()
    said = ""
    given = {"message": TASK, **KEYWORDS}
    while given:
        running = workflow.run(stream=stream, **given)
        result = await (running.get_final_response() if stream else running)
        said += "".join(map(text_of, result.get_outputs()))
        answers = {each.request_id: answer_to(each) for each in result.get_request_info_events()}
        given = answers and {"responses": answers}
    return said


if __name__ == "__main__":
    names = [each for each in sys.argv[1:] if each != "--stream"]
    print(json.dumps({name: asyncio.run(run(name, "--stream" in sys.argv)) for name in names}))
